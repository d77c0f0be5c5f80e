"""The programs that call kubelets by the node's name, and the names that they must look up in DNS."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...module_utils._collect.kubelet_clients import CLIENTS, digest
from ...module_utils._objects import ApiNode
from .._installers.service import process_words
from .._model import Cluster, LocalPod, Node
from .._parse import flags, resolv

FLAG = "kubelet-preferred-address-types"
_DEFAULT_ORDER = "Hostname,InternalDNS,InternalIP,ExternalDNS,ExternalIP"
_NAMES_TO_TRY = 4


@dataclass(frozen=True)
class Client:
    """`pod` is None on the host's network. `order` is None if the flag is not given."""

    program: str
    order: str | None
    pod: LocalPod | None
    resolver: resolv.Resolver
    names: list[str]


def _chosen_name(api_node: ApiNode, order: str) -> str | None:
    entries = (entry for kind in order.split(",") for entry in api_node["addresses"] if entry["type"] == kind)
    address: str | None = next((entry["address"] for entry in entries), None)
    return None if address is None or resolv.address_of(address) else address


def clients(node: Node, cluster: Cluster) -> Iterator[Client]:
    recorded = node.snapshot.sections.get("kubelet_clients", {})
    for process in node.snapshot.processes("|".join(CLIENTS)) if recorded else ():
        files, words = recorded.get(str(process["pid"])), process_words(process)
        # Through an egress proxy, the name is resolved somewhere else.
        if not files or files["hosts"] is None or flags.last(words, "egress-selector-config-file"):
            continue
        order = ",".join(value for value, _ in flags.occurrences(words, FLAG)) or None
        pod = next((pod for pod in node.pods if pod.uid == process["pod"]), None)
        if process["pod"] and pod is None and process["name"] == "metrics-server":
            continue
        listed = set(files["hosts"])
        chosen = (
            _chosen_name(entry, order or _DEFAULT_ORDER) for entry in cluster.api_nodes.values() if entry["ready"]
        )
        names = [name for name in chosen if name and digest(name) not in listed]
        # Nodes that were added last are the likeliest to be missing from DNS, and often sort last.
        sample = list(dict.fromkeys((*names[: _NAMES_TO_TRY // 2], *names[-_NAMES_TO_TRY // 2 :])))
        own_network = pod if pod and pod.addresses else None
        yield Client(process["name"], order, own_network, resolv.parse("/etc/resolv.conf", files["resolv"]), sample)
