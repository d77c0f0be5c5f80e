"""Put a route and its tunnel entries back, or have the network plugin's agent make them anew."""

import re
import shlex
from collections.abc import Iterator, Sequence

import netaddr

from .. import _cnis
from .._analysis import overlay
from .._analysis.overlay import Gap
from .._analysis.tunnel_flaws import Flaw
from .._core import Fix, Step, manual, steps
from .._model import Cluster, Node
from .._tracer import family_of
from . import pods, resolver

_AGENT_LABELS = [label for profile in _cnis.PROFILES for label in profile.agent_labels]
_UNIT = """# Written by podnet.doctor.
[Unit]
Description=Route to the Kubernetes pods in {subnet}
Wants=network-online.target
After=network-online.target systemd-networkd.service
PartOf=systemd-networkd.service

[Service]
RemainAfterExit=yes
ExecStart=/bin/sh -c 'until {command}; do sleep 1; done'

[Install]
WantedBy=multi-user.target
"""


def restart_agent(node: Node, cluster: Cluster) -> list[Step]:
    for pod in node.api.get("pods", ()):
        for key, value in (label for label in _AGENT_LABELS if label in pod["labels"].items()):
            return pods.replace(cluster, pod["name"], pod["uid"], {key: value}, namespace=pod["namespace"])
    daemons = node.snapshot.processes(_cnis.any_of(profile.daemon for profile in _cnis.PROFILES))
    units = [process["unit"] for process in daemons if not process["pod"]]
    units += [unit for each in _cnis.PROFILES for unit in each.units if node.snapshot.is_enabled(unit + ".service")]
    if unit := next(filter(None, units), None):
        return [steps.restart(node.name, unit)]
    is_built_in = node.installer.name in node.pod_network.profile.built_into
    return [resolver.restart_kubelet(node)] if is_built_in else []


def _other_users(node: Node, link: str, cluster: Cluster) -> Iterator[str]:
    """The agent puts back only the routes to pods."""
    for route in (route for family in (4, 6) for route in node.net.routes(family)):
        if route.device == link and route.gateway and netaddr.IPNetwork(route.destination) not in cluster.pod_ranges:
            yield f"the route to {route.destination}"
    yield from (
        f"the tunnel {each.name}" for each in node.net.links.values() if each.tunnel and each.tunnel.device == link
    )


def remake_tunnel(node: Node, flaws: Sequence[Flaw], cluster: Cluster) -> Fix:
    doomed = [flaw.link for flaw in flaws if flaw.in_the_way]
    summary = f"Delete {' and '.join(doomed)}, and restart" if doomed else "Restart"
    summary += " the network plugin's agent on this node, which makes the tunnel anew."
    deletions = [["ip", "link", "delete", "dev", link] for link in doomed]
    if user := next((user for link in doomed for user in _other_users(node, link, cluster)), None):
        return manual(f"First move {user}, which would go with the link. {summary}", *map(shlex.join, deletions))
    restart = restart_agent(node, cluster)
    if not restart:
        return manual(summary, *map(shlex.join, deletions))
    found = [steps.command(node.name, argv, test=["ip", "link", "show", *argv[3:]], absent=True) for argv in deletions]
    return Fix("opt-in", summary, [*found, *restart], finishes_later=restart[0].on_cluster)


def _set(node: Node, argv: list[str], undo: list[str], listing: list[str], wanted: str) -> Step:
    """The undo runs only while the entry is still ours: an agent may have written a newer one."""
    test = ["sh", "-c", f"{shlex.join(listing)} | grep -qwF {shlex.quote(wanted)}"]
    return steps.command(node.name, argv, undo=undo, test=test)


def _route_command(gap: Gap) -> list[str]:
    way, is_tunnel = gap.way, gap.node.net.links[gap.way.device].tunnel is not None
    ip = ["ip", f"-{family_of(gap.address)}", "route"]
    return [*ip, "replace", way.subnet, "via", way.gateway, "dev", way.device, *(["onlink"] if is_tunnel else [])]


