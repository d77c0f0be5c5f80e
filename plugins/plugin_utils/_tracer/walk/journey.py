"""One branch of a trace as it moves along, and the bookkeeping that all of its branches share."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ..addresses import show_address
from ..hosts.host import Host
from ..hosts.network import Network
from ..packet import PROTOCOL_NAMES, Connection, Packet, UntraceableError
from ..results import Direction, Drop, DropKind, Exit, Hop, HopKind
from ..rules.owners import owner_of
from ..rules.steps import Fact
from .chains import CERTAIN, Doubts, Hit, is_possible
from .hooks import Hook
from .tunnels import Wrapped

MAX_MOVES = 10_000
# Each set that was not read can double the branches, and a cluster has rules on sets at every hook.
MAX_MOVES_ON_UNREAD_SETS = 300


class TooManyMovesError(UntraceableError):
    pass


class Journey(NamedTuple):
    host: Host
    packet: Packet
    endpoint: tuple[int, int]
    direction: Direction = "out"
    wrapped: tuple[Wrapped, ...] = ()  # what the packet carries, innermost first
    entries: tuple[tuple[str, Connection], ...] = ()  # the conntrack entries that it has made, by host
    hops: tuple[Hop, ...] = ()
    drops: tuple[Drop, ...] = ()
    left: Exit | None = None
    doubts: Doubts = CERTAIN
    unseen: tuple[str, ...] = ()  # what it went through without being traced there
    unknown: str | None = None  # why it could be followed no further
    arrivals: int = 0

    @property
    def answers(self) -> Doubts:
        """What it took each rule in doubt to do."""
        return frozenset(doubt for doubt in self.doubts if not isinstance(doubt[0], Fact))

    @property
    def is_guess(self) -> bool:
        """Whether it rests on a set that was not read."""
        return bool(self.doubts) and any(isinstance(question, Fact) for question, _ in self.doubts)

    def carrying(self, **changes: Any) -> Journey:
        return self._replace(packet=self.packet._replace(**changes))

    def noting(self, text: str, kind: HopKind = HopKind.MOVES) -> Journey:
        return self._replace(hops=(*self.hops, Hop(self.host.name, self.direction, text, kind)))

    def not_seeing(self, *reasons: str) -> Journey:
        named = (f"{self.host.name}: {reason}" for reason in reasons)
        return self._replace(unseen=tuple(dict.fromkeys((*self.unseen, *named)))) if reasons else self

    def drop(self, kind: DropKind, interface: str | None = None, rejects: bool = False) -> Drop:
        packet = self.packet
        return Drop(
            host=self.host.name,
            kind=kind,
            direction=self.direction,
            outer=bool(self.wrapped),
            rejects=rejects,
            interface=interface,
            family=packet.family,
            source=show_address(packet.family, packet.source),
            destination=show_address(packet.family, packet.destination),
            protocol=PROTOCOL_NAMES[packet.protocol],
            port=packet.port if packet.port > 0 else None,
            source_port=packet.source_port if packet.source_port > 0 else None,
            in_interface=packet.in_interface or None,
            out_interface=packet.out_interface or None,
        )

    def dropped(self, drop: Drop) -> Journey:
        text = f"{drop.backend} {drop.table} {drop.chain}: {drop.rule or 'policy DROP'}" if drop.chain else drop.kind
        noted = self.noting(f"{'rejected' if drop.rejects else 'dropped'}: {text}", HopKind.STOPPED)
        return noted._replace(drops=self.drops if drop in self.drops else (*self.drops, drop))


Move = Callable[[Journey], None]


def describe(packet: Packet) -> str:
    def end(address: int, port: int) -> str:
        text = show_address(packet.family, address)
        return text if port <= 0 else f"[{text}]:{port}" if packet.family == 6 else f"{text}:{port}"

    source, destination = end(packet.source, packet.source_port), end(packet.destination, packet.port)
    return f"{PROTOCOL_NAMES[packet.protocol]} {source} > {destination}"


class Traversal:
    """Runs moves from a list rather than by recursion, so that one branch's trouble ends that branch only."""

    def __init__(self, network: Network, past_drops: bool) -> None:
        self.network = network
        self._past_drops = past_drops
        self._waiting: deque[tuple[Move, Journey]] = deque()
        self._ended: list[Journey] = []

    def run(self, first: Move, start: Journey) -> list[Journey]:
        self.then(first, start)
        guessed = 0
        for _ in range(MAX_MOVES):
            if not self._waiting:
                return self._ended
            if not self.network.allowance.spend():
                raise TooManyMovesError("the traces of this run have used up their limit of moves")
            move, journey = self._waiting.pop()
            if journey.is_guess:
                guessed += 1
                if guessed > MAX_MOVES_ON_UNREAD_SETS:
                    self.finish(journey._replace(unknown=min(journey.answers or journey.doubts)[0]))
                    continue
            try:
                move(journey)
            except (UntraceableError, ValueError, OverflowError) as error:
                self.give_up(journey, str(error))
        raise TooManyMovesError(f"the trace has too many branches (over {MAX_MOVES} moves)")

    def then(self, move: Move, journey: Journey) -> None:
        # Guesses advance side by side, so that each has met the early obstacles when their limit is reached.
        (self._waiting.appendleft if journey.is_guess else self._waiting.append)((move, journey))

    def finish(self, journey: Journey) -> None:
        self._ended.append(journey)

    def give_up(self, journey: Journey, reason: str) -> None:
        self.finish(journey._replace(unknown=f"{journey.host.name}: {reason}"))

    def stop(self, journey: Journey, kind: DropKind, interface: str | None = None, rejects: bool = False) -> None:
        """An obstacle with no way past it."""
        self.finish(journey.dropped(journey.drop(kind, interface, rejects)))

    def obstruct(self, journey: Journey, obstacles: list[Drop], move: Move) -> None:
        """Go on with a move if there are no obstacles, or if the trace is to list them all."""
        for drop in obstacles:
            journey = journey.dropped(drop)
            if not self._past_drops:
                self.finish(journey)
                return
        self.then(move, journey)

    def through(self, hook: str, journey: Journey, move: Move, below: int | None = None) -> None:
        """Run a hook, and go on with a move for each branch that survives it."""
        if hook in ("ingress", "egress") and not journey.host.ruleset.hooked(journey.packet.family, hook):
            self.then(move, journey)
            return
        for after in self._survivors(hook, journey, below):
            self.then(move, after)

    def _survivors(self, hook: str, journey: Journey, below: int | None) -> Iterator[Journey]:
        host, before = journey.host, journey.packet
        entries = [entry for name, entry in journey.entries if name == host.name]
        for branch, doubts in Hook(host, hook, entries, self._past_drops).run(before, below).items():
            packet = branch.packet
            after = journey._replace(packet=packet, doubts=journey.doubts | doubts)
            if not is_possible(after.doubts):
                continue
            if packet.ends != before.ends:
                after = after.noting(f"translated in {hook} to {describe(packet)}")
                if journey.direction == "out" and not journey.wrapped:
                    after = after._replace(endpoint=(packet.destination, packet.port))
            for hit in branch.hits:
                after = after.dropped(_rule_drop(after, hook, hit))
            if branch.end == "unknown":
                self.give_up(after, branch.reason)
            elif branch.end == "drop":
                self.finish(after)
            elif packet.connection and hook in ("input", "postrouting"):
                yield after._replace(entries=((host.name, packet.connection), *after.entries))
            else:
                yield after


def _rule_drop(journey: Journey, hook: str, hit: Hit) -> Drop:
    rule = hit.rule
    return replace(
        journey._replace(packet=hit.packet).drop(DropKind.RULE if rule else DropKind.POLICY, rejects=hit.rejects),
        hook=hook,
        backend=hit.table.backend,
        nft_family=hit.table.nft_family,
        table=hit.table.name,
        chain=hit.chain.name,
        position=rule.position if rule else None,
        rule=rule.text if rule else None,
        owner=owner_of(hit.table, hit.via, hit.chain, rule),
        via=hit.via,
    )
