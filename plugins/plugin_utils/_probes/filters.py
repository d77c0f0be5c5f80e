"""What sits where a packet vanished, beyond the host's netfilter rules: tc, XDP, xfrm, ebtables, a pod's own rules."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._analysis import drops
from .._core import Evidence
from .._model import BACKENDS, Cluster, program
from .._parse import xfrm
from .._tracer import Flow, Host, HostText, Network, family_of, load_host, trace
from . import astray, sightings, ways
from .culprit import Culprit, Mechanism
from .sightings import Loss, Spot

# These drop when a link is busy, which says nothing about one packet.
_PLAIN_QUEUES = ("fq_codel", "fq", "mq", "cake", "sfq", "pfifo_fast")
_STEALS = re.compile(r"mirred \((Egress|Ingress) Redirect to device (?!bwp)")


def records(spot: Spot, command: str) -> list[dict[str, Any]]:
    return list(json.loads(spot.commands.get(command) or "[]"))


def net_of(spot: Spot) -> Host:
    """The tracer's model of a pod's namespace is that of a small host."""
    if not spot.pod:
        return spot.node.net
    out = spot.commands
    text = HostText(
        name=spot.node.name,
        iptables={(b, f): out.get(program(f, b) + "-save", "") for b in BACKENDS for f in (4, 6)},
        nft=out.get("nft", ""),
        addresses=out.get("addresses"),
        routes={family: out.get(f"routes{family}") for family in (4, 6)},
        rules={family: out.get(f"rules{family}") for family in (4, 6)},
    )
    return load_host(text)


def command_at(spot: Spot, *argv: str) -> str:
    pod = spot.local_pod
    return shlex.join([*(["nsenter", "-n", "-t", str(pod.data["pid"])] if pod else []), *argv])


def flows(loss: Loss, cluster: Cluster) -> list[Flow]:
    """The packet as it was last seen, and as it would have gone on: translated, or as its own reply."""
    probe, last = loss.probe, loss.last
    seen = last.flow(probe.protocol) if last else Flow(probe.source, probe.address, probe.protocol, probe.port)
    if last and last.data["answer"]:
        return [seen, replace(seen, destination=probe.source)]
    is_at_its_end = last and sightings.spot_of(seen.destination, cluster) == loss.spot
    if is_at_its_end and seen.destination != probe.address:
        return [seen, _reply_to(seen)]
    endpoints = [path.endpoint for path in ways.trace(probe, cluster).paths] if not loss.spot.pod else []
    onward = [replace(seen, destination=address, port=port) for address, port in endpoints]
    return list(dict.fromkeys((seen, *onward, *([_reply_to(seen)] if is_at_its_end else []))))


def _reply_to(flow: Flow) -> Flow:
    return Flow(flow.destination, flow.source, flow.protocol, flow.source_port or 0, flow.port)


def _found(spot: Spot, thing: str, evidence: list[Evidence], *confirm: str) -> Culprit:
    inside = f" inside pod {spot.pod}" if spot.pod else ""
    advice = "Remove it or let this traffic past it, in whatever set it up."
    what = f"drops packets{inside} by {thing}."
    command = command_at(spot, *confirm)
    return Culprit(Mechanism.FILTER, spot.node.name, what, evidence, command, advice, pod=spot.local_pod)


def _xfrm(loss: Loss, cluster: Cluster) -> Iterator[Culprit]:
    spot = loss.spot
    policies = xfrm.parse(spot.commands.get("xfrm", ""))
    for flow, direction in ((flow, way) for flow in flows(loss, cluster) for way in ("out", "fwd", "in")):
        ends = (flow.source, flow.source_port or 0, flow.destination, flow.port, flow.protocol)
        winner = next((each for each in policies if each.direction == direction and each.selects(*ends)), None)
        if winner and (winner.blocks or (winner.demands_ipsec and not sightings.has_ipsec_states(spot))):
            thing = "an xfrm policy that " + ("blocks them" if winner.blocks else "demands IPsec and has no state")
            yield _found(spot, thing, [Evidence("ip xfrm policy", winner.text)], "ip", "xfrm", "policy")


def _tc(loss: Loss, cluster: Cluster) -> Iterator[Culprit]:
    spot, own = loss.spot, loss.last.link if loss.last else ""
    queues = [(name.split()[1:], number) for name, number in spot.risen.items() if name.startswith("tc ")]
    onward = {route.device for flow in flows(loss, cluster) if (route := net_of(spot).decision(flow)[0])}
    links = net_of(spot).links
    near = {own, *onward, *(name for name, link in links.items() if link.master in onward)}
    near |= {links[own].master if own in links else None, None if spot.pod else spot.node.links.uplink}

    def listed(link: str) -> list[Evidence]:
        texts = {way: " ".join(spot.commands.get(f"tc {way} {link}", "").split()) for way in ("ingress", "egress")}
        return [Evidence(f"tc filter, {link} {way}", text[-400:]) for way, text in texts.items() if text]

    for (kind, link), number in sorted(queues, key=lambda queue: queue[0][1] != own):
        if link in near and kind not in _PLAIN_QUEUES and number >= loss.lost:
            counted = Evidence(f"tc qdisc {kind} on {link}", f"dropped {number} packets while they were watched")
            yield _found(spot, f"tc on {link}", [*listed(link), counted], "tc", "-s", "qdisc", "show", "dev", link)
    for link in sorted(filter(None, near)):
        if stealing := [each for each in listed(link) if _STEALS.search(each.text)]:
            way = stealing[0].source.split()[-1]
            yield _found(spot, f"a tc redirect on {link}", stealing, "tc", "filter", "show", "dev", link, way)


def xdp(spot: Spot, link: str | None) -> Culprit | None:
    """It runs before a packet socket sees the packet."""
    for record in records(spot, "links"):
        if record.get("ifname") == link and "xdp" in record and not spot.node.pod_network.uses_ebpf:
            evidence = [Evidence(f"ip link, {link}", f"xdp {json.dumps(record['xdp'].get('prog', record['xdp']))}")]
            return _found(spot, f"an XDP program on {link}", evidence, "ip", "link", "show", "dev", str(link))
    return None


def _xdp_between_pod_and_host(loss: Loss, cluster: Cluster) -> Iterator[Culprit]:
    last, node = loss.last, loss.spot.node
    if last is None or not last.leaves:
        return
    if last.spot.pod:
        veths = (pod.interface for pod in node.pod_network.tracer_pods if pod.address == last.data["source"])
        yield from filter(None, (xdp(Spot(node), veth) for veth in veths))
    elif receiver := sightings.spot_of(last.data["destination"], cluster):
        yield from filter(None, [xdp(receiver, "eth0") if receiver.pod else None])


def dropping_rules(net: Host, family: str) -> Iterator[Evidence]:
    """Those of a family that the tracer does not walk, less any whose counter shows that it never matched."""
    for table in (table for table in net.tables if table.nft_family == family):
        for chain in table.chains.values():
            place = f"nftables, table {family} {table.name}, chain {chain.name}"
            rules = (rule for rule in chain.rules if rule.target in ("drop", "reject") and rule.packets != 0)
            yield from (Evidence(place, rule.text) for rule in sorted(rules, key=lambda rule: -(rule.packets or 0)))
            if chain.policy == "DROP":
                yield Evidence(place, "policy drop")


def _ebtables(loss: Loss, cluster: Cluster) -> Iterator[Culprit]:
    spot, last = loss.spot, loss.last
    link = spot.node.net.links.get(last.link) if last and not last.spot.pod else None
    if last is None or link is None:
        return
    bridge = spot.node.net.links.get(link.master or "") if not last.leaves else link
    if bridge is None or bridge.kind != "bridge":
        return
    thing = f"an ebtables or nftables rule on the bridge {bridge.name}"
    now = load_host(HostText(spot.node.name, nft=spot.commands.get("nft", "")))
    if rules := list(dropping_rules(now, "bridge")):
        yield _found(spot, thing, rules[:3], "nft", "list", "ruleset", "bridge")
    for name, text in spot.commands.items():
        if name.startswith("ebtables-") and (lines := re.findall(r".*(?:-j DROP.*pcnt = [1-9]|policy: DROP).*", text)):
            table = name.removeprefix("ebtables-")
            evidence = [Evidence(f"ebtables-legacy, table {table}", line) for line in lines[:3]]
            yield _found(spot, thing, evidence, "ebtables-legacy", "-t", table, "-L", "--Lc")


def _inside_a_pod(loss: Loss, cluster: Cluster) -> Iterator[Culprit]:
    spot, probe = loss.spot, loss.probe
    if not spot.pod or spot.place is None:
        return
    net = net_of(spot)
    # The pod's part of the exchange, which the tracer walks out and back.
    own = next((each for each in loss.seen if each.spot == spot and not each.data["answer"]), None)
    flow = own.flow(probe.protocol) if own else Flow(probe.source, probe.address, probe.protocol, probe.port)
    for path in trace(Network([net]), replace(flow, enters=net.name)).paths:
        for drop in (drop for drop in (*path.drops, *path.possible_drops) if drop.backend):
            yield _found(spot, "a firewall rule", [drops.cite(drop)], *drops.confirm_command(drop))
    for each in flows(loss, cluster):
        route, _ = net.decision(each)
        if net.routes(family_of(each.destination)) and (route is None or not route.delivers):
            what = f"has a pod, {spot.pod}, whose own routing discards packets for {each.destination}."
            confirm = command_at(spot, "ip", "route", "get", each.destination)
            evidence = astray.cite(net, each, place=f"pod {spot.pod}, ")
            advice = "Remove it, or replace the pod, which gets a new network namespace."
            yield Culprit(Mechanism.ROUTE, spot.node.name, what, evidence, confirm, advice, pod=spot.local_pod)


def at(loss: Loss, cluster: Cluster) -> Culprit | None:
    searches = (_xfrm, _tc, _inside_a_pod, _ebtables, _xdp_between_pod_and_host)
    return next((culprit for search in searches for culprit in search(loss, cluster)), None)
