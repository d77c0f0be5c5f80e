"""The nodes that share one control plane, and what they know together."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, wraps
from typing import Any, ParamSpec, TypeVar, cast

import netaddr

from ...module_utils._objects import ClusterView, Policy
from .. import _cnis, _tracer
from .._core import LeftOut, Options, Probe, ProbeKind, Unavailable, grouped
from .._installers.service import process_words
from .._parse import flags, yaml_file
from .._tracer import family_of
from . import policies
from .dns import ClusterDns
from .node import Node
from .pods import LocalPod

P = ParamSpec("P")
T = TypeVar("T")
_API_NAMES = {
    "cluster-cidr": ("podSubnet", "clusterCIDR", "Network", "IPv6Network"),
    "service-cidr": ("serviceSubnet",),
}
_PROCESS_FLAGS = {"cluster-cidr": "cluster-cidr", "service-cidr": "service-cluster-ip-range"}


class Cluster:
    def __init__(self, name: str, nodes: Sequence[Node], options: Options, limited: bool) -> None:
        self.name = name
        self.nodes = nodes
        self.options = options
        self.limited = limited
        self.api_host = next((node for node in nodes if "cluster" in node.api), None)
        # Empty if no node could ask the API. A check that cannot do without it calls `require_api`.
        self.api: ClusterView = self.api_host.api["cluster"] if self.api_host else {}
        self.api_nodes = {entry["name"]: entry for entry in self.api.get("nodes", ())}
        reported = self.api_host.snapshot.data.get("kubelet_settings", {}) if self.api_host else {}
        for node in nodes:
            node.kubelet.api_node = self.api_nodes.get(node.node_name, node.kubelet.api_node)
            node.kubelet.reported_settings = reported.get(node.node_name, {})
        self.memo: dict[Any, Any] = {}

    def require_api(self) -> ClusterView:
        if self.api:
            return self.api
        for node in self.nodes:
            if error := node.api.get("error") or node.snapshot.data["errors"].get("api"):
                raise Unavailable(error)
        if self.limited:
            raise LeftOut("This run left out the control-plane nodes, which are the way to the API.")
        reason = "No audited host has an administrator's kubeconfig; add a control-plane node to the inventory."
        raise Unavailable(reason)

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @property
    def speaker(self) -> Node:
        """The node that stands for the whole cluster."""
        return self.api_host or self.nodes[0]

    @cached_property
    def dns(self) -> ClusterDns:
        return ClusterDns(self.nodes, self.api)

    @cached_property
    def networked(self) -> list[Node]:
        """The nodes whose links and pods could be read."""
        return [node for node in self.nodes if node.links.are_readable and "pods" in node.snapshot.sections]

    @cached_property
    def pod_families(self) -> set[int]:
        """The IP versions of which some pod has an address, on any of its links. Empty if no pod was seen."""
        pods = (pod for node in self.nodes for pod in node.snapshot.sections.get("pods", ()))
        return {family_of(address) for pod in pods for address in pod["addresses"]}

    @cached_property
    def network(self) -> _tracer.Network:
        return _tracer.Network(
            [node.net for node in self.networked], [p for node in self.networked for p in node.pod_network.tracer_pods]
        )

    @cached_property
    def probes(self) -> list[Probe]:
        records = ((node.name, record) for node in self.nodes for record in node.snapshot.data.get("probes", ()))
        return [Probe.from_record(host, record) for host, record in records]

    def probes_of(self, *kinds: ProbeKind) -> list[Probe]:
        return [probe for probe in self.probes if probe.kind in kinds]

    def probes_from(self, node: Node, *kinds: ProbeKind) -> list[Probe]:
        return [probe for probe in self._probes_by_host.get(node.name, ()) if not kinds or probe.kind in kinds]

    @cached_property
    def _probes_by_host(self) -> dict[str, list[Probe]]:
        return grouped((probe.host, probe) for probe in self.probes)

    def policies_on(self, pod: LocalPod, direction: str) -> list[Policy]:
        api, place = self.api, (direction, pod.namespace, pod.labels)
        return [*policies.selecting(api.get("policies", ()), *place), *policies.others_selecting(api, *place)]

    def is_restricted(self, pod: LocalPod, direction: str) -> bool:
        return bool(self.policies_on(pod, direction))

    def _declared(self, name: str) -> list[str]:
        """The nodes share these settings, so one whose files cannot be read matters only if no other has them."""
        settings = self.api.get("settings", {})
        found, unread = [settings[key] for key in _API_NAMES[name] if key in settings], None
        for node in self.nodes:
            try:
                found += filter(None, _declared_on(node, name))
            except Unavailable as error:
                unread = unread or error
        if unread and not found:
            raise unread
        return found

    @staticmethod
    def _ranges(texts: Sequence[str]) -> netaddr.IPSet:
        ranges = {part for text in texts for part in text.split(",") if re.fullmatch(r"[0-9a-fA-F:.]+/[1-9]\d*", part)}
        return netaddr.IPSet(netaddr.IPNetwork(part).cidr for part in ranges)

    @cached_property
    def pod_ranges(self) -> netaddr.IPSet:
        """The whole range where it is declared, so that a repair also covers nodes added later."""
        pools = self.api.get("ip_pools", ()) if self._uses_pools else ()
        declared = self._ranges(pools or self._declared("cluster-cidr"))
        if not declared:
            # An inventory can be out of date, so its word counts only if the pods bear it out.
            hinted = self._ranges([node.snapshot.data.get("hints", {}).get("pod_range", "") for node in self.nodes])
            seen = [address for node in self.networked for pod in node.pods for address in pod.addresses]
            declared = hinted if seen and all(address in hinted for address in seen) else declared
        nodes = self.with_readable_cni if declared else self.nodes
        return declared if pools else declared | self._ranges([s for node in nodes for s in node.pod_network.subnets])

    @property
    def _uses_pools(self) -> bool:
        """Calico makes a pool even where, as in Canal, another plugin hands out the addresses."""
        plugins = {node.pod_network.cni.ipam for node in self.with_readable_cni if node.pod_network.cni}
        return not plugins or any(profile.pool_ipam in plugins for profile in _cnis.PROFILES if profile.pool_ipam)

    @cached_property
    def with_kubelet(self) -> list[Node]:
        return [node for node in self.nodes if not node.kubelet.is_left_out]

    @cached_property
    def with_readable_cni(self) -> list[Node]:
        return [node for node in self.nodes if node.pod_network.is_readable]

    @cached_property
    def service_ranges(self) -> netaddr.IPSet:
        return self._ranges(self._declared("service-cidr"))

    def pod_cidrs(self, family: int) -> list[str]:
        return [str(cidr) for cidr in self.pod_ranges.iter_cidrs() if cidr.version == family]

    @property
    def cni(self) -> str:
        return next((node.pod_network.cni.kind for node in self.with_readable_cni if node.pod_network.cni), "unknown")

    @property
    def profile(self) -> _cnis.Profile:
        return _cnis.named(self.cni)

    @property
    def proxy_mode(self) -> str:
        return next((mode for mode in map(proxy_mode, self.nodes) if mode != "none"), "none")

    @property
    def absent_nodes(self) -> list[str]:
        """Nodes of the cluster that were not audited."""
        audited = {node.node_name for node in self.nodes}
        return [name for name in self.api_nodes if name not in audited]


def once_per_cluster(function: Callable[P, T]) -> Callable[P, T]:
    """For results that many checks ask for. The cluster, which keeps them, is the last argument."""
    work_out: Callable[..., T] = function

    @wraps(function)
    def remembered(*arguments: Any) -> T:
        memo, key = arguments[-1].memo, (function, arguments[:-1])
        if key not in memo:
            memo[key] = work_out(*arguments)
        return cast(T, memo[key])

    return cast(Callable[P, T], remembered)


def _declared_on(node: Node, name: str) -> Iterator[str | None]:
    yield node.installer.cluster_setting(name)
    for process in node.snapshot.processes("kube-(proxy|apiserver|controller.*)"):
        yield flags.last(process_words(process), _PROCESS_FLAGS[name])
    if name == "cluster-cidr":
        for profile in _cnis.PROFILES:
            yield from profile.cluster_ranges(node.snapshot)
        yield str(proxy_config(node).get("clusterCIDR") or "")


def proxy_config(node: Node) -> Mapping[str, Any]:
    """kube-proxy's configuration file, when it runs on the host itself."""
    for process in node.snapshot.processes("kube-proxy"):
        if path := flags.last(process_words(process), "config"):
            try:
                return yaml_file.load(node.snapshot.files.get(path, {}).get("text", ""))
            except ValueError:
                return {}
    return {}


def proxy_mode(node: Node) -> str:
    """By what is in the kernel."""
    out = node.snapshot.command_or_none
    ipvs = node.snapshot.files.get("/proc/net/ip_vs", {}).get("text", "")
    if re.search(r"^(TCP|UDP) ", ipvs, re.M) and "kube-ipvs0" in (out("addresses") or ""):
        return "ipvs"
    if re.search(r"^table ip6? kube-proxy", out("nft") or "", re.M):
        return "nftables"
    saved = (out(f"{name}-{backend}-save") or "" for name in ("iptables", "ip6tables") for backend in ("nft", "legacy"))
    if any(":KUBE-SERVICES" in text for text in saved):
        return "iptables"
    return "ebpf" if node.pod_network.uses_ebpf else "none"
