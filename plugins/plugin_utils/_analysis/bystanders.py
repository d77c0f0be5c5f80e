"""The traffic on a node that is no repair's business: one stand-in connection for each kind."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, permutations
from typing import Literal

import netaddr

from .. import _tracer
from .._model import Cluster, Node
from .._tracer import family_of
from . import openings

# For the ports, and for the addresses, that the operator's rules name.
NAMED_LIMIT = 16
# Stands for every port that no rule names.
ANY_PORT = ("tcp", 19)
_FAR_AWAY = {4: ("203.0.113.9", "198.51.100.9", "192.0.2.9"), 6: ("2001:db8:ffff::9",)}
_UNNUMBERED = ("192.0.2.201", "192.0.2.202")
_NOBODY = netaddr.IPSet(
    ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8"]
)
_ADDRESS = re.compile(r"(?:\s-[sd]|[sd]addr(?: !=)?) ([0-9a-f]*[.:][0-9a-f.:]+(?:/\d+)?)(?=\s|$)")
_PORTS = re.compile(r"dports? (\d[\d,:-]*|\{[^}]*\})")


@dataclass(frozen=True)
class Party:
    name: str
    address: str
    # A "pod" is on this node, and a "peer" is a pod elsewhere.
    kind: Literal["node", "node-port", "pod", "peer", "guest", "forged", "other"] = "other"
    link: str = ""
    # Set where no route shows which link or bridge port it is behind.
    attached: str | None = None


@dataclass(frozen=True)
class Connection:
    client: Party
    server: Party
    protocol: str
    port: int

    @property
    def is_transit(self) -> bool:
        return self.client.kind == self.server.kind == "other"


def own_links(node: Node) -> list[str]:
    """The links that the cluster's packets arrive on."""
    names = (*node.pod_network.links_and_tunnels, node.links.uplink, node.links.default(4))
    return [name for name in dict.fromkeys(names) if name]


