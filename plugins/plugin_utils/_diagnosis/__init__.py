"""Run every check over a fleet, fold symptoms under causes, and reach a verdict."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from .._checks import CHECKS
from .._checks._check import Check
from .._core import SEVERITIES, Finding, LeftOut, Need, NeedKind, NotChecked, Options, Probe, Unavailable
from .._core.symptoms import ProbeLost, Symptom
from .._effects import side_effects
from .._model import Cluster, Fleet, Node
from .._probes import blame, connection_need, judge, needs
from .._repairs import pods
from . import gaps


@dataclass(frozen=True)
class ProbeResult:
    probe: Probe
    result: str
    cause: str | None
    # Why it is unknown, or why its failure fails no need.
    reason: str = ""


@dataclass
class Diagnosis:
    fleet: Fleet
    findings: list[Finding] = field(default_factory=list)
    not_checked: list[NotChecked] = field(default_factory=list)
    probes: list[ProbeResult] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    # Also what was skipped or folded: a plan must not act as if those faults were not there.
    everything: list[Finding] = field(default_factory=list)
    # The checks that make up the declared state, in a run that is to reach one.
    holds: frozenset[str] | None = None

    @property
    def active(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.waived]

    @property
    def goals(self) -> list[Finding]:
        """What this run may repair."""
        return [finding for finding in self.active if self.holds is None or finding.check in self.holds]

    @property
    def unmet(self) -> list[Finding]:
        """Where the declared state is not reached."""
        return [
            finding for finding in self.active if finding.check in (self.holds or ()) and finding.severity != "info"
        ]

    @property
    def is_incomplete(self) -> bool:
        return any(entry.counts for entry in self.not_checked) or any(need.state == "unproved" for need in self.needs)

    @property
    def status(self) -> str:
        levels = {finding.severity for finding in self.active}
        if "error" in levels or any(need.state == "failed" for need in self.needs):
            return "broken"
        if self.is_incomplete:
            return "incomplete"
        return "at-risk" if "warning" in levels else "healthy"


def _why(error: Exception) -> str:
    if isinstance(error, Unavailable):
        return str(error)
    return f"podnet.doctor has a bug here ({type(error).__name__}: {error}). Please report it."


def _attempt(diagnosis: Diagnosis, gap: NotChecked, run: Callable[[], Iterable[Finding | None]]) -> list[Finding]:
    """A missing input, or a bug, costs this one check."""
    try:
        found = [finding for finding in run() if finding]
    except Exception as error:
        if gap.check is None or diagnosis.fleet.options.on(gap.host).selects(gap.check):
            diagnosis.not_checked.append(
                replace(gap, reason=_why(error), counts=gap.counts and not isinstance(error, LeftOut))
            )
        return []
    return [
        replace(finding, check=gap.check or "", cluster=gap.cluster, host=finding.host or gap.host) for finding in found
    ]


def _one(function: Callable[..., Finding | None], *arguments: object) -> list[Finding | None]:
    return [function(*arguments)]


def _explained(cluster: Cluster, earlier: list[Finding]) -> set[Symptom]:
    """Only an error accounts for a failed need. A lesser finding can account for a failure that fails none."""
    explained = {key for finding in earlier if finding.severity == "error" for key in finding.explains}
    if lesser := {key for finding in earlier if finding.severity != "error" for key in finding.explains}:
        borne = (probe for probe in judge.failures(cluster) if not judge.results(cluster)[probe].breaks)
        explained |= {ProbeLost(probe.key) for probe in borne if not lesser.isdisjoint(blame.of_probe(probe, cluster))}
    return explained


def _run_check(diagnosis: Diagnosis, cluster: Cluster, check: Check, earlier: list[Finding]) -> Iterator[Finding]:
    gap = NotChecked(check.id, None, "", cluster.name)
    if check.on_node:
        for node in cluster.nodes if check.without_kubelet else cluster.with_kubelet:
            yield from _attempt(diagnosis, replace(gap, host=node.name), partial(_one, check.on_node, node, cluster))
    if check.on_cluster:
        yield from _attempt(diagnosis, gap, partial(check.on_cluster, cluster))
    if on_symptoms := check.on_symptoms:
        yield from _attempt(diagnosis, gap, lambda: on_symptoms(cluster, _explained(cluster, earlier)))


def _fold(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Drop a finding that explains nothing beyond an earlier one that is at least as severe."""
    explained: dict[Symptom, int] = {}
    for finding in findings:
        rank = SEVERITIES.index(finding.severity)
        if not finding.explains or any(explained.get(key, len(SEVERITIES)) > rank for key in finding.explains):
            yield finding
        for key in finding.explains:
            explained[key] = min(rank, explained.get(key, rank))


