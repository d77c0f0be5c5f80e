"""Runs one stage for one host."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._run.action import Action
from ..plugin_utils._run.host_stages import STAGES
from ..plugin_utils._run.remote import Remote


class ActionModule(Action):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, object]:
        remote = Remote(self, task_vars or {})
        try:
            result = STAGES[self._task.args["stage"]](remote, self.workspace())
        finally:
            remote.finish()
        return self.result({**result, "ansible_facts": remote.facts} if remote.facts else result)
