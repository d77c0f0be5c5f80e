"""The report as printed: the verdict, then the causes, then what was not checked."""

from .._core import ProbeKind, count, some
from . import causes, needs
from .causes import Cause
from .format import Report
from .screen import Screen
from .text import is_sentence, on_hosts

COLOURS = {
    "broken": "bright red",
    "error": "bright red",
    "incomplete": "yellow",
    "at-risk": "yellow",
    "warning": "yellow",
    "healthy": "green",
    "info": "cyan",
}
_TRIES_FOR_A_RATE = 17
_EVIDENCE_LINES = 4
_CAUSES_OF_A_CHECK = 5
_NEED_GROUPS = 8
_CHANGES = 8
_CHANGED_LINES = 3


def _short(text: str, limit: int = 160) -> str:
    return text if len(text) < limit else text[: limit - 3] + "..."


def _cause(screen: Screen, cause: Cause) -> None:
    first, fix, hosts = cause.first, cause.first["fix"], cause.hosts
    screen.gap()
    screen.say(
        on_hosts(first["check"], hosts) + (" (waived)" if first["waived"] else ""),
        label=first["severity"].upper(),
        colour=COLOURS[first["severity"]],
    )
    screen.say(cause.sentence, 9)
    screen.say(causes.waiver_note(first), 9)
    for index, item in enumerate(first["evidence"][:_EVIDENCE_LINES]):
        label = "" if index else "Proof"
        example = f" (on {first['host']})" if len(hosts) > 1 and not index else ""
        screen.say(f"{item['source']}: {_short(item['text'])}{example}", 0 if label else 9, label)
    if cause.failed_probes:
        screen.say(f"It explains {count(cause.failed_probes, 'failed probe')}.", 9)
    screen.say(first["confirm"], label="Confirm", wrap=False)
    allow = f": -e podnet_allow={first['check']}" if fix["kind"] == "opt-in" else ""
    screen.say(f"{fix['summary']} ({fix['kind']}{allow})", label="Fix")
    for line in dict.fromkeys(line for finding in cause.findings[:8] for line in finding["fix"]["instructions"]):
        screen.say(line, 11, wrap=is_sentence(line))
    screen.say(causes.side_effects(fix), 9)
    screen.say(fix["note"], 9)


def _changes(screen: Screen, report: Report) -> None:
    if not (baseline := report.get("baseline")):
        return
    screen.gap()
    screen.say(causes.baseline_title(baseline), colour="cyan")
    screen.say(causes.baseline_summary(baseline), 2)
    for change in baseline["changes"][:_CHANGES]:
        screen.say(causes.change_title(change), 2)
        # Comments are masked, and would crowd out the lines that say something.
        lines = [line for line in change["lines"] if line.startswith(("+", "-")) and any(map(str.isalnum, line))]
        for line in lines[:_CHANGED_LINES]:
            screen.say(_short(f"{line[0]} {line[1:]}", screen.width - 4), 4, wrap=False)
        if len(lines) > _CHANGED_LINES:
            screen.say(f"and {count(len(lines) - _CHANGED_LINES, 'more line')}", 4)
    if len(baseline["changes"]) > _CHANGES:
        screen.say(f"and {len(baseline['changes']) - _CHANGES} more, in the report.", 2)


def _gaps(screen: Screen, report: Report) -> None:
    if report["not_checked"]:
        screen.gap()
        screen.say("Not checked", colour="yellow")
    for gap in causes.gaps(report):
        screen.say(f"{gap.subject}: {gap.reason}" if gap.subject else gap.reason, 2)
        for command in gap.commands:
            screen.say(command, 4, wrap=False)


def _needs(screen: Screen, report: Report) -> None:
    if not report["needs"]:
        return
    screen.gap()
    screen.say(needs.tally(report) + ".", label="Needs")
    # A cause above has shown its proof already.
    unsettled = needs.groups(report, "failed", "unproved")
    explained = [group for group in unsettled if group.first["cause"] and not group.first["suspects"]]
    if explained:
        screen.say(f"Failed: {'; '.join(group.title for group in explained[:_NEED_GROUPS])}.", 9)
    said = {gap["reason"] for gap in report["not_checked"]}
    unchecked = [group for group in unsettled if group.first["state"] == "unproved" and group.first["reason"] in said]
    if unchecked:
        titles = "; ".join(group.title for group in unchecked[:_NEED_GROUPS])
        screen.say(f"Unproved, for the reasons above: {titles}.", 9)
    others = [group for group in unsettled if group not in (*explained, *unchecked)]
    for group in others[:_NEED_GROUPS]:
        screen.say(f"{group.first['state'].capitalize()}: {group.title}: {group.why}", 9)
    if max(len(explained), len(unchecked), len(others)) > _NEED_GROUPS:
        screen.say("The report has more.", 9)


def _probes(screen: Screen, report: Report) -> None:
    rows = report["probes"]
    if not rows:
        return
    screen.say(causes.probe_tally(report) + ".", label="Probes")
    for reason, number in causes.unknowns(report).most_common(1 if report["status"] == "broken" else 3):
        screen.say(f"{number} unknown: {reason}", 9)
    # Beside a cause, a rate from one round's few tries is only noise.
    least = _TRIES_FOR_A_RATE if report["status"] == "broken" else 0
    lossy = sorted(
        (row for row in rows if 0 < row["lost"] < row["sent"] >= least), key=lambda row: -row["lost"] / row["sent"]
    )
    for row in lossy[:3]:
        line = f"{row['from']} lost {row['lost']} of {row['sent']} ({row['lost'] / row['sent']:.0%}) to {row['to']}."
        screen.say(line, 9)
    if podless := sorted({row["from"] for row in rows if row["kind"] == ProbeKind.DNS_SERVICE and not row["pod"]}):
        screen.say(f"{some(podless)} had no pod to probe from, and probed from the host.", 9)
    if report["status"] == "healthy" and not any(row["kind"] == ProbeKind.DNS_NAME for row in rows):
        screen.say("To test a name the way that pods ask for it, audit with -e podnet_probe_names=NAME.", 9)


def draw_verdict(screen: Screen, report: Report) -> None:
    verdict = causes.verdict(report).upper()
    line = f"podnet.doctor: {verdict + '. ' if verdict else ''}{causes.headline(report)}"
    screen.say(line, colour=COLOURS[report["status"]])


def draw(screen: Screen, report: Report) -> None:
    draw_verdict(screen, report)
    if "audit_run" in report:
        screen.say(f"From the snapshots of run {report['audit_run']}.")
    shown, left = causes.first_of_each_check(causes.causes(report), _CAUSES_OF_A_CHECK)
    for cause in shown:
        _cause(screen, cause)
    for check, number in left.items():
        screen.gap()
        screen.say(f"The report has {number} more of {check}.")
    _changes(screen, report)
    _gaps(screen, report)
    _needs(screen, report)
    _probes(screen, report)
