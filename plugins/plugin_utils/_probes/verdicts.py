"""Decide what the outcome of one probe says about the cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from .._analysis import drops, resolvers
from .._core import Outcome, Probe, ProbeKind
from .._core.kinds import APPLICATION_KINDS, CLUSTER_DNS_KINDS, PEER_KINDS, UNLISTED_KINDS
from .._core.symptoms import Symptom
from .._model import Cluster, Node, once_per_cluster
from . import vantages, ways

# With fewer of its tries lost than this, a path still serves its clients, who try again.
_BEARABLE_LOSS = 0.25


@dataclass(frozen=True)
class Verdict:
    result: Literal["ok", "failed", "unknown"]
    # Why it is unknown, or why its failure can be lived with.
    reason: str = ""
    # Unknown, since the path is closed on purpose or ends at something that need not answer.
    is_moot: bool = False

    @property
    def breaks(self) -> bool:
        """Whether it fails a need."""
        return self.result == "failed" and not self.reason


_OK, _FAILED = Verdict("ok"), Verdict("failed")
_HIDDEN_POLICY = Verdict("unknown", "eBPF may enforce a policy here, and its policies were not read.")


def _moot(reason: str) -> Verdict:
    return Verdict("unknown", reason, is_moot=True)


def _siblings(probe: Probe, cluster: Cluster, kind: ProbeKind) -> list[Probe]:
    """The same sender's other probes of that address."""
    others = cluster.probes_from(cluster.by_name[probe.host], kind)
    return [other for other in others if (other.source, other.address) == (probe.source, probe.address)]


def _by_policy(probe: Probe, cluster: Cluster) -> Verdict:
    drop = next(drop for drop in ways.trace(probe, cluster).drops if drop.owner == "network-policy")
    return _moot(f"A network policy closes this path on {drop.host}.")


def _plain(probe: Probe, cluster: Cluster) -> Verdict:
    # A refusal is no sign of an open way: a policy's REJECT gives one too.
    if probe.got_reply and not probe.outcomes[Outcome.REFUSED]:
        return _FAILED
    if ways.is_by_policy(probe, cluster):
        return _by_policy(probe, cluster)
    return Verdict("unknown", probe.doubt) if probe.doubt and not ways.trace(probe, cluster).drops else _FAILED


@once_per_cluster
def _reached(cluster: Cluster) -> tuple[set[str], set[tuple[str, str]]]:
    """The nodes whose pods answer another node's, and the (node, pod) of the senders that they answer."""
    calls = [p for p in cluster.probes_of(ProbeKind.PEER_TCP, ProbeKind.PEER_UDP) if p.pod and p.arrived]
    return {probe.target for probe in calls}, {(probe.host, probe.pod) for probe in calls}


@once_per_cluster
def _without_dns(cluster: Cluster) -> set[tuple[str, str]]:
    return {(p.host, p.pod) for p in cluster.probes_of(ProbeKind.DNS_SERVICE, ProbeKind.DNS_CACHE) if p.is_dead}


def _may_be_hidden_policy(probe: Probe, cluster: Cluster) -> bool:
    """A policy silences a pod, and not a pair of nodes; and a node that others reach is not cut off."""
    if not probe.pod or probe.got_reply or not vantages.has_hidden_policies(cluster.by_name[probe.host], cluster):
        return False
    if ways.trace(probe, cluster).drops:
        return False
    targets, senders = _reached(cluster)
    sender = (probe.host, probe.pod)
    if probe.kind in PEER_KINDS:
        return sender not in senders or probe.target not in targets
    if probe.kind in (*CLUSTER_DNS_KINDS, ProbeKind.DNS_NAME):
        return _without_dns(cluster) <= {sender} and sender not in senders and probe.host in targets
    # The DNS pods' own calls are ones that the cluster cannot do without.
    return not probe.target


def _general(probe: Probe, cluster: Cluster) -> Verdict:
    verdict = _plain(probe, cluster)
    return _HIDDEN_POLICY if verdict.breaks and _may_be_hidden_policy(probe, cluster) else verdict


def _datagram(probe: Probe, cluster: Cluster) -> Verdict:
    is_all_lost = any(echo.is_dead for echo in _siblings(probe, cluster, ProbeKind.PEER_ECHO)) and not any(
        call.arrived for call in _siblings(probe, cluster, ProbeKind.PEER_TCP)
    )
    if is_all_lost or ways.trace(probe, cluster).drops:
        return _general(probe, cluster)
    return _moot("A closed UDP port need not answer.")


def _clamps_tcp(node: Node) -> bool:
    texts = node.firewall.texts
    return any(mark in (text or "") for text in texts for mark in ("TCPMSS --set-mss", "maxseg size set 1"))


