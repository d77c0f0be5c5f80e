"""Probes of Services, NodePorts and kubelets. A user's pod gets a TCP handshake, and never any data."""

from collections.abc import Iterable, Iterator

from ...module_utils._objects import Port
from .._core import Probe, ProbeKind
from .._model import Cluster, LocalPod, Node, kube_services, once_per_cluster, policies
from .._model.kube_services import KubeService
from .._tracer import family_of
from .vantages import doubt, probe_from, rotation, senders

KUBELET_PORT = 10250
# Among more, a few tries would say little of any one.
_FEW_ENDPOINTS = 4
# MySQL bans a client after so many handshakes that lead nowhere.
_TOUCHY_PORTS = (3306,)


def _is_touchy(service: KubeService, port: Port) -> bool:
    return any(number in _TOUCHY_PORTS for number in (port["port"], service.ready[0].target(port)))


def _doubt_at(service: KubeService, cluster: Cluster) -> str:
    for endpoint in service.ready:
        if endpoint.pod is None:
            near = policies.near(cluster.api, service.data["namespace"])
            if near:
                return f"{policies.title(near[0])} may select its pods."
        elif reason := doubt(endpoint.pod, "Ingress", cluster):
            return reason
    return ""


@once_per_cluster
def _sure_to_answer(cluster: Cluster) -> dict[KubeService, Port]:
    """Each pod behind these listens, and neither a policy nor a mesh stands before it. The system's come first."""
    found = {}
    services = kube_services.by_name(cluster).values()
    for service in sorted(services, key=lambda each: each.data["namespace"] != "kube-system"):
        port = service.open_port
        if port and service is not kube_services.dns(cluster) and not _is_touchy(service, port):
            is_meshed = any(endpoint.pod and endpoint.pod.is_meshed for endpoint in service.ready)
            if not is_meshed and not _doubt_at(service, cluster):
                found[service] = port
    return found


@once_per_cluster
def _small_and_clusterwide(cluster: Cluster) -> list[KubeService]:
    return [s for s in _sure_to_answer(cluster) if len(s.ready) <= _FEW_ENDPOINTS and not s.is_local("internal")]


def _call(node: Node, pod: LocalPod | None, kind: ProbeKind, service: KubeService, cluster: Cluster) -> Probe:
    port, samples = _sure_to_answer(cluster)[service]["port"], min(len(service.serving(node)), _FEW_ENDPOINTS)
    more = {"samples": samples, "doubt": doubt(pod, "Egress", cluster)}
    return probe_from(node, pod, kind, "tcp", service.addresses[0], port, **more)


def _applications(node: Node, pod: LocalPod | None, cluster: Cluster, index: int) -> Iterator[Probe]:
    here = [
        service
        for service in kube_services.served_on(node, cluster)
        if service in _sure_to_answer(cluster) and len(service.serving(node)) == len(service.on(node))
    ]
    local = (service for service in here if all(endpoint.pod is not pod for endpoint in service.on(node)))
    remote = (each for each in rotation(_small_and_clusterwide(cluster), index, len(here) + 8) if not each.on(node))
    for kind, services in ((ProbeKind.SERVICE_LOCAL, local), (ProbeKind.SERVICE_REMOTE, remote)):
        if service := next(services, None):
            yield _call(node, pod, kind, service, cluster)
    # Only as the one endpoint is a pod sure to be sent back to itself.
    for service in (service for service in here if len(service.on(node)) == 1):
        own = service.on(node)[0].pod
        if not doubt(own, "Egress", cluster):
            yield _call(node, own, ProbeKind.SERVICE_OWN, service, cluster)
            return


def services(node: Node, cluster: Cluster, index: int) -> Iterator[Probe]:
    api = kube_services.by_name(cluster).get("default/kubernetes")
    if api is None:
        return
    place = ("tcp", api.addresses[0], api.ports[0]["port"])
    replicas = [pod for pod in cluster.dns.replicas if pod.node is node]
    for replica in (replica for replica in replicas if replica.local):
        yield probe_from(node, replica.local, ProbeKind.API_SERVICE, *place, target=replica.uid)
    pods = [pod for pod in senders(cluster)[node.name] if pod and not pod.is_meshed]
    for pod in (pod for pod in pods if all(pod is not replica.local for replica in replicas)):
        yield probe_from(node, pod, ProbeKind.API_SERVICE, *place, doubt=doubt(pod, "Egress", cluster))
    yield probe_from(node, None, ProbeKind.SERVICE_HOST, *place)
    yield from _applications(node, pods[0] if pods else None, cluster, index)


def _best_node_port(candidates: Iterable[KubeService], cluster: Cluster) -> tuple[KubeService, Port] | None:
    def drawbacks(entry: tuple[KubeService, Port]) -> tuple[bool, ...]:
        service, port = entry
        is_closed = any(endpoint.listens(port) is False for endpoint in service.ready)
        return is_closed, bool(_doubt_at(service, cluster)), service.data.get("type") != "NodePort"

    ports = ((service, port) for service in candidates if service.ready for port in service.ports if "nodePort" in port)
    usable = ((service, port) for service, port in ports if port["protocol"] == "TCP" and not _is_touchy(service, port))
    return min(usable, key=drawbacks, default=None)


@once_per_cluster
def _on_every_node(cluster: Cluster) -> tuple[KubeService, Port] | None:
    return _best_node_port((s for s in kube_services.by_name(cluster).values() if not s.is_local("external")), cluster)


def node_ports_of(node: Node, cluster: Cluster) -> list[tuple[KubeService, Port]]:
    """One that must answer on this node, for each traffic policy."""
    local = _best_node_port((s for s in kube_services.served_on(node, cluster) if s.is_local("external")), cluster)
    return [entry for entry in (_on_every_node(cluster), local) if entry]


def node_ports(node: Node, cluster: Cluster, index: int) -> Iterator[Probe]:
    """Each node calls the next. One that is alone calls itself."""
    count = len(cluster.networked)
    following = (cluster.networked[(index + step) % count] for step in range(1, count + 1))
    peer = next(each for each in following if not each.kubelet.is_left_out)
    for service, port in node_ports_of(peer, cluster):
        if address := peer.address(family_of(service.addresses[0])):
            more = {"target": peer.name, "doubt": _doubt_at(service, cluster)}
            yield probe_from(node, None, ProbeKind.NODE_PORT, "tcp", address, port["nodePort"], **more)


def kubelets(node: Node, cluster: Cluster) -> Iterator[Probe]:
    """The API server makes these calls. The addresses only tell the tracer their likely way."""
    for peer in cluster.networked if node is cluster.api_host else ():
        if peer.node_name in cluster.api_nodes and peer.links.addresses:
            port = cluster.api_nodes[peer.node_name].get("kubelet_port") or KUBELET_PORT
            address = peer.links.addresses[0]
            yield probe_from(node, None, ProbeKind.KUBELET, "tcp", address, port, target=peer.name, node=peer.node_name)
