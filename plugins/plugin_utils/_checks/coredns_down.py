"""CoreDNS is absent, crashing, denied by RBAC or cut off from the API, and no other check says why."""

import shlex
from collections.abc import Container, Iterator

from .. import _corefile, _tracer
from .._analysis import drops
from .._core import Evidence, Finding, ProbeKind, manual
from .._core.symptoms import CutOff, DnsAbsent, DnsPodDown, NodeDown, NoSandbox, Symptom
from .._model import Cluster, DnsPod
from .._probes import astray, blame, judge
from ._check import Check

_READY_PORT = 8181
_ADVICE = {
    "rbac": (
        "is denied by RBAC",
        "Let its ClusterRole list and watch endpointslices, endpoints, services, pods and namespaces.",
        "kubectl edit clusterrole system:coredns",
    ),
    "api": (
        "cannot reach the API server",
        "Check that the kubernetes Service's endpoints can be reached from pods.",
        "kubectl get endpointslices -n default",
    ),
    "corefile": (
        "rejects its Corefile",
        "Correct the line that its log names.",
        "kubectl -n kube-system edit configmap coredns",
    ),
}


def _is_explained(pod: DnsPod, cluster: Cluster, explained: Container[Symptom]) -> bool:
    own = [probe for probe in judge.failures(cluster, ProbeKind.API_SERVICE) if probe.target == pod.uid]
    keys = [
        DnsPodDown(pod.uid),
        *(kind(pod.node.name) for kind in (CutOff, NodeDown) if pod.node),
        *([NoSandbox(pod.node.name)] if pod.node and not pod.addresses else []),
        *(key for probe in own for key in blame.of_probe(probe, cluster)),
    ]
    return any(key in explained for key in keys)


def _stops_readiness(pod: DnsPod, cluster: Cluster) -> Iterator[_tracer.Drop]:
    """The rules in the way of kubelet's call, without which a working pod is never ready."""
    node = pod.node
    if node is None or node not in cluster.networked:
        return
    for address in pod.addresses[:1]:
        family = _tracer.family_of(address)
        near = (a for a in node.links.addresses_on(astray.pod_link(node, address) or "") if a in cluster.pod_ranges)
        if source := next((a for a in near if _tracer.family_of(a) == family), node.address(family)):
            flow = _tracer.Flow(source, address, "tcp", _READY_PORT, enters=node.name)
            yield from (drop for drop in _tracer.trace(cluster.network, flow).drops if drop.backend)


def _absent(cluster: Cluster) -> Finding | None:
    service, server = cluster.dns.service, cluster.dns.coredns
    if any(probe.arrived for probe in cluster.probes_of(ProbeKind.DNS_SERVICE)):
        return None
    if service is None:
        proof = Evidence("namespace kube-system", "no Service on port 53")
        step = "Install or enable the installer's CoreDNS add-on."
    elif (server is None or not server.pods) and not service["endpoints"]:
        proof = Evidence(f"Service kube-system/{service['name']}", "has no endpoints, and CoreDNS has no pods")
        if server:
            step = f"kubectl -n kube-system scale deployment {shlex.quote(server.name)} --replicas=2"
        else:
            step = "Install the installer's CoreDNS add-on again."
    else:
        return None
    what = "The cluster has no DNS server."
    confirm = "kubectl -n kube-system get service,deployment"
    return Finding("error", what, [proof], confirm, manual("Bring CoreDNS back.", step), [DnsAbsent()])


def on_symptoms(cluster: Cluster, explained: Container[Symptom]) -> Iterator[Finding]:
    cluster.require_api()
    if absent := _absent(cluster):
        yield absent
        return
    pods = cluster.dns.replicas
    is_total = not any(pod.ready for pod in pods)
    # Beside a working replica, one that is still starting or has nowhere to run is no fault.
    failing = [pod for pod in pods if not pod.ready and (is_total or "BackOff" in pod.state or pod.log_lines())]
    down = [pod for pod in failing if not _is_explained(pod, cluster, explained)]
    if not down:
        return
    lines = [line for pod in down for line in pod.log_lines()]
    kind = next((kind for kind in _ADVICE if any(_corefile.log_kind(line.text) == kind for line in lines)), "")
    describe = f"kubectl -n kube-system describe pod {shlex.quote(down[0].name)}"
    cause, *advice = _ADVICE.get(kind, ("does not become ready", "Its events and log say why.", describe))
    stopped = [] if kind else list(_stops_readiness(down[0], cluster))[:1]
    for drop in stopped:
        cause = f"does not become ready, since a firewall on {drop.host} keeps kubelet from it"
        advice = [f"Let {drop.host} reach its own pods.", shlex.join(drops.confirm_command(drop))]
    what = f"CoreDNS {cause}: {len(down)} of its {len(pods)} pods are down."
    evidence = [Evidence(f"pod {down[0].name}", down[0].state), *lines[:2], *map(drops.cite, stopped)]
    confirm = f"kubectl -n kube-system logs {shlex.quote(down[0].name)}"
    explains = [DnsPodDown(pod.uid) for pod in down]
    yield Finding("error" if is_total else "warning", what, evidence, confirm, manual(*advice), explains)


CHECK = Check("coredns-down", rank=460, on_symptoms=on_symptoms)
