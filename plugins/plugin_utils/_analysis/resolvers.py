"""Judge a resolver file, and find the resolvers that a node really has."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from ...module_utils._collect.settings import DNSMASQ_CONFIGS, RESOLVER_FILES
from .._core import ProbeKind, split_server
from .._installers.base import Setting
from .._model import Cluster, DnsPod, Node, once_per_cluster
from .._parse import resolv
from .._parse.lines import Line
from .._tracer import family_of
from . import stubs

OWN_FILE = "/etc/podnet/resolv.conf"
_DNSMASQ_SERVER = re.compile(r"^\s*server=([0-9a-fA-F:.]+)(?:#53)?(?!\S)", re.M)


@dataclass(frozen=True)
class Flaw:
    """`problem` follows the file's name in a sentence."""

    kind: Literal["loop", "unusable"]
    problem: str
    line: Line | None = None
    # Fails every new pod, whatever CoreDNS forwards to.
    stops_pods: bool = False
    # Where that is not what usually follows from its kind.
    harm: str = ""
    # On the host's network, where the node cache runs, the same file would work.
    only_in_a_pod: bool = False
    # It names the node cache beside a real server, as kubespray's hosts do. That works until the cache asks itself.
    is_only_a_risk: bool = False


@once_per_cluster
def _relaying_servers(cluster: Cluster) -> set[str]:
    """Ordinary-looking resolvers that hand queries back to the cluster. Only CoreDNS's loop plugin can tell."""
    found: set[str] = set()
    for pod in cluster.dns.resolver_users:
        servers = pod.resolver.servers if pod.resolver else ()
        lines = [] if pod.ready else pod.log_lines("loop")
        if lines and not any(resolv.is_loopback(s) or s in _cluster_addresses(cluster) for s in servers):
            found.update([s for s in servers if re.search(rf"Loop \(\[?{re.escape(s)}\]?:", lines[0].text)] or servers)
    return found


@once_per_cluster
def _cluster_addresses(cluster: Cluster) -> set[str]:
    """Without the API, what kubelet hands to pods has to stand in for the Service's address."""
    if cluster.dns.service or cluster.dns.cache_addresses:
        return cluster.dns.addresses
    installers = (node.installer for node in cluster.nodes[:1] if node.detected)
    given = {server for installer in installers for server in installer.next_start("cluster-dns").value.split(",")}
    return cluster.dns.addresses | given


def leads_back(server: str, cluster: Cluster) -> str:
    """Why forwarding to this server would reach cluster DNS again, or nothing."""
    if resolv.is_loopback(server):
        return "which inside CoreDNS's pod is CoreDNS itself"
    if server in _cluster_addresses(cluster):
        return "which is cluster DNS itself"
    return "which hands queries back to cluster DNS" if server in _relaying_servers(cluster) else ""


def is_out_of_reach(server: str, cluster: Cluster) -> bool:
    """Whether no pod has an address of this server's IP version, so that CoreDNS cannot even send to it."""
    workload = cluster.dns.coredns.workload if cluster.dns.coredns else None
    on_host_network = bool(workload and workload["host_network"])
    return bool(cluster.pod_families) and family_of(server) not in cluster.pod_families and not on_host_network


def flaw_in(resolver: resolv.Resolver, cluster: Cluster) -> Flaw | None:
    if resolver.refused:
        return Flaw("unusable", "has a nameserver line with no address", resolver.refused, stops_pods=True)
    looping = [(server, line) for server, line in resolver.in_use if leads_back(server, cluster)]
    if 0 < len(looping) < len(resolver.in_use) and all(s in cluster.dns.cache_addresses for s, _ in looping):
        harm = "A cache pod with that file may forward to itself, and then crashes."
        return Flaw("loop", f"names {looping[0][0]}, the node cache", looping[0][1], harm=harm, is_only_a_risk=True)
    for server, line in resolver.in_use:
        if reason := leads_back(server, cluster):
            return Flaw("loop", f"names {server}, {reason}", line, only_in_a_pod=resolv.is_loopback(server))
    # A link-local address means nothing on a pod's own link.
    routable = [(server, line) for server, line in resolver.in_use if not server.lower().startswith("fe80:")]
    if not routable:
        line = resolver.ignored or Line(resolver.path, 0, "no usable nameserver line")
        return Flaw("unusable", "names no server that a pod can use", line)
    if all(is_out_of_reach(server, cluster) for server, _ in routable):
        server, line = routable[0]
        version = f"IPv{family_of(server)}"
        problem = f"names only {version} servers, and CoreDNS's pod has no {version} address"
        return Flaw("unusable", problem, line, harm="CoreDNS cannot resolve outside names.", only_in_a_pod=True)
    return None


