"""The symptoms on a failed probe's own path. A finding accounts for the failure only if it explains one of them."""

import contextlib
from collections.abc import Container, Iterator

from .._analysis import drops, filtering, kubelets, sandboxes
from .._core import Outcome, Probe, ProbeKind, Unavailable, symptoms
from .._core.kinds import CLUSTER_DNS_KINDS, SERVICE_KINDS
from .._core.symptoms import Symptom
from .._model import Cluster, DnsPod, Node, kube_services, once_per_cluster
from .._tracer import DropKind, family_of
from . import judge, ways

_THROUGH_DNS = (ProbeKind.DNS_SERVICE, ProbeKind.DNS_CACHE, ProbeKind.DNS_NAME)


@once_per_cluster
def _upstream_symptoms(cluster: Cluster) -> list[Symptom]:
    return list(
        dict.fromkeys(key for probe in judge.failures(cluster, ProbeKind.UPSTREAM) for key in of_probe(probe, cluster))
    )


@once_per_cluster
def _lost_sessions(cluster: Cluster) -> dict[tuple[str, str], Probe]:
    return {pair: probe for probe in judge.failures(cluster, ProbeKind.BGP) for pair in ways.pairs(probe, cluster)}


@once_per_cluster
def _lost_api_calls(cluster: Cluster) -> dict[str, Probe]:
    """By the UID of the DNS pod that made them."""
    return {probe.target: probe for probe in judge.failures(cluster, ProbeKind.API_SERVICE) if probe.target}


def _dns_pods_on_path(probe: Probe, cluster: Cluster) -> Iterator[DnsPod]:
    """A replica that is no endpoint says nothing about the Service, unless there is no other."""
    replicas = cluster.dns.replicas
    traced = {path.endpoint[0] for path in ways.trace(probe, cluster).paths}
    is_total = not any(pod.ready for pod in replicas)
    yield from (pod for pod in replicas if is_total or pod.ready or traced.intersection(pod.addresses))
    if cluster.dns.cache and probe.address in cluster.dns.cache_addresses:
        yield from (pod for pod in cluster.dns.cache.pods if pod.node and pod.node.name == probe.host)


def _through_cluster_dns(probe: Probe, cluster: Cluster) -> Iterator[Symptom]:
    if probe.address not in cluster.dns.addresses:
        yield symptoms.DnsAddress(probe.host)
    if probe.address in cluster.dns.cache_addresses:
        yield symptoms.DnsCacheDown(probe.host)
    yield symptoms.DnsAbsent()
    if service := kube_services.dns(cluster):
        yield symptoms.ServiceAstray(service.name)
    for pod in _dns_pods_on_path(probe, cluster):
        yield symptoms.DnsPodDown(pod.uid)
        if pod.node and not pod.ready:
            yield symptoms.NodeDown(pod.node.name)
        if pod.node and not pod.addresses:
            yield symptoms.NoSandbox(pod.node.name)
    for other in cluster.probes_from(cluster.by_name[probe.host], ProbeKind.DNS_REPLICA):
        if other.is_lossy:
            yield from of_probe(other, cluster)
    yield symptoms.ServiceRules(probe.host)


def _of_its_kind(probe: Probe, cluster: Cluster) -> Iterator[Symptom]:
    if probe.kind == ProbeKind.UPSTREAM:
        yield symptoms.UpstreamDead(probe.address, probe.port)
    if probe.kind in (ProbeKind.DNS_REPLICA, ProbeKind.API_SERVICE):
        yield symptoms.DnsPodDown(probe.target)
    if probe.kind in CLUSTER_DNS_KINDS and probe.answer:
        yield symptoms.WrongDomain(probe.host)
    if probe.kind == ProbeKind.DNS_REPLICA and probe.answer and (call := _lost_api_calls(cluster).get(probe.target)):
        yield from of_probe(call, cluster)
    if probe.kind == ProbeKind.DNS_NAME:
        yield from (symptoms.SearchList(probe.host), symptoms.OutsideNames(), *_upstream_symptoms(cluster))
    if probe.kind in _THROUGH_DNS:
        yield from _through_cluster_dns(probe, cluster)
    if probe.kind in (*SERVICE_KINDS, ProbeKind.NODE_PORT):
        yield symptoms.ServiceRules(probe.subject)
        if called := ways.service_of(probe, cluster):
            yield symptoms.ServiceAstray(called[0].name)
    if probe.kind == ProbeKind.POD_EGRESS:
        yield from (
            symptoms.ProbeLost(other.key)
            for other in judge.failures_from(probe.host, cluster, ProbeKind.POD_EGRESS, ProbeKind.UPSTREAM)
        )
    if probe.kind == ProbeKind.POD_GATEWAY:
        # A host answers for a gateway that it does not hold only while it forwards.
        yield symptoms.Obstacle(DropKind.FORWARDING_OFF, probe.host)


