"""Walks one base chain and the chains that it leads to, following both sides of every test that is in doubt."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from ..hosts.ruleset import compile_rule, place
from ..packet import Packet, UntraceableError
from ..rules.conntrack import TRANSLATIONS, bind_verdict
from ..rules.model import Chain, Rule, Table
from ..rules.steps import Fact, Maybe, Program, Scope, Verdict

MAX_CHAIN_DEPTH = 64
MAX_LIVE_BRANCHES = 64

_Key = TypeVar("_Key")
# What a branch assumes: each open question, with the answer that it took.
Doubts = frozenset[tuple[str, int]]
CERTAIN: Doubts = frozenset()


class Hit(NamedTuple):
    """A rule or a policy that drops the packet."""

    table: Table
    chain: Chain
    rule: Rule | None
    via: tuple[str, ...]
    packet: Packet
    rejects: bool = False

    def __hash__(self) -> int:
        return hash((self.table.key, self.via, self.rule, self.packet))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hit) and (self.table.key, *self[2:]) == (other.table.key, *other[2:])


class Branch(NamedTuple):
    packet: Packet
    end: str = ""  # "" while it goes on; then "accept", "return", "drop" or "unknown"
    hits: tuple[Hit, ...] = ()
    reason: str = ""

    def following(self, earlier: "Branch") -> "Branch":
        return Branch(self.packet, self.end, earlier.hits + self.hits, self.reason) if earlier.hits else self


Branches = dict[Branch, Doubts]


def is_possible(doubts: Doubts) -> bool:
    return not doubts or not any(isinstance(asked, Fact) and (asked, 1 - answer) in doubts for asked, answer in doubts)


def merge(branches: dict[_Key, Doubts], key: _Key, doubts: Doubts) -> None:
    """Two branches that meet again no longer depend on the question that parted them."""
    if is_possible(doubts):
        branches[key] = branches[key] & doubts if key in branches else doubts


class ChainWalk:
    def __init__(self, scope: Scope, past_drops: bool) -> None:
        self._scope = scope
        self._past_drops = past_drops
        self._walked: dict[tuple[str, Packet], Branches] = {}
        self._open: list[str] = []

    def base(self, chain: Chain, packet: Packet) -> Branches:
        """Every way in which the base chain can end: "" to go on, "drop" or "unknown"."""
        table = self._scope.table
        results: Branches = {}
        for branch, doubts in self._chain(table, chain, packet).items():
            if branch.end == "return" and chain.policy == "DROP":
                hit = Hit(table, chain, None, (chain.name,), branch.packet)
                branch = Branch(branch.packet, "" if self._past_drops else "drop", (*branch.hits, hit))
            merge(results, branch._replace(end="") if branch.end in ("return", "accept") else branch, doubts)
        return results

    def _chain(self, table: Table, chain: Chain, packet: Packet) -> Branches:
        key = chain.name, packet
        if key not in self._walked:
            if chain.name in self._open or len(self._open) >= MAX_CHAIN_DEPTH:
                reason = f"the chain {chain.name} is in a loop, or more than {MAX_CHAIN_DEPTH} chains deep"
                return {Branch(packet, "unknown", reason=reason): CERTAIN}
            self._open.append(chain.name)
            self._walked[key] = self._rules(table, chain, packet)
            self._open.pop()
        return self._walked[key]

    def _rules(self, table: Table, chain: Chain, packet: Packet) -> Branches:
        scope = self._scope if table is self._scope.table else self._scope._replace(table=table)
        live: Branches = {Branch(packet): CERTAIN}
        ended: Branches = {}
        programs = chain.programs
        # A translation takes effect after the walk, so every branch has the same destination.
        for rule, (network, mask) in zip(chain.rules, chain.destinations, strict=True):
            if packet.destination & mask != network:
                continue
            program = programs.get(rule.position) or programs.setdefault(rule.position, compile_rule(rule))
            if all(_misses(program, branch.packet, scope) for branch in live):
                continue
            before, live = live, {}
            for branch, doubts in before.items():
                for changed, verdict, assumed in _run(program, branch.packet, scope, chain, rule):
                    for after, deeper in self._follow(scope, chain, rule, changed, verdict).items():
                        merge(ended if after.end else live, after.following(branch), doubts | assumed | deeper)
            if len(live) > MAX_LIVE_BRANCHES:
                raise UntraceableError(f"more than {MAX_LIVE_BRANCHES} open branches at {place(table, chain, rule)}")
            if not live:
                break
        for branch, doubts in live.items():
            merge(ended, Branch(branch.packet, "return", branch.hits), doubts)
        return ended

    def _follow(self, scope: Scope, chain: Chain, rule: Rule, packet: Packet, verdict: Verdict | None) -> Branches:
        kind = verdict.kind if verdict else "continue"
        if verdict is None or kind in ("continue", "accept", "return"):
            return {Branch(packet, "" if kind == "continue" else kind): CERTAIN}
        if kind in ("drop", "reject"):
            hit = Hit(scope.table, chain, rule, (chain.name,), packet, kind == "reject")
            return {Branch(packet, "" if self._past_drops else "drop", (hit,)): CERTAIN}
        reason = verdict.argument
        if kind in TRANSLATIONS:
            try:
                return {Branch(bind_verdict(packet, verdict, scope), "accept"): CERTAIN}
            except UntraceableError as error:
                reason = str(error)
        elif kind in ("jump", "goto"):
            if found := scope.host.ruleset.find_chain(scope.table, verdict.argument):
                results: Branches = {}
                for branch, doubts in self._chain(*found, packet).items():
                    end = "" if branch.end == "return" and kind == "jump" else branch.end
                    hits = tuple(hit._replace(via=(chain.name, *hit.via)) for hit in branch.hits)
                    merge(results, Branch(branch.packet, end, hits, branch.reason), doubts)
                return results
            reason = f"{verdict.argument}, which is no known chain or target"
        return {Branch(packet, "unknown", reason=f"{place(scope.table, chain, rule)}: {reason}"): CERTAIN}


def _misses(program: Program, packet: Packet, scope: Scope) -> bool:
    """The quick way past the many rules that are about other packets."""
    try:
        for step in program.steps:
            result = step(packet, scope)
            if result is not True:
                return result is False
    except UntraceableError:
        return False
    return True


def _run(
    program: Program, packet: Packet, scope: Scope, chain: Chain, rule: Rule
) -> Iterator[tuple[Packet, Verdict | None, Doubts]]:
    """Every way in which one rule can end. A test in doubt splits the walk only if the rule then does something."""
    assumed = CERTAIN
    pending: list[Maybe] = []
    for step in program.steps:
        try:
            result = step(packet, scope)
        except UntraceableError as error:
            result = Maybe(str(error))
        if result is True:
            continue
        if result is False:
            break
        if isinstance(result, Maybe):
            pending.append(result)
            continue
        if pending:
            reasons = ", ".join(each.reason for each in pending if not each.balances)
            question = f"{scope.host.name}: {place(scope.table, chain, rule)} depends on {reasons}"
            facts = [(Fact(f"{scope.host.name}: {each.fact}"), each.holds) for each in pending if each.fact]
            # Of several tests, a miss does not say which one failed.
            denied = {(fact, int(not holds)) for fact, holds in facts if len(pending) == 1}
            yield packet, None, assumed | {(question, 0), *denied} if reasons else assumed
            assumed = assumed | {(question, 1), *facts} if reasons else assumed
            pending.clear()
        if isinstance(result, Packet):
            packet = result
            continue
        for verdict in result if isinstance(result, list) else [result]:
            yield packet, verdict, assumed
        return
    yield packet, None, assumed
