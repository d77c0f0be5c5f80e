"""flannel, also as k3s runs it, and as Canal runs it beneath Calico's plugin."""

import json
import re
from collections.abc import Collection, Iterable, Mapping

from .._core import Evidence
from .._snapshot import Snapshot
from .base import Network, Notes, Profile

_FILE = "/run/flannel/subnet.env"
_PREFIX = "flannel.alpha.coreos.com/"
_BACKEND = _PREFIX + "backend-type"
# By backend and IP version: a pattern for the link, and its usual name.
_LINKS = {
    ("vxlan", 4): (r"flannel\.\d+", "flannel.1"),
    ("vxlan", 6): (r"flannel-v6\.\d+", "flannel-v6.1"),
    ("wireguard", 4): (r"flannel-wg.*", "flannel-wg"),
}


def _backend_data(notes: Notes, family: int) -> dict[str, str]:
    try:
        data = json.loads(str(notes.get(_PREFIX + ("backend-data" if family == 4 else "backend-v6-data"), "")))
    except ValueError:
        return {}
    return data if isinstance(data, dict) else {}


class Flannel(Profile):
    name = title = "flannel"
    rank = 1
    makes_bridge = has_own_range = appends_rules = True
    subnets_source = "flannel's subnet.env"
    link_patterns = ("flannel*",)
    tunnels = "flannel.*"
    addressed_links = r"flannel\.\d+|cni0"
    chains = "FLANNEL-"
    rule_marks = "FLANNEL-|flanneld"
    routers = daemon = "flanneld"
    units = ("flanneld", "flannel")
    agent_pods = "(kube-)?flannel|(rke2-)?canal"
    agent_labels = (("app", "flannel"), ("k8s-app", "flannel"), ("k8s-app", "canal"))
    built_into = ("k3s",)
    mtu_advice = "flannel subtracts its overhead from the NIC's MTU, or from Backend.MTU in net-conf.json."
    hairpin_place = "under `delegate`"

    def node_subnets(self, snapshot: Snapshot) -> list[str]:
        return re.findall(r"^FLANNEL_(?:IPV6_)?SUBNET=(\S+)", snapshot.text(_FILE) or "", re.M)

    def cluster_ranges(self, snapshot: Snapshot) -> list[str]:
        return re.findall(r"^FLANNEL_(?:IPV6_)?NETWORK=(\S+)", snapshot.text(_FILE) or "", re.M)

    def fixed_network(self, settings: Mapping[str, str]) -> Network | None:
        ranges = [settings[key] for key in ("Network", "IPv6Network") if key in settings]
        return Network(ranges, "ConfigMap kube-flannel/kube-flannel-cfg", "net-conf.json") if ranges else None

    def has_taken_over(self, snapshot: Snapshot, links: Iterable[str]) -> bool:
        return snapshot.text(_FILE) is not None and not any(name.startswith(("cali", "lxc")) for name in links)

    def keeps_routes(self, snapshot: Snapshot, plugin: str, pod_labels: Collection[str]) -> bool:
        return plugin == self.name or super().keeps_routes(snapshot, plugin, pod_labels)

    def fixed_backend(self, snapshot: Snapshot, plugin: str, notes: Notes) -> str:
        """Annotations outlive a move to another plugin, and so may flannel's CNI file."""
        is_canal = plugin == "calico" and snapshot.processes("flanneld")
        is_alone = plugin == "flannel" and not snapshot.processes("calico-node|cilium-agent|kube-router")
        return str(notes.get(_BACKEND, "")) if is_canal or is_alone else ""

    def expected_tunnel(self, backend: str, notes: Notes, family: int, links: Iterable[str]) -> str:
        if (backend, family) not in _LINKS or (family == 6 and not _backend_data(notes, family)):
            return ""
        pattern, usual = _LINKS[backend, family]
        return next((name for name in links if re.fullmatch(pattern, name)), usual)

    def announced_address(self, notes: Notes, family: int) -> str:
        return str(notes.get(_PREFIX + ("public-ip" if family == 4 else "public-ipv6"), ""))

    def announced_mac(self, notes: Notes, family: int, link: str) -> str:
        return _backend_data(notes, family).get("VtepMAC", "") if link.startswith("flannel") else ""

    def configured_modules(self, snapshot: Snapshot, all_notes: Iterable[Notes]) -> dict[str, Evidence]:
        noted = (notes[_BACKEND] for notes in all_notes if notes.get(_BACKEND))
        backend = snapshot.platform["flannel_backend"] or {"path": _BACKEND, "type": next(noted, "")}
        if backend["type"] not in ("vxlan", "ipip", "wireguard"):
            return {}
        return {backend["type"]: Evidence(backend["path"], f"flannel's backend is {backend['type']}")}

    def rebinding(self, link: str, installer: str) -> str:
        if installer == "k3s":
            return f"Add `flannel-iface: {link}` to /etc/rancher/k3s/config.yaml, and restart k3s."
        if installer == "rke2":
            return f"Set flannel.iface to {link} in the HelmChartConfig rke2-canal, and restart Canal's pods."
        return f"Add --iface={link} to flanneld's arguments (flannel_interface in kubespray), and restart it."
