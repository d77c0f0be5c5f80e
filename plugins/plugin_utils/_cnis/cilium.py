"""Cilium: its data path is eBPF, which no trace can follow."""

from collections.abc import Mapping
from typing import ClassVar

from .._snapshot import Snapshot
from .base import Labels, Profile


class Cilium(Profile):
    name, title, plugin = "cilium", "Cilium", "cilium-cni"
    rank = 3
    link_patterns = ("cilium_*", "lxc????????????")
    unfiltered_links = ("lxc*", "cilium_*")
    # WireGuard is left out, since nodes may differ in it.
    tunnel_modules: ClassVar[Mapping[str, str]] = {"cilium_vxlan": "vxlan"}
    tunnels = "cilium_(vxlan|geneve|wg0)"
    pod_links = "lxc"
    chains = "(OLD_)?CILIUM_"
    agent = "cilium-agent"
    agent_pods = "cilium-(?!operator)"
    mtu_advice = "Cilium takes it from its `mtu` option."
    policy_kinds, hidden_labels = "Cilium", r"serviceaccount|io\.cilium\.k8s\.policy\."

    def policy_labels(self, labels: Labels, namespace: str, of_namespace: Labels) -> Labels:
        inherited = {f"io.cilium.k8s.namespace.labels.{key}": value for key, value in of_namespace.items()}
        plain = {**labels, **inherited, "io.kubernetes.pod.namespace": namespace}
        return {source + key: value for key, value in plain.items() for source in ("", "k8s:", "any:", "k8s.", "any.")}

    def uses_ebpf(self, snapshot: Snapshot) -> bool:
        return bool(snapshot.processes(self.agent))
