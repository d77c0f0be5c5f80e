"""What happens once for the whole fleet, between the stages on the hosts."""

import contextlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._core import Refused, some
from .._core.options import SCOPES
from .._declared import held_by_prepare
from .._plan.format import FORMAT
from .._report import document, folder, plan_view
from .._report.screen import Screen
from . import (
    baseline,
    commands,
    diagnose,
    examine,
    finish,
    handover,
    metrics_file,
    prepare,
    refresh,
    rollback,
    rollout,
    share,
    start,
    trace,
    unfinished,
)
from .given import Given, portable, report_folder
from .records import State, Values
from .targets import pattern_for
from .variables import Reader, View
from .workspace import Workspace

Result = Mapping[str, object]
_SERVER_GROUPS = ("kube_control_plane", "kube-master", "kube_master", "server", "master", "rke2_servers")


@dataclass(frozen=True)
class Context:
    work: Workspace
    screen: Screen
    arguments: Mapping[str, str]
    variables: Values
    template: Callable[[Any], Any]
    check_mode: bool
    view_of: Callable[[str], View]
    warn: Callable[[str], None]

    @property
    def wave(self) -> int:
        return int(self.arguments["wave"])


def _prepare_folder(location: Path) -> None:
    try:
        folder.create(location)
        if not os.access(location, os.W_OK):
            raise PermissionError(f"{location} is not writable.")
        folder.set_aside(location)
    except OSError as error:
        raise Refused(f"podnet_report_dir: {error}") from None


def _with_plan(current: Given, plan: State, hosts: list[str]) -> Given:
    """What was allowed and chosen when the plan was written is part of it."""
    planned = Given.stored(plan)
    # A plan from before hosts had values of their own holds one host's, which must not overrule another's.
    kept = current.by_host if plan["host_variables"] is None else {}
    return Given.of({host: {**current.on(host), **planned.on(host), **kept.get(host, {})} for host in hosts})


def begin(context: Context) -> Result:
    variables, mode = context.variables, context.arguments["mode"]
    hosts = [str(host) for host in variables["ansible_play_batch"]]
    reader = Reader(variables["groups"], context.warn)
    own = reader.values(View(variables, context.template))
    location = report_folder(own)
    if mode in ("remediate", "prepare") and own.get("podnet_plan"):
        saved = start.saved_plan(str(own["podnet_plan"]), FORMAT)
    else:
        saved = None
    try:
        start.require_inventory(
            [str(source) for source in variables.get("ansible_inventory_sources") or ()], variables["groups"]["all"]
        )
        if mode == "prepare":
            prepare.require_hosts(variables["groups"]["all"])
        given = Given.of({host: reader.of_host(host, reader.values(context.view_of(host))) for host in hosts})
        given = _with_plan(given, saved, hosts) if saved else given
        given.parse().require_agreement("run", hosts)
        _, wanted = pattern_for(variables, context.template)
        if variables.get("podnet_hosts") and not wanted:
            raise Refused(f"podnet_hosts: '{variables['podnet_hosts']}' matches no host in the inventory.")
        skipped = sorted(set(wanted) - set(hosts)) if variables.get("ansible_limit") else []
        state = State(
            mode=mode,
            variables=portable(given.shared),
            read_seconds=given.parse().read_seconds,
            host_variables={host: portable(values) for host, values in given.by_host.items()},
            hosts=hosts,
            skipped=skipped,
            limited=bool(skipped),
            expects_nodes=bool(variables["groups"]["all"]),
            check_mode=context.check_mode,
            report_dir=str(location),
            metrics_file=metrics_file.locate(mode in metrics_file.MODES and own.get("podnet_metrics_file")),
        )
        if saved:
            state["saved_waves"] = saved["saved_waves"]
        if mode == "prepare":
            state["holds"] = held_by_prepare(given.parse())
        start.open_run(context.work, state)
        if own.get("podnet_baseline") and mode != "rollback":
            baseline.remember(context.work, str(own["podnet_baseline"]), given.of_hosts)
    finally:
        if mode != "rollback":
            _prepare_folder(location)
    return {}


def aim(context: Context) -> Result:
    """Which hosts form a cluster is known only once they are read. That is still before any probe or change."""
    by_host = Given.stored(context.work.state.read()).by_host
    may_disagree = any(SCOPES.get(name) == "cluster" for values in by_host.values() for name in values)
    if may_disagree and context.work.plan.get() is None:
        for cluster in examine.load_fleet(context.work).clusters:
            cluster.options.require_agreement("cluster", list(cluster.by_name))
    return examine.aim_probes(context.work)


def diagnose_snapshots(context: Context) -> Result:
    groups = context.variables["groups"]
    reader = Reader(groups, context.warn)
    own = reader.values(View(context.variables, context.template))
    location = report_folder(own)
    # A refusal leaves the report folder alone: the corrected command may well name the snapshots in it.
    Given(own, {}).parse()
    listed = set(groups["all"])

    def overrides(hosts: list[str]) -> dict[str, Values]:
        reader.add_hosts(hosts)
        found = {host: reader.values(context.view_of(host)) if host in listed else own for host in hosts}
        return {host: reader.of_host(host, values) for host, values in found.items()}

    diagnosis = diagnose.load(context.work, own, overrides, str(location))
    _prepare_folder(location)
    return finish.finish(context.work, diagnosis, context.screen, commands.again)


def share_snapshots(context: Context) -> None:
    own = Reader(context.variables["groups"], context.warn).values(View(context.variables, context.template))
    share.share(str(own.get("podnet_snapshots") or report_folder(own)), Path(share.NAME).absolute(), context.screen)


