"""Decide which probes each node sends. The total grows linearly with the fleet."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from .. import _cnis
from .._analysis import node_names, overlay, resolvers
from .._core import CLOSED_PORT, Probe, ProbeKind, Unavailable, split_server
from .._model import Cluster, LocalPod, Node, kube_services, once_per_cluster, policies
from .._parse import dns_messages, resolv
from .._tracer import family_of
from . import aim_services, calls, vantages
from .names import search_order
from .vantages import doubt, probe_from, rotation

REPLICAS_PER_NODE = 8
PEERS_PER_NODE = 2
BGP_PORT = 179
_BGP_DAEMONS = _cnis.any_of(profile.bgp_daemon for profile in _cnis.PROFILES)
_SERVICE_SAMPLES = 4
_FROM_HOST = "It was sent from the host, which some networks keep from other nodes' pods."


def domain(node: Node) -> str:
    """What its pods look under. Some kubelets keep it in no file."""
    given = (pod.cluster_domain for pod in node.pods if pod.uses_cluster_dns)
    return node.kubelet.value("cluster-domain").rstrip(".") or next(given, "cluster.local")


def _may_not_resolve(node: Node, pod: LocalPod, cluster: Cluster) -> bool:
    """Where the node's rules enforce a policy, the trace will tell."""
    selecting = cluster.policies_on(pod, "Egress")
    is_allowed = all("spec" in policy for policy in selecting) and any(map(policies.allows_dns, selecting))
    return pod.has_own_network or (node.pod_network.uses_ebpf and not is_allowed)


def _cluster_dns(node: Node, pod: LocalPod | None, cluster: Cluster, index: int) -> Iterator[Probe]:
    is_client = bool(pod and pod.uses_cluster_dns)
    question = "kubernetes.default.svc." + (pod.cluster_domain if pod and is_client else domain(node))
    api = kube_services.by_name(cluster).get("default/kubernetes")
    expects = api.addresses if api else []
    query = dns_messages.query(question, "AAAA" if expects and family_of(expects[0]) == 6 else "A")
    given = pod.resolver.servers if pod and pod.resolver and is_client else node.kubelet.value("cluster-dns").split(",")
    service = cluster.dns.service["clusterIPs"] if cluster.dns.service else []
    ready = [replica for replica in cluster.dns.replicas if replica.ready]
    replicas = rotation(ready, index * REPLICAS_PER_NODE, REPLICAS_PER_NODE)
    caches, asked = cluster.dns.cache_addresses, dict.fromkeys((*given[:1], *service))
    targets = [(ProbeKind.DNS_CACHE if address in caches else ProbeKind.DNS_SERVICE, address, "") for address in asked]
    targets += [(ProbeKind.DNS_REPLICA, address, replica.uid) for replica in replicas for address in replica.addresses]
    for kind, address, target in (entry for entry in targets if resolv.address_of(entry[1])):
        for protocol in ("udp", "tcp"):
            reason = _FROM_HOST if pod is None and kind == ProbeKind.DNS_REPLICA else doubt(pod, "Egress", cluster)
            # A policy may allow only the way that the pod really asks.
            if pod and protocol == "udp" and address in given and not _may_not_resolve(node, pod, cluster):
                reason = ""
            samples = _SERVICE_SAMPLES if (kind, protocol) == (ProbeKind.DNS_SERVICE, "udp") else 1
            more = {"target": target, "question": question, "messages": [query], "expects": expects, "samples": samples}
            yield probe_from(node, pod, kind, protocol, address, 53, doubt=reason, **more)


def absent_name(cluster: Cluster) -> str:
    """A name that exists nowhere, under a reserved top-level domain."""
    return f"podnet-{hashlib.sha256(cluster.nodes[0].system['boot_id'].encode()).hexdigest()[:8]}.example"


