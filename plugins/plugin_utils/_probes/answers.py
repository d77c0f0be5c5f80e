"""Whether each listed connection gets through, by which ways, and what stops it."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from .._analysis import drops, isolation
from .._core import Outcome, Probe, label_list, some
from .._core.connections import Connection
from .._core.words import OBSTACLES
from .._model import Cluster, LocalPod, once_per_cluster, policies
from .._model.kube_services import KubeService
from .._tracer import DropKind, Hop, HopKind, Path
from . import astray, calls, culprits, ends, sightings, ways
from .calls import Call

Result = Literal["open", "closed", "partial", "unknown"]
_LISTED_WAYS = 12


@dataclass(frozen=True)
class Way:
    """From one sender to one endpoint."""

    sender: str
    endpoint: str
    result: Result
    cause: str = ""
    hops: tuple[Hop, ...] = ()


@dataclass(frozen=True)
class Reply:
    """What one call came to. `host` is where the fault lies, if that is known."""

    call: Call
    result: Result
    cause: str
    ways: list[Way]
    host: str | None = None


@dataclass(frozen=True)
class Answer:
    connection: Connection
    result: Result
    cause: str
    replies: list[Reply]


def _no_endpoints(service: KubeService, call: Call) -> str:
    start = f"Service {service.name} has no ready endpoint"
    if any(each.ready for each in service.endpoints):
        return f"{start} for {call.sender.node.name}: its traffic policy is Local, or they are of another IP version."
    if service.endpoints or not service.selector:
        return f"{start}: {'none of its pods is Ready' if service.selector else 'it has no selector'}."
    listed = (pod for node in call.cluster.nodes for pod in node.api.get("pods", ()))
    near = [pod for pod in listed if pod["namespace"] == service.data["namespace"]]
    wanted = label_list(service.selector)
    if any(service.selector.items() <= pod["labels"].items() for pod in near):
        return f"{start}: the pods with {wanted} have not started."

    def likeness(labels: Mapping[str, str]) -> float:
        compared = {key: value for key, value in labels.items() if key in service.selector} or labels
        return difflib.SequenceMatcher(None, wanted, label_list(compared)).ratio()

    pod = max(near, key=lambda pod: likeness(pod["labels"]), default=None)
    nearest = f" The nearest is pod {pod['name']}, with {label_list(pod['labels'])}." if pod else ""
    return f"Service {service.name} selects {wanted}, which no pod has.{nearest}"


def _deafness(call: Call, pod: LocalPod | None, port: int, is_refused: bool) -> str:
    """A mesh's proxy takes any port, and high UDP ports are not recorded."""
    wanted = f"{port}/{call.connection.target.protocol}"
    if pod is None or "listens" not in pod.data or wanted in pod.data["listens"] or pod.is_meshed:
        return ""
    name = f"pod {pod.namespace}/{pod.name}"
    if wanted in pod.data.get("listens_on_loopback", ()):
        return f"On {wanted}, {name} listens on loopback only."
    if not is_refused and (pod.has_own_network or (wanted.endswith("udp") and port >= 32768)):
        return ""
    heard = some(pod.data["listens"]) or "no port"
    if call.service and call.service.addresses and call.port:
        target = call.port.get("targetPort", port)
        return f"Service {call.service.name} has targetPort {target}, but {name} listens on {heard}, not on {wanted}."
    return f"Nothing listens on {wanted} in {name}, which listens on {heard}."


def _by_policy(call: Call, probe: Probe, endpoint: tuple[str, int], is_enforced: bool) -> str:
    cluster, own, other = call.cluster, call.sender.pod, sightings.pod_at(endpoint[0], call.cluster)
    sides = (own, "Egress", (endpoint[0], other)), (other, "Ingress", (probe.source, own))
    for pod, direction, peer in sides:
        if pod and (found := isolation.denying(pod, direction, peer, (endpoint[1], probe.protocol), cluster)):
            names = some([policies.title(policy) for policy in found])
            return f"{names} isolates pod {pod.namespace}/{pod.name} for {direction.lower()}, and no rule allows this."
    selecting = [policy for pod, way, _ in sides if pod and is_enforced for policy in cluster.policies_on(pod, way)]
    return f"{some([policies.title(policy) for policy in selecting])} selects one of its ends." if selecting else ""


