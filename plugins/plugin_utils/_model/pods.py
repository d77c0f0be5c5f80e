"""A pod as its node sees it, joined with what the API says of it."""

from dataclasses import dataclass
from functools import cached_property

from ...module_utils._objects import ApiPod
from .. import _corefile
from .._core import Evidence
from .._parse import resolv
from .._snapshot import Pod
from .._tracer import family_of

_MESH_PROXIES = ("istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane", "envoy-sidecar")


@dataclass(frozen=True, eq=False)
class LocalPod:
    data: Pod
    api: ApiPod | None

    @property
    def uid(self) -> str:
        return self.data["uid"]

    @property
    def name(self) -> str:
        return self.data["name"]

    @property
    def namespace(self) -> str:
        return self.data["namespace"]

    @property
    def labels(self) -> dict[str, str] | None:
        return self.api["labels"] if self.api else None

    @cached_property
    def addresses(self) -> tuple[str, ...]:
        """Empty for a pod on the host's network. The API's word excludes extra interfaces and inner bridges."""
        seen = self.data["addresses"]
        return tuple(a for a in self.api["addresses"] if a in seen) if self.api else tuple(seen)

    def address(self, family: int) -> str | None:
        return next((address for address in self.addresses if family_of(address) == family), None)

    def runs(self, container: str) -> bool:
        return self.namespace == "kube-system" and container in self.data["containers"]

    @cached_property
    def resolver(self) -> resolv.Resolver | None:
        """The copy that kubelet made when it created the pod."""
        copy = self.data["resolv"]
        return resolv.parse(f"pod {self.name}, /etc/resolv.conf", copy["text"]) if copy else None

    @property
    def cluster_domain(self) -> str:
        suffixes = self.resolver.search if self.resolver else ()
        return next((suffix[4:].rstrip(".") for suffix in suffixes if suffix.startswith("svc.")), "")

    @property
    def uses_cluster_dns(self) -> bool:
        """A host can have the cluster's suffixes too, and hands them to pods that take its resolver."""
        if self.api and self.api.get("dns_policy"):
            policy = self.api["dns_policy"]
            asks = policy == "ClusterFirstWithHostNet" or (policy == "ClusterFirst" and not self.api["host_network"])
            return asks and bool(self.cluster_domain)
        own_suffix = f"{self.namespace}.svc.{self.cluster_domain}"
        return bool(self.resolver and self.resolver.search[:1] == (own_suffix,) and not self.runs("coredns"))

    @property
    def is_meshed(self) -> bool:
        """A proxy takes its connections, and often its lookups, and answers in the peer's place."""
        return bool(self.api and self.api.get("meshed")) or any(n in _MESH_PROXIES for n in self.data["containers"])

    @property
    def has_own_network(self) -> bool:
        """A VPN or a second link may take its packets, and a virtual machine their answers."""
        return bool(self.api and self.api.get("runtime_class")) or len(self.data["addresses"]) > len(self.addresses)

    def log_lines(self, *kinds: str) -> list[Evidence]:
        """Telling lines of the running and the last crashed container."""
        found = {
            _corefile.log_kind(line): Evidence(path, line)
            for path, text in self.data.get("logs", {}).items()
            for line in _corefile.telling_lines(text)
        }
        return [evidence for kind, evidence in found.items() if not kinds or kind in kinds]
