"""A Service's selector, ports or endpoints miss its pods. For an application that is its owner's affair, so `info`."""

import difflib
import shlex
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

from ...module_utils._objects import ApiPod, Port
from .._analysis import overlay
from .._core import Evidence, Finding, ProbeKind, Severity, grouped, label_list, manual
from .._core.symptoms import DnsPodDown, ServiceAstray, Symptom
from .._model import Cluster, kube_services, once_per_cluster
from .._model.kube_services import Endpoint, KubeService
from .._probes import blame, ways
from ._check import Check

_LISTED = 5
# How alike a label must be to a selector's, to be taken for what was meant.
_ALIKE = 0.6


@dataclass(frozen=True)
class _Misfit:
    """`what` follows the Service's name."""

    what: str
    evidence: list[Evidence]
    advice: str


@once_per_cluster
def _pods_by_namespace(cluster: Cluster) -> dict[str, list[ApiPod]]:
    listed = (pod for node in cluster.nodes for pod in node.api.get("pods", ()))
    pods = (pod for pod in (*cluster.require_api()["dns_pods"], *listed) if not pod["leaving"])
    return grouped((pod["namespace"], pod) for pod in pods if pod["phase"] not in ("Succeeded", "Failed"))


def _is_near_miss(selector: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    missed = [(key, value) for key, value in selector.items() if labels.get(key) != value]
    if len(missed) != 1:
        return False
    key, value = missed[0]
    spellings = [labels[key]] if key in labels else [name for name in labels if labels[name] == value]
    return len(selector) > 1 or bool(difflib.get_close_matches(value if key in labels else key, spellings, 1, _ALIKE))


def _meant_pod(service: KubeService, cluster: Cluster) -> ApiPod | None:
    """A Service whose workload is scaled to nothing has no such pod, and is no mistake."""
    pods = _pods_by_namespace(cluster).get(service.data["namespace"], [])
    if any(service.selector.items() <= pod["labels"].items() for pod in pods):
        return None
    if service is kube_services.dns(cluster) and cluster.dns.coredns:
        replicas = {pod.uid for pod in cluster.dns.coredns.pods}
        return next((pod for pod in pods if pod["uid"] in replicas), None)
    return next((pod for pod in pods if _is_near_miss(service.selector, pod["labels"])), None)


def _selector(service: KubeService, cluster: Cluster) -> _Misfit | None:
    pod = _meant_pod(service, cluster) if service.selector and not service.endpoints else None
    if pod is None:
        return None
    what = f"selects {label_list(service.selector)}, which no pod has"
    evidence = [Evidence(f"pod {pod['namespace']}/{pod['name']}", f"has the labels {label_list(pod['labels'])}")]
    return _Misfit(what, evidence, "Make the selector agree with the pods' labels.")


def _listening(service: KubeService, endpoint: Endpoint, cluster: Cluster) -> list[str] | None:
    """None if it is not known. A mesh's proxy takes any port."""
    if endpoint.pod and "listens" in endpoint.pod.data:
        return None if endpoint.pod.is_meshed or endpoint.pod.has_own_network else list(endpoint.pod.data["listens"])
    corefile = cluster.dns.coredns.corefile if cluster.dns.coredns else None
    if service is not kube_services.dns(cluster) or not corefile:
        return None
    asked = cluster.probes_of(ProbeKind.DNS_REPLICA)
    answers = (probe.got_reply for probe in asked if probe.address == endpoint.address)
    return ["53/tcp", "53/udp"] if any(answers) else None


def _misses(service: KubeService, port: Port, cluster: Cluster) -> Evidence | None:
    """Only if every pod misses it: one that has just stopped is no fault of the Service."""
    seen = {endpoint: _listening(service, endpoint, cluster) for endpoint in service.ready[:_LISTED]}
    known = {endpoint: ports for endpoint, ports in seen.items() if ports is not None}
    if not known or any(f"{each.target(port)}/{port['protocol'].lower()}" in ports for each, ports in known.items()):
        return None
    endpoint, ports = next(iter(known.items()))
    if endpoint.ports is None and endpoint.target(port) is None:
        return None
    name = f"pod {endpoint.pod.namespace}/{endpoint.pod.name}" if endpoint.pod else endpoint.address
    return Evidence(name, f"listens on {', '.join(ports) or 'no port that can be called from outside it'}")


def _ports(service: KubeService, cluster: Cluster) -> _Misfit | None:
    is_dns = service is kube_services.dns(cluster)
    for port in (port for port in service.ports if port["protocol"] != "SCTP" and (port["port"] == 53 or not is_dns)):
        if proof := _misses(service, port, cluster):
            target = port.get("targetPort", port["port"])
            what = (
                f"sends port {port['port']}/{port['protocol']} to targetPort {target}, on which its pods do not listen"
            )
            return _Misfit(what, [proof], "Set targetPort to the port on which the pods listen.")
    return None


def _api_endpoints(service: KubeService, cluster: Cluster) -> _Misfit | None:
    """Only where every node is in view, and the address is no node's."""
    strays = [each.address for each in service.ready if each.address not in overlay.holders(cluster)]
    if not strays or len(strays) < len(service.ready) or cluster.absent_nodes:
        return None
    servers = (node for node in cluster.networked if node.installer.is_control_plane())
    held = (Evidence(node.name, f"has {', '.join(node.links.addresses)}") for node in servers)
    advice = "Set the API server's advertise-address to an address that its node holds."
    return _Misfit(f"leads to {', '.join(strays)}, which no node has", list(held)[:3], advice)


def _finding(severity: Severity, found: list[tuple[KubeService, _Misfit]], explains: list[Symptom]) -> Finding:
    service, first = found[0]
    others = f" {len(found) - 1} more Services miss their pods." if len(found) > 1 else ""
    evidence: list[Evidence] = []
    for each, misfit in found[:_LISTED]:
        evidence += [Evidence(f"Service {each.name}", misfit.what), *misfit.evidence]
    place = ["-n", service.data["namespace"]]
    edit = [shlex.join(["kubectl", *place, "edit", "service", service.data["name"]])] if not service.is_api else []
    what = f"Service {service.name} {first.what}.{others}"
    confirm = shlex.join(["kubectl", *place, "describe", "service", service.data["name"]])
    return Finding(severity, what, evidence, confirm, manual(first.advice, *edit), explains)


def on_symptoms(cluster: Cluster, explained: Container[Symptom]) -> Iterator[Finding]:
    cluster.require_api()
    calls = blame.unexplained(cluster, explained, ProbeKind.API_SERVICE, ProbeKind.SERVICE_HOST)
    applications: list[tuple[KubeService, _Misfit]] = []
    vital: list[tuple[KubeService, _Misfit]] = []
    for service in kube_services.by_name(cluster).values():
        if service.is_api:
            is_lost = any(not ways.trace(probe, cluster).drops and not ways.strays(probe, cluster) for probe in calls)
            misfit = _api_endpoints(service, cluster) if is_lost else None
        else:
            misfit = _selector(service, cluster) or _ports(service, cluster)
        if misfit:
            is_vital = service.is_api or service is kube_services.dns(cluster)
            (vital if is_vital else applications).append((service, misfit))
    if vital:
        starved = (DnsPodDown(probe.target) for probe in calls if any(service.is_api for service, _ in vital))
        yield _finding("error", vital, [*(ServiceAstray(service.name) for service, _ in vital), *starved])
    elif applications:
        yield _finding("info", applications, [])


CHECK = Check("service-misfit", rank=360, on_symptoms=on_symptoms)