@once_per_cluster
def _beside_ebpf(cluster: Cluster) -> dict[str, list[Symptom]]:
    """By node, the obstacles that no probe's own trace can reach."""
    found: dict[str, list[Symptom]] = {}
    for node in (node for node in cluster.networked if filtering.may_lose_beside_ebpf(node, cluster)):
        found[node.name] = [symptoms.Obstacle(DropKind.FORWARDING_OFF, node.name)]
        with contextlib.suppress(Unavailable):
            found[node.name] += map(drops.key, filtering.policy_drops(node, cluster))
    return found


def of_node(name: str, cluster: Cluster) -> Iterator[Symptom]:
    """What stops all the pod traffic of a node."""
    yield symptoms.CutOff(name)
    yield from _beside_ebpf(cluster).get(name, ())
    if judge.failures_from(name, cluster, ProbeKind.POD_GATEWAY):
        yield symptoms.NoGateway(name)
    # Where kubelet has not run since the boot, nothing has set the pod network up.
    if not any(pod.addresses for pod in cluster.by_name[name].pods):
        yield symptoms.NodeDown(name)


def _on_the_way(probe: Probe, cluster: Cluster) -> Iterator[Symptom]:
    crossed = ways.pairs(probe, cluster) if probe.kind != ProbeKind.BGP else []
    for pair in crossed:
        yield symptoms.Between(pair, family_of(probe.address))
        if session := _lost_sessions(cluster).get(pair):
            yield from of_probe(session, cluster)
    ends = [probe.source, probe.address, *(path.endpoint[0] for path in ways.trace(probe, cluster).paths)]
    yield from (symptoms.AddressShared(address) for address in ends if address in sandboxes.shared(cluster))
    for name in dict.fromkeys((*(name for pair in crossed for name in pair), probe.subject, probe.target)):
        if name in cluster.by_name:
            yield from of_node(name, cluster)


def _of_a_kubelet(probe: Probe) -> Iterator[Symptom]:
    yield symptoms.NodeDown(probe.target)
    if not probe.outcomes[Outcome.DENIED]:
        yield symptoms.NodeNames(probe.host)


def of_probe(probe: Probe, cluster: Cluster) -> Iterator[Symptom]:
    """Most specific first. See `Finding.explains`."""
    # Where each try was answered, and wrongly, the way is open. A cache or CoreDNS may pass a failure on, though.
    is_way_open = probe.is_always_answered and probe.kind not in (ProbeKind.DNS_CACHE, ProbeKind.DNS_NAME)
    if not is_way_open:
        yield from map(drops.key, ways.trace(probe, cluster).drops)
    yield symptoms.ProbeLost(probe.key)
    if probe.kind == ProbeKind.KUBELET:
        yield from _of_a_kubelet(probe)
        return
    yield from _of_its_kind(probe, cluster)
    if not is_way_open:
        yield from _on_the_way(probe, cluster)


def of_plugin(node: Node, cluster: Cluster) -> Iterator[Symptom]:
    """What keeps a network plugin from its work: a kubelet that is down, or an API that it says it cannot reach."""
    if kubelets.problem(node, cluster):
        yield symptoms.NodeDown(node.name)
    for call in judge.failures_from(node.name, cluster, ProbeKind.SERVICE_HOST):
        if any(call.address in pod.said for pod in sandboxes.stuck(node, cluster)):
            yield from of_probe(call, cluster)


def unexplained(cluster: Cluster, explained: Container[Symptom], *kinds: ProbeKind) -> list[Probe]:
    failed = judge.failures(cluster, *kinds)
    return [probe for probe in failed if not any(key in explained for key in of_probe(probe, cluster))]
