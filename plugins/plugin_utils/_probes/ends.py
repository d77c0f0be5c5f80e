"""Find the pods and the Service that a connection names."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from ...module_utils._objects import Port
from .._core.connections import Target
from .._model import Cluster, LocalPod, Node, kube_services
from .._model.kube_services import KubeService

# A workload's pods are tried on so many nodes.
SENDERS = 3
# Kubernetes leaves vowels and look-alike digits out of the names that it makes up.
MADE_UP_FROM = "bcdfghjklmnpqrstvwxz2456789"
_MADE_UP = rf"(-[{MADE_UP_FROM}]{{6,10}})?-[{MADE_UP_FROM}]{{5}}|-\d+"


class NotFound(Exception):
    """An end of a connection does not exist, or was not seen."""


@dataclass(frozen=True)
class Sender:
    node: Node
    pod: LocalPod | None

    def __str__(self) -> str:
        return f"pod {self.pod.namespace}/{self.pod.name} on {self.node.name}" if self.pod else self.node.name


def _nearest(typed: str, known: Iterable[str], cutoff: float = 0) -> str:
    close = difflib.get_close_matches(typed, sorted(set(known)), 1, cutoff)
    return f" The nearest match is {close[0]}." if close else ""


def _workload(pod: str) -> str:
    return re.sub(f"({_MADE_UP})$", "", pod)


def pods_named(name: str, pods: Iterable[str]) -> list[str]:
    """The pod of that name, or else the pods of that workload."""
    known = sorted(pods)
    return [name] if name in known else [pod for pod in known if re.fullmatch(f"{re.escape(name)}({_MADE_UP})", pod)]


def senders(source: str, cluster: Cluster) -> list[Sender]:
    if "/" not in source:
        if cluster.by_name.get(source) not in cluster.networked:
            raise NotFound(f"{source} is no node that was read.{_nearest(source, cluster.by_name)}")
        return [Sender(cluster.by_name[source], None)]
    running = {f"{pod.namespace}/{pod.name}": Sender(node, pod) for node in cluster.networked for pod in node.pods}
    by_node = {running[name].node: running[name] for name in reversed(pods_named(source, running))}
    if not by_node:
        nearest = _nearest(source, [*running, *map(_workload, running)])
        raise NotFound(f"No pod or workload {source} runs on the nodes that were read.{nearest}")
    return sorted(by_node.values(), key=lambda sender: sender.node.name)[:SENDERS]


def service_name(target: Target, namespace: str) -> str | None:
    """As NAMESPACE/NAME, if the name has the form of a Service's."""
    labels = target.name.rstrip(".").split(".")
    if target.is_address or (len(labels) > 2 and labels[2] != "svc"):
        return None
    return f"{labels[1] if labels[1:] else namespace}/{labels[0]}"


def nearest_service(target: Target, cluster: Cluster, cutoff: float = 0) -> str:
    names = (f"{each.data['name']}.{each.data['namespace']}" for each in kube_services.by_name(cluster).values())
    return _nearest(target.name, names, cutoff)


def _by_address(target: Target, cluster: Cluster) -> tuple[KubeService, Port] | None:
    if service := kube_services.by_address(cluster).get(target.name):
        return service, _port(service, target)
    is_node = target.protocol == "tcp" and any(target.name in node.links.addresses for node in cluster.networked)
    return kube_services.by_node_port(cluster).get(target.port) if is_node else None


def _port(service: KubeService, target: Target) -> Port:
    offered = {f"{port['port']}/{port['protocol'].lower()}": port for port in service.ports}
    wanted = f"{target.port}/{target.protocol}"
    if wanted in offered:
        return offered[wanted]
    if not service.addresses:
        # A headless Service's name leads straight to its pods, on any port.
        return {"name": "", "port": target.port, "protocol": target.protocol.upper()}
    raise NotFound(f"Service {service.name} has no port {wanted}.{_nearest(wanted, offered)}")


def service(target: Target, sender: Sender, cluster: Cluster) -> tuple[KubeService, Port] | None:
    """None for an address or a name that is no Service's."""
    if target.is_address:
        return _by_address(target, cluster)
    name = service_name(target, sender.pod.namespace if sender.pod else "default")
    services = kube_services.by_name(cluster)
    if name is None or not services:
        return None
    if found := services.get(name):
        return None if found.data.get("type") == "ExternalName" else (found, _port(found, target))
    namespaces = {each.data["namespace"] for each in services.values()}
    namespaces |= {pod.namespace for node in cluster.networked for pod in node.pods}
    # Any other short name may be a host's, which a lookup will tell.
    if ".svc" in target.name or ("." in target.name and name.partition("/")[0] in namespaces):
        raise NotFound(f"There is no Service {name}.{nearest_service(target, cluster)}")
    return None
