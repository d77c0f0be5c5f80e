"""Make cluster DNS forward a zone, in the place that lasts for its installer."""

import json
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from .._analysis import resolvers
from .._core import Fix, join_server, manual, split_server
from .._corefile import EditRefused, cluster_zones, stub_zones
from .._corefile.forward import parse_target
from .._corefile.zones import covers
from .._model import Cluster, DnsServer
from .._model.dns import MountedFile
from . import corefile, pods
from .corefile import Change

# No servers means that the zone is not forwarded.
Zones = Mapping[str, Sequence[str]]
_KUBESPRAY_VARIABLES = ("coredns_external_zones", "nodelocaldns_external_zones")


def servers_of(server: DnsServer, zone: str) -> list[str]:
    directive = stub_zones.forwarder(server.corefile, zone) if server.corefile else None
    targets = map(parse_target, directive.args[1:] if directive else ())
    return [join_server(t.address, t.port) if t.address and t.scheme == "dns" else t.text for t in targets]


def _hands_to_coredns(cluster: Cluster, server: DnsServer, zone: str) -> bool:
    root = [target.text for target in server.root_forward.targets] if server.root_forward else []
    asked = servers_of(server, zone) or root
    return server is cluster.dns.cache and bool(asked) and all(each in cluster.dns.addresses for each in asked)


def astray(cluster: Cluster, server: DnsServer, wanted: Zones, prunes: bool) -> dict[str, Sequence[str]]:
    """The zones that must change on this server, each with the servers that it should have."""
    earlier = stub_zones.own_zones(server.corefile) if prunes and server.corefile else []
    declared: dict[str, Sequence[str]] = {**dict.fromkeys(earlier, ()), **wanted}
    return {
        zone: targets
        for zone, targets in declared.items()
        if set(servers_of(server, zone)) != set(targets) and not _hands_to_coredns(cluster, server, zone)
    }


def _new_custom_file(cluster: Cluster, server: DnsServer, zone: str, text: str) -> tuple[str, MountedFile] | None:
    """A key of another ConfigMap that the Corefile would import, as k3s's does those of coredns-custom."""
    key, main = f"podnet-{zone}.server", server.files[server.path].map
    for mount in server.workload["mounts"] if server.workload else ():
        path = posixpath.join(mount["path"], key)
        is_whole = mount["map"] != main and not (mount["items"] or mount["sub_path"])
        if is_whole and stub_zones.forwarder(server.parse({path: text}), zone):
            manager = cluster.api["config_maps"].get(mount["map"], {"manager": ""})["manager"]
            return path, server.files.get(path) or MountedFile(mount["map"], key, "", "", manager)
    return None


def _chart_values(zones: Zones) -> Fix:
    lines = ["Under `servers` in the HelmChartConfig rke2-coredns, and beside the chart's own entry for `.`:"]
    for zone, targets in zones.items():
        plugins = [{"name": "errors"}, {"name": "cache", "parameters": 30}]
        plugins.append({"name": "forward", "parameters": " ".join([".", *targets])})
        entry = json.dumps({"zones": [{"zone": zone}], "port": 53, "plugins": plugins})
        lines.append(f"  - {entry}" if targets else f"Remove the entry of {zone}.")
    return manual("Helm writes this Corefile from the chart's values, so the zone has to go there.", *lines)


def _change(
    cluster: Cluster, server: DnsServer, zone: str, targets: Sequence[str], marked: bool
) -> tuple[str, MountedFile, Change]:
    parsed = server.parse({})
    installer = cluster.speaker.installer
    is_rewritten = server is cluster.dns.coredns and not installer.keeps_corefile_edits
    if directive := stub_zones.forwarder(parsed, zone):
        if is_rewritten and directive.path == server.path:
            raise EditRefused(f"{zone} is in the Corefile itself, which {installer.name} writes anew at each start.")
        edit = partial(stub_zones.retarget, targets=targets) if targets else stub_zones.remove
        fragment = directive.path.endswith(".override")
        return directive.path, server.files[directive.path], partial(edit, zone=zone, fragment=fragment)
    if stub_zones.blocks_of(parsed, zone):
        raise EditRefused(f"{zone} has a block of its own that does not forward.")
    text = stub_zones.block(zone, targets, parsed, marked)
    place = _new_custom_file(cluster, server, zone, text) if is_rewritten else (server.path, server.files[server.path])
    if place is None:
        raise EditRefused(f"{installer.name} writes the Corefile anew at each start, and it imports no *.server file.")
    return *place, partial(stub_zones.append, new_block=text)


