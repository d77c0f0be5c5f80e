"""The tunnel, or the address that a node advertises, is on the wrong NIC."""

import re
import shlex
from collections.abc import Container, Iterator

from .. import _cnis
from .._analysis import overlay
from .._core import Evidence, Finding, Fix, Probe, ProbeKind, grouped, manual
from .._core.symptoms import CutOff, DnsPodDown, ProbeLost, Symptom
from .._model import Cluster, Node
from .._probes import blame, crossings, judge, ways
from ._check import Check


def _rebind(node: Node, tunnel: str, link: str) -> Fix:
    """The advice is that of the network which made the tunnel. In Canal, that is not the one in the CNI file."""
    owner = next(profile for profile in _cnis.PROFILES if profile.tunnels and re.fullmatch(profile.tunnels, tunnel))
    where = owner.rebinding(link, node.installer.name)
    return manual("Bind the tunnel, and the node's address, to the NIC by which the nodes reach each other.", where)


def _why_wrong(node: Node, family: int, endpoint: str, cluster: Cluster) -> Evidence | None:
    twins = sorted(overlay.holders(cluster).get(endpoint, set()) - {node.name})
    if twins:
        return Evidence(f"{twins[0]}, ip address", f"has {endpoint} too")
    known = node.address(family)
    if known is None or node.links.holding(endpoint) == node.links.uplink:
        return None
    # A NIC of its own for the tunnel is common. It is wrong only if the node's other address does better.
    echoes = [probe for probe in cluster.probes_of(ProbeKind.UNDERLAY) if probe.target == node.name]
    lost = [probe for probe in echoes if probe.address == endpoint]
    if lost and all(p.is_dead for p in lost) and any(p.arrived and p.address == known for p in echoes):
        return Evidence(f"underlay probe from {lost[0].host}", f"{lost[0].account}; {known} answers")
    return None


def _tunnel(node: Node, dead: list[crossings.Crossing], cluster: Cluster) -> Finding | None:
    for family in sorted({crossing.family for crossing in dead}):
        link, endpoint = overlay.tunnel(node, family), overlay.endpoint(node, family)
        proof = _why_wrong(node, family, endpoint, cluster) if link and endpoint else None
        if link and endpoint and proof:
            holder = node.links.holding(endpoint)
            what = (
                f"has its tunnel {link.name} on {endpoint} ({holder or 'on none of its links'}), "
                "where the other nodes cannot reach it."
            )
            evidence = [
                Evidence(link.name, f"its peers send to {endpoint}; the node's address is {node.address(family)}"),
                proof,
                crossings.cite(dead[0].failed[0]),
            ]
            confirm = f"ip -d link show {shlex.quote(link.name)}; ip -br address"
            fix = _rebind(
                node, link.name, node.links.uplink if node.links.uplink and node.links.uplink != holder else "NIC"
            )
            explains = [CutOff(node.name), *crossings.consequences(dead, cluster)]
            return Finding("error", what, evidence, confirm, fix, explains, node.name)
    return None


def _api_server(node: Node, calls: list[Probe], cluster: Cluster) -> Finding | None:
    external = set(node.kubelet.addresses("ExternalIP")) - set(node.links.addresses)
    paths = ((probe, path) for probe in calls for path in ways.trace(probe, cluster).paths)
    lost = [(probe, path.endpoint[0]) for probe, path in paths if path.endpoint[0] in external and not path.drops]
    if not lost:
        return None
    probe, address = lost[0]
    what = f"advertises its API server on its external address {address}, which pods cannot reach."
    evidence = [Evidence("Service default/kubernetes", f"has the endpoint {address}"), crossings.cite(probe)]
    confirm = "kubectl get endpointslices -n default kubernetes"
    how = f"Set advertise-address to {node.links.addresses[0]} (on k3s, node-external-ip replaces it otherwise)."
    fix = manual("Advertise the node's internal address.", how)
    explains = [key for probe, _ in lost for key in (ProbeLost(probe.key), DnsPodDown(probe.target))]
    return Finding("error", what, evidence, confirm, fix, explains, node.name)


def on_symptoms(cluster: Cluster, explained: Container[Symptom]) -> Iterator[Finding | None]:
    judge.require_probes(cluster)
    dead = grouped((n, each) for each in crossings.unexplained(cluster, explained) if each.is_dead for n in each.nodes)
    calls = blame.unexplained(cluster, explained, ProbeKind.API_SERVICE)
    for node in cluster.networked:
        yield _tunnel(node, dead.get(node.name, []), cluster) or _api_server(node, calls, cluster)


CHECK = Check("overlay-wrong-interface", rank=260, on_symptoms=on_symptoms)
