"""How each node should reach another's pods, and where its routes and tunnel entries say otherwise."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import netaddr

from .. import _cnis, _tracer
from .._model import Cluster, Node, once_per_cluster
from .._tracer import family_of

OVERHEAD = {"vxlan": {4: 50, 6: 70}, "wireguard": {4: 60, 6: 80}, "ipip": {4: 20, 6: 40}}


@dataclass(frozen=True)
class Way:
    """The route that a node should have to a peer's pods. Over VXLAN it needs `mac` and `remote` too."""

    subnet: str
    gateway: str
    device: str
    mac: str = ""
    remote: str = ""


@dataclass(frozen=True)
class Gap:
    """`found` is what the node has in place of its way to the peer's pod at `address`."""

    node: Node
    peer: Node
    address: str
    way: Way
    parts: tuple[Literal["route", "neighbour", "forwarding entry"], ...]
    found: str


def public_address(node: Node, family: int) -> str:
    return next(
        filter(None, (profile.announced_address(node.kubelet.annotations, family) for profile in _cnis.PROFILES)), ""
    )


def fixed_backend(node: Node) -> str:
    """Such as vxlan or host-gw. Nothing if the pod network is free to choose its layout."""
    plugin = node.pod_network.profile.name
    found = (profile.fixed_backend(node.snapshot, plugin, node.kubelet.annotations) for profile in _cnis.PROFILES)
    return next(filter(None, found), "")


def port(link: _tracer.Link) -> int:
    return (link.tunnel and link.tunnel.port) or _tracer.VXLAN_DEFAULT_PORT


def own_address(node: Node, link: _tracer.Link, family: int) -> str | None:
    """A tunnel's address among the pods. DHCP clients add link-local ones."""
    found = (a for a in node.links.addresses_on(link.name) if family_of(a) == family and not a.startswith("169.254."))
    return next(found, None)


def tunnel(node: Node, family: int) -> _tracer.Link | None:
    """The VXLAN or IPIP link that carries this family's pod traffic."""
    followed = (link for link in node.links.tunnels if link.kind in ("vxlan", "ipip"))
    usable = [link for link in followed if link.tunnel and not link.tunnel.external and own_address(node, link, family)]
    return usable[0] if len(usable) == 1 else None


def endpoint(node: Node, family: int) -> str | None:
    """Where the other nodes are to send what is meant for this one's pods."""
    link = tunnel(node, family)
    return public_address(node, family) or (link and link.tunnel and link.tunnel.local) or node.address(family)


def is_on_link(node: Node, address: str) -> bool:
    route = node.net.route_to(address)
    return route is not None and route.gateway is None and route.type == "unicast" and route.prefix_length > 0


@once_per_cluster
def sample_pods(cluster: Cluster) -> dict[int, dict[str, str]]:
    """By family and node, the address of one pod."""
    found: dict[int, dict[str, str]] = {4: {}, 6: {}}
    for node in cluster.networked:
        for address in (address for pod in node.pods for address in pod.addresses):
            found[family_of(address)].setdefault(node.name, address)
    return found


@once_per_cluster
def pod_homes(cluster: Cluster) -> dict[str, str]:
    """The node of each pod address."""
    return {address: node.name for node in cluster.networked for pod in node.pods for address in pod.addresses}


@once_per_cluster
def holders(cluster: Cluster) -> dict[str, set[str]]:
    """The nodes that have each address, on a link or through a NAT in front of them."""
    found: dict[str, set[str]] = {}
    for node in cluster.networked:
        own = (address for name in node.net.links for address in node.links.addresses_on(name))
        for address in (*own, *filter(None, (public_address(node, family) for family in (4, 6)))):
            found.setdefault(address, set()).add(node.name)
    return found


def _leads_to(address: str | None, peer: Node, cluster: Cluster) -> bool:
    return peer.name in holders(cluster).get(address or "", ())


