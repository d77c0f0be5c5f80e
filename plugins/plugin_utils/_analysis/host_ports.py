"""hostPorts whose rules have gone. The portmap plugin writes them once, when the pod is made."""

import re

from ...module_utils._objects import ApiPod
from .._model import Node


def unmapped(node: Node) -> list[tuple[ApiPod, int]]:
    asking = [pod for pod in node.api.get("pods", ()) if pod.get("host_ports") and not pod["host_network"]]
    if (
        not asking
        or node.pod_network.cni is None
        or node.pod_network.uses_ebpf
        or '"portmap"' not in (node.snapshot.text(node.pod_network.cni.path) or "")
    ):
        return []
    texts = node.firewall.texts
    if None in texts:
        return []
    rules = "".join(map(str, texts))
    runtime = node.kubelet.info.get("containerRuntimeVersion", "")
    # CRI-O maps ports itself. With the plugin's nftables backend, its table is lost whole or not at all.
    if runtime.startswith("cri-o") or "cni_hostport" in rules:
        return []
    mapped = set(re.findall(r" --dport (\d+) .*-j DNAT", rules))
    running = (pod for pod in asking if pod["ready"] and not pod["leaving"])
    return [(pod, port) for pod in running for port in pod["host_ports"] if str(port) not in mapped]