def _names(node: Node, pod: LocalPod | None, cluster: Cluster) -> Iterator[Probe]:
    handed = _handed_search(node)
    if pod and pod.resolver and pod.uses_cluster_dns:
        resolver = pod.resolver
    else:
        # What kubelet would give a pod here.
        server = node.kubelet.value("cluster-dns").split(",")[0]
        resolver = resolv.parse("", f"nameserver {server}\nsearch {' '.join(handed)}\noptions ndots:5")
    # The absent name also tries the suffixes that only newer pods will have.
    widest = replace(resolver, search=tuple(dict.fromkeys((*resolver.search, *handed))))
    kind = "A" if 4 in node.pod_network.families else "AAAA"
    reason = doubt(pod, "Egress", cluster) if pod and _may_not_resolve(node, pod, cluster) else ""
    for server in resolver.servers[:1]:
        yield probe_from(
            node, pod, ProbeKind.DNS_CONTROL, "udp", server, 53, question=".", messages=[dns_messages.query(".", "NS")]
        )
        for name, asker in [(absent_name(cluster), widest), *((n, resolver) for n in cluster.options.probe_names)]:
            for candidate in search_order(name, asker):
                more = {"target": name, "question": candidate, "messages": [dns_messages.query(candidate, kind)]}
                yield probe_from(node, pod, ProbeKind.DNS_CANDIDATE, "udp", server, 53, doubt=reason, **more)


def liveness(
    node: Node,
    pod: LocalPod | None,
    kind: ProbeKind,
    address: str,
    port: int,
    scheme: str = "dns",
    names: Sequence[str] = (),
    **more: Any,
) -> Probe:
    """Any reply but a refusal shows life. `names` are for a server that serves only some zones."""
    if scheme != "dns":
        return probe_from(node, pod, kind, "tcp", address, port, **more)
    # A resolver that is cut off from the internet still knows localhost.
    queries = [
        dns_messages.query(".", "NS"),
        *map(dns_messages.query, filter(dns_messages.is_name, ("localhost", *names))),
    ]
    return probe_from(node, pod, kind, "udp", address, port, messages=queries, samples=len(queries), **more)


def _handed_search(node: Node) -> tuple[str, ...]:
    return resolv.parse("", node.snapshot.files.get(node.kubelet.value("resolv-conf"), {}).get("text", "")).search


def _upstreams(node: Node, cluster: Cluster) -> Iterator[Probe]:
    site_names = [name for name in (*cluster.options.probe_names[:2], *_handed_search(node)[:2]) if name != "."]
    from_host = {(server, 53, "dns"): site_names for server in resolvers.own_servers(node, cluster)}
    from_host |= {(*given, "dns"): site_names for text in cluster.options.upstream_dns if (given := split_server(text))}
    from_host |= {(server, 53, "dns"): site_names for server in cluster.options.on(node.name).kubelet_nameservers}
    for zone, listed in cluster.options.dns_zones or ():
        for given in filter(None, map(split_server, listed)):
            from_host[(*given, "dns")] = [zone, *from_host.get((*given, "dns"), ())]
    for server in cluster.dns.servers:
        for pod in (pod for pod in server.pods if pod.node is node and pod.local):
            asked: dict[tuple[str, int, str], list[str]] = {}
            for forward in server.forwards:
                for target in (t for t in server.targets(forward, pod) if not resolvers.leads_back(t[0], cluster)):
                    asked.setdefault(target, []).extend(site_names if forward.is_root else [forward.zone])
            from_host |= asked
            reason = doubt(pod.local, "Egress", cluster)
            for target, names in sorted(asked.items()):
                yield liveness(node, pod.local, ProbeKind.UPSTREAM, *target, names[:4], target=pod.uid, doubt=reason)
    yield from (
        liveness(node, None, ProbeKind.HOST_RESOLVER, *server, names[:4]) for server, names in sorted(from_host.items())
    )


