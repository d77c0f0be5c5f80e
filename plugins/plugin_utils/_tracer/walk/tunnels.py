"""Wraps a packet for a tunnel, and finds the link that unwraps it."""

from typing import NamedTuple

from ..addresses import family_of, is_multicast, parse_address
from ..hosts.host import Host
from ..hosts.links import Link
from ..hosts.network import Network
from ..hosts.routing import next_hop
from ..packet import EPHEMERAL_PORT, IPIP, UDP, Packet, UntraceableError

VXLAN_DEFAULT_PORT = 8472
# `ip` does not show a WireGuard link's port, so only the links of known CNIs, at their defaults, can be followed.
_WIREGUARD_PORTS = {"flannel-wg": 51820, "flannel-wg-v6": 51821, "wireguard.cali": 51820, "wg-v6.cali": 51821}
_IP_HEADER = {4: 20, 6: 40}
_OVERHEAD = {"vxlan": 30, "wireguard": 40, "ipip": 0}
_SOME_DISTANT_ADDRESS = {4: parse_address("192.0.2.1"), 6: parse_address("2001:db8::1")}


class Wrapped(NamedTuple):
    """What an outer packet carries."""

    inner: Packet
    host: str
    link: Link
    mac: str | None = None  # that the inner frame is addressed to


def can_follow(link: Link) -> bool:
    if link.tunnel is None or link.tunnel.external:
        return False
    return link.kind in ("vxlan", "ipip") or (link.kind == "wireguard" and link.name in _WIREGUARD_PORTS)


def own_address(host: Host, family: int, towards: int, device: str | None = None) -> int:
    """The source address of what a host sends to an address."""
    route = host.routing(family).lookup(Packet(family, 0, 0, 0, towards, 0), device=device)
    if route and route.source:
        return parse_address(route.source)
    name = route.device if route and route.device else device or "lo"
    return host.interfaces.source_address(family, name, next_hop(route, towards) if route else towards)


def wrap(network: Network, host: Host, link: Link, packet: Packet) -> tuple[Packet, Wrapped] | None:
    """The outer packet, or None if the tunnel has no entry for the packet's next hop."""
    tunnel, mac = link.tunnel, None
    if tunnel is None:
        return None
    family, remote, protocol, ports = packet.family, packet.next_hop, IPIP, (0, 0)
    named_remote = tunnel.remote
    if link.kind == "vxlan":
        mac, named_remote = host.peers.find(link, packet.next_hop)
        if named_remote is None:
            return None
        protocol, ports = UDP, (EPHEMERAL_PORT, tunnel.port or VXLAN_DEFAULT_PORT)
    elif link.kind == "wireguard":
        peer = network.home(family, packet.destination)
        if peer is None:
            raise UntraceableError(f"the peer of {link.name} for this address is not known")
        announced = (parse_address(each) for each in peer.text.announced if family_of(each) == family)
        # Behind a NAT, it arrives at the address that the peer itself sends from.
        held = next((each for each in announced if peer.interfaces.holder(family, each)), None)
        remote = held or own_address(peer, family, _SOME_DISTANT_ADDRESS[family])
        protocol, ports = UDP, (_WIREGUARD_PORTS[link.name],) * 2
    if named_remote:
        family, remote = family_of(named_remote), parse_address(named_remote)
    if is_multicast(family, remote):
        raise UntraceableError(f"{link.name} finds its peers by multicast")
    source = parse_address(tunnel.local) if tunnel.local else own_address(host, family, remote, tunnel.device)
    size = packet.size + _IP_HEADER[family] + _OVERHEAD[link.kind or ""]
    # The mark stays with the buffer, so rules see it on the outer packet too. WireGuard clears it.
    mark = 0 if link.kind == "wireguard" else packet.mark
    outer = Packet(family, protocol, source, ports[0], remote, ports[1], size, mark=mark, route_mark=mark)
    return outer, Wrapped(packet.on_the_wire(), host.name, link, mac)


def answering(outer: Packet, wrapped: Wrapped, inner: Packet) -> tuple[Packet, Wrapped]:
    """The outer packet in which the far end of a tunnel would send a packet back."""
    size = inner.size + outer.size - wrapped.inner.size
    back = Packet(outer.family, outer.protocol, outer.destination, outer.source_port, outer.source, outer.port, size)
    if wrapped.link.kind == "vxlan":
        back = back._replace(source_port=EPHEMERAL_PORT)
    return back, Wrapped(inner, "", wrapped.link)


def receiver(host: Host, outer: Packet, wrapped: Wrapped) -> Link | None:
    sent = wrapped.link
    for link in host.links.values():
        if link.kind != sent.kind or not link.up or link.tunnel is None or sent.tunnel is None:
            continue
        if link.kind == "vxlan":
            same_network = link.tunnel.external or link.tunnel.vni == sent.tunnel.vni
            # flannel's IPv4 and IPv6 links share their VNI and port.
            same_family = not link.tunnel.local or family_of(link.tunnel.local) == outer.family
            if same_network and same_family and (link.tunnel.port or VXLAN_DEFAULT_PORT) == outer.port:
                return link
        elif link.kind == "wireguard":
            if link.name == sent.name:
                return link
        elif not link.tunnel.remote or parse_address(link.tunnel.remote) == outer.source:
            return link
    return None
