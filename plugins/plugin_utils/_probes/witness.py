"""Choose the lost probes to send again, and the nodes and pods in which to watch them."""

import secrets
from collections.abc import Iterator
from itertools import chain, zip_longest

from ...module_utils._questions import Namespace, Path, Watch
from .._analysis import overlay
from .._core import Outcome, Probe, ProbeKind, grouped
from .._core.kinds import CLUSTER_DNS_KINDS
from .._model import Cluster, LocalPod, Node
from .._tracer import DropKind
from . import calls, judge, ways

MOST_PATHS, MOST_HOSTS, MOST_PODS = 20, 8, 12
# Each try has an even tag below 256.
_TRIES = 6
# The tracer reads these straight from the rules and settings, and a check of its own reports each.
_CERTAIN = (DropKind.RULE, DropKind.POLICY, DropKind.FORWARDING_OFF)


def is_mystery(probe: Probe, cluster: Cluster) -> bool:
    """Its packets were lost, and no rule is known to drop them."""
    if probe.is_always_answered or probe.kind == ProbeKind.PEER_MTU or probe.outcomes[Outcome.REFUSED] >= probe.lost:
        return False
    return not any(drop.kind in _CERTAIN for drop in ways.trace(probe, cluster).drops)


def _addresses(probe: Probe, cluster: Cluster) -> list[str]:
    traced = (path.endpoint[0] for path in ways.trace(probe, cluster).paths)
    return [probe.source, probe.address, *traced, *(each.address for each in ways.endpoints(probe, cluster))]


def hosts_on_path(probe: Probe, cluster: Cluster) -> list[str]:
    found = [probe.host, probe.subject]
    for address in _addresses(probe, cluster):
        holders = overlay.holders(cluster).get(address, set())
        # Every node has a Service's address under IPVS, or docker0's.
        found += [overlay.pod_homes(cluster).get(address, ""), *(holders if len(holders) == 1 else ())]
    return [name for name in dict.fromkeys(found) if name in cluster.by_name]


def _asked_for(cluster: Cluster) -> Iterator[Probe]:
    for call in (call for node in cluster.networked for call in calls.from_node(node, cluster)):
        if call.lookup and call.lookup.deciding.is_dead:
            yield call.lookup.deciding
        # Only the witness can tell whether a datagram that gets no answer arrives.
        if call.probe and call.probe.is_lossy and (call.connection.expect == "open" or call.probe.protocol == "udp"):
            yield call.probe


def _candidates(cluster: Cluster) -> list[Probe]:
    """Each kind from each node gets its turn before any gets a second."""
    alike = grouped(((probe.host, probe.kind), probe) for probe in judge.failures(cluster))
    in_turn = (probe for turn in zip_longest(*alike.values()) for probe in turn if probe)
    sent = set(cluster.probes)
    usable = (p for p in chain(_asked_for(cluster), in_turn) if p in sent and p.protocol in ("tcp", "udp") and p.source)
    return [probe for probe in usable if is_mystery(probe, cluster)]


def _question(probe: Probe) -> str:
    """The mark goes in front of a name that the server answers for by itself."""
    if not probe.messages:
        return ""
    return probe.question if probe.kind in CLUSTER_DNS_KINDS else "localhost"


def place_name(pod: LocalPod) -> str:
    return f"{pod.namespace}/{pod.name}"


def _request(node: Node, addresses: set[str], key: int, seconds: int) -> Watch:
    pods = [pod for pod in node.pods if addresses.intersection(pod.addresses)][:MOST_PODS]
    places = {place_name(pod): Namespace(pid=pod.data["pid"], netns=pod.data["netns"]) for pod in pods}
    has_nftables = bool(node.snapshot.command_or_none("nft") or node.snapshot.command_or_none("iptables-nft-save"))
    if "modules" in node.snapshot.sections:
        has_nftables = node.kernel.module("nf_tables") in ("loaded", "builtin")
    return {"key": key, "seconds": seconds, "places": {"": {}, **places}, "has_nftables": has_nftables, "paths": []}


def plan(cluster: Cluster, seconds: int) -> dict[str, Watch]:
    """By host, the request for each of the node's three steps. A watcher gives up after `seconds`."""
    chosen: list[Probe] = []
    hosts: dict[str, None] = {}
    for probe in _candidates(cluster):
        wider = hosts | dict.fromkeys(hosts_on_path(probe, cluster))
        if len(chosen) < MOST_PATHS and len(wider) <= MOST_HOSTS:
            chosen, hosts = [*chosen, probe], wider
    addresses = {address for probe in chosen for address in _addresses(probe, cluster)}
    # With its top bit set, the key is no run of zeros or text.
    key = 1 << 23 | secrets.randbits(23)
    requests = {name: _request(cluster.by_name[name], addresses, key, seconds) for name in hosts}
    for number, probe in enumerate(chosen):
        path = Path(
            probe=cluster.probes_from(cluster.by_name[probe.host]).index(probe),
            protocol=probe.protocol,
            address=probe.address,
            port=probe.port,
            pid=probe.pid,
            netns=probe.netns,
            question=_question(probe),
            tags=[2 * (number * _TRIES + each) for each in range(_TRIES)],
        )
        requests[probe.host]["paths"].append(path)
    return requests