def _settle(finding: Finding, options: Options) -> Finding:
    today = datetime.date.today().isoformat()
    waived = any(waiver.covers(finding.check, finding.host, finding.severity, today) for waiver in options.waivers)
    # Nothing harmless is changed unasked.
    is_harmless = finding.severity == "info" and finding.fix.kind == "automatic"
    fix = replace(finding.fix, kind="opt-in") if is_harmless else finding.fix
    return replace(finding, waived=waived, fix=pods.ask_before_outage(fix))


def _causes(findings: Iterable[Finding]) -> dict[Symptom, str]:
    """The first finding for each symptom."""
    return {key: finding.id for finding in reversed(list(findings)) for key in finding.explains}


def _named(keys: Iterable[Symptom], causes: Mapping[Symptom, str]) -> list[str]:
    return list(dict.fromkeys(causes[key] for key in keys if key in causes))


def _need(kind: NeedKind, node: Node, cluster: Cluster) -> Need | None:
    try:
        return connection_need.of(node, cluster) if kind == NeedKind.CONNECTION else needs.need(kind, node, cluster)
    except Exception as error:
        return Need(kind, node.name, "unproved", _why(error))


def _attribute_needs(cluster: Cluster, findings: list[Finding]) -> Iterator[Need]:
    errors = _causes(finding for finding in findings if finding.severity == "error")
    lesser = _causes(finding for finding in findings if finding.severity != "error")
    active = _causes(finding for finding in findings if finding.severity == "error" and not finding.waived)
    is_narrowed = any(own.skip or own.only for own in map(cluster.options.on, cluster.by_name))
    for need in filter(None, (_need(kind, node, cluster) for node in cluster.nodes for kind in NeedKind)):
        if need.state == "failed":
            keys = [key for failure in need.failures for key in failure.symptoms]
            cause = next(iter(_named(keys, active) or _named(keys, errors)), None)
            is_excused = not _named(keys, active) and (cause is not None or is_narrowed)
            yield replace(need, cause=cause, suspects=_named(keys, lesser), is_excused=is_excused)
        else:
            # Whoever leaves out the check of last resort asks about some faults, and not for proof of health.
            is_asked_for = cluster.options.on(need.host).selects("unexplained-failure")
            yield replace(need, is_excused=need.state == "unproved" and not is_asked_for)


def _attribute_probes(diagnosis: Diagnosis, cluster: Cluster, findings: list[Finding]) -> list[Finding]:
    errors, all_causes = _causes(finding for finding in findings if finding.severity == "error"), _causes(findings)
    for probe, verdict in judge.results(cluster).items():
        keys = blame.of_probe(probe, cluster) if verdict.result == "failed" else ()
        cause = next(iter(_named(keys, errors if verdict.breaks else all_causes | errors)), None)
        diagnosis.probes.append(ProbeResult(probe, verdict.result, cause, verdict.reason))
    return []


def _list_gaps(diagnosis: Diagnosis, cluster: Cluster) -> list[Finding]:
    said = {(gap.host, gap.reason) for gap in diagnosis.not_checked}
    diagnosis.not_checked += [*gaps.of_nodes(cluster, said), *gaps.of_probes(cluster)]
    return []


def _advice(diagnosis: Diagnosis, host: Node) -> Iterator[Finding]:
    for name, check in CHECKS.items():
        if check.advise and diagnosis.fleet.options.on(host.name).selects(name):
            yield from _attempt(
                diagnosis, NotChecked(name, host.name, "", counts=False), partial(_one, check.advise, host)
            )


def diagnose(fleet: Fleet, expects_nodes: bool = True) -> Diagnosis:
    """`expects_nodes` is false when there is no inventory, and this machine need not be a node."""
    diagnosis = Diagnosis(fleet, not_checked=list(gaps.of_fleet(fleet)))
    for cluster in fleet.clusters:
        # Every check runs, so that a skipped cause does not come back as an unexplained symptom.
        found: list[Finding] = []
        for check in CHECKS.values():
            found += _run_check(diagnosis, cluster, check, found)
        diagnosis.everything += found
        gap = NotChecked(None, None, "", cluster.name)
        _attempt(diagnosis, gap, partial(_list_gaps, diagnosis, cluster))
        selected = [finding for finding in found if cluster.options.on(finding.host).selects(finding.check)]
        findings = [_settle(finding, cluster.options.on(finding.host)) for finding in _fold(selected)]
        findings = side_effects.weigh(findings, cluster)
        diagnosis.findings += findings
        _attempt(diagnosis, gap, partial(_attribute_probes, diagnosis, cluster, findings))
        diagnosis.needs += _attribute_needs(cluster, findings)
    for host in fleet.outsiders:
        diagnosis.findings += (side_effects.weigh_advice(finding, host) for finding in _advice(diagnosis, host))
    diagnosis.findings.sort(key=lambda finding: (finding.waived, SEVERITIES.index(finding.severity)))
    if expects_nodes and not fleet.clusters and not diagnosis.is_incomplete:
        diagnosis.not_checked.append(NotChecked(None, None, "No host in the inventory is a Kubernetes node."))
    return diagnosis
