"""Compare the audit after a wave with the one before it."""

from collections.abc import Iterator
from typing import TypedDict

from .._core import SEVERITIES, Finding
from .._diagnosis import Diagnosis
from .._probes import answers, judge
from .._snapshot import Absence
from . import scope
from .format import Plan, Repair, Wave
from .planner import findings_in


class Baseline(TypedDict):
    """What is kept of the audit before a wave."""

    onlookers: dict[str, list[str]]
    ready: list[str]
    passing: list[list[str]]
    held: list[str]
    skipped: list[str]
    unprobed: list[str]
    findings: list[str]
    errors: list[str]
    symptoms: list[str]
    failing: list[list[str]]
    unseen: list[list[str | None]]
    absent: list[str]


def _ready_nodes(diagnosis: Diagnosis) -> list[str]:
    return [node.name for cluster in diagnosis.fleet.clusters for node in cluster.nodes if node.kubelet.is_ready]


def _unprobed(diagnosis: Diagnosis) -> dict[str, str]:
    return {name: reason for cluster in diagnosis.fleet.clusters for name, reason in judge.unprobed(cluster).items()}


def _skipped_clusters(diagnosis: Diagnosis) -> dict[str, str]:
    """By check and cluster, why a check of the whole cluster did not run."""
    return {f"{gap.check} {gap.cluster}": gap.reason for gap in diagnosis.not_checked if not gap.host}


def _unchecked(repairs: list[Repair], before: Baseline, after: Diagnosis) -> dict[str, str | None]:
    """By finding, why its check did not run again."""
    own = {(gap.check, gap.host): gap.reason for gap in reversed(after.not_checked)}
    # A check of the whole cluster may name a host in its finding, but names none when it cannot run.
    newly_skipped = {key: why for key, why in _skipped_clusters(after).items() if key not in before["skipped"]}

    def reason(check: str, host: str | None) -> str | None:
        cluster = after.fleet.cluster_of.get(host or "")
        return own.get((check, host), newly_skipped.get(f"{check} {cluster and cluster.name}"))

    return {repair["finding"]: reason(repair["check"], repair["host"]) for repair in repairs}


def _connections(diagnosis: Diagnosis) -> dict[str, answers.Answer]:
    return {f"{c.name} {each.connection}": each for c in diagnosis.fleet.clusters for each in answers.answers(c)}


def baseline(diagnosis: Diagnosis) -> Baseline:
    errors = [finding for finding in diagnosis.everything if finding.severity == "error"]
    return {
        "onlookers": scope.onlookers(diagnosis),
        "ready": _ready_nodes(diagnosis),
        "passing": [list(row.probe.key) for row in diagnosis.probes if row.result == "ok"],
        "held": [key for key, each in _connections(diagnosis).items() if each.result == each.connection.expect],
        "skipped": list(_skipped_clusters(diagnosis)),
        "unprobed": list(_unprobed(diagnosis)),
        "findings": [finding.id for finding in diagnosis.everything if finding.severity != "info"],
        "errors": [finding.id for finding in errors],
        "symptoms": sorted({repr(symptom) for finding in errors for symptom in finding.explains}),
        "failing": [list(row.probe.key) for row in diagnosis.probes if row.result == "failed"],
        "unseen": [[gap.check, gap.host] for gap in diagnosis.not_checked if gap.check],
        "absent": [name for name, host in diagnosis.fleet.hosts.items() if isinstance(host, Absence)],
    }


def _is_mended(repair: Repair, now: Finding | None, wave: Wave, is_last: bool) -> bool:
    if now is None or (now.severity == "info" and repair["severity"] != "info"):
        return True
    is_milder = SEVERITIES.index(now.severity) > SEVERITIES.index(repair["severity"])
    if is_milder and repair["finishes_later"] and wave["kind"] == "nodes":
        return True
    waits = not is_last or repair["waits_for_reboot"] or (repair["finishes_later"] and wave["kind"] == "nodes")
    return waits and not any(step.host in wave["hosts"] and not step.on_cluster for step in now.fix.steps)


def _was_hidden(finding: Finding, before: Baseline, after: Diagnosis) -> bool:
    """Whether the wave only brought it to light. Undoing that would keep two faults from ever being mended."""
    unseen = before["unseen"]
    if finding.host in before["absent"] or [finding.check, finding.host] in unseen or [finding.check, None] in unseen:
        return True
    if finding.explains and set(map(repr, finding.explains)) <= set(before["symptoms"]):
        return True
    # A balanced probe may have passed by chance, so one that failed before is enough.
    failed = set(map(tuple, before["failing"]))
    return any(row.cause == finding.id and row.probe.key in failed for row in after.probes)


def _new_errors(before: Baseline, after: Diagnosis, planned: set[str]) -> list[Finding]:
    """Also those of checks that were left out: harm is harm."""
    known = {*before["errors"], *planned, *(finding.id for finding in after.findings if finding.waived)}
    fresh = (finding for finding in after.everything if finding.severity == "error" and finding.id not in known)
    return [finding for finding in fresh if not _was_hidden(finding, before, after)]


def problems(plan: Plan, number: int, before: Baseline, after: Diagnosis) -> Iterator[str]:
    """Why the wave must not stay."""
    wave = plan["waves"][number]
    for name in wave["hosts"]:
        if isinstance(host := after.fleet.hosts.get(name), Absence):
            yield f"{name} could not be audited afterwards: {host.reason}"
    # Ready lags, so an earlier wave's harm may show only now.
    changed = dict.fromkeys(name for other in plan["waves"][: number + 1] for name in other["hosts"])
    lost = set(before["ready"]) - set(_ready_nodes(after))
    for name in changed:
        if name in lost and not isinstance(after.fleet.hosts.get(name), Absence):
            yield f"{name} is no longer Ready."
    # Its probes may be the ones that showed the fault, or that would show harm.
    for name, why in _unprobed(after).items():
        if name not in before["unprobed"]:
            yield f"{name} sent no probes afterwards: {why}"

    now = {finding.id: finding for finding in after.findings}
    later = {name for other in plan["waves"][number + 1 :] for name in findings_in(other)}
    in_wave = findings_in(wave)
    repairs = [repair for repair in plan["repairs"] if repair["finding"] in in_wave]
    unchecked = _unchecked(repairs, before, after)
    for repair in repairs:
        name = repair["finding"]
        if reason := unchecked[name]:
            yield f"{name} could not be checked again: {reason}"
        elif not _is_mended(repair, now.get(name), wave, name not in later):
            yield f"{name} is still there."

    for finding in _new_errors(before, after, in_wave | later):
        yield f"There is a new error, {finding.check}: {finding.summary}"

    for key, answer in _connections(after).items():
        if key in before["held"] and answer.result != answer.connection.expect:
            yield f"The connection {answer.connection} was {answer.connection.expect}, and is now {answer.result}."

    # A fault that was there before may fail a balanced probe that happened to pass then.
    passed, known = set(map(tuple, before["passing"])), set(before["findings"])
    for row in after.probes:
        is_old_fault = row.cause in known and not str(row.cause).startswith("unexplained-failure:")
        if row.result == "failed" and row.probe.key in passed and not is_old_fault:
            yield f"A probe from {row.probe.host} that passed before now fails: {row.probe.account}."


def has_new_findings(before: Baseline, after: Diagnosis) -> bool:
    """Right after a change these are often pods that are still starting."""
    return any(finding.severity != "info" and finding.id not in before["findings"] for finding in after.active)
