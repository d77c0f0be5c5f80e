"""What the checks share that report a probe's culprit."""

from collections.abc import Container, Iterator
from functools import partial

from .._core import Finding, Severity, grouped, manual
from .._core.symptoms import DnsPodDown, ProbeLost, Symptom
from .._model import Cluster
from .._probes import blame, crossings, culprits, judge, sightings
from .._probes.culprit import Mechanism
from . import _replicas
from ._check import Check


def check(mechanism: Mechanism, rank: int) -> Check:
    return Check(mechanism.value, rank, on_symptoms=partial(_findings, mechanism))


def _findings(mechanism: Mechanism, cluster: Cluster, explained: Container[Symptom]) -> Iterator[Finding]:
    found = ((probe, culprits.of(probe, cluster)) for probe in blame.unexplained(cluster, explained))
    own = [(probe, c) for probe, c in found if c and c.mechanism == mechanism and not c.is_overlay_gap]
    for replica in _replicas.silent(cluster, explained) if any(culprit.pod for _, culprit in own) else ():
        inside = [probe for probe, culprit in own if replica.local and culprit.pod == replica.local]
        # What does no more than silence a CoreDNS pod goes with that pod, which dns-replica-unreachable replaces.
        if all(DnsPodDown(replica.uid) in blame.of_probe(probe, cluster) for probe in inside):
            own = [(probe, culprit) for probe, culprit in own if probe not in inside]
    by_host = grouped((culprit.host, (probe, culprit)) for probe, culprit in own)
    for host, cases in by_host.items():
        probe, first = min(cases, key=lambda case: not sightings.was_watched(case[0], cluster))
        breaks = any(judge.results(cluster)[each].breaks for each, _ in cases)
        severity: Severity = "error" if breaks else "warning"
        # With no host to name, one finding stands for every pair of nodes.
        what = first.what if host else " ".join(list(dict.fromkeys(culprit.what for _, culprit in cases))[:4])
        lost = {each for each, _ in cases}
        cut = (each for each in crossings.crossings(cluster).values() if each.failed and lost.issuperset(each.failed))
        explains = [*(ProbeLost(each.key) for each, _ in cases), *crossings.consequences(cut, cluster)]
        evidence = [*first.evidence, crossings.cite(probe)]
        yield Finding(severity, what, evidence, first.confirm, manual(first.advice), explains, host)
