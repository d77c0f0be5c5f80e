"""A folder of snapshots that an earlier run saved, and what that run was asked to do."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .._core import NotChecked, Refused, count, options
from .._diagnosis import Diagnosis, diagnose
from .._model import Fleet
from .._report import folder as report_folder
from .._snapshot import SNAPSHOT_LIMIT, Absence, Record, read_record
from .given import Given, Overrides, portable
from .records import Values
from .workspace import Workspace


@dataclass(frozen=True)
class Stamp:
    """The `audit` part of a snapshot. Each file has it, so that any of them can be diagnosed without the others."""

    run: str = ""
    # This host's own.
    variables: Values = field(default_factory=dict)
    position: int = 0
    hosts: int = 0
    limited: bool = False
    expects_nodes: bool = True

    @classmethod
    def read(cls, given: object) -> Stamp:
        found = given if isinstance(given, dict) else {}
        defaults = vars(cls())
        return cls(**{key: found[key] for key in defaults if isinstance(found.get(key), type(defaults[key]))})


def stamp(work: Workspace, fleet: Fleet) -> None:
    """Make the workspace's snapshots say all that a later diagnosis needs to reach the same findings."""
    state = work.state.read()
    given = Given.stored(state)
    for position, (name, host) in enumerate(fleet.hosts.items()):
        record = work.snapshots[name].get() or (host.record(name) if isinstance(host, Absence) else host.snapshot.data)
        variables = portable(given.on(name))
        mark = Stamp(state["run"], variables, position, len(fleet.hosts), fleet.limited, state["expects_nodes"])
        work.snapshots[name].write({**record, "audit": vars(mark)})


def locate(variable: str, given: str) -> list[Path]:
    """The snapshot files in a run's folder or in its snapshots/."""
    path = Path(given).expanduser().absolute()
    inside = path / "snapshots" if (path / "snapshots").is_dir() else path
    try:
        visible = (entry for entry in inside.iterdir() if entry.suffix == ".json" and not entry.name.startswith("."))
        files = sorted(entry for entry in visible if inside.name == "snapshots" or not report_folder.is_report(entry))
        problem = "holds no snapshots"
    except OSError as error:
        files, problem = [], f"cannot be read: {error.strerror}"
    if not files:
        newest = report_folder.earlier_runs(path.parent if path.name == "snapshots" else path)[-1:]
        reason = f"{variable}: {path} {problem}." + "".join(f" The last run was moved to {run}." for run in newest)
        raise Refused(reason)
    return files


def copy(files: list[Path], target: Path) -> None:
    """Refused files go along, so that the copy gives the same report."""
    target.mkdir(parents=True, exist_ok=True)
    for path in files:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if path.is_file() and path.stat().st_size <= SNAPSHOT_LIMIT:
                shutil.copyfile(path, target / path.name)


def _records(files: list[Path]) -> Iterator[tuple[Stamp, str, Record | Absence]]:
    pool: dict[Any, Any] = {}
    read = [(path, *read_record(path, pool)) for path in files]
    taken: dict[str, str] = {}
    # A refused file names no host, so it must not take the name of one that was read.
    for path, name, record, audit in sorted(read, key=lambda entry: not entry[1]):
        if name in taken:
            record = Absence("failed", f"{path.name} was refused: {taken[name]} is of the same host, {name}.")
            name = audit = ""
        name = name or unquote(path.stem)
        while name in taken:
            name += ".json"
        taken[name] = path.name
        yield Stamp.read(audit), name, record


def variables_of(files: list[Path]) -> dict[str, Values]:
    """Each host's, with one snapshot in memory at a time."""
    return {host: portable(Stamp.read(audit).variables) for host, _, audit in map(read_record, files) if host}


class Saved:
    def __init__(self, files: list[Path]) -> None:
        # Clusters are numbered, and findings listed, in the inventory's order.
        entries = sorted(_records(files), key=lambda entry: (not entry[0].run, entry[0].position))
        self._records = [(name, record) for _, name, record in entries]
        self.stamp = max((entry[0] for entry in entries), key=lambda mark: mark.run)
        # A host that --limit left out, or whose file was refused, has no say in what holds for them all.
        voters = [entry for entry in entries if not isinstance(entry[2], Absence)] or entries
        of_run = {name: value for name, value in self.stamp.variables.items() if options.SCOPES.get(name) == "run"}
        self._carried = {name: portable({**mark.variables, **of_run}) for mark, name, _ in voters}

    def _options(self, replaced: dict[str, Values]) -> options.Options:
        names = {host: {"podnet_probe_names": own.get("podnet_probe_names")} for host, own in self._carried.items()}
        try:
            chosen = Given.of({host: {**own, **replaced[host]} for host, own in self._carried.items()}).parse()
            probed = Given.of(names).parse()
        except Refused as error:
            raise Refused(f"The snapshots carry a setting that this release refuses. Override it. {error}") from None
        for host in self._carried:
            if unprobed := [name for name in chosen.on(host).probe_names if name not in probed.on(host).probe_names]:
                raise Refused(f"podnet_probe_names: the audit that saved these snapshots did not probe {unprobed[0]}.")
        return chosen

    def diagnose(self, overrides: Overrides) -> Diagnosis:
        replaced = overrides(list(self._carried))
        asked = Given.of(replaced).parse()
        asked.require_agreement("run", list(replaced))
        fleet = Fleet(self._records, self._options(replaced), self.stamp.limited)
        for cluster in fleet.clusters:
            asked.require_agreement("cluster", list(cluster.by_name))
        diagnosis = diagnose(fleet, self.stamp.expects_nodes)
        if (lost := self.stamp.hosts - len(self._records)) > 0:
            reason = f"The folder lacks {count(lost, 'snapshot')} of the {self.stamp.hosts} that the audit saved."
            diagnosis.not_checked.insert(0, NotChecked(None, None, reason))
        return diagnosis
