"""From findings to a plan: which repairs run, as which steps, in which waves. The plan is plain JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._core import Finding, Step, Unavailable, grouped, some
from .._core.symptoms import CorefileRejected, ResolverFile, Symptom
from .._diagnosis import Diagnosis
from .._model import Cluster
from . import waves
from .format import FORMAT, Plan, Repair, Wave
from .merge import merge
from .splices import MovesSecret


def _with_steps(finding: Finding, steps: Sequence[Step]) -> Finding:
    return replace(finding, fix=replace(finding.fix, steps=steps, finishes_later=True))


def _obstacle(finding: Finding, cluster: Cluster) -> str:
    """Why this repair may not run, or nothing."""
    options, fix = cluster.options.on(finding.host), finding.fix
    allowed = finding.check in options.allow if finding.severity == "info" else options.allows(finding.check)
    if fix.kind == "opt-in" and not allowed:
        since = f", since it {fix.objections[0]}" if fix.objections else ""
        return f"It is opt-in{since}: add -e podnet_allow={finding.check}"
    if cluster.limited and not allowed and fix.steps and all(step.on_cluster for step in fix.steps):
        return f"It changes cluster objects, which under --limit is opt-in: add -e podnet_allow={finding.check}"
    for step in fix.steps:
        node = cluster.by_name[step.host]
        stops_etcd = step.kind == "restart" and node.installer.restart_stops_etcd
        if stops_etcd and (risk := waves.quorum_risk(node, "restart")):
            return risk
    try:
        for host in {step.host for step in fix.steps}:
            merge(cluster.by_name[host], [(finding, step) for step in fix.steps if step.host == host])
    except (MovesSecret, Unavailable) as error:
        return f"It has to be done by hand: {error}"
    return ""


def spoils_new_pods(finding: Finding) -> set[Symptom]:
    keys: set[Symptom] = {key for key in finding.explains if isinstance(key, ResolverFile | CorefileRejected)}
    return set() if finding.severity == "info" else keys


def _choose(diagnosis: Diagnosis, cluster: Cluster, left_out: dict[str, str]) -> list[Finding]:
    chosen = []
    own = (finding for finding in diagnosis.goals if (finding.cluster or "") == cluster.name)
    for finding in (finding for finding in own if finding.fix.steps or finding.fix.needs_reboot):
        if reason := _obstacle(finding, cluster):
            left_out.update({finding.id: reason} if finding.severity != "info" else {})
        elif (
            cluster.limited
            and not cluster.options.on(finding.host).allows(finding.check)
            and any(s.on_cluster for s in finding.fix.steps)
        ):
            chosen.append(_with_steps(finding, [step for step in finding.fix.steps if not step.on_cluster]))
        else:
            chosen.append(finding)

    # A new DNS pod may land on any node, so every node's file and the Corefile must be good first.
    mended = {key for finding in chosen for key in spoils_new_pods(finding)}
    blocker = next((f for f in diagnosis.everything if f.cluster == cluster.name and spoils_new_pods(f) - mended), None)
    for index, finding in enumerate(chosen if blocker else ()):
        kept = [
            step for step in finding.fix.steps if not (step.kind == "replace_pods" and "dns" in step.args["selector"])
        ]
        chosen[index] = _with_steps(finding, kept) if len(kept) < len(finding.fix.steps) else finding
        if blocker and finding.fix.steps and not kept:
            left_out[finding.id] = f"DNS pods are not replaced until {blocker.id} is repaired."
    return [finding for finding in chosen if finding.id not in left_out]


def _wave(kind: str, cluster: Cluster, wanted: Sequence[tuple[Finding, Step]]) -> Wave:
    by_host = grouped((step.host, (finding, step)) for finding, step in wanted)
    hosts = {host: steps for host, pairs in by_host.items() if (steps := merge(cluster.by_name[host], pairs))}
    return {"kind": kind, "hosts": hosts, "verify": True}


def _waves(cluster: Cluster, chosen: Sequence[Finding], waiting: dict[str, str]) -> Iterator[Wave]:
    wanted = [(finding, step) for finding in chosen for step in finding.fix.steps]
    on_nodes = grouped((step.host, (finding, step)) for finding, step in wanted if not step.on_cluster)
    for batch in waves.batches([node for node in cluster.nodes if node.name in on_nodes], cluster.options.serial):
        yield _wave("nodes", cluster, [pair for node in batch for pair in on_nodes[node.name]])

    rebooting = [finding for finding in chosen if finding.fix.needs_reboot and finding.host]
    for [node] in waves.batches([n for n in cluster.nodes if any(f.host == n.name for f in rebooting)], ["1"]):
        reasons = [finding for finding in rebooting if finding.host == node.name]
        if obstacle := waves.reboot_obstacle(node, cluster):
            waiting.update({finding.id: obstacle for finding in reasons})
            continue
        series = [_wave(kind, cluster, [(f, step) for f in reasons]) for kind, step in waves.reboot(node, cluster)]
        yield from (Wave({**wave, "verify": wave is series[-1]}) for wave in series)
    yield _wave("cluster", cluster, [pair for pair in wanted if pair[1].on_cluster])


def _all_or_nothing(diagnosis: Diagnosis, plan: Plan) -> Plan:
    """A declared state is not begun while any part of it is out of reach."""
    planned = {repair["finding"] for repair in plan["repairs"] if repair["outcome"] != "not-allowed"}
    blockers = [finding.id for finding in diagnosis.unmet if finding.id not in planned]
    if not blockers:
        return plan
    reason = f"It waits for {some(blockers, 3)}."
    for repair in (repair for repair in plan["repairs"] if repair["finding"] in planned):
        repair.update({"outcome": "not-allowed", "reason": reason, "waits_for_reboot": False})
    return {**plan, "waves": [], "blockers": blockers}


def make(diagnosis: Diagnosis) -> Plan:
    planned: list[Wave] = []
    repairs: list[Repair] = []
    fleet = diagnosis.fleet
    for cluster in [*fleet.clusters, *([] if diagnosis.holds is None else [fleet.bare])]:
        left_out: dict[str, str] = {}
        waiting: dict[str, str] = {}
        chosen = {finding.id: finding for finding in _choose(diagnosis, cluster, left_out)}
        planned += [wave for wave in _waves(cluster, list(chosen.values()), waiting) if wave["hosts"]]
        for finding in (f for f in diagnosis.active if f.id in chosen or f.id in left_out):
            is_done = finding.id in waiting and not finding.fix.steps
            repairs.append(
                {
                    "finding": finding.id,
                    "check": finding.check,
                    "host": finding.host,
                    "severity": finding.severity,
                    "summary": finding.fix.summary,
                    "note": finding.fix.note,
                    "side_effects": finding.fix.effect_records(),
                    "outcome": "not-allowed" if finding.id in left_out else "pending-reboot" if is_done else "planned",
                    "reason": left_out.get(finding.id) or waiting.get(finding.id, ""),
                    "waits_for_reboot": finding.id in waiting,
                    "finishes_later": chosen.get(finding.id, finding).fix.finishes_later,
                }
            )
    return _all_or_nothing(diagnosis, {"format": FORMAT, "repairs": repairs, "waves": planned})


def findings_in(wave: Wave) -> set[str]:
    return {name for steps in wave["hosts"].values() for step in steps for name in step["findings"]}
