"""Which connections a change opens or closes, and whether that needs the operator's consent."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from .._analysis import bystanders, drops, openings, trial
from .._analysis.bystanders import ANY_PORT, Bystanders, Connection
from .._analysis.docker import Docker
from .._core import Effect, Finding, Fix, Unavailable
from .._model import Cluster, Node
from .._probes import judge
from .._tracer import Drop, DropKind, Host, Trace
from . import forwarding

_CLUSTERS_OWN = ("kube-proxy", "kubelet", "cni")


def _obstacles(trace: Trace) -> dict[tuple[object, ...], Drop]:
    """By what they are and not where, since a new rule moves the others."""
    met = (drop for path in trace.paths for drop in (*path.drops, *path.possible_drops))
    return {(drop.kind, drop.interface, drop.backend, drop.table, drop.chain, drop.rule): drop for drop in met}


def _way_out(trace: Trace) -> set[str]:
    return {path.left.interface for path in trace.paths if path.left}


def _change(before: Trace, after: Trace) -> tuple[Literal["opens", "closes"], bool, list[Drop]] | None:
    """Opens or closes, whether that is certain, and the obstacles that go or come."""
    if before.is_cut_short or after.is_cut_short:
        raise Unavailable(f"{(*before.unknown, *after.unknown)[0]}.")
    old, new = _obstacles(before), _obstacles(after)
    gone, come = [old[key] for key in old if key not in new], [new[key] for key in new if key not in old]
    if before.verdict == "dropped":
        return None if after.verdict == "dropped" else ("opens", after.verdict == "passes", gone)
    if come or (before.verdict == "passes" and after.verdict != "passes"):
        return "closes", after.verdict == "dropped", come
    if before.verdict == "passes" and _way_out(before) != _way_out(after):
        return "closes", False, []
    return ("opens", False, gone) if gone else None


class _Judge:
    """Whether an opening undoes a choice of the operator's, and is more than a failed need calls for."""

    def __init__(self, node: Node, cluster: Cluster, family: int) -> None:
        self.node, self.cluster, self.family = node, cluster, family

    def _is_needed(self, connection: Connection) -> bool:
        client, server = connection.client, connection.server
        if server.kind == "node-port":
            return True
        if client.kind not in ("pod", "node"):
            return False
        failed = {(drop.destination, drop.port) for drop in judge.known_obstacles_on(self.node, self.cluster)}
        is_way_out = client.kind == "pod" and server.link in openings.exits(self.node, self.family)
        return (server.address, connection.port) in failed or (
            is_way_out and not openings.has_allow_list(self.node, self.cluster, self.family)
        )

    def _is_dockers(self, drop: Drop, connection: Connection) -> bool:
        """Docker's policy is nobody's choice for pods. It does keep a node from routing between its networks."""
        docker = Docker.on(self.node) if drops.is_forward_policy(drop) and drop.owner is None else None
        if docker is None:
            return False
        if connection.client.kind == "pod":
            return docker.is_to_blame(self.family)
        is_to_pods = connection.server.kind in ("pod", "peer") and not docker.has_other_firewall
        return is_to_pods and docker.has_set_policy(self.family)

    def _is_operators(self, drop: Drop, connection: Connection) -> bool:
        if drop.kind == DropKind.FORWARDING_OFF:
            link = drop.interface or ""
            return link in forwarding.held_off(self.node, self.cluster, self.family) or (
                connection.is_transit and forwarding.is_named_off(self.node, link, self.family)
            )
        if drop.backend is None:
            return drop.kind in (DropKind.RP_FILTER, DropKind.NO_ROUTE)
        return drop.owner not in _CLUSTERS_OWN and not self._is_dockers(drop, connection)

    def objects(self, connection: Connection, gone: Iterable[Drop]) -> bool:
        chosen = [drop for drop in gone if self._is_operators(drop, connection)]
        return bool(chosen) and (any(drop.kind == DropKind.RULE for drop in chosen) or not self._is_needed(connection))


def _in_family(node: Node, cluster: Cluster | None, family: int, before: Host, after: Host) -> Iterator[Effect]:
    grouped: dict[Effect, list[tuple[str, int]]] = {}
    for connection in Bystanders(node, cluster, family).connections:
        found = _change(*(bystanders.trace(net, node, connection) for net in (before, after)))
        if found is None:
            continue
        change, certain, obstacles = found
        objects = change == "closes" or bool(cluster and _Judge(node, cluster, family).objects(connection, obstacles))
        client, server = connection.client.name, connection.server.name
        effect = Effect(change, client, server, family, certain, objects, connection.is_transit)
        port = ANY_PORT if connection.server.kind == "node-port" else (connection.protocol, connection.port)
        grouped.setdefault(effect, []).append(port)
    for effect, ports in grouped.items():
        is_general = ANY_PORT in ports
        yield effect if is_general else replace(effect, ports=tuple(f"{port}/{protocol}" for protocol, port in ports))


def between(node: Node, cluster: Cluster | None, before: Host, after: Host) -> list[Effect]:
    """Those that need consent come first."""
    # A program in the kernel may carry the pods' packets, but no repair changes it, and other traffic meets the rules.
    before, after = before.without_ebpf(), after.without_ebpf()
    found = [effect for family in (4, 6) for effect in _in_family(node, cluster, family, before, after)]
    return sorted(found, key=lambda effect: not effect.needs_consent)


def applied(node: Node, net: Host, fix: Fix) -> Host:
    for step in sorted((step for step in fix.steps if step.host == node.name), key=lambda step: step.phase):
        net = trial.after_settings(net, step.at_boot) if fix.next_boot else net
        net = trial.after_step(node, net, step.kind, step.args)
    for line in fix.instructions if fix.kind == "manual" else ():
        net = trial.after_printed(node, net, line)
    return net


def _weigh(node: Node, cluster: Cluster | None, net: Host, fix: Fix) -> tuple[Fix, Host]:
    before = fix.next_boot or net
    try:
        after = applied(node, before, fix)
        if after is before:
            return fix, net
        effects = [replace(each, at_boot=bool(fix.next_boot)) for each in between(node, cluster, before, after)]
    except Exception as error:  # as for a check, a bug costs this one answer
        reason = str(error) if isinstance(error, Unavailable) else f"podnet.doctor has a bug here ({error!r})."
        kind = "opt-in" if fix.kind == "automatic" else fix.kind
        return replace(fix, kind=kind, summary=f"{fix.summary} Its side effects are not known: {reason}"), net
    needs_consent = fix.kind == "automatic" and not fix.asked_for and any(each.needs_consent for each in effects)
    return replace(fix, effects=effects, kind="opt-in" if needs_consent else fix.kind), net if fix.next_boot else after


def weigh(findings: Iterable[Finding], cluster: Cluster) -> list[Finding]:
    """Each repair is tried on top of those that will run before it, since two together may open what neither does."""
    weighed, nets = [], dict[str, Host]()
    for finding in findings:
        node = cluster.by_name.get(finding.host or "")
        if node is None or not node.links.are_readable:
            weighed.append(finding)
            continue
        fix, after = _weigh(node, cluster, nets.get(node.name, node.net), finding.fix)
        is_allowed = fix.kind == "opt-in" and cluster.options.on(node.name).allows(finding.check)
        if not finding.waived and (fix.kind == "automatic" or is_allowed):
            nets[node.name] = after
        weighed.append(replace(finding, fix=fix))
    return weighed


def weigh_advice(finding: Finding, host: Node) -> Finding:
    return replace(finding, fix=_weigh(host, None, host.net, finding.fix)[0]) if host.links.are_readable else finding
