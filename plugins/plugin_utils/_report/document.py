"""report.json. Every other report is drawn from it."""

import statistics
from collections.abc import Mapping, Sequence

from .._checks import CHECKS
from .._core import Finding, ProbeKind, Refused, Unavailable
from .._core.kinds import PEER_KINDS
from .._diagnosis import Diagnosis, ProbeResult
from .._model import Cluster, DnsPod, Fleet, Node
from .._plan.format import Repair
from .._plan.merge import merge
from .._plan.splices import MovesSecret
from .._probes import answers, ways
from .._snapshot import Absence
from .._tracer import Hop, HopKind
from . import explanations
from . import format as shown
from .format import Report

SCHEMA = 1


def _changes(finding: Finding, fleet: Fleet) -> list[shown.Change]:
    steps = finding.fix.steps
    try:
        return [
            {"host": host, "summary": step["summary"], "permanent": step["permanent"], "diff": step["diff"]}
            for host in dict.fromkeys(step.host for step in steps)
            for node in [fleet.cluster_of.get(host, fleet.bare).by_name[host]]
            for step in merge(node, [(finding, s) for s in steps if s.host == host])
        ]
    except (MovesSecret, Unavailable):
        return []


def _waiver(finding: Finding, fleet: Fleet) -> shown.Waiver:
    options = next((cluster.options for cluster in fleet.clusters if cluster.name == finding.cluster), fleet.options)
    waivers = options.on(finding.host).waivers
    covering = (waiver for waiver in waivers if waiver.covers(finding.check, finding.host, finding.severity, today=""))
    longest = max(covering, key=lambda waiver: (not waiver.expires, waiver.expires))
    return {"reason": longest.reason, "expires": longest.expires or None}


def _finding(finding: Finding, fleet: Fleet) -> shown.Finding:
    fix = finding.fix
    entry: shown.Finding = {
        "id": finding.id,
        "check": finding.check,
        "severity": finding.severity,
        "host": finding.host,
        "cluster": finding.cluster,
        "waived": finding.waived,
        "summary": finding.summary,
        "evidence": [{"source": item.source, "text": item.text} for item in dict.fromkeys(finding.evidence)],
        "confirm": finding.confirm,
        "docs": f"{explanations.PAGES}/{finding.check}.md",
        "fix": {
            "kind": fix.kind,
            "summary": fix.summary,
            "instructions": list(fix.instructions),
            "note": fix.note,
            "needs_reboot": fix.needs_reboot,
            "side_effects": fix.effect_records(),
            "changes": _changes(finding, fleet),
        },
    }
    return {**entry, "waiver": _waiver(finding, fleet)} if finding.waived else entry


def _iptables_backend(node: Node) -> str | None:
    try:
        return node.firewall.host_backend()
    except Unavailable:
        return None


def _host(name: str, host: Node | Absence, fleet: Fleet) -> shown.Host:
    if isinstance(host, Absence):
        return {
            "status": host.status,
            "installer": None,
            "cluster": None,
            "reason": host.reason,
            "next": host.next_command,
        }
    cluster = fleet.cluster_of.get(name)
    return {
        "status": "audited",
        "installer": host.detected.name if host.detected else "none",
        "cluster": cluster.name if cluster else None,
        "node": host.node_name if cluster else None,
        "os": host.os_release.get("PRETTY_NAME", host.system["os"]),
        "kernel": host.system["kernel"],
        "machine": host.system["machine"],
        "model": host.snapshot.sections.get("platform", {}).get("model") or None,
        "iptables": _iptables_backend(host),
        "resolv_conf": host.kubelet.value("resolv-conf") or None,
    }


def _hops(hops: Sequence[Hop]) -> list[shown.Hop]:
    def entry(hop: Hop) -> shown.Hop:
        plain = shown.Hop(host=hop.host, direction=hop.direction, text=hop.text)
        return {**plain, "stops": True} if hop.kind is HopKind.STOPPED else plain

    return list(map(entry, hops))


def connections(cluster: Cluster) -> list[shown.Connection]:
    return [
        {
            "from": answer.connection.source,
            "to": answer.connection.to,
            "expect": answer.connection.expect,
            "result": answer.result,
            "cause": answer.cause or None,
            "tried": any(
                reply.call.lookup or (reply.call.probe and reply.call.probe.tries) for reply in answer.replies
            ),
            "ways": [
                {
                    "from": way.sender,
                    "to": way.endpoint,
                    "result": way.result,
                    "cause": way.cause or None,
                    "hops": _hops(way.hops),
                }
                for reply in answer.replies
                for way in reply.ways
            ],
        }
        for answer in answers.answers(cluster)
    ]


