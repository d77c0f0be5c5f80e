"""Whether a node's kubelet runs, and is heard by the API server."""

from dataclasses import dataclass

from .._core import Evidence
from .._model import Cluster, Node


@dataclass(frozen=True)
class Problem:
    """`what` follows the node's name."""

    what: str
    evidence: list[Evidence]


def problem(node: Node, cluster: Cluster) -> Problem | None:
    if node.kubelet.is_left_out:
        return None
    known, said = node.kubelet.api_node, []
    if known and not known["ready"]:
        said.append(Evidence(f"Node {node.node_name}", f"is not Ready. {known.get('why_not_ready', '')}".strip()))
    if node.installer.process is None:
        unit = node.installer.service.name
        return Problem("runs no kubelet", [Evidence("processes", f"{unit} is not running"), *said])
    if "own_error" in node.api:
        said.append(Evidence("kubelet's way to the API server", node.api["own_error"]))
    if known and not known["ready"]:
        return Problem("is not Ready", said)
    # Its own name is known only from its certificate. With that unread, it may be a Node that no host was matched with.
    if known is None and cluster.api and (node.api.get("node_name") or not cluster.absent_nodes):
        return Problem("is not registered", [Evidence("the API server", f"has no Node {node.node_name}"), *said])
    return None
