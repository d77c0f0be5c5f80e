"""What a check returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from .._parse.lines import Line
from .._tracer import Host
from .steps import Step
from .symptoms import Symptom

Severity = Literal["error", "warning", "info"]
FixKind = Literal["automatic", "opt-in", "manual"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


@dataclass(frozen=True)
class Evidence:
    source: str
    text: str


def cite(*lines: Line | None) -> list[Evidence]:
    return [Evidence(line.source, line.text.strip()) for line in lines if line]


_Ends = TypedDict("_Ends", {"from": str, "to": str})


class EffectRecord(_Ends):
    """An `Effect`, as plans and reports store it."""

    change: str
    family: int
    ports: list[str]
    certain: bool
    at_boot: bool
    needs_consent: bool
    summary: str


@dataclass(frozen=True)
class Effect:
    """Traffic other than the cluster's own that a fix opens or closes."""

    change: Literal["opens", "closes"]
    client: str
    server: str
    family: int
    certain: bool
    needs_consent: bool
    # Through the node, with no part of the cluster at either end.
    is_transit: bool
    # Empty if it holds for ports in general.
    ports: tuple[str, ...] = ()
    at_boot: bool = False

    def record(self) -> EffectRecord:
        return {
            "change": self.change,
            "from": self.client,
            "to": self.server,
            "family": self.family,
            "ports": list(self.ports),
            "certain": self.certain,
            "at_boot": self.at_boot,
            "needs_consent": self.needs_consent,
            "summary": str(self),
        }

    def __str__(self) -> str:
        verb = self.change if self.certain else "may " + self.change.removesuffix("s")
        ports = f" on {', '.join(self.ports)}" if self.ports else ""
        when = ", from the next boot" if self.at_boot else ""
        return f"{verb} {self.client} to {self.server}{ports}{' by IPv6' if self.family == 6 else ''}{when}"


@dataclass(frozen=True)
class Fix:
    kind: FixKind
    summary: str
    steps: Sequence[Step] = ()
    # Commands or edits for a person to make.
    instructions: Sequence[str] = ()
    # What keeps the repair through the installer's next run.
    note: str = ""
    needs_reboot: bool = False
    # The finding outlives this node's own steps: it also waits for pods to be replaced.
    finishes_later: bool = False
    # For a fault that waits for a boot: the node as it would come up without the fix.
    next_boot: Host | None = None
    # A variable asks for exactly this, which is consent to its side effects.
    asked_for: bool = False
    # Filled in by the diagnosis. None if the fix touches no rule, route or sysctl.
    effects: Sequence[Effect] | None = None

    def effect_records(self) -> list[EffectRecord] | None:
        return None if self.effects is None else [effect.record() for effect in self.effects]

    @property
    def objections(self) -> list[Effect]:
        return [effect for effect in self.effects or () if effect.needs_consent]


def manual(summary: str, *instructions: str, note: str = "") -> Fix:
    return Fix("manual", summary, instructions=instructions, note=note)


@dataclass(frozen=True)
class Finding:
    """`what` follows the host's name in a sentence, or is a whole sentence for the cluster.

    `explains` names the symptoms and lesser causes that this accounts for. A later check's finding that explains
    nothing more is folded into it, and a failed probe points at the finding that explains its symptom.
    """

    severity: Severity
    what: str
    evidence: Sequence[Evidence]
    confirm: str
    fix: Fix
    explains: Sequence[Symptom] = ()
    host: str | None = None
    check: str = ""
    cluster: str | None = None
    waived: bool = False

    @property
    def id(self) -> str:
        return f"{self.check}:{self.host or self.cluster}"

    @property
    def summary(self) -> str:
        return f"{self.host} {self.what}" if self.host else self.what


@dataclass(frozen=True)
class NotChecked:
    check: str | None
    host: str | None
    reason: str
    cluster: str | None = None
    # False for what the user left out.
    counts: bool = True