def _full_size(probe: Probe, cluster: Cluster) -> Verdict:
    if ways.is_by_policy(probe, cluster):
        return _by_policy(probe, cluster)
    node = cluster.by_name[probe.host]
    limits = (node.pod_network.route_mtu(pod, probe.address) for pod in node.pods if pod.name == probe.pod)
    if any(limit and probe.size > limit for limit in limits):
        return _moot("The pod's route keeps its own packets smaller than this.")
    if probe.outcomes[Outcome.TOO_BIG]:
        return _moot("The sender is told to use smaller packets.")
    if not any(echo.arrived for echo in _siblings(probe, cluster, ProbeKind.PEER_ECHO)):
        return _moot("A small ping is not answered either.")
    if any(_clamps_tcp(cluster.by_name[name]) for name in (probe.host, probe.target) if name in cluster.by_name):
        return Verdict("failed", "TCP is clamped to a size that crosses, so only large datagrams are lost.")
    return _FAILED


def _session(probe: Probe, cluster: Cluster) -> Verdict:
    calls = [
        p for p in cluster.probes_from(cluster.by_name[probe.host], ProbeKind.PEER_TCP) if p.target == probe.target
    ]
    if any(verdict_on(call, cluster).result == "failed" for call in calls):
        return _FAILED
    return _moot("The pods meet without this session, so the nodes may peer with a router.")


def _has_spare(probe: Probe, cluster: Cluster) -> bool:
    """Each `forward` that names the silent server has another, which answers that pod."""
    asked = cluster.probes_from(cluster.by_name[probe.host], ProbeKind.UPSTREAM)
    alive = {(other.address, other.port) for other in asked if other.target == probe.target and other.arrived}
    lists = [
        {(address, port) for address, port, _ in server.targets(forward, pod)}
        for server in cluster.dns.servers
        for pod in server.pods
        if pod.uid == probe.target
        for forward in server.forwards
    ]
    return bool(alive) and all(each & alive for each in lists if (probe.address, probe.port) in each)


def _upstream(probe: Probe, cluster: Cluster) -> Verdict:
    if probe.is_turned_away and probe.is_partly_asked:
        return Verdict("failed", "It was asked for the root alone, and may serve other names.")
    verdict = _general(probe, cluster)
    # CoreDNS passes over a silent server, but passes a refusal on.
    if verdict.breaks and probe.is_dead and not probe.is_turned_away and _has_spare(probe, cluster):
        return Verdict("failed", "Another upstream answers.")
    return verdict


def _application(probe: Probe, cluster: Cluster) -> Verdict:
    is_on_the_way = ways.trace(probe, cluster).drops or ways.strays(probe, cluster)
    if probe.outcomes[Outcome.REFUSED] == probe.lost and not is_on_the_way:
        return _moot("The application's pod refuses the connection.")
    return _general(probe, cluster)


@once_per_cluster
def _answering_node_ports(cluster: Cluster) -> set[int]:
    return {probe.port for probe in cluster.probes_of(ProbeKind.NODE_PORT) if probe.arrived}


@once_per_cluster
def _answering_only_beside_their_pods(cluster: Cluster) -> set[int]:
    asked = [probe for probe in cluster.probes_of(ProbeKind.NODE_PORT) if probe.outcomes]
    others = {probe.port for probe in asked if bool(probe.arrived) == bool(ways.pairs(probe, cluster))}
    return _answering_node_ports(cluster) - others


def _silent_node_port(probe: Probe, cluster: Cluster) -> Verdict:
    """With no rule in its way."""
    called, answering = ways.service_of(probe, cluster), _answering_node_ports(cluster)
    listening = {endpoint.listens(called[1]) for endpoint in ways.endpoints(probe, cluster)} if called else {None}
    if False in listening:
        return _moot("The application's pod does not listen on the Service's target port.")
    if probe.doubt:
        return _moot(probe.doubt)
    if probe.port in answering or (answering and listening == {True}):
        return _FAILED
    if called and called[0].data.get("type") == "NodePort" and listening == {True}:
        return Verdict("unknown", "No NodePort answers on any node, and no rule on the nodes closes them.")
    return _moot("It answers on no node, and nothing shows that it is meant to.")


def _node_port(probe: Probe, cluster: Cluster) -> Verdict:
    if ways.is_by_policy(probe, cluster):
        # To admit a client on some nodes and not through the others is hardly what was meant.
        if probe.port in _answering_only_beside_their_pods(cluster):
            return Verdict("failed", "A network policy admits it only on its pods' own nodes.")
        return _by_policy(probe, cluster)
    found = ways.trace(probe, cluster).drops
    # Many sites close NodePorts on purpose, but a DROP policy is not how.
    for drop in (drop for drop in found if drop.port == probe.port or drop.host == probe.target):
        if drop.owner != "kube-proxy" and ((drop.backend and not drops.is_forward_policy(drop)) or drop.owner == "ufw"):
            return _moot(f"A rule on {drop.host} closes it: {drops.place(drop)}.")
    return _FAILED if found else _silent_node_port(probe, cluster)


