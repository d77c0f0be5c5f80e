"""The probes of a cluster taken together: which failed, and what the tracer finds in their way."""

import shlex
from collections.abc import Iterator

from .. import _tracer
from .._analysis import drops
from .._core import LeftOut, Probe, ProbeKind, Unavailable, grouped
from .._core.kinds import UNLISTED_KINDS
from .._model import Cluster, Node, once_per_cluster
from .._parse import dns_messages
from . import aim, names
from .verdicts import Verdict, verdict_on
from .ways import trace

_ESSENTIAL_KINDS = (ProbeKind.DNS_SERVICE, ProbeKind.UPSTREAM, ProbeKind.API_SERVICE, ProbeKind.PEER_TCP)


@once_per_cluster
def unprobed(cluster: Cluster) -> dict[str, str]:
    """The nodes that should have sent probes and did not, each with the reason."""
    return {
        node.name: node.snapshot.data["errors"].get("probes", "none were recorded.")
        for node in cluster.networked
        if cluster.options.probe and "probes" not in node.snapshot.data
    }


def require_probes(cluster: Cluster) -> None:
    """One node's silence must not blind the audit of the others."""
    if not cluster.options.probe:
        raise LeftOut("podnet_probe is false.")
    silent = unprobed(cluster)
    if silent and len(silent) == len(cluster.networked):
        raise Unavailable("{} sent no probes: {}".format(*next(iter(silent.items()))))


def require_dns_probes(cluster: Cluster) -> None:
    require_probes(cluster)
    if not dns_messages.available():
        raise Unavailable(dns_messages.MISSING)


@once_per_cluster
def results(cluster: Cluster) -> dict[Probe, Verdict]:
    """The probes that a report lists."""
    listed = [probe for probe in cluster.probes if probe.kind not in UNLISTED_KINDS]
    for node in cluster.nodes if dns_messages.available() else ():
        lookups = names.lookups(node, cluster)
        listed += [lookup.as_probe() for name, lookup in lookups.items() if name in cluster.options.probe_names]
    return {probe: verdict_on(probe, cluster) for probe in listed}


@once_per_cluster
def _failed(cluster: Cluster) -> list[Probe]:
    return [probe for probe, verdict in results(cluster).items() if verdict.result == "failed"]


def failures(cluster: Cluster, *kinds: ProbeKind) -> list[Probe]:
    return [probe for probe in _failed(cluster) if not kinds or probe.kind in kinds]


@once_per_cluster
def _failures_by_host(cluster: Cluster) -> dict[str, list[Probe]]:
    return grouped((probe.host, probe) for probe in failures(cluster))


def failures_from(host: str, cluster: Cluster, *kinds: ProbeKind) -> list[Probe]:
    return [probe for probe in _failures_by_host(cluster).get(host, ()) if probe.kind in kinds]


@once_per_cluster
def _unsent(cluster: Cluster) -> list[Probe]:
    """With probes off, the ones that would have been sent are traced instead. A NodePort may be closed on purpose."""
    aimed = {} if cluster.options.probe else aim.aim(cluster)
    return [probe for probes in aimed.values() for probe in probes if probe.kind in _ESSENTIAL_KINDS]


def require_traceable(cluster: Cluster) -> None:
    """With no probe to vouch for it, a path that cannot be followed is not known to be open."""
    left_out = ""
    for probe in () if any(node.pod_network.uses_ebpf for node in cluster.nodes) else _unsent(cluster):
        for path in (path for path in trace(probe, cluster).paths if path.unknown):
            reason = f"podnet_probe is false, and no trace from {probe.host} reaches {probe.to}: {path.unknown[0]}."
            passed = {probe.host, *(hop.host for hop in path.hops)} & cluster.by_name.keys()
            if any(cluster.by_name[name].net.problems for name in passed):
                raise Unavailable(reason)
            # All was understood, but the way leads through a rate limit, say, or a NAT between the nodes.
            left_out = left_out or reason
    if left_out:
        raise LeftOut(left_out)


def _traced_obstacles(cluster: Cluster) -> Iterator[tuple[_tracer.Flow, _tracer.Drop]]:
    for probe in (*(probe for probe in failures(cluster) if not probe.is_always_answered), *_unsent(cluster)):
        for path in trace(probe, cluster).paths:
            yield from ((probe.flow, drop) for drop in path.drops if not drops.is_by_policy(path))


@once_per_cluster
def obstacles(cluster: Cluster) -> list[tuple[_tracer.Flow, _tracer.Drop]]:
    """Everything in the way of the traffic that a cluster needs."""
    if cluster.options.probe:
        require_probes(cluster)
    return list(dict.fromkeys(_traced_obstacles(cluster)))


def obstacles_on(node: Node, cluster: Cluster) -> list[_tracer.Drop]:
    return _obstacles_by_host(cluster).get(node.name, [])


def known_obstacles_on(node: Node, cluster: Cluster) -> list[_tracer.Drop]:
    """For code that can do without probes."""
    try:
        return obstacles_on(node, cluster)
    except Unavailable:
        return []


@once_per_cluster
def _obstacles_by_host(cluster: Cluster) -> dict[str, list[_tracer.Drop]]:
    return grouped((drop.host, drop) for _, drop in obstacles(cluster))


def command(probe: Probe) -> str:
    """The same probe by hand, on its node."""
    if probe.node:
        return shlex.join(["kubectl", "get", "--raw", f"/api/v1/nodes/{probe.node}/proxy/healthz"])
    enter = ["nsenter", "-n", "-t", str(probe.pid)] if probe.pid else []
    if probe.messages:
        dig = ["dig", "+tcp"] if probe.protocol == "tcp" else ["dig"]
        tool = [*dig, f"@{probe.address}", "-p", str(probe.port), probe.question or "."]
    elif probe.protocol == "arp":
        tool = ["arping", "-c1", "-I", "eth0", probe.address]
    elif probe.protocol == "icmp":
        tool = ["ping", "-c1", "-Mdo", "-s", str(probe.size - (48 if ":" in probe.address else 28)), probe.address]
    else:
        tool = ["nc", "-vzuw2" if probe.protocol == "udp" else "-vzw2", probe.address, str(probe.port)]
    return shlex.join([*enter, *tool])
