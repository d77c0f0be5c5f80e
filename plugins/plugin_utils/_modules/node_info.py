"""The node_info module."""

from collections.abc import Callable

from ...modules.node_info import DOCUMENTATION
from .._analysis import filtering
from .._analysis.docker import Docker
from .._core import Unavailable
from .._installers.base import Setting
from .._model import Cluster, Node, proxy_mode
from .._run.standalone import NodeAction


def _setting(setting: Setting | None) -> dict[str, str] | None:
    return {"value": setting.value, "source": setting.line.source} if setting else None


def _kubelet(node: Node) -> dict[str, object]:
    return {
        flag.replace("-", "_"): {
            "running": _setting(node.kubelet.running(flag)),
            "next_start": _setting(node.installer.next_start(flag)),
        }
        for flag in ("resolv-conf", "cluster-dns", "cluster-domain")
    }


def _docker(node: Node) -> dict[str, object] | None:
    docker = Docker.on(node)
    if not docker:
        return None
    return {"version": docker.version, "is_runtime": docker.is_runtime, "starts_at_boot": docker.starts_at_boot}


def _sections(node: Node, cluster: Cluster) -> dict[str, Callable[[], object]]:
    return {
        "name": lambda: node.node_name,
        "kubelet": lambda: _kubelet(node),
        "cni": lambda: node.pod_network.cni.kind if node.pod_network.cni else None,
        "proxy_mode": lambda: proxy_mode(node),
        "iptables": lambda: {"host": node.firewall.host_backend(), "cluster": filtering.cluster_backend(node, cluster)},
        "ip_forward": lambda: node.kernel.sysctl("net/ipv4/ip_forward") == "1",
        "bridge_netfilter": lambda: node.kernel.sysctl("net/bridge/bridge-nf-call-iptables") == "1",
        "docker": lambda: _docker(node),
    }


class ActionModule(NodeAction):
    documentation = DOCUMENTATION

    def act(self) -> dict[str, object]:
        self.open("audit", {"podnet_probe": False})
        diagnosis, node = self.examine()
        unknown: dict[str, str] = {}
        info: dict[str, object] = {"installer": node.detected.name if node.detected else "none", "unknown": unknown}
        for name, read in _sections(node, diagnosis.fleet.clusters[0]).items() if node.detected else ():
            try:
                info[name] = read()
            except Unavailable as reason:
                unknown[name] = str(reason)
        return {"node": info}
