"""Leaked host-local leases fill the node's range."""

import posixpath
import shlex

import netaddr

from .._core import Evidence, Finding, Fix, Phase, Step
from .._core.symptoms import DnsPodDown, NoSandbox
from .._model import Cluster, Node
from ._check import Check

# With no more than this share free, the next rollout can use it up.
_NEARLY_FULL = 0.05


def _capacity(subnet: netaddr.IPNetwork) -> int:
    """Without the network's address, the gateway's and, in IPv4, the broadcast address."""
    return int(subnet.size) - (3 if subnet.version == 4 else 2)


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    if node.pod_network.cni is None or not node.pod_network.subnets:
        return None
    listed = [pod for pod in node.api.get("pods", ()) if pod["phase"] not in ("Succeeded", "Failed")]
    in_use = {address for pod in (*node.snapshot.sections["pods"], *listed) for address in pod["addresses"]}
    for folder, leases in node.snapshot.sections["leases"].items():
        if posixpath.basename(folder) != node.pod_network.cni.network:
            continue
        leaked = [address for address in leases["leaked"] if address not in in_use]
        for family in node.pod_network.families if leaked else ():
            subnets = [
                subnet for subnet in map(netaddr.IPNetwork, node.pod_network.subnets) if subnet.version == family
            ]
            taken = [a for a in (*leases["held"], *leases["leaked"]) if any(a in subnet for subnet in subnets)]
            capacity, lost = sum(map(_capacity, subnets)), len(set(taken) & set(leaked))
            free = capacity - len(taken)
            if not lost or free > capacity * _NEARLY_FULL:
                continue
            waiting = [p for p in listed if p["phase"] == "Pending" and not p["addresses"] and not p["host_network"]]
            state = f"has only {free} pod addresses left" if free > 0 else "has no address left for a new pod"
            summary = f"free {len(leaked)} leases in {folder}"
            step = Step(node.name, "free_leases", Phase.KERNEL, summary, {"folder": folder, "addresses": leaked})
            what = f"{state}: {lost} of its {capacity} are leased to sandboxes that no longer exist."
            evidence = [
                Evidence(folder, f"{len(taken)} leases in {subnets[0]}, of which {lost} have no sandbox"),
                *(Evidence(f"pod {pod['namespace']}/{pod['name']}", "has no address") for pod in waiting[:2]),
            ]
            confirm = f"ls {shlex.quote(folder)} | wc -l; crictl pods -q | wc -l"
            fix = Fix("opt-in", "Free the leases that have no sandbox. The others stay.", [step])
            explains = [NoSandbox(node.name), *(DnsPodDown(pod["uid"]) for pod in waiting if free <= 0)]
            return Finding("warning" if free > 0 else "error", what, evidence, confirm, fix, explains)
    return None


CHECK = Check("ipam-exhausted", rank=190, on_node=on_node)
