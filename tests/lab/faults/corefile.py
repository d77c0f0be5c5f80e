"""Faults in CoreDNS's own configuration."""

import re

from tests.lab.addresses import DEAD_UPSTREAM, UNROUTED_IPV6_UPSTREAM

FORWARD = re.compile(r"forward \. [^{\n]*(\{[^}]*\})?")


def corefile_proxy(lab):
    """The Corefile still uses `proxy`, which CoreDNS has removed."""
    lab.set_corefile(FORWARD.sub("proxy . /etc/resolv.conf", lab.corefile()))
    lab.replace_dns_pods()


def corefile_on_one_line(lab):
    """A template put the Corefile in single quotes, so its line breaks stayed escapes."""
    lab.set_corefile(lab.corefile().replace("\n", "\\n"))
    lab.replace_dns_pods()


def upstream_dead(lab):
    """The Corefile forwards to an address where no resolver listens."""
    _forward_to(lab, DEAD_UPSTREAM)


def upstream_of_another_ip_version(lab):
    """The Corefile forwards to an IPv6 server, and the pods have only IPv4."""
    _forward_to(lab, UNROUTED_IPV6_UPSTREAM)


def _forward_to(lab, address):
    lab.set_corefile(lab.corefile().replace("forward . /etc/resolv.conf", f"forward . {address}"))
    lab.replace_dns_pods()
