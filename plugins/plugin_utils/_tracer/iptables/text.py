"""Reads `iptables-save` into tables, and applies iptables commands to them."""

import re
from dataclasses import dataclass, field, replace

from ..rules.model import NFT_FAMILIES, Chain, Rule, Table
from .rules import split_words

_ALL_HOOKS = ("PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING")
BUILT_IN_PRIORITIES = {
    "raw": {"PREROUTING": -300, "OUTPUT": -300},
    "mangle": dict.fromkeys(_ALL_HOOKS, -150),
    "nat": {"PREROUTING": -100, "INPUT": 100, "OUTPUT": -100, "POSTROUTING": 100},
    "filter": {"INPUT": 0, "FORWARD": 0, "OUTPUT": 0},
    "security": {"INPUT": 50, "FORWARD": 50, "OUTPUT": 50},
}
_RULE = re.compile(r"(?:\[(\d{1,20}):\d+\] +)?(-A +(\S+).*)")
_INCOMPLETE = re.compile(r"# Table `(\S+)' (?:is|contains) incompatible")
_LONG_COMMANDS = {
    "--append": "-A", "--insert": "-I", "--delete": "-D", "--new-chain": "-N", "--policy": "-P", "--flush": "-F",
    "--delete-chain": "-X",
}  # fmt: skip


@dataclass
class Saved:
    tables: dict[str, Table] = field(default_factory=dict)
    incompatible: set[str] = field(default_factory=set)  # tables that iptables-nft says it cannot show in full
    problems: list[str] = field(default_factory=list)


def new_chain(backend: str, table: str, name: str, policy: str = "ACCEPT", rules: tuple[Rule, ...] = ()) -> Chain:
    priority = BUILT_IN_PRIORITIES.get(table, {}).get(name)
    if priority is None:
        return Chain(name, rules=rules)
    if table == "security" and backend != "legacy":
        priority = 150
    kind = "nat" if table == "nat" else "route" if (table, name) == ("mangle", "OUTPUT") else "filter"
    return Chain(name, policy, name.lower(), priority, rules, kind)


def is_built_in(table: str, name: str) -> bool:
    return name in BUILT_IN_PRIORITIES.get(table, ())


def parse_saved(backend: str, family: int, text: str) -> Saved:
    saved = Saved()
    name: str | None = None
    policies: dict[str, str] = {}
    rules: dict[str, list[Rule]] = {}
    for raw in text.lstrip("\ufeff").split("\n"):
        line = raw.strip()
        if name and (found := _RULE.fullmatch(line)) and (found[3] in rules or is_built_in(name, found[3])):
            chain = rules.setdefault(found[3], [])
            chain.append(Rule(found[2], len(chain) + 1, None, int(found[1]) if found[1] else None))
        elif not line or line[0] == "#":
            if found := _INCOMPLETE.match(line):
                saved.incompatible.add(found[1])
        elif name is None and line[0] == "*" and line[1:] in BUILT_IN_PRIORITIES:
            name, policies, rules = line[1:], {}, {}
        elif name and line[0] == ":" and len(words := line[1:].split()) > 1:
            policies[words[0]] = "DROP" if words[1] == "DROP" else "ACCEPT"
            rules.setdefault(words[0], [])
        elif name and line == "COMMIT":
            chains = {
                each: new_chain(backend, name, each, policies.get(each, "ACCEPT"), tuple(held))
                for each, held in rules.items()
            }
            saved.tables[name] = Table(backend, NFT_FAMILIES[family], name, chains)
            name = None
        elif name and not _apply_while_parsing(line, policies, rules):
            saved.problems.append(f"not understood: {line[:200]}")
        elif not name:
            saved.problems.append(f"outside any table: {line[:200]}")
    if name:
        saved.problems.append(f"table {name} is cut short")
    return saved


def _apply_while_parsing(line: str, policies: dict[str, str], rules: dict[str, list[Rule]]) -> bool:
    """The commands that people write into a rules.v4, beyond what iptables-save prints."""
    try:
        command, name, rest = _split_command(line)
        if command == "-N":
            rules.setdefault(name, [])
        elif command == "-P":
            policies[name] = _policy(rest)
            rules.setdefault(name, [])
        else:
            held = rules.setdefault(name, []) if name in _ALL_HOOKS else rules[name]
            rules[name] = list(_edit_chain(Chain(name, rules=tuple(held)), command, rest).rules)
    except (ValueError, KeyError):
        return False
    return True


def apply_command(table: Table, line: str) -> Table:
    """The table after one iptables command. Raises ValueError where iptables would refuse it."""
    command, name, rest = _split_command(line)
    chain = table.chains.get(name)
    if chain is None and is_built_in(table.name, name):
        chain = new_chain(table.backend, table.name, name)
    if command == "-N":
        if chain:
            raise ValueError(f"chain {name} exists")
        return table.with_chain(Chain(name))
    if chain is None:
        raise ValueError(f"no chain {name}")
    if command == "-X":
        return replace(table, chains={each: held for each, held in table.chains.items() if each != name})
    if command == "-P" and chain.hook:
        return table.with_chain(replace(chain, policy=_policy(rest)))
    return table.with_chain(_edit_chain(chain, command, rest))


def _split_command(line: str) -> tuple[str, str, str]:
    command, name, *rest = line.split(None, 2)
    return _LONG_COMMANDS.get(command, command), name, "".join(rest).strip()


def _policy(word: str) -> str:
    if word not in ("ACCEPT", "DROP"):
        raise ValueError(f"{word} is no policy")
    return word


def _edit_chain(chain: Chain, command: str, rest: str) -> Chain:
    rules = list(chain.rules)
    first, _, after = rest.partition(" ")
    position = int(first) if first.isdigit() else None
    if position is not None and not 1 <= position <= len(rules) + (command == "-I"):
        raise ValueError(f"no position {position} in {chain.name}")
    if command == "-F":
        rules.clear()
    elif command == "-A":
        rules.append(Rule(f"-A {chain.name} {rest}", 0))
    elif command == "-I":
        rules.insert((position or 1) - 1, Rule(f"-A {chain.name} {after if position else rest}", 0))
    elif command == "-D" and position:
        del rules[position - 1]
    elif command == "-D":
        del rules[[split_words(rule.text)[2:] for rule in rules].index(split_words(rest))]
    else:
        raise ValueError(f"{command} is not supported here")
    return chain.with_rules(rules)
