"""The tunnel's port, or BGP's, is dropped between nodes, by something that is on neither."""

import shlex
from collections.abc import Container, Iterator

from .._analysis import overlay
from .._core import Evidence, Finding, Outcome, ProbeKind, manual
from .._core.symptoms import ProbeLost, Symptom
from .._model import Cluster
from .._probes import aim, blame, crossings, judge, ways
from .._probes.crossings import Crossing
from ._check import Check


def _is_swallowed(crossing: Crossing, cluster: Cluster) -> bool:
    """Not even a ping crosses, which would survive a broken checksum or a small MTU."""
    return (
        all(overlay.tunnel(cluster.by_name[name], crossing.family) for name in crossing.nodes)
        and all(set(probe.outcomes) <= {Outcome.TIMEOUT} for probe in crossing.probes)
        and any(probe.is_dead for probe in crossing.of_kind(ProbeKind.PEER_ECHO))
        and all(crossings.passes_in_tunnel(probe, cluster) for probe in crossing.failed)
    )


def _finding(
    port: str, capture: str, pairs: list[tuple[str, str]], evidence: list[Evidence], explains: list[Symptom]
) -> Finding:
    return Finding(
        "error",
        f"Something between the nodes drops {port}, which the pod network needs: {crossings.listed(pairs)}.",
        [*evidence, Evidence("trace", "no rule or route on either node stops it")],
        f"tcpdump -ni any {shlex.quote(capture)}  # on both nodes: packets leave one and never reach the other",
        manual(
            f"Allow {port} between all nodes, in both directions, in the security group, switch or hypervisor "
            "firewall that lies between them. Do not open it to anything else: it has no authentication."
        ),
        explains,
    )


def _tunnel(blocked: list[Crossing], cluster: Cluster) -> Finding | None:
    first = blocked[0]
    link = overlay.tunnel(cluster.by_name[first.nodes[0]], first.family)
    if link is None:
        return None
    port, capture = (
        (f"UDP port {overlay.port(link)}", f"udp port {overlay.port(link)}")
        if link.kind == "vxlan"
        else ("IP protocol 4", "ip proto 4")
    )
    beneath = [p for p in cluster.probes_of(ProbeKind.UNDERLAY) if {p.host, p.target} == set(first.nodes)]
    evidence = [crossings.cite(p) for p in (*(each.failed[0] for each in blocked[:3]), *beneath[:1])]
    pairs = [crossing.nodes for crossing in blocked]
    return _finding(f"{port} ({link.name})", capture, pairs, evidence, crossings.consequences(blocked, cluster))


def on_symptoms(cluster: Cluster, explained: Container[Symptom]) -> Iterator[Finding | None]:
    judge.require_probes(cluster)
    calls = [
        p for p in blame.unexplained(cluster, explained, ProbeKind.BGP) if ways.trace(p, cluster).verdict == "passes"
    ]
    if calls:
        pairs = [pair for probe in calls for pair in ways.pairs(probe, cluster)]
        evidence, port = [crossings.cite(probe) for probe in calls[:3]], aim.BGP_PORT
        yield _finding(f"TCP port {port} (BGP)", f"tcp port {port}", pairs, evidence, [ProbeLost(p.key) for p in calls])
        return
    blocked = [each for each in crossings.unexplained(cluster, explained) if _is_swallowed(each, cluster)]
    if blocked:
        yield _tunnel(blocked, cluster)


CHECK = Check("overlay-blocked", rank=290, on_symptoms=on_symptoms)
