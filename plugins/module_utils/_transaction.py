"""Apply steps with a journal entry before each, and undo them from that journal."""

from __future__ import annotations

import errno
from typing import Iterator, cast

from ._journal import Journal
from ._kube_api import ApiError
from ._orders import Answer, Entry, Replacement, Step
from ._steps import KINDS
from ._steps.base import Change, ServiceDown, StepError, Untouched
from ._steps.modules import unload_command

_EXPLAINED = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is used up",
    errno.EROFS: "its file system is mounted read-only",
    errno.EPERM: "it, or its folder, is immutable (see lsattr) or otherwise protected",
}
_FAILURES = (StepError, ApiError, OSError)
# These can tell beforehand that they will not go through, whatever the other steps do.
_FORESEEABLE = ("restore_file", "restore_config_map", "restart")


def explain(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.filename:
        return str(error)
    return f"{error.filename} cannot be written: {_EXPLAINED.get(error.errno or 0, error.strerror)}."


def _begin(journal: Journal, wave: int, step: Step) -> tuple[Change, Entry] | None:
    change = KINDS[step["kind"]](step["args"])
    if change is None:
        return None
    notes = Entry(summary=step.get("summary", ""), diff=step.get("diff"), permanent=step.get("permanent", False))
    journal.entries.append(
        {**notes, "checks": step.get("checks", []), "wave": wave, "state": "begun", "undo": change.undo}
    )
    journal.save()
    return change, journal.entries[-1]


def apply(run: str, wave: int, steps: list[Step], limited_to: list[str] | None = None) -> Answer:
    """Stops at the first step that fails. Undoing is the caller's decision."""
    journal = Journal(run)
    journal.limited_to = journal.limited_to or limited_to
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


def _was_done(entry: Entry) -> bool:
    return bool(entry.get("undone_from", entry["state"]) == "done")


def _has_returned(drain: Entry, journal: Journal) -> bool:
    """The run uncordoned the node itself, two waves on. A cordon that is there now is someone else's."""
    return any(entry["wave"] == drain["wave"] + 2 and _was_done(entry) for entry in journal.entries)


def _undo_steps(entry: Entry, journal: Journal) -> Iterator[Step]:
    """Without what would do harm."""
    for step in entry["undo"]:
        argv = step["args"].get("argv", [])
        if argv[:2] == ["modprobe", "-r"]:
            # Journals of the first release hold this.
            if unload := unload_command(argv[2]):
                yield {**step, "args": dict(step["args"], argv=unload)}
        elif step["kind"] != "uncordon" or not _has_returned(entry, journal):
            yield step


def _comes_last(entry: Entry) -> bool:
    return any(step.get("last") for step in entry["undo"])


def _checks(entry: Entry) -> set[str]:
    return set(entry["checks"] or ())


def _blocked_checks(entries: list[Entry], problems: list[str]) -> set[str]:
    """The repairs that could be undone only in part, and those that share a change with one."""
    blocked: set[str] = set()
    for entry in entries:
        try:
            for step in entry["undo"]:
                if step["kind"] in _FORESEEABLE:
                    KINDS[step["kind"]](step["args"])
        except _FAILURES as error:
            blocked |= _checks(entry)
            problems.append(explain(error))
    changes = [_checks(entry) for entry in entries if not _comes_last(entry)]
    while shared := [checks for checks in changes if checks & blocked and checks - blocked]:
        blocked.update(*shared)
    return blocked


def _replacements(undone: list[Entry]) -> list[Replacement]:
    steps = [step for entry in undone for step in entry["undo"]]
    edited = any(step["kind"] == "restore_config_map" for step in steps)
    return [
        {"selector": args["selector"], "older": args["known"], "outage": args.get("outage", False), "edited": edited}
        for args in (step["args"] for step in steps if step["kind"] == "settle_pods")
    ]


def undo(run: str, wave: int | None = None, whole: bool = False) -> Answer:
    """Undo newest first, but restart services last, once their files are back.

    With `whole`, a repair is undone entirely or not at all, so that what is saved and what is live never part.
    """
    journal = Journal(run)
    entries = journal.outstanding(wave)
    problems: list[str] = []
    blocked = _blocked_checks(entries, problems) if whole else set()
    undone, service_down = [], False
    for entry in sorted(entries, key=_comes_last):
        if _checks(entry) and _checks(entry) <= blocked:
            continue
        try:
            for step in _undo_steps(entry, journal):
                change = KINDS[step["kind"]](step["args"])
                if change:
                    change.make()
            # A restart that two repairs share is due again when the other is undone.
            if not _checks(entry) & blocked:
                entry.update({"undone_from": entry["state"], "state": "undone"})
                journal.save()
                undone.append(entry)
        except _FAILURES as error:
            problems.append(explain(error))
            service_down = service_down or isinstance(error, ServiceDown)
    details: Answer = {
        "kept": sorted(blocked),
        "service_down": service_down,
        "permanent": [entry["summary"] for entry in undone if entry["permanent"] and _was_done(entry)],
        "replacements": _replacements(undone),
    }
    return cast(Answer, {"changed": bool(undone), "problems": problems, **{k: v for k, v in details.items() if v}})
