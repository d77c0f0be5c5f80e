"""Apply steps with a journal entry before each, and undo them from that journal."""

from __future__ import annotations

import errno
from typing import Any

from ._journal import Journal
from ._kube_api import ApiError
from ._steps import KINDS
from ._steps.base import Change, Step, StepError, Untouched

_EXPLAINED = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is used up",
    errno.EROFS: "its file system is mounted read-only",
    errno.EPERM: "it, or its folder, is immutable (see lsattr) or otherwise protected",
}
_FAILURES = (StepError, ApiError, OSError)


def explain(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.filename:
        return str(error)
    return f"{error.filename} cannot be written: {_EXPLAINED.get(error.errno or 0, error.strerror)}."


def _begin(journal: Journal, wave: int, step: Step) -> tuple[Change, dict[str, Any]] | None:
    change = KINDS[step["kind"]](step["args"])
    if change is None:
        return None
    notes = {key: step.get(key) for key in ("summary", "diff", "permanent", "checks")}
    journal.entries.append(dict(notes, wave=wave, state="begun", undo=change.undo))
    journal.save()
    return change, journal.entries[-1]


def apply(run: str, wave: int, steps: list[Step]) -> dict[str, Any]:
    """Stops at the first step that fails. Undoing is the caller's decision."""
    journal = Journal(run)
    changed = False
    restarts = {}
    try:
        # Journalled first: if this run dies after an edit, something else may restart the service on the new file.
        for index, step in enumerate(steps):
            if step["kind"] == "restart":
                restarts[index] = _begin(journal, wave, step)
        for index, step in enumerate(steps):
            begun = restarts[index] if index in restarts else _begin(journal, wave, step)
            if begun is None:
                continue
            change, entry = begun
            changed, changed_before = True, changed
            try:
                change.make()
            except Untouched:
                changed = changed_before
                journal.entries.remove(entry)
                journal.save()
                raise
            entry["state"] = "done"
            journal.save()
    except _FAILURES as error:
        return {"changed": changed, "error": explain(error)}
    return {"changed": changed}


def undo(run: str, wave: int | None = None) -> dict[str, Any]:
    """Undo newest first, but restart services last, once their files are back."""
    journal = Journal(run)
    entries = journal.outstanding(wave)
    problems = []
    for entry in sorted(entries, key=lambda e: any(step.get("last") for step in e["undo"])):
        try:
            for step in entry["undo"]:
                change = KINDS[step["kind"]](step["args"])
                if change:
                    change.make()
            entry["state"] = "undone"
            journal.save()
        except _FAILURES as error:
            problems.append(explain(error))
    return {"changed": any(entry["state"] == "undone" for entry in entries), "problems": problems}
