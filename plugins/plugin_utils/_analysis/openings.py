"""The least that a firewall must let through, worked out from the packets that it stops."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import netaddr

from .._model import Cluster, Node, once_per_cluster
from .._tracer import Drop, DropKind, Flow, Host, Rule, family_of, owner_of
from .filtering import OWN_COMMENTS

_STATES = {
    "replies": ("RELATED,ESTABLISHED", "ct state established,related"),
    "translated": ("DNAT", "ct status dnat"),
}
# The cluster's own programs, and those that only list banned addresses.
_NOT_CHOSEN = ("kube-proxy", "kubelet", "cni", "network-policy", "fail2ban", "sshguard", "crowdsec")
_MATCHES_ALL = re.compile(r"-A \S+ -j (DROP|REJECT.*)|(counter packets \d+ bytes \d+ )?(drop|reject.*)")
_SOURCES = re.compile(r"(?:(?<!!)\s-s|saddr) (\{[^}]*\}|\S+)")
_IN_LINKS = re.compile(r"(?:(?<!!)\s-i|iif(?:name)?) \"?([^\s\"]+)")


@dataclass(frozen=True)
class Opening:
    """An empty field stands for any. A connection is translated when it was sent to a Service or a published port."""

    hook: str
    family: int
    source: str = ""
    destination: str = ""
    protocol: str = ""
    port: int | None = None
    state: Literal["", "replies", "translated"] = ""
    out_link: str = ""

    def iptables(self) -> list[str]:
        parts = {"-s": self.source, "-d": self.destination, "-o": self.out_link}
        words = [word for flag, value in parts.items() if value for word in (flag, value)]
        words += ["-p", self.protocol, "--dport", str(self.port)] if self.port else []
        return words + (["-m", "conntrack", "--ctstate", _STATES[self.state][0]] if self.state else [])

    def nft(self) -> str:
        ip = "ip" if self.family == 4 else "ip6"
        parts = {f"{ip} saddr": self.source, f"{ip} daddr": self.destination, f"{self.protocol} dport": self.port}
        words = [f"{key} {value}" for key, value in parts.items() if value]
        words += [f'oifname "{self.out_link}"'] if self.out_link else []
        return " ".join(words + ([_STATES[self.state][1]] if self.state else []))


@once_per_cluster
def peers(cluster: Cluster) -> netaddr.IPSet:
    listed = (entry for node in cluster.api_nodes.values() for entry in node["addresses"])
    known = [entry["address"] for entry in listed if entry["type"] == "InternalIP"]
    return netaddr.IPSet([*known, *(address for node in cluster.networked for address in node.links.addresses)])


class _Neighbours:
    """The other nodes, as one node sees them in one family. On a large fleet this is dear to work out."""

    def __init__(self, node: Node, cluster: Cluster, family: int) -> None:
        routes = (route for route in node.net.routes(family) if route.gateway and route.prefix_length)
        to_pods = [route for route in routes if netaddr.IPNetwork(route.destination) in cluster.pod_ranges]
        tunnels = {link.name for link in node.links.tunnels}
        # Through a tunnel a node sends from its address in the pod range.
        self.is_tunnelled = bool(to_pods) and all(route.device in tunnels for route in to_pods)
        # Routes to other nodes' pods also show the nodes that neither the inventory nor the API does.
        gateways = netaddr.IPSet(route.gateway for route in to_pods if route.gateway)
        self.addresses = peers(cluster) | (gateways - cluster.pod_ranges)
        self.cidrs = [str(cidr) for cidr in self.addresses.iter_cidrs() if cidr.version == family]


def exits(node: Node, family: int) -> list[str]:
    """The links by which pods leave the cluster. A name that a rule would have to quote is left out."""
    defaults = (route.devices for route in node.net.routes(family) if not route.prefix_length)
    names = dict.fromkeys((node.links.uplink, *(name for devices in defaults for name in devices)))
    return [name for name in names if name and name != "lo" and re.fullmatch(r"\w[\w.-]*", name, re.A)]


def operators_rules(node: Node, family: int, net: Host | None = None) -> Iterator[Rule]:
    """The rules of every backend that neither the cluster nor this collection wrote."""
    for table in (table for table in (net or node.net).tables if table.family in (0, family)):
        for chain in table.chains.values():
            if owner_of(table, (), chain, None) not in _NOT_CHOSEN:
                yield from (rule for rule in chain.rules if not (rule.comment or "").startswith(OWN_COMMENTS))


def _is_for_pods(rule: str, node: Node, cluster: Cluster) -> bool:
    sources = (each for listed in _SOURCES.findall(rule) for each in re.findall(r"[0-9a-f.:]+(?:/\d+)?", listed))
    blocks = (netaddr.IPNetwork(each) for each in sources if _is_address(each.partition("/")[0]))
    patterns = [name.rstrip("+*") for name in _IN_LINKS.findall(rule)]
    return any(block in cluster.pod_ranges for block in blocks) or any(
        link.startswith(pattern) for pattern in patterns for link in node.pod_network.links
    )


def _is_address(text: str) -> bool:
    return bool(re.fullmatch(r"\d+(\.\d+){3}", text)) or (text.count(":") > 1 and netaddr.valid_ipv6(text))


def has_allow_list(node: Node, cluster: Cluster, family: int, net: Host | None = None) -> bool:
    """Whether the operator has said where pods may go, so that all else is closed to them on purpose."""
    accepts = (rule.text for rule in operators_rules(node, family, net) if (rule.target or "").lower() == "accept")
    return any(not re.match(r"-A \S*(INPUT|input) ", text) and _is_for_pods(text, node, cluster) for text in accepts)


def is_blanket(drop: Drop) -> bool:
    """It stops whatever nothing allowed, so more of the cluster's traffic is behind it than the probes show."""
    is_last_resort = drop.owner in ("ufw", "firewalld") and "-user-" not in (drop.chain or "")
    matches_all = len(drop.via) == 1 and bool(_MATCHES_ALL.fullmatch(drop.rule or ""))
    return drop.kind == DropKind.POLICY or is_last_resort or matches_all


