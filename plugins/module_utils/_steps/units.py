"""Restart a service and see it come back, or reboot the node."""

from __future__ import annotations

import http.client
import os
import re
import time

from .. import _etcd
from .._collect import processes, settings
from .._collect.reader import Reader
from .._heartbeat import Heartbeat
from .._orders import Args
from .._run import run
from .base import Change, ServiceDown, Untouched, must, undo_step, wait_for

_START_SECONDS = 180
_HEALTHY_SECONDS = 60
_STEADY_SECONDS = 2
# kubelet renews its lease as it starts, and then every ten seconds.
_HEARTBEAT_SECONDS = 45


class _Host:
    """Read here and now, so that the steps of any plan or journal are guarded alike."""

    def __init__(self) -> None:
        self.reader = Reader()
        self.processes = processes.scan(self.reader)[0]
        self.places = settings.collect(self.reader, self.processes)

    def runs_kubelet(self, unit: str) -> bool:
        units = (process["unit"] for process in self.processes if process["name"] in ("kubelet", "kubelite"))
        return unit.startswith(("kubelet", "k3s", "rke2", "k0s")) or unit in units

    def keep_quorum(self, action: str) -> None:
        if risk := _etcd.risks(self.reader, self.places["data_dirs"], self.processes)[action]:
            raise Untouched(f"The {action} was left out. {risk}")


def _property(unit: str, name: str) -> str:
    return run(["systemctl", "show", "--value", "-p", name, unit]).out.strip()


def _started(unit: str) -> float:
    return time.time() - time.monotonic() + int(_property(unit, "ExecMainStartTimestampMonotonic") or 0) / 1e6


def _unread_files(unit: str) -> list[str]:
    """The unit's files that someone has changed since it started. A restart puts those changes into effect too."""
    paths = re.findall(r"/\S+", _property(unit, "FragmentPath,DropInPaths,EnvironmentFiles"))
    started = _started(unit)
    return [path for path in paths if os.path.exists(path) and os.path.getmtime(path) > started]


def _healthy(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
    try:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def _stays_up(unit: str, port: int) -> bool:
    pid, since = _property(unit, "MainPID"), time.monotonic()

    def died() -> bool:
        return pid == "0" or _property(unit, "MainPID") != pid

    def settled() -> bool:
        return died() or (time.monotonic() - since > _STEADY_SECONDS and (not port or _healthy(port)))

    return wait_for(settled, _HEALTHY_SECONDS) and not died()


def _await_heartbeat(unit: str, heartbeat: Heartbeat, unread: list[str]) -> None:
    started = _started(unit)
    if not wait_for(lambda: heartbeat.has_beaten_since(started), _HEARTBEAT_SECONDS, 1):
        suspects = f" {', '.join(unread)} had changed since its last start, and is now in effect." if unread else ""
        raise ServiceDown(
            f"{unit} runs but does not reach the API, so the node will turn NotReady: it has not renewed its lease "
            f"in the {_HEARTBEAT_SECONDS} s since its restart.{suspects} See `journalctl -u {unit}`."
        )


def restart(args: Args) -> Change | None:
    unit, port = args["unit"], args.get("health_port")
    is_undo = "unless_invocation" in args
    invocation = _property(unit, "InvocationID")
    if invocation and invocation == args.get("unless_invocation"):
        # It has not started since before the repair, so it never read the files that are now back.
        return None
    host = _Host()
    was_running = _property(unit, "MainPID") not in ("", "0")
    # A health port that did not answer before says nothing about the restart.
    watch_port = args.get("was_healthy", bool(port) and _healthy(int(port or 0)))
    heartbeat = Heartbeat(host.places["node_kubeconfigs"])
    is_beating = heartbeat.is_beating() if host.runs_kubelet(unit) else None
    # A repair must leave kubelet in touch with an API that answers. An undo need only leave it as it was found.
    watch_lease = is_beating is not None
    if is_undo:
        watch_lease = watch_lease and bool(args.get("was_beating", is_beating)) and not args.get("may_fail")
    # An undo has just put files back, so only the repair can tell which ones others had changed.
    unread = _unread_files(unit) if was_running and not is_undo else []

    def keep_quorum() -> None:
        if unit.startswith(("k3s", "rke2", "k0s")):
            host.keep_quorum("restart")

    def make() -> None:
        keep_quorum()
        must(["systemctl", "daemon-reload"])
        run(["systemctl", "reset-failed", unit])
        has_started = run(["systemctl", "restart", unit], _START_SECONDS).status == 0
        is_up = has_started and _stays_up(unit, int(port or 0) if watch_port else 0)
        if not is_up and not args.get("may_fail"):
            raise ServiceDown(f"{unit} did not come back after its restart. See `journalctl -u {unit}`.")
        if watch_lease:
            _await_heartbeat(unit, heartbeat, unread)

    # Once now, so that no file is changed for a restart that cannot follow.
    keep_quorum()
    before = {"was_healthy": watch_port, "was_beating": bool(is_beating), "unless_invocation": invocation}
    undo = undo_step("restart", last=True, unit=unit, health_port=port, may_fail=not was_running, **before)
    return Change(make, [undo])


def reboot(args: Args) -> Change:
    """Scheduled a moment ahead, so that the module can answer first."""
    _Host().keep_quorum("reboot")
    return Change(
        lambda: must(
            ["systemd-run", "--quiet", "--on-active=2", "--timer-property=AccuracySec=1", "systemctl", "reboot"]
        ),
        [],
    )
