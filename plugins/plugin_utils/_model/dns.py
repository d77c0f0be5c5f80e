"""Cluster DNS: CoreDNS, an optional node cache, their pods and their Corefiles."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ...module_utils._objects import ApiPod, ApiService, ClusterView, ConfigMap, DnsWorkload
from .. import _corefile
from .._core import Evidence
from .._parse.resolv import Resolver
from .node import Node
from .pods import LocalPod

POD_RESOLVER = "/etc/resolv.conf"
_DEFAULT_COREFILE = "/etc/coredns/Corefile"
_SERVICE_NAMES = ("kube-dns", "coredns", "rke2-coredns-rke2-coredns")


@dataclass(frozen=True)
class MountedFile:
    """A ConfigMap key. `map` is empty for the copy that a node holds."""

    map: str
    key: str
    text: str
    guard: str = ""
    manager: str = ""

    @property
    def source(self) -> str:
        return f"ConfigMap kube-system/{self.map}, {self.key}" if self.map else f"CoreDNS's mounted {self.key}"


@dataclass(frozen=True, eq=False)
class DnsPod:
    name: str
    uid: str
    addresses: tuple[str, ...]
    ready: bool
    state: str
    node: Node | None
    local: LocalPod | None

    @property
    def resolver(self) -> Resolver | None:
        return self.local.resolver if self.local else None

    def log_lines(self, *kinds: str) -> list[Evidence]:
        return self.local.log_lines(*kinds) if self.local else []


@dataclass(frozen=True, eq=False)
class DnsServer:
    """CoreDNS or the node cache. `workload` is None when it was pieced together from the nodes, without the API."""

    name: str
    workload: DnsWorkload | None
    files: Mapping[str, MountedFile]
    path: str
    pods: Sequence[DnsPod]
    # The words that the node cache replaces in its Corefile as it starts.
    placeholders: Mapping[str, str] = field(default_factory=dict)

    @property
    def version(self) -> _corefile.Version | None:
        return _corefile.version_of_image(self.workload["image"]) if self.workload else None

    def parse(self, edited: Mapping[str, str]) -> _corefile.Corefile:
        # A mounted folder whose ConfigMap does not exist is known to be empty.
        mounts = self.workload["mounts"] if self.workload else []
        folders = {mount["path"].rstrip("/") + "/": "" for mount in mounts if not mount["sub_path"]}
        texts = folders | {path: file.text for path, file in self.files.items()} | dict(edited)
        for word, meaning in self.placeholders.items() if self.path in texts else ():
            texts[self.path] = texts[self.path].replace(word, meaning)
        return _corefile.parse(texts.get(self.path, ""), self.path, texts)

    def problems(self, edited: Mapping[str, str]) -> list[_corefile.Problem]:
        stock = bool(self.workload and _corefile.is_stock_image(self.workload["image"]))
        return _corefile.problems(self.parse(edited), self.version, stock=stock)

    @cached_property
    def corefile(self) -> _corefile.Corefile | None:
        return self.parse({}) if self.path in self.files else None

    @property
    def is_readable(self) -> bool:
        return self.corefile is not None and self.corefile.well_formed

    @cached_property
    def forwards(self) -> list[_corefile.Forward]:
        return [forward for forward in _corefile.forwards(self.corefile) if forward.in_effect] if self.corefile else []

    @property
    def root_forward(self) -> _corefile.Forward | None:
        return min((f for f in self.forwards if f.is_root), key=lambda f: f.server_port != 53, default=None)

    @property
    def inherits_resolver(self) -> bool:
        """Whether its pods get kubelet's resolver file as their own."""
        if self.workload is None:
            return True
        policy = self.workload["dns_policy"]
        return policy == "Default" or (policy == "ClusterFirst" and bool(self.workload["host_network"]))

    @property
    def forwards_to_resolver(self) -> bool:
        """Assumed, as in every stock Corefile, when the Corefile cannot be seen."""
        return self.inherits_resolver and (
            not self.is_readable or any(t.text == POD_RESOLVER for f in self.forwards for t in f.targets)
        )

    def cite(self, path: str, line: int, text: str) -> Evidence:
        return Evidence(f"{self.files[path].source if path in self.files else path}:{line}", text.strip())

    def targets(self, forward: _corefile.Forward, pod: DnsPod) -> list[tuple[str, int, str]]:
        """(address, port, scheme) of each server that one pod forwards to."""
        found = []
        for target in forward.targets:
            if target.address:
                found.append((target.address, target.port, target.scheme))
            elif target.text == POD_RESOLVER and pod.resolver:
                found += [(server, 53, "dns") for server in pod.resolver.servers]
        return found


def _mounted(workload: DnsWorkload, maps: Mapping[str, ConfigMap]) -> Iterator[tuple[str, MountedFile]]:
    for mount in workload["mounts"]:
        config_map = maps.get(mount["map"], {"manager": "", "data": {}})
        names = {item["key"]: item["path"] for item in mount["items"] or ()} or {key: key for key in config_map["data"]}
        for key, entry in config_map["data"].items():
            if key in names and mount["sub_path"] in ("", names[key]):
                path = mount["path"] if mount["sub_path"] else posixpath.join(mount["path"], names[key])
                yield path, MountedFile(mount["map"], key, entry["text"], entry["guard"], config_map["manager"])


