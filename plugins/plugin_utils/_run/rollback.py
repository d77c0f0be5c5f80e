"""Undo one run from the nodes' journals, in the reverse order of its waves."""

from ...module_utils._lock import LEASE_SECONDS
from ...module_utils._orders import Answer
from .._core import Refused, count, grouped, some
from .._diagnosis import Diagnosis
from .._report.screen import Screen
from .._report.terminal import COLOURS
from .._report.text import on_hosts
from . import commands, examine, refresh
from .records import Rollback, complaints, failing
from .workspace import Workspace

Histories = dict[str, Answer]
_FINDINGS_SHOWN = 5


def _histories(work: Workspace) -> Histories:
    return {host: work.history[host].read() for host in work.state.read()["hosts"]}


def _doubt(known: list[str], histories: Histories, skipped: list[str]) -> str:
    """Why the last of these runs may not be the fleet's newest, or nothing."""
    if unread := [host for host, history in histories.items() if "error" in history]:
        return f"the journal of {some(unread)} could not be read"
    if len(known) > 1 and known[-1].partition("-")[0] == known[-2].partition("-")[0]:
        return f"{known[-2]} began in the same second"
    if known and skipped:
        # A run that was itself limited to these hosts is what the same --limit means.
        scopes = [history["limited_to"] for history in histories.values() if history["run"] == known[-1]]
        if not all(scope and set(scope) <= set(histories) for scope in scopes):
            return f"--limit left out {some(skipped)}"
    return ""


def start(work: Workspace) -> dict[str, object]:
    state, histories = work.state.read(), _histories(work)
    known = sorted({run for history in histories.values() for run in history.get("runs", ())})
    named = state["variables"].get("podnet_run")
    if named and named not in known and not any("error" in history for history in histories.values()):
        raise Refused(
            f"podnet_run: no host has a journal of run {named}. "
            + (f"The newest are {', '.join(known[-3:])}." if known else "They have none at all.")
        )
    run = named or (known[-1] if known else "")
    doubt = "" if named else _doubt(known, histories, state["skipped"])
    entries = {
        host: history["entries"]
        for host, history in histories.items()
        if history.get("run") == run and history.get("entries") and not doubt
    }
    waves = sorted({entry["wave"] for listed in entries.values() for entry in listed}, reverse=True)
    record = Rollback(run=run, doubt=doubt, entries=entries, problems={}, stop="", changed=False)
    work.rollback.write(record)
    # A wave's undo may wait for a restart or a package.
    work.lease.write({"seconds": 2 * LEASE_SECONDS})
    for host, listed in entries.items():
        work.previews[host].write({"steps": [entry for entry in listed if not entry["permanent"]], "reverse": True})
    return {"hosts": list(entries), "waves": waves}


def _problems_in(outcome: Answer) -> list[str]:
    found = complaints(outcome)
    if kept := outcome.get("kept"):
        found.append(f"So all of the repair of {' and '.join(kept)} stays, both what is live and what is saved.")
    elif found and outcome.get("changed"):
        found.append("The rest was undone, so what is live here may differ from what is saved.")
    return found


def _gather(work: Workspace) -> Rollback:
    """Fold the last wave's results into the record."""
    record = work.rollback.read()
    for host in record["entries"]:
        outcome = work.undone[host].get() or {}
        record["problems"].setdefault(host, []).extend(_problems_in(outcome))
        record["changed"] = record["changed"] or bool(outcome.get("changed"))
        refresh.remember(work, host, outcome)
        if outcome.get("service_down"):
            record["stop"] = f"It stopped at {host}, since the next restart could fail in the same way."
    work.undone.clear()
    return record


