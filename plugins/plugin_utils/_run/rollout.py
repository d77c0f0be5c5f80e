"""Carry a plan out wave by wave: give the orders, judge the result, and record what became of each repair."""

import time
from collections.abc import Iterable
from typing import TypedDict

from ...module_utils._lock import LEASE_SECONDS
from ...module_utils._orders import Answer
from .._core import Refused
from .._diagnosis import Diagnosis
from .._plan import planner, scope, stored, verify
from .._plan.format import Plan, Repair, Wave
from . import refresh
from .records import Progress, complaints
from .workspace import ByHost, Workspace

# Pods and node conditions lag behind a change, so a bad audit is repeated, this often and this long, before it counts.
ATTEMPTS = 3
_SETTLE_SECONDS = 15
# Each of these may itself take as long as a lease lasts.
_SLOW_STEPS = ("restart", "replace_pods", "remove_package", "install_package", "drain", "reboot", "uncordon")
# Once a node is drained, only its own trouble may keep it from returning.
_AFTER_DRAIN = ("reboot", "return")


class Opened(TypedDict):
    go: bool
    hosts: list[str]
    verify: bool


def _set_lease(work: Workspace, waves: list[Wave]) -> None:
    """How long each lock must last for the first of these waves, in which most hosts hear nothing."""
    slow = [
        sum(len(step["args"].get("uids", ())) or 1 for step in steps if step["kind"] in _SLOW_STEPS)
        for wave in waves[:1]
        for steps in wave["hosts"].values()
    ]
    work.lease.write({"seconds": LEASE_SECONDS * (1 + max(slow))} if slow else {})


def start(work: Workspace, diagnosis: Diagnosis) -> Plan:
    state = work.state.read()
    plan = planner.make(diagnosis)
    saved = state.get("saved_waves")
    if saved is not None and (reason := stored.refusal(saved, plan["waves"], diagnosis)):
        raise Refused(f"podnet_plan: {reason} Nothing was changed; plan again.")
    work.plan.write(plan)
    _set_lease(work, plan["waves"])
    work.progress.write({"stop": [], "changed": False, "baseline": verify.baseline(diagnosis), "outcomes": {}})
    for host in hosts_of(plan) if state.get("check_mode") else ():
        steps = [step for wave in plan["waves"] for step in wave["hosts"].get(host, ())]
        work.previews[host].write({"steps": list(steps), "reverse": False})
    return plan


def hosts_of(plan: Plan) -> list[str]:
    return list(dict.fromkeys(host for wave in plan["waves"] for host in wave["hosts"]))


def _errors(answers: ByHost[Answer], hosts: Iterable[str]) -> list[str]:
    return [f"{host}: {message}" for host in hosts for message in complaints(answers[host].get() or {})]


def open_wave(work: Workspace, number: int) -> Opened:
    plan, progress = work.plan.read(), work.progress.read()
    wave = plan["waves"][number]
    if not progress["stop"] and wave["kind"] not in _AFTER_DRAIN:
        progress["stop"] = _errors(work.claims, hosts_of({"waves": plan["waves"][number:]}))
    if progress["stop"]:
        _set_lease(work, [])
    progress.update({"attempt": 0, "problems": [], "settles_by": 0})
    work.progress.write(progress)
    work.outcomes.clear()
    is_audited = wave["verify"] and not progress["stop"]
    work.scope.write(scope.after_wave(plan, number, progress["baseline"]["onlookers"]) if is_audited else None)
    for host, steps in wave["hosts"].items():
        work.orders[host].write({"run": work.state.read()["run"], "wave": number, "steps": steps})
    return {"go": not progress["stop"], "hosts": list(wave["hosts"]), "verify": wave["verify"]}


