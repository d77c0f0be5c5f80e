"""Reads `nft list ruleset`, and nft commands, into tables."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ..iptables.text import is_built_in, new_chain
from ..rules.members import NamedSet
from ..rules.model import Chain, Rule, Table

_FAMILIES = ("ip", "ip6", "inet", "bridge", "netdev", "arp")
_PRIORITIES = {"raw": -300, "mangle": -150, "dstnat": -100, "filter": 0, "security": 50, "srcnat": 100, "out": 100}
# Plain and quoted text, and what ends it.
_PIECE = re.compile(r'([^"#{};\n]*(?:"(?:[^"\n]*")?[^"#{};\n]*)*)(#[^\n]*\n|[{};\n])')
_OPENS_BLOCK = re.compile(r"(?!(?:(?:add|create|insert|replace|delete) +)?(?:rule|element)\b|define\b)")
_COUNTER = re.compile(r"counter packets (\d{1,20}) bytes \d+")
_HANDLE = re.compile(r"# handle (\d{1,20})\s*$")
_BASE_CHAIN = re.compile(r"type (\w+) hook (\w+)(?: devices?\b(.*?))? priority (-?\w+)(?: *([+-]) *(\d+))?")
# Old releases of nft turn the rest of a rule into a comment where only iptables can read it.
_HIDDEN_BY_COMMENT = re.compile(r"# ?xt_|#.* counter packets \d")
# A capture with stderr mixed in has this in the middle of a rule.
_STRAY_WARNING = re.compile(r"# Warning: XT \w+ \S+ not found\n")
_VERBS = ("add", "create", "insert", "delete", "destroy", "flush")
_OPEN, _CLOSE, _STATEMENT = range(3)


def _scan(text: str) -> Iterator[tuple[int, str, int | None]]:
    """Split the text into block openings, closings and statements, with the handle of each statement."""
    depth = 0  # depth counts the braces inside a statement
    blocks: list[bool] = []  # whether each open block can hold further blocks
    pieces: list[str] = []
    for piece, token in map(re.Match.groups, _PIECE.finditer(text + "\n")):
        pieces.append(piece.strip())
        if depth:
            depth += (token == "{") - (token == "}")
            if token in "{};":
                pieces.append(token)
            continue
        statement = " ".join(filter(None, pieces))
        if token == "{" and not ((not blocks or blocks[-1]) and _OPENS_BLOCK.match(statement)):
            depth = 1
            pieces.append(token)
            continue
        pieces.clear()
        if token == "{":
            blocks.append("table" in statement.split()[:2] and not blocks)
            yield _OPEN, statement, None
            continue
        if token[0] == "#" and blocks and _HIDDEN_BY_COMMENT.match(token):
            statement += ' counter xt match "?" xt target "?"'
        if statement:
            handle = _HANDLE.search(token) if token[0] == "#" else None
            yield _STATEMENT, statement, int(handle[1]) if handle else None
        if token == "}":
            del blocks[-1:]
            yield _CLOSE, "", None
    if depth or blocks:
        raise ValueError("the text is cut short")


@dataclass
class _Draft:
    """A table being read or changed."""

    chains: dict[str, Chain] = field(default_factory=dict)
    rules: dict[str, list[Rule]] = field(default_factory=dict)  # of the chains that are being changed
    sets: dict[str, NamedSet] = field(default_factory=dict)
    dormant: bool = False

    def rules_of(self, chain: str) -> list[Rule]:
        if chain not in self.rules:
            self.rules[chain] = list(self.chains[chain].rules)
        return self.rules[chain]


class NftReader:
    """Applies nft text to a set of tables, as `nft -f` would."""

    def __init__(self, tables: Mapping[tuple[str, str], Table] | None = None) -> None:
        self.problems: list[str] = []
        self._drafts = {
            key: _Draft(dict(table.chains), {}, dict(table.sets), table.dormant)
            for key, table in (tables or {}).items()
        }

    def tables(self) -> dict[tuple[str, str], Table]:
        return {
            (family, name): Table(
                "nftables",
                family,
                name,
                {n: c.with_rules(draft.rules[n]) if n in draft.rules else c for n, c in draft.chains.items()},
                draft.sets,
                draft.dormant,
            )
            for (family, name), draft in self._drafts.items()
        }

    def read(self, text: str) -> NftReader:
        blocks: list[tuple[str, _Draft, str]] = []
        text = _STRAY_WARNING.sub("", text.lstrip("\ufeff").replace("\\\n", " "))
        try:
            for event, statement, handle in _scan(text):
                try:
                    if event == _CLOSE:
                        blocks.pop()
                    elif event == _OPEN:
                        outer = blocks[-1][1] if blocks else None
                        blocks.append(("other", _Draft(), ""))
                        blocks[-1] = self._declare(outer, statement.split())
                    elif blocks:
                        self._inside(*blocks[-1], statement, handle)
                    else:
                        self._command(statement)
                except (ValueError, LookupError):
                    self.problems.append(f"not understood: {statement[:200] or '}'}")
        except ValueError as error:
            self.problems.append(str(error))
        return self

    def _table(self, words: list[str], create: bool = False) -> tuple[tuple[str, str], _Draft]:
        """Take `[family] table` off the front of the words."""
        family = words.pop(0) if words[0] in _FAMILIES and len(words) > 1 else "ip"
        key = family, words.pop(0).strip('"')
        # The command form leaves out the tables that iptables makes.
        if create or is_built_in(key[1], "OUTPUT"):
            self._drafts.setdefault(key, _Draft())
        return key, self._drafts[key]

    def _declare(self, draft: _Draft | None, words: list[str]) -> tuple[str, _Draft, str]:
        if words[0] in ("add", "create"):
            del words[0]
        kind = words.pop(0)
        if kind == "table":
            return kind, self._table(words, create=True)[1], ""
        if kind not in ("chain", "set", "map"):
            return "other", _Draft(), ""
        draft = draft or self._table(words)[1]
        name = words[0].strip('"')
        if kind == "chain":
            draft.chains.setdefault(name, Chain(name))
        else:
            draft.sets.setdefault(name, NamedSet())
        return kind, draft, name

    def _inside(self, kind: str, draft: _Draft, name: str, statement: str, handle: int | None) -> None:
        if kind == "chain":
            if statement.startswith("type "):
                draft.chains[name] = _hooked(draft.chains[name], statement)
            elif statement.startswith("policy "):
                policy = {"accept": "ACCEPT", "drop": "DROP"}[statement.split()[1]]
                draft.chains[name] = replace(draft.chains[name], policy=policy)
            elif not statement.startswith(("comment ", "flags ")):
                rules = draft.rules_of(name)
                rules.append(_rule(statement, len(rules) + 1, handle))
        elif kind in ("set", "map") and statement.startswith("elements"):
            _add_elements(draft, name, statement)
        elif kind == "table":
            if not statement.startswith(("flags ", "comment ")):
                raise ValueError(statement)
            draft.dormant = draft.dormant or (statement.startswith("flags ") and "dormant" in statement)

    def _command(self, statement: str) -> None:
        words = statement.split(" ")
        verb = words.pop(0) if words[0] in _VERBS else "add"
        kind = words.pop(0)
        if (verb, kind) == ("flush", "ruleset") and not words:
            self._drafts.clear()
        elif verb in ("add", "create") and kind in ("table", "chain"):
            self._declare(None, [kind, *words])
        elif kind == "rule":
            self._change_rules(verb, words)
        elif (verb, kind) == ("add", "element"):
            _add_elements(self._table(words)[1], words[0], statement)
        elif verb in ("delete", "destroy") and kind == "table":
            del self._drafts[self._table(words, create=verb == "destroy")[0]]
        elif verb == "flush" and kind in ("table", "chain"):
            draft = self._table(words)[1]
            for name in words[:1] or draft.chains:
                draft.rules_of(name).clear()
        elif (verb, kind) == ("delete", "chain"):
            del self._table(words)[1].chains[words[0]]
        else:
            raise ValueError(statement)

    def _change_rules(self, verb: str, words: list[str]) -> None:
        (_, table), draft = self._table(words)
        name = words.pop(0).strip('"')
        if name not in draft.chains and is_built_in(table, name):
            draft.chains[name] = new_chain("nft", table, name)
        rules = draft.rules_of(name)
        index = None
        if words[0] in ("handle", "position"):
            index = [rule.handle for rule in rules].index(int(words[1]))
        elif words[0] == "index":
            index = range(len(rules))[int(words[1])]
        if verb == "delete" and index is not None:
            del rules[index]
            return
        rule = _rule(" ".join(words if index is None else words[2:]), 0, None)
        if verb == "insert":
            rules.insert(index or 0, rule)
        elif verb == "add":
            rules.insert(len(rules) if index is None else index + 1, rule)
        else:
            raise ValueError(verb)


def _rule(statement: str, position: int, handle: int | None) -> Rule:
    counter = _COUNTER.search(statement)
    text = _COUNTER.sub("counter", statement) if counter else statement
    return Rule(text, position, handle, int(counter[1]) if counter else None, native=True)


def _hooked(chain: Chain, statement: str) -> Chain:
    found = _BASE_CHAIN.fullmatch(" ".join(statement.split()))
    if found is None:
        raise ValueError(statement)
    kind, hook, devices, base, sign, offset = found.groups()
    priority = (_PRIORITIES[base] if base in _PRIORITIES else int(base)) + (int(sign + offset) if sign else 0)
    names = tuple(re.findall(r'[^\s",={}]+', devices or ""))
    return replace(chain, type=kind, hook=hook, priority=priority, policy=chain.policy or "ACCEPT", devices=names)


def _add_elements(draft: _Draft, name: str, statement: str) -> None:
    elements = statement[statement.index("{") + 1 : statement.rindex("}")]
    held = draft.sets[name].elements
    draft.sets[name] = NamedSet(f"{held}, {elements}" if held else elements)
