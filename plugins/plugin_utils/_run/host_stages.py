"""What happens on each host. These run in every worker, so they import little and only move files."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from ...module_utils._format import FORMAT, Holder, Record, Witness
from ...module_utils._orders import Answer, Request, Step
from ...module_utils._questions import Collect, Probed
from .._report.plan_view import diffs
from . import hints
from .host_failure import HostFailure
from .workspace import Workspace

# podnet.pyz runs the stages that only read, and has no Ansible.
if TYPE_CHECKING:
    from .remote import Remote

Result = Mapping[str, object]
_RETURN_SECONDS = 120
_REBOOT_SECONDS = 600


def _take_snapshot(remote: Remote, request: Collect) -> Record:
    try:
        snapshot: Record = remote.call("collect", request)
    except HostFailure as failure:
        if not remote.drop_privilege():
            raise
        snapshot = remote.call("collect", request)
        sections = snapshot["sections"]
        if sections["places"]["node_kubeconfigs"] or any(
            p["name"].startswith(("kubelet", "kubelite", "k3s", "rke2", "k0s")) for p in sections["processes"]
        ):
            raise failure from None
    return snapshot


def _late_parts(snapshot: Record) -> int:
    failures = [entry.get("error", "") for entry in snapshot["commands"].values()]
    return sum("did not finish within" in reason for reason in (*snapshot["errors"].values(), *failures))


def _read_node(remote: Remote, request: Collect) -> Record:
    """A node is often busy only for a moment, as while its pods start. A small board is always slow."""
    snapshot = _take_snapshot(remote, request)
    if _late_parts(snapshot):
        remote.say(f"{remote.host}: slow to read, so it is read once more. podnet_read_seconds gives it longer.")
        with contextlib.suppress(HostFailure):
            second = _take_snapshot(remote, {**request, "seconds": 2 * request["seconds"]})
            return min(second, snapshot, key=_late_parts)
    return snapshot


def collect(remote: Remote, work: Workspace) -> Result:
    if not work.is_in_scope(remote.host):
        return {"skipped": True}
    state = work.state.read()
    repairs = state["mode"] in ("remediate", "prepare")
    request = Collect(disarm=repairs and not state["check_mode"], quorum=repairs, files=state.get("extra_files", {}))
    try:
        snapshot = _read_node(remote, {**request, "seconds": state.get("read_seconds", 0)})
        snapshot["hints"] = hints.of(remote)
        snapshot["controller_time"] = time.time()
    except HostFailure as failure:
        snapshot = {"format": FORMAT, "absent": failure.absence}
    work.snapshots[remote.host].write({"host": remote.host, **snapshot})
    return {}


def probe(remote: Remote, work: Workspace) -> Result:
    request = work.aims[remote.host].get()
    if request is None or not work.is_in_scope(remote.host):
        return {"skipped": True}
    snapshot = work.snapshots[remote.host].read()
    try:
        is_empty = not (request["probes"] or request.get("kubelets"))
        response: Probed = Probed(tries=[], kubelets={}) if is_empty else remote.call("probe", request)
        for aimed, tries in zip(request["probes"], response["tries"], strict=True):
            aimed["tries"] = tries
        snapshot["probes"] = [*snapshot.get("probes", ()), *request["probes"]]
        snapshot["kubelet_settings"] = {**snapshot.get("kubelet_settings", {}), **response["kubelets"]}
        # So that a healthy fleet need not be loaded again to learn that there is nothing to watch.
        if any(each["outcome"] not in ("answered", "connected", "refused") for each in chain(*response["tries"])):
            work.losses[remote.host].write(True)
    except HostFailure as failure:
        snapshot["errors"]["probes"] = str(failure)
    work.snapshots[remote.host].write(snapshot)
    return {}


def _witness(step: str, remote: Remote, work: Workspace) -> Result:
    """`step` is watch, resend or gather. Each host must have done one before any host does the next."""
    watch, snapshot = work.watches[remote.host], work.snapshots[remote.host]
    request = watch.get()
    if request is None:
        return {"skipped": True}
    if (step == "resend" and not request["paths"]) or (step != "watch" and not request.get("before")):
        return {}
    # Without this host's account, the witness concludes nothing about the paths through it.
    with contextlib.suppress(HostFailure):
        response = remote.call("witness", {**request, "step": step})
        if step == "gather":
            snapshot.write({**snapshot.read(), "witness": Witness(places=response, tries=request.get("tries", []))})
        else:
            watch.write({**request, "before": response} if step == "watch" else {**request, "tries": response})
    return {}


def scout(remote: Remote, work: Workspace) -> Result:
    """A trace reads one host first, whose API says which others are on the way."""
    state = work.state.read()
    if remote.host != state["scout"]:
        return {"skipped": True}
    collect(remote, work)
    kubeconfig = work.snapshots[remote.host].read().get("sections", {}).get("api", {}).get("kubeconfig")
    namespace, is_pod, _ = state["variables"]["podnet_from"].partition("/")
    if kubeconfig and is_pod:
        with contextlib.suppress(HostFailure):
            work.placed.write(remote.call("locate", {"kubeconfig": kubeconfig, "namespace": namespace}))
    return {}


def collect_rest(remote: Remote, work: Workspace) -> Result:
    return {"skipped": True} if work.snapshots[remote.host].path.exists() else collect(remote, work)


def _dead_run(lock: Holder) -> str:
    """The lock's run, if it was started on this controller and its process has gone."""
    if lock.get("controller") != socket.gethostname():
        return ""
    try:
        os.kill(lock["pid"], 0)
    except ProcessLookupError:
        return str(lock["run"])
    except PermissionError:
        pass
    return ""