def _egress(node: Node, pod: LocalPod, cluster: Cluster) -> Iterator[Probe]:
    """To what the host itself uses beyond the cluster: its resolver and its router."""
    nodes, reason = overlay.holders(cluster), doubt(pod, "Egress", cluster)
    outside = (server for server in resolvers.own_servers(node, cluster) if server not in nodes)
    for address in islice(outside, dns_messages.available()):
        yield liveness(node, pod, ProbeKind.POD_EGRESS, address, 53, doubt=reason)
    routes = (
        route for family in node.pod_network.families for route in node.net.routes(family) if route.table == "main"
    )
    routers = (route.gateway for route in routes if route.prefix_length == 0 and route.gateway)
    for address in islice((a for a in routers if a not in nodes and not a.startswith("fe80:")), 1):
        yield probe_from(node, pod, ProbeKind.POD_EGRESS, "icmp", address, size=100, doubt=reason)
        yield probe_from(node, None, ProbeKind.HOST_GATEWAY, "icmp", address, size=100)


def _on_the_node(node: Node, pod: LocalPod, cluster: Cluster) -> Iterator[Probe]:
    if pod.data.get("gateway") and not pod.has_own_network:
        yield probe_from(node, pod, ProbeKind.POD_GATEWAY, "arp", pod.data["gateway"])
    others = (other for other in node.pods if other is not pod and other.addresses and not other.is_meshed)
    if other := next((other for other in others if not doubt(other, "Ingress", cluster)), None):
        more = {"target": node.name, "doubt": doubt(pod, "Egress", cluster)}
        yield probe_from(node, pod, ProbeKind.PEER_LOCAL, "tcp", other.addresses[0], CLOSED_PORT, **more)


@once_per_cluster
def _hosts_with_pods(cluster: Cluster) -> list[Node]:
    return [cluster.by_name[name] for name in vantages.receivers(cluster)]


@once_per_cluster
def _hosts_that_answer(cluster: Cluster) -> list[Node]:
    """The others prove their way by their own probes."""
    sure = [node for node in _hosts_with_pods(cluster) if vantages.receivers(cluster)[node.name][1]]
    return sure if len(sure) > PEERS_PER_NODE else _hosts_with_pods(cluster)


def _beneath(node: Node, peer: Node, family: int, is_suspect: bool) -> Iterator[Probe]:
    """What the pod network between two nodes rests on."""
    if overlay.tunnel(peer, family):
        for address in filter(None, dict.fromkeys((overlay.endpoint(peer, family), peer.address(family)))):
            yield probe_from(node, None, ProbeKind.UNDERLAY, "icmp", address, size=100, target=peer.name)
    # BIRD logs each stranger's call, so it gets one only when a route that it should have brought is missing.
    if (
        is_suspect
        and all(each.snapshot.processes(_BGP_DAEMONS) for each in (node, peer))
        and (own := peer.address(family))
    ):
        yield probe_from(node, None, ProbeKind.BGP, "tcp", own, BGP_PORT, target=peer.name)


def _suspects(node: Node, cluster: Cluster, index: int) -> list[Node]:
    """Peers to which the node seems to lack a way. The search is as long as its routing table, and so stays linear."""
    peers, reach = (
        _hosts_with_pods(cluster),
        2 * sum(len(node.net.routes(family)) for family in node.pod_network.families),
    )
    try:
        return [gap.peer for gap in islice(overlay.gaps(node, rotation(peers, index, reach), cluster), PEERS_PER_NODE)]
    except Unavailable:
        # The usual probes still go out, and overlay-stale says what could not be read.
        return []


