"""Which Kubernetes NetworkPolicies keep one pod's packet from an address."""

import ipaddress

from ...module_utils._objects import Peer, Policy, PolicyPort, PolicyRule, Selector
from .._model import Cluster, LocalPod, policies

_NAME_LABEL = "kubernetes.io/metadata.name"


def _admits_port(rule: PolicyRule, port: int, protocol: str) -> bool:
    """A named port may be this one."""

    def covers(entry: PolicyPort) -> bool:
        first = entry.get("port")
        is_within = not isinstance(first, int) or first <= port <= entry.get("endPort", first)
        return is_within and entry.get("protocol", "TCP").lower() == protocol

    return not rule.get("ports") or any(map(covers, rule["ports"]))


def _in_namespaces(selector: Selector, namespace: str, cluster: Cluster) -> bool:
    """Where the namespace's labels are not known, it may be."""
    labels = cluster.api.get("namespaces", {}).get(namespace)
    keys = {*(selector.get("matchLabels") or ()), *(rule["key"] for rule in selector.get("matchExpressions") or ())}
    if labels is None and keys - {_NAME_LABEL}:
        return True
    return policies.matches(selector, labels or {_NAME_LABEL: namespace})


def _is_peer(peer: Peer, policy: Policy, address: str, pod: LocalPod | None, cluster: Cluster) -> bool:
    if block := peer.get("ipBlock"):
        ranges = (block["cidr"], *block.get("except", ()))
        inside, *excepted = (ipaddress.ip_address(address) in ipaddress.ip_network(r, strict=False) for r in ranges)
        return inside and not any(excepted)
    if pod is None:
        return False
    if "namespaceSelector" in peer:
        is_near = _in_namespaces(peer["namespaceSelector"], pod.namespace, cluster)
    else:
        is_near = pod.namespace == policy["namespace"]
    return is_near and (pod.labels is None or policies.matches(peer.get("podSelector") or {}, pod.labels))


def denying(
    pod: LocalPod | None, direction: str, other: tuple[str, LocalPod | None], port: tuple[int, str], cluster: Cluster
) -> list[Policy]:
    """Those that select the pod, if none of them allows the other end and the destination's port."""
    if pod is None or not pod.addresses:
        return []
    selecting = policies.selecting(cluster.api.get("policies", ()), direction, pod.namespace, pod.labels)
    is_egress = direction == "Egress"
    for policy in selecting:
        for rule in (policy["spec"].get("egress") if is_egress else policy["spec"].get("ingress")) or ():
            peers = rule.get("to") if is_egress else rule.get("from")
            is_peer = not peers or any(_is_peer(peer, policy, *other, cluster) for peer in peers)
            if is_peer and _admits_port(rule, *port):
                return []
    return selecting
