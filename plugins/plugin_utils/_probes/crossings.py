"""What the probes say about the pod network between two nodes."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from .._analysis import drops
from .._core import Evidence, Probe, ProbeKind
from .._core.symptoms import Between, Symptom
from .._model import Cluster, once_per_cluster
from .._tracer import HopKind, family_of
from . import blame, judge, ways

_DIRECT_KINDS = (ProbeKind.PEER_TCP, ProbeKind.PEER_UDP, ProbeKind.PEER_ECHO, ProbeKind.PEER_MTU, ProbeKind.DNS_REPLICA)
_LISTED = 6


@dataclass
class Crossing:
    """Probes aimed straight at a pod of one node from the other, in either direction: each needs both."""

    nodes: tuple[str, str]
    family: int
    probes: list[Probe] = field(default_factory=list)
    failed: list[Probe] = field(default_factory=list)

    @property
    def key(self) -> Symptom:
        return Between(self.nodes, self.family)

    def of_kind(self, kind: ProbeKind) -> list[Probe]:
        return [probe for probe in self.probes if probe.kind == kind]

    @property
    def works(self) -> bool:
        """A host's own probe can come back by a way that its pods lack."""
        return any(probe.pod and probe.arrived for probe in self.probes)

    @property
    def is_dead(self) -> bool:
        return bool(self.failed) and not self.works


@once_per_cluster
def crossings(cluster: Cluster) -> dict[tuple[tuple[str, str], int], Crossing]:
    found: dict[tuple[tuple[str, str], int], Crossing] = {}
    failed = set(judge.failures(cluster))
    for probe in cluster.probes_of(*_DIRECT_KINDS):
        for nodes in ways.pairs(probe, cluster):
            family = family_of(probe.address)
            crossing = found.setdefault((nodes, family), Crossing(nodes, family))
            crossing.probes.append(probe)
            if probe in failed:
                crossing.failed.append(probe)
    return found


def between(one: str, other: str, family: int, cluster: Cluster) -> Crossing:
    nodes = (min(one, other), max(one, other))
    return crossings(cluster).get((nodes, family)) or Crossing(nodes, family)


@once_per_cluster
def by_node(cluster: Cluster) -> dict[str, list[Crossing]]:
    found: dict[str, list[Crossing]] = {node.name: [] for node in cluster.nodes}
    for crossing in crossings(cluster).values():
        for name in crossing.nodes:
            found[name].append(crossing)
    return found


def unexplained(cluster: Cluster, explained: Container[Symptom]) -> list[Crossing]:
    left = set(blame.unexplained(cluster, explained, *_DIRECT_KINDS))
    return [crossing for crossing in crossings(cluster).values() if left.intersection(crossing.failed)]


def passes_in_tunnel(probe: Probe, cluster: Cluster) -> bool:
    """The nodes' own rules and routes let it through, and it is wrapped on the way."""
    paths = ways.trace(probe, cluster).paths
    return bool(paths) and all(
        path.verdict == "passes" and any(hop.kind is HopKind.WRAPPED for hop in path.hops) for path in paths
    )


def consequences(broken: Iterable[Crossing], cluster: Cluster) -> list[Symptom]:
    """For `Finding.explains`. A packet that takes the wrong way also trips the reverse-path filter, for one."""
    found: list[Symptom] = []
    for crossing in broken:
        traced = (drop for probe in crossing.failed for drop in ways.trace(probe, cluster).drops)
        found += [crossing.key, *(drops.key(drop) for drop in traced if drop.backend is None)]
    return found


def common_node(broken: Iterable[Crossing]) -> str | None:
    """The one node that is in every pair."""
    pairs = [set(crossing.nodes) for crossing in broken]
    common = set.intersection(*pairs) if pairs else set()
    return common.pop() if len(common) == 1 else None


def listed(pairs: Iterable[tuple[str, str]]) -> str:
    names = [" and ".join(pair) for pair in sorted(set(pairs))]
    return "; ".join(names[:_LISTED]) + (f"; and {len(names) - _LISTED} more pairs" if len(names) > _LISTED else "")


def cite(probe: Probe) -> Evidence:
    return Evidence(f"{probe.kind} probe from {probe.host}", probe.account)
