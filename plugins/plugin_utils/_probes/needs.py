"""What each node needs, and whether the probes and facts prove it. No check and no waiver has a say here."""

from collections.abc import Callable, Iterator

from .._analysis import kubelets, sandboxes
from .._core import NEED_OF, Failure, LeftOut, Need, NeedKind, Probe, ProbeKind, Unavailable
from .._core.needs import State
from .._core.symptoms import AddressShared, NodeDown, NoSandbox
from .._model import Cluster, Node, once_per_cluster
from .._parse import dns_messages
from . import blame, judge, ways

_NOTHING_TO_PROBE = {
    NeedKind.CLUSTER_DNS: "No address of cluster DNS is known.",
    NeedKind.UPSTREAM_DNS: "No DNS pod on this node forwards to a server outside the cluster.",
    NeedKind.POD_TO_POD: "No other pod was found to call.",
    NeedKind.SERVICE: "The API lists no Service to call.",
    NeedKind.NODE_PORT: "No TCP NodePort should answer on this node.",
    NeedKind.EGRESS: "It has no pod, or uses no resolver or router outside the cluster.",
}
# A cluster can do without these. The others stay unproved where a policy closes every path that was tried.
_OPTIONAL_KINDS = (ProbeKind.NODE_PORT, ProbeKind.POD_EGRESS, ProbeKind.PEER_LOCAL, ProbeKind.POD_GATEWAY)
_NOT_RECORDED = "The snapshot is from a release that did not record this."


Judgement = tuple[State, str]


@once_per_cluster
def _probes_by_need(cluster: Cluster) -> dict[tuple[str, NeedKind | None], list[Probe]]:
    """A packet between two nodes' pods speaks for both."""
    found: dict[tuple[str, NeedKind | None], list[Probe]] = {}
    for probe in judge.results(cluster):
        need = NEED_OF.get(probe.kind)
        for host in {probe.host, probe.target} if need == NeedKind.POD_TO_POD else {probe.subject}:
            found.setdefault((host, need), []).append(probe)
    return found


@once_per_cluster
def _crossed_by_dns(cluster: Cluster) -> set[str]:
    """A replica's answer also proves the pod network between two nodes."""
    answered = (probe for probe in cluster.probes if probe.kind == ProbeKind.DNS_REPLICA and probe.got_reply)
    return {name for probe in answered for pair in ways.pairs(probe, cluster) for name in pair}


def _unprobed(kind: NeedKind, node: Node, cluster: Cluster) -> Judgement:
    if not cluster.options.probe:
        return "not-needed", "podnet_probe is false."
    if node not in cluster.networked:
        return "unproved", "The node's links or pods could not be read, so it sent no probes."
    if reason := judge.unprobed(cluster).get(node.name):
        return "unproved", f"The node sent no probes: {reason}"
    if kind in (NeedKind.CLUSTER_DNS, NeedKind.UPSTREAM_DNS) and not dns_messages.available():
        return "unproved", dns_messages.MISSING
    if kind in (NeedKind.CLUSTER_DNS, NeedKind.SERVICE, NeedKind.NODE_PORT):
        cluster.require_api()
    if kind in (NeedKind.SERVICE, NeedKind.NODE_PORT, NeedKind.EGRESS) and not node.snapshot.data.get("revision"):
        return "not-needed", _NOT_RECORDED
    return "unproved" if kind == NeedKind.CLUSTER_DNS else "not-needed", _NOTHING_TO_PROBE[kind]


def _by_probes(kind: NeedKind, node: Node, cluster: Cluster) -> Judgement:
    probes = _probes_by_need(cluster).get((node.name, kind), [])
    if kind == NeedKind.POD_TO_POD and node.name in _crossed_by_dns(cluster):
        return "proved", ""
    # Pods that meet on their own node say nothing of the way to the others.
    telling = [probe for probe in probes if probe.kind not in (ProbeKind.PEER_LOCAL, ProbeKind.BGP)] or probes
    verdicts = {probe: judge.results(cluster)[probe] for probe in telling}
    if any(v.result == "ok" or (v.result == "failed" and probe.arrived) for probe, v in verdicts.items()):
        return "proved", ""
    if not verdicts:
        return _unprobed(kind, node, cluster)
    probe, verdict = min(verdicts.items(), key=lambda entry: (entry[1].is_moot, entry[0].kind == ProbeKind.PEER_UDP))
    is_dispensable = probe.kind in _OPTIONAL_KINDS and (verdict.is_moot or verdict.result == "failed")
    return "not-needed" if is_dispensable else "unproved", verdict.reason


def _node(kind: NeedKind, node: Node, cluster: Cluster) -> Judgement:
    if _probes_by_need(cluster).get((node.name, kind)):
        return _by_probes(kind, node, cluster)
    if not cluster.options.probe:
        return "not-needed", "podnet_probe is false."
    cluster.require_api()
    if not node.snapshot.data.get("revision"):
        return "not-needed", _NOT_RECORDED
    return "unproved", "The API server was not asked to call its kubelet."


def _pod_network(kind: NeedKind, node: Node, cluster: Cluster) -> Judgement:
    if not node.snapshot.data.get("revision"):
        return "not-needed", _NOT_RECORDED
    if "pods" not in node.api:
        why = node.api.get("own_error", "kubelet's credentials were not found.")
        return "unproved", f"The pods that wait on this node could not be listed: {why}"
    if not node.kubelet.is_ready and not any(pod.addresses for pod in node.pods):
        return "unproved", "The node is not Ready, and has no pod."
    return "proved", ""


def _node_failures(node: Node, cluster: Cluster) -> Iterator[Failure]:
    if problem := kubelets.problem(node, cluster):
        yield Failure(f"The node {problem.what}.", [NodeDown(node.name)])


def _pod_network_failures(node: Node, cluster: Cluster) -> Iterator[Failure]:
    for stuck in sandboxes.stuck(node, cluster)[:1]:
        yield Failure(f"Pod {stuck.name} gets no network.", [NoSandbox(node.name), *blame.of_plugin(node, cluster)])
    for address, holders in sandboxes.shared_addresses(node, cluster).items():
        yield Failure(f"{len(holders)} pods have the address {address}.", [AddressShared(address)])


_FACTS = {NeedKind.NODE: _node_failures, NeedKind.POD_NETWORK: _pod_network_failures}
_PROOFS: dict[NeedKind, Callable[[NeedKind, Node, Cluster], Judgement]] = {
    NeedKind.NODE: _node,
    NeedKind.POD_NETWORK: _pod_network,
}


def _failures(kind: NeedKind, node: Node, cluster: Cluster) -> Iterator[Failure]:
    yield from _FACTS[kind](node, cluster) if kind in _FACTS else ()
    for probe in _probes_by_need(cluster).get((node.name, kind), ()):
        if judge.results(cluster)[probe].breaks:
            account = f"{probe.kind} probe from {probe.host}, {probe.account}."
            yield Failure(account, list(blame.of_probe(probe, cluster)))


def need(kind: NeedKind, node: Node, cluster: Cluster) -> Need:
    if node.kubelet.is_left_out:
        return Need(kind, node.name, "not-needed", "This server runs no kubelet.")
    if failures := list(_failures(kind, node, cluster)):
        return Need(kind, node.name, "failed", failures[0].account, failures)
    try:
        return Need(kind, node.name, *_PROOFS.get(kind, _by_probes)(kind, node, cluster))
    except Unavailable as error:
        return Need(kind, node.name, "not-needed" if isinstance(error, LeftOut) else "unproved", str(error))
