"""What our action plugins share."""

import importlib
import locale
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from ansible import constants
from ansible.plugins.action import ActionBase
from ansible.utils.color import stringc

from .._report.screen import Screen
from .start import missing_libraries
from .workspace import Workspace

# Read on import, in the main process: a worker's output is not the user's.
_ENCODING = (sys.stdout.encoding or locale.getpreferredencoding()).lower()


class Action(ActionBase):
    _supports_check_mode = True

    def workspace(self, name: str = "run") -> Workspace:
        """Under Ansible's own temporary folder, which is private and is removed when the playbook ends."""
        return Workspace(Path(constants.DEFAULT_LOCAL_TMP) / "podnet" / name)  # type: ignore[attr-defined]

    def screen(self) -> Screen:
        # Workers may have no terminal of their own; the main process measured it for Display.
        width = int(os.environ["COLUMNS"]) if os.environ.get("COLUMNS", "").isdigit() else self._display.columns or 80
        return Screen(width, None if os.environ.get("NO_COLOR") else stringc, "utf" not in _ENCODING)

    def show(self, screen: Screen) -> None:
        if text := str(screen):
            self._display.display(f"\n{text}\n")

    def result(self, values: Mapping[str, object]) -> dict[str, object]:
        """Diffs only when they were asked for."""
        return {"changed": False, **{key: value for key, value in values.items() if key != "diff" or self._task.diff}}


class _MissingLibraries(Action):
    def run(self, tmp: str | None = None, task_vars: object = None) -> dict[str, object]:
        return {"failed": True, "msg": missing_libraries()}


def load_action(name: str) -> type[Action]:
    """A module's action, or one that says which library to install."""
    if missing_libraries():
        return _MissingLibraries
    action: type[Action] = importlib.import_module(f".._modules.{name}", __package__).ActionModule
    return action
