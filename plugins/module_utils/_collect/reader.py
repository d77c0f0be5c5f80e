"""Reads files and runs commands, and records what it saw for the snapshot."""

from __future__ import annotations

import codecs
import glob
import os
import re
import stat
import time
from typing import Callable, Sequence

from .._format import File
from .._run import Outcome, run
from .._text import decode, guard

# Configuration, which the controller parses.
FILE_LIMIT = 256 << 10
# Saved rules, and the kernel's own tables.
TABLE_LIMIT = 32 << 20
OUTPUT_LIMIT = 64 << 20
LINE_LIMIT = 500_000
COMMAND_SECONDS = 10
_NOT_INSTALLED = 127
# The Debian and Red Hat families use the same names for these.
_PACKAGES = {"nft": "nftables", r"ip6?tables.*": "iptables"}


class NotRead(Exception):
    """An ordinary reason for leaving a section out. The message is a whole sentence."""


def _size(limit: int) -> str:
    return f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"


class Reader:
    def __init__(self, root: str = "/", seconds: float = float("inf")) -> None:
        self.root = os.path.realpath(root).rstrip("/")
        self.deadline = time.monotonic() + seconds
        # A node that is given longer as a whole gets longer for each command too.
        self._command_seconds = max(COMMAND_SECONDS, seconds * 2 / 3) if seconds < float("inf") else COMMAND_SECONDS
        self.files: dict[str, File] = {}
        self.commands: dict[str, dict[str, str]] = {}
        # What a limit left out, and whether a fault could hide in it.
        self.cuts: dict[str, bool] = {}

    def exists(self, path: str) -> bool:
        return os.path.exists(self.root + path)

    def glob(self, *patterns: str) -> list[str]:
        found = (path for pattern in patterns for path in sorted(glob.glob(glob.escape(self.root) + pattern)))
        return [path[len(self.root) :] for path in found]

    def real(self, path: str) -> str:
        return os.path.realpath(self.root + path)[len(self.root) :]

    def link(self, path: str) -> str:
        try:
            return os.readlink(self.root + path)
        except OSError:
            return ""

    def peek(self, path: str) -> str:
        """Text for the node's own use, or nothing. It is not recorded."""
        try:
            return self.read(path)[0]
        except OSError:
            return ""

    def record(self, path: str, mask: Callable[[str], str] = str, limit: int = FILE_LIMIT) -> str:
        """Record a file, masked, and return the masked text."""
        if path not in self.files:
            # What stays if the read never returns, as on a dead network file system.
            self.files[path] = {"error": f"Reading {path} did not finish."}
            self.files[path] = self._entry(path, mask, limit)
        return str(self.files[path].get("text", ""))

    def record_all(self, patterns: Sequence[str], mask: Callable[[str], str] = str, limit: int = FILE_LIMIT) -> str:
        """The programs that read a folder of files skip the folders in it."""
        paths = (path for path in self.glob(*patterns) if not os.path.isdir(self.root + path))
        return "\n".join(self.record(path, mask, limit) for path in paths)

    def _entry(self, path: str, mask: Callable[[str], str], limit: int) -> File:
        try:
            text, changed = self.read(path, limit)
            # Some programs end a line there and some do not, so the mask could not tell what is on which line.
            if re.search(r"\r[^\S\r\n]*\S", text):
                raise ValueError("a line ends in a carriage return alone; save it with Unix line endings")
            entry: File = {"text": mask(text), "guard": guard(text), "changed": changed, "real": self.real(path)}
        except (FileNotFoundError, NotADirectoryError):
            return {"missing": True}
        except (OSError, ValueError) as error:
            return {"error": f"{path} cannot be read: {getattr(error, 'strerror', None) or error}."}
        # The mask hides such bytes, and some programs refuse them even in a comment.
        stray = re.search("[\udc80-\udcff]", text)
        return {**entry, "not_utf8": text.count("\n", 0, stray.start()) + 1} if stray else entry

    def read(self, path: str, limit: int = TABLE_LIMIT) -> tuple[str, float]:
        """Unmasked text and its time of change. Raises OSError."""
        status = os.stat(self.root + path)
        if os.path.samestat(status, os.stat(os.devnull)):
            return "", 0
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is not a regular file")
        data = bytearray()
        with open(self.root + path, "rb", buffering=0) as stream:
            # In pieces: /proc/sys refuses one large read.
            while len(data) <= limit and (piece := stream.read(1 << 16)):
                data += piece
        if len(data) > limit:
            raise OSError(f"it is larger than the limit of {_size(limit)}")
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise OSError("it is saved as UTF-16; save it as UTF-8")
        return decode(data), status.st_mtime

    def run(self, argv: Sequence[str]) -> Outcome:
        """Ends by the deadline, so that no command outlives the audit."""
        left = round(self.deadline - time.monotonic() - 0.5, 1)
        return run(argv, max(0, min(round(self._command_seconds), left)), limit=OUTPUT_LIMIT)

    def command(self, name: str, argv: Sequence[str], mask: Callable[[str], str] = str) -> str:
        outcome = self.run(argv)
        if outcome.out.count("\n") > LINE_LIMIT:
            self.commands[name] = {"error": f"`{name}` printed more than the limit of {LINE_LIMIT:,} lines."}
        elif outcome.status == 0 and "-j" in argv and outcome.out.lstrip()[:1] not in ("", "["):
            self.commands[name] = {"error": f"`{name}` cannot be read: this {argv[0]} is too old to print JSON."}
        elif outcome.status == 0:
            self.commands[name] = {"out": mask(outcome.out)}
        else:
            said = outcome.error[:300].rstrip(".") or str(outcome.status)
            for pattern, package in _PACKAGES.items():
                if outcome.status == _NOT_INSTALLED and re.fullmatch(pattern, argv[0]):
                    said += f". Install the package {package} on this host"
            self.commands[name] = {"error": f"`{name}` failed: {said}."}
        return self.commands[name].get("out", "")
