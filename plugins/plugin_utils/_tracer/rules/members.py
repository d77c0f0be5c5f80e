"""Lookup in ipsets and in nft sets and maps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..addresses import Span
from ..packet import within
from .steps import PICKED_PORT, Maybe

Value = int | str
Pattern = Span | str  # a name may end in "*"
Element = tuple[tuple[Pattern, ...], tuple[str, ...]]  # a key and the words that it maps to


def fits(value: Value, pattern: Pattern) -> bool | None:
    if isinstance(pattern, str):
        return str(value).startswith(pattern[:-1]) if pattern.endswith("*") else value == pattern
    return isinstance(value, int) and within(value, *pattern)


class Members:
    """Single values are hashed. Ranges are tried after them, in the order given."""

    def __init__(self, elements: Iterable[Element]) -> None:
        self._exact: dict[tuple[Value, ...], tuple[str, ...]] = {}
        self._ranged: list[Element] = []
        for key, data in elements:
            if all(not part.endswith("*") if isinstance(part, str) else part[0] == part[1] for part in key):
                self._exact[tuple(part if isinstance(part, str) else part[0] for part in key)] = data
            else:
                self._ranged.append((key, data))

    def find(self, values: Sequence[Value]) -> tuple[str, ...] | Maybe | None:
        """What the values map to (nothing, in a set), or None if they are no member."""
        found = self._exact.get(tuple(values))
        if found is not None:
            return found
        unsure = False
        for key, data in self._ranged:
            results = [fits(value, pattern) for value, pattern in zip(values, key, strict=True)]
            if all(results):
                return data
            unsure = unsure or False not in results
        return PICKED_PORT if unsure else None


@dataclass(frozen=True)
class NamedSet:
    """An nft set or map. Its text is parsed when a rule first says what types it holds."""

    elements: str = ""
    parsed: dict[tuple[str, ...], Members] = field(default_factory=dict, init=False, repr=False, compare=False)
