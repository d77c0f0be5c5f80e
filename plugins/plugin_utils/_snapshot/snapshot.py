"""One host's snapshot, and what to say when a part of it is missing."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Mapping
from functools import cached_property
from typing import cast

from ...module_utils._format import File, Platform, Process, Record, Sections
from .._core import Unavailable, grouped

_WILDCARD = re.compile(r"[*?[]")


class _Parts(dict[str, object]):
    """Asking for a part that was not read raises `Unavailable`, with the node's own reason if it gave one."""

    def __init__(self, parts: Mapping[str, object], errors: Mapping[str, str], lacking: str) -> None:
        super().__init__(parts)
        self._errors, self._lacking = errors, lacking

    def __missing__(self, name: str) -> object:
        raise Unavailable(self._errors.get(name, f"The snapshot has no {self._lacking.format(name)}."))


class Snapshot:
    def __init__(self, data: Record) -> None:
        self.data = data
        self.files = data["files"]
        # Indexing raises `Unavailable` for a section that was not read. Use `get` where one can do without it.
        self.sections = cast(Sections, _Parts(data["sections"], data.get("errors", {}), "{} section"))

    @cached_property
    def platform(self) -> Platform:
        """The board and the operating system."""
        section = self.sections["platform"]
        return cast(Platform, _Parts(section, section.get("errors", {}), "{} in its platform section"))

    @cached_property
    def was_cut_short(self) -> bool:
        """Whether the node's time ran out before all was read."""
        failures = (entry.get("error", "") for entry in self.data["commands"].values())
        return any("did not finish within" in reason for reason in (*self.data["errors"].values(), *failures))

    def text(self, path: str) -> str | None:
        """A file's masked text, or None if there is no such file."""
        entry = self.files.get(path, {})
        if "error" in entry:
            raise Unavailable(entry["error"])
        return entry.get("text")

    def paths(self, *patterns: str) -> list[str]:
        """Recorded files, by pattern and then by name. As in a shell, * stops at a slash."""
        found = []
        for pattern in patterns:
            folder = pattern.rpartition("/")[0]
            near = self.files if _WILDCARD.search(folder) else self._by_folder.get(folder)
            for path in sorted(fnmatch.filter(near, pattern)) if near else ():
                if path.count("/") == pattern.count("/") and "missing" not in self.files[path]:
                    found.append(path)
        return found

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        return grouped((path.rpartition("/")[0], path) for path in self.files)

    def real_path(self, path: str) -> str:
        return str(self.files.get(path, {}).get("real", path))

    def changed_after(self, path: str, moment: float) -> bool:
        # A process's start time is only known to a few clock ticks.
        return bool(self.files.get(path, {}).get("changed", 0) > moment + 0.1)

    def with_file(self, path: str, text: str) -> Snapshot:
        """The snapshot as it would be after an edit, to ask whether that edit would work."""
        return Snapshot({**self.data, "files": {**self.files, path: {"text": text, "real": self.real_path(path)}}})

    def without_errors(self) -> Snapshot:
        """With each unreadable file taken as empty."""
        unread = {path: File(text="") for path, entry in self.files.items() if "error" in entry}
        return Snapshot({**self.data, "files": {**self.files, **unread}}) if unread else self

    def command(self, name: str) -> str:
        entry = self.data["commands"].get(name) or {
            "error": self.data["errors"].get("commands", f"`{name}` gave no output in time.")
        }
        if "error" in entry:
            raise Unavailable(entry["error"])
        return str(entry["out"])

    def command_or_none(self, name: str) -> str | None:
        return self.data["commands"].get(name, {}).get("out")

    def require(self, name: str) -> None:
        """For a collector that only records files: if it failed, an absent file proves nothing."""
        if name in self.data["errors"]:
            raise Unavailable(self.data["errors"][name])

    def processes(self, pattern: str) -> list[Process]:
        return [process for process in self.sections["processes"] if re.fullmatch(pattern, process["name"])]

    def is_enabled(self, *units: str) -> bool:
        return any(unit in self.sections["places"]["enabled_units"] for unit in units)