def begin_trace(context: Context) -> Result:
    variables, work = context.variables, context.work
    own = Reader(variables["groups"], context.warn).values(View(variables, context.template))
    Given(own, {}).parse()
    trace.asked(own)
    if own.get("podnet_snapshots"):
        ends = {name: own[name] for name in ("podnet_from", "podnet_to")}
        start.open_run(work, State(mode="trace", variables=ends, report_dir=str(report_folder(own))))
        trace.load_saved(work, str(own["podnet_snapshots"]))
    else:
        begin(context)
        state = work.state.read()
        servers = (host for group in _SERVER_GROUPS for host in variables["groups"].get(group, ()))
        work.state.write({**state, "scout": next((h for h in servers if h in state["hosts"]), state["hosts"][0])})
    trace.narrow_state(work)
    return {"is_live": not own.get("podnet_snapshots")}


def choose_hosts(context: Context) -> None:
    def address(host: str) -> str:
        view = context.view_of(host)
        return str(view.template(view.variables.get("ansible_host", host)))

    trace.choose_hosts(context.work, {host: address(host) for host in context.work.state.read()["hosts"]})


def plan(context: Context) -> Result:
    diagnosis = examine.load_diagnosis(context.work)
    if diagnosis.holds is not None:
        prepare.require_certainty(diagnosis)
    made = rollout.start(context.work, diagnosis)
    if made["waves"] and not context.check_mode:
        context.work.before.write(document.before(diagnosis))
        plan_view.draw_plan(context.screen, made)
        context.screen.say(f"This is run {context.work.state.read()['run']}. If it is cut off, rollback undoes it.")
    return {"hosts": rollout.hosts_of(made), "waves": [] if context.check_mode else list(range(len(made["waves"])))}


def _wave_title(context: Context) -> str:
    return f"Wave {context.wave + 1} of {len(context.work.plan.read()['waves'])}"


def open_wave(context: Context) -> Result:
    opened = rollout.open_wave(context.work, context.wave)
    if opened["go"]:
        context.screen.say(f"{_wave_title(context)} begins on {some(opened['hosts'])}.")
    return opened


def judge_wave(context: Context) -> Result:
    judgement = rollout.judge_wave(context.work, context.wave)
    if context.work.progress.read()["stop"]:
        context.screen.say(f"{_wave_title(context)} failed.", colour="bright red")
    else:
        outcome = "verified" if context.work.plan.read()["waves"][context.wave]["verify"] else "done"
        context.screen.say(f"{_wave_title(context)} {outcome}.", colour="green")
    return judgement


def hand_over(context: Context) -> Result:
    """kubespray renders its Corefiles on the first control-plane host, from variables of the whole cluster."""
    state = context.work.state.read()
    servers = (
        host for group in ("kube_control_plane", "kube-master") for host in context.variables["groups"].get(group, ())
    )
    first = next((host for host in servers if host in state["hosts"]), None)
    if first is None:
        return {"variables": {}}
    view = context.view_of(first)
    options = Given.stored(state).parse().on(first)
    return {"variables": handover.for_kubespray(options, lambda name: view.template(view.variables.get(name)))}


def report(context: Context) -> Result:
    diagnosis = examine.load_diagnosis(context.work)
    result = finish.finish(context.work, diagnosis, context.screen, commands.again)
    if diagnosis.holds is not None:
        prepare.conclude(context.work, diagnosis, context.screen)
    return result


STAGES: dict[str, Callable[[Context], Result | None]] = {
    "begin": begin,
    "aim": aim,
    "aim_at_names": lambda c: examine.aim_at_names(c.work),
    "aim_witness": lambda c: examine.aim_witness(c.work),
    "begin_trace": begin_trace,
    "choose_hosts": choose_hosts,
    "aim_trace": lambda c: trace.aim(c.work),
    "report_trace": lambda c: trace.finish(c.work, c.screen),
    "plan": plan,
    "open_wave": open_wave,
    "compare": lambda c: rollout.compare(c.work, c.wave, examine.load_diagnosis(c.work)),
    "judge_wave": judge_wave,
    "close_undo": lambda c: rollout.close_undo(c.work),
    "plan_refresh": lambda c: refresh.order(c.work),
    "close_refresh": lambda c: rollout.close_refresh(c.work),
    "report": report,
    "hand_over": hand_over,
    "diagnose": diagnose_snapshots,
    "share": share_snapshots,
    "verdict": lambda c: c.work.verdict.get(),
    "any_verdict": lambda c: {"any": c.work.verdicts.has_any()},
    "plan_rollback": lambda c: rollback.start(c.work),
    "open_rollback_wave": lambda c: rollback.open_wave(c.work, c.wave),
    "close_rollback": lambda c: rollback.close(c.work),
    "report_rollback": lambda c: rollback.finish(c.work, c.screen),
}


def _record_unfinished(context: Context, name: str, error: Exception) -> None:
    state = State() if name in ("begin", "diagnose") else context.work.state.get() or State()
    mode = state.get("mode") or context.arguments.get("mode", name)
    if mode not in metrics_file.MODES:
        return
    # Each by itself, since it may be another variable that cannot be read.
    given: Values = {}
    for key in ("report_dir", "metrics_file"):
        with contextlib.suppress(Exception):
            given[f"podnet_{key}"] = state.get(key) or context.template(context.variables.get(f"podnet_{key}"))
    # The corrected diagnosis may well name the snapshots in the report folder.
    location = report_folder(given) if mode != "diagnose" and "podnet_report_dir" in given else None
    report = document.unfinished(state.get("run") or start.new_run_id(), error)
    unfinished.record(report, location, given.get("podnet_metrics_file"))


def run_stage(name: str, context: Context) -> Result | None:
    try:
        return STAGES[name](context)
    except Exception as error:
        _record_unfinished(context, name, error)
        raise
