"""kube-router. k3s runs its policy controller beside flannel."""

from .base import Profile


class KubeRouter(Profile):
    name = title = routers = loads_br_netfilter = "kube-router"
    bridge = "kube-bridge"
    service_links = ("kube-dummy-if", "kube-bridge")
    tunnels = "kube-router.*"
    chains = "KUBE-(ROUTER|POD-FW|NWPLCY)"
    policy_chains = "KUBE-POD-FW"
    transient_chains = r"\bKUBE-(?:POD-FW|NWPLCY)-"
    rule_marks = "kube-router|netpol"