def _obstacle(call: Call, probe: Probe, path: Path) -> str:
    drop = path.drops[0]
    proof = drops.cite(drop)
    if drop.backend is None:
        link = f" on {drop.interface}" if drop.interface else ""
        return f"{drop.host} loses {drops.packet(drop)}{link}: {OBSTACLES[drop.kind]}. An audit says why."
    owner = f", which belongs to {drop.owner}" if drop.owner else ""
    rule = f"{drop.host} {'rejects' if drop.rejects else 'drops'} it in {proof.source}{owner}: {proof.text}"
    return f"{_by_policy(call, probe, path.endpoint, True)} {rule}".strip() if drops.is_by_policy(path) else rule


def _paths(call: Call, probe: Probe) -> list[Path]:
    """Where the trace ends before the Service's address is translated, the API says what lies beyond."""
    paths = list(ways.trace(probe, call.cluster).paths)
    if len(paths) == 1 and paths[0].unknown and paths[0].endpoint[0] == probe.address and call.port and call.endpoints:
        port = call.port
        return [replace(paths[0], endpoint=(each.address, each.target(port) or probe.port)) for each in call.endpoints]
    return paths


def _traced_way(call: Call, probe: Probe, path: Path) -> Way:
    (address, port), cluster = path.endpoint, call.cluster
    pod = sightings.pod_at(address, cluster)
    endpoint = sightings.place_of(address, port) + (f" (pod {pod.namespace}/{pod.name})" if pod else "")
    stop = next((index for index, hop in enumerate(path.hops) if hop.kind is HopKind.STOPPED), len(path.hops))
    way = Way(str(call.sender), endpoint, "closed", hops=path.hops[: stop + 1])
    if call.service and not call.endpoints:
        return replace(way, cause=_no_endpoints(call.service, call))
    if path.drops and (path.drops[0].backend or path.drops[0].kind == DropKind.FORWARDING_OFF):
        return replace(way, cause=_obstacle(call, probe, path))
    if culprit := astray.between(probe, address, port, cluster):
        return replace(way, cause=culprit.sentence)
    if path.drops:
        return replace(way, cause=_obstacle(call, probe, path))
    if deaf := _deafness(call, pod, port, bool(probe.outcomes[Outcome.REFUSED])):
        return replace(way, cause=deaf, hops=tuple(hop for hop in way.hops if hop.direction == "out"))
    if call.service and address in call.service.addresses and not path.unknown:
        return replace(way, cause=f"{probe.host} has no rule for Service {call.service.name}: look at its kube-proxy.")
    if path.unknown:
        return replace(way, result="unknown", cause=f"The way cannot be traced: {path.unknown[0]}.")
    if path.left and not pod:
        cause = f"It leaves the nodes that were read by {path.left.interface} of {path.left.host}."
        return replace(way, result="unknown", cause=cause, hops=tuple(h for h in way.hops if h.direction == "out"))
    return replace(way, result="open")


def _together(results: list[Result]) -> Result:
    kinds = set(results)
    if len(kinds) == 1:
        return kinds.pop()
    return "partial" if "partial" in kinds or {"open", "closed"} <= kinds else "unknown"


def _first_cause(found: list[Way] | list[Reply], *results: Result) -> str:
    return next((each.cause for result in results for each in found if each.result == result and each.cause), "")


def _observed(call: Call, probe: Probe) -> tuple[Result, str]:
    if call.sender.pod and call.sender.pod.is_meshed and probe.protocol == "tcp" and probe.arrived:
        return "unknown", "A mesh's proxy takes this pod's connections, and answers in the peer's place."
    refused = probe.outcomes[Outcome.REFUSED]
    if probe.arrived:
        return ("partial" if probe.is_lossy or refused else "open"), ""
    if probe.protocol == "udp" and not probe.messages and probe.outcomes[Outcome.TIMEOUT] == probe.lost:
        loss = sightings.of_watched(probe, call.cluster)
        if sightings.was_watched(probe, call.cluster) and loss is None:
            return "open", ""
        if loss is None or loss.where in ("outside", "unknown"):
            return "unknown", "A UDP server need not answer, and the datagram was not seen to arrive."
        return ("closed" if loss.lost == loss.sent else "partial"), ""
    return "closed", ""


def _untraced_cause(call: Call, probe: Probe) -> tuple[str, str | None]:
    """For a probe that failed though the tracer found nothing in its way."""
    cluster = call.cluster
    culprit, loss = culprits.of(probe, cluster), sightings.of_watched(probe, cluster)
    is_hidden = call.sender.node.pod_network.uses_ebpf
    by_policy = (_by_policy(call, probe, path.endpoint, False) for path in _paths(call, probe))
    if (is_hidden or not culprit) and (said := next(filter(None, by_policy), "")):
        return said, None
    if culprit:
        return culprit.sentence, culprit.host
    if loss:
        return f"The packet {loss.account}.", loss.host
    if probe.outcomes[Outcome.REFUSED]:
        return f"{probe.to} refuses it: nothing listens there, or a firewall rejects it.", None
    return f"No rule or route on the nodes stops it, and it gets no answer ({probe.account}).", None