def _ask(remote: Remote, work: Workspace, request: Request) -> Answer:
    seen = work.history[remote.host].get() or (work.snapshots[remote.host].get() or Record()).get("sections", {})
    holder = work.state.read()["holder"] | (work.lease.get() or Holder())
    try:
        answer: Answer = remote.call(
            "apply", {**request, "holder": holder, "dead_run": _dead_run(seen.get("lock", {}))}
        )
        return answer
    except HostFailure as failure:
        return {"error": str(failure), "lost": failure.absence["status"] == "unreachable", "absent": failure.absence}


def _retry(remote: Remote, attempt: Callable[[], Any], seconds: int, waiting_for: str) -> Any:
    remote.say(f"{remote.host}: waiting up to {seconds} s {waiting_for}")
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        remote.reconnect()
        with contextlib.suppress(HostFailure):
            if answer := attempt():
                return answer
        time.sleep(2)
    return None


def _apply(remote: Remote, work: Workspace, number: int, steps: list[Step]) -> Answer:
    cuts = any(step["cuts"] for step in steps)
    for step in steps:
        if step["kind"] in ("restart", "replace_pods", "remove_package", "install_package", "drain", "uncordon"):
            remote.say(f"{remote.host}: this wave waits for: {step['summary']}")
    state = work.state.read()
    limited_to = state["hosts"] if state.get("limited", True) else None
    outcome = _ask(remote, work, Request(action="apply", wave=number, steps=steps, limited_to=limited_to))
    if "absent" in outcome:
        # The module died, and only the journal knows how far it got.
        outcome["changed"] = True
    if cuts and not outcome.get("lost"):
        # Only a new connection proves that the node can still be reached: an open one outlives most rules.
        remote.reconnect()
        confirmation = _ask(remote, work, Request(action="confirm", wave=number))
        outcome = {**outcome, **confirmation} if confirmation.get("lost") or confirmation.get("undone") else outcome
    read_history = partial(remote.call, "apply", {"action": "history"})
    if steps[-1]["kind"] == "reboot" and (outcome.get("lost") or "error" not in outcome):
        old = steps[-1]["args"]["old_boot"]
        if _retry(remote, lambda: read_history()["boot_id"] != old, _REBOOT_SECONDS, "for it to boot"):
            return {"changed": True}
        return {"changed": True, "error": f"It did not come back within {_REBOOT_SECONDS} s of its reboot."}
    if outcome.get("lost") or outcome.get("undone"):
        is_back = _retry(remote, read_history, _RETURN_SECONDS, "for it to undo the change that cut the connection")
        ending = "." if is_back else ", and has not come back."
        return {"changed": True, "error": "The connection was lost during the change" + ending}
    return outcome


def claim(remote: Remote, work: Workspace) -> Result:
    """Takes the lock or renews it, unless the run has stopped."""
    if work.lease.get():
        work.claims[remote.host].write(_ask(remote, work, Request(action="claim")))
    return {}


def release(remote: Remote, work: Workspace) -> Result:
    _ask(remote, work, Request(action="release"))
    return {}


def preview(remote: Remote, work: Workspace) -> Result:
    """Check mode: the plan already holds every change, so the host is not asked."""
    steps = work.previews[remote.host].read()
    # The printed plan lists every step. A rollback has no such list.
    shown = [step for step in steps["steps"] if step.get("diff") or steps["reverse"]]
    return {"changed": True, "diff": diffs(shown, steps["reverse"])}


def apply(remote: Remote, work: Workspace) -> Result:
    order = work.orders[remote.host].read()
    outcome = _apply(remote, work, order["wave"], order["steps"])
    work.outcomes[remote.host].write(outcome)
    return {"changed": bool(outcome.get("changed")), "diff": diffs(order["steps"]) if "error" not in outcome else []}


def undo(remote: Remote, work: Workspace) -> Result:
    order = work.orders[remote.host].read()
    outcome = _ask(remote, work, Request(action="undo", run=order["run"], wave=order["wave"]))
    work.undone[remote.host].write(outcome)
    shown = work.previews[remote.host].get() if outcome.get("changed") else None
    return {"changed": bool(outcome.get("changed")), "diff": diffs(shown["steps"], reverse=True) if shown else []}


def refresh(remote: Remote, work: Workspace) -> Result:
    order = work.refreshes[remote.host].read()
    remote.say(f"{remote.host}: replacing the DNS pods that still run on what was undone")
    outcome = _ask(remote, work, Request(action="refresh", run=order["run"], steps=order["steps"]))
    work.refreshed[remote.host].write(outcome)
    return {"changed": bool(outcome.get("changed"))}


def history(remote: Remote, work: Workspace) -> Result:
    run = work.state.read()["variables"].get("podnet_run") or ""
    work.history[remote.host].write(_ask(remote, work, Request(action="history", run=run)))
    return {}


def verdict(remote: Remote, work: Workspace) -> Result:
    return work.verdicts[remote.host].get() or {"skipped": True}


STAGES: dict[str, Callable[[Remote, Workspace], Result]] = {
    stage.__name__: stage for stage in (collect, probe, claim, release, preview, apply, undo, refresh, history, verdict)
}
STAGES.update({stage.__name__: stage for stage in (scout, collect_rest)})
STAGES.update({step: partial(_witness, step) for step in ("watch", "resend", "gather")})