def host_is_answered(probe: Probe, cluster: Cluster) -> bool:
    """At the address outside the cluster from which a pod got nothing."""
    node = cluster.by_name[probe.host]
    if probe.protocol == "icmp":
        return any(
            echo.arrived for echo in cluster.probes_from(node, ProbeKind.HOST_GATEWAY) if echo.address == probe.address
        )
    return bool(resolvers.host_answers(node, cluster, probe.address, probe.port))


@once_per_cluster
def _harmful_obstacles(cluster: Cluster) -> set[Symptom]:
    listed = (probe for probe in cluster.probes if probe.kind not in (*UNLISTED_KINDS, ProbeKind.POD_EGRESS))
    failed = (probe for probe in listed if verdict_on(probe, cluster).result == "failed")
    return {drops.key(drop) for probe in failed for drop in ways.trace(probe, cluster).drops}


def _egress(probe: Probe, cluster: Cluster) -> Verdict:
    if not host_is_answered(probe, cluster):
        return _moot("The host gets no answer from there either.")
    found = ways.trace(probe, cluster).drops
    if found and all(drop.backend and drops.key(drop) not in _harmful_obstacles(cluster) for drop in found):
        return _moot(f"A rule on {found[0].host} closes it: {drops.place(found[0])}.")
    verdict = _general(probe, cluster)
    if not verdict.breaks:
        return _moot(verdict.reason)
    own = cluster.probes_from(cluster.by_name[probe.host], ProbeKind.POD_EGRESS, ProbeKind.UPSTREAM)
    if probe.protocol == "icmp":
        return _moot("Only ping is not answered.") if any(other.got_reply for other in own) else _FAILED
    echoes = (other for other in own if other.protocol == "icmp")
    if found or any(echo.is_dead and host_is_answered(echo, cluster) for echo in echoes):
        return _FAILED
    return Verdict("failed", "Only the resolver is known to be out of reach, and a site may keep pods from it.")


def _direct(probe: Probe, cluster: Cluster) -> Verdict:
    """No policy bears on these."""
    return _FAILED


_TO_A_CLOSED_PORT = (ProbeKind.PEER_TCP, ProbeKind.PEER_UDP, ProbeKind.PEER_LOCAL)
_RULES: dict[ProbeKind, Callable[[Probe, Cluster], Verdict]] = {
    ProbeKind.PEER_UDP: _datagram,
    ProbeKind.PEER_MTU: _full_size,
    ProbeKind.BGP: _session,
    ProbeKind.UPSTREAM: _upstream,
    ProbeKind.NODE_PORT: _node_port,
    ProbeKind.POD_EGRESS: _egress,
    ProbeKind.POD_GATEWAY: _direct,
    ProbeKind.KUBELET: _direct,
    **dict.fromkeys(APPLICATION_KINDS, _application),
}


def _is_rejected(probe: Probe, cluster: Cluster) -> bool:
    """An echo that came back through the same tunnel shows that the trace of the outer packet is wrong."""
    ends = [cluster.by_name.get(name) for name in (probe.host, probe.target)]
    if probe.kind in _TO_A_CLOSED_PORT and all(end and not end.firewall.may_reject for end in ends):
        return False
    rejects = [drop for drop in ways.trace(probe, cluster).drops if drop.rejects]
    if rejects and any(echo.arrived for echo in _siblings(probe, cluster, ProbeKind.PEER_ECHO)):
        return any(not drop.outer for drop in rejects)
    return bool(rejects)


@once_per_cluster
def verdict_on(probe: Probe, cluster: Cluster) -> Verdict:
    if probe.is_intercepted:
        return Verdict("unknown", "A proxy, such as a mesh's, answered in the peer's place.")
    if not probe.outcomes:
        return Verdict("unknown", f"It could not be sent: {probe.said or 'its pod or its link had gone'}.")
    # A REJECT rule refuses just as a closed port does.
    is_rejected = probe.outcomes[Outcome.REFUSED] and _is_rejected(probe, cluster)
    if not (probe.is_lossy or is_rejected):
        return _OK
    verdict = _RULES.get(probe.kind, _general)(probe, cluster)
    if verdict.breaks and not is_rejected and probe.lost < probe.outcomes.total() * _BEARABLE_LOSS:
        return Verdict("failed", "Most of its tries get through.")
    return verdict
