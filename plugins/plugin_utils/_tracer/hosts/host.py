"""One host: its text, parsed when first needed, and changed copies of it for trying out a repair."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..addresses import family_of, parse_address
from ..iptables.ipsets import IpSets
from ..packet import EPHEMERAL_PORT, PROTOCOLS, Packet, UntraceableError
from ..results import Flow
from ..rules.model import Table
from .ipvs import VirtualServices
from .links import Interfaces, Link, TunnelPeers
from .routing import Route, Routing
from .ruleset import Ruleset, load_ruleset

_FORWARDING_SWITCHES = {
    "net/ipv4/ip_forward": "net/ipv4/conf/",
    "net/ipv4/conf/all/forwarding": "net/ipv4/conf/",
    "net/ipv6/conf/all/forwarding": "net/ipv6/conf/",
}


@dataclass(frozen=True)
class HostText:
    """Raw text from a node. None could not be read, and makes what depends on it unknown. "" is empty."""

    name: str
    # ("legacy" | "nft", 4 | 6) -> iptables-*-save, with or without -c. A missing key is empty.
    iptables: Mapping[tuple[str, int], str | None] = field(default_factory=dict)
    nft: str | None = ""  # nft -a list ruleset
    ipsets: str | None = ""  # ipset save
    ipvs: str | None = ""  # /proc/net/ip_vs
    addresses: str | None = None  # ip -j -d addr show
    routes: Mapping[int, str | None] = field(default_factory=dict)  # ip -j -4|-6 route show table all
    rules: Mapping[int, str | None] = field(default_factory=dict)  # ip -j -4|-6 rule show; empty means the defaults
    neighbours: str | None = ""  # ip -j neigh show nud permanent
    fdb: str | None = ""  # bridge -j fdb show
    sysctls: Mapping[str, str] = field(default_factory=dict)  # keys such as "net/ipv4/conf/flannel.1/forwarding"
    announced: tuple[str, ...] = ()  # where the other nodes were told to send its tunnels' packets
    ebpf: bool = False  # paths through an eBPF data path are not traced


class _Parsed:
    """What a host shares with its changed copies, so that nothing is parsed twice."""

    def __init__(self, text: HostText) -> None:
        self.text = text
        self.routing: dict[int, Routing] = {}

    @cached_property
    def ruleset(self) -> Ruleset:
        return load_ruleset(self.text.iptables, self.text.nft)

    @cached_property
    def interfaces(self) -> Interfaces:
        return Interfaces(self.text.addresses)

    @cached_property
    def ipsets(self) -> IpSets:
        return IpSets(self.text.ipsets)

    @cached_property
    def ipvs(self) -> VirtualServices:
        return VirtualServices(self.text.ipvs or "")

    @cached_property
    def peers(self) -> TunnelPeers:
        return TunnelPeers(self.text.neighbours, self.text.fdb)


@dataclass(frozen=True, eq=False, repr=False)
class Host:
    """Made by `load_host`. A change that the real tool would refuse is a problem, and no path passes after it."""

    _parsed: _Parsed
    sysctls: Mapping[str, str]
    _changed_rules: Ruleset | None = None

    def __repr__(self) -> str:
        return f"<Host {self.name}>"

    @property
    def text(self) -> HostText:
        return self._parsed.text

    @property
    def name(self) -> str:
        return self.text.name

    @property
    def tables(self) -> tuple[Table, ...]:
        return tuple(self.ruleset.tables.values())

    @property
    def links(self) -> Mapping[str, Link]:
        return self.interfaces.links

    def routes(self, family: int) -> tuple[Route, ...]:
        """The routes of every table."""
        return self.routing(family).routes

    def route_to(self, address: str) -> Route | None:
        """The route that the host's own packets take; None if there is none, it is a blackhole, or it is unknown."""
        try:
            return self.routing(family_of(address)).towards(parse_address(address))
        except (UntraceableError, ValueError):
            return None

    def decision(self, flow: Flow, in_interface: str = "lo") -> tuple[Route | None, int | None]:
        """The route of an unmarked packet, and the priority of the rule that leads to it. Both None if unknown."""
        family = family_of(flow.destination)
        try:
            source = parse_address(flow.source), flow.source_port or EPHEMERAL_PORT
            destination = parse_address(flow.destination), flow.port or EPHEMERAL_PORT
            return self.routing(family).decide(
                Packet(family, PROTOCOLS[flow.protocol], *source, *destination), in_interface
            )
        except (UntraceableError, ValueError, KeyError):
            return None, None

    def tunnel_entry(self, link: str, next_hop: str, mac: str) -> tuple[str | None, str | None]:
        """On a VXLAN link: the MAC address listed for a next hop, and the endpoint listed for a MAC address."""
        return self.peers.entry(link, parse_address(next_hop), mac)

    @cached_property
    def problems(self) -> tuple[str, ...]:
        """Every input and line that was not understood. This parses all the rules, which a trace does not."""
        unread = [name for name in ("ipsets", "ipvs") if getattr(self.text, name) is None]
        return (
            *self.ruleset.problems(),
            *(f"{name} could not be read" for name in unread),
            *self.ipsets.problems,
            *self.ipvs.problems,
            *filter(None, [self.interfaces.problem]),
            *(problem for family in (4, 6) for problem in self.routing(family).problems),
            *self.peers.problems,
        )

    def with_sysctl(self, key: str, value: str | int) -> Host:
        """As in the kernel, changing the global forwarding switch sets every interface's too."""
        sysctls = {**self.sysctls, key: str(value)}
        prefix = _FORWARDING_SWITCHES.get(key)
        if prefix and self.sysctls.get(key, "").strip() != str(value):
            for each in sysctls:
                if _FORWARDING_SWITCHES.get(each) == prefix or (
                    each.startswith(prefix) and each.endswith("/forwarding")
                ):
                    sysctls[each] = str(value)
        return replace(self, sysctls=sysctls)

    def with_iptables(self, backend: str, family: int, table: str, command: str) -> Host:
        """After one of -N, -A, -I, -D, -P, -F or -X, given without `iptables -t TABLE`."""
        return replace(self, _changed_rules=self.ruleset.with_iptables(backend, family, table, command))

    def with_nft(self, commands: str) -> Host:
        """After nft commands, or a whole file that uses no `include` or `define`."""
        return replace(self, _changed_rules=self.ruleset.with_nft(commands))

    def with_saved_rules(self, backend: str, family: int, text: str) -> Host:
        """After iptables-restore, which replaces the tables that the text names."""
        return replace(self, _changed_rules=self.ruleset.with_saved(backend, family, text))

    def _with_text(self, text: HostText) -> Host:
        return Host(_Parsed(text), self.sysctls, self.ruleset)

    def with_route(self, destination: str, gateway: str, device: str, metric: int = 0) -> Host:
        """After `ip route replace`, in the main table."""
        family = family_of(gateway)
        kept = [
            route
            for route in json.loads(self.text.routes.get(family) or "[]")
            if (route.get("dst"), route.get("table", "main"), route.get("metric", 0)) != (destination, "main", metric)
        ]
        added = {"dst": destination, "gateway": gateway, "dev": device, "metric": metric}
        return self._with_text(replace(self.text, routes={**self.text.routes, family: json.dumps([*kept, added])}))

    def without_link(self, name: str) -> Host:
        """Its routes go with it."""

        def without(text: str | None, key: str) -> str | None:
            return text and json.dumps([record for record in json.loads(text) if record.get(key) != name])

        routes = {family: without(text, "dev") for family, text in self.text.routes.items()}
        return self._with_text(replace(self.text, addresses=without(self.text.addresses, "ifname"), routes=routes))

    def without_ebpf(self) -> Host:
        """As if every packet met the rules and routes."""
        return self._with_text(replace(self.text, ebpf=False)) if self.text.ebpf else self

    # The rest is for the tracer's own use.

    @property
    def ruleset(self) -> Ruleset:
        return self._changed_rules or self._parsed.ruleset

    @property
    def interfaces(self) -> Interfaces:
        return self._parsed.interfaces

    @property
    def ipsets(self) -> IpSets:
        return self._parsed.ipsets

    @property
    def ipvs(self) -> VirtualServices:
        return self._parsed.ipvs

    @property
    def peers(self) -> TunnelPeers:
        return self._parsed.peers

    def routing(self, family: int) -> Routing:
        known = self._parsed.routing
        if family not in known:
            routes, rules = self.text.routes.get(family, ""), self.text.rules.get(family, "")
            known[family] = Routing(family, routes, rules, self.links.values())
        return known[family]

    def setting(self, key: str) -> int | None:
        try:
            return int(self.sysctls[key])
        except (KeyError, ValueError):
            return None

    def ipv4_setting(self, interface: str, name: str) -> int:
        """For the settings of which the kernel takes the larger of `all` and the interface's."""
        return max(self.setting(f"net/ipv4/conf/{each}/{name}") or 0 for each in ("all", interface))

    def forwards(self, family: int, interface: str) -> bool:
        if family == 6:
            forced = self.setting(f"net/ipv6/conf/{interface}/force_forwarding")
            values = [forced or None, self.setting("net/ipv6/conf/all/forwarding")]
        else:
            values = [self.setting(f"net/ipv4/conf/{interface}/forwarding"), self.setting("net/ipv4/ip_forward")]
        for value in values:
            if value is not None:
                return value != 0
        raise UntraceableError(f"the IPv{family} forwarding setting could not be read")

    def filters_bridge(self, family: int, bridge: Link) -> bool:
        value = self.setting(f"net/bridge/bridge-nf-call-ip{'6' if family == 6 else ''}tables")
        return value is not None and (value != 0 or family in bridge.calls_netfilter)


def load_host(text: HostText) -> Host:
    """Never raises, and parses nothing yet."""
    return Host(_Parsed(text), text.sysctls)
