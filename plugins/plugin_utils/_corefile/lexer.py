"""Split a Corefile into tokens that remember where they were written."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...module_utils._mask_corefile import LEXEME, MASK

_VARIABLE = re.compile(r"\{\$[^{}]+\}|\{%[^{}]+%\}")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    path: str
    line: int
    last_line: int
    start: int
    end: int
    source_line: str
    imported_through: tuple[str, ...] = ()

    def follows_on_line(self, previous: Token) -> bool:
        return self.path == previous.path and self.line == previous.last_line


def is_known(text: str) -> bool:
    """False for a masked value, or one that depends on an environment variable."""
    return MASK not in text and not _VARIABLE.search(text)


def tokenize(text: str, path: str) -> list[Token]:
    source_lines = [line.strip() for line in text.removeprefix("\ufeff").split("\n")]
    tokens = []
    line = 1
    for match in LEXEME.finditer(text):
        last_line = line + match.group().count("\n")
        if match.lastgroup in ("word", "quoted"):
            tokens.append(Token(_value(match), path, line, last_line, *match.span(), source_lines[line - 1]))
        line = last_line
    return tokens


def _value(match: re.Match[str]) -> str:
    if match.lastgroup == "quoted":
        return _ESCAPE.sub(lambda escape: '"' if escape[1] == '"' else escape[0], match["inside"])
    # A "#" inside a word hides the rest of that word only.
    return match.group().partition("#")[0].replace("\r", "")