def open_wave(work: Workspace, number: int) -> dict[str, object]:
    record = _gather(work)
    for host, listed in record["entries"].items():
        error = (work.claims[host].get() or {}).get("error")
        if error and not record["stop"] and any(entry["wave"] <= number for entry in listed):
            record["problems"][host].append(error)
            record["stop"] = f"It stopped, since {host} could not be locked."
    work.rollback.write(record)
    steps = {host: [entry for entry in listed if entry["wave"] == number] for host, listed in record["entries"].items()}
    for host, listed in steps.items():
        work.orders[host].write({"run": record["run"], "wave": number})
        work.previews[host].write({"steps": [entry for entry in listed if not entry["permanent"]], "reverse": True})
    return {"hosts": [host for host, listed in steps.items() if listed and not record["stop"]]}


def close(work: Workspace) -> dict[str, object]:
    record = _gather(work)
    record["examined"] = bool(record["entries"]) and not work.state.read()["check_mode"]
    work.rollback.write(record)
    return {"examine": record["examined"]}


def _say_outcome(screen: Screen, record: Rollback, has_problems: bool, check_mode: bool) -> None:
    run, entries = record["run"], record["entries"]
    if record["doubt"]:
        line = f"podnet.doctor: nothing was undone. The newest run cannot be known, since {record['doubt']}."
        screen.say(line, colour="bright red")
        if run:
            screen.say(f"The newest that was found is {run}. If that is the one to undo, name it:", 2)
            screen.say(commands.again("rollback", "-e", f"podnet_run={run}"), 2, wrap=False)
    elif not entries and has_problems:
        screen.say(f"podnet.doctor: the hosts that answered have nothing of run {run} to undo.", colour="bright red")
    elif not entries:
        line = f"podnet.doctor: run {run} is already undone." if run else "podnet.doctor: no host has a repair to undo."
        screen.say(line)
    else:
        verb = "was undone"
        if check_mode:
            verb = "would be undone"
        elif has_problems:
            verb = "was undone only in part" if record["changed"] else "was not undone"
        screen.say(
            f"podnet.doctor: run {run} {verb} on {count(len(entries), 'host')} ({some(list(entries))}). "
            + record["stop"],
            colour="bright red" if has_problems else "green",
        )


def _say_state(screen: Screen, diagnosis: Diagnosis) -> None:
    if diagnosis.fleet.outsiders and not diagnosis.fleet.clusters:
        return
    hosts = grouped((finding.check, finding.host) for finding in diagnosis.active if finding.severity != "info")
    causes = [on_hosts(check, names) for check, names in hosts.items()][:_FINDINGS_SHOWN]
    state = f"The cluster is now {diagnosis.status.upper().replace('-', ' ')}"
    line = f"{state}: {'; '.join(causes)}." if causes else f"{state}."
    screen.say(line, colour=COLOURS[diagnosis.status])


def finish(work: Workspace, screen: Screen) -> None:
    record, state = work.rollback.read(), work.state.read()
    problems = {host: list(dict.fromkeys(listed)) for host, listed in record["problems"].items() if listed}
    for host, problem in refresh.problems(work).items():
        problems.setdefault(host, []).append(problem)
    if record["doubt"]:
        work.verdicts[state["hosts"][0]].write(failing("Nothing was undone; see above."))
    for host, history in _histories(work).items():
        if "error" in history:
            problems[host] = [" ".join(filter(None, (history["error"], history.get("absent", {}).get("next_command"))))]
            work.verdicts[host].write(failing("Its journal could not be read.", history.get("lost", False)))
        elif host in problems:
            work.verdicts[host].write(failing("Something could not be undone; see above."))
    _say_outcome(screen, record, bool(problems), state["check_mode"])
    for host, listed in record["entries"].items():
        for entry in (entry for entry in listed if entry["permanent"]):
            screen.say(f"{host}: cannot be undone: {entry['summary']}", 2)
    for host, said in problems.items():
        for problem in said:
            screen.say(f"{host}: {problem}", 2, colour="bright red")
    if record["examined"]:
        _say_state(screen, examine.load_diagnosis(work))
