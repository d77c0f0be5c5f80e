"""Line handling shared by the parsers and editors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

BOM = "\ufeff"
BOM_REASON = "a byte-order mark stands before it"


@dataclass(frozen=True, slots=True)
class Line:
    """A place in a file, and what stands there."""

    path: str
    number: int
    text: str

    @property
    def source(self) -> str:
        return f"{self.path}:{self.number}" if self.number else self.path

    def ignored(self, reason: str) -> Line:
        """For a line that looks right, and that the program that owns the file does not take."""
        return Line(self.path, self.number, f"{self.text.lstrip(BOM).strip()}  (ignored: {reason})")


def numbered(path: str, text: str) -> Iterator[Line]:
    # Not splitlines(): the programs that own these files do not break lines at form feeds and the like.
    for number, line in enumerate(text.split("\n"), 1):
        yield Line(path, number, line)


def line_at(path: str, text: str, offset: int) -> Line:
    start = text.rfind("\n", 0, offset) + 1
    end = text.find("\n", offset)
    return Line(path, text.count("\n", 0, offset) + 1, text[start : end if end >= 0 else None].strip())


def last_match(path: str, text: str, pattern: str) -> Line:
    """The last line that matches, or the file as a whole."""
    matches = list(re.finditer(pattern, text, re.M))
    return line_at(path, text, matches[-1].end() - 1) if matches else Line(path, 0, "")


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def append_line(text: str, line: str) -> str:
    """Add a line in the file's own style."""
    newline = newline_of(text)
    return text + line + newline if not text or text.endswith("\n") else text + newline + line


def ensure_line(text: str, line: str) -> str:
    return text if line in (existing.strip() for existing in text.split("\n")) else append_line(text, line)
