"""An enforced NetworkPolicy leaves pods without DNS. That may be meant, so it is only `info`."""

import shlex
from collections.abc import Iterator

from ...module_utils._objects import Policy
from .._analysis import drops
from .._core import Evidence, Finding, manual
from .._model import Cluster, LocalPod, Node, policies
from .._tracer import Flow, family_of, trace
from ._check import Check


def _proof(node: Node, pod: LocalPod, selecting: list[Policy], cluster: Cluster) -> Evidence | None:
    if node.pod_network.uses_ebpf:
        if any(map(policies.allows_dns, selecting)):
            return None
        return Evidence(f"pod {pod.namespace}/{pod.name}", "no egress rule allows port 53")
    server = pod.resolver.servers[0] if pod.resolver and pod.resolver.servers else ""
    source = pod.address(family_of(server))
    paths = trace(cluster.network, Flow(source, server, "udp", 53)).paths if source and server else ()
    return drops.cite(paths[0].drops[0]) if paths and all(map(drops.is_by_policy, paths)) else None


def on_cluster(cluster: Cluster) -> Iterator[Finding]:
    known = cluster.require_api()["policies"]
    blocked: dict[tuple[str, ...], Evidence | None] = {}
    for node in cluster.networked if known else ():
        for pod in (pod for pod in node.pods if pod.uses_cluster_dns):
            selecting = policies.selecting(known, "Egress", pod.namespace, pod.labels)
            names = tuple(f"{policy['namespace']}/{policy['name']}" for policy in selecting)
            if selecting and names not in blocked:
                blocked[names] = _proof(node, pod, selecting, cluster)
    if found := {names: proof for names, proof in blocked.items() if proof}:
        listed = list(dict.fromkeys(name for names in found for name in names))
        what = f"NetworkPolicy {', '.join(listed[:5])} leaves the pods that it selects without DNS."
        confirm = shlex.join(["kubectl", "describe", "networkpolicy", "-n", *listed[0].split("/", 1)])
        summary = "If that is not meant, add an egress rule for port 53, UDP and TCP, to the DNS pods in kube-system."
        fix = manual(summary)
        yield Finding("info", what, list(found.values())[:3], confirm, fix)


CHECK = Check("network-policy-blocks-dns", rank=450, on_cluster=on_cluster)
