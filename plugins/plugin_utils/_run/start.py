"""Check the input and open a run, before any host is touched."""

import getpass
import importlib.util
import json
import os
import secrets
import socket
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from ...module_utils._format import Holder
from .._core import Refused
from .records import State
from .workspace import Workspace

_LIBRARIES = ("netaddr", "jmespath")
_DEFAULT_INVENTORY = "/etc/ansible/hosts"


def missing_libraries() -> str:
    """What to tell the user, or nothing."""
    missing = [name for name in _LIBRARIES if importlib.util.find_spec(name) is None]
    if not missing:
        return ""
    wanted = " ".join(missing + (["dnspython"] if importlib.util.find_spec("dns") is None else []))
    return (
        f"podnet.doctor needs {' and '.join(missing)} on the controller. Run: {sys.executable} -m pip install {wanted}"
    )


def require_inventory(sources: Sequence[str], hosts: Sequence[str]) -> None:
    """Ansible only warns about a mistyped -i, and then runs on this machine."""
    for source in sources:
        if source != _DEFAULT_INVENTORY and "," not in source and not os.path.exists(source):
            raise Refused(f"The inventory {source} does not exist.")
    if not hosts and any(source != _DEFAULT_INVENTORY for source in sources):
        raise Refused(f"The inventory {', '.join(sources)} has no hosts, or could not be parsed.")


def saved_plan(path: str, newest_format: int) -> State:
    """What a run takes from it."""
    try:
        plan = json.loads(Path(path).expanduser().read_bytes())
        if plan["format"] > newest_format:
            raise Refused(f"podnet_plan: {path} was written by a newer release.")
        steps = (step for wave in plan["waves"] for own in wave["hosts"].values() for step in own)
        if not all({"kind", "summary"} <= step.keys() and isinstance(step["args"], dict) for step in steps):
            raise ValueError("a step does not say what it does")
        by_host = plan.get("host_variables")
        return {
            "saved_waves": list(plan["waves"]),
            "variables": dict(plan["variables"]),
            "host_variables": None if by_host is None else {host: dict(by_host[host]) for host in by_host},
        }
    except OSError as error:
        raise Refused(f"podnet_plan: {path} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Refused(f"podnet_plan: {path} is not a plan that `remediate.yml --check` wrote.") from None


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


def new_run_id() -> str:
    return time.strftime("%Y%m%dT%H%M%SZ-", time.gmtime()) + secrets.token_hex(2)


def open_run(work: Workspace, state: State) -> None:
    run = state.get("run") or new_run_id()
    # This code runs in a worker; its parent lives as long as the run.
    holder = Holder(run=run, user=_user(), controller=socket.gethostname(), pid=os.getppid())
    work.clear()
    work.state.write({"check_mode": False, **state, "run": run, "holder": holder})
