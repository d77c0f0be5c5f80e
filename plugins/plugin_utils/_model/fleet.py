"""Every host of a run, sorted into clusters."""

from collections.abc import Iterable

from .._core import Options, Unavailable, grouped
from .._snapshot import Absence, Record, Snapshot
from .cluster import Cluster
from .node import Node


class Fleet:
    def __init__(
        self, records: Iterable[tuple[str, Record | Absence]], options: Options, limited: bool = False
    ) -> None:
        self.options = options
        self.limited = limited
        self.hosts: dict[str, Node | Absence] = {name: _host(name, record) for name, record in records}
        absent = {name: host for name, host in self.hosts.items() if isinstance(host, Absence)}
        # Those that the run meant to read, and could not.
        self.unheard = {name: host for name, host in absent.items() if host.status != "skipped"}
        audited = [host for host in self.hosts.values() if isinstance(host, Node)]
        self.outsiders = [host for host in audited if host.detected is None]
        members = [host for host in audited if host.detected]
        groups = grouped((node.api.get("authority", ""), node) for node in members)
        if "" in groups and len(groups) == 2:
            # Nodes whose kubeconfig could not be read can only belong to the one cluster that there is.
            groups = {"": members}
        self.clusters = [
            Cluster(f"c{number}", nodes, options.among(node.name for node in nodes), limited)
            for number, nodes in enumerate(groups.values(), 1)
        ]
        # The hosts that are not nodes yet, in the shape that the planner takes.
        is_partial = limited or len(self.outsiders) < len(self.hosts)
        self.bare = Cluster("", self.outsiders, options.among(host.name for host in self.outsiders), is_partial)
        self.cluster_of = {node.name: cluster for cluster in self.clusters for node in cluster.nodes}


def _host(name: str, record: Record | Absence) -> Node | Absence:
    if isinstance(record, Absence):
        return record
    try:
        return Node(name, Snapshot(record))
    except Unavailable as error:
        return Absence("failed", str(error))
    except (LookupError, TypeError, AttributeError) as error:
        return Absence("failed", f"Its snapshot is damaged ({type(error).__name__}: {error}).")