def _in_turn(changes: Sequence[Change], text: str) -> str:
    return reduce(lambda edited, change: change(edited), changes, text)


def _on_server(cluster: Cluster, server: DnsServer, zones: Zones, marked: bool) -> Fix:
    files, by_path = dict(server.files), dict[str, list[Change]]()
    try:
        for zone, targets in zones.items():
            path, files[path], change = _change(cluster, server, zone, targets, marked)
            by_path.setdefault(path, []).append(change)
        changes: dict[str, Change] = {path: partial(_in_turn, listed) for path, listed in by_path.items()}
        edited = {path: change(files[path].text) for path, change in changes.items()}
    except EditRefused as refusal:
        return manual(f"Change {server.name} by hand: {refusal}", pods.edit_command(server.files[server.path].map))
    if problem := next((problem for problem in server.problems(edited) if problem.certain), None):
        return manual(f"Correct the Corefile first: {problem.message}")
    # A node has only one cache, so replacing it would lose lookups.
    reloads = server is cluster.dns.cache and any(block.named("reload") for block in server.parse({}).servers)
    note = f"{server.name} reloads its Corefile by itself, within about two minutes." if reloads else ""
    return corefile.edit(cluster, replace(server, files=files, pods=() if reloads else server.pods), changes, "", note)


def _refusal(cluster: Cluster, zone: str, targets: Sequence[str]) -> str:
    coredns = cluster.dns.coredns
    for own in cluster_zones(coredns.corefile) if coredns and coredns.corefile and targets else ():
        if covers(own, zone) or covers(zone, own):
            return f"{zone} would take names from the cluster's own zone, {own}."
    for target in targets:
        address, _ = split_server(target) or (target, 0)
        if reason := resolvers.leads_back(address, cluster):
            return f"{zone} would go to {target}, {reason}."
        if resolvers.is_out_of_reach(address, cluster):
            return f"{zone} would go to {target}, and pods have no address of its IP version."
        if not corefile.answering(cluster, [target]):
            return f"{target}, a server of {zone}, was not seen to answer every node."
    return ""


def _kubespray_note(cluster: Cluster, zones: Zones) -> str:
    entries = ", ".join(f"{{zones: [{zone}], nameservers: [{', '.join(to)}]}}" for zone, to in zones.items() if to)
    names = " and ".join(_KUBESPRAY_VARIABLES[: len(cluster.dns.servers)])
    what = f"list {entries} in {names}" if entries else f"keep {', '.join(zones)} out of {names}"
    return f"To keep this through a cluster.yml that does not follow prepare.yml in one run, {what}."


def mend(cluster: Cluster, drifted: Sequence[tuple[DnsServer, Zones]], marked: bool) -> Fix:
    """`marked` blocks are removed again once they are no longer declared."""
    zones = {zone: targets for _, own in drifted for zone, targets in own.items()}
    for zone, targets in zones.items():
        if reason := _refusal(cluster, zone, targets):
            return manual(f"{reason} Nothing is changed.", "Check podnet_dns_zones, and run again.")
    installer = cluster.speaker.installer.name
    fixes = [_on_server(cluster, server, own, marked) for server, own in drifted]
    if blocked := next((fix for fix in fixes if fix.kind == "manual"), None):
        return _chart_values(zones) if installer == "rke2" else blocked
    said = [f"forward {zone} to {', '.join(to)}" if to else f"stop forwarding {zone}" for zone, to in zones.items()]
    notes = [*(fix.note for fix in fixes), _kubespray_note(cluster, zones) if installer == "kubespray" else ""]
    return Fix(
        "automatic" if all(fix.kind == "automatic" for fix in fixes) else "opt-in",
        f"Have cluster DNS {'; '.join(said)}.",
        [step for fix in fixes for step in fix.steps],
        [line for fix in fixes for line in fix.instructions],
        " ".join(filter(None, notes)),
    )
