"""A packet's way between pods, hosts and the outside, and its reply's way back."""

from ..addresses import show_address
from ..hosts.host import Host
from ..hosts.links import Link
from ..hosts.network import Network
from ..hosts.routing import next_hop
from ..packet import UNNAMED_PORT, Packet, UntraceableError
from ..results import DropKind, Exit, HopKind
from . import tunnels
from .journey import Journey, Move, describe
from .stack import Stack, attachment

_MAX_NESTED_TUNNELS = 3


class Transit(Stack):
    """Follows one first packet. Each journey that it ends with no drop and no unknown got its reply."""

    def __init__(self, network: Network, first: Packet, enters: str | None, past_drops: bool) -> None:
        super().__init__(network, past_drops)
        self._first = first
        self._pod = network.pod(first.family, first.source)
        entered = network.host(enters)
        if entered and entered.interfaces.holder(first.family, first.source):
            self._sender: Host | None = entered
        else:
            self._sender = network.holder(first.family, first.source)
        self._entered = entered or network.home(first.family, first.destination)

    def journeys(self) -> list[Journey]:
        host = self._pod[1] if self._pod else self._sender or self._entered
        if host is None:
            raise UntraceableError("the source is no known pod or host, and no known host is named for it to enter")
        move = self._from_pod if self._pod else self._from_host if self._sender else self._from_outside
        return self.run(move, Journey(host, self._first, (self._first.destination, self._first.port)))

    def _from_pod(self, journey: Journey) -> None:
        packet = journey.packet
        found = self.network.pod(packet.family, packet.source)
        if found is None:
            raise UntraceableError("the packet reached a pod at another address")
        pod, host = found
        if packet.source == packet.destination:
            self._reach(journey.noting("stays inside the pod"), self._from_pod, is_client=True)
        else:
            self.arrive(journey, host, *attachment(host, pod, packet.family, packet.source))

    def _from_host(self, journey: Journey) -> None:
        self.send(self.enter(journey, journey.host))

    def _from_outside(self, journey: Journey) -> None:
        host, packet = journey.host, journey.packet
        link, hop = _facing(host, packet.family, packet.source)
        back = packet.reply()._replace(next_hop=hop)
        wrapping = tunnels.wrap(self.network, host, link, back) if tunnels.can_follow(link) else None
        if wrapping:
            outer, wrapped = tunnels.answering(*wrapping, packet)
            journey = journey._replace(packet=outer, wrapped=(wrapped,))
            link, _ = _facing(host, outer.family, outer.source)
        elif link.tunnel:
            journey = journey.not_seeing(f"the outer packet of {link.name} is not traced")
        self.arrive(journey, host, link, wire_size=min(journey.packet.size, link.mtu) if wrapping else 0)

    def receive(self, journey: Journey) -> None:
        host, packet = journey.host, journey.packet
        if not journey.wrapped:
            is_client = self._pod is None and self._sender is not None and self._sender.name == host.name
            self._reach(journey.noting(f"{describe(packet)} is delivered to the host"), self._from_host, is_client)
            return
        wrapped = journey.wrapped[-1]
        link = tunnels.receiver(host, packet, wrapped)
        if link is None:
            self.stop(journey, DropKind.NO_TUNNEL, wrapped.link.name)
            return
        inner = journey._replace(packet=wrapped.inner._replace(mark=packet.mark), wrapped=journey.wrapped[:-1])
        if link.master:
            raise UntraceableError(f"{link.name} is a port of {link.master}, which is not traced")
        if wrapped.mac and link.mac and wrapped.mac != link.mac:
            # The frame is for a MAC address that this end no longer has: the sender's entry is at fault.
            self.stop(
                inner._replace(host=self.network.host(wrapped.host) or host),
                DropKind.STALE_NEIGHBOUR,
                wrapped.link.name,
            )
        else:
            self.arrive(inner, host, link)

    def _reach(self, journey: Journey, answer: Move, is_client: bool) -> None:
        """The packet is at its end: answer it, or see whether it is the answer that the client waits for."""
        if journey.direction == "out":
            self.then(answer, journey._replace(direction="back", packet=journey.packet.reply()))
        elif is_client and journey.packet.ends == self._first.ends.swapped():
            self.finish(journey)
        else:
            translator = next((name for name, entry in reversed(journey.entries) if entry.dnat or entry.by_ipvs), None)
            blamed = journey._replace(host=self.network.host(translator) or journey.host)
            self.stop(blamed, DropKind.REPLY_NOT_TRANSLATED, journey.packet.out_interface or None)

    def transmit(self, journey: Journey) -> None:
        host, packet = journey.host, journey.packet
        link = host.interfaces.link(packet.out_interface)
        if not link.up:
            self.stop(journey, DropKind.LINK_DOWN, link.name)
        elif tunnels.can_follow(link):
            self._into_tunnel(journey, link)
        elif link.tunnel:
            self._onto_wire(journey.not_seeing(f"the outer packet of {link.name} is not traced"), link)
        elif (port := self.pod_port(journey, link, packet.next_hop)) is not None:
            self._into_pod(journey, link, port)
        else:
            self._onto_wire(journey, link)

    def _into_pod(self, journey: Journey, link: Link, port: str) -> None:
        packet = journey.packet
        if packet.next_hop != packet.destination or journey.wrapped:
            raise UntraceableError("a pod that routes or unwraps packets is not traced")
        if link.kind == "bridge" and journey.host.ruleset.hooked(packet.family, "bridge"):
            journey = journey.not_seeing("rules of the bridge family are not traced")
        last = journey.host.links.get(port, link)
        obstacles = [] if last.up else [journey.drop(DropKind.LINK_DOWN, last.name)]
        if packet.size > last.mtu + 4:
            obstacles.append(journey.drop(DropKind.MTU, last.name))
        if packet.source == packet.destination:
            # Hairpin traffic that was not masqueraded: the pod refuses its own address as a source.
            obstacles.append(journey.drop(DropKind.MARTIAN, last.name))

        def deliver(journey: Journey) -> None:
            noted = journey.noting(f"{describe(packet)} is delivered to the pod")
            self._reach(noted, self._from_pod, is_client=packet.destination == self._first.source)

        self.obstruct(journey, obstacles, deliver)

    def _into_tunnel(self, journey: Journey, link: Link) -> None:
        if len(journey.wrapped) >= _MAX_NESTED_TUNNELS:
            self.stop(journey, DropKind.ROUTING_LOOP, link.name)
        elif wrapping := tunnels.wrap(self.network, journey.host, link, journey.packet):
            outer, wrapped = wrapping
            journey = journey._replace(packet=outer, wrapped=(*journey.wrapped, wrapped))
            self.then(self._from_host, journey.noting(f"wrapped by {link.name}", HopKind.WRAPPED))
        else:
            self.stop(journey, DropKind.NO_NEIGHBOUR, link.name)

    def _onto_wire(self, journey: Journey, link: Link) -> None:
        host, packet = journey.host, journey.packet
        sent = journey._replace(packet=packet.on_the_wire())
        wire_size = min(packet.size, link.mtu)
        neighbour = self.network.holder(packet.family, packet.next_hop)
        if neighbour and neighbour.name != host.name:
            arrival = neighbour.interfaces.holder(packet.family, packet.next_hop)
            if arrival is None or arrival.name == "lo" or arrival.kind == "dummy":
                arrival, _ = _facing(neighbour, packet.family, packet.source)
            self.arrive(sent, neighbour, arrival, wire_size=wire_size)
            return
        home = self.network.home(packet.family, packet.destination)
        if home is None or home.name == host.name:
            self._outside(journey, link)
            return
        # A router that is no known host lies between, and is trusted to know the way.
        arrival, _ = _facing(home, packet.family, host.interfaces.source_address(packet.family, link.name, None))
        if home.interfaces.holder(packet.family, packet.destination) is not arrival:
            sent = _leaving(sent, link)
        self.arrive(sent.noting(f"leaves by {link.name} to a router"), home, arrival, wire_size=wire_size)

    def _outside(self, journey: Journey, link: Link) -> None:
        packet = journey.packet
        inner = journey.wrapped[0].inner if journey.wrapped else packet
        journey = journey.noting(f"{describe(packet)} leaves the known hosts by {link.name}")
        if journey.direction == "back":
            is_client = self._pod is None and self._sender is None
            if not is_client and inner.ends == self._first.ends.swapped():
                raise UntraceableError(f"the reply leaves by {link.name}, away from the client")
            self._reach(journey._replace(packet=inner, wrapped=()), self.finish, is_client)
            return
        if len(journey.wrapped) > 1:
            raise UntraceableError("a tunnel inside a tunnel leaves the known hosts")
        back = _leaving(journey, link)._replace(direction="back", packet=inner.reply())
        if journey.wrapped:
            outer, wrapped = tunnels.answering(packet, journey.wrapped[0], inner.reply())
            back = back._replace(packet=outer, wrapped=(wrapped,))
        port = UNNAMED_PORT if link.kind == "bridge" else ""
        self.arrive(back, journey.host, link, port, wire_size=min(back.packet.size, link.mtu))


def _leaving(journey: Journey, link: Link) -> Journey:
    packet, name = journey.packet, link.name
    if journey.wrapped:
        packet, name = journey.wrapped[0].inner, journey.wrapped[0].link.name
    source = show_address(packet.family, packet.source)
    return journey._replace(left=journey.left or Exit(journey.host.name, name, source))


def _facing(host: Host, family: int, address: int) -> tuple[Link, int]:
    """The link on which packets from an address are taken to arrive, and the neighbour that hands them over."""
    route = host.routing(family).towards(address)
    if route is None or route.device is None or route.type != "unicast":
        raise UntraceableError(f"no route of {host.name} shows where {show_address(family, address)} arrives")
    return host.interfaces.link(route.device), next_hop(route, address)
