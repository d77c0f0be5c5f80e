"""The way that a probe takes: its trace, and the nodes between which it crosses."""

from ...module_utils._objects import Port
from .. import _tracer
from .._analysis import drops, overlay
from .._core import Probe, ProbeKind
from .._model import Cluster, kube_services
from .._model.kube_services import Endpoint, KubeService
from .._tracer import DropKind

_NOT_TRACED = _tracer.Trace("unknown", ())


def trace(probe: Probe, cluster: Cluster) -> _tracer.Trace:
    if probe.protocol == "arp" or not probe.source:
        return _NOT_TRACED
    key = (probe.host, probe.flow)
    if key not in cluster.memo:
        cluster.memo[key] = _tracer.trace(cluster.network, probe.flow, past_drops=True)
    traced: _tracer.Trace = cluster.memo[key]
    return traced


def is_by_policy(probe: Probe, cluster: Cluster) -> bool:
    return any(map(drops.is_by_policy, trace(probe, cluster).paths))


def service_of(probe: Probe, cluster: Cluster) -> tuple[KubeService, Port] | None:
    if probe.kind == ProbeKind.NODE_PORT:
        return kube_services.by_node_port(cluster).get(probe.port)
    service = kube_services.by_address(cluster).get(probe.address)
    wanted = (probe.port, probe.protocol.upper())
    ports = (port for port in (service.ports if service else ()) if (port["port"], port["protocol"]) == wanted)
    return next(((service, port) for port in ports if service), None)


def endpoints(probe: Probe, cluster: Cluster) -> list[Endpoint]:
    """Where the API says that a call to a Service should end."""
    called = service_of(probe, cluster)
    if called is None:
        return []
    return called[0].serving(
        cluster.by_name[probe.subject], "external" if probe.kind == ProbeKind.NODE_PORT else "internal"
    )


def strays(probe: Probe, cluster: Cluster) -> set[str]:
    """The addresses, none of them its Service's endpoints, to which the node's rules send a probe."""
    called, traced = service_of(probe, cluster), trace(probe, cluster)
    if called is None or not called[0].ready or traced.unknown:
        return set()
    # A packet that is stopped before translation says nothing about the Service's rules.
    reached = {
        path.endpoint[0]
        for path in traced.paths
        if path.endpoint[0] != probe.address
        or all(
            drop.owner == "kube-proxy" or drop.kind in (DropKind.NO_ROUTE, DropKind.NO_ENDPOINTS) for drop in path.drops
        )
    }
    return reached - {endpoint.address for endpoint in called[0].endpoints}


def pairs(probe: Probe, cluster: Cluster) -> list[tuple[str, str]]:
    """The pairs of nodes between which a probe has to cross the pod network, each in order of name."""
    homes, start = overlay.pod_homes(cluster), probe.subject
    if probe.kind == ProbeKind.BGP:
        ends = {probe.target}
    elif probe.kind in (ProbeKind.KUBELET, ProbeKind.POD_GATEWAY, ProbeKind.PEER_LOCAL, ProbeKind.SERVICE_OWN):
        ends = set()
    elif probe.address in homes:
        ends = {homes[probe.address]}
    elif trace(probe, cluster).unknown:
        ends = {homes.get(endpoint.address, start) for endpoint in endpoints(probe, cluster)}
    else:
        ends = {homes.get(path.endpoint[0], start) for path in trace(probe, cluster).paths}
    return [(min(start, end), max(start, end)) for end in sorted(ends - {start})]


def blind_spot(probe: Probe, cluster: Cluster) -> str:
    """What was not read on the probe's way, and what to do about it. Past that, nothing is known by elimination."""
    names = sorted({probe.host, probe.subject, *(name for pair in pairs(probe, cluster) for name in pair)})
    nodes = [cluster.by_name[name] for name in names]
    if slow := ", ".join(node.name for node in nodes if node.snapshot.was_cut_short):
        return f"Reading {slow} ran out of time, which may hide the cause. Audit again with -e podnet_read_seconds=120."
    for node in nodes:
        if reason := node.firewall.why_unread:
            return f"The rules of {node.name} were not read, and may hold the cause. {reason}"
    return ""
