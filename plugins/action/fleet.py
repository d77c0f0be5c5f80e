"""Runs one fleet-wide stage on the controller."""

from __future__ import annotations

import gc
from typing import Any

from ..plugin_utils._core import Refused
from ..plugin_utils._report.text import one_line
from ..plugin_utils._run.action import Action
from ..plugin_utils._run.start import missing_libraries

# Ansible compiles a collection's files anew at each import. Here that happens once, before the workers fork.
if not missing_libraries():
    from ..plugin_utils._run.fleet_stages import Context, run_stage
    from ..plugin_utils._run.variables import View

    # Otherwise each worker's garbage collector would touch, and so copy, all of that.
    gc.freeze()


class ActionModule(Action):
    _requires_connection = False

    def _view_of(self, name: str, running: dict[str, Any]) -> View:
        """What this task would see on that host. `hostvars` lacks the play's and the role's variables."""
        if name == running["inventory_hostname"]:
            return View(running, self._templar.template)
        task: Any = self._task
        manager = task.get_variable_manager()
        variables = manager.get_vars(play=task.get_play(), host=manager._inventory.get_host(name), task=task)
        return View(
            variables, lambda value: self._templar.copy_with_new_env(available_variables=variables).template(value)
        )

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, object]:
        if message := missing_libraries():
            return {"failed": True, "msg": message}
        # A diagnosis makes millions of objects and frees few, and this worker ends with the task.
        gc.disable()
        screen, arguments, variables = self.screen(), self._task.args, task_vars or {}
        context = Context(
            self.workspace(),
            screen,
            arguments,
            variables,
            self._templar.template,
            bool(self._task.check_mode),
            lambda host: self._view_of(host, variables),
            lambda text: self._display.warning(one_line(text)),
        )
        try:
            return self.result(run_stage(arguments["stage"], context) or {})
        except (Refused, OSError) as error:
            return {"failed": True, "msg": one_line(str(error))}
        finally:
            self.show(screen)
