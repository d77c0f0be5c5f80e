"""Keep text from a node as text."""

import difflib
import re
from collections.abc import Iterable
from itertools import islice

from .._core import count, some

# Control characters, lone surrogates, and the marks that reorder what a terminal shows.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Line breaks and tabs stay; anything else that a terminal would obey is spelt out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text.replace("\t", " ").replace("\n", " "))


def on_hosts(check: str, hosts: Iterable[str | None]) -> str:
    """A finding of a whole cluster has no host."""
    named = [host for host in hosts if host]
    return f"{check} on {some(named)}" if named else check


def is_sentence(instruction: str) -> bool:
    """Anything else is a command or a file's line, to be shown as it is."""
    return instruction[:1].isalpha() and instruction.endswith((".", ":")) and not instruction.endswith(" .")


def changed_lines(before: str, after: str, context: int = 2, limit: int = 400) -> list[str]:
    """A diff's lines, each led by "+", "-" or a space, and "@" alone where lines are left out."""
    diff = difflib.unified_diff(before.splitlines(), after.splitlines(), n=context, lineterm="")
    lines = ["@" if line.startswith("@") else line for line in islice(diff, 3, None)]
    return lines if len(lines) <= limit else [*lines[:limit], f"@{count(len(lines) - limit, 'more line')}"]
