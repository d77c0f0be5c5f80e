"""Ways to break the lab as clusters break in life, and harmless states that look like them."""

from tests.lab.faults.corefile import (
    corefile_on_one_line,
    corefile_proxy,
    upstream_dead,
    upstream_of_another_ip_version,
)
from tests.lab.faults.docker import docker_conflict, harmless_docker
from tests.lab.faults.firewall import drop_behind_accepts, empty_legacy_tables, forward_drop, iptables_split
from tests.lab.faults.forwarding import bridge_netfilter_off, ip_forward_off
from tests.lab.faults.resolver import (
    ipv6_servers_only,
    kubelet_args_shadowed,
    public_dns_fallback,
    resolv_loop,
    resolv_unusable,
)


def _by_name(*functions):
    return {function.__name__: function for function in functions}


FAULTS = _by_name(
    resolv_loop,
    resolv_unusable,
    kubelet_args_shadowed,
    ip_forward_off,
    bridge_netfilter_off,
    forward_drop,
    iptables_split,
    docker_conflict,
    corefile_proxy,
    corefile_on_one_line,
    upstream_dead,
    upstream_of_another_ip_version,
    ipv6_servers_only,
)
K3S_FAULTS = _by_name(public_dns_fallback)
LOOK_ALIKES = _by_name(drop_behind_accepts, empty_legacy_tables, harmless_docker)
