"""A server that CoreDNS or the node cache forwards to does not answer, or refuses."""

import shlex
from collections.abc import Iterator

from .._analysis import resolvers
from .._core import Evidence, Finding, ProbeKind, Severity, cite, join_server, manual
from .._core.symptoms import OutsideNames, Symptom, UpstreamDead
from .._model import Cluster
from .._probes import judge, ways
from .._repairs import corefile
from .._tracer import family_of
from ._check import Check


def _dead_servers(cluster: Cluster) -> dict[tuple[str, int], Evidence]:
    """Silent to hosts as well as pods, with no rule of the node's in the way: so the fault is the server's."""
    probes = cluster.probes_of(ProbeKind.UPSTREAM, ProbeKind.HOST_RESOLVER)
    alive = {(probe.address, probe.port) for probe in probes if probe.arrived}
    silent = [p for p in probes if p.kind == ProbeKind.HOST_RESOLVER and p.is_dead and (p.address, p.port) not in alive]
    # A server may serve the hosts, and refuse the pods' addresses.
    silent += [p for p in probes if p.kind == ProbeKind.UPSTREAM and p.is_turned_away]
    return {
        (p.address, p.port): Evidence(f"probe from {p.host}", p.account)
        for p in silent
        if p.is_turned_away or (p.source and not ways.trace(p, cluster).drops)
    }


def _beyond_reach(cluster: Cluster) -> dict[tuple[str, int], Evidence]:
    """CoreDNS passes over such a server at once, so they matter only where a `forward` has no other."""
    return {
        (target.address, target.port): Evidence("pods' addresses", f"none is IPv{family_of(target.address)}")
        for forward in (cluster.dns.coredns.forwards if cluster.dns.coredns else ())
        if all(target.address and resolvers.is_out_of_reach(target.address, cluster) for target in forward.targets)
        for target in forward.targets
        if target.address
    }


def _outside_targets(targets: list[tuple[str, int, str]], cluster: Cluster) -> list[tuple[str, int]]:
    return [(address, port) for address, port, _ in targets if not resolvers.leads_back(address, cluster)]


def on_cluster(cluster: Cluster) -> Iterator[Finding]:
    judge.require_dns_probes(cluster)
    cluster.require_api()
    silent_to_all, beyond = _dead_servers(cluster), _beyond_reach(cluster)
    found = []
    for server in cluster.dns.servers:
        dead = silent_to_all | (beyond if server is cluster.dns.coredns else {})
        for forward in server.forwards:
            per_pod = [_outside_targets(server.targets(forward, pod), cluster) for pod in server.pods]
            if silent := list(dict.fromkeys(target for targets in per_pod for target in targets if target in dead)):
                is_total = any(targets and set(targets) <= dead.keys() for targets in per_pod)
                alive = list(dict.fromkeys(target for targets in per_pod for target in targets if target not in dead))
                found.append((is_total, forward, server, silent, alive))
    if not found:
        return
    dead = silent_to_all | beyond
    refusals = [probe for probe in cluster.probes if probe.is_turned_away]
    refusing = {(probe.address, probe.port) for probe in refusals}
    is_total, forward, server, silent, alive = max(found, key=lambda entry: (entry[0], entry[1].is_root))
    names = "outside names" if forward.is_root else f"names under {forward.zone}"
    # CoreDNS passes over a silent server, but passes a refusal on.
    is_refused = not refusing.isdisjoint(silent)
    lesser = f"so lookups of {names} fail at random." if is_refused else f"so {names} depend on the remaining servers."
    effect = f"so pods cannot resolve {names}." if is_total else lesser
    how = "its pods cannot reach" if silent[0] in beyond else "does not answer"
    if is_refused:
        how = "refuses every question"
    held = [pod.resolver for pod in server.pods if pod.resolver]
    copies = [line for resolver in held for address, line in resolver.in_use if (address, 53) in silent]
    evidence = [
        server.cite(forward.path, forward.line, forward.text),
        *cite(*copies[: server.forwards_to_resolver]),
        *(dead[target] for target in silent),
    ]
    evidence += [line for pod in server.pods for line in pod.log_lines("upstream")][:1]
    if forward.is_root:
        affected = dict.fromkeys(s for _, f, s, _, _ in found if f.is_root)
        fix = corefile.forward_elsewhere(cluster, list(affected), alive)
    else:
        fix = manual(
            f"Bring that server back, or correct the stub zone {forward.zone}. Stub zones are never edited for you."
        )
    what = f"{server.name} forwards to {', '.join(join_server(*target) for target in silent)}, which {how}, {effect}"
    is_doubtful = (
        is_refused and not judge.failures(cluster, ProbeKind.DNS_NAME) and all(p.is_partly_asked for p in refusals)
    )
    severity: Severity = "error" if (is_total or is_refused) and not is_doubtful else "warning"
    confirm = shlex.join(["dig", f"@{silent[0][0]}", "-p", str(silent[0][1]), ".", "NS"])
    explains: list[Symptom] = [UpstreamDead(*target) for target in dead]
    if forward.is_root:
        explains.append(OutsideNames())
    yield Finding(severity, what, evidence, confirm, fix, explains)


CHECK = Check("dns-upstream-dead", rank=390, on_cluster=on_cluster)