def _subnet(peer: Node, address: str) -> str | None:
    """Some plugins hand out blocks of their own, and mark each with a blackhole."""
    blocks = [route.destination for route in peer.net.routes(family_of(address)) if route.type == "blackhole"]
    return next(
        (subnet for subnet in (*blocks, *peer.pod_network.subnets) if address in netaddr.IPNetwork(subnet)), None
    )


@once_per_cluster
def _routes_directly(cluster: Cluster) -> bool:
    """Whether nodes hold plain routes to each other's pods. In a cloud, the network's router may hold them instead."""
    return any(fixed_backend(node) == "host-gw" for node in cluster.networked) or any(
        (address := pods.get(name)) and address in netaddr.IPNetwork(route.destination)
        for node in cluster.networked
        for family, pods in sample_pods(cluster).items()
        for route in node.net.routes(family)
        if route.prefix_length and route.device == node.links.uplink
        for name in holders(cluster).get(route.gateway or "", set()) - {node.name}
    )


def is_left_to_a_router(cluster: Cluster) -> bool:
    """As with a cloud's route table."""
    return not any(
        node.links.tunnels or node.pod_network.uses_ebpf for node in cluster.networked
    ) and not _routes_directly(cluster)


def _way(node: Node, peer: Node, address: str, cluster: Cluster) -> Way | None:
    family = family_of(address)
    subnet, remote = _subnet(peer, address), endpoint(peer, family)
    near, far = tunnel(node, family), tunnel(peer, family)
    if subnet is None or remote is None:
        return None
    if near and far and near.name == far.name:
        if near.kind == "ipip":
            return Way(subnet, remote, near.name)
        return Way(subnet, own_address(peer, far, family) or "", near.name, far.mac or "", remote)
    is_plain = not near and not far and fixed_backend(node) in ("", "host-gw")
    if is_plain and is_on_link(node, remote) and _routes_directly(cluster):
        return Way(subnet, remote, node.links.towards(remote) or "")
    return None


def _describe(route: _tracer.Route | None) -> str:
    if route is None:
        return "no route"
    via = f" via {route.gateway}" if route.gateway else ""
    return f"{route.destination if route.prefix_length else 'only the default route'}{via} dev {route.device}"


def _gap(node: Node, peer: Node, address: str, cluster: Cluster) -> Gap | None:
    route = node.net.route_to(address)
    if route and (len(route.devices) > 1 or route.encapsulates):
        return None
    link = node.net.links.get(route.device or "") if route else None
    is_vxlan = link is not None and link.kind == "vxlan"
    if route and not is_vxlan and _leads_to(route.gateway, peer, cluster):
        return None
    way = _way(node, peer, address, cluster)
    if way is None or (link and link.tunnel and link.name != way.device):
        return None
    if not way.mac:
        return Gap(node, peer, address, way, ("route",), _describe(route))
    mac, remote = node.net.tunnel_entry(way.device, way.gateway, way.mac)
    wrong: dict[Literal["route", "neighbour", "forwarding entry"], str] = {}
    if route is None or (route.device, route.gateway) != (way.device, way.gateway):
        wrong["route"] = _describe(route)
    if mac != way.mac:
        wrong["neighbour"] = f"{way.gateway} is at {mac}" if mac else f"no neighbour {way.gateway}"
    if not _leads_to(remote, peer, cluster):
        wrong["forwarding entry"] = f"{way.mac} is sent to {remote}" if remote else f"no entry for {way.mac}"
    return Gap(node, peer, address, way, tuple(wrong), "; ".join(wrong.values())) if wrong else None


def gap(node: Node, peer: Node, family: int, cluster: Cluster) -> Gap | None:
    """A suspicion only: a set-up that nobody foresaw may work all the same."""
    address = sample_pods(cluster)[family].get(peer.name)
    if address is None or peer is node or node.net.routing(family).problems or node.net.peers.problems:
        return None
    return _gap(node, peer, address, cluster)


def gaps(node: Node, peers: Iterable[Node], cluster: Cluster) -> Iterator[Gap]:
    if not node.pod_network.uses_ebpf and (node.links.tunnels or _routes_directly(cluster)):
        yield from filter(None, (gap(node, peer, family, cluster) for peer in peers for family in (4, 6)))
