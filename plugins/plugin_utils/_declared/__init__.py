"""The declared state: what `prepare` and the modules bring a host to, as findings under the checks' ids."""

from collections.abc import Callable

from .._checks import cgroup_memory_off
from .._core import Finding, Options
from .._model import Cluster, Node
from . import backend, board, docker, firewall, kernel, managers, resolver

# For a host that is not a node yet, with all such hosts. Steps of one phase run in this order.
ON_BARE: dict[str, Callable[[Node, Cluster], Finding | None]] = {
    "cgroup-memory-off": cgroup_memory_off.on_node,
    "kernel-module-missing": board.module_package,
    "ip-forward-off": kernel.forwarding,
    "bridge-netfilter-off": kernel.bridge_netfilter,
    "docker-conflict": docker.on_bare,
    "firewall-block": firewall.on_bare,
    "iptables-backend-split": backend.on_bare,
    "network-manager-interferes": managers.on_bare,
    "resolv-conf-loop": resolver.on_bare,
}
# On a node the checks know best. These take a check's finding, if any, and ask for more than that nothing is broken.
ON_NODE: dict[str, Callable[[Node, Cluster, Finding | None], Finding | None]] = {
    "ip-forward-off": kernel.forwarding_on_node,
    "bridge-netfilter-off": kernel.bridge_netfilter_on_node,
    "docker-conflict": docker.on_node,
    "iptables-backend-split": backend.on_node,
    "resolv-conf-loop": resolver.on_node,
    "resolv-conf-unusable": resolver.on_node,
}
_ONLY_ON_NODES = (
    "docker-present",
    "forward-drop",
    "kubelet-args-shadowed",
    "resolv-conf-unusable",
    "kubelet-nameservers-drift",
    "dns-zone-drift",
)


def held_by_prepare(options: Options) -> list[str]:
    has_upstreams = any(each.upstream_dns for each in (options, *options.by_host.values()))
    return [*ON_BARE, *_ONLY_ON_NODES, *(["dns-upstream-drift"] if has_upstreams else [])]
