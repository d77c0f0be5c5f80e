"""Decide which probes each node sends. The total grows linearly with the fleet."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from .._model import node_names, overlay, resolvers
from .._model.cluster import Cluster, once_per_cluster
from .._model.dns import DnsPod
from .._model.node import Node
from .._model.options import split_server
from .._model.pods import LocalPod, family_of
from .._model.snapshot import Unavailable
from .._parse import resolv
from . import messages
from .probe import Probe

REPLICAS_PER_NODE = 8
PEERS_PER_NODE = 2
# Unassigned, and in the range that firewalls know from traceroute.
CLOSED_PORT = 33477
BGP_PORT = 179
_SERVICE_SAMPLES = 4


def domain(node: Node) -> str:
    return node.kubelet_value("cluster-domain").rstrip(".") or "cluster.local"


def uses_cluster_dns(pod: LocalPod) -> bool:
    return bool(pod.resolver and any(suffix.startswith("svc.") for suffix in pod.resolver.search))


def vantage(node: Node, cluster: Cluster) -> LocalPod | None:
    """The pod to probe from and to: an ordinary, ready one that no policy selects, if there is one."""

    def drawbacks(pod: LocalPod) -> tuple[Any, ...]:
        # A service mesh's sidecar intercepts what the pod sends.
        meshed = any(name.endswith("-proxy") or "sidecar" in name for name in pod.data["containers"])
        restricted = (cluster.is_restricted(pod, "Egress"), cluster.is_restricted(pod, "Ingress"))
        return (
            meshed,
            *restricted,
            not uses_cluster_dns(pod),
            bool(pod.api and not pod.api["ready"]),
            len(pod.data["addresses"]),
            pod.name,
        )

    return min((pod for pod in node.pods if pod.addresses), key=drawbacks, default=None)


@once_per_cluster
def vantages(cluster: Cluster) -> dict[str, LocalPod | None]:
    return {node.name: vantage(node, cluster) for node in cluster.networked}


def _probe(
    node: Node, pod: LocalPod | None, kind: str, protocol: str, address: str, port: int = 0, **more: Any
) -> Probe:
    if pod is None or not pod.addresses:
        return Probe(node.name, kind, protocol, address, port, node.address(family_of(address)) or "", **more)
    source = pod.address(family_of(address)) or ""
    return Probe(node.name, kind, protocol, address, port, source, pod.name, pod.data["pid"], pod.data["netns"], **more)


def _rotation(items: Sequence[Any], start: int, count: int) -> list[Any]:
    return [items[(start + step) % len(items)] for step in range(min(count, len(items)))]


def _cluster_dns(node: Node, pod: LocalPod | None, cluster: Cluster, index: int) -> Iterator[Probe]:
    question = "kubernetes.default.svc." + domain(node)
    given = (
        pod.resolver.servers
        if pod and pod.resolver and uses_cluster_dns(pod)
        else node.kubelet_value("cluster-dns").split(",")
    )
    service = cluster.dns.service["clusterIPs"] if cluster.dns.service else []
    ready = [replica for replica in (cluster.dns.coredns.pods if cluster.dns.coredns else ()) if replica.ready]
    replicas: list[DnsPod] = _rotation(ready, index * REPLICAS_PER_NODE, REPLICAS_PER_NODE)
    targets = [
        *(
            ("dns-cache" if a in cluster.dns.cache_addresses else "dns-service", a, "")
            for a in dict.fromkeys((*given[:1], *service))
        ),
        *(("dns-replica", address, replica.uid) for replica in replicas for address in replica.addresses),
    ]
    for kind, address, target in (entry for entry in targets if resolv.address_of(entry[1])):
        for protocol in ("udp", "tcp"):
            samples = _SERVICE_SAMPLES if (kind, protocol) == ("dns-service", "udp") else 1
            # A policy may allow only the way that the pod really asks.
            restricted = bool(pod and cluster.is_restricted(pod, "Egress")) and (
                protocol == "tcp" or address not in given
            )
            restricted = restricted or (pod is None and kind == "dns-replica")
            more = {"target": target, "question": question, "messages": [messages.query(question)], "samples": samples}
            yield _probe(node, pod, kind, protocol, address, 53, restricted=restricted, **more)


def absent_name(cluster: Cluster) -> str:
    """A name that exists nowhere, under a reserved top-level domain."""
    return f"podnet-{hashlib.sha256(cluster.nodes[0].system['boot_id'].encode()).hexdigest()[:8]}.example"


def search_order(name: str, resolver: resolv.Resolver) -> list[str]:
    """The names that a C library tries, in its order."""
    if name.endswith("."):
        return [name]
    suffixed = [f"{name}.{suffix}." for suffix in resolver.search if suffix != "."]
    return [name + ".", *suffixed] if name.count(".") >= resolver.ndots else [*suffixed, name + "."]


def _names(node: Node, pod: LocalPod | None, cluster: Cluster) -> Iterator[Probe]:
    handed = resolv.parse("", node.snapshot.files.get(node.kubelet_value("resolv-conf"), {}).get("text", "")).search
    if pod and pod.resolver and uses_cluster_dns(pod):
        resolver = pod.resolver
    else:
        # What kubelet would give a pod here.
        server = node.kubelet_value("cluster-dns").split(",")[0]
        resolver = resolv.parse("", f"nameserver {server}\nsearch {' '.join(handed)}\noptions ndots:5")
    # The absent name also tries the suffixes that only newer pods will have.
    widest = replace(resolver, search=tuple(dict.fromkeys((*resolver.search, *handed))))
    kind = "A" if 4 in node.families else "AAAA"
    for server in resolver.servers[:1]:
        yield _probe(node, pod, "dns-control", "udp", server, 53, question=".", messages=[messages.query(".", "NS")])
        for name, asker in [(absent_name(cluster), widest), *((n, resolver) for n in cluster.options.probe_names)]:
            for candidate in filter(messages.is_name, search_order(name, asker)):
                more = {"target": name, "question": candidate, "messages": [messages.query(candidate, kind)]}
                yield _probe(node, pod, "dns-candidate", "udp", server, 53, **more)


def liveness(
    node: Node, pod: LocalPod | None, kind: str, address: str, port: int, scheme: str = "dns", **more: Any
) -> Probe:
    if scheme != "dns":
        return _probe(node, pod, kind, "tcp", address, port, **more)
    # Any reply shows life. A resolver that is cut off from the internet still knows localhost.
    return _probe(
        node, pod, kind, "udp", address, port, messages=[messages.query(".", "NS"), messages.query("localhost")], **more
    )


def _upstreams(node: Node, cluster: Cluster) -> Iterator[Probe]:
    from_host = {(server, 53, "dns") for server in resolvers.own_servers(node, cluster)}
    from_host |= {(*given, "dns") for text in cluster.options.upstream_dns if (given := split_server(text))}
    for server in cluster.dns.servers:
        for pod in (pod for pod in server.pods if pod.node is node and pod.local):
            restricted = bool(pod.local and cluster.is_restricted(pod.local, "Egress"))
            for address, port, scheme in sorted(
                {t for forward in server.forwards for t in server.targets(forward, pod)}
            ):
                if not resolvers.leads_back(address, cluster):
                    from_host.add((address, port, scheme))
                    yield liveness(
                        node, pod.local, "upstream", address, port, scheme, target=pod.uid, restricted=restricted
                    )
    if ordinary := vantages(cluster)[node.name]:
        restricted = cluster.is_restricted(ordinary, "Egress")
        for address in resolvers.own_servers(node, cluster)[:1]:
            yield liveness(node, ordinary, "pod-egress", address, 53, restricted=restricted)
    yield from (liveness(node, None, "host-resolver", *server) for server in sorted(from_host))


def _api_service(node: Node, cluster: Cluster) -> Iterator[Probe]:
    services = (cluster.api_or_none or {}).get("services", ())
    for service in (s for s in services if (s["namespace"], s["name"]) == ("default", "kubernetes")):
        for pod in cluster.dns.coredns.pods if cluster.dns.coredns else ():
            if pod.node is node and pod.local:
                port = service["ports"][0]["port"]
                yield _probe(node, pod.local, "api-service", "tcp", service["clusterIPs"][0], port, target=pod.uid)


@once_per_cluster
def _hosts_with_pods(cluster: Cluster) -> list[Node]:
    return [node for node in cluster.networked if vantages(cluster)[node.name]]


def _beneath(node: Node, peer: Node, family: int, is_suspect: bool) -> Iterator[Probe]:
    """What the pod network between two nodes rests on."""
    if overlay.tunnel(peer, family):
        for address in filter(None, dict.fromkeys((overlay.endpoint(peer, family), peer.address(family)))):
            yield _probe(node, None, "underlay", "icmp", address, size=100, target=peer.name)
    # BIRD logs each stranger's call, so it gets one only when a route that it should have brought is missing.
    if is_suspect and all(each.snapshot.processes("bird6?") for each in (node, peer)) and (own := peer.address(family)):
        yield _probe(node, None, "bgp", "tcp", own, BGP_PORT, target=peer.name)


def _suspects(node: Node, cluster: Cluster, index: int) -> list[Node]:
    """Peers to which the node seems to lack a way. The search is as long as its routing table, and so stays linear."""
    peers, reach = _hosts_with_pods(cluster), 2 * sum(len(node.net.routes(family)) for family in node.families)
    try:
        return [gap.peer for gap in islice(overlay.gaps(node, _rotation(peers, index, reach), cluster), PEERS_PER_NODE)]
    except Unavailable:
        # The usual probes still go out, and overlay-stale says what could not be read.
        return []


def _peers(node: Node, pod: LocalPod | None, cluster: Cluster, index: int) -> Iterator[Probe]:
    chosen = [peer for peer in _rotation(_hosts_with_pods(cluster), index, PEERS_PER_NODE + 1) if peer is not node]
    suspects = _suspects(node, cluster, index)
    for peer in dict.fromkeys((*chosen[:PEERS_PER_NODE], *suspects)):
        other = vantages(cluster)[peer.name]
        for address in other.addresses if other else ():
            restricted = bool(other and cluster.is_restricted(other, "Ingress")) or bool(
                pod and cluster.is_restricted(pod, "Egress")
            )
            more: dict[str, Any] = {"target": peer.name, "restricted": restricted}
            yield _probe(node, pod, "peer-tcp", "tcp", address, CLOSED_PORT, **more)
            yield _probe(node, pod, "peer-udp", "udp", address, CLOSED_PORT, **more)
            yield _probe(node, pod, "peer-echo", "icmp", address, size=100, **more)
            if pod and (own := pod.address(family_of(address))) and (link := node.interface_to(own)):
                # TCP never sends more than the smaller end takes.
                size = pod.data.get("mtu") or node.net.links[link].mtu
                size = min(size, (other and other.data.get("mtu")) or size)
                yield _probe(node, pod, "peer-mtu", "icmp", address, size=size, **more)
            yield from _beneath(node, peer, family_of(address), peer in suspects)


def _node_names(node: Node, cluster: Cluster) -> Iterator[Probe]:
    for client in node_names.clients(node, cluster):
        for server, name in ((server, name) for server in client.resolver.servers[:1] for name in client.names):
            for candidate in filter(messages.is_name, search_order(name, client.resolver)):
                for kind in ("A" if family == 4 else "AAAA" for family in node.families):
                    more = {"question": candidate, "messages": [messages.query(candidate, kind)]}
                    yield _probe(
                        node, client.pod, "node-name", "udp", server, 53, target=f"{client.program} {name}", **more
                    )


@once_per_cluster
def node_port(cluster: Cluster) -> tuple[dict[str, Any], int] | None:
    """A Service that must answer on every node."""
    for service in (cluster.api_or_none or {}).get("services", ()):
        ports = [
            port["nodePort"] for port in service["ports"] or () if "nodePort" in port and port["protocol"] == "TCP"
        ]
        if ports and service["externalTrafficPolicy"] != "Local" and any(e["ready"] for e in service["endpoints"]):
            return service, ports[0]
    return None


def _node_ports(node: Node, cluster: Cluster, index: int) -> Iterator[Probe]:
    peer = cluster.networked[(index + 1) % len(cluster.networked)]
    if (
        (chosen := node_port(cluster))
        and peer is not node
        and (address := peer.address(family_of(chosen[0]["clusterIPs"][0])))
    ):
        restricted = any(policy["namespace"] == chosen[0]["namespace"] for policy in cluster.require_api()["policies"])
        yield _probe(node, None, "node-port", "tcp", address, chosen[1], target=peer.name, restricted=restricted)


def aim(cluster: Cluster) -> dict[str, list[Probe]]:
    planned = {}
    for index, node in enumerate(cluster.networked):
        pod = vantages(cluster)[node.name]
        probes = [*_api_service(node, cluster), *_peers(node, pod, cluster, index), *_node_ports(node, cluster, index)]
        if messages.available():
            probes += [
                *_cluster_dns(node, pod, cluster, index),
                *_names(node, pod, cluster),
                *_upstreams(node, cluster),
                *_node_names(node, cluster),
            ]
        # With no address of that family, or only a link-local target, there is nothing to learn.
        usable = [
            probe for probe in probes if (probe.source or probe.kind == "host-resolver") and "%" not in probe.address
        ]
        # Policies that a host cannot see may bar it from pods.
        planned[node.name] = [
            replace(p, restricted=True) if not p.pod and p.kind.startswith("peer-") else p for p in usable
        ]
    return planned