class Bystanders:
    """`cluster` is None on a host that is not a node yet."""

    def __init__(self, node: Node, cluster: Cluster | None, family: int) -> None:
        self.node, self.cluster, self.family = node, cluster, family
        self._pods = cluster.pod_ranges if cluster else netaddr.IPSet()
        self._taken = [_NOBODY, *((self._pods, cluster.service_ranges, openings.peers(cluster)) if cluster else ())]
        self._routes = [r for r in node.net.routes(family) if r.type == "unicast" and r.device and r.prefix_length]

    def _free(self, network: str) -> Iterator[str]:
        """From the top, since gateways and servers tend to be at the bottom."""
        block = netaddr.IPNetwork(network)
        indices = range(block.size - 2, max(0, block.size - 18), -1) if block.size > 2 else range(block.size)
        for address in (block[index] for index in indices):
            if not any(address in taken for taken in self._taken) and not self.node.links.holding(str(address)):
                yield str(address)

    def _ports_of(self, bridge: str) -> list[str]:
        return [link.name for link in self.node.net.links.values() if link.master == bridge]

    def _is_empty_bridge(self, name: str) -> bool:
        return self.node.net.links[name].kind == "bridge" and not self._ports_of(name)

    @cached_property
    def networks(self) -> list[Party]:
        """Somebody behind each link that is not the pod network's."""
        node, found = self.node, {}
        internal = {*node.pod_network.links_and_tunnels}
        for route in sorted(self._routes, key=lambda route: bool(route.gateway)):
            link = node.net.links.get(route.device or "")
            if link is None or link.name in found or link.name in internal or link.kind == "dummy":
                continue
            is_guests = link.kind == "bridge" and link.name not in own_links(node)
            address = next((a for a in self._free(route.destination) if node.links.towards(a) == link.name), None)
            if address and not (is_guests and self._is_empty_bridge(link.name)):
                found[link.name] = Party(
                    f"{'guests' if is_guests else 'hosts'} on {link.name}", address, link=link.name
                )
        return list(found.values())

    @cached_property
    def outside(self) -> Party | None:
        for address in _FAR_AWAY[self.family]:
            route = self.node.net.route_to(address)
            if route and route.device and not route.prefix_length:
                return Party("the outside", address, link=route.device)
        return None

    def _guests(self) -> Iterator[tuple[Party, Party]]:
        """Two on each bridge but the pods'."""
        for link in self.node.net.links.values():
            is_guests = link.kind == "bridge" and link.name != self.node.pod_network.bridge
            ports = self._ports_of(link.name) if is_guests else []
            subnets = [str(each) for each in link.addresses if each.family == self.family and each.scope == "global"]
            addresses = list(islice(self._free(subnets[0]), 1, 3)) if subnets else []
            if not subnets and self.family == 4:
                addresses = list(_UNNUMBERED)
            if ports and len(addresses) == 2 and (subnets or len(ports) > 1):
                name = f"guests on {link.name}"
                other_port = ports[1] if len(ports) > 1 else None
                yield (
                    Party(name, addresses[0], "guest", link.name, ports[0]),
                    Party(name, addresses[1], "guest", link.name, other_port),
                )

    @cached_property
    def _pod(self) -> Party | None:
        """On a bridge the next pod to start stands in, since no network policy hides what else would stop it."""
        node = self.node
        held = node.net.links[node.pod_network.bridge].addresses if node.pod_network.bridge else ()
        if subnet := next((each for each in held if each.family == self.family and each.scope == "global"), None):
            return Party("pods", str(netaddr.IPNetwork(str(subnet))[-2]), "pod")
        pod = next((pod for pod in node.pod_network.tracer_pods if family_of(pod.address) == self.family), None)
        return Party("pods", pod.address, "pod", attached=pod.interface) if pod else None

    @cached_property
    def _peer(self) -> Party | None:
        blocks = (netaddr.IPNetwork(route.destination) for route in self._routes if route.gateway)
        block = next((block for block in blocks if block.size > 2 and block in self._pods), None)
        return Party("pods on other nodes", str(block[-2]), "peer") if block else None

    @cached_property
    def _rules(self) -> list[str]:
        return [rule.text for rule in openings.operators_rules(self.node, self.family)]

    def _named_parties(self) -> Iterator[Party]:
        for text in dict.fromkeys(text for rule in self._rules for text in _ADDRESS.findall(rule)):
            try:
                address = next(self._free(text), None) if family_of(text) == self.family else None
            except netaddr.AddrFormatError:  # a MAC address
                continue
            if address and (link := self.node.links.towards(address)) and not self._is_empty_bridge(link):
                yield Party(text, address, link=link)

    @cached_property
    def _ports(self) -> list[tuple[str, int]]:
        named = (
            ("udp" if re.search(r"\budp\b", rule) else "tcp", int(number))
            for rule in self._rules
            for listed in _PORTS.findall(rule)
            for number in re.findall(r"\d+", listed)
        )
        return [ANY_PORT, *islice((port for port in dict.fromkeys(named) if port != ANY_PORT), NAMED_LIMIT)]

    def _pairs(self) -> Iterator[tuple[Party, Party]]:
        lans = [*self.networks, *filter(None, [self.outside])]
        named = list(islice(self._named_parties(), NAMED_LIMIT))
        own = self.node.links.addresses_on(self.node.links.uplink or self.node.links.default(self.family))
        host = next((Party("this node", a, "node") for a in own if family_of(a) == self.family), None)
        yield from self._guests()
        yield from ((one, other) for one, other in permutations(lans, 2) if one.link != other.link)
        for party in named:
            yield from (pair for lan in lans if lan.link != party.link for pair in ((party, lan), (lan, party)))
        for party in (*lans, *named):
            yield from ((party, server) for server in (self._pod, self._peer, host) if server)
            yield from ((client, party) for client in (self._pod, host) if client)
        if host is None or self._pod is None:
            return
        yield self._pod, host
        for lan in self.networks if self.family == 4 else ():
            if self.node.net.ipv4_setting(lan.link, "rp_filter") == 1:
                yield Party(f"forged senders on {lan.link}", self._pod.address, "forged", lan.link, lan.link), host

    def _node_ports(self) -> Iterator[Connection]:
        services = self.cluster.api.get("services", ()) if self.cluster else ()
        ports = (port for service in services if service["endpoints"] for port in service["ports"] or ())
        port = next((port for port in ports if "nodePort" in port and port["protocol"] == "TCP"), None)
        if port and (address := self.node.address(self.family)):
            for lan in (lan for lan in self.networks if lan.link == self.node.links.uplink):
                yield Connection(lan, Party("NodePorts", address, "node-port"), "tcp", port["nodePort"])

    @cached_property
    def connections(self) -> list[Connection]:
        plain = [Connection(client, server, *port) for client, server in self._pairs() for port in self._ports]
        return [*plain, *self._node_ports()]


def trace(net: _tracer.Host, node: Node, connection: Connection) -> _tracer.Trace:
    """Through this one node: whatever lies beyond it is taken to answer."""
    ends = (connection.server, connection.client)
    placed = [_tracer.Pod(p.address, net.name, p.attached) for p in ends if p.kind in ("pod", "guest", "forged")]
    flow = _tracer.Flow(
        connection.client.address, connection.server.address, connection.protocol, connection.port, enters=net.name
    )
    return _tracer.trace(_tracer.Network([net], [*node.pod_network.tracer_pods, *placed]), flow, past_drops=True)
