"""A node's pods, and the plugin and the links that connect them."""

import ipaddress
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._objects import ApiView
from .. import _cnis, _tracer
from .._core import Unavailable
from .._snapshot import Snapshot
from .._tracer import family_of
from .cni import Cni, configured
from .commands import Commands
from .kubelet import Kubelet
from .links import Links
from .pods import LocalPod


@dataclass(frozen=True)
class PodNetwork:
    snapshot: Snapshot
    _api: ApiView
    _commands: Commands
    _links: Links
    _kubelet: Kubelet

    @cached_property
    def pods(self) -> list[LocalPod]:
        """Without those that the API knows to be on their way out."""
        known = {pod["uid"]: pod for pod in self._api.get("pods", ())}
        pods = [LocalPod(data, known.get(data["uid"])) for data in self.snapshot.sections["pods"]]
        return [pod for pod in pods if (not pod.api["leaving"] if pod.api else "pods" not in self._api)]

    @cached_property
    def cni(self) -> Cni | None:
        return next(iter(configured(self.snapshot)), None)

    @property
    def profile(self) -> _cnis.Profile:
        return _cnis.named(self.cni.kind if self.cni else "")

    @cached_property
    def links(self) -> list[str]:
        """Where the node's own pods are routed: a bridge, or one veth each."""
        found = [self._links.towards(address) for pod in self.pods for address in pod.addresses]
        links = [name for name in dict.fromkeys((*found, *_cnis.BRIDGES)) if name in self._commands.net.links]
        return [name for name in links if name and name != self._links.uplink]

    @property
    def links_and_tunnels(self) -> list[str]:
        return [*self.links, *(link.name for link in self._links.tunnels)]

    @property
    def bridge(self) -> str | None:
        return next((name for name in self.links if self._commands.net.links[name].kind == "bridge"), None)

    @cached_property
    def subnets(self) -> list[str]:
        kept = [subnet for profile in _cnis.PROFILES for subnet in profile.node_subnets(self.snapshot)]
        found = (self.cni.subnets if self.cni else ()) or kept or self._kubelet.pod_ranges
        try:
            return [str(ipaddress.ip_network(subnet, strict=False)) for subnet in found]
        except ValueError as error:
            raise Unavailable(f"The node's pod subnet cannot be read: {error}.") from None

    @property
    def is_readable(self) -> bool:
        try:
            self.subnets  # noqa: B018
        except Unavailable:
            return False
        return True

    @cached_property
    def tracer_pods(self) -> list[_tracer.Pod]:
        by_index = {str(link.index): name for name, link in self._commands.net.links.items()}
        held = ((address, pod.data["peer_index"]) for pod in self.pods for address in pod.addresses)
        return [_tracer.Pod(address, self._commands.name, by_index.get(index)) for address, index in held]

    @cached_property
    def families(self) -> list[int]:
        """The IP versions that pods use."""
        addresses = [address for pod in self.pods for address in pod.addresses]
        return sorted({family_of(address) for address in addresses or self.subnets}) or [4]

    def route_mtu(self, pod: LocalPod, address: str) -> int | None:
        """The most that a pod sends to an address, if its route says. Cilium's hosts have the same on theirs."""
        if "route_mtu" in pod.data:
            return pod.data["route_mtu"] or None
        route = self._commands.net.route_to(address) if self.uses_ebpf else None
        return route.mtu if route else None

    @cached_property
    def uses_ebpf(self) -> bool:
        return _cnis.uses_ebpf(self.snapshot)
