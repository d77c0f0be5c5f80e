"""Kubernetes Services, joined with the pods behind them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._objects import ApiEndpoint, ApiService, Port
from .._core import grouped
from .._tracer import family_of
from .cluster import Cluster, once_per_cluster
from .node import Node
from .pods import LocalPod


@dataclass(frozen=True, eq=False)
class Endpoint:
    address: str
    ready: bool
    node_name: str
    # By the name of the Service's port. None in an older snapshot.
    ports: Mapping[str, int] | None
    node: Node | None
    pod: LocalPod | None

    def target(self, port: Port) -> int | None:
        if self.ports is not None:
            return self.ports.get(port.get("name", ""))
        number = port.get("targetPort", port["port"])
        return number if isinstance(number, int) else None

    def listens(self, port: Port) -> bool | None:
        """None if its sockets were not seen."""
        if self.pod is None or "listens" not in self.pod.data:
            return None
        return f"{self.target(port)}/{port['protocol'].lower()}" in self.pod.data["listens"]


@dataclass(frozen=True, eq=False)
class KubeService:
    data: ApiService
    endpoints: list[Endpoint]

    @property
    def name(self) -> str:
        return f"{self.data['namespace']}/{self.data['name']}"

    @property
    def addresses(self) -> list[str]:
        return [address for address in self.data["clusterIPs"] or () if address != "None"]

    @property
    def ports(self) -> list[Port]:
        return self.data["ports"] or []

    @property
    def selector(self) -> Mapping[str, str]:
        return self.data.get("selector") or {}

    @property
    def is_api(self) -> bool:
        return self.name == "default/kubernetes"

    def is_local(self, traffic: str) -> bool:
        """`traffic` is internal or external."""
        return self.data.get(traffic + "TrafficPolicy") == "Local"

    @cached_property
    def ready(self) -> list[Endpoint]:
        """Those behind its first address."""
        families = [family_of(address) for address in self.addresses[:1]]
        return [each for each in self.endpoints if each.ready and family_of(each.address) in families]

    @cached_property
    def by_node(self) -> dict[str, list[Endpoint]]:
        return grouped((endpoint.node_name, endpoint) for endpoint in self.ready)

    def on(self, node: Node) -> list[Endpoint]:
        return self.by_node.get(node.node_name, [])

    def serving(self, node: Node, traffic: str = "internal") -> list[Endpoint]:
        """Where that node should send its traffic."""
        return self.on(node) if self.is_local(traffic) else self.ready

    @cached_property
    def open_port(self) -> Port | None:
        """A TCP port on which every ready pod is seen to listen."""
        ports = (port for port in self.ports if port["protocol"] == "TCP" and self.ready)
        return next((port for port in ports if all(each.listens(port) for each in self.ready)), None)


@once_per_cluster
def by_name(cluster: Cluster) -> dict[str, KubeService]:
    pods = {(node.node_name, a): (node, pod) for node in cluster.networked for pod in node.pods for a in pod.addresses}

    def endpoint(data: ApiEndpoint) -> Endpoint:
        node, pod = pods.get((data["node"], data["address"]), (None, None))
        return Endpoint(data["address"], data["ready"], data["node"], data.get("ports"), node, pod)

    listed = cluster.api.get("services", ())
    services = (KubeService(data, [endpoint(each) for each in data["endpoints"]]) for data in listed)
    return {service.name: service for service in services}


@once_per_cluster
def by_address(cluster: Cluster) -> dict[str, KubeService]:
    return {address: service for service in by_name(cluster).values() for address in service.addresses}


@once_per_cluster
def by_node_port(cluster: Cluster) -> dict[int, tuple[KubeService, Port]]:
    ports = ((service, port) for service in by_name(cluster).values() for port in service.ports)
    return {
        port["nodePort"]: (service, port) for service, port in ports if "nodePort" in port and port["protocol"] == "TCP"
    }


@once_per_cluster
def _by_node(cluster: Cluster) -> dict[str, list[KubeService]]:
    return grouped((name, service) for service in by_name(cluster).values() for name in service.by_node)


def served_on(node: Node, cluster: Cluster) -> list[KubeService]:
    return list(_by_node(cluster).get(node.node_name, ()))


def dns(cluster: Cluster) -> KubeService | None:
    return by_name(cluster).get(f"kube-system/{cluster.dns.service['name']}") if cluster.dns.service else None
