"""Whose iptables rules are in which backend, and which FORWARD policies stop pods."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import netaddr

from ...module_utils._collect.network import SAVED_RULES
from .. import _cnis, _tracer
from .._core import ProbeKind, Unavailable
from .._model import BACKENDS, Cluster, Node, once_per_cluster, proxy_mode
from .._parse.lines import Line, line_at
from . import drops, overlay

MARK = "podnet-doctor"
# How the comments on the rules of this collection, and of the pod networks, begin.
OWN_COMMENTS = (MARK, *_cnis.RULE_COMMENTS)
KUBELET_CHAINS = re.compile(r"KUBE-(FIREWALL|KUBELET-CANARY|IPTABLES-HINT|MARK-DROP)$")
# By writer. Each of these puts back what it needs, so a copy in the wrong backend is safe to clear.
CLUSTER_CHAINS = {
    **{profile.title: re.compile(profile.chains) for profile in _cnis.PROFILES if profile.chains},
    "kube-proxy": re.compile(r"KUBE-"),
}
_LOADERS = ("netfilter-persistent.service", "iptables.service", "ip6tables.service")


def other(backend: str) -> str:
    return "nft" if backend == "legacy" else "legacy"


@lru_cache(maxsize=4096)
def writer_of(chain: str) -> str | None:
    if KUBELET_CHAINS.match(chain):
        return "kubelet"
    return next((name for name, pattern in CLUSTER_CHAINS.items() if pattern.match(chain)), None)


def chains(node: Node, backend: str) -> Iterator[tuple[_tracer.Table, _tracer.Chain]]:
    for family in (4, 6):
        for table in node.firewall.tables(backend, family):
            yield from ((table, chain) for chain in table.chains.values())


def writers(node: Node, backend: str) -> set[str]:
    """Old kubelets made two chains that are kube-proxy's too, so only its own count for it."""
    names = (
        chain.name for _, chain in chains(node, backend) if chain.name not in ("KUBE-MARK-MASQ", "KUBE-POSTROUTING")
    )
    return {writer for writer in map(writer_of, names) if writer}


def foreign_rules(node: Node, backend: str) -> Iterator[tuple[_tracer.Table, _tracer.Rule]]:
    """Rules that something on the host wrote, and would lose track of if the host's iptables were switched."""
    for table, chain in chains(node, backend):
        if writer_of(chain.name) is None:
            for rule in chain.rules:
                if writer_of(rule.target or "") is None and not (rule.comment or "").startswith(OWN_COMMENTS):
                    yield table, rule


@once_per_cluster
def _known_ranges(cluster: Cluster) -> netaddr.IPSet:
    """Those in which every pod that exists is known."""
    known = netaddr.IPSet(subnet for node in cluster.networked for subnet in node.pod_network.subnets)
    return known if cluster.absent_nodes or cluster.api_host is None else cluster.pod_ranges


def freshness(node: Node, cluster: Cluster, backend: str) -> tuple[int, int]:
    """How many of a backend's DNAT targets are living pods, and how many are pods that have gone."""
    text = "".join(node.commands.output(f"{name}-{backend}-save") for name in ("iptables", "ip6tables"))
    targets = set(re.findall(r"KUBE-SEP.*--to-destination \[?([0-9a-f.:]+?)\]?:\d+\b(?![:\]])", text))
    living, known = overlay.pod_homes(cluster).keys() & targets, _known_ranges(cluster)
    return len(living), sum(target in known for target in targets - living)


def cluster_backend(node: Node, cluster: Cluster) -> str | None:
    """The backend that kube-proxy writes to now. None if it has no rules, or if two copies are equally current."""
    holding = [backend for backend in BACKENDS if "kube-proxy" in writers(node, backend)]
    if len(holding) < 2:
        return holding[0] if holding else None
    legacy, nft = (alive - gone for alive, gone in (freshness(node, cluster, backend) for backend in BACKENDS))
    return None if legacy == nft else "legacy" if legacy > nft else "nft"


