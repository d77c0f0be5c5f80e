"""Where the witness last saw a lost packet."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

from ...module_utils._format import Place, Sighting
from .._analysis import overlay
from .._core import Evidence, Probe, grouped
from .._model import Cluster, LocalPod, Node, once_per_cluster
from .._parse import xfrm
from .._tracer import Flow, Hop, HopKind
from . import ways, witness

Where = Literal["node", "wire", "outside", "unknown"]
_WIRED_KINDS = (None, "bond", "team", "vlan")
# Their outer packets show the mark.
_CLEAR_TUNNELS = ("vxlan", "geneve", "ipip")
# One lost try among six can be a busy moment.
_LOSSES_THAT_COUNT = 2


def place_of(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


@once_per_cluster
def _pods(cluster: Cluster) -> dict[str, LocalPod]:
    return {address: pod for node in cluster.networked for pod in node.pods for address in pod.addresses}


def pod_at(address: str, cluster: Cluster) -> LocalPod | None:
    return _pods(cluster).get(address)


@dataclass(frozen=True)
class Spot:
    """A watched network namespace: a pod's, or the host's own if `pod` is empty."""

    node: Node
    pod: str = ""

    @property
    def place(self) -> Place | None:
        return self.node.snapshot.data.get("witness", {}).get("places", {}).get(self.pod)

    @property
    def commands(self) -> dict[str, str]:
        return self.place["commands"] if self.place else {}

    @property
    def risen(self) -> dict[str, int]:
        return self.place["risen"] if self.place else {}

    @property
    def local_pod(self) -> LocalPod | None:
        return next((pod for pod in self.node.pods if witness.place_name(pod) == self.pod), None)

    def __str__(self) -> str:
        return f"pod {self.pod} on {self.node.name}" if self.pod else self.node.name


def spot_of(address: str, cluster: Cluster) -> Spot | None:
    """Whoever has an address."""
    if pod := pod_at(address, cluster):
        return Spot(cluster.by_name[overlay.pod_homes(cluster)[address]], witness.place_name(pod))
    holders = overlay.holders(cluster).get(address, set())
    return Spot(cluster.by_name[min(holders)]) if len(holders) == 1 else None


@dataclass(frozen=True)
class Seen:
    spot: Spot
    data: Sighting

    @property
    def link(self) -> str:
        return self.data["link"]

    @property
    def leaves(self) -> bool:
        return self.data["leaves"]

    @property
    def is_on_bridge_port(self) -> bool:
        link = None if self.spot.pod else self.spot.node.net.links.get(self.link)
        return bool(link and link.master)

    def flow(self, protocol: str) -> Flow:
        data = self.data
        return Flow(data["source"], data["destination"], protocol, data["port"], data["source_port"])

    @property
    def ends(self) -> str:
        data = self.data
        ends = f"{place_of(data['source'], data['source_port'])} > {place_of(data['destination'], data['port'])}"
        return ends + (f", wrapped for {data['outer']}" if "outer" in data else "")

    def __str__(self) -> str:
        return f"{'leaving by' if self.leaves else 'arriving on'} {self.link} of {self.spot}"


@dataclass(frozen=True)
class Loss:
    """`spot` is where it vanished, or for the wire where it left. `peer` is the node that it should have reached."""

    probe: Probe
    seen: tuple[Seen, ...]
    where: Where
    spot: Spot
    peer: Node | None = None
    lost: int = 1
    sent: int = 1

    @property
    def last(self) -> Seen | None:
        return self.seen[-1] if self.seen else None

    @property
    def host(self) -> str | None:
        return self.spot.node.name if self.where == "node" else None

    @property
    def account(self) -> str:
        """Follows "The packet"."""
        tally = f"{self.lost} of {self.sent} tries"
        if self.last is None:
            return f"never left {self.spot} ({tally})"
        reply = "arrived, and its reply " if self.last.data["answer"] else ""
        missed = f", and never reached {self.peer.name}" if self.peer else ""
        return f"{reply}was last seen {self.last}, as {self.last.ends}{missed} ({tally})"

    @property
    def hops(self) -> tuple[Hop, ...]:
        hops = [
            Hop(each.spot.node.name, "back" if each.data["answer"] else "out", f"{each.ends} is seen {each}")
            for each in self.seen
        ]
        direction = hops[-1].direction if hops else "out"
        return (*hops, Hop(self.spot.node.name, direction, "lost: not seen after this", HopKind.STOPPED))

    @property
    def evidence(self) -> list[Evidence]:
        counted = ", ".join(f"{name} +{number}" for name, number in self.spot.risen.items())
        kernel = [Evidence(f"drop counters of {self.spot}", counted)] if counted and self.host else []
        return [Evidence("witness", f"the packet to {self.probe.to} {self.account}"), *kernel]


def _in_order(seen: list[Seen]) -> list[Seen]:
    """The nodes' clocks may differ, so hosts are ordered by the TTL that the packet still had there."""
    on_hosts = grouped(((each.spot, each.data["answer"]), each) for each in seen if not each.spot.pod)

    def position(each: Seen) -> tuple[int, ...]:
        if each.spot.pod:
            return each.data["answer"], 0 if each.leaves else 2
        here = on_hosts[each.spot, each.data["answer"]]
        return each.data["answer"], 1, -max(other.data["ttl"] for other in here), not here[0].leaves

    return sorted(seen, key=position)


def _is_overheard(seen: Seen) -> bool:
    """A switch floods a frame for a MAC address that it does not know. A bridge's port takes any frame."""
    return seen.data["for_another"] and not seen.is_on_bridge_port