def _route(gap: Gap) -> Step:
    node, way, argv = gap.node, gap.way, _route_command(gap)
    same = (r for r in node.net.routes(family_of(gap.address)) if (r.table, r.destination) == ("main", way.subnet))
    old = min(same, key=lambda route: route.metric, default=None)
    if old is None:
        undo = [*argv[:3], "delete", *argv[4:9]]
    else:
        argv += ["metric", str(old.metric)] if old.metric else []
        parts = {"via": old.gateway, "dev": old.device, "proto": old.protocol, "src": old.source, "metric": old.metric}
        undo = [*argv[:4], old.type, way.subnet, *(w for key, v in parts.items() if v for w in (key, str(v)))]
        undo += ["onlink"] if old.gateway and not overlay.is_on_link(node, old.gateway) else []
    return _set(node, argv, undo, [*argv[:3], "show", way.subnet], f"via {way.gateway} dev {way.device}")


def _entries(gap: Gap) -> Iterator[Step]:
    node, way = gap.node, gap.way
    device = ["dev", way.device]
    mac, remote = node.net.tunnel_entry(way.device, way.gateway, way.mac) if way.mac else (None, None)

    def neighbour(address: str) -> list[str]:
        return ["ip", "neighbour", "replace", way.gateway, "lladdr", address, *device, "nud", "permanent"]

    def entry(address: str) -> list[str]:
        return ["bridge", "fdb", "replace", way.mac, *device, "dst", address, "self", "permanent"]

    if "forwarding entry" in gap.parts:
        undo = entry(remote) if remote else ["bridge", "fdb", "delete", way.mac, *device, "self"]
        yield _set(node, entry(way.remote), undo, ["bridge", "fdb", "show", *device], f"{way.mac} dst {way.remote}")
    if "neighbour" in gap.parts:
        undo = neighbour(mac) if mac else ["ip", "neighbour", "delete", way.gateway, *device]
        listing = ["ip", "neighbour", "show", way.gateway, *device, "nud", "permanent"]
        yield _set(node, neighbour(way.mac), undo, listing, way.mac)
    if "route" in gap.parts:
        yield _route(gap)


def _at_boot(gap: Gap) -> list[Step]:
    unit = f"podnet-route-{re.sub(r'[.:/]', '-', gap.way.subnet)}.service"
    text = _UNIT.format(subnet=gap.way.subnet, command=shlex.join(_route_command(gap)))
    return [
        steps.write_file(gap.node.name, "/etc/systemd/system/" + unit, text),
        steps.enable_unit(gap.node.name, unit),
    ]


def _has_agent(node: Node) -> bool:
    """Whether a program writes the routes to other nodes' pods at each start."""
    labels = {label for pod in node.api.get("pods", ()) for label in pod["labels"].values()}
    if overlay.fixed_backend(node) or node.links.tunnels:
        return True
    return any(profile.keeps_routes(node.snapshot, node.pod_network.profile.name, labels) for profile in _cnis.PROFILES)


def _is_overruled(gap: Gap) -> bool:
    """A narrower route, or one in another table, would win over the one that is added."""
    route = gap.node.net.route_to(gap.address) if "route" in gap.parts else None
    return bool(route and (route.table != "main" or route.prefix_length > int(gap.way.subnet.partition("/")[2])))


def close_gaps(node: Node, gaps: Sequence[Gap]) -> Fix:
    now = [step for gap in gaps for step in _entries(gap)]
    if overruled := next(filter(_is_overruled, gaps), None):
        summary = f"Remove the route or rule that wins over {overruled.way.subnet}, and then put the right one in."
        how = f"ip route get fibmatch {shlex.quote(overruled.address)}; ip rule"
        return manual(summary, how, *(s.summary for s in now))
    if _has_agent(node):
        return Fix("opt-in", "Write the entries that the network plugin's agent should have written.", now)
    lasting = [step for gap in gaps for step in _at_boot(gap)] if node.system["systemd"] else []
    return Fix(
        "opt-in",
        "Route to those pods through their node, now" + (" and at boot" if lasting else "") + ".",
        [*lasting, *now],
        note="No agent keeps these routes: correct them in the node's own network configuration too.",
    )
