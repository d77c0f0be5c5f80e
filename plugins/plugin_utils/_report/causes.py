"""What every report says of the findings, whatever its format."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from .._core import count, grouped, some
from .._plan.format import Outcome
from .format import Audit, Baseline, Difference, Finding, Fix, Report

# The severities that fail a run, by podnet_fail_on.
FAILING = {"error": ("error",), "warning": ("error", "warning"), "never": ()}
_EFFECTS = 8


@dataclass(frozen=True)
class Cause:
    """Findings that say the same of one or more hosts."""

    number: int
    findings: list[Finding]
    failed_probes: int

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def hosts(self) -> list[str]:
        return [finding["host"] for finding in self.findings if finding["host"]]

    @property
    def sentence(self) -> str:
        summary, hosts = str(self.first["summary"]), self.hosts
        return f"Each of {len(hosts)} hosts{summary.removeprefix(hosts[0])}" if len(hosts) > 1 else summary

    def variants(self) -> list[list[Finding]]:
        """Its findings, together where the proof and the repair are the same too."""
        alike: dict[str, list[Finding]] = {}
        for finding in self.findings:
            changes = [(change["summary"], change["diff"]) for change in finding["fix"]["changes"]]
            key = repr((finding["evidence"], finding["confirm"], {**finding["fix"], "changes": changes}))
            alike.setdefault(key, []).append(finding)
        return list(alike.values())


def side_effects(fix: Fix | Outcome) -> str:
    """Of a finding's fix, or of a plan's repair. Nothing if it touches no rule, route or sysctl."""
    effects = fix.get("side_effects")
    if not effects:
        return "" if effects is None else "Side effects: no other traffic opens or closes."
    more = len(effects) - _EFFECTS
    listed = "; ".join(effect["summary"] for effect in effects[:_EFFECTS])
    return f"Side effects: it {listed}{f'; and {more} more, listed in report.json' if more > 0 else ''}."


def causes(report: Audit) -> list[Cause]:
    """Most damaging first."""
    groups: dict[tuple[object, ...], list[Finding]] = {}
    for f in report["findings"]:
        what = f["summary"].removeprefix(f["host"] or "")
        # One block states one fix, so hosts share a block only if the same would be done to each.
        fix = f["fix"]["kind"], f["fix"]["summary"], side_effects(f["fix"])
        groups.setdefault((f["check"], f["cluster"], f["severity"], repr(f.get("waiver")), what, fix), []).append(f)
    symptoms = Counter(row["cause"] for row in report["probes"])
    return [
        # A cluster's findings of one check share an id, so the first of them is credited with the probes.
        Cause(number, group, sum(symptoms.pop(finding["id"], 0) for finding in group))
        for number, group in enumerate(groups.values(), 1)
    ]


def first_of_each_check(found: Iterable[Cause], limit: int) -> tuple[list[Cause], Counter[str]]:
    """The causes to spell out, and how many of each check that leaves."""
    shown, seen, left = [], Counter[str](), Counter[str]()
    for cause in found:
        check = cause.first["check"]
        seen[check] += 1
        if seen[check] <= limit:
            shown.append(cause)
        else:
            left[check] += 1
    return shown, left


def verdict(report: Report) -> str:
    """Nothing where no node was seen: a machine that is not one is not "healthy"."""
    if report["status"] == "healthy" and not report["clusters"]:
        return ""
    return str(report["status"]).replace("-", " ")


def headline(report: Report) -> str:
    nodes = [host for host in report["hosts"].values() if host["cluster"]]
    if not nodes:
        outsiders = [name for name, host in report["hosts"].items() if host["status"] == "audited"]
        return f"{some(outsiders)}: not a Kubernetes node." if outsiders else "No host could be audited."
    active = sum(cause.first["severity"] != "info" and not cause.first["waived"] for cause in causes(report))
    waived = any(finding["waived"] for finding in report["findings"])
    found = count(active, "cause") if active else "No fault that is not waived" if waived else "No fault"
    if not active and (failed := {need["kind"] for need in report["needs"] if need["state"] == "failed"}):
        found = f"{count(len(failed), 'failed need')}, whose cause is waived or not selected,"
    kinds = sorted({str(host["installer"]) for host in nodes}) + sorted({c["cni"] for c in report["clusters"].values()})
    clusters = f" in {len(report['clusters'])} clusters" if len(report["clusters"]) > 1 else ""
    return f"{found} found on {count(len(nodes), 'node')}{clusters} ({', '.join(kinds)})."


def probe_tally(report: Audit) -> str:
    tally = Counter(row["result"] for row in report["probes"])
    return ", ".join(f"{tally[result]} {result}" for result in ("ok", "failed", "unknown") if tally[result])


def unknowns(report: Audit) -> Counter[str]:
    """How many probes have no verdict, for each reason."""
    return Counter(row["reason"] for row in report["probes"] if row["result"] == "unknown")


def waiver_note(finding: Finding) -> str:
    waiver = finding.get("waiver")
    return f"Waived{' until ' + waiver['expires'] if waiver['expires'] else ''}: {waiver['reason']}" if waiver else ""


@dataclass(frozen=True)
class Gap:
    """What was not checked for one reason."""

    reason: str
    checks: list[str]
    hosts: list[str]
    commands: list[str]
    counts: bool

    @property
    def subject(self) -> str:
        return " on ".join(some(names) for names in (self.checks, self.hosts) if names)


def gaps(report: Report) -> list[Gap]:
    by_reason = grouped((entry["reason"], entry) for entry in report["not_checked"])
    found = []
    for reason, entries in by_reason.items():
        checks = list(dict.fromkeys(entry["check"] for entry in entries if entry["check"]))
        hosts = list(dict.fromkeys(entry["host"] for entry in entries if entry["host"]))
        commands = dict.fromkeys(filter(None, (report["hosts"][host].get("next") for host in hosts)))
        found.append(Gap(reason, checks, hosts, list(commands)[:6], not all(e["left_out"] for e in entries)))
    return found


def baseline_title(baseline: Baseline) -> str:
    worked = baseline["status"] in ("healthy", "at-risk")
    return "What changed since it last worked" if worked else "What changed since the baseline"


def baseline_summary(baseline: Baseline) -> str:
    parts = [count(len(baseline["changes"]), "difference") if baseline["changes"] else "no difference"]
    for number, noun, rest in (
        (len(baseline["new_findings"]), "new finding", ""),
        (len(baseline["gone_findings"]), "finding", " gone"),
        (baseline["newly_failing"], "probe", " newly failing"),
        (len(baseline["not_compared"]), "host", " not compared"),
    ):
        parts += [count(number, noun) + rest] if number else []
    earlier = f"Run {baseline['run']}" if baseline["run"] else "The baseline"
    return f"{earlier} was {baseline['status'].replace('-', ' ')}. Since then: {', '.join(parts)}."


def change_title(change: Difference) -> str:
    kind = {"added": " (new)", "removed": " (gone)"}.get(change["kind"], "")
    return f"{some(change['hosts']) or 'cluster'}: {change['subject']}{kind}"
