"""Which CoreDNS replicas are themselves at fault for their silence."""

from collections.abc import Container

from .._core import Probe, ProbeKind, grouped
from .._core.symptoms import Symptom
from .._model import Cluster
from .._model.dns import DnsPod
from .._probes import blame, judge, ways


def silent(cluster: Cluster, explained: Container[Symptom]) -> dict[DnsPod, list[Probe]]:
    """Each with the probes that it did not answer."""
    # Where other pods of that node are out of reach too, the replica is not what is wrong.
    cut_off = {(probe.host, probe.target) for probe in judge.failures(cluster, ProbeKind.PEER_TCP)}
    cut_off |= {(probe.host, probe.target) for probe in cluster.probes_of(ProbeKind.PEER_UDP) if probe.is_dead}
    # Where no replica gives the right answer, a new pod would give the same wrong one.
    right = [probe for probe in cluster.probes_of(ProbeKind.DNS_REPLICA) if probe.arrived]
    served, serving = {(p.host, p.protocol) for p in right}, {(p.target, p.protocol) for p in right}
    failed = [
        probe
        for probe in blame.unexplained(cluster, explained, ProbeKind.DNS_REPLICA)
        if not ways.trace(probe, cluster).drops
        and not ways.blind_spot(probe, cluster)
        and (right or not probe.got_reply)
        # A node that no replica answers, while they answer others, is itself what is wrong.
        and ((probe.host, probe.protocol) in served or (probe.target, probe.protocol) not in serving)
    ]
    return grouped(
        (pod, probe)
        for pod in cluster.dns.replicas
        for probe in failed
        if pod.node and probe.target == pod.uid and (probe.host, pod.node.name) not in cut_off
    )
