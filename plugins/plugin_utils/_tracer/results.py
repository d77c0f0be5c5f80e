"""The question put to the tracer, and its answer."""

from dataclasses import dataclass
from typing import Literal

from .._kind import Kind

Direction = Literal["out", "back"]


class HopKind(Kind):
    MOVES = "moves"
    WRAPPED = "wrapped"
    STOPPED = "stopped"


class DropKind(Kind):
    RULE = "rule"
    POLICY = "policy"
    FORWARDING_OFF = "forwarding-off"
    RP_FILTER = "rp-filter"
    MARTIAN = "martian"
    NO_ROUTE = "no-route"
    LINK_DOWN = "link-down"
    MTU = "mtu"
    NO_NEIGHBOUR = "no-neighbour"
    STALE_NEIGHBOUR = "stale-neighbour"
    NO_TUNNEL = "no-tunnel"
    NO_ENDPOINTS = "no-endpoints"
    HAIRPIN_OFF = "hairpin-off"
    ROUTING_LOOP = "routing-loop"
    REPLY_NOT_TRANSLATED = "reply-not-translated"


@dataclass(frozen=True)
class Flow:
    """The first packet of a connection, and its reply."""

    source: str
    destination: str
    protocol: str  # "tcp", "udp", or "icmp" for an echo in either family
    port: int = 0
    source_port: int | None = None  # None: any ephemeral port
    size: int = 60  # of the IP packet, which may not be fragmented
    # Where a source that is no known pod or host arrives, or which host sends from an address that several hold.
    enters: str | None = None


@dataclass(frozen=True, slots=True)
class Hop:
    host: str
    direction: Direction
    text: str  # for people
    kind: HopKind = HopKind.MOVES


@dataclass(frozen=True)
class Exit:
    """Where a packet was handed to something that is no known host or pod. For a tunnel, the inner packet."""

    host: str
    interface: str
    source: str


@dataclass(frozen=True)
class Drop:
    """One obstacle, with the packet as it was there. Only a rule or a policy has the fields from `hook` to `via`."""

    host: str
    kind: DropKind
    direction: Direction = "out"
    outer: bool = False  # the packet is a tunnel's outer one
    rejects: bool = False  # the sender is told
    hook: str | None = None  # "prerouting", "input", "forward", "output", "postrouting", "ingress" or "egress"
    backend: str | None = None  # "legacy", "nft" (iptables-nft) or "nftables"
    nft_family: str | None = None  # the table's family as nft names it: "ip", "ip6", "inet" or "netdev"
    table: str | None = None
    chain: str | None = None
    position: int | None = None  # from 1; None for a policy
    rule: str | None = None
    owner: str | None = None
    via: tuple[str, ...] = ()  # from the base chain down to `chain`, both included
    interface: str | None = None  # the link whose setting or state is at fault
    family: int = 4  # of the packet
    source: str = ""
    destination: str = ""
    protocol: str = ""
    port: int | None = None  # None: an ephemeral port, or a protocol without ports
    source_port: int | None = None
    in_interface: str | None = None
    out_interface: str | None = None


@dataclass(frozen=True)
class Path:
    """What happens to the flow when it is balanced to one endpoint."""

    verdict: Literal["passes", "dropped", "unknown"]
    endpoint: tuple[str, int]  # address and port after DNAT
    hops: tuple[Hop, ...] = ()
    drops: tuple[Drop, ...] = ()  # empty unless the verdict is "dropped"
    unknown: tuple[str, ...] = ()  # empty unless the verdict is "unknown"
    left: Exit | None = None
    # Other obstacles that may stop the packet, where a match or the order of two chains could not be decided.
    possible_drops: tuple[Drop, ...] = ()


@dataclass(frozen=True)
class Trace:
    verdict: Literal["passes", "dropped", "partial", "unknown"]
    paths: tuple[Path, ...]
    is_cut_short: bool = False  # by a limit, so that it shows nothing of the way

    @property
    def drops(self) -> tuple[Drop, ...]:
        """The drops of every path, each once."""
        return tuple(dict.fromkeys(drop for path in self.paths for drop in path.drops))

    @property
    def unknown(self) -> tuple[str, ...]:
        """The reasons of every unknown path, each once."""
        return tuple(dict.fromkeys(reason for path in self.paths for reason in path.unknown))