def _selects(selector: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    return bool(selector) and selector.items() <= labels.items()


class ClusterDns:
    def __init__(self, nodes: Sequence[Node], api: ClusterView) -> None:
        self._nodes = nodes
        self._api = api
        self._local = {pod.uid: (node, pod) for node in nodes if "pods" in node.snapshot.sections for pod in node.pods}

    @cached_property
    def services(self) -> list[ApiService]:
        """Services on port 53 in kube-system, the cluster's main one first."""
        by_kubelets = (node.api["dns_services"] for node in self._nodes if "dns_services" in node.api)
        seen = self._api["services"] if self._api else next(by_kubelets, [])
        found = [
            s for s in seen if s["namespace"] == "kube-system" and any(port["port"] == 53 for port in s["ports"] or ())
        ]
        found = [service for service in found if service["clusterIPs"] and service["clusterIPs"] != ["None"]]
        return sorted(found, key=lambda service: service["name"] not in _SERVICE_NAMES)

    @property
    def service(self) -> ApiService | None:
        return self.services[0] if self.services else None

    @cached_property
    def coredns(self) -> DnsServer | None:
        return self._server("coredns")

    @cached_property
    def cache(self) -> DnsServer | None:
        return self._server("node-cache")

    @property
    def replicas(self) -> Sequence[DnsPod]:
        return self.coredns.pods if self.coredns else ()

    @property
    def servers(self) -> list[DnsServer]:
        return [server for server in (self.coredns, self.cache) if server]

    @property
    def resolver_users(self) -> list[DnsPod]:
        """The pods that forward to the servers in their copy of kubelet's resolver file."""
        return [pod for server in self.servers if server.forwards_to_resolver for pod in server.pods]

    @cached_property
    def cache_addresses(self) -> list[str]:
        listed = self.cache.workload["flags"].get("localip", "") if self.cache and self.cache.workload else ""
        held = [a for node in self._nodes[:1] if self.cache for a in node.links.addresses_on("nodelocaldns")]
        return listed.split(",") if listed else held

    @cached_property
    def addresses(self) -> set[str]:
        """Every address at which cluster DNS is known to be."""
        of_services = [address for service in self.services[:1] for address in service["clusterIPs"]]
        if self.cache and self.cache.workload:
            of_services += self._upstream_service(self.cache.workload)
        return {*of_services, *self.pod_addresses, *self.cache_addresses}

    @cached_property
    def pod_addresses(self) -> set[str]:
        return {address for pod in self.replicas for address in pod.addresses}

    def _server(self, container: str) -> DnsServer | None:
        if not self._api:
            return self._from_nodes(container)
        is_coredns = container == "coredns"
        known = self._api["dns_workloads"]
        workloads = [each for each in known if ("coredns" in each["image"].rpartition("/")[2]) == is_coredns]
        selector = (self.service and self.service.get("selector")) or {}
        workloads.sort(
            key=lambda w: (not _selects(selector, {**w["labels"], **w["selector"]}), w["name"] not in _SERVICE_NAMES)
        )
        if not workloads:
            return None
        workload = workloads[0]
        files = dict(_mounted(workload, self._api["config_maps"]))
        named = workload["flags"].get("conf", _DEFAULT_COREFILE)
        path = named if named in files else next((p for p, file in files.items() if file.key == "Corefile"), named)
        listed = [p for p in self._api["dns_pods"] if _selects(workload["selector"], p["labels"])]
        pods = [self._pod(pod) for pod in listed if not pod["leaving"] and pod["phase"] not in ("Failed", "Succeeded")]
        placeholders = {} if is_coredns else self._placeholders(workload, files)
        return DnsServer(workload["name"], workload, files, path, pods, placeholders)

    def _upstream_service(self, cache: DnsWorkload) -> list[str]:
        """The cache holds the main Service's address itself, so it reaches CoreDNS through a second one."""
        name = cache["flags"].get("upstreamsvc", "kube-dns-upstream")
        return [address for service in self.services if service["name"] == name for address in service["clusterIPs"]]

    def _placeholders(self, cache: DnsWorkload, files: Mapping[str, MountedFile]) -> dict[str, str]:
        listed = " ".join(file.text for file in files.values() if file.key == "upstreamNameservers")
        found = {
            "__PILLAR__UPSTREAM__SERVERS__": " ".join(re.findall(r'[^\s",\[\]]+', listed)) or POD_RESOLVER,
            "__PILLAR__LOCAL__DNS__": cache["flags"].get("localip", "").replace(",", " "),
            "__PILLAR__DNS__SERVER__": "",
        }
        if addresses := self._upstream_service(cache):
            found["__PILLAR__CLUSTER__DNS__"] = addresses[0]
        return found

    def _pod(self, pod: ApiPod) -> DnsPod:
        node, local = self._local.get(pod["uid"], (self._by_node_name.get(pod["node"]), None))
        phase = "running but not ready" if pod["phase"] == "Running" else pod["phase"]
        state = "ready" if pod["ready"] else pod["waiting"] or phase
        addresses = () if pod["host_network"] else tuple(pod["addresses"])
        return DnsPod(pod["name"], pod["uid"], addresses, pod["ready"], state, node, local)

    @cached_property
    def _by_node_name(self) -> dict[str, Node]:
        return {node.node_name: node for node in self._nodes}

    def _from_nodes(self, container: str) -> DnsServer | None:
        pods = []
        for node, pod in self._local.values():
            if pod.runs(container):
                alive = any(process["pod"] == pod.uid for process in node.snapshot.processes(container))
                ready = pod.api["ready"] if pod.api else alive
                pods.append(
                    DnsPod(pod.name, pod.uid, pod.addresses, ready, "ready" if ready else "not ready", node, pod)
                )
        copy = next((pod.local.data["corefile"] for pod in pods if pod.local and pod.local.data.get("corefile")), None)
        files = {_DEFAULT_COREFILE: MountedFile("", "Corefile", copy)} if copy else {}
        if not pods:
            return None
        return DnsServer("coredns" if container == "coredns" else "nodelocaldns", None, files, _DEFAULT_COREFILE, pods)
