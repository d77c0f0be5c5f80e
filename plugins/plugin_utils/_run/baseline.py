"""Read podnet_baseline as a run begins, since the run may move or prune that folder, and compare at its end."""

from .._baseline import compare, facts
from .._core import Refused
from .._diagnosis import Diagnosis
from .._model import Fleet, Node
from .._report import document
from .._report.format import Baseline, Report
from .._snapshot import Absence
from . import saved
from .given import Overrides
from .records import Earlier
from .workspace import Workspace

# Both sides must list the same checks. The other variables stay as they were when the baseline was probed.
_SHARED = ("podnet_only", "podnet_skip", "podnet_waivers")


def _nodes(fleet: Fleet) -> dict[str, Node]:
    return {name: host for name, host in fleet.hosts.items() if isinstance(host, Node)}


def remember(work: Workspace, given: str, current: Overrides) -> None:
    earlier = saved.Saved(saved.locate("podnet_baseline", given))
    diagnosis = earlier.diagnose(
        lambda hosts: {host: {name: own.get(name) for name in _SHARED} for host, own in current(hosts).items()}
    )
    fleet = diagnosis.fleet
    absent = {name: host.reason for name, host in fleet.hosts.items() if isinstance(host, Absence)}
    if not _nodes(fleet):
        raise Refused(f"podnet_baseline: {given} holds no usable snapshot. {next(iter(absent.values()))}")
    for name, node in _nodes(fleet).items():
        work.earlier_facts[name].write(facts.of_host(node))
    summary: Earlier = {
        "run": earlier.stamp.run or None,
        "status": diagnosis.status,
        "hosts": list(_nodes(fleet)),
        "absent": absent,
        "findings": [finding.id for finding in diagnosis.findings],
        "working": compare.paths(document.probes(diagnosis), "ok"),
        "clusters": [(list(cluster.by_name), facts.of_cluster(cluster)) for cluster in fleet.clusters],
    }
    work.earlier.write(summary)


def since(work: Workspace, diagnosis: Diagnosis, report: Report) -> Baseline | None:
    """The `baseline` part of report.json."""
    earlier = work.earlier.get()
    if earlier is None:
        return None
    nodes, known = _nodes(diagnosis.fleet), set(earlier["hosts"])
    changes = compare.Changes(report["findings"])
    for name in filter(known.__contains__, nodes):
        changes.add(name, work.earlier_facts[name].read(), facts.of_host(nodes[name]))
    for cluster in diagnosis.fleet.clusters:
        # Clusters have no lasting name; one that shares a host is the same one.
        for hosts, before in earlier["clusters"]:
            if not cluster.by_name.keys().isdisjoint(hosts):
                changes.add(None, before, facts.of_cluster(cluster))
    uncompared = {
        **{name: "Not in the baseline." for name in nodes if name not in known},
        **{name: f"Not audited in the baseline: {why}" for name, why in earlier["absent"].items() if name in nodes},
        **{name: "Not audited in this run." for name in earlier["hosts"] if name not in nodes},
    }
    new, gone = compare.findings(earlier["findings"], report)
    return {
        "run": earlier["run"],
        "status": earlier["status"],
        "new_findings": new,
        "gone_findings": gone,
        "newly_failing": len(set(compare.paths(report["probes"], "failed")) & set(earlier["working"])),
        "changes": changes.listed(),
        "not_compared": [{"host": name, "reason": reason} for name, reason in uncompared.items()],
    }
