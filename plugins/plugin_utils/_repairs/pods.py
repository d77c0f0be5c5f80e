"""Replace cluster pods through the API."""

import dataclasses
import shlex
from collections.abc import Sequence

from .._core import Fix, Phase, Step, label_list
from .._model import Cluster, DnsPod, DnsServer
from .._parse import dns_messages
from .._probes import aim


def replace(
    cluster: Cluster, name: str, uid: str, selector: dict[str, str], query: str = "", namespace: str = "kube-system"
) -> list[Step]:
    if cluster.api_host is None or not selector:
        return []
    args = {
        "kubeconfig": cluster.api_host.api["kubeconfig"],
        "namespace": namespace,
        "selector": label_list(selector),
        "uids": [uid],
        "query": query,
    }
    return [
        Step(cluster.api_host.name, "replace_pods", Phase.CLUSTER_PODS, f"replace pod {name}", args, permanent=True)
    ]


def _must_go_first(server: DnsServer) -> bool:
    """Its only pod serves, and no successor can start beside it."""
    workload = server.workload
    is_exclusive = workload and workload.get("kind") == "deployments" and workload.get("one_per_node")
    return bool(is_exclusive) and [pod.ready for pod in server.pods if pod.ready or pod.state != "Pending"] == [True]


def replace_dns(cluster: Cluster, pods: Sequence[DnsPod]) -> list[Step]:
    found = []
    for server in cluster.dns.servers:
        asks = server is cluster.dns.coredns and dns_messages.available()
        query = dns_messages.query("kubernetes.default.svc." + aim.domain(cluster.nodes[0])) if asks else ""
        for pod in sorted((pod for pod in pods if pod in server.pods), key=lambda pod: pod.ready):
            steps = replace(cluster, pod.name, pod.uid, server.workload["selector"] if server.workload else {}, query)
            if _must_go_first(server):
                steps = [dataclasses.replace(step, args={**step.args, "outage": True}) for step in steps]
            found += steps
    return found


def ask_before_outage(fix: Fix) -> Fix:
    if not any(step.args.get("outage") for step in fix.steps):
        return fix
    warning = (
        "CoreDNS has one pod, and two cannot share a node. Unless another node has room, the old pod goes first, "
        "and cluster DNS is down until its successor has started."
    )
    return dataclasses.replace(fix, kind="opt-in", summary=f"{fix.summary} {warning}")


def delete_command(namespace: str, name: str) -> str:
    return shlex.join(["kubectl", "-n", namespace, "delete", "pod", name])


def instructions(pods: Sequence[DnsPod]) -> list[str]:
    return [delete_command("kube-system", pod.name) for pod in pods]


def recreate_for(setting: str) -> str:
    how = "recreate this node's pods (kubectl rollout restart, or drain it)"
    return f"Pods keep the {setting} that they were created with: {how}."


def edit_command(config_map: str) -> str:
    return shlex.join(["kubectl", "-n", "kube-system", "edit", "configmap", config_map])
