"""What differs between the baseline and now."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ...module_utils._mask import MASK
from .._core import grouped
from .._report import format as shown
from .._report.text import changed_lines
from .facts import Facts

# Each boot has its own id, and hosts that were all rebooted should share one line.
_REBOOT = ("rebooted", "changed", ())
_LINES = 200
Difference = tuple[str, str, tuple[str, ...]]


def _may_be_same(one: str, other: str) -> bool:
    # A masked line of nested YAML starts with a #.
    pairs = zip(*(line.replace("#" + MASK, MASK * 2) for line in (one, other)), strict=True)
    return all(a == b or (MASK in (a, b) and not (a + b).strip(MASK).isspace()) for a, b in pairs)


def _masked_alike(was: str, now: str) -> str:
    """The earlier text, masked as today's is. Another release's mask is no change, and may show a secret."""
    if MASK not in was and MASK not in now:
        return was
    old, new = was.split("\n"), now.split("\n")
    by_length = grouped((len(line), line) for line in sorted(set(new) - set(old)))
    pairs = ((line, twin) for line in set(old) - set(new) for twin in by_length.get(len(line), ())[:_LINES])
    twins = {line: twin for line, twin in pairs if _may_be_same(line, twin)}
    return "\n".join(twins.get(line, line) for line in old)


def _differences(before: Facts, after: Facts) -> Iterator[Difference]:
    for area, new in after.items():
        old = before.get(area)
        if old is None or new is None or old == new:
            continue
        for subject in dict.fromkeys((*new, *old)):
            was, now = old.get(subject, ""), new.get(subject, "")
            if was is None or now is None or was == now:
                continue
            was = _masked_alike(was, now)
            if was == now:
                continue
            kind = "added" if subject not in old else "removed" if subject not in new else "changed"
            yield _REBOOT if subject == "boot id" else (subject, kind, tuple(changed_lines(was, now, 0, _LINES)))


class Changes:
    """The same change on many hosts is one entry. Those that a finding cites as its evidence come first."""

    def __init__(self, findings: Sequence[shown.Finding]) -> None:
        self._findings = grouped((finding["host"], finding) for finding in findings)
        self._ranks: dict[str, int] = {}
        for finding in findings:
            self._ranks.setdefault(finding["id"], len(self._ranks))
        self._entries: dict[Difference, shown.Difference] = {}

    def _cited_by(self, host: str | None, subject: str) -> Iterator[str]:
        whole = re.compile(rf"(?<![\w./-]){re.escape(subject)}(?![\w/-]|\.\w)")
        for finding in self._findings.get(host, ()):
            if any(whole.search(item["source"]) or whole.match(item["text"]) for item in finding["evidence"]):
                yield finding["id"]

    def add(self, host: str | None, before: Facts, after: Facts) -> None:
        for difference in _differences(before, after):
            subject, kind, lines = difference
            entry = self._entries.setdefault(
                difference, {"subject": subject, "kind": kind, "lines": list(lines), "hosts": [], "cited_by": []}
            )
            entry["hosts"] += [host] if host else []
            entry["cited_by"] += self._cited_by(host, subject)

    def listed(self) -> list[shown.Difference]:
        last = len(self._ranks)
        return sorted(self._entries.values(), key=lambda e: min((self._ranks[f] for f in e["cited_by"]), default=last))


def findings(earlier: Sequence[str], report: shown.Report) -> tuple[list[str], list[str]]:
    """The new ones, and those that are gone. One whose check or host was not examined this time stays."""
    now, before = {finding["id"]: None for finding in report["findings"]}, set(earlier)
    gaps = {(gap["check"], gap["host"]) for gap in report["not_checked"]}

    def was_examined(finding: str) -> bool:
        check, _, place = finding.partition(":")
        is_there = place in report["clusters"] or report["hosts"].get(place, {}).get("status") == "audited"
        return is_there and gaps.isdisjoint({(check, place), (check, None)})

    gone = [name for name in dict.fromkeys(earlier) if name not in now and was_examined(name)]
    return [name for name in now if name not in before], gone


def paths(probes: Iterable[shown.Probe], result: str) -> list[str]:
    """Name each probe so that it is the same in another run, where the pods have other addresses."""
    return [
        "\t".join((row["from"], row["kind"], row.get("name") or row.get("peer") or row["to"], row["to"].split("/")[-1]))
        for row in probes
        if row["result"] == result
    ]