def _for_packet(drop: Drop, nodes: _Neighbours, cluster: Cluster) -> Iterator[Opening]:
    """For this packet, and for the same from and to any other pod or node."""
    hook, family = drop.hook or "", drop.family

    def scope(address: str) -> list[str]:
        if address in cluster.pod_ranges:
            return cluster.pod_cidrs(family)
        return nodes.cidrs if address in nodes.addresses else [address]

    from_pod, to_pod = drop.source in cluster.pod_ranges, drop.destination in cluster.pod_ranges
    sources, destinations = scope(drop.source), [""] if hook == "input" else scope(drop.destination)
    if drop.direction == "back" and not drop.outer and not (from_pod and to_pod):
        ends = [(s, "") for s in sources] if from_pod else [("", d) for d in destinations] if to_pod else None
        for source, destination in ends or [(s, d) for s in sources for d in destinations]:
            yield Opening(hook, family, source, destination, state="replies")
        return
    # Pods may listen anywhere, so a port is kept only if the rule is about that port.
    port = drop.port if not to_pod or "dport" in (drop.rule or "") else None
    is_published = to_pod and not from_pod and drop.source not in nodes.addresses
    for protocol in ("udp", "tcp") if port == 53 else (drop.protocol if port else "",):
        for source in [""] if is_published else sources:
            for destination in destinations:
                yield Opening(hook, family, source, destination, protocol, port, "translated" if is_published else "")


def _everyday(nodes: _Neighbours, cluster: Cluster, family: int, out_links: Sequence[str]) -> Iterator[Opening]:
    """Pods go out and meet each other. Only nodes and replies come in."""
    pods = cluster.pod_cidrs(family)
    sources = pods if nodes.is_tunnelled else [*pods, *nodes.cidrs]
    yield from (Opening("forward", family, source, destination) for source in sources for destination in pods)
    for cidr in pods:
        yield from (Opening("forward", family, cidr, out_link=link) for link in out_links)
        yield Opening("forward", family, cidr, state="replies")
        yield Opening("forward", family, "", cidr, state="replies")


def needed(stopped: Sequence[Drop], node: Node, cluster: Cluster, out_links: Sequence[str] | None) -> list[Opening]:
    """For the packets that one obstacle stops. Pods get out by `out_links`, or with None only as those packets do."""
    found: list[Opening] = []
    neighbours = {family: _Neighbours(node, cluster, family) for family in {drop.family for drop in stopped}}
    opened: set[int] = set()
    for drop in stopped:
        nodes, is_covered = neighbours[drop.family], False
        if out_links is not None and drop.hook == "forward" and is_blanket(drop):
            found += () if drop.family in opened else _everyday(nodes, cluster, drop.family, out_links)
            opened.add(drop.family)
            is_inside = drop.source in cluster.pod_ranges or drop.source in nodes.addresses
            gets_out = drop.source in cluster.pod_ranges and ("" in out_links or drop.out_interface in out_links)
            is_covered = drop.direction == "back" or gets_out or (is_inside and drop.destination in cluster.pod_ranges)
        found += () if is_covered else _for_packet(drop, nodes, cluster)
    return list(dict.fromkeys(found))


def other_clients(drop: Drop, cluster: Cluster) -> Iterator[Flow]:
    """Whoever else sends to the pod and port that this packet was for: pods, nodes, and clients of its NodePort."""
    if drop.direction != "out" or drop.outer or not drop.port or drop.destination not in cluster.pod_ranges:
        return
    here = cluster.by_name[drop.host]
    nodes = [here, *[node for node in cluster.networked[:3] if node is not here]]
    for node in nodes:
        pods = (pod.address(drop.family) for pod in node.pods)
        pod = next((address for address in pods if address not in (None, drop.destination)), None)
        for source in filter(None, (pod, node.address(drop.family))):
            yield Flow(source, drop.destination, drop.protocol, drop.port)
    services = cluster.api.get("services", ())
    serving = (s for s in services if any(each["address"] == drop.destination for each in s["endpoints"]))
    ports = [p for s in serving for p in s["ports"] or () if "nodePort" in p and p["protocol"].lower() == drop.protocol]
    for node in nodes:
        gateways = (route.gateway for route in node.net.routes(drop.family) if not route.prefix_length)
        client, own = next(filter(None, gateways), None), node.address(drop.family)
        for port in ports if client and own and family_of(client) == drop.family else ():
            yield Flow(client or "", own or "", drop.protocol, port["nodePort"], enters=node.name)