def _probe(row: ProbeResult, fleet: Fleet, replicas: Mapping[str, DnsPod]) -> shown.Probe:
    probe = row.probe
    entry: shown.Probe = {
        "from": probe.host,
        "kind": probe.kind.value,
        "to": probe.to,
        "result": row.result,
        "cause": row.cause,
        "pod": probe.pod or None,
        "sent": probe.outcomes.total(),
        "lost": probe.lost,
    }
    if row.reason:
        entry["reason"] = row.reason
    if probe.arrived and (times := [each["ms"] for each in probe.tries if "ms" in each]):
        entry["ms"] = statistics.median_low(times)
    if probe.kind in (*PEER_KINDS, ProbeKind.NODE_PORT, ProbeKind.KUBELET):
        entry["peer"] = probe.target
    if probe.kind == ProbeKind.DNS_REPLICA and (replica := replicas.get(probe.target)):
        entry["replica"] = replica.name
        if replica.node:
            entry["peer"] = replica.node.name
    if probe.kind == ProbeKind.DNS_NAME:
        entry["name"] = probe.question
    if row.result != "ok":
        entry["outcomes"] = dict(probe.outcomes)
    if row.result == "failed":
        paths = ways.trace(probe, fleet.cluster_of[probe.host]).paths
        path = next((path for path in paths if path.drops), paths[0] if paths else None)
        entry["hops"] = _hops(path.hops if path else ())
    return entry


def probes(diagnosis: Diagnosis) -> list[shown.Probe]:
    fleet = diagnosis.fleet
    probed = {fleet.cluster_of[row.probe.host] for row in diagnosis.probes if row.probe.kind == ProbeKind.DNS_REPLICA}
    replicas = {pod.uid: pod for cluster in probed for pod in cluster.dns.replicas}
    return [_probe(row, fleet, replicas) for row in diagnosis.probes]


def needs(diagnosis: Diagnosis) -> list[shown.Need]:
    return [
        {
            "kind": need.kind.value,
            "host": need.host,
            "state": need.state,
            "reason": need.reason or None,
            "cause": need.cause,
            "suspects": list(need.suspects),
            "excused": need.is_excused,
        }
        for need in diagnosis.needs
    ]


def before(diagnosis: Diagnosis) -> shown.Audit:
    findings = [_finding(finding, diagnosis.fleet) for finding in diagnosis.findings]
    return {"status": diagnosis.status, "findings": findings, "needs": needs(diagnosis), "probes": probes(diagnosis)}


def unfinished(run: str, error: Exception) -> Report:
    """Of a run that was refused, or that failed before it had a diagnosis."""
    status = "refused" if isinstance(error, Refused) else "failed"
    gap = shown.NotChecked(check=None, host=None, cluster=None, reason=str(error), left_out=False)
    report = Report(schema=SCHEMA, run=run, status=status, findings=[], needs=[], probes=[])
    return {**report, "clusters": {}, "hosts": {}, "repairs": [], "not_checked": [gap]}


def build(run: str, diagnosis: Diagnosis, repairs: Sequence[Repair] = ()) -> Report:
    fleet = diagnosis.fleet
    return {
        "schema": SCHEMA,
        "run": run,
        "status": diagnosis.status,
        "fail_on": fleet.options.fail_on,
        "checks": [check for check in CHECKS if fleet.options.selects(check)],
        "checks_left_out": [check for check in CHECKS if not fleet.options.selects(check)],
        "clusters": {
            cluster.name: {"cni": cluster.cni, "proxy_mode": cluster.proxy_mode} for cluster in fleet.clusters
        },
        "hosts": {name: _host(name, host, fleet) for name, host in fleet.hosts.items()},
        "findings": [_finding(finding, fleet) for finding in diagnosis.findings],
        "explanations": explanations.of(finding.check for finding in diagnosis.findings),
        "needs": needs(diagnosis),
        "probes": probes(diagnosis),
        "connections": [entry for cluster in fleet.clusters for entry in connections(cluster)],
        "repairs": [
            {
                "check": repair["check"],
                "host": repair["host"],
                "outcome": repair["outcome"],
                "summary": repair["summary"],
                "reason": repair["reason"],
                "note": repair["note"],
                "side_effects": repair["side_effects"],
            }
            for repair in repairs
        ],
        "not_checked": [
            {
                "check": gap.check,
                "host": gap.host,
                "cluster": gap.cluster,
                "reason": gap.reason,
                "left_out": not gap.counts,
            }
            for gap in diagnosis.not_checked
        ],
    }
