"""After an undo, replace the DNS pods that a repair started: they keep the Corefile or resolvers that it gave them."""

import contextlib

from ...module_utils._orders import Answer, Replacement, Step
from .._core import Unavailable, label_list
from .._diagnosis import Diagnosis
from .._model import Cluster, DnsPod, DnsServer
from .._plan import planner
from .._repairs import pods, resolver
from . import examine
from .records import complaints
from .workspace import Workspace


def remember(work: Workspace, host: str, undo_outcome: Answer) -> None:
    if found := [Replacement({**each, "host": host}) for each in undo_outcome.get("replacements", ())]:
        work.replacements.write([*(work.replacements.get() or ()), *found])


def _holds_other_resolvers(pod: DnsPod) -> bool:
    with contextlib.suppress(Unavailable):
        setting = pod.node.kubelet.running(resolver.FLAG) if pod.node else None
        handed = pod.node.resolver(setting.value) if pod.node and setting else None
        if handed and pod.resolver:
            copy = pod.resolver
            return (list(copy.servers), list(copy.search)) != (list(handed.servers), list(handed.search))
    return False


def _stale_pods(server: DnsServer, replacement: Replacement) -> list[DnsPod]:
    if not server.workload or label_list(server.workload["selector"]) != replacement["selector"]:
        return []
    newer = [pod for pod in server.pods if pod.uid not in replacement["older"]]
    return [pod for pod in newer if replacement["edited"] or (server.inherits_resolver and _holds_other_resolvers(pod))]


def _step(cluster: Cluster, server: DnsServer, replacement: Replacement) -> Step | None:
    steps = pods.replace_dns(cluster, _stale_pods(server, replacement))
    if not steps:
        return None
    uids = [uid for step in steps for uid in step.args["uids"]]
    args = dict(steps[0].args, uids=uids, outage=replacement["outage"])
    return {"kind": steps[0].kind, "summary": f"replace the pods of {server.name}", "args": args}


def steps_by_host(diagnosis: Diagnosis, replacements: list[Replacement]) -> dict[str, list[Step]]:
    """Nothing where a new pod would crash on what is back: the pods that work are worth more."""
    found: dict[str, list[Step]] = {}
    for replacement in replacements:
        cluster = diagnosis.fleet.cluster_of.get(replacement["host"])
        if cluster is None or cluster.api_host is None:
            continue
        if any(planner.spoils_new_pods(f) for f in diagnosis.everything if f.cluster == cluster.name):
            continue
        for server in cluster.dns.servers:
            if step := _step(cluster, server, replacement):
                found.setdefault(cluster.api_host.name, []).append(step)
    return found


def order(work: Workspace) -> dict[str, list[str]]:
    replacements = work.replacements.get()
    found = steps_by_host(examine.load_diagnosis(work), replacements) if replacements else {}
    run = (work.rollback.get() or work.state.read())["run"]
    for host, steps in found.items():
        work.refreshes[host].write({"run": run, "steps": steps})
    return {"hosts": list(found)}


def problems(work: Workspace) -> dict[str, str]:
    found = {}
    for host in work.state.read()["hosts"]:
        if said := " ".join(complaints(work.refreshed[host].get() or {})):
            found[host] = f"DNS pods still run on what was undone. {said}"
    return found