@dataclass(frozen=True)
class SavedRules:
    """A file that is loaded at boot through the host's own iptables-restore."""

    path: str
    family: int
    text: str

    @property
    def drop_policy(self) -> Line | None:
        found = re.search(r"^\*filter\s*$(?:(?!^COMMIT).)*?^(:FORWARD DROP)", self.text, re.M | re.S)
        return line_at(self.path, self.text, found.start(1)) if found else None

    def line_of(self, rule: str) -> Line | None:
        offset = self.text.find(rule)
        return line_at(self.path, self.text, offset) if offset >= 0 else None


def saved_rules(node: Node, family: int) -> SavedRules | None:
    paths = node.snapshot.paths(*SAVED_RULES[family]) if node.snapshot.is_enabled(*_LOADERS) else []
    return SavedRules(paths[0], family, node.snapshot.text(paths[0]) or "") if paths else None


def has_drop_policy(node: Node, backend: str, family: int) -> bool:
    table = node.firewall.table(backend, family, "filter")
    return bool(table and "FORWARD" in table.chains and table.chains["FORWARD"].policy == "DROP")


def may_lose_beside_ebpf(node: Node, cluster: Cluster) -> bool:
    """Beside kube-proxy, eBPF leaves Service and outbound traffic to netfilter. Only a dead probe bears that out."""
    if not node.pod_network.uses_ebpf or proxy_mode(node) == "ebpf":
        return False
    sent = cluster.probes_from(node, ProbeKind.DNS_SERVICE, ProbeKind.UPSTREAM, ProbeKind.POD_EGRESS)
    return any(probe.pod and probe.is_dead and not probe.doubt for probe in sent)


def policy_drops(node: Node, cluster: Cluster, net: _tracer.Host | None = None) -> list[_tracer.Drop]:
    """FORWARD policies that a pod's packet really reaches. ufw's is a matter for ufw's own configuration."""
    if net is None and not any(
        has_drop_policy(node, backend, family) for backend in BACKENDS for family in node.pod_network.families
    ):
        return []
    traced = (net or node.net).without_ebpf() if may_lose_beside_ebpf(node, cluster) else net
    traces = drops.pod_traces(node, cluster, traced)
    found = [drop for drop in drops.obstacles(traces) if drops.is_forward_policy(drop) and drop.owner != "ufw"]
    undecided = [path for trace in traces for path in trace.paths if path.verdict == "unknown"]
    peers = cluster.probes_from(node, ProbeKind.PEER_TCP, ProbeKind.DNS_SERVICE)
    if not found and undecided and net is None and not (peers and all(probe.arrived for probe in peers)):
        reason = f"The FORWARD policy is DROP, and a pod's packet could not be traced: {undecided[0].unknown[0]}."
        raise Unavailable(reason)
    return found


def under_drop_policy(node: Node, backend: str, family: int, saved: SavedRules | None = None) -> _tracer.Host:
    """The node if its FORWARD policy were DROP, with today's rules and those that a file would add."""
    net = node.net.with_iptables(backend, family, "filter", "-P FORWARD DROP")
    section = re.search(r"^\*filter\s*$(.*?)^COMMIT", saved.text, re.M | re.S) if saved else None
    table = node.firewall.table(backend, family, "filter")
    known = {*(table.chains if table else ()), "INPUT", "FORWARD", "OUTPUT"}
    for name in re.findall(r"^:(\S+)", section[1], re.M) if section else ():
        net = net if name in known else net.with_iptables(backend, family, "filter", f"-N {name}")
    for chain, rule in re.findall(r"^(?:\[\d+:\d+\] )?-A (\S+) (.*?)\s*$", section[1], re.M) if section else ():
        net = net if writer_of(chain) else net.with_iptables(backend, family, "filter", f"-A {chain} {rule}")
    return net
