"""Stand-ins for names, word by word, so that a pod still begins like its workload and a host ends in its domain."""

import itertools
import re
from collections.abc import Iterator
from functools import cached_property

from .._probes.ends import MADE_UP_FROM
from . import vocabulary
from .vocabulary import WORD

# Numbers, versions and durations, single letters, and hashes of this collection's own making.
_NEUTRAL = re.compile(r"v?\d+[a-z]?|0x[0-9a-f]+|[a-z]")
# A word this long is also looked for inside others.
_DISTINCTIVE = 5
# A workload's pods are known by their endings, so an ending keeps its form.
_MADE_UP = re.compile(f"[{MADE_UP_FROM}]{{5,10}}")
_ORDINAL = re.compile(r"-\d+$")


class Names:
    """Learn every text first, and then ask for stand-ins."""

    def __init__(self) -> None:
        # Each with the kind of name that it was first seen in.
        self._words: dict[str, str] = {}
        self._phrases: dict[str, str] = {}
        self._seen: set[str] = set()
        self._unused: dict[str | int, Iterator[str]] = {}
        self._stand_ins: dict[str, str] = {}
        self._kinds: dict[str, str | None] = {}

    def see(self, text: str) -> None:
        """No stand-in may be a word that is there already."""
        self._seen.update(WORD.findall(text.lower()))

    def learn_words(self, text: str, kind: str) -> bool:
        """Whether the text has a word of its own."""
        own = [w for w in WORD.findall(text.lower()) if w not in vocabulary.words() and not _NEUTRAL.fullmatch(w)]
        for word in own:
            self._words.setdefault(word, kind)
        return bool(own)

    def learn(self, text: str, kind: str) -> None:
        """A name made of common words alone, such as `home.lan` or `backup-server`, is replaced whole."""
        for name in re.findall(r"[^\W_](?:[\w.-]*[^\W_])?", text.lower()):
            labels = (_ORDINAL.sub("", name) if kind == "name" else name).split(".")
            domain = [".".join(labels[-2:])] if all(label.isalpha() for label in labels[-2:]) else []
            for part in (*labels, *domain):
                is_common = not self.learn_words(part, kind)
                if is_common and re.match(r"[a-z]\w*[.-]\w", part) and part not in vocabulary.source():
                    self._phrases.setdefault(part, kind)

    def _candidates(self, original: str, kind: str) -> Iterator[str]:
        if kind == "name" and _MADE_UP.fullmatch(original):
            length = len(original)
            return self._unused.setdefault(length, map("".join, itertools.product(MADE_UP_FROM, repeat=length)))
        return self._unused.setdefault(kind, (f"{kind}{number}" for number in itertools.count(1)))

    def issue(self, original: str, kind: str) -> str:
        if original not in self._stand_ins:
            self._stand_ins[original] = next(new for new in self._candidates(original, kind) if new not in self._seen)
        return self._stand_ins[original]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        phrases = "|".join(map(re.escape, sorted(self._phrases, key=len, reverse=True))) or "(?!)"
        return re.compile(rf"(?:{phrases})(?![^\W_])|{WORD.pattern}", re.I)

    @cached_property
    def _distinctive(self) -> re.Pattern[str]:
        return re.compile("|".join(word for word in self._words if len(word) >= _DISTINCTIVE) or "(?!)")

    def _kind(self, token: str) -> str | None:
        if token not in self._kinds:
            kind = self._phrases.get(token) or self._words.get(token)
            if not kind and token in self._seen and token not in vocabulary.words():
                kind = "name" if self._distinctive.search(token) else None
            self._kinds[token] = kind
        return self._kinds[token]

    def _swap(self, match: re.Match[str]) -> str:
        token = match[0].lower()
        if not (kind := self._kind(token)):
            return match[0]
        # A domain keeps its last label.
        stand_in = self.issue(token, kind) + "".join(token.partition(".")[1:])
        # Some faults are a difference in case.
        return stand_in if match[0] == token else stand_in.upper() if match[0].isupper() else stand_in.capitalize()

    def clean(self, text: str) -> str:
        return self._pattern.sub(self._swap, text)

    def left_in(self, text: str) -> set[str]:
        return set(filter(self._kind, set(self._pattern.findall(text.lower()))))

    @property
    def key(self) -> dict[str, str]:
        return {
            new + "".join(old.partition(".")[1:] if old in self._phrases else ()): old
            for old, new in self._stand_ins.items()
        }
