"""A probe failed, and no other check says why."""

from collections.abc import Container, Iterator

from .._analysis import drops, odd_one_out, overlay
from .._core import NEED_OF, Evidence, Finding, NeedKind, Probe, ProbeKind, Severity, manual
from .._core.kinds import SERVICE_KINDS
from .._core.symptoms import ProbeLost, Symptom
from .._model import Cluster, Node, proxy_mode
from .._probes import blame, crossings, culprits, judge, sightings, ways
from .._tracer import family_of
from ._check import Check

_NEXT = {
    ProbeKind.UPSTREAM: (
        "Others may reach that server while this pod does not: "
        "look for a filter on the way that goes by source address or source port."
    ),
    ProbeKind.NODE_PORT: "Look for a filter in front of that node's NodePorts, on the node or on the way to it.",
    ProbeKind.KUBELET: "Look at what the API server said, and for a filter on the way from it to that kubelet's port.",
    ProbeKind.POD_GATEWAY: (
        "Look on this node for what stops ARP between a pod and the host: arptables, ebtables, a tc filter."
    ),
    ProbeKind.POD_EGRESS: (
        "The host reaches that address while its pods do not: look at how the node translates their packets, "
        "and for a filter that goes by source address."
    ),
    ProbeKind.PEER_MTU: (
        "Small packets cross and large ones do not: compare the MTU of the pod network with the path between the nodes."
    ),
    ProbeKind.DNS_NAME: (
        "Check that the name exists, and that the upstream resolvers know it. If they do, look at CoreDNS: "
        "its Corefile, and known bugs of its release."
    ),
}
# Their failure is often only that of an endpoint, or of an upstream.
_INDIRECT_KINDS = (
    ProbeKind.DNS_SERVICE,
    ProbeKind.DNS_CACHE,
    ProbeKind.NODE_PORT,
    ProbeKind.POD_EGRESS,
    *SERVICE_KINDS,
)
_CAPTURE = "Capture at each end (tcpdump -ni any host {address}) to see where the packet is last seen."
_ON_THE_NODE = (
    "Every failure leads through this node, so look there first: routing rules (ip rule), tc and XDP filters, "
    "ebtables, IPsec policies (ip xfrm policy)."
)
_BETWEEN = "If it leaves one node and never reaches the other, look at the switch, hypervisor or cloud firewall."
_BY_ROUTER = "The nodes leave pod traffic to a router, so look at its routes too, and at the cloud firewall."


def _next_step(probe: Probe, host: str | None, cluster: Cluster) -> str:
    if advice := ways.blind_spot(probe, cluster):
        return advice
    if ways.is_by_policy(probe, cluster):
        return (
            "A NetworkPolicy admits this NodePort only on its pod's own node. Allow the other nodes' addresses, "
            "those of their tunnels too, or set externalTrafficPolicy to Local."
        )
    if probe.kind in (ProbeKind.DNS_SERVICE, *SERVICE_KINDS) and proxy_mode(cluster.by_name[probe.host]) == "none":
        return (
            "This node has no Service rules at all. Read kube-proxy's log: it may be using an iptables backend "
            "that this kernel does not support."
        )
    if (loss := sightings.of_watched(probe, cluster)) and loss.host:
        return (
            f"The packet vanishes inside {loss.spot}. Look there for an eBPF program or a kernel module that filters."
        )
    if probe.kind in _NEXT:
        return _NEXT[probe.kind]
    if probe.is_always_answered:
        return "The way is open and the answer is wrong: read CoreDNS's log and its Corefile."
    capture, crosses = _CAPTURE.format(address=probe.address), ways.pairs(probe, cluster)
    steps = [_ON_THE_NODE, capture] if host else [capture]
    if crosses and not host:
        steps.append(_BETWEEN)
    if crosses and overlay.is_left_to_a_router(cluster):
        steps.append(_BY_ROUTER)
    if crossings.passes_in_tunnel(probe, cluster):
        steps = ["It is lost inside the tunnel.", *steps, "A backend without one, such as host-gw, avoids it."]
    return " ".join(steps)


def _dns_release(probe: Probe, cluster: Cluster) -> list[Evidence]:
    workload = cluster.dns.coredns.workload if cluster.dns.coredns and probe.kind == ProbeKind.DNS_NAME else None
    return [Evidence("CoreDNS's image", workload["image"])] if workload else []


