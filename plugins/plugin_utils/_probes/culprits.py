"""From where a probe's packet vanished to what took it."""

import shlex
from dataclasses import replace

from .._analysis import drops
from .._core import Evidence, Probe
from .._model import Cluster, once_per_cluster
from . import astray, filters, neighbours, sightings, ways
from .culprit import Culprit, Mechanism
from .sightings import Loss, Spot


def _by_chance(loss: Loss, cluster: Cluster) -> Culprit | None:
    """A rule that the tracer could not decide, on the host where the packet vanished."""
    paths = ways.trace(loss.probe, cluster).paths if not loss.spot.pod else ()
    direction = "back" if loss.last and loss.last.data["answer"] else "out"
    possible = (drop for path in paths for drop in path.possible_drops if drop.backend and drop.host == loss.host)
    drop = next((d for d in possible if d.owner != "network-policy" and direction in ("out", d.direction)), None)
    if drop is None:
        return None
    what = f"drops {'some ' if loss.lost < loss.sent else ''}packets by a rule that goes by chance, rate or state."
    advice = "Accept the cluster's traffic ahead of that rule, or remove it."
    confirm = shlex.join(drops.confirm_command(drop))
    return Culprit(Mechanism.CHANCE, drop.host, what, [drops.cite(drop)], confirm, advice)


def _by_route(loss: Loss, cluster: Cluster) -> Culprit | None:
    """With the addresses and the link that were seen, a rule that selects by them shows too."""
    arrivals = [seen for seen in loss.seen if seen.spot == loss.spot and not seen.leaves]
    in_link = arrivals[-1].link if arrivals else "lo"
    flows = filters.flows(loss, cluster) if not loss.spot.pod else []
    return next(filter(None, (astray.on_node(loss.spot.node, flow, in_link, cluster) for flow in flows)), None)


def _on_the_wire(loss: Loss, cluster: Cluster) -> Culprit | None:
    if loss.peer is None or loss.last is None:
        return None
    if found := filters.xdp(Spot(loss.peer), loss.peer.links.uplink):
        return found
    what = f"Packets leave {loss.spot.node.name} by {loss.last.link} and never reach {loss.peer.name}."
    confirm = shlex.join(["tcpdump", "-ni", "any", "host", loss.last.data.get("outer", loss.last.data["destination"])])
    advice = "Look at the switch, the router, the hypervisor or the cloud firewall between the two."
    return Culprit(Mechanism.WIRE, None, what, [], confirm, advice)


def testimony(loss: Loss, cluster: Cluster) -> list[Evidence]:
    if ways.trace(loss.probe, cluster).verdict != "passes":
        return loss.evidence
    overruled = "by the nodes' firewalls and routes it should pass; the witness saw otherwise, and that counts"
    return [*loss.evidence, Evidence("trace", overruled)]


def _of_loss(loss: Loss, cluster: Cluster) -> Culprit | None:
    searches = {
        "node": (_by_route, filters.at, neighbours.at, _by_chance),
        "wire": (neighbours.at, _on_the_wire),
    }
    found = next(filter(None, (search(loss, cluster) for search in searches.get(loss.where, ()))), None)
    return replace(found, evidence=[*found.evidence, *testimony(loss, cluster)]) if found else None


@once_per_cluster
def of(probe: Probe, cluster: Cluster) -> Culprit | None:
    if probe.is_always_answered:
        return None
    routed, own = astray.of(probe, cluster), sightings.of_watched(probe, cluster)
    # The witness wins over the routes.
    if routed and (own is None or own.host in (None, routed.host)):
        return replace(routed, evidence=[*routed.evidence, *(own.evidence if own else ())])
    loss = sightings.of(probe, cluster)
    return _of_loss(loss, cluster) if loss else None