def compare(work: Workspace, number: int, diagnosis: Diagnosis) -> dict[str, bool]:
    plan, progress = work.plan.read(), work.progress.read()
    problems = list(verify.problems(plan, number, progress["baseline"], diagnosis))
    is_last = number == len(plan["waves"]) - 1
    unsettled = bool(problems) or (is_last and verify.has_new_findings(progress["baseline"], diagnosis))
    progress.update({"attempt": progress["attempt"] + 1, "problems": problems, "latest": verify.baseline(diagnosis)})
    progress["settles_by"] = progress["settles_by"] or time.time() + _SETTLE_SECONDS
    work.progress.write(progress)
    # A wave is undone only on the word of a whole audit.
    work.scope.write(None)
    has_errors = _errors(work.outcomes, plan["waves"][number]["hosts"])
    may_settle = progress["attempt"] < ATTEMPTS or time.time() < progress["settles_by"]
    return {"again": unsettled and may_settle and not has_errors}


def _record(progress: Progress, findings: set[str], outcome: str) -> None:
    """A repair whose earlier wave stays is neither undone nor wholly failed."""
    for name in findings:
        if outcome == "applied" or progress["outcomes"].get(name) != "partly-applied":
            progress["outcomes"][name] = outcome


def _order_undo(work: Workspace, plan: Plan, number: int, changed: bool) -> list[str]:
    """The hosts that have something to undo after this wave has failed."""
    kind = plan["waves"][number]["kind"]
    if kind == "reboot" and not changed and number and plan["waves"][number - 1]["kind"] == "drain":
        # The node never went down, so it must not stay cordoned.
        number -= 1
    elif kind in _AFTER_DRAIN or not changed:
        return []
    for host, steps in plan["waves"][number]["hosts"].items():
        work.orders[host].write({"run": work.state.read()["run"], "wave": number})
        work.previews[host].write({"steps": list(steps), "reverse": True})
    work.undoing.write(number)
    # All of them: a step that failed may have been journalled without having changed anything.
    return list(plan["waves"][number]["hosts"])


def judge_wave(work: Workspace, number: int) -> dict[str, list[str]]:
    plan, progress = work.plan.read(), work.progress.read()
    wave, rest = plan["waves"][number], plan["waves"][number + 1 :]
    changed = any((work.outcomes[host].get() or {}).get("changed") for host in wave["hosts"])
    progress["stop"] = _errors(work.outcomes, wave["hosts"]) or progress["problems"]
    findings, undo = planner.findings_in(wave), []
    if progress["stop"]:
        undo = _order_undo(work, plan, number, changed)
        _record(progress, findings, "undone" if changed and undo else "failed")
    else:
        later = {name for other in rest for name in planner.findings_in(other)}
        _record(progress, findings - later, "applied")
        if wave["kind"] == "nodes":
            _record(progress, findings & later, "partly-applied")
        progress["changed"] |= changed
        progress["baseline"] = progress.get("latest", progress["baseline"])
    _set_lease(work, [] if progress["stop"] else rest)
    work.progress.write(progress)
    return {"undo": undo}


def close_undo(work: Workspace) -> None:
    plan, progress, number = work.plan.read(), work.progress.read(), work.undoing.read()
    wave = plan["waves"][number]
    outcomes = {host: work.undone[host].get() or {} for host in wave["hosts"]}
    if problems := _errors(work.undone, wave["hosts"]):
        progress["stop"] += [f"Undoing did not finish on {problem}" for problem in problems]
        progress["stop"].append("No later wave was started.")
        progress["outcomes"].update(dict.fromkeys(planner.findings_in(wave), "failed"))
        progress["changed"] = True
    else:
        progress["stop"].append(f"Wave {number + 1} was undone, and no later wave was started.")
    for host, outcome in outcomes.items():
        progress["stop"] += [f"{host}: cannot be undone: {summary}" for summary in outcome.get("permanent", ())]
        refresh.remember(work, host, outcome)
    work.progress.write(progress)


def close_refresh(work: Workspace) -> None:
    progress = work.progress.read()
    progress["stop"] += [f"{host}: {problem}" for host, problem in refresh.problems(work).items()]
    work.progress.write(progress)


def repairs(work: Workspace) -> list[Repair]:
    plan = work.plan.get()
    if plan is None:
        return []
    outcomes = work.progress.read()["outcomes"]
    for repair in plan["repairs"]:
        outcome = outcomes.get(repair["finding"], repair["outcome"])
        repair["outcome"] = "pending-reboot" if outcome == "applied" and repair["waits_for_reboot"] else outcome
    return plan["repairs"]