def _tried(call: Call, probe: Probe, found: list[Way]) -> Reply:
    """What happened counts. The tracer only says why."""
    result, cause = _observed(call, probe)
    traced = _together([way.result for way in found])
    if result == "open":
        overruled = "The trace expected it to be stopped, but it got through."
        found = [replace(way, result="open", cause=overruled if way.result == "closed" else "") for way in found]
        return Reply(call, result, "", found)
    if result == "unknown" and traced != "closed":
        return Reply(call, result, cause, [replace(way, result="unknown") if not way.cause else way for way in found])
    if cause := _first_cause(found, "closed"):
        stops = ways.trace(probe, call.cluster).drops
        return Reply(call, "closed" if result == "unknown" else result, cause, found, stops[0].host if stops else None)
    cause, host = _untraced_cause(call, probe)
    if loss := sightings.of_watched(probe, call.cluster):
        seen = Way(str(call.sender), f"{probe.to}, as watched", result, cause, loss.hops)
        return Reply(call, result, cause, [seen], host)
    return Reply(call, result, cause, [replace(way, result=result, cause=cause) for way in found], host)


def _lookup_failure(call: Call) -> str:
    if call.lookup is None:
        return ""
    name, asked = call.connection.target.name, call.lookup.deciding
    if call.answers:
        if not call.service_addresses or set(call.answers) & set(call.service_addresses):
            return ""
        return f"{name} resolves to {some(call.answers)}, as {asked.question}, which is not the Service's address."
    if asked.answer:
        nearest = "" if call.service else ends.nearest_service(call.connection.target, call.cluster, 0.5)
        return f"{name} does not resolve: {asked.address} says {asked.answer.code} and gives no address.{nearest}"
    stopped = next((path for path in ways.trace(asked, call.cluster).paths if path.drops), None)
    why = _obstacle(call, asked, stopped) if stopped else _untraced_cause(call, asked)[0]
    return f"{name} does not resolve: {asked.address} does not answer. {why}"


def _reply(call: Call) -> Reply:
    probe, failure = call.probe, _lookup_failure(call)
    if probe is None:
        if call.service:
            return Reply(call, "closed", _no_endpoints(call.service, call), [])
        if failure and call.connection.expect == "open":
            return Reply(call, "closed", failure, [])
        return Reply(call, "unknown", failure or f"{call.connection.target.name} was not looked up.", [])
    if not probe.source:
        return Reply(call, "closed", f"{call.sender} has no address of the IP version of {probe.address}.", [])
    found = [_traced_way(call, probe, path) for path in _paths(call, probe)]
    if probe.outcomes:
        reply = _tried(call, probe, found)
    elif probe.tries:
        reply = Reply(call, "unknown", "It could not be tried: its pod or its link had gone.", [])
    else:
        reply = Reply(call, _together([way.result for way in found]), _first_cause(found, "closed", "unknown"), found)
    worst_first = sorted(reply.ways, key=lambda way: way.result == "open")[:_LISTED_WAYS]
    # A path is not closed to someone who knows the address.
    if failure and call.connection.expect == "open":
        return replace(reply, result="closed", cause=f"{failure} {reply.cause}".strip(), ways=worst_first)
    return replace(reply, ways=worst_first)


def _answer(connection: Connection, found: list[Call] | ends.NotFound) -> Answer:
    if isinstance(found, ends.NotFound):
        return Answer(connection, "unknown", str(found), [])
    replies = [_reply(call) for call in found]
    cause = _first_cause(replies, "closed", "partial", "unknown")
    return Answer(connection, _together([reply.result for reply in replies]), cause, replies)


@once_per_cluster
def answers(cluster: Cluster) -> list[Answer]:
    return [_answer(connection, found) for connection, found in calls.listed(cluster).items()]


def is_wrong(reply: Reply) -> bool:
    return reply.result not in (reply.call.connection.expect, "unknown")


def account(reply: Reply) -> str:
    words = {"open": "reaches", "closed": "cannot reach", "partial": "sometimes reaches", "unknown": "may not reach"}
    sentence = f"{reply.call.sender} {words[reply.result]} {reply.call.connection.to}"
    if reply.call.connection.expect == "closed" and is_wrong(reply):
        return f"{sentence}, which must be closed."
    return f"{sentence}. {reply.cause}".strip()
