"""The diagnosis of one connection alone, which is the fleet's only listed one."""

from .._core import Refused
from .._model import Cluster, Fleet
from .._probes import calls, connection_need
from . import Diagnosis, gaps


def cluster_of(fleet: Fleet) -> Cluster | None:
    """The first in which both ends exist. None if they may be on a host that could not be read."""
    problems = []
    for cluster in fleet.clusters:
        [found] = calls.listed(cluster).values()
        if isinstance(found, list):
            return cluster
        problems.append(str(found))
    if fleet.unheard:
        return None
    raise Refused(problems[0] if problems else "No host in the inventory is a Kubernetes node.")


def diagnose(fleet: Fleet) -> Diagnosis:
    cluster = cluster_of(fleet)
    needs = [connection_need.of(node, cluster) for node in cluster.nodes] if cluster else []
    unread = [gap for gap in gaps.of_fleet(fleet) if gap.host]
    return Diagnosis(fleet, not_checked=unread, needs=[need for need in needs if need])
