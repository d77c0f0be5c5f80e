"""Policy rules and route tables of one address family."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..addresses import BITS, Span, is_multicast, parse_address, parse_span
from ..packet import Packet, UntraceableError, parse_protocol, within
from .links import Link, read_records, text_at

_TABLE_NAMES = {"253": "default", "254": "main", "255": "local"}
_FOLLOWED_KEYS = frozenset(
    {"priority", "not", "src", "srclen", "dst", "dstlen", "fwmark", "fwmask", "iif", "oif", "table", "action", "goto"}
    | {"suppress_prefixlen", "ipproto", "protocol", "nop", "iif_detached", "oif_detached", "unresolved", "l3mdev"}
    | {"sport", "sport_start", "sport_end", "dport", "dport_start", "dport_end", "flags"}
)


@dataclass(frozen=True)
class Route:
    destination: str  # a prefix; the default route is "0.0.0.0/0" or "::/0"
    type: str = "unicast"  # or "local", "broadcast", "blackhole", "unreachable", "prohibit", "throw", ...
    device: str | None = None
    gateway: str | None = None
    source: str | None = None  # the preferred source address
    table: str = "main"
    metric: int = 0
    mtu: int | None = None
    protocol: str | None = None
    devices: tuple[str, ...] = ()  # of every next hop; `device` and `gateway` are the first one's
    encapsulates: bool = False

    @property
    def prefix_length(self) -> int:
        return int(self.destination.partition("/")[2])

    @property
    def delivers(self) -> bool:
        return self.type not in ("blackhole", "unreachable", "prohibit")


@dataclass(frozen=True)
class _PolicyRule:
    priority: int
    table: str | None = None
    action: str | None = None
    goto: int | None = None
    negated: bool = False
    spans: tuple[tuple[str, Span], ...] = ()  # a field of the packet, and the range that it must be in
    mark: int = 0
    mark_mask: int = 0
    in_interface: str | None = None
    never: bool = False
    suppress_length: int = -1
    undecidable: tuple[str, ...] = ()

    def selects(self, packet: Packet, in_interface: str, mark: int) -> bool:
        results = [within(getattr(packet, name), *span) for name, span in self.spans]
        if self.never or False in results or (mark ^ self.mark) & self.mark_mask:
            return self.negated
        if self.in_interface not in (None, in_interface):
            return self.negated
        if self.undecidable or None in results:
            raise UntraceableError(f"routing rule {self.priority} selects by {', '.join(self.undecidable) or 'port'}")
        return not self.negated


_DEFAULT_RULES = [_PolicyRule(0, "local"), _PolicyRule(32766, "main"), _PolicyRule(32767, "default")]


def _table_name(value: object) -> str:
    return _TABLE_NAMES.get(str(value), str(value))


def _parse_rule(record: Mapping[str, Any]) -> _PolicyRule:
    spans: list[tuple[str, Span]] = []
    for key, name in (("src", "source"), ("dst", "destination")):
        if record.get(key, "all") not in ("all", "0"):
            length = f"/{record[key + 'len']}" if key + "len" in record else ""
            spans.append((name, parse_span(record[key] + length)))
    for key, name in (("sport", "source_port"), ("dport", "port")):
        if low := record.get(key, record.get(key + "_start")):
            spans.append((name, (int(low), int(record.get(key + "_end", low)))))
    if "ipproto" in record:
        number = parse_protocol(str(record["ipproto"]).removeprefix("ipproto-"))
        spans.append(("protocol", (number, number)))
    return _PolicyRule(
        priority=int(record.get("priority", 0)),
        table=_table_name(record["table"]) if "table" in record else None,
        action=record.get("action"),
        goto=int(record["goto"]) if "goto" in record else None,
        negated="not" in record,
        spans=tuple(spans),
        mark=int(str(record.get("fwmark", 0)), 0),
        mark_mask=int(str(record.get("fwmask", 0xFFFFFFFF if "fwmark" in record else 0)), 0),
        in_interface=record.get("iif"),
        # These select sockets that are bound to a device or a VRF, which no traced packet comes from.
        never="oif" in record or "l3mdev" in record,
        suppress_length=int(record.get("suppress_prefixlen", -1)),
        undecidable=tuple(sorted(set(record) - _FOLLOWED_KEYS)),
    )


class Routing:
    def __init__(self, family: int, routes: str | None, rules: str | None, links: Iterable[Link]) -> None:
        self._family = family
        parsed, self.route_problem = read_records(f"the IPv{family} routes", routes, self._parse_route)
        policy, self.rule_problem = read_records(f"the IPv{family} routing rules", rules, _parse_rule)
        self.routes = tuple(route for _, route in parsed)
        self.problems = [problem for problem in (self.route_problem, self.rule_problem) if problem]
        self._rules = sorted(policy, key=lambda rule: rule.priority) or _DEFAULT_RULES
        if not any(route.table == "local" for route in self.routes):
            parsed += [
                self._parse_route({"type": "local", "dst": each.address, "dev": link.name, "table": "local"})
                for link in links
                for each in link.addresses
                if each.family == family
            ]
        # Table, then the number of host bits from few to many, then network: a lookup costs one probe a length.
        self._tables: dict[str, dict[int, dict[int, list[Route]]]] = {}
        for (low, high), route in sorted(parsed, key=lambda each: (each[0][1] - each[0][0], each[1].metric)):
            shift = (high - low).bit_length()
            self._tables.setdefault(route.table, {}).setdefault(shift, {}).setdefault(low >> shift, []).append(route)

    def _parse_route(self, record: Mapping[str, Any]) -> tuple[Span, Route]:
        prefix = record["dst"]
        if prefix == "default":
            prefix = "::/0" if self._family == 6 else "0.0.0.0/0"
        elif "/" not in prefix:
            prefix = f"{prefix}/{BITS[self._family]}"
        if not prefix.partition("/")[2].isdigit():
            raise ValueError(prefix)
        hops = record.get("nexthops") or [record]
        gateway = text_at(hops[0], "gateway") or text_at(hops[0].get("via", {}), "host")
        metrics = {key: value for each in record.get("metrics", ()) for key, value in each.items()}
        return parse_span(prefix), Route(
            destination=prefix,
            type=text_at(record, "type") or "unicast",
            device=text_at(hops[0], "dev"),
            gateway=gateway,
            source=text_at(record, "prefsrc"),
            table=_table_name(record.get("table", "main")),
            metric=int(record.get("metric", 0)),
            mtu=int(metrics["mtu"]) if "mtu" in metrics else None,
            protocol=record.get("protocol"),
            devices=tuple(str(hop["dev"]) for hop in hops if "dev" in hop),
            encapsulates="encap" in record,
        )

    def _in_table(self, table: str | None, address: int, device: str | None = None) -> Route | None:
        for shift, networks in self._tables.get(table or "", {}).items():
            for route in networks.get(address >> shift, ()):
                if device is None or device in route.devices:
                    return None if route.type == "throw" else route
        return None

    def lookup(
        self, packet: Packet, in_interface: str = "lo", mark: int = 0, device: str | None = None
    ) -> Route | None:
        """The route that the policy rules lead to, through `device` if one is given. It may be a blackhole."""
        return self.decide(packet, in_interface, mark, device)[0]

    def decide(
        self, packet: Packet, in_interface: str = "lo", mark: int = 0, device: str | None = None
    ) -> tuple[Route | None, int | None]:
        """That route, and the priority of the rule that led to it."""
        if self.problems:
            raise UntraceableError(self.problems[0])
        skip_below = 0
        for rule in self._rules:
            if rule.priority < skip_below or not rule.selects(packet, in_interface, mark):
                continue
            if rule.goto is not None:
                skip_below = rule.goto if any(each.priority == rule.goto for each in self._rules) else 0
            elif rule.action in ("blackhole", "unreachable", "prohibit"):
                return Route("::/0" if self._family == 6 else "0.0.0.0/0", rule.action, table=""), rule.priority
            elif (route := self._in_table(rule.table, packet.destination, device)) and (
                route.prefix_length > rule.suppress_length or not route.delivers
            ):
                return route, rule.priority
        return None, None

    def towards(self, address: int) -> Route | None:
        """The route by which the host itself reaches an address."""
        route = self.lookup(Packet(self._family, 0, 0, 0, address, 0))
        return route if route and route.delivers else None

    def back_to_source(self, packet: Packet, with_mark: bool, in_interface: str = "lo") -> Route | None:
        route = self.lookup(packet.reply(), in_interface, packet.mark if with_mark else 0)
        return route if route and route.delivers else None

    def address_type(self, address: int, device: str = "") -> str:
        if is_multicast(self._family, address):
            return "multicast"
        if self._family == 4 and address in (0, 0xFFFFFFFF):
            return "broadcast"
        route = self._in_table("local", address, device or None)
        if route is None and self.problems:
            raise UntraceableError(self.problems[0])
        return route.type if route else "unicast"


def next_hop(route: Route, destination: int) -> int:
    return parse_address(route.gateway) if route.gateway else destination
