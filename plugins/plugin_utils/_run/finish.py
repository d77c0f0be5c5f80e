"""End a run: write the reports, print one, and decide each host's exit status."""

import json
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from .._diagnosis import Diagnosis
from .._plan.format import Repair
from .._report import document, explanations, folder, junit, markdown, metrics, page, plan_view, terminal
from .._report.causes import FAILING
from .._report.format import Report
from .._report.screen import Screen, is_quiet
from .._report.text import one_line
from .._snapshot import Absence
from . import baseline, metrics_file, rollout, saved
from .records import Origin, Progress, State, Verdict, failing
from .workspace import Workspace

# Python indents JSON slowly, and nobody reads a larger report by eye.
_INDENTED_HOSTS = 100
# From a playbook's name and more arguments, the command to type next.
Again = Callable[..., str]


def verdicts(diagnosis: Diagnosis, previewing: bool, stop: list[str], expects_nodes: bool) -> dict[str, Verdict]:
    """Ansible's exit status follows from these: 4 if a host is unreachable, 2 if one failed."""
    fleet = diagnosis.fleet
    found: dict[str, Verdict] = {}
    audited = [name for name, host in fleet.hosts.items() if not isinstance(host, Absence)]
    spokesmen = {cluster.name: cluster.speaker.name for cluster in fleet.clusters}

    def fail(host: str | None, cluster: str | None, message: str) -> None:
        for name in filter(None, [host or spokesmen.get(cluster or "") or next(iter(audited or fleet.hosts), None)]):
            found.setdefault(name, failing(one_line(message)))

    for name, host in fleet.unheard.items():
        if host.status == "unreachable":
            found[name] = failing("Not audited; see the report above.", is_unreachable=True)
    if stop:
        fail(None, None, "The repair stopped; see the report above.")
    if expects_nodes and audited and not fleet.clusters:
        fail(None, None, "No host in the inventory is a Kubernetes node.")
    for finding in diagnosis.active:
        if finding.severity in FAILING[fleet.options.fail_on] and not previewing:
            fail(finding.host, finding.cluster, f"{finding.check}; see the report above.")
    for gap in diagnosis.not_checked:
        if gap.counts and fleet.options.fail_on != "never" and not (previewing and gap.check):
            fail(gap.host, gap.cluster, "The audit is incomplete; see the report above.")
    # Beside a cause, what is left unproved on other hosts is most often its consequence.
    for need in () if found or previewing or fleet.options.fail_on == "never" else diagnosis.needs:
        if need.state in ("failed", "unproved") and not (need.cause or need.is_excused):
            fail(need.host, None, f"The need {need.kind} is {need.state}; see the report above.")
    return found


def _next_steps(screen: Screen, report: Report, state: State, progress: Progress, location: Path, again: Again) -> None:
    screen.gap()
    automatic = any(f["fix"]["kind"] == "automatic" and not f["waived"] for f in report["findings"])
    has_plan = any(repair["outcome"] == "planned" for repair in report["repairs"])
    if state["mode"] == "remediate" and state["check_mode"] and has_plan:
        command = again("remediate", "-e", f"podnet_plan={location / 'plan.json'}")
        screen.say(command, label="Apply", wrap=False)
    elif state["mode"] == "audit" and automatic:
        screen.say(again("plan"), label="Next", wrap=False)
    if progress.get("changed"):
        screen.say(state["run"], label="Run")
        screen.say(again("rollback", "-e", f"podnet_run={state['run']}"), label="Undo", wrap=False)
    screen.say(str(location / "report.html"), label="Report", wrap=False)


def _statistics(report: Report) -> dict[str, object]:
    """For AWX, which may hand these to a later job as variables, and would template them there."""
    fields = ("id", "check", "severity", "host", "summary")
    active = [finding for finding in report["findings"] if not finding["waived"]]
    findings = [{key: f.get(key) and one_line(str(f.get(key))).replace("{", "{ ") for key in fields} for f in active]
    counts = {**dict.fromkeys(("error", "warning", "info"), 0), **Counter(finding["severity"] for finding in active)}
    data = {"podnet_status": report["status"], "podnet_counts": counts, "podnet_findings": findings}
    return {"data": data, "per_host": False, "aggregate": False}


def _report(work: Workspace, diagnosis: Diagnosis, repairs: list[Repair]) -> Report:
    state = work.state.read()
    report = document.build(state["run"], diagnosis, repairs)
    if audit_run := state.get("audit_run"):
        report["audit_run"] = audit_run
    if stop := (work.progress.get() or Progress()).get("stop"):
        report["stopped"] = stop
    if before := work.before.get():
        report["before"] = before
        report["explanations"] |= explanations.of(finding["check"] for finding in before["findings"])
    if changes := baseline.since(work, diagnosis, report):
        report["baseline"] = changes
    return report


def _overall(by_host: dict[str, Verdict]) -> Verdict:
    """One verdict that gives Ansible the same exit status as all of them would."""
    return max(by_host.values(), key=lambda verdict: "unreachable" in verdict, default=Verdict())


def _draw(screen: Screen, work: Workspace, report: Report, again: Again) -> None:
    state, plan, progress = work.state.read(), work.plan.get(), work.progress.get() or Progress()
    terminal.draw(screen, report)
    if plan and state["check_mode"]:
        screen.gap()
        plan_view.draw_plan(screen, plan)
    else:
        plan_view.draw_outcomes(screen, report["repairs"], progress.get("stop", []))
    location = Path(state["report_dir"])
    shown = location.relative_to(os.getcwd()) if location.is_relative_to(os.getcwd()) else location
    _next_steps(screen, report, state, progress, shown, again)
    # A long report's first line has scrolled away.
    if report["findings"] or report["status"] != "healthy":
        screen.gap()
        terminal.draw_verdict(screen, report)


def files_of(report: Report) -> dict[str, str]:
    return {
        "report.json": json.dumps(report, indent=1 if len(report["hosts"]) <= _INDENTED_HOSTS else None) + "\n",
        "report.html": page.render(report),
        "report.md": markdown.render(report),
        "junit.xml": junit.render(report),
        "metrics.prom": metrics.render(report),
    }


def finish(work: Workspace, diagnosis: Diagnosis, screen: Screen, again: Again) -> dict[str, object]:
    state, plan, progress = work.state.read(), work.plan.get(), work.progress.get() or Progress()
    repairs = rollout.repairs(work)
    report = _report(work, diagnosis, repairs)
    previewing = bool(plan and state["check_mode"])
    files = files_of(report)
    if plan and previewing:
        origin = Origin(run=state["run"], variables=state["variables"], host_variables=state["host_variables"])
        files["plan.json"] = json.dumps({**plan, **origin}, indent=1) + "\n"

    location = Path(state["report_dir"])
    by_host = verdicts(diagnosis, previewing, progress.get("stop", []), state["expects_nodes"])
    is_all_well = report["status"] == "healthy" and not (by_host or repairs)
    if not (is_quiet() and is_all_well):
        _draw(screen, work, report, again)
    if state["mode"] == "diagnose":
        work.verdict.write(_overall(by_host))
    else:
        for host, verdict in by_host.items():
            work.verdicts[host].write(verdict)
        saved.stamp(work, diagnosis.fleet)
    folder.publish(location, files, work.snapshots.folder)
    if state.get("metrics_file"):
        metrics_file.write(state["metrics_file"], report)
    return {"status": report["status"], "ansible_stats": _statistics(report)}
