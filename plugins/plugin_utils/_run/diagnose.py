"""diagnose.yml: report on saved snapshots, with no connection to any host."""

from .._core import Refused
from .._diagnosis import Diagnosis
from . import baseline, metrics_file, saved, start
from .given import Overrides
from .records import State, Values
from .workspace import Workspace


def load(work: Workspace, given: Values, overrides: Overrides, report_dir: str) -> Diagnosis:
    """Take all that is needed from the folders, which the report folder may hold, before that is set aside."""
    if not given.get("podnet_snapshots"):
        raise Refused("Name the folder to diagnose, as in: -e podnet_snapshots=podnet-report/snapshots")
    files = saved.locate("podnet_snapshots", str(given["podnet_snapshots"]))
    metrics_path = metrics_file.locate(given.get("podnet_metrics_file"))
    start.open_run(work, State(mode="diagnose", variables=given, report_dir=report_dir, metrics_file=metrics_path))
    if given.get("podnet_baseline"):
        # Done first, so that the two fleets are never in memory together.
        carried = saved.variables_of(files)
        baseline.remember(
            work,
            str(given["podnet_baseline"]),
            lambda hosts: {host: {**carried.get(host, {}), **own} for host, own in overrides(hosts).items()},
        )
    earlier = saved.Saved(files)
    diagnosis = earlier.diagnose(overrides)
    saved.copy(files, work.snapshots.folder)
    origin = State(audit_run=earlier.stamp.run, expects_nodes=earlier.stamp.expects_nodes)
    work.state.write({**work.state.read(), **origin})
    return diagnosis
