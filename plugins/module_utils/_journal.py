"""The node's record of what each run changed, and of the steps that undo it."""

from __future__ import annotations

import glob
import json
import os
import re

from . import _atomic
from ._orders import Entry

FORMAT = 1
FOLDER = "/var/lib/podnet/journal"
KEPT_RUNS = 20


class JournalError(Exception):
    pass


def run_ids() -> list[str]:
    return sorted(os.path.basename(path)[:-5] for path in glob.glob(FOLDER + "/*.json"))


class Journal:
    """Entries are `begun` (synced before the change), then `done`, then perhaps `undone`."""

    def __init__(self, run: str) -> None:
        if not re.fullmatch(r"[\w-]+", run):
            raise JournalError(f"{run!r} is not a run id.")
        self.run = run
        self.path = f"{FOLDER}/{run}.json"
        self.entries: list[Entry] = []
        # The only hosts that the run looked at, if it did not look at the whole fleet.
        self.limited_to: list[str] | None = None
        try:
            with open(self.path, encoding="utf-8") as stream:
                document = json.load(stream)
            if document["format"] > FORMAT:
                raise JournalError(f"{self.path} was written by a newer release; use that one to roll it back.")
            self.entries, self.limited_to = document["entries"], document.get("limited_to")
            if not all({"state", "wave", "undo"} <= set(entry) for entry in self.entries):
                raise ValueError("an entry does not say how to undo it")
        except FileNotFoundError:
            pass
        except (ValueError, KeyError, TypeError):
            raise JournalError(f"{self.path} is damaged.") from None

    def save(self) -> None:
        os.makedirs(FOLDER, mode=0o700, exist_ok=True)
        document = {"format": FORMAT, "run": self.run, "limited_to": self.limited_to, "entries": self.entries}
        _atomic.write(self.path, json.dumps(document, indent=1).encode(), 0o600)
        for old in run_ids()[:-KEPT_RUNS]:
            if old != self.run:
                os.unlink(f"{FOLDER}/{old}.json")

    def outstanding(self, wave: int | None = None) -> list[Entry]:
        """What an undo would visit, newest first."""
        return [e for e in reversed(self.entries) if e["state"] != "undone" and wave in (None, e["wave"])]
