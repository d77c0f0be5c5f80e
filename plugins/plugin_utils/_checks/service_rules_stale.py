"""kube-proxy is down, unauthorised, or behind the endpoints."""

from collections.abc import Iterator

from .._analysis import host_ports
from .._core import Evidence, Finding, Fix, ProbeKind, manual, steps
from .._core.kinds import SERVICE_KINDS
from .._core.symptoms import ServiceRules
from .._model import Cluster, Node, once_per_cluster, proxy_mode
from .._probes import ways
from .._repairs import pods, resolver
from ._check import Check


@once_per_cluster
def _runs_as_process(cluster: Cluster) -> set[str]:
    """The installers on whose nodes kube-proxy is a process of its own."""
    return {node.installer.name for node in cluster.nodes if node.snapshot.processes("kube-proxy")}


@once_per_cluster
def _silent_replicas(cluster: Cluster) -> set[str]:
    """The addresses that answered nobody. A pod that keeps crashing is ready for moments, too short for any rule."""
    asked = cluster.probes_of(ProbeKind.DNS_REPLICA)
    return {probe.address for probe in asked if probe.is_dead} - {probe.address for probe in asked if probe.got_reply}


def _mismatches(node: Node, cluster: Cluster) -> Iterator[Evidence]:
    """Failing Services whose rules here lead somewhere other than their ready endpoints."""
    cluster.require_api()
    for probe in cluster.probes_from(node, ProbeKind.DNS_SERVICE, *SERVICE_KINDS):
        called = ways.service_of(probe, cluster)
        if called and probe.is_lossy and (strays := ways.strays(probe, cluster)):
            ready = {endpoint.address for endpoint in called[0].ready}
            if ready <= _silent_replicas(cluster):
                continue
            leads = "nowhere" if strays == {probe.address} else "to " + ", ".join(sorted(strays))
            source = f"Service {called[0].data['name']}"
            yield Evidence(source, f"its rules lead {leads}; its ready endpoints are {', '.join(sorted(ready))}")


def _may_lack_ipset(node: Node, cluster: Cluster) -> bool:
    """For a kube-proxy that runs from the host's own files."""
    # Earlier revisions did not look for that package.
    packages = node.snapshot.sections.get("versions", {}) if node.snapshot.data.get("revision", 0) >= 3 else {}
    is_ipvs = "ipvs" in (cluster.proxy_mode, cluster.api.get("settings", {}).get("mode"))
    return is_ipvs and bool(packages) and "ipset" not in packages and not node.snapshot.processes("kube-proxy")


def _restart(node: Node, cluster: Cluster) -> Fix:
    summary = "Restart kube-proxy, which then writes its rules anew."
    pod = next((p for p in node.api.get("pods", ()) if p["labels"].get("k8s-app") == "kube-proxy"), None)
    if pod:
        return Fix("opt-in", summary, pods.replace(cluster, pod["name"], pod["uid"], {"k8s-app": "kube-proxy"}))
    if node.snapshot.is_enabled("kube-proxy.service"):
        if _may_lack_ipset(node, cluster):
            return manual("In IPVS mode kube-proxy exits without ipset. Install the package ipset, and restart it.")
        return Fix("opt-in", summary, [steps.restart(node.name, "kube-proxy")])
    if node.installer.embeds_proxy:
        return Fix("opt-in", summary, [resolver.restart_kubelet(node)])
    return manual("Start kube-proxy, and read its log for why it stopped or cannot reach the API.")


def _host_ports(node: Node) -> Finding | None:
    lost = host_ports.unmapped(node)
    if not lost:
        return None
    deletions = (pods.delete_command(pod["namespace"], pod["name"]) for pod, _ in lost)
    return Finding(
        "error",
        "has lost the rules of its pods' hostPorts, as happens when a firewall is reloaded. Nothing writes them again.",
        [Evidence(f"pod {pod['namespace']}/{pod['name']}", f"no rule maps hostPort {port}") for pod, port in lost[:3]],
        "iptables-save -t nat | grep CNI-DN-",
        manual("Recreate those pods.", *dict.fromkeys(deletions)),
    )


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    return _service_rules(node, cluster) or _host_ports(node)


def _service_rules(node: Node, cluster: Cluster) -> Finding | None:
    if node.pod_network.uses_ebpf or cluster.proxy_mode in ("none", "ebpf"):
        return None
    is_down = node.installer.name in _runs_as_process(cluster) and not node.snapshot.processes("kube-proxy")
    evidence = list(dict.fromkeys(_mismatches(node, cluster)))
    if not evidence and not is_down:
        return None
    down = [Evidence("processes", "kube-proxy is not running")] if is_down else []
    confirm = "curl -s localhost:10256/healthz" if proxy_mode(node) != "none" else "pgrep -a kube-proxy"
    if not evidence:
        what = "runs no kube-proxy, so its Service rules will not follow the next change of a pod."
        return Finding("warning", what, down, confirm, _restart(node, cluster))
    what = "has Service rules that no longer match the endpoints: kube-proxy is down, stuck or refused by the API."
    return Finding("error", what, evidence + down, confirm, _restart(node, cluster), [ServiceRules(node.name)])


CHECK = Check("service-rules-stale", rank=370, on_node=on_node)
