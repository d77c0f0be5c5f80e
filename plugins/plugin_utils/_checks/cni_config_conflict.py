"""A stray CNI file sorts ahead of the cluster's own, and the runtime uses only the first."""

import shlex

import netaddr

from .. import _cnis
from .._core import Evidence, Finding, Severity, manual
from .._core.symptoms import CutOff, DnsPodDown, ProbeLost, Symptom
from .._model import Cluster, Node, cni, once_per_cluster
from .._probes import crossings, judge
from .._repairs import pods
from ._check import Check

# What containerd, CRI-O, Podman and nerdctl call their sample networks.
_SAMPLES = ("containerd-net", "crio", "podman", "bridge")
_AGENTS = {profile.name: profile.agent for profile in _cnis.PROFILES if profile.agent}


def _ranges(network: cni.Cni) -> netaddr.IPSet:
    return netaddr.IPSet(netaddr.IPNetwork(subnet).cidr for subnet in network.subnets)


@once_per_cluster
def _first_networks(cluster: Cluster) -> set[str]:
    return {node.pod_network.cni.network for node in cluster.with_readable_cni if node.pod_network.cni}


def _is_foreign(first: cni.Cni, node: Node, cluster: Cluster) -> bool:
    """Its addresses are none of those that the cluster gave this node."""
    if first.network not in _SAMPLES and _first_networks(cluster) == {first.network}:
        return False
    given = netaddr.IPSet(node.kubelet.pod_ranges)
    is_outside = not _ranges(first) & given
    has_own_subnets = first.kind in ("bridge", "ptp") and bool(first.subnets)
    return has_own_subnets and is_outside and (bool(given) or first.network in _SAMPLES)


@once_per_cluster
def _running_agents(cluster: Cluster) -> set[str]:
    return {kind for kind, name in _AGENTS.items() if any(node.snapshot.processes(name) for node in cluster.nodes)}


def _is_abandoned(first: cni.Cni, rightful: cni.Cni, node: Node, cluster: Cluster) -> bool:
    """Its plugin has been uninstalled, and the next file's is at work."""
    running = _running_agents(cluster)
    is_at_work = rightful.kind in running or _cnis.named(rightful.kind).has_taken_over(node.snapshot, node.net.links)
    return first.kind in _AGENTS and first.kind not in running and is_at_work


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    cni.require_valid_first(node.snapshot)
    networks = [each for each in cni.configured(node.snapshot) if each.kind != "loopback"]
    rightful = next((each for each in networks[1:] if each.network not in _SAMPLES), None)
    if rightful is None:
        return None
    first = networks[0]
    if not _is_foreign(first, node, cluster) and not _is_abandoned(first, rightful, node, cluster):
        return None
    ranges = _ranges(first)
    strays = [pod for pod in node.pods if any(address in ranges for address in pod.addresses)]
    failed = judge.failures(cluster) if strays else []
    lost = [probe for probe in failed if probe.source in ranges or probe.address in ranges]
    is_alone = bool(first.subnets) and max(len(cluster.nodes), len(cluster.api_nodes)) == 1
    own = crossings.by_node(cluster)[node.name]
    is_routed = any(p.arrived and p.pod and (p.source in ranges or p.address in ranges) for c in own for p in c.probes)
    severity: Severity = "error" if lost else "info" if is_alone or is_routed else "warning"
    effects = {
        "error": "so its pods are on a network that the rest of the cluster does not know.",
        "warning": "so its new pods do not join the cluster's network.",
        "info": "with no harm so far.",
    }
    explains: list[Symptom] = [CutOff(node.name), *(DnsPodDown(pod.uid) for pod in strays)]
    explains += [ProbeLost(probe.key) for probe in cluster.probes_from(node) if probe.pod and probe.source in ranges]
    what = f"sets pods up from {first.path} and not from {rightful.path}, {effects[severity]}"
    described = f"network {first.network}, plugin {first.kind} {' '.join(first.subnets)}".rstrip()
    evidence = [
        Evidence(first.path, f"sorts first: {described}"),
        Evidence(rightful.path, f"is not used: network {rightful.network}, plugin {rightful.kind}"),
        *(Evidence(f"pod {pod.namespace}/{pod.name}", f"has {', '.join(pod.addresses)}") for pod in strays[:3]),
    ]
    confirm = shlex.join(["ls", first.path.rpartition("/")[0]])
    fix = manual(
        "Move the stray file away, and recreate the pods that it set up.",
        shlex.join(["mv", first.path, first.path + ".unused"]),
        *(pods.delete_command(pod.namespace, pod.name) for pod in strays[:20]),
    )
    return Finding(severity, what, evidence, confirm, fix, explains if severity == "error" else [])


CHECK = Check("cni-config-conflict", rank=170, on_node=on_node)
