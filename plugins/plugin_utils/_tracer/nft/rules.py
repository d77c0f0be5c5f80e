"""Compiles the text of one nft rule."""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache

from ..packet import PORT_RANGES, RANDOM_PORT, Packet, UntraceableError
from ..rules.conntrack import TRANSLATIONS, parse_translation
from ..rules.steps import BALANCING, PICKED_PORT, Maybe, Program, Scope, Step, StepResult, Verdict, always, undecided
from .expressions import Words, concatenation, flags, lookup, number, starts_selector
from .selectors import FLAG_TYPES, Selector

_PLAIN_VERDICTS = ("accept", "drop", "continue", "return")
_NOT_FOLLOWED = ("queue", "tproxy", "fwd", "synproxy")
_STATEMENTS = frozenset(
    {*_PLAIN_VERDICTS, *TRANSLATIONS, *_NOT_FOLLOWED, "jump", "goto", "reject", "counter", "log", "notrack", "comment"}
)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_HARMLESS_SETTINGS = (
    "ct helper set", "ct timeout set", "ct event set", "ct label set", "ct secmark set", "meta nftrace set",
    "nftrace set", "meta priority set", "meta secmark set", "ip dscp set", "ip6 dscp set", "ip ecn set",
    "tcp option maxseg size set",
)  # fmt: skip
_HARMLESS_XT = frozenset({"comment", "LOG", "NFLOG", "CHECKSUM", "TCPMSS", "TRACE"})
_LOG_OPTIONS = ("prefix", "level", "group", "snaplen", "queue-threshold")


@lru_cache(maxsize=1 << 16)
def compile_nft(text: str) -> Program:
    words = Words(text)
    steps: list[Step] = []
    not_understood: list[str] = []
    while words.peek():
        start = words.at
        try:
            steps += _statement(words)
        except (ValueError, LookupError):
            words.at = start
            skipped = _skip_to_next_statement(words)
            reason = " ".join(skipped)[:100]
            not_understood.append(reason)
            acts = skipped[0] in _STATEMENTS or not {"set", "vmap", "map", "to"}.isdisjoint(skipped)
            steps.append(always(Verdict("unknown", reason)) if acts else undecided(reason))
    return Program(tuple(steps), tuple(not_understood))


def _skip_to_next_statement(words: Words) -> list[str]:
    start, depth = words.at, 0
    while words.peek() and (words.at == start or depth or words.peek() not in _STATEMENTS):
        word = words.take()
        depth += (word == "{") - (word == "}")
    return words.all[start : words.at]


def _takes(words: Words, phrase: str) -> bool:
    wanted = phrase.split()
    found = words.all[words.at : words.at + len(wanted)] == wanted
    words.at += len(wanted) * found
    return found


def _statement(words: Words) -> list[Step]:
    first = words.peek()
    if first in (*_PLAIN_VERDICTS, "jump", "goto"):
        return [always(_verdict([words.take() for _ in range(1 if first in _PLAIN_VERDICTS else 2)]))]
    if first in TRANSLATIONS:
        return [_translation(words)]
    if first == "reject" or first in _NOT_FOLLOWED:
        # nft prints the protocol test that `with tcp reset` or `with icmp` implies only as that option.
        rest, words.at = words.all[words.at : words.at + 3], len(words.all)
        if first != "reject":
            return [always(Verdict("unknown", first))]
        implied = {"tcp": ("protocol", 6), "icmp": ("family", 4), "icmpv6": ("family", 6)}.get(rest[-1])
        return [lambda p, scope: implied is None or getattr(p, implied[0]) == implied[1], always(Verdict("reject"))]
    if words.accept("notrack"):
        return [lambda packet, scope: packet.untracked()]
    if words.accept("xt"):
        kind, name = words.take(), words.take().strip('"')
        reason = f"the iptables {kind} {name}, which nft does not show"
        if name in _HARMLESS_XT:
            return []
        return [undecided(reason) if kind == "match" else always(Verdict("unknown", reason))]
    if first in ("add", "update", "delete", "meter"):
        while words.peek() != "{":
            words.take()
        return [] if {"limit", "count", "quota"}.isdisjoint(words.braced()) else [undecided("a rate or a quota")]
    if _skip_limit(words):
        return [undecided("a rate or a quota")]
    if _skip_without_effect(words):
        return []
    if _takes(words, "meta mark set") or _takes(words, "mark set"):
        return [_assignment(words, lambda packet, mark: packet._replace(mark=mark))]
    if _takes(words, "ct mark set"):
        return [_assignment(words, Packet.with_connection_mark)]
    terms = concatenation(words)
    if words.accept("vmap"):
        return [_mapped(words, terms, _verdict)]
    if words.peek() == "set":
        raise ValueError("a change to the packet")
    return [_comparison(words, terms)]


def _skip_limit(words: Words) -> bool:
    if not (words.accept("limit", "quota") or _takes(words, "ct count")):
        return False
    if words.accept("name"):
        words.take()
    units = ("rate", "over", "until", "used", "burst", "packets", "bytes", "kbytes", "mbytes")
    while words.peek()[:1].isdigit() or words.peek().partition("/")[0] in units:
        words.take()
    return True


def _skip_without_effect(words: Words) -> bool:
    if words.accept("comment") or _takes(words, "flow add") or _takes(words, "flow offload"):
        words.take()
    elif words.accept("counter"):
        while words.accept("name", "packets", "bytes"):
            words.take()
    elif words.accept("log"):
        while option := words.accept(*_LOG_OPTIONS, "flags"):
            if option == "flags":
                words.accept("tcp", "ip")
            words.separated(",")
    elif any(_takes(words, phrase) for phrase in _HARMLESS_SETTINGS):
        words.accept("rt")
        words.separated(",")
    else:
        return False
    return True


