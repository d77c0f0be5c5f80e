"""What a repair asks of a node, and what the node answers. Plans and journals store the steps and the entries."""

from __future__ import annotations

from typing import Any, Dict, TypedDict

from ._format import Holder

# Each kind of step has its own; see `_steps`.
Args = Dict[str, Any]


class Diff(TypedDict):
    name: str
    before: str
    after: str


class Described(TypedDict, total=False):
    summary: str
    diff: Diff | None
    permanent: bool
    checks: list[str]


class Step(Described, total=False):
    kind: str
    args: Args
    cuts: bool  # it could cut the connection
    findings: list[str]
    last: bool  # of an undo: it waits until the files are back


class Entry(Described, total=False):
    wave: int
    state: str
    undone_from: str
    undo: list[Step]


class Replacement(TypedDict, total=False):
    """What the controller needs to tell which pods still run on what has been undone."""

    selector: str
    older: list[str]
    edited: bool  # a ConfigMap was
    outage: bool  # one was consented to
    host: str


class Request(TypedDict, total=False):
    action: str
    holder: Holder
    dead_run: str
    run: str
    wave: int
    steps: list[Step]
    limited_to: list[str] | None


class Answer(TypedDict, total=False):
    error: str
    changed: bool
    undone: bool
    problems: list[str]  # from here on, of an undo
    kept: list[str]
    service_down: bool
    permanent: list[str]
    replacements: list[Replacement]
    runs: list[str]  # from here on, of the history
    run: str | None
    limited_to: list[str] | None
    entries: list[Entry]
    lock: Holder
    boot_id: str
    lost: bool  # from here on, added by the controller when no answer came
    absent: dict[str, str]
