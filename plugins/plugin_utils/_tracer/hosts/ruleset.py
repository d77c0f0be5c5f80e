"""All the tables of one host, with each chain taken from the one text that shows it truly."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ..iptables.rules import compile_iptables
from ..iptables.text import BUILT_IN_PRIORITIES, apply_command, new_chain, parse_saved
from ..nft.rules import compile_nft
from ..nft.text import NftReader
from ..rules.model import NFT_FAMILIES, Chain, Rule, Table, TableKey
from ..rules.steps import Program

_NAMED_SET_OR_MAP = re.compile(r" @[\w-]+(?: |$)|map \{")
_OTHER_HALF = {"nft": "nftables", "nftables": "nft"}
# The family whose rules are not fully known (0 for both, None if another text fills the gap), and why.
Gap = tuple[int | None, str]


def compile_rule(rule: Rule) -> Program:
    return compile_nft(rule.text) if rule.native else compile_iptables("".join(rule.text.split(None, 2)[2:]))


@dataclass(frozen=True)
class Ruleset:
    tables: Mapping[TableKey, Table]
    gaps: tuple[Gap, ...] = ()
    # By tool, the first thing in its output that could not be used. Changed copies have none.
    misread: Mapping[str, str] = field(default_factory=dict)
    base_chains: dict[tuple[int, str], list[tuple[Table, Chain]]] = field(default_factory=dict, init=False)

    def find_chain(self, table: Table, name: str) -> tuple[Table, Chain] | None:
        """A chain of the same kernel table, of which iptables and nft may each have written a part."""
        if name not in table.chains:
            table = self.tables.get((_OTHER_HALF.get(table.backend, ""), table.nft_family, table.name), table)
        return (table, table.chains[name]) if name in table.chains else None

    def hooked(self, family: int, hook: str) -> list[tuple[Table, Chain]]:
        """The base chains that can affect a packet at a hook. The hook "bridge" has all of that family's."""
        if (family, hook) not in self.base_chains:
            families = ("bridge",) if hook == "bridge" else (NFT_FAMILIES[family], "inet", "netdev")
            self.base_chains[family, hook] = [
                (table, chain)
                for table in self.tables.values()
                if table.nft_family in families and not table.dormant
                for chain in table.chains.values()
                if chain.hook and hook in (chain.hook, "bridge") and not chain.is_idle
            ]
        return self.base_chains[family, hook]

    def problems(self) -> Iterator[str]:
        yield from (reason for _, reason in self.gaps)
        for table in self.tables.values():
            for chain in table.chains.values():
                for rule in chain.rules:
                    for part in compile_rule(rule).not_understood:
                        yield f"{place(table, chain, rule)}: not understood: {part}"

    def with_iptables(self, backend: str, family: int, name: str, command: str) -> Ruleset:
        try:
            if backend not in ("legacy", "nft") or family not in NFT_FAMILIES or name not in BUILT_IN_PRIORITIES:
                raise ValueError("no such table")
            key = backend, NFT_FAMILIES[family], name
            table = self.tables.get(key) or Table(*key, {})
            holder = self.find_chain(table, "".join(command.split()[1:2]))
            changed = apply_command(holder[0] if holder else table, command)
        except ValueError as error:
            return Ruleset(self.tables, (*self.gaps, (0, f"iptables would refuse `{command}`: {error}")))
        return Ruleset({**self.tables, changed.key: changed}, self.gaps)

    def with_saved(self, backend: str, family: int, text: str) -> Ruleset:
        saved = parse_saved(backend, family, text)
        tables = dict(self.tables)
        for table in saved.tables.values():
            tables.pop((_OTHER_HALF.get(backend, ""), table.nft_family, table.name), None)
            tables[table.key] = table
        return Ruleset(tables, self.gaps + tuple((family, f"saved rules: {each}") for each in saved.problems))

    def with_nft(self, commands: str) -> Ruleset:
        whole: dict[tuple[str, str], Table] = {}
        for table in self.tables.values():
            if table.backend != "legacy":
                half = whole.get((table.nft_family, table.name), table)
                chains, sets = {**half.chains, **table.chains}, {**half.sets, **table.sets}
                whole[table.nft_family, table.name] = replace(table, chains=chains, sets=sets)
        reader = NftReader(whole).read(commands)
        tables = {key: table for key, table in self.tables.items() if table.backend == "legacy"}
        for key, table in reader.tables().items():
            managed = self.tables.get(("nft", *key))
            ours = {name: chain for name, chain in table.chains.items() if managed and name in managed.chains}
            if managed:
                tables[managed.key] = replace(managed, chains=ours, sets=table.sets)
            if not managed or len(ours) < len(table.chains):
                tables[table.key] = _without(table, set(ours))
        return Ruleset(tables, self.gaps + tuple((0, f"nft would refuse: {each}") for each in reader.problems))