def _peers(node: Node, pod: LocalPod | None, cluster: Cluster, index: int) -> Iterator[Probe]:
    chosen = [peer for peer in rotation(_hosts_that_answer(cluster), index, PEERS_PER_NODE + 1) if peer is not node]
    suspects = _suspects(node, cluster, index)
    for peer in dict.fromkeys((*chosen[:PEERS_PER_NODE], *suspects)):
        other, _ = vantages.receivers(cluster)[peer.name]
        reason = doubt(other, "Ingress", cluster) or (doubt(pod, "Egress", cluster) if pod else _FROM_HOST)
        for address in other.addresses:
            more = {"target": peer.name, "doubt": reason}
            yield probe_from(node, pod, ProbeKind.PEER_TCP, "tcp", address, CLOSED_PORT, **more)
            yield probe_from(node, pod, ProbeKind.PEER_UDP, "udp", address, CLOSED_PORT, **more)
            yield probe_from(node, pod, ProbeKind.PEER_ECHO, "icmp", address, size=100, **more)
            if pod and (own := pod.address(family_of(address))) and (link := node.links.towards(own)):
                # TCP never sends more than the smaller end takes.
                size = pod.data.get("mtu") or node.net.links[link].mtu
                size = min(size, other.data.get("mtu") or size, node.pod_network.route_mtu(pod, address) or size)
                yield probe_from(node, pod, ProbeKind.PEER_MTU, "icmp", address, size=size, **more)
            yield from _beneath(node, peer, family_of(address), peer in suspects)


def _node_names(node: Node, cluster: Cluster) -> Iterator[Probe]:
    for client in node_names.clients(node, cluster):
        for server, name in ((server, name) for server in client.resolver.servers[:1] for name in client.names):
            for candidate in search_order(name, client.resolver):
                for kind in ("A" if family == 4 else "AAAA" for family in node.pod_network.families):
                    more = {"question": candidate, "messages": [dns_messages.query(candidate, kind)]}
                    target = f"{client.program} {name}"
                    yield probe_from(node, client.pod, ProbeKind.NODE_NAME, "udp", server, 53, target=target, **more)


def _from_senders(node: Node, cluster: Cluster, index: int) -> Iterator[Probe]:
    for pod in vantages.senders(cluster)[node.name]:
        probes = [*_peers(node, pod, cluster, index)]
        probes += [*_on_the_node(node, pod, cluster), *_egress(node, pod, cluster)] if pod else []
        probes += _cluster_dns(node, pod, cluster, index) if dns_messages.available() else ()
        # What a mesh's proxy would answer proves nothing.
        yield from (
            p for p in probes if not (pod and pod.is_meshed and p.pod and (p.protocol == "tcp" or p.port == 53))
        )


def _connections(node: Node, cluster: Cluster) -> Iterator[Probe]:
    for call in calls.from_node(node, cluster):
        yield from call.questions()
    yield from calls.unsent(node, cluster)


def aim_connections(cluster: Cluster) -> dict[str, list[Probe]]:
    """For a trace, which sends nothing else."""
    planned = {node.name: list(filter(_is_usable, _connections(node, cluster))) for node in cluster.networked}
    return {host: probes for host, probes in planned.items() if probes}


def _from_node(node: Node, cluster: Cluster, index: int) -> Iterator[Probe]:
    if node.kubelet.is_left_out:
        yield from aim_services.kubelets(node, cluster)
        return
    yield from aim_services.services(node, cluster, index)
    yield from aim_services.node_ports(node, cluster, index)
    yield from aim_services.kubelets(node, cluster)
    yield from _from_senders(node, cluster, index)
    yield from _connections(node, cluster)
    if dns_messages.available():
        yield from _names(node, vantages.resolving(node, cluster), cluster)
        yield from _upstreams(node, cluster)
        yield from _node_names(node, cluster)


def _is_usable(probe: Probe) -> bool:
    """With no address of that family, or only a link-local target, there is nothing to learn."""
    return bool(probe.source or probe.kind in (ProbeKind.HOST_RESOLVER, ProbeKind.KUBELET)) and "%" not in probe.address


def aim(cluster: Cluster) -> dict[str, list[Probe]]:
    planned = {}
    for index, node in enumerate(cluster.networked):
        # Two senders can call for the same probe from the host.
        distinct = {repr(probe): probe for probe in filter(_is_usable, _from_node(node, cluster, index))}
        planned[node.name] = list(distinct.values())
    return planned
