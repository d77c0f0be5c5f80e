"""Name and cite what the tracer found in a packet's way."""

from collections.abc import Iterable, Iterator

import netaddr

from .. import _tracer
from .._core import Evidence
from .._core.symptoms import Obstacle, Symptom
from .._model import BACKENDS, Cluster, Node, kube_services, once_per_cluster, program
from .._tracer import DropKind, family_of
from . import overlay

_ANY_PORT = 8080


def key(drop: _tracer.Drop) -> Symptom:
    """The same for every packet that this obstacle stops."""
    if drop.backend is None:
        return Obstacle(drop.kind, drop.host)
    return Obstacle(drop.kind, drop.host, (drop.backend, drop.nft_family, drop.table, drop.chain, drop.position))


def distinct(drops: Iterable[_tracer.Drop]) -> list[_tracer.Drop]:
    found: dict[Symptom, _tracer.Drop] = {}
    for drop in drops:
        found.setdefault(key(drop), drop)
    return list(found.values())


def packet(drop: _tracer.Drop) -> str:
    port = f" port {drop.port}" if drop.port else ""
    kind = "tunnel packet" if drop.outer else "reply" if drop.direction == "back" else "packet"
    return f"a {drop.protocol.upper()} {kind} from {drop.source} to {drop.destination}{port}"


def place(drop: _tracer.Drop) -> str:
    if drop.backend == "nftables":
        table = f"nftables, table {drop.nft_family} {drop.table}"
    else:
        table = f"{program(drop.family, drop.backend or '')}, table {drop.table}"
    return f"{table}, chain {drop.chain}" + (f", rule {drop.position}" if drop.position else "")


def cite(drop: _tracer.Drop) -> Evidence:
    if drop.backend is None:
        return Evidence(f"{drop.host}, {drop.interface or 'routing'}", f"{drop.kind}: stops {packet(drop)}")
    text = drop.rule if drop.kind == DropKind.RULE and drop.rule else f"policy DROP, reached by {packet(drop)}"
    return Evidence(place(drop), text)


def confirm_command(drop: _tracer.Drop) -> list[str]:
    if drop.backend == "nftables":
        return ["nft", "-a", "list", "chain", drop.nft_family or "", drop.table or "", drop.chain or ""]
    tool = program(drop.family, drop.backend or "")
    return [tool, "-t", drop.table or "", "-nvL", drop.chain or "", "--line-numbers"]


def is_forward_policy(drop: _tracer.Drop) -> bool:
    return drop.kind == DropKind.POLICY and drop.backend in BACKENDS and drop.chain == "FORWARD"


def is_by_policy(path: _tracer.Path) -> bool:
    return any(drop.owner == "network-policy" for drop in path.drops)


def _local_pod(node: Node, cluster: Cluster, family: int) -> str | None:
    pods = sorted(
        node.pods, key=lambda pod: cluster.is_restricted(pod, "Egress") + cluster.is_restricted(pod, "Ingress")
    )
    return next(filter(None, (pod.address(family) for pod in pods)), None)


def remote_pod(node: Node, cluster: Cluster, family: int) -> str | None:
    seen = next((address for name, address in overlay.sample_pods(cluster)[family].items() if name != node.name), None)
    # With no other node in view, a route to pods elsewhere shows where they are.
    routes = (
        route for route in node.net.routes(family) if route.gateway and route.prefix_length and route.table == "main"
    )
    networks = (netaddr.IPNetwork(route.destination) for route in routes)
    return seen or next(
        (str(network[2]) for network in networks if network.size > 2 and network in cluster.pod_ranges), None
    )


@once_per_cluster
def _node_port(cluster: Cluster) -> int | None:
    ports = kube_services.by_node_port(cluster).items()
    return next((number for number, (service, _) in ports if service.ready and not service.is_local("external")), None)


def _lookups(node: Node, cluster: Cluster, local: str) -> Iterator[tuple[str, str, int]]:
    """Who really asks whom: pods ask cluster DNS, and DNS pods their upstreams."""
    given = [
        server for pod in node.pods if pod.resolver and pod.uses_cluster_dns for server in pod.resolver.servers[:1]
    ]
    for address in (*(cluster.dns.service["clusterIPs"] if cluster.dns.service else ()), *given):
        yield local, address, 53
    server = cluster.dns.coredns
    for pod in (pod for pod in (server.pods if server else ()) if pod.node is node and pod.local):
        targets = [target for forward in server.forwards for target in server.targets(forward, pod)] if server else []
        yield from ((own, a, port) for own in pod.addresses for a, port, scheme in targets if scheme == "dns")


def _flows(node: Node, cluster: Cluster, family: int, local: str) -> Iterator[_tracer.Flow]:
    """Only what a need calls for. An allow-list may well leave out everything else."""
    if remote := remote_pod(node, cluster, family):
        yield _tracer.Flow(local, remote, "tcp", _ANY_PORT)
        yield _tracer.Flow(remote, local, "tcp", _ANY_PORT, enters=node.name)
    for source, address, port in dict.fromkeys(_lookups(node, cluster, local)):
        if (
            family_of(address) == family_of(source) == family
            and netaddr.IPAddress(address.partition("%")[0]).is_unicast()
            and not address.startswith(("127.", "fe80:", "::1"))
        ):
            yield _tracer.Flow(source, address, "udp", port)
    gateways = [route.gateway for route in node.net.routes(family) if route.prefix_length == 0 and route.gateway]
    if (node_port := _node_port(cluster)) and (own := node.address(family)) and gateways:
        yield _tracer.Flow(gateways[0], own, "tcp", node_port, enters=node.name)


def pod_traces(node: Node, cluster: Cluster, net: _tracer.Host | None = None) -> list[_tracer.Trace]:
    """Walk a pod's everyday packets through this node alone, or through a changed copy of it."""
    traces = []
    for family in node.pod_network.families:
        pods = list(node.pod_network.tracer_pods)
        local = _local_pod(node, cluster, family)
        if local is None:
            # On a bridge, every pod is treated alike, so the next one to start can stand in.
            gateway = next(
                (a for a in node.links.addresses_on(node.pod_network.bridge) if family_of(a) == family), None
            )
            if gateway is None:
                # Its plugin writes rules for each pod as it comes, so there is nothing yet to drop.
                continue
            local = str(netaddr.IPAddress(gateway) + 1)
            pods.append(_tracer.Pod(local, node.name))
        network = _tracer.Network([net or node.net], pods)
        traces += [_tracer.trace(network, flow, past_drops=True) for flow in _flows(node, cluster, family, local)]
    return traces


def obstacles(traces: Iterable[_tracer.Trace]) -> list[_tracer.Drop]:
    """What a NetworkPolicy stops was not meant to pass, whatever else stands in its way."""
    return distinct(drop for trace in traces for path in trace.paths if not is_by_policy(path) for drop in path.drops)
