"""Command-line flags, in the spellings that kubelet, k3s and dockerd accept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .lines import Line


@dataclass(frozen=True)
class Word:
    text: str
    line: Line


def occurrences(words: Sequence[Word], *names: str) -> list[tuple[str, Word]]:
    """The value of each use of a flag, in order. A flag with no value counts as "true"."""
    found = []
    for index, word in enumerate(words):
        name, equals, value = word.text.partition("=")
        if name.startswith("-") and name.lstrip("-").replace("_", "-") in names:
            following = words[index + 1].text if index + 1 < len(words) else "-"
            takes_next = not following.startswith("-") or (names[0].endswith("-arg") and following != "-")
            found.append((value if equals else following if takes_next else "true", word))
    return found


def last(words: Sequence[Word], *names: str) -> str | None:
    found = occurrences(words, *names)
    return found[-1][0] if found else None


def replace_value(text: str, name: str, value: str) -> str:
    """Give each use of a flag a new value, outside comments."""
    spelled = name.replace("-", "[-_]")
    opening = r"""(?:\\?["'](?=[/\w]))?"""
    joined = rf"(?<![\w-])-{{0,2}}{spelled}={opening}"
    apart = rf"""(?<![\w-])--?{spelled}["']?[\s\\]+["']?(?=[/\w])"""
    pattern = rf"""(^[ \t]*[#;].*$)|({joined}|{apart})[^\s"'\\\]]*"""
    return re.sub(pattern, lambda match: match[1] or match[2] + value, text, flags=re.M)
