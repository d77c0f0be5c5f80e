"""Tables, chains and rules, in one shape for all three backends."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from ..addresses import parse_masked

if TYPE_CHECKING:
    from .members import NamedSet
    from .steps import Program

NFT_FAMILIES = {4: "ip", 6: "ip6"}
_QUOTED = re.compile(r'"(?:\\.|[^"\\])*"')
_COMMENT = re.compile(r'(?:^|\s)(?:--)?comment (?!--comment)(?:"((?:\\.|[^"\\])*)"|(\S+))')
_LEADING_DESTINATION = re.compile(r"-A \S+ -d ([0-9a-f.:]+/\d+) ")
_IPTABLES_TARGET = re.compile(r"\s(?:-j|-g|--jump|--goto) (\S+)")
_NFT_TARGET = re.compile(
    r"(?:^|\s)(?:(?:jump|goto) (\S+)|(accept|drop|reject|return|masquerade|redirect|notrack|[sd]nat(?= (?:to|ip))))"
)


@dataclass(frozen=True, slots=True)
class Rule:
    text: str  # as saved, without counters
    position: int  # from 1
    handle: int | None = None
    packets: int | None = None
    native: bool = False  # in nft's language rather than iptables'

    @property
    def comment(self) -> str | None:
        found = _COMMENT.search(self.text)
        return re.sub(r"\\(.)", r"\1", found[1] or found[2] or "") if found else None

    @property
    def target(self) -> str | None:
        """The chain jumped to, or the verdict in the rule's own language ("DROP", "drop")."""
        bare = _QUOTED.sub("", self.text)
        if self.native:
            found = _NFT_TARGET.search(re.sub(r"\{[^}]*\}", "", bare))
            return found[1] or found[2] if found else None
        found = _IPTABLES_TARGET.search(bare)
        return found[1] if found else None


def _leading_destination(rule: Rule) -> tuple[int, int]:
    found = _LEADING_DESTINATION.match(rule.text)
    try:
        return parse_masked(found[1]) if found else (0, 0)
    except ValueError:
        return 0, 0


@dataclass(frozen=True)
class Chain:
    name: str
    policy: str | None = None  # "ACCEPT" or "DROP" in every backend; None for a chain that is only jumped to
    hook: str | None = None
    priority: int | None = None
    rules: tuple[Rule, ...] = ()
    type: str = "filter"  # or "nat", "route"
    devices: tuple[str, ...] = ()  # of an ingress or egress chain
    # Filled as far as walks have reached: most of a large node's rules are never looked at.
    programs: dict[int, Program] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def destinations(self) -> list[tuple[int, int]]:
        """For each rule, a network and mask outside which it cannot match.

        Nearly all of a large node's rules begin with a Service's address, so this spares compiling them.
        """
        return [_leading_destination(rule) for rule in self.rules]

    @property
    def is_idle(self) -> bool:
        return not self.rules and self.policy != "DROP"

    def with_rules(self, rules: Iterable[Rule]) -> Chain:
        numbered = (rule if rule.position == n else replace(rule, position=n) for n, rule in enumerate(rules, 1))
        return Chain(self.name, self.policy, self.hook, self.priority, tuple(numbered), self.type, self.devices)


@dataclass(frozen=True)
class Table:
    backend: str  # "legacy", "nft" (iptables-nft) or "nftables"
    nft_family: str  # "ip", "ip6", "inet", "bridge", "netdev" or "arp"
    name: str
    chains: Mapping[str, Chain]
    sets: Mapping[str, NamedSet] = field(default_factory=dict)
    dormant: bool = False

    @property
    def family(self) -> int:
        """4, 6, or 0 for a table that is not bound to one of them."""
        return {"ip": 4, "ip6": 6}.get(self.nft_family, 0)

    @property
    def key(self) -> TableKey:
        return self.backend, self.nft_family, self.name

    def with_chain(self, chain: Chain) -> Table:
        return replace(self, chains={**self.chains, chain.name: chain})


TableKey = tuple[str, str, str]
