"""Calico: a routed link for each pod, with BGP, IPIP or VXLAN between the nodes."""

from collections.abc import Mapping
from typing import ClassVar

from .._snapshot import Snapshot
from .base import Labels, Profile


class Calico(Profile):
    name, title = "calico", "Calico"
    rank = 2
    has_own_range = True
    pool_ipam = "calico-ipam"
    link_patterns = ("cali*", "tunl0", "vxlan*.calico", "wireguard.cali")
    # WireGuard is left out, since nodes may differ in it.
    tunnel_modules: ClassVar[Mapping[str, str]] = {"vxlan.calico": "vxlan", "tunl0": "ipip"}
    tunnels = "tunl0|vxlan.*calico|wireguard.cali|wg-v6.cali"
    pod_links = "cali[0-9a-f]{6}"
    chains = "cali-"
    policy_chains = "cali-(fw|tw)-"
    transient_chains = r"\bcali-(?:[tf]w|p[io]|pr[io])-"
    rule_comment = "cali:"
    agent = agent_pods = "calico-node"
    routers = "calico-node|bird6?"
    bgp_daemon = "bird6?"
    agent_labels = (("k8s-app", "calico-node"),)
    mtu_advice = "Calico takes it from veth_mtu in its ConfigMap, or from calicoNetwork.mtu in its Installation."
    policy_kinds, hidden_labels = "Calico", r"serviceaccount|pcns\.|pcsa\."

    def policy_labels(self, labels: Labels, namespace: str, of_namespace: Labels) -> Labels:
        return {**labels, "projectcalico.org/namespace": namespace, "projectcalico.org/orchestrator": "k8s"}

    def uses_ebpf(self, snapshot: Snapshot) -> bool:
        return '"bpfin.cali"' in (snapshot.command_or_none("addresses") or "")

    def rebinding(self, link: str, installer: str) -> str:
        return f"Set calico-node's IP_AUTODETECTION_METHOD to kubernetes-internal-ip or interface={link}."
