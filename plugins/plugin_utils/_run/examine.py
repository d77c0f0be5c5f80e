"""From the workspace's snapshots to a fleet, its probes and its diagnosis."""

import contextlib

from ...module_utils._questions import Aim
from .._core import Unavailable
from .._declared import resolver
from .._diagnosis import Diagnosis, diagnose
from .._diagnosis.declared import diagnose_declared
from .._model import Cluster, Fleet
from .._probes import calls, witness
from .._probes.aim import aim, aim_connections
from .._snapshot import Absence, read_record
from .given import Given
from .workspace import Workspace


def load_fleet(work: Workspace) -> Fleet:
    state = work.state.read()
    records = [(host, read_record(work.snapshots[host].path)[1]) for host in state["hosts"]]
    skipped = [(host, Absence("skipped", "--limit left it out.")) for host in state.get("skipped", ())]
    return Fleet([*records, *skipped], Given.stored(state).parse(), state.get("limited", False))


def load_diagnosis(work: Workspace) -> Diagnosis:
    state = work.state.read()
    if "holds" in state:
        return diagnose_declared(load_fleet(work), state["holds"])
    return diagnose(load_fleet(work), state.get("expects_nodes", True))


def _stale_kubelets(cluster: Cluster) -> list[str]:
    stale = []
    for node in cluster.nodes:
        with contextlib.suppress(Unavailable):
            if node.installer.is_stale():
                stale.append(node.node_name)
    return stale


def aim_probes(work: Workspace) -> dict[str, bool]:
    work.aims.clear()
    work.losses.clear()
    fleet, is_trace = load_fleet(work), work.state.read()["mode"] == "trace"
    has_names = False
    for cluster in fleet.clusters:
        try:
            aimed = (aim_connections if is_trace else aim)(cluster) if fleet.options.probe else {}
            has_names = has_names or bool(aimed and calls.await_lookups(cluster))
        except Exception as error:
            # The checks that need probes will then say that none were sent.
            aimed = {}
            for node in cluster.nodes:
                node.snapshot.data["errors"]["probes"] = f"they could not be planned ({type(error).__name__}: {error})."
                work.snapshots[node.name].write(node.snapshot.data)
        for node in cluster.nodes:
            kubelets = _stale_kubelets(cluster) if node is cluster.api_host and not is_trace else []
            if node.name in aimed or kubelets:
                probes = [probe.to_record() for probe in aimed.get(node.name, ())]
                request = Aim(probes=probes, seconds=fleet.options.probe_seconds, kubelets=kubelets)
                work.aims[node.name].write({**request, "kubeconfig": node.api.get("kubeconfig", "")})
    for host in fleet.outsiders if "holds" in work.state.read() and fleet.options.probe else ():
        if probes := [probe.to_record() for probe in resolver.probes(host, fleet.bare)]:
            work.aims[host.name].write({"probes": probes})
    return {"probing": work.aims.has_any(), "has_names": has_names}


def aim_at_names(work: Workspace) -> None:
    """The calls to names outside the cluster, whose addresses the first round has brought."""
    work.aims.clear()
    for cluster in load_fleet(work).clusters:
        for node in cluster.networked:
            if probes := [probe.to_record() for probe in calls.unsent(node, cluster)]:
                work.aims[node.name].write({"probes": probes})


def aim_witness(work: Workspace) -> dict[str, bool]:
    work.watches.clear()
    # Long enough for the two tasks in between, with one fork.
    seconds = 60 + len(work.state.read()["hosts"]) // 4
    for cluster in load_fleet(work).clusters if work.losses.has_any() else ():
        # The witness only explains failures. The diagnosis meets the same gap or bug, and reports it.
        with contextlib.suppress(Exception):
            for host, request in witness.plan(cluster, seconds).items():
                work.watches[host].write(request)
    return {"watching": work.watches.has_any()}
