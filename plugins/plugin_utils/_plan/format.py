"""plan.json."""

from typing import TypedDict

from ...module_utils._orders import Step
from .._core.findings import EffectRecord, Severity

FORMAT = 1


class Wave(TypedDict):
    kind: str
    hosts: dict[str, list[Step]]
    verify: bool


class Outcome(TypedDict):
    """As much of a repair as a report has."""

    check: str
    host: str | None
    outcome: str
    summary: str
    reason: str
    note: str
    side_effects: list[EffectRecord] | None


class Repair(Outcome):
    finding: str
    severity: Severity
    waits_for_reboot: bool
    finishes_later: bool


class Plan(TypedDict, total=False):
    format: int
    repairs: list[Repair]
    waves: list[Wave]
    blockers: list[str]  # the findings that keep a declared state out of reach