@once_per_cluster
def _by_tag(cluster: Cluster) -> dict[int, list[Seen]]:
    records = ((node, node.snapshot.data.get("witness", {}).get("places", {})) for node in cluster.networked)
    found = (
        Seen(Spot(node, name), data)
        for node, places in records
        for name, place in places.items()
        for data in place["sightings"]
    )
    return grouped((seen.data["tag"], seen) for seen in found if not _is_overheard(seen))


def _is_encrypted(last: Seen, protocol: str) -> bool:
    """IPsec that works hides the mark."""
    flow, commands = last.flow(protocol), last.spot.commands
    ends = (flow.source, flow.source_port or 0, flow.destination, flow.port, protocol)
    policies = (policy for policy in xfrm.parse(commands.get("xfrm", "")) if policy.direction == "out")
    return has_ipsec_states(last.spot) and any(policy.demands_ipsec and policy.selects(*ends) for policy in policies)


def has_ipsec_states(spot: Spot) -> bool:
    is_counted = any("NoStates" in name or "TmplMismatch" in name for name in spot.risen)
    return not is_counted and spot.commands.get("xfrm-states", "").split()[-1:] not in ([], ["0"])


def _after_leaving(loss: Loss, last: Seen, cluster: Cluster) -> Loss:
    node = last.spot.node
    link = node.net.links.get(last.link)
    if link and link.tunnel and link in node.links.tunnels and link.kind not in _CLEAR_TUNNELS:
        return replace(loss, where="unknown")
    if link is None or not (link.name == node.links.uplink or (link.kind in _WIRED_KINDS and link.name != "lo")):
        return loss
    address = last.data.get("outer", last.data["destination"])
    peer = spot_of(address, cluster)
    if peer is None:
        # A Service's address that no rule translated has no business on the wire.
        return loss if address in cluster.service_ranges else replace(loss, where="outside")
    if peer.node is node:
        return loss
    return replace(loss, where="wire", peer=peer.node) if Spot(peer.node).place else replace(loss, where="unknown")


def _locate(probe: Probe, seen: list[Seen], cluster: Cluster) -> Loss:
    if not seen:
        sender = spot_of(probe.source, cluster) if probe.pod else None
        return Loss(probe, (), "node", sender or Spot(cluster.by_name[probe.host]))
    last = seen[-1]
    loss = Loss(probe, tuple(seen), "node", last.spot)
    if last.spot.pod:
        return replace(loss, spot=Spot(last.spot.node)) if last.leaves else loss
    if last.leaves:
        return _after_leaving(loss, last, cluster)
    return replace(loss, where="unknown") if _is_encrypted(last, probe.protocol) else loss


def _came_through(probe: Probe, is_answered: bool, seen: list[Seen], cluster: Cluster) -> bool:
    if probe.protocol == "tcp" or probe.messages:
        return is_answered and any(each.data["answer"] for each in seen)
    # A datagram need only arrive.
    return any(not each.leaves and spot_of(each.data["destination"], cluster) == each.spot for each in seen) and (
        is_answered or not ways.endpoints(probe, cluster) or any(each.spot.pod and not each.leaves for each in seen)
    )


def _loss(probe: Probe, tries: list[tuple[int, bool]], cluster: Cluster) -> Loss | None:
    """The commonest end of its tries."""
    losses = []
    for tag, is_answered in tries:
        seen = _in_order(_by_tag(cluster).get(tag, []))
        if not _came_through(probe, is_answered, seen, cluster):
            losses.append(_locate(probe, seen, cluster))
    alike = grouped(((loss.where, loss.spot, loss.peer), loss) for loss in losses)
    worst = max(alike.values(), key=len, default=[])
    return replace(worst[0], lost=len(worst), sent=len(tries)) if len(worst) >= _LOSSES_THAT_COUNT else None


@once_per_cluster
def _watched(cluster: Cluster) -> dict[Probe, Loss | None]:
    found = {}
    for node in (node for node in cluster.networked if Spot(node).place):
        sent, tries = cluster.probes_from(node), node.snapshot.data["witness"].get("tries", ())
        for index, own in grouped((each["probe"], (each["tag"], each["answered"])) for each in tries).items():
            found[sent[index]] = _loss(sent[index], own, cluster)
    return found


def was_watched(probe: Probe, cluster: Cluster) -> bool:
    return probe in _watched(cluster)


def of_watched(probe: Probe, cluster: Cluster) -> Loss | None:
    return _watched(cluster).get(probe)


def of(probe: Probe, cluster: Cluster) -> Loss | None:
    """A lost probe that was not watched is taken to share the fate of most that were lost on its own path."""
    if not _watched(cluster) or not witness.is_mystery(probe, cluster):
        return None
    if own := of_watched(probe, cluster):
        return own
    path = set(witness.hosts_on_path(probe, cluster))
    losses = (loss for loss in _watched(cluster).values() if loss and loss.where in ("node", "wire"))
    near = [loss for loss in losses if {loss.spot.node.name, (loss.peer or loss.spot.node).name} <= path]
    # What came through when it was watched can only have met a loss that lets some through. A datagram's refusal
    # has no mark, though, so only its way out was watched.
    if was_watched(probe, cluster) and (probe.protocol == "tcp" or probe.messages):
        near = [loss for loss in near if loss.lost < loss.sent]
    votes = Counter(loss.spot for loss in near)
    return max(near, key=lambda loss: (votes[loss.spot], loss.probe.kind == probe.kind), default=None)
