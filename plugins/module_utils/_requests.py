"""What the controller can ask of a node during a repair or a rollback."""

from __future__ import annotations

from . import _deadman, _journal, _lock, _transaction
from ._orders import Answer, Entry, Request
from ._steps.base import StepError

_REFRESH_WAVE = -1


def _public(entry: Entry) -> Entry:
    shown = entry.copy()
    del shown["undo"]
    return shown


def _history(run: str | None) -> Answer:
    """The runs that this node knows, and what is left to undo of one. File contents stay here."""
    runs = _journal.run_ids()
    chosen = run or (runs[-1] if runs else None)
    journal = _journal.Journal(chosen) if chosen else None
    with open("/proc/sys/kernel/random/boot_id", encoding="ascii") as stream:
        boot_id = stream.read().strip()
    return {
        "runs": runs,
        "run": chosen,
        "limited_to": journal.limited_to if journal else None,
        "entries": [_public(entry) for entry in journal.outstanding()] if journal else [],
        "lock": _lock.peek_lock(),
        "boot_id": boot_id,
    }


def _serve(request: Request) -> Answer:
    action, holder = request["action"], request["holder"]
    # Before waiting for the visit, so that a second run is told at once, and leaves at once.
    if action != "release":
        _lock.check(holder, request.get("dead_run", ""))
    elif _lock.peek_lock().get("run", holder["run"]) != holder["run"]:
        return {}
    with _lock.visit():
        if action == "release":
            _lock.release(holder)
            return {}
        _lock.claim(holder, request.get("dead_run", ""))
        # Any request that arrives shows that the controller can still reach this node.
        _lock.disarm()
        if action == "apply":
            if any(step.get("cuts") for step in request["steps"]):
                _deadman.arm(holder["run"], request["wave"])
            return _transaction.apply(holder["run"], request["wave"], request["steps"], request.get("limited_to"))
        if action == "undo":
            # A wave that has just failed is known to do harm, so as much of it goes as can.
            return _transaction.undo(request["run"], request.get("wave"), whole=request["run"] != holder["run"])
        if action == "refresh":
            # Part of an undo, so it leaves no run of its own, and nothing outstanding in this one.
            outcome = _transaction.apply(request["run"], _REFRESH_WAVE, request["steps"])
            return {**outcome, "problems": _transaction.undo(request["run"], _REFRESH_WAVE)["problems"]}
        if action == "confirm":
            entries = _journal.Journal(holder["run"]).entries
            return {"undone": any(e["wave"] == request["wave"] and e["state"] == "undone" for e in entries)}
        return {}


def serve(request: Request) -> Answer:
    try:
        return _history(request.get("run")) if request["action"] == "history" else _serve(request)
    except (_lock.Locked, _journal.JournalError, StepError, OSError) as error:
        return {"error": _transaction.explain(error)}
