"""The needs of a report, in few lines however large the fleet is."""

from collections import Counter
from dataclasses import dataclass

from .._core import some
from .format import Audit, Need

STATES = ("failed", "unproved", "not-needed", "proved")


@dataclass(frozen=True)
class Group:
    """One need, on the nodes where it ended alike."""

    needs: list[Need]

    @property
    def first(self) -> Need:
        return self.needs[0]

    @property
    def hosts(self) -> list[str]:
        return [need["host"] for need in self.needs]

    @property
    def title(self) -> str:
        return f"{self.first['kind']} on {some(self.hosts)}"

    @property
    def why(self) -> str:
        first, parts = self.first, [self.first["reason"] or ""]
        if first["state"] == "failed":
            causes = list(dict.fromkeys(need["cause"] for need in self.needs if need["cause"]))
            suspects = list(dict.fromkeys(name for need in self.needs for name in need["suspects"]))
            parts += [f"Cause: {some(causes, 3)}." if causes else "No check that was selected names the cause."]
            parts += [f"Suspected, without proof: {some(suspects, 3)}."] if suspects else []
        return " ".join(parts)


def groups(report: Audit, *states: str) -> list[Group]:
    """The worst first."""
    alike: dict[tuple[object, ...], Group] = {}
    for need in sorted(report["needs"], key=lambda need: STATES.index(need["state"])):
        if need["state"] in (states or STATES):
            # A failure's reason names its own node's probe, so the check that found the cause tells them apart.
            why = (need["cause"] or "").partition(":")[0] if need["state"] == "failed" else need["reason"]
            alike.setdefault((need["kind"], need["state"], why, need["excused"]), Group([])).needs.append(need)
    return list(alike.values())


def tally(report: Audit) -> str:
    counts = Counter(need["state"] for need in report["needs"])
    return ", ".join(f"{counts[state]} {state.replace('-', ' ')}" for state in STATES if counts[state])
