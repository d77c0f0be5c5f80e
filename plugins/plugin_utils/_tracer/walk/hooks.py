"""Runs one netfilter hook: the base chains of every backend, conntrack and NAT, in order of priority."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby, permutations
from typing import NamedTuple

from ..hosts.host import Host
from ..packet import Connection, Packet, UntraceableError
from ..rules import conntrack
from ..rules.model import Chain, Table
from ..rules.steps import Scope
from .chains import CERTAIN, MAX_LIVE_BRANCHES, Branch, Branches, ChainWalk, merge

_CONNTRACK_PRIORITY = -200
_NAT_PRIORITIES = {"prerouting": -100, "output": -100, "input": 100, "postrouting": 100}
_MAX_PERMUTED = 4
MAX_BRANCHES = 64 * MAX_LIVE_BRANCHES


class _Stage(NamedTuple):
    priority: int
    name: str
    run: Callable[[Packet], Branches]


class Hook:
    def __init__(self, host: Host, name: str, entries: Sequence[Connection], past_drops: bool) -> None:
        self._host, self._name, self._entries, self._past_drops = host, name, entries, past_drops

    def run(self, packet: Packet, below: int | None = None) -> Branches:
        """Every way in which the hook can end, or the part of it that has a priority below a number."""
        device = packet.in_interface if self._name == "ingress" else packet.out_interface
        stages: list[_Stage] = []
        nat: list[_Stage] = []
        for table, chain in self._host.ruleset.hooked(packet.family, self._name):
            if self._name in ("ingress", "egress") and device not in chain.devices:
                continue
            name = f"{table.backend} {table.nft_family} {table.name} {chain.name}"
            stage = _Stage(chain.priority or 0, name, partial(self._chain, table, chain))
            (nat if chain.type == "nat" else stages).append(stage)
        if self._name in ("prerouting", "output"):
            stages.append(_Stage(_CONNTRACK_PRIORITY, "conntrack", self._track))
        # NAT chains all run at the kernel's one NAT priority. Their own only orders them among themselves.
        if self._name in _NAT_PRIORITIES:
            stages.append(_Stage(_NAT_PRIORITIES[self._name], "NAT", partial(self._translate, nat)))
        return self._in_order([stage for stage in stages if below is None or stage.priority < below], packet)

    def _track(self, packet: Packet) -> Branches:
        return {Branch(conntrack.track(packet, self._entries)): CERTAIN}

    def _chain(self, table: Table, chain: Chain, packet: Packet) -> Branches:
        if chain.type == "nat" and conntrack.is_bound(packet, self._name):
            return {Branch(packet): CERTAIN}
        branches = ChainWalk(Scope(self._host, table, self._name), self._past_drops).base(chain, packet)
        if chain.type != "route":
            return branches
        return {
            branch._replace(packet=_rerouted(branch.packet)) if branch.packet.mark != packet.mark else branch: doubts
            for branch, doubts in branches.items()
        }

    def _translate(self, chains: list[_Stage], packet: Packet) -> Branches:
        results: Branches = {}
        undecided = [] if conntrack.is_bound(packet, self._name) else chains
        for branch, doubts in self._in_order(undecided, packet).items():
            if not branch.end:
                after = conntrack.translate(conntrack.bind(branch.packet, self._name), self._name)
                moved = self._name == "output" and after.destination != packet.destination
                branch = branch._replace(packet=_rerouted(after) if moved else after)
            merge(results, branch, doubts)
        return results

    def _in_order(self, stages: list[_Stage], packet: Packet) -> Branches:
        if len(stages) == 1:
            return stages[0].run(packet)
        branches: Branches = {Branch(packet): CERTAIN}
        for _, group in groupby(sorted(stages, key=lambda stage: stage.priority), key=lambda stage: stage.priority):
            tied = list(group)
            branches = _advance(branches, tied[0].run if len(tied) == 1 else partial(self._in_any_order, tied))
        return branches

    def _in_any_order(self, tied: list[_Stage], packet: Packet) -> Branches:
        """Of equal priorities the one registered last runs first, and no listing tells which that was."""
        walked: dict[tuple[str, Packet], Branches] = {}

        def run(stage: _Stage, packet: Packet) -> Branches:
            if (stage.name, packet) not in walked:
                walked[stage.name, packet] = stage.run(packet)
            return walked[stage.name, packet]

        question = f"{self._host.name}: the order of {' and '.join(stage.name for stage in tied)}, of equal priority"
        rotations = [tied[n:] + tied[:n] for n in range(len(tied))]
        orders = permutations(tied) if len(tied) <= _MAX_PERMUTED else rotations + [each[::-1] for each in rotations]
        results: Branches = {}
        for number, order in enumerate(orders):
            branches: Branches = {Branch(packet): frozenset({(question, number)})}
            for stage in order:
                branches = _advance(branches, partial(run, stage))
            for branch, doubts in branches.items():
                hits = tuple(sorted(branch.hits, key=lambda hit: (hit.table.key, hit.via[0])))
                merge(results, branch._replace(hits=hits), doubts)
        return results


def _rerouted(packet: Packet) -> Packet:
    return packet._replace(route_mark=packet.mark)


def _advance(branches: Branches, run: Callable[[Packet], Branches]) -> Branches:
    results: Branches = {}
    for branch, doubts in branches.items():
        if branch.end:
            merge(results, branch, doubts)
            continue
        for after, assumed in run(branch.packet).items():
            merge(results, after.following(branch), doubts | assumed)
        if len(results) > MAX_BRANCHES:
            raise UntraceableError(f"more than {MAX_BRANCHES} branches in one hook")
    return results
