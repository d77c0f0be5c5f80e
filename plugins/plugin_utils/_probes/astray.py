"""A route or routing rule that takes a probe's packet, or its reply, away from the pod network."""

import ipaddress
import json
import shlex
from collections.abc import Iterator

from .._analysis import overlay
from .._core import Evidence, Probe
from .._model import Cluster, Node
from .._tracer import Flow, Host, Route, family_of
from . import ways
from .culprit import Culprit, Mechanism

_ADVICE = "Remove or narrow it, or put a routing rule ahead of it that looks the pod range up in the main table."


def _shown(route: Route) -> str:
    words = [
        "" if route.type == "unicast" else route.type,
        route.destination if route.prefix_length else "default",
        f"via {route.gateway}" if route.gateway else "",
        f"dev {route.device}" if route.device and route.delivers else "",
        f"table {route.table}" if route.table != "main" else "",
    ]
    return " ".join(filter(None, words))


def _shown_rule(net: Host, family: int, priority: int) -> str:
    names = {"src": "from", "dst": "to", "table": "lookup", "action": ""}
    shown = []
    for rule in (each for each in json.loads(net.text.rules.get(family) or "[]") if each.get("priority") == priority):
        for end in (end for end in ("src", "dst") if end + "len" in rule):
            rule[end] += f"/{rule.pop(end + 'len')}"
        words = (word for key, value in rule.items() if key != "priority" for word in (names.get(key, key), value))
        shown.append(f"{priority}: " + " ".join(str(word) for word in words if word))
    return "; ".join(shown)


def cite(net: Host, flow: Flow, in_link: str = "lo", place: str = "") -> list[Evidence]:
    """The route that a packet takes, after the rule that leads to it unless that is the usual one."""
    route, priority = net.decision(flow, in_link)
    evidence = []
    if route and route.table != "main" and priority is not None:
        evidence.append(Evidence(place + "ip rule", _shown_rule(net, family_of(flow.destination), priority)))
    if route is None or route.table:
        evidence.append(Evidence(place + "ip route", _shown(route) if route else f"none to {flow.destination}"))
    return evidence


def pod_link(node: Node, address: str) -> str | None:
    """On which the host meets its pod: the bridge, or else the pod's own veth."""
    name = next((pod.interface for pod in node.pod_network.tracer_pods if pod.address == address), None)
    link = node.net.links.get(name or "")
    if link is None or link.master is None:
        return name
    return link.master if node.net.links[link.master].kind == "bridge" else None


def _own_routes(node: Node, address: str, cluster: Cluster) -> list[Route]:
    """Those by which the pod network means to reach an address."""
    home = overlay.pod_homes(cluster).get(address)
    tunnels, wanted = {link.name for link in node.links.tunnels}, ipaddress.ip_address(address)

    def leads_there(route: Route) -> bool:
        if home == node.name:
            return route.device is not None and route.device == pod_link(node, address)
        if home is None:
            return bool(route.device == node.links.uplink and overlay.holders(cluster).get(address))
        return route.device in tunnels or home in overlay.holders(cluster).get(route.gateway or "", ())

    main = (route for route in node.net.routes(family_of(address)) if route.table == "main" and route.prefix_length)
    return [r for r in main if leads_there(r) and wanted in ipaddress.ip_network(r.destination, strict=False)]


def _own_pod_unrouted(node: Node, flow: Flow, in_link: str, taken: Route, cluster: Cluster) -> Culprit | None:
    """With no route of its own, a pod's address falls to the blackhole for the node's block, or to the default."""
    link = pod_link(node, flow.destination)
    if link is None or flow.destination not in cluster.pod_ranges or (taken.delivers and taken.prefix_length):
        return None
    what = f"has no route to its own pod at {flow.destination}, which is on {link}."
    advice = "Recreate that pod. If its route goes again, read the log of the pod network's agent on this node."
    confirm = shlex.join(["ip", "route", "get", flow.destination])
    return Culprit(Mechanism.ROUTE, node.name, what, cite(node.net, flow, in_link), confirm, advice)