def _how_far(probe: Probe, cluster: Cluster) -> list[Evidence]:
    trace = ways.trace(probe, cluster)
    if loss := sightings.of_watched(probe, cluster):
        return culprits.testimony(loss, cluster)
    if trace.drops:
        return [drops.cite(trace.drops[0])]
    if trace.unknown:
        return [Evidence("trace", f"could not be followed: {trace.unknown[0]}")]
    hops = [hop for hop in trace.paths[0].hops if hop.direction == "out"] if trace.paths else []
    if not hops:
        return []
    last = f"{hops[-1].host}: {hops[-1].text}"
    return [Evidence("trace", f"no rule or route on the audited nodes stops it; it gets as far as {last}")]


def _sides(failed: list[Probe], cluster: Cluster) -> tuple[list[Node], list[Node]]:
    """The nodes that fail, and those that pass the same kinds of probe. A node cut off fails its peers' too."""
    kinds, lost = {probe.kind for probe in failed}, set(failed)
    broken = [crossing for crossing in crossings.crossings(cluster).values() if lost.intersection(crossing.failed)]
    failing = {probe.subject for probe in failed}
    if common := crossings.common_node(broken):
        failing = {common}
    elif broken:
        ends = {name for crossing in broken for name in crossing.nodes}
        failing = {name for name in ends if all(each.failed for each in crossings.by_node(cluster)[name])} or failing
    tried = {probe.subject for probe in judge.results(cluster) if probe.kind in kinds}
    tried |= {probe.host for probe in cluster.probes_of(ProbeKind.POD_EGRESS) if probe.arrived}
    return (
        [node for node in cluster.networked if node.name in failing],
        [node for node in cluster.networked if node.name in tried - failing],
    )


def _parties(probe: Probe, cluster: Cluster) -> set[str]:
    """The nodes on which its fault may lie. An endpoint's node counts only if its pods fail by address too."""
    if probe.is_always_answered:
        return {probe.subject}
    crossed = (crossings.between(*pair, family_of(probe.address), cluster) for pair in ways.pairs(probe, cluster))
    return {probe.subject, *(name for crossing in crossed if crossing.failed for name in crossing.nodes)}


def _common_host(probes: list[Probe], cluster: Cluster) -> str | None:
    common = set.intersection(*(_parties(probe, cluster) for probe in probes))
    return common.pop() if len(common) == 1 else None


def _by_host(failed: list[Probe], cluster: Cluster) -> dict[str | None, list[Probe]]:
    """A failure is laid at a host only if the packet or its trace ends there, or no other host is on every way."""
    found: dict[str | None, list[Probe]] = {}
    by_need: dict[NeedKind, list[Probe]] = {}
    for probe in failed:
        if (loss := sightings.of(probe, cluster)) and loss.host:
            found.setdefault(loss.host, []).append(probe)
            continue
        stops = () if probe.is_always_answered else ways.trace(probe, cluster).drops
        (found.setdefault(stops[0].host, []) if stops else by_need.setdefault(NEED_OF[probe.kind], [])).append(probe)
    untraced = [probe for probes in by_need.values() for probe in probes]
    common = _common_host(untraced, cluster) if untraced else None
    # Where pods fail between all nodes, a Service with one endpoint must not put the blame on that one's node.
    is_general = NeedKind.POD_TO_POD in by_need and not _common_host(by_need[NeedKind.POD_TO_POD], cluster)
    for probes in by_need.values():
        crosses = is_general and any(ways.pairs(probe, cluster) for probe in probes)
        found.setdefault(common or (None if crosses else _common_host(probes, cluster)), []).extend(probes)
    return found


def on_symptoms(cluster: Cluster, explained: Container[Symptom]) -> Iterator[Finding]:
    judge.require_probes(cluster)
    failed = blame.unexplained(cluster, explained)
    differences = odd_one_out.compare(*_sides(failed, cluster)) if failed else []
    for host, probes in _by_host(failed, cluster).items():
        first = min(probes, key=lambda p: (not sightings.of_watched(p, cluster), p.kind in _INDIRECT_KINDS))
        what = f"({', '.join(dict.fromkeys(probe.kind for probe in probes))}) for a reason that no check knows."
        what = f"fails probes {what}" if host else f"Probes fail {what} No one node is on the way of them all."
        severity: Severity = "error" if any(judge.results(cluster)[probe].breaks for probe in probes) else "warning"
        evidence = [crossings.cite(probe) for probe in dict.fromkeys((first, *probes[:3]))]
        evidence += [*_how_far(first, cluster), *_dns_release(first, cluster), *differences]
        fix = manual(_next_step(first, host, cluster))
        explains = [ProbeLost(probe.key) for probe in probes]
        yield Finding(severity, what, evidence, judge.command(first), fix, explains, host)


CHECK = Check("unexplained-failure", rank=1000, on_symptoms=on_symptoms)
