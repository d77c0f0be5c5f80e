"""Who wrote a rule, going by the names that each program gives its tables, chains and comments."""

import re
from collections.abc import Sequence
from functools import cache

from .model import Chain, Rule, Table

_CHAINS = [
    (re.compile(pattern), owner)
    for pattern, owner in (
        (r"ufw6?-", "ufw"),
        (r"KUBE-(POD-FW|NWPLCY)|AZURE-NPM|WEAVE-NPC|(\w+-)?cali-(fw|tw|fh|th|pi|po|pri|pro|gi|go)-", "network-policy"),
        (r"KUBE-(FIREWALL|KUBELET-CANARY|IPTABLES-HINT)$", "kubelet"),
        (r"KUBE-ROUTER|(\w+-)?cali-|FLANNEL|CNI-|CILIUM|WEAVE|ANTREA|AWS-", "cni"),
        (r"KUBE-", "kube-proxy"),
        (r"DOCKER(?!-USER)", "docker"),
        (r"f2b-|fail2ban", "fail2ban"),
        (r"sshguard", "sshguard"),
        (r"ts-(input|forward|postrouting)$", "tailscale"),
        (r"LIBVIRT_", "libvirt"),
        (r"nixos-fw", "nixos"),
        (r"(INPUT|FORWARD|OUTPUT)_(direct|POLICIES|(IN_|OUT_)?ZONES)", "firewalld"),
    )
]
_TABLES = [
    (re.compile(pattern), owner)
    for pattern, owner in (
        (r"firewalld", "firewalld"),
        (r"kube-proxy$", "kube-proxy"),
        (r"kube-network-policies|kindnet-network-policies", "network-policy"),
        (r"calico|flannel|cni_", "cni"),
        (r"docker-bridges$", "docker"),
        (r"f2b-", "fail2ban"),
        (r"sshguard", "sshguard"),
        (r"crowdsec", "crowdsec"),
        (r"libvirt", "libvirt"),
    )
]
_DOCKER_BRIDGE = re.compile(r"-[io] (docker0|br-[0-9a-f]{12})\b")


@cache
def _table_owner(name: str) -> str | None:
    return next((owner for pattern, owner in _TABLES if pattern.match(name)), None)


# A large node has tens of thousands of chains, and its neighbours have the same.
@cache
def _chain_owner(name: str) -> str | None:
    return next((owner for pattern, owner in _CHAINS if pattern.match(name)), None)


def owner_of(table: Table, via: Sequence[str], chain: Chain, rule: Rule | None) -> str | None:
    """The owner of a rule, or of the chain's policy if there is no rule."""
    by_table = _table_owner(table.name)
    by_chain = _chain_owner(chain.name)
    if by_chain == "network-policy" or (by_chain and not by_table):
        return by_chain
    if by_table:
        return by_table
    # firewalld's zone chains have free names, but only its own chains lead to them.
    if any(_chain_owner(name) == "firewalld" for name in via):
        return "firewalld"
    if chain.hook is None:
        return None
    callers = {_chain_owner(each.target or "") for each in chain.rules}
    if rule is None:
        return "ufw" if "ufw" in callers else None
    if "firewalld" in callers and rule.position == len(chain.rules) and rule.target == "REJECT":
        return "firewalld"
    if "--match-set f2b-" in rule.text:
        return "fail2ban"
    if (rule.comment or "").startswith("cali:"):
        return "cni"
    return "docker" if table.name == "raw" and _DOCKER_BRIDGE.search(rule.text) else None
