"""The pod or Service range covers a node, a network or a resolver of the site's."""

import shlex
from collections.abc import Container, Iterator
from typing import NamedTuple

import netaddr

from .. import _cnis, _tracer
from .._analysis import managers, overlay, resolvers
from .._core import Evidence, Finding, Probe, ProbeKind, manual
from .._core.symptoms import ProbeLost, Symptom, UpstreamDead
from .._model import Cluster, Node, once_per_cluster
from .._probes import blame, crossings, ways
from ._check import Check

_SERVICE_LINKS = ("lo", "kube-ipvs0", "nodelocaldns", *(n for each in _cnis.PROFILES for n in each.service_links))


class _Thing(NamedTuple):
    network: netaddr.IPNetwork
    description: str


def _is_in_cluster(server: str, cluster: Cluster) -> bool:
    """A resolver may well run as a pod, or behind a Service."""
    services = cluster.api.get("services", ())
    if server in cluster.service_ranges and not cluster.api:
        return True
    return server in overlay.pod_homes(cluster) or any(server in (each["clusterIPs"] or ()) for each in services)


@once_per_cluster
def _given_to_nodes(cluster: Cluster) -> netaddr.IPSet:
    listed = (subnet for entry in cluster.api_nodes.values() for subnet in entry["pod_ranges"])
    return netaddr.IPSet([*listed, *overlay.pod_homes(cluster)])


def _leads_to_pods(route: _tracer.Route, node: Node, cluster: Cluster) -> bool:
    """Through a router or a node, or into whatever link carries a range that pods really use."""
    if route.gateway and (route.device == node.links.uplink or route.gateway in overlay.holders(cluster)):
        return True
    return not _given_to_nodes(cluster).isdisjoint(netaddr.IPSet([route.destination]))


def _things(node: Node, cluster: Cluster) -> Iterator[_Thing]:
    yield from (
        _Thing(netaddr.IPNetwork(address), f"{node.name}'s address {address}") for address in node.links.addresses
    )
    servers = [
        *resolvers.configured_servers(node, cluster),
        *(p.address for p in cluster.probes_from(node, ProbeKind.UPSTREAM)),
    ]
    for server in dict.fromkeys(servers):
        if not _is_in_cluster(server, cluster):
            yield _Thing(netaddr.IPNetwork(server), f"the resolver {server}")
    own = {*_SERVICE_LINKS, *node.pod_network.links_and_tunnels, *managers.pod_network_links(node)}
    for route in (route for family in node.pod_network.families for route in node.net.routes(family)):
        if route.type != "unicast" or route.table != "main" or route.prefix_length < 8:
            continue
        if route.device not in own and (route.protocol == "kernel" or not _leads_to_pods(route, node, cluster)):
            yield _Thing(netaddr.IPNetwork(route.destination), f"the network {route.destination} on {route.device}")


def _range_over(thing: _Thing, ranges: list[tuple[str, netaddr.IPNetwork]]) -> str | None:
    for name, cidr in ranges:
        # A wider network that only includes the range, such as a VPN's 10.0.0.0/8, loses to the narrower routes.
        if thing.network in cidr:
            return f"the {name} range {cidr}"
    return None


def _is_hit(probe: Probe, thing: _Thing, cluster: Cluster) -> bool:
    traced = ways.trace(probe, cluster)
    if any(drop.backend and drop.owner != "kube-proxy" for drop in traced.drops):
        return False
    node = cluster.by_name[probe.host]
    if probe.kind == ProbeKind.UPSTREAM and not resolvers.host_answers(node, cluster, probe.address, probe.port):
        # Unless the host's own packets go into the pod network too, the server is simply dead.
        swallowers = {*node.pod_network.links_and_tunnels, None}
        return probe.address in thing.network and node.links.towards(probe.address) in swallowers
    ends = {probe.address, probe.source, *(path.endpoint[0] for path in traced.paths)}
    return bool(probe.pod) and any(address in thing.network for address in ends)


def on_symptoms(cluster: Cluster, explained: Container[Symptom]) -> Iterator[Finding]:
    # Pods that are reached through the uplink share the nodes' network by design.
    nodes = [node for node in cluster.networked if node.pod_network.links and not node.pod_network.uses_ebpf]
    ranges = [("Service", cidr) for cidr in cluster.service_ranges.iter_cidrs()]
    ranges += [("pod", cidr) for cidr in cluster.pod_ranges.iter_cidrs() if cluster.profile.has_own_range]
    things = dict.fromkeys(thing for node in nodes for thing in _things(node, cluster))
    covered = {thing: cover for thing in things if (cover := _range_over(thing, ranges))}
    if not covered:
        return
    failed = blame.unexplained(cluster, explained)
    hits = {thing: hit for thing in covered if (hit := [probe for probe in failed if _is_hit(probe, thing, cluster)])}
    shown = list(hits or covered)
    lost = list(dict.fromkeys(probe for probes in hits.values() for probe in probes))
    astray = [p for p in cluster.probes_of(ProbeKind.POD_EGRESS) if any(p.address in t.network for t in hits)]
    effect = "so pods' packets for it go astray" if lost else "which no probe shows to do harm so far"
    yield Finding(
        "error" if lost else "info",
        f"{covered[shown[0]].replace('the', 'The', 1)} covers {shown[0].description}, {effect}.",
        [*(Evidence(covered[t], f"covers {t.description}") for t in shown[:4]), *map(crossings.cite, lost[:2])],
        f"ip route get {shlex.quote(str(shown[0].network.ip))}; "
        "kubectl cluster-info dump | grep -m2 -E 'cluster-(cidr|ip-range)'",
        manual(
            "Move one of the two. Calico can move to a new IPPool while running; with other plugins, a new range "
            "means building the cluster again. For a resolver alone, forward to one outside the range."
        ),
        [ProbeLost(probe.key) for probe in (*lost, *astray)]
        + [UpstreamDead(p.address, p.port) for p in lost if p.kind == ProbeKind.UPSTREAM],
    )


CHECK = Check("cidr-overlap", rank=250, on_symptoms=on_symptoms)
