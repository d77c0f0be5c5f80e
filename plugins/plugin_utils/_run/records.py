"""What the stages of a run leave for each other in the workspace."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypedDict

# A run that lacks the controller's libraries must get as far as saying so.
if TYPE_CHECKING:
    from ...module_utils._format import Holder
    from ...module_utils._orders import Answer, Described, Entry, Step
    from ...module_utils._questions import Files
    from .._baseline.facts import Facts
    from .._plan.format import Wave
    from .._plan.verify import Baseline

# Ansible's variables, as the user wrote them.
Values = dict[str, Any]


class Origin(TypedDict, total=False):
    """A stored plan has these too."""

    run: str
    variables: Values
    host_variables: dict[str, Values] | None


class State(Origin, total=False):
    mode: str
    holder: Holder
    hosts: list[str]
    skipped: list[str]
    limited: bool
    expects_nodes: bool
    check_mode: bool
    read_seconds: int
    extra_files: Files
    report_dir: str
    metrics_file: str
    saved_waves: list[Wave]
    holds: list[str]  # the checks that make up a declared state
    scout: str  # the host that a trace reads first
    audit_run: str


class Progress(TypedDict, total=False):
    stop: list[str]
    changed: bool
    outcomes: dict[str, str]  # by finding
    baseline: Baseline
    latest: Baseline  # from here on, of the wave that is open
    attempt: int
    problems: list[str]
    settles_by: float


class Order(TypedDict, total=False):
    run: str
    wave: int
    steps: list[Step]


class Preview(TypedDict):
    steps: list[Described]
    reverse: bool


class Rollback(TypedDict, total=False):
    run: str
    doubt: str
    entries: dict[str, list[Entry]]
    problems: dict[str, list[str]]
    stop: str
    changed: bool
    examined: bool


class Earlier(TypedDict):
    """The run that podnet_baseline names."""

    run: str | None
    status: str
    hosts: list[str]
    absent: dict[str, str]
    findings: list[str]
    working: list[str]
    clusters: list[tuple[list[str], Facts]]


class Verdict(TypedDict, total=False):
    """A task's result that gives a host its part in the exit status."""

    failed: bool
    unreachable: bool
    msg: str


def complaints(answer: Answer) -> list[str]:
    return list(filter(None, [answer.get("error"), *answer.get("problems", ())]))


def failing(message: str, is_unreachable: bool = False) -> Verdict:
    return Verdict(unreachable=True, msg=message) if is_unreachable else Verdict(failed=True, msg=message)
