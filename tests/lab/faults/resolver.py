"""Faults in the resolver file that kubelet hands to pods. They hit every node unless `node` names one."""

from tests.lab.addresses import LINK_LOCAL_UPSTREAM, UNROUTED_IPV6_UPSTREAM
from tests.lab.parallel import for_each

UNUSABLE_FILE = "/etc/resolv.pods.conf"


def resolv_loop(lab, node=None):
    """kubelet hands CoreDNS the systemd-resolved stub, so CoreDNS forwards to itself."""
    _reconfigure(lab, node, lambda host: lab.flavour.set_resolv_conf(host, "/etc/resolv.conf"))


def resolv_unusable(lab, node=None):
    """kubelet's resolver file names no server."""
    _hand_to_pods(lab, node, "# For pods\nsearch home.example\n")


def ipv6_servers_only(lab, node=None):
    """kubelet's resolver file names an IPv6 server, and the pods have only IPv4."""
    _hand_to_pods(lab, node, f"nameserver {UNROUTED_IPV6_UPSTREAM}\n")


def kubelet_args_shadowed(lab, node=None):
    """An administrator's own kubelet arguments hide the ones that name a good resolver file."""
    _reconfigure(lab, node, lab.flavour.shadow_resolv_conf)


def public_dns_fallback(lab, node=None):
    """k3s only: one link-local server makes k3s reject the host's resolvers and use public DNS."""

    def change(host):
        host.write("/etc/systemd/network/10-eth0.network.d/router.conf", f"[Network]\nDNS={LINK_LOCAL_UPSTREAM}\n")
        host.run(f"""
            systemctl restart systemd-networkd
            timeout 10 sh -c 'until grep -q {LINK_LOCAL_UPSTREAM} /run/systemd/resolve/resolv.conf; do sleep 0.1; done'
        """)

    _reconfigure(lab, node, change)


def _hand_to_pods(lab, node, text):
    def change(host):
        host.write(UNUSABLE_FILE, text)
        lab.flavour.set_resolv_conf(host, UNUSABLE_FILE)

    _reconfigure(lab, node, change)


def _reconfigure(lab, node, change):
    hosts = [lab.nodes[node]] if node else lab.nodes.values()
    for_each(hosts, lambda host: (change(host), lab.flavour.restart_kubelet(host)))
    lab.replace_dns_pods()
