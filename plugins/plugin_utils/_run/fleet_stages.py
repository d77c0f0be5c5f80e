"""What happens once for the whole fleet, between the stages on the hosts."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._checks import CHECKS
from .._model import options
from .._model.options import Refused
from .._plan import planner
from .._report import document, folder, plan_view
from .._report.screen import Screen
from . import baseline, diagnose, examine, finish, rollback, rollout, start
from .targets import pattern_for
from .workspace import Workspace

Result = dict[str, Any]


@dataclass(frozen=True)
class Context:
    work: Workspace
    screen: Screen
    arguments: dict[str, Any]
    variables: dict[str, Any]
    template: Callable[[Any], Any]
    check_mode: bool

    @property
    def wave(self) -> int:
        return int(self.arguments["wave"])


def _given(context: Context) -> dict[str, Any]:
    given = {}
    for name in (name for name in options.VARIABLES if name in context.variables):
        try:
            given[name] = context.template(context.variables[name])
        except Exception as error:
            raise Refused(f"{name} cannot be evaluated: {error}") from None
    return given


def _report_folder(given: dict[str, Any]) -> Path:
    return Path(str(given.get("podnet_report_dir") or options.Options.report_dir)).expanduser().absolute()


def _prepare_folder(location: Path) -> None:
    try:
        location.mkdir(parents=True, exist_ok=True)
        if not os.access(location, os.W_OK):
            raise PermissionError(f"{location} is not writable.")
        folder.set_aside(location)
    except OSError as error:
        raise Refused(f"podnet_report_dir: {error}") from None


def begin(context: Context) -> Result:
    variables, mode, given = context.variables, context.arguments["mode"], _given(context)
    location = _report_folder(given)
    saved = (
        start.saved_plan(str(given["podnet_plan"]), planner.FORMAT)
        if mode == "remediate" and given.get("podnet_plan")
        else None
    )
    try:
        # What was allowed and chosen when the plan was written is part of it.
        given = {**given, **saved["variables"]} if saved else given
        options.parse(given, CHECKS)
        start.require_inventory(
            [str(source) for source in variables.get("ansible_inventory_sources") or ()], variables["groups"]["all"]
        )
        _, wanted = pattern_for(variables, context.template)
        if variables.get("podnet_hosts") and not wanted:
            raise Refused(f"podnet_hosts: '{variables['podnet_hosts']}' matches no host in the inventory.")
        hosts = [str(host) for host in variables["ansible_play_batch"]]
        skipped = sorted(set(wanted) - set(hosts)) if variables.get("ansible_limit") else []
        start.open_run(
            context.work,
            mode,
            {name: value for name, value in given.items() if name not in options.PATH_VARIABLES},
            hosts=hosts,
            skipped=skipped,
            limited=bool(skipped),
            expects_nodes=bool(variables["groups"]["all"]),
            check_mode=context.check_mode,
            report_dir=str(location),
            saved_waves=saved["waves"] if saved else None,
        )
        if given.get("podnet_baseline") and mode != "rollback":
            baseline.remember(context.work, str(given["podnet_baseline"]), given)
    finally:
        if mode != "rollback":
            _prepare_folder(location)
    return {}


def diagnose_snapshots(context: Context) -> Result:
    given = _given(context)
    location = _report_folder(given)
    # A refusal leaves the report folder alone: the corrected command may well name the snapshots in it.
    options.parse(given, CHECKS)
    diagnosis = diagnose.load(context.work, given, str(location))
    _prepare_folder(location)
    return finish.finish(context.work, diagnosis, context.screen)


def plan(context: Context) -> Result:
    diagnosis = examine.load_diagnosis(context.work)
    made = rollout.start(context.work, diagnosis)
    if made["waves"] and not context.check_mode:
        context.work.write("before", document.before(diagnosis))
        plan_view.draw_plan(context.screen, made)
    return {"hosts": rollout.hosts_of(made), "waves": [] if context.check_mode else list(range(len(made["waves"])))}


STAGES: dict[str, Callable[[Context], Result | None]] = {
    "begin": begin,
    "aim": lambda c: examine.aim_probes(c.work),
    "plan": plan,
    "open_wave": lambda c: rollout.open_wave(c.work, c.wave),
    "compare": lambda c: rollout.compare(c.work, c.wave, examine.load_diagnosis(c.work)),
    "judge_wave": lambda c: rollout.judge_wave(c.work, c.wave),
    "close_undo": lambda c: rollout.close_undo(c.work, c.wave),
    "report": lambda c: finish.finish(c.work, examine.load_diagnosis(c.work), c.screen),
    "diagnose": diagnose_snapshots,
    "verdict": lambda c: c.work.read("verdict"),
    "any_verdict": lambda c: {"any": c.work.has("verdicts")},
    "plan_rollback": lambda c: rollback.start(c.work),
    "open_rollback_wave": lambda c: rollback.open_wave(c.work, c.wave),
    "report_rollback": lambda c: rollback.finish(c.work, c.screen),
}
