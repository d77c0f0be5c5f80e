"""Pods that wait for a network, and pods that have the same address."""

import re
from dataclasses import dataclass

from ...module_utils._objects import ApiPod
from .._model import Cluster, LocalPod, Node, once_per_cluster

# A plugin that hangs is given up on after four minutes, and only then does kubelet say so.
PATIENCE = 300
_STARTING = ("", "ContainerCreating", "PodInitializing")
_OWN_MISTAKE = re.compile(r"no runtime for|RuntimeHandler|(?i:network-?attachment-?definition)|sysctl")


@dataclass(frozen=True)
class Waiting:
    """`said` is the runtime's refusal, if there is one."""

    pod: ApiPod
    said: str
    seconds: int
    # The pod asks for something that the node lacks, or later pods did get a network.
    is_own_fault: bool

    @property
    def name(self) -> str:
        return f"{self.pod['namespace']}/{self.pod['name']}"


def waiting(node: Node, cluster: Cluster) -> list[Waiting]:
    """Without those that wait for a volume, or that have only just been scheduled."""
    events = cluster.api.get("setup_failures", {})
    connected = {pod["uid"] for pod in node.snapshot.sections["pods"] if pod["addresses"]}
    listed = [pod for pod in node.api.get("pods", ()) if not pod["host_network"]]
    newest = max((pod.get("since", 0) for pod in listed if pod["uid"] in connected), default=0)
    found = []
    for pod in listed:
        if pod["uid"] in connected or pod["leaving"] or pod["ready"] or pod["phase"] in ("Succeeded", "Failed"):
            continue
        if pod["addresses"] and pod["waiting"] not in _STARTING:
            continue
        event = events.get(pod["uid"])
        seconds = int(node.snapshot.data["time"] - pod["since"]) if pod.get("since") else 0
        if event and event["message"]:
            is_own_fault = bool(_OWN_MISTAKE.search(event["message"])) or newest > event["time"] > 0
            found.append(Waiting(pod, event["message"], seconds, is_own_fault))
        elif not event and not pod["addresses"] and seconds > PATIENCE:
            found.append(Waiting(pod, "", seconds, newest > pod["since"] + PATIENCE))
    return found


def stuck(node: Node, cluster: Cluster) -> list[Waiting]:
    """Those that the node fails, the ones with the runtime's words first."""
    return sorted((each for each in waiting(node, cluster) if not each.is_own_fault), key=lambda each: not each.said)


@once_per_cluster
def shared(cluster: Cluster) -> dict[str, list[tuple[Node, LocalPod]]]:
    """Each address that several pods have, with those pods."""
    holders: dict[str, list[tuple[Node, LocalPod]]] = {}
    for node in cluster.networked:
        # Without the API's word, an address may be that of a bridge inside the pod.
        for pod in (pod for pod in node.pods if pod.api or len(pod.addresses) == 1):
            for address in pod.addresses:
                holders.setdefault(address, []).append((node, pod))
    # An inventory can name one machine twice.
    return {a: pods for a, pods in holders.items() if len({(node.node_name, pod.uid) for node, pod in pods}) > 1}


def shared_addresses(node: Node, cluster: Cluster) -> dict[str, list[tuple[Node, LocalPod]]]:
    own = (address for pod in node.pods for address in pod.addresses)
    return {address: shared(cluster)[address] for address in own if address in shared(cluster)}
