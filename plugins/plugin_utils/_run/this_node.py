"""What `Remote` does through Ansible, done on this machine: the same module, in a Python of its own."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from . import node_code
from .host_failure import HostFailure

_LOOK = Path(__file__).parents[2] / "modules/look.py"


class ThisNode:
    def __init__(self, host: str) -> None:
        self.host = host
        self.variables: dict[str, object] = {}

    def call(self, job: str, request: Any) -> Any:
        _, arguments = node_code.invocation(job, request)
        program = _LOOK.read_text("utf-8").replace("<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>", json.dumps(arguments))
        done = subprocess.run([sys.executable, "-I", "-B"], input=program.encode(), capture_output=True, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            reason = said or f"Reading it ended with status {done.returncode}."
            raise HostFailure({"status": "failed", "reason": reason, "next_command": ""})
        return json.loads(json.loads(done.stdout)["response"])

    def hint(self, name: str) -> str:
        """There is no inventory to ask."""
        return ""

    def drop_privilege(self) -> bool:
        return False