def on_node(node: Node, flow: Flow, in_link: str, cluster: Cluster) -> Culprit | None:
    """Only a route that overrides the pod network's own is astray. A missing one to a peer is another fault."""
    taken, _ = node.net.decision(flow, in_link)
    if taken is None or taken.type == "local" or node.pod_network.uses_ebpf:
        return None
    meant = _own_routes(node, flow.destination, cluster)
    if not meant:
        return _own_pod_unrouted(node, flow, in_link, taken, cluster)
    if taken.delivers:
        if any((r.device, r.gateway) == (taken.device, taken.gateway) for r in meant):
            return None
        if flow.destination not in overlay.pod_homes(cluster):
            # Nodes may well meet over a second network.
            return None
        if _may_lead_there(node, taken, meant[0], flow.destination, cluster):
            return None
        via = f" by way of {taken.gateway}" if taken.gateway else ""
        what = f"routes packets for {flow.destination} to {taken.device}{via}, though they belong on {meant[0].device}."
    else:
        what = (
            f"discards packets for {flow.destination} by a {taken.type} {'route' if taken.table else 'routing rule'}."
        )
    evidence = [*cite(node.net, flow, in_link), Evidence("the route that it overrides", _shown(meant[0]))]
    arrival = ["from", flow.source, "iif", in_link] if in_link != "lo" else []
    confirm = shlex.join(["ip", "route", "get", flow.destination, *arrival])
    peer = cluster.by_name.get(overlay.pod_homes(cluster).get(flow.destination, ""), node)
    is_gap = taken.table == "main" and peer is not node and any(overlay.gaps(node, [peer], cluster))
    return Culprit(Mechanism.ROUTE, node.name, what, evidence, confirm, _ADVICE, is_gap)


def _may_lead_there(node: Node, taken: Route, meant: Route, address: str, cluster: Cluster) -> bool:
    """Another node's pod can have two ways. With a strict reverse-path filter, even a good second one loses packets."""
    home = overlay.pod_homes(cluster)[address]
    if home == node.name:
        return False
    is_tunnel = any(link.name == taken.device for link in node.links.tunnels)
    is_strict = family_of(address) == 4 and node.net.ipv4_setting(meant.device or "all", "rp_filter") == 1
    is_filtered = is_strict and taken.table == "main" and taken.device != meant.device
    return is_tunnel or is_filtered or home in overlay.holders(cluster).get(taken.gateway or "", ())


def _in_link(node: Node, source: str, cluster: Cluster) -> str:
    if node.name in overlay.holders(cluster).get(source, ()):
        return "lo"
    back = _own_routes(node, source, cluster)
    return (back[0].device if back else node.links.uplink) or "lo"


def _is_bridged(node: Node, flow: Flow, probe: Probe) -> bool:
    """Between pods on one bridge, only a translated packet meets the routes."""
    link = pod_link(node, flow.source)
    is_direct = probe.address in (flow.source, flow.destination)
    return is_direct and link is not None and link == pod_link(node, flow.destination)


def _legs(probe: Probe, address: str, port: int, cluster: Cluster) -> Iterator[tuple[Node, Flow]]:
    out = Flow(probe.source, address, probe.protocol, port)
    back = Flow(address, probe.source, probe.protocol, source_port=port or None)
    far = overlay.pod_homes(cluster).get(address) or min(overlay.holders(cluster).get(address, ()), default=None)
    nodes = [cluster.by_name[name] for name in dict.fromkeys((probe.host, probe.subject, far)) if name]
    legs = [*((node, out) for node in nodes), *((node, back) for node in reversed(nodes))]
    return ((node, flow) for node, flow in legs if not _is_bridged(node, flow, probe))


def between(probe: Probe, address: str, port: int, cluster: Cluster) -> Culprit | None:
    for node, flow in _legs(probe, address, port, cluster):
        if node in cluster.networked and (found := on_node(node, flow, _in_link(node, flow.source, cluster), cluster)):
            return found
    return None


def of(probe: Probe, cluster: Cluster) -> Culprit | None:
    found = (between(probe, *path.endpoint, cluster) for path in ways.trace(probe, cluster).paths)
    return next(filter(None, found), None)