def _verdict(words: Sequence[str]) -> Verdict:
    if words[0] in _PLAIN_VERDICTS:
        return Verdict(words[0])
    if words[0] not in ("jump", "goto") or words[1] == "{":
        raise ValueError(words[0])
    return Verdict(words[0], words[1].strip('"'))


def _mapped(words: Words, terms: Sequence[Selector], convert: Callable[[Sequence[str]], Verdict]) -> Step:
    find = lookup(words, terms)

    def step(packet: Packet, scope: Scope) -> StepResult:
        try:
            found = find(packet, scope)
            verdicts = [
                Verdict("continue") if data is None else
                Verdict("unknown", data.reason) if isinstance(data, Maybe) else convert(data)
                for data in found or ()
            ]  # fmt: skip
        except (UntraceableError, ValueError, LookupError) as error:
            return Verdict("unknown", f"a map that depends on {error}")
        return list(dict.fromkeys(verdicts)) if found and any(found) else False

    return step


def _translation(words: Words) -> Step:
    kind = words.take()
    family = {"ip": 4, "ip6": 6}.get(words.accept("ip", "ip6") or "")
    _takes(words, "addr . port")
    random = not {"random", "fully-random"}.isdisjoint(words.all[words.at :]) and "numgen" not in words.all

    def convert(data: Sequence[str]) -> Verdict:
        if len(data) == 3:
            return parse_translation(kind, f"[{data[0]}]:{data[2]}")
        (text,) = data
        return parse_translation(kind, f":{text}" if text.isdigit() else text, random)

    if not words.accept("to"):
        if kind in ("dnat", "snat"):
            raise ValueError(kind)
        step = always(Verdict(kind, port=RANDOM_PORT if random and kind == "masquerade" else None))
    elif starts_selector(words):
        terms = concatenation(words)
        words.expect("map")
        step = _mapped(words, terms, convert)
    else:
        step = always(convert([words.take()]))
    while words.accept("random", "fully-random", "persistent", ","):
        continue
    if words.peek() not in ("", "comment"):
        raise ValueError(words.peek())
    return lambda packet, scope: family in (None, packet.family) and step(packet, scope)


def _assignment(words: Words, assign: Callable[[Packet, int], Packet]) -> Step:
    if not starts_selector(words):
        constant = number("number", words.take())
        return lambda packet, scope: assign(packet, constant)
    terms = concatenation(words)
    find = lookup(words, terms) if words.accept("map") else None

    def step(packet: Packet, scope: Scope) -> StepResult:
        try:
            value = terms[0].read(packet, scope) if find is None else _only_number(find(packet, scope))
        except (UntraceableError, ValueError) as error:
            return Verdict("unknown", f"a mark that depends on {error}")
        if value is None:
            return False
        return assign(packet, value) if isinstance(value, int) else Verdict("unknown", "a mark picked at random")

    return step


def _only_number(found: Sequence[tuple[str, ...] | Maybe | None] | None) -> int | None:
    data, *others = found or [None]
    if others or isinstance(data, Maybe):
        raise UntraceableError("a choice of the kernel's")
    return int("".join(data), 0) if data else None


def _comparison(words: Words, terms: Sequence[Selector]) -> Step:
    sign = words.accept("==", "!=", "!", "eq", "ne", *_ORDERINGS)
    negate = sign in ("!=", "!", "ne")
    kind = terms[0].type
    if sign in _ORDERINGS:
        bound, ordering = number(kind, words.take()), _ORDERINGS[sign]
        return _numeric(terms[0], lambda value: ordering(value, bound))
    if len(terms) == 1 and kind in FLAG_TYPES and words.peek()[:1] not in "{@":
        wanted = flags(words, kind)
        if words.accept("/"):
            mask = flags(words, kind)
            return _numeric(terms[0], lambda value: (value & mask == wanted) != negate)
        # With no operator, or with "!", any of the flags counts. The others compare the whole word.
        if sign in (None, "!"):
            return _numeric(terms[0], lambda value: bool(value & wanted) != negate)
        return _numeric(terms[0], lambda value: (value == wanted) != negate)
    if kind == "number" and len(terms) == 1 and "/" in words.peek():
        wanted, length = (int(part, 0) for part in words.take().split("/"))
        return _numeric(terms[0], lambda value: ((value ^ wanted) >> max(32 - length, 0) == 0) != negate)
    find = lookup(words, terms)

    def test(packet: Packet, scope: Scope) -> bool | Maybe:
        found = find(packet, scope)
        if found is None:
            return False
        if PICKED_PORT in found:
            return PICKED_PORT
        results = {(data is not None) != negate for data in found}
        return results.pop() if len(results) == 1 else BALANCING

    return test


def _numeric(selector: Selector, holds: Callable[[int], bool]) -> Step:
    def test(packet: Packet, scope: Scope) -> bool | Maybe:
        value = selector.read(packet, scope)
        if value is None or isinstance(value, str):
            return False
        if isinstance(value, int) and value >= 0:
            return holds(value)
        ends = PORT_RANGES[value] if isinstance(value, int) else (value[0], value[-1])
        results = {holds(end) for end in ends}
        return results.pop() if len(results) == 1 else PICKED_PORT if isinstance(value, int) else BALANCING

    return test
