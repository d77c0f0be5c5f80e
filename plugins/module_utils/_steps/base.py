"""What every kind of step has in common.

A kind is a function from a step's arguments to a `Change`, or to None when there is nothing to do. It only reads;
`Change.make` acts. The steps that undo a change are steps too, so they can be journalled before it is made.
"""

from __future__ import annotations

import time
from typing import Any, Callable, NamedTuple, Sequence

from .._orders import Step
from .._run import run


class StepError(Exception):
    pass


class Untouched(StepError):
    """A change was refused whole, so there is nothing of it to undo."""


class ServiceDown(StepError):
    """A restart left a service worse off, as it well might on the next host."""


class Change(NamedTuple):
    make: Callable[[], object]
    undo: list[Step]


def undo_step(kind: str, last: bool = False, **args: Any) -> Step:
    return {"kind": kind, "args": args, "last": last}


def must(argv: Sequence[str], timeout: float = 30, stdin: str = "") -> str:
    outcome = run(argv, timeout, stdin)
    if outcome.status:
        detail = " ".join((outcome.error or outcome.out).splitlines()[-3:])
        raise StepError(f"`{' '.join(argv)}` failed: {detail}")
    return outcome.out


def wait_for(condition: Callable[[], object], seconds: float, pause: float = 0.25) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True