def lasting_flaw(resolver: resolv.Resolver, node: Node, cluster: Cluster) -> Flaw | None:
    """What is wrong with a file now, or will be once it has been written anew."""
    if flaw := flaw_in(resolver, cluster):
        return flaw
    later = flaw_in(stubs.after_restart(node, resolver), cluster)
    return replace(later, problem=f"after systemd-resolved's next start {later.problem}") if later else None


def flaw_of(setting: Setting, node: Node, cluster: Cluster) -> Flaw | None:
    if setting.fallback:
        return None
    if not setting.value:
        problem = "makes kubelet name 127.0.0.1, which inside CoreDNS's pod is CoreDNS itself"
        return Flaw("loop", problem, only_in_a_pod=True)
    resolver = node.resolver(setting.value)
    if resolver is None:
        return Flaw("unusable", "does not exist", Line(setting.value, 0, "no such file"), stops_pods=True)
    return lasting_flaw(resolver, node, cluster)


def matters(flaw: Flaw | None, cluster: Cluster) -> bool:
    """A bad file does no harm while no DNS server forwards to what it names."""
    if flaw is None or flaw.stops_pods or cluster.dns.coredns is None:
        return flaw is not None
    on_host_network = not flaw.only_in_a_pod and cluster.dns.cache and cluster.dns.cache.forwards_to_resolver
    return cluster.dns.coredns.forwards_to_resolver or bool(on_host_network)


@once_per_cluster
def bad_copies(cluster: Cluster) -> dict[str, list[tuple[DnsPod, Flaw]]]:
    """By host: DNS pods whose own copy of the file, fixed when they were created, is bad."""
    found: dict[str, list[tuple[DnsPod, Flaw]]] = {}
    for pod in cluster.dns.resolver_users:
        flaw = flaw_in(pod.resolver, cluster) if pod.resolver else None
        # The node cache shares the host's loopback, where a stub resolver really listens.
        if flaw and pod.node and (pod.addresses or not pod.ready or not flaw.only_in_a_pod):
            found.setdefault(pod.node.name, []).append((pod, flaw))
    return found


def candidate_files(node: Node) -> list[str]:
    """The host's resolver files that are kept up to date."""
    present = (path for path in RESOLVER_FILES if "text" in node.snapshot.files.get(path, {}))
    return [path for path in present if stubs.is_current(node, path)]


def configured_servers(node: Node, cluster: Cluster) -> list[str]:
    """The resolvers that the host itself is configured with, behind any local stub, and that pods could reach."""
    servers = [
        s for path in candidate_files(node) for s, _ in resolv.parse(path, node.snapshot.text(path) or "").entries
    ]
    for path in node.snapshot.paths(*DNSMASQ_CONFIGS):
        servers += _DNSMASQ_SERVER.findall(node.snapshot.files[path].get("text", ""))
    usable = (
        s for s in servers if split_server(s) and not s.lower().startswith("fe80:") and not leads_back(s, cluster)
    )
    return [server for server in dict.fromkeys(usable) if not is_out_of_reach(server, cluster)]


def own_servers(node: Node, cluster: Cluster) -> list[str]:
    """Those of the host's resolvers that a probe or a repair may ask in plain text."""
    return [] if stubs.encryption(node) else configured_servers(node, cluster)


def host_answers(node: Node, cluster: Cluster, address: str, port: int = 53) -> bool | None:
    """Whether a server answered this host; None if it was not asked."""
    sent = cluster.probes_from(node, ProbeKind.HOST_RESOLVER)
    asked = [probe for probe in sent if (probe.address, probe.port) == (address, port) and probe.outcomes]
    return any(probe.arrived for probe in asked) if asked else None