def place(table: Table, chain: Chain, rule: Rule) -> str:
    return f"{table.backend} {table.nft_family} {table.name} {chain.name} rule {rule.position}"


def load_ruleset(iptables: Mapping[tuple[str, int], str | None], nft: str | None) -> Ruleset:
    reader = NftReader().read(nft or "")
    listed = reader.tables()
    gaps: list[Gap] = [(0, f"nftables: {problem}") for problem in reader.problems]
    misread = {"nft": reader.problems[0]} if reader.problems else {}
    if nft is None:
        gaps.append((0, "the nftables ruleset could not be read"))
    tables: list[Table] = []
    for (backend, family), text in iptables.items():
        tool = f"ip{'6' if family == 6 else ''}tables-{backend}"
        saved = parse_saved(backend, family, text or "")
        problems = ["could not be read"] if text is None else saved.problems
        hidden = [name for name in sorted(saved.incompatible) if (NFT_FAMILIES[family], name) not in listed]
        if unusable := [*problems, *(f"it cannot show the table {name}" for name in hidden)]:
            misread[f"{tool}-save"] = unusable[0]
        # On a node with very many rules, nft is asked for its own tables only.
        is_listed = any((NFT_FAMILIES[family], name) in listed for name in ("filter", "nat", "mangle", "raw"))
        if backend == "nft" and is_listed and problems:
            # nft's text shows the same tables, if less well.
            gaps += [(None, f"{tool}: {problem}") for problem in problems]
            continue
        gaps += [(family, f"{tool}: {problem}") for problem in problems]
        gaps += [(family, f"{tool} cannot show the table {name}") for name in hidden]
        for table in saved.tables.values():
            key = table.nft_family, table.name
            if backend == "nft" and key in listed:
                native = {name for name, chain in listed[key].chains.items() if _is_native(chain, table)}
                listed[key] = _without(listed[key], set(listed[key].chains) - native)
                table = replace(_without(table, native), dormant=listed[key].dormant)
                if not native:
                    del listed[key]
                elif not table.chains:
                    continue
            tables.append(table)
    return Ruleset({table.key: table for table in (*tables, *listed.values())}, tuple(gaps), misread)


def _without(table: Table, names: set[str]) -> Table:
    return replace(table, chains={name: chain for name, chain in table.chains.items() if name not in names})


def _is_native(chain: Chain, saved: Table) -> bool:
    """Whether nft wrote a chain of one of iptables' tables, so that iptables-save may show it wrongly or not at all."""
    expected = new_chain("nft", saved.name, chain.name)
    if chain.name not in saved.chains or (chain.hook, chain.priority) != (expected.hook, expected.priority):
        return True
    # iptables gives every rule a counter, and uses none of nft's named sets and maps.
    if any("counter" not in rule.text or _NAMED_SET_OR_MAP.search(rule.text) for rule in chain.rules):
        return True
    hides_some = len(chain.rules) > len(saved.chains[chain.name].rules)
    return hides_some and not any("xt " in rule.text for rule in chain.rules)
