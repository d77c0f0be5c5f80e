"""The `connection` need. Only a node from which a listed connection starts has it."""

from collections.abc import Iterator

from .._analysis import drops
from .._core import Failure, Need, NeedKind
from .._core.symptoms import ConnectionWrong, Symptom
from .._model import Cluster, Node
from . import answers, ways
from .answers import Reply


def symptoms(reply: Reply) -> list[Symptom]:
    """A finding about an obstacle on its way accounts for it too."""
    call = reply.call
    traced = ways.trace(call.probe, call.cluster).drops if call.probe and call.connection.expect == "open" else ()
    return [*map(drops.key, traced), ConnectionWrong(str(call.connection), call.sender.node.name)]


def _replies(node: Node, cluster: Cluster) -> Iterator[Reply]:
    for answer in answers.answers(cluster):
        yield from (reply for reply in answer.replies if reply.call.sender.node is node)


def _unfound(node: Node, cluster: Cluster) -> list[str]:
    """One node speaks for those that have no sender."""
    is_speaker = node is cluster.speaker
    return [f"{each.connection}: {each.cause}" for each in answers.answers(cluster) if is_speaker and not each.replies]


def of(node: Node, cluster: Cluster) -> Need | None:
    replies, unfound = list(_replies(node, cluster)), _unfound(node, cluster)
    if failures := [Failure(answers.account(each), symptoms(each)) for each in replies if answers.is_wrong(each)]:
        return Need(NeedKind.CONNECTION, node.name, "failed", failures[0].account, failures)
    if doubts := [answers.account(reply) for reply in replies if reply.result == "unknown"]:
        return Need(NeedKind.CONNECTION, node.name, "unproved", doubts[0])
    if unfound:
        return Need(NeedKind.CONNECTION, node.name, "not-needed" if cluster.limited else "unproved", unfound[0])
    return Need(NeedKind.CONNECTION, node.name, "proved") if replies else None
