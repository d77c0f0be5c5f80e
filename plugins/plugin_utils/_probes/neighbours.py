"""A next hop whose link address cannot be found, or is pinned to a wrong one."""

import json
from collections.abc import Iterator
from dataclasses import replace

from .._core import Evidence
from .._model import Cluster
from .._tracer import Flow
from . import filters, sightings
from .culprit import Culprit, Mechanism
from .sightings import Loss, Spot

_UNRESOLVED = {"FAILED", "INCOMPLETE"}
_IGNORES_ALL = 8


def _entry(spot: Spot, flow: Flow) -> tuple[str, str, list[str], str] | None:
    """The next hop, its link, its states and its link address. A tunnel's entries are its pod network's affair."""
    net = filters.net_of(spot)
    route, _ = net.decision(flow)
    if route is None or route.device is None or route.device not in net.links or net.links[route.device].tunnel:
        return None
    hop = route.gateway or flow.destination
    for record in filters.records(spot, "neighbours"):
        if (record.get("dst"), record.get("dev")) == (hop, route.device):
            return hop, route.device, record.get("state", []), record.get("lladdr", "")
    return None


def _owner(spot: Spot, hop: str, cluster: Cluster) -> Spot | None:
    """A pod's gateway is its own host, whether or not that holds the address."""
    found = sightings.spot_of(hop, cluster)
    return Spot(spot.node) if spot.pod and not (found and found.pod) else found


def _silencers(spot: Spot, link: str | None) -> list[Evidence]:
    """What keeps a namespace from asking or answering."""
    net = filters.net_of(spot)
    found = list(filters.dropping_rules(net, "arp"))
    found += [rule for rule in filters.dropping_rules(net, "bridge") if "arp" in rule.text]
    if net.ipv4_setting(link or "all", "arp_ignore") == _IGNORES_ALL:
        found.append(Evidence(f"arp_ignore of {link}", str(_IGNORES_ALL)))
    flags = (each.get("flags", ()) for each in filters.records(spot, "links") if each.get("ifname") == link)
    found += [Evidence(f"ip link, {link}", json.dumps(each)) for each in flags if "NOARP" in each]
    return [replace(each, source=f"{spot}, {each.source}") for each in found]


def _unresolved(spot: Spot, hop: str, link: str, states: list[str], cluster: Cluster) -> Culprit:
    owner = _owner(spot, hop, cluster)
    own = _silencers(spot, link)
    others = _silencers(owner, "eth0" if owner.pod else owner.node.links.holding(hop)) if owner else []
    entry = Evidence(f"ip neigh of {spot}", f"{hop} dev {link} {' '.join(states)}")
    confirm = filters.command_at(spot, "ip", "neigh", "show", hop)
    advice = "Let ARP and neighbour discovery through on that link."
    if owner and others and not own:
        what = f"does not answer when {spot} asks for the link address of {hop}."
        return Culprit(Mechanism.NEIGHBOUR, owner.node.name, what, [*others, entry], confirm, advice)
    if own or owner is None or owner.node is spot.node:
        what = f"cannot find the link address of {hop} on {link}{f' in pod {spot.pod}' if spot.pod else ''}."
        return Culprit(Mechanism.NEIGHBOUR, spot.node.name, what, [*own, entry], confirm, advice)
    what = f"{spot} asks for the link address of {hop}, which {owner} has, and gets no answer."
    advice = f"Look for what stops ARP and neighbour discovery on {owner.node.name}, or between the two."
    return Culprit(Mechanism.NEIGHBOUR, None, what, [entry], confirm, advice)


def _mispinned(spot: Spot, hop: str, link: str, pinned: str, cluster: Cluster) -> Iterator[Culprit]:
    owner = _owner(spot, hop, cluster)
    real = [each.mac for each in filters.net_of(owner).links.values()] if owner and owner.place else []
    if real and pinned not in real:
        inside = f" in pod {spot.pod}" if spot.pod else ""
        what = f"sends packets for {hop} to a link address that {owner} does not have, by a permanent entry{inside}."
        evidence = [Evidence(f"ip neigh of {spot}", f"{hop} dev {link} lladdr {pinned} PERMANENT")]
        confirm = filters.command_at(spot, "ip", "neigh", "show", hop)
        advice = "Delete the entry, in whatever set it up too."
        yield Culprit(Mechanism.NEIGHBOUR, spot.node.name, what, evidence, confirm, advice)


def _culprits(loss: Loss, cluster: Cluster) -> Iterator[Culprit]:
    # A frame with a wrong address gets as far as the next link, or the next bridge, which sends it to every port.
    unbridged = [each for each in loss.seen if not each.is_on_bridge_port]
    for seen in [each for each in (*unbridged[-3:], *loss.seen[-3:]) if each.leaves]:
        flow = seen.flow(loss.probe.protocol)
        entry = _entry(seen.spot, replace(flow, destination=seen.data.get("outer", flow.destination)))
        if entry and "PERMANENT" in entry[2]:
            yield from _mispinned(seen.spot, entry[0], entry[1], entry[3], cluster)
    if loss.where != "node":
        return
    flows = filters.flows(loss, cluster)
    # A tunnel's outer packet is bound for the node of the inner one's pod.
    if loss.last and loss.last.leaves and not loss.spot.pod:
        homes = (home.node for flow in flows if (home := sightings.spot_of(flow.destination, cluster)))
        flows += [replace(flows[0], source=a, destination=a) for home in homes for a in home.links.addresses]
    for flow in flows:
        entry = _entry(loss.spot, flow)
        if entry and _UNRESOLVED.intersection(entry[2]):
            yield _unresolved(loss.spot, *entry[:3], cluster)


def at(loss: Loss, cluster: Cluster) -> Culprit | None:
    return next(_culprits(loss, cluster), None)
