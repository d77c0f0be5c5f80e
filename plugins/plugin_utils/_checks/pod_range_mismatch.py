"""The CNI, the Node object and kube-proxy disagree on where a node's pods live."""

import shlex
from collections.abc import Container, Iterator

import netaddr

from .. import _cnis
from .._analysis import sandboxes
from .._core import Evidence, Finding, manual
from .._core.symptoms import AddressShared, CutOff, NoSandbox, Symptom
from .._model import Cluster, Node, proxy_config
from .._probes import crossings
from ._check import Check

_RECREATE = "Then delete the pod bridge, if there is one, and recreate the node's pods."


def _ranges(texts: list[str]) -> netaddr.IPSet:
    return netaddr.IPSet(netaddr.IPNetwork(text).cidr for text in texts if "/" in text)


def _cni_strays(node: Node, cluster: Cluster, explained: Container[Symptom]) -> Finding | None:
    """Many set-ups ignore podCIDR and route the CNI's ranges themselves, so it takes a failure to show harm."""
    given, used = node.kubelet.pod_ranges, node.pod_network.subnets
    if not given or _ranges(used).issubset(_ranges(given)):
        return None
    own = crossings.by_node(cluster)[node.name]
    is_cut_off = bool(own) and all(crossing.is_dead for crossing in own) and CutOff(node.name) not in explained
    shared = sandboxes.shared_addresses(node, cluster)
    if not is_cut_off and not shared:
        return None
    cni = node.pod_network.cni
    elsewhere = (profile.subnets_source for profile in _cnis.PROFILES if profile.node_subnets(node.snapshot))
    source = cni.path if cni and cni.subnets else next(elsewhere, "the pod network's settings")
    what = f"gives its pods addresses from {', '.join(used)}, but the cluster looks for them in {', '.join(given)}."
    evidence = [
        Evidence(source, f"subnet {', '.join(used)}"),
        Evidence(f"Node {node.node_name}", f"podCIDR {', '.join(given)}"),
        *[crossings.cite(probe) for crossing in own for probe in crossing.failed][:1],
    ]
    confirm = shlex.join(["kubectl", "get", "node", node.node_name, "-o", "jsonpath={.spec.podCIDRs}"])
    fix = manual(f"Set the subnet in {source} to {', '.join(given)}.", _RECREATE)
    explains = [CutOff(node.name), *map(AddressShared, shared), *crossings.consequences(own, cluster)]
    return Finding("error", what, evidence, confirm, fix, explains, node.name)


def _outside_network(profile: _cnis.Profile, cluster: Cluster) -> Finding | None:
    network = profile.fixed_network(cluster.api.get("settings", {}))
    if network is None:
        return None
    nodes = [node for node in cluster.networked if node.kubelet.api_node and sandboxes.stuck(node, cluster)]
    outside = [node for node in nodes if not _ranges(node.kubelet.pod_ranges) & _ranges(network.ranges)]
    if not outside:
        return None
    ranges = ", ".join(network.ranges)
    names = ", ".join(node.name for node in outside[:5])
    what = f"{profile.title}'s network is {ranges}, and has no part for {names}, so pods get no address there."
    evidence = [Evidence(network.source, f"Network {ranges}")]
    for node in outside[:3]:
        given = ", ".join(node.kubelet.pod_ranges) or "is not set"
        evidence.append(Evidence(f"Node {node.node_name}", f"podCIDR {given}"))
    confirm = "kubectl get nodes -o custom-columns=NAME:.metadata.name,RANGES:.spec.podCIDRs"
    fix = manual(f"Give {profile.title}'s {network.file} and the controller manager's --cluster-cidr the same range.")
    explains = [key for node in outside for key in (NoSandbox(node.name), CutOff(node.name))]
    return Finding("error", what, evidence, confirm, fix, explains)


def _outside_proxy(cluster: Cluster) -> Finding | None:
    shared = cluster.api.get("settings", {}).get("clusterCIDR", "")
    for node in cluster.networked:
        declared = str(proxy_config(node).get("clusterCIDR") or shared)
        known = _ranges(declared.split(","))
        families = {cidr.version for cidr in known.iter_cidrs()}
        addresses = (netaddr.IPAddress(address) for pod in node.pods for address in pod.addresses)
        if stray := next((each for each in addresses if each.version in families and each not in known), None):
            return Finding(
                "info",
                f"kube-proxy takes {declared} for the pods' range, so it masquerades the calls of pods outside it. "
                "Their Services, and network policies, see a node's address.",
                [Evidence("kube-proxy", f"clusterCIDR: {declared}"), Evidence(node.name, f"has a pod at {stray}")],
                "kubectl get pods -A -o wide",
                manual("Set clusterCIDR in kube-proxy's configuration to the pods' range, and restart it."),
            )
    return None


def on_symptoms(cluster: Cluster, explained: Container[Symptom]) -> Iterator[Finding | None]:
    for node in cluster.with_readable_cni:
        yield _cni_strays(node, cluster, explained) if node.links.are_readable else None
    yield next(filter(None, (_outside_network(p, cluster) for p in _cnis.PROFILES)), None) or _outside_proxy(cluster)


CHECK = Check("pod-range-mismatch", rank=180, on_symptoms=on_symptoms)
