"""Restart a service and see it come back, or reboot the node."""

from __future__ import annotations

import http.client
import time

from .._run import run
from .base import Args, Change, StepError, must, undo_step, wait_for

_START_SECONDS = 180
_HEALTHY_SECONDS = 60
_STEADY_SECONDS = 2


def _property(unit: str, name: str) -> str:
    return run(["systemctl", "show", "--value", "-p", name, unit]).out.strip()


def _healthy(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
    try:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def restart(args: Args) -> Change | None:
    unit, port = args["unit"], args.get("health_port")
    invocation = _property(unit, "InvocationID")
    if invocation and invocation == args.get("unless_invocation"):
        # It has not started since before the repair, so it never read the files that are now back.
        return None
    was_running = _property(unit, "MainPID") not in ("", "0")
    # A health port that did not answer before says nothing about the restart.
    watch_port = args.get("was_healthy", bool(port) and _healthy(int(port or 0)))

    def make() -> None:
        must(["systemctl", "daemon-reload"])
        run(["systemctl", "reset-failed", unit])
        must(["systemctl", "restart", unit], _START_SECONDS)
        pid, since = _property(unit, "MainPID"), time.monotonic()

        def died() -> bool:
            return pid == "0" or _property(unit, "MainPID") != pid

        def settled() -> bool:
            return died() or (
                time.monotonic() - since > _STEADY_SECONDS and (not watch_port or _healthy(int(port or 0)))
            )

        if (not wait_for(settled, _HEALTHY_SECONDS) or died()) and not args.get("may_fail"):
            raise StepError(f"{unit} did not come back after its restart. See `journalctl -u {unit}`.")

    undo = undo_step(
        "restart", last=True, unit=unit, health_port=port, was_healthy=watch_port, may_fail=not was_running
    )
    undo["args"]["unless_invocation"] = invocation
    return Change(make, [undo])


def reboot(args: Args) -> Change:
    """Scheduled a moment ahead, so that the module can answer first."""
    return Change(
        lambda: must(
            ["systemd-run", "--quiet", "--on-active=2", "--timer-property=AccuracySec=1", "systemctl", "reboot"]
        ),
        [],
    )
