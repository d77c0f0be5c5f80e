"""The repair modules: the playbooks' audit, planner and steps, for one host within one task."""

import contextlib
import os
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import yaml

from ...module_utils._questions import Files
from .._checks import CHECKS
from .._core import Finding, Refused, Unavailable, options
from .._diagnosis import Diagnosis
from .._model import Node
from .._plan.format import Wave
from .._report.plan_view import diffs
from .._report.text import one_line
from .._snapshot import Absence
from . import examine, host_stages, option_names, refresh, rollout, start
from .action import Action
from .host_failure import HostFailure
from .records import State, Values
from .remote import Remote

_SPEC_KEYS = ("type", "elements", "choices", "default", "required")


class NodeAction(Action):
    """Reads one host. Arguments are checked against the module's own documentation, so the two cannot drift."""

    documentation: ClassVar[str]
    exclusive: ClassVar[Sequence[Sequence[str]]] = ()

    def act(self) -> Mapping[str, object]:
        raise NotImplementedError

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, object]:
        documented = yaml.safe_load(self.documentation).get("options", {})
        spec = {name: {key: entry[key] for key in _SPEC_KEYS if key in entry} for name, entry in documented.items()}
        _, self.arguments = self.validate_argument_spec(spec, mutually_exclusive=self.exclusive)  # type: ignore[no-untyped-call]
        self.remote = Remote(self, task_vars or {})
        self.work = self.workspace(uuid.uuid4().hex)
        try:
            return self.result(option_names.in_result(self.act(), spec))
        except (Refused, Unavailable) as error:
            return {"failed": True, "msg": option_names.in_result(one_line(str(error)), spec)}
        except HostFailure as failure:
            message = " ".join(filter(None, (failure.absence["reason"], failure.absence["next_command"])))
            return {failure.absence["status"]: True, "msg": one_line(message)}
        finally:
            self.remote.finish()
            self.work.clear()

    def _shared_run_id(self) -> str:
        """One id for all the hosts of this task, so that one rollback undoes it everywhere."""
        link = self.workspace(f"run-{self._task._uuid}").root
        link.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            os.symlink(start.new_run_id(), link)
        return os.readlink(link)

    def open(self, mode: str, variables: Values, holds: Sequence[str] = (), files: Files | None = None) -> None:
        options.parse(variables, CHECKS)
        state = State(run=self._shared_run_id(), mode=mode, variables=variables, extra_files=files or {})
        state |= State(hosts=[self.remote.host], check_mode=bool(self._task.check_mode), expects_nodes=False)
        start.open_run(self.work, {**state, "holds": list(holds)} if holds else state)

    def examine(self) -> tuple[Diagnosis, Node]:
        host_stages.collect(self.remote, self.work)
        if examine.aim_probes(self.work)["probing"]:
            host_stages.probe(self.remote, self.work)
        diagnosis = examine.load_diagnosis(self.work)
        host = diagnosis.fleet.hosts[self.remote.host]
        if isinstance(host, Absence):
            raise HostFailure(vars(host))
        return diagnosis, host


class RepairAction(NodeAction):
    checks: ClassVar[Sequence[str]]

    def selected(self) -> Sequence[str]:
        """The checks that make up the state that the arguments ask for."""
        return self.checks

    def variables(self) -> Values:
        """The podnet_* variables that the arguments stand for."""
        return {}

    def extra_files(self) -> Files:
        return {}

    def wanted(self, diagnosis: Diagnosis, node: Node) -> list[Finding]:
        """What to repair."""
        return diagnosis.findings

    def _diagnose(self) -> Diagnosis:
        diagnosis, node = self.examine()
        diagnosis.findings = self.wanted(diagnosis, node)
        return diagnosis

    def _roll_out(self, waves: Sequence[Wave]) -> None:
        for number in range(len(waves)):
            if not rollout.open_wave(self.work, number)["go"]:
                break
            host_stages.apply(self.remote, self.work)
            while rollout.compare(self.work, number, self._diagnose_or_absent())["again"]:
                pass
            if rollout.judge_wave(self.work, number)["undo"]:
                host_stages.undo(self.remote, self.work)
                rollout.close_undo(self.work)
                self._refresh()
        host_stages.release(self.remote, self.work)

    def _refresh(self) -> None:
        if self.work.replacements.get():
            self._diagnose_or_absent()
        if refresh.order(self.work)["hosts"]:
            host_stages.refresh(self.remote, self.work)
            rollout.close_refresh(self.work)

    def _diagnose_or_absent(self) -> Diagnosis:
        try:
            return self._diagnose()
        except (HostFailure, Refused):
            return examine.load_diagnosis(self.work)

    def act(self) -> Mapping[str, object]:
        variables = {"podnet_only": list(self.selected()), **self.variables()}
        self.open("remediate", variables, self.selected(), self.extra_files())
        diagnosis = self._diagnose()
        if gap := next((gap for gap in diagnosis.not_checked if gap.check and gap.counts), None):
            raise Refused(f"{gap.check} could not be checked: {gap.reason}")
        plan = rollout.start(self.work, diagnosis)
        steps = [step for wave in plan["waves"] for listed in wave["hosts"].values() for step in listed]
        if steps and not self._task.check_mode:
            self._roll_out(plan["waves"])
        progress = self.work.progress.read()
        reasons = {repair["finding"]: repair["reason"] for repair in plan["repairs"]}
        problems = progress["stop"] or [
            " ".join(filter(None, (f.summary, f.fix.summary, *f.fix.instructions, reasons.get(f.id))))
            for f in diagnosis.unmet
            if f.id in plan.get("blockers", ())
        ]
        advice = (line for f in diagnosis.active for line in (*f.fix.instructions, f.fix.note) if line)
        result = {
            "changed": bool(steps) if self._task.check_mode else progress["changed"],
            "diff": [] if progress["stop"] else diffs(steps),
            "steps": [step["summary"] for step in steps],
            "findings": [{"check": f.check, "severity": f.severity, "summary": f.summary} for f in diagnosis.active],
            "instructions": list(advice),
            "run": self.work.state.read()["run"],
        }
        return {**result, "failed": True, "msg": one_line(" ".join(problems))} if problems else result
