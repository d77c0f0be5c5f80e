"""trace.yml: one connection, live or from saved snapshots. Nothing here needs Ansible."""

import ipaddress
import json
import os
from collections.abc import Mapping
from pathlib import Path

from .._core import Options, Refused
from .._core.connections import Connection
from .._diagnosis import trace
from .._model import Cluster, Fleet, kube_services
from .._probes import ends
from .._report import connections, document, folder, page
from .._report import format as shown
from .._report.format import Report
from .._report.screen import Screen
from .._snapshot import Absence, read_record
from . import examine, saved
from .records import Values, Verdict, failing
from .workspace import Workspace

_NOT_NEEDED = Absence("skipped", "It is not on the way.")


def asked(variables: Values) -> dict[str, str]:
    """The one entry that takes the place of podnet_connections."""
    if not (variables.get("podnet_from") and variables.get("podnet_to")):
        raise Refused("Name both ends, as in: -e podnet_from=default/app -e podnet_to=shop.default:80")
    return {"from": str(variables["podnet_from"]), "to": str(variables["podnet_to"])}


def narrow_state(work: Workspace) -> None:
    """Make an opened run ask about that connection alone."""
    state = work.state.read()
    state["variables"]["podnet_connections"] = [asked(state["variables"])]
    for own in (state.get("host_variables") or {}).values():
        own.pop("podnet_connections", None)
    work.state.write(state)


def _owners(address: str, cluster: Cluster) -> list[str]:
    """The Nodes that have an address, or a pod range with it."""
    wanted = ipaddress.ip_address(address)
    return [
        name
        for name, node in cluster.api_nodes.items()
        if any(each["address"] == address for each in node["addresses"])
        or any(wanted in ipaddress.ip_network(each, strict=False) for each in node["pod_ranges"])
    ]


def _far_nodes(connection: Connection, cluster: Cluster) -> list[str] | None:
    """None where any node may matter: a Service with no endpoint is explained by the pods that it misses."""
    target, namespace = (
        connection.target,
        connection.source.partition("/")[0] if "/" in connection.source else "default",
    )
    service = kube_services.by_name(cluster).get(ends.service_name(target, namespace) or "")
    nodes: list[str] = []
    if target.is_address:
        nodes = _owners(target.name, cluster)
        by_port = kube_services.by_node_port(cluster).get(target.port) if nodes else None
        service = kube_services.by_address(cluster).get(target.name) or (by_port[0] if by_port else None)
        # Some pod networks do not keep to a Node's range.
        if target.name in cluster.pod_ranges and cluster.profile.has_own_range:
            return None
    if service is None:
        return nodes
    found = [name for each in service.endpoints for name in (each.node_name, *_owners(each.address, cluster)) if name]
    return [*nodes, *found] if service.endpoints else None


def _needed(work: Workspace, addresses: Mapping[str, str]) -> set[str] | None:
    """By what the first host's API says. None if that cannot be told."""
    state = work.state.read()
    scout, connection = state["scout"], Connection.parse("podnet_from", asked(state["variables"]))
    fleet = Fleet([(scout, read_record(work.snapshots[scout].path)[1])], Options(), True)
    if not fleet.clusters or not fleet.clusters[0].api:
        return None
    cluster, placed = fleet.clusters[0], work.placed.get() or {}
    near = [placed[name] for name in ends.pods_named(connection.source.partition("/")[2], placed)]
    far = _far_nodes(connection, cluster)
    if far is None or not (near or connection.source in addresses):
        return None
    hosts = {scout, *({connection.source} & addresses.keys())}
    for name in filter(None, (*sorted(set(near))[: ends.SENDERS], *far)):
        known = (
            {name, *(each["address"] for each in cluster.api_nodes[name]["addresses"])}
            if name in cluster.api_nodes
            else {name}
        )
        matching = {host for host, address in addresses.items() if {host.lower(), address} & known}
        if not matching:
            return None
        hosts |= matching
    return hosts


def choose_hosts(work: Workspace, addresses: Mapping[str, str]) -> None:
    """`addresses` has the address at which each host of the run is reached."""
    state, needed = work.state.read(), _needed(work, addresses)
    left_out = [host for host in state["hosts"] if needed is not None and host not in needed]
    for host in left_out:
        work.snapshots[host].write(_NOT_NEEDED.record(host))
    work.state.write({**state, "limited": state.get("limited") or bool(left_out)})


def aim(work: Workspace) -> dict[str, bool]:
    trace.cluster_of(examine.load_fleet(work))
    return examine.aim_probes(work)


def load_saved(work: Workspace, snapshots: str) -> None:
    """Take their facts, and none of their probes."""
    hosts = []
    for host, record, _ in map(read_record, saved.locate("podnet_snapshots", snapshots)):
        if not host and isinstance(record, Absence):
            raise Refused(f"podnet_snapshots: {record.reason}")
        stored = record.record(host) if isinstance(record, Absence) else record
        stored.pop("probes", None)
        stored.pop("witness", None)
        work.snapshots[host].write(stored)
        hosts.append(host)
    work.state.write({**work.state.read(), "hosts": hosts, "expects_nodes": True})


def _verdict(report: Report) -> Verdict:
    result = report["connections"][0]["result"]
    if any(host["status"] == "unreachable" for host in report["hosts"].values()):
        return failing("A host was not read; see the trace above.", is_unreachable=True)
    return {} if result == "open" else failing(f"The connection is {result}; see the trace above.")


def finish(work: Workspace, screen: Screen) -> dict[str, str]:
    """Writes the report folder, draws the trace, and leaves the run's verdict in the workspace."""
    state, fleet = work.state.read(), examine.load_fleet(work)
    diagnosis, cluster = trace.diagnose(fleet), trace.cluster_of(fleet)
    report: Report = {**document.build(state["run"], diagnosis), "mode": "trace", "checks": [], "checks_left_out": []}
    both, unread = asked(state["variables"]), shown.Connection(expect="open", result="unknown", tried=False, ways=[])
    unread.update({"from": both["from"], "to": both["to"]})
    unread["cause"] = "Its ends were not found on the hosts that could be read."
    report["connections"] = document.connections(cluster) if cluster else [unread]
    connections.draw_trace(screen, report)
    location = Path(state["report_dir"])
    nearby = location.relative_to(os.getcwd()) if location.is_relative_to(os.getcwd()) else location
    screen.say(str(nearby / "report.html"), label="Report", wrap=False)
    saved.stamp(work, fleet)
    files = {"report.json": json.dumps(report, indent=1) + "\n", "report.html": page.render_trace(report)}
    folder.publish(location, files, work.snapshots.folder)
    work.verdict.write(_verdict(report))
    return {"result": report["connections"][0]["result"]}
