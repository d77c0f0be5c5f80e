"""Change what CoreDNS is told: mend its Corefile, or send it to other upstreams."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from .. import _corefile
from .._analysis import resolvers, stubs
from .._core import Fix, FixKind, Phase, Step, join_server, manual, split_server
from .._model import POD_RESOLVER, Cluster, DnsServer, Node
from .._parse import resolv
from . import pods, resolver

Change = Callable[[str], str]
_GITOPS = ("Argo CD", "Flux", "Helm")


def edit(cluster: Cluster, server: DnsServer, changes: dict[str, Change], summary: str, note: str = "") -> Fix:
    """Edit mounted files by path. New pods prove the result at once, where a reload would hide a rejection."""
    cluster.require_api()
    host = cluster.speaker
    found, patch, managers = [], [], set()
    for path, change in changes.items():
        file = server.files[path]
        args = {
            "kubeconfig": host.api["kubeconfig"],
            "namespace": "kube-system",
            "name": file.map,
            "key": file.key,
            "guard": file.guard,
        }
        found.append(
            Step(host.name, "edit_config_map", Phase.CLUSTER_OBJECTS, f"edit {file.source}", args, change, file.text)
        )
        lines = difflib.unified_diff(
            file.text.splitlines(), change(file.text).splitlines(), file.source, file.source, n=0, lineterm=""
        )
        patch += list(lines)
        managers |= {file.manager} & set(_GITOPS)
    found += pods.replace_dns(cluster, server.pods)
    if managers:
        owned = (
            f"{' and '.join(sorted(managers))} owns this object and will put it back. Commit this patch at its source:"
        )
        return Fix("opt-in", summary, found, [owned, *patch], note)
    return Fix("automatic", summary, found, note=note)


def migrate(cluster: Cluster, server: DnsServer, problems: Sequence[_corefile.Problem]) -> Fix:
    change = partial(_corefile.migrate, version=server.version)
    changes: dict[str, Change] = {problem.path: change for problem in problems if problem.path in server.files}
    edited = {path: change(server.files[path].text) for path in changes}
    note = cluster.nodes[0].installer.note("corefile")
    left = [problem for problem in server.problems(edited) if problem.certain]
    if left or all(edited[path] == server.files[path].text for path in edited):
        maps = dict.fromkeys(server.files[p.path].map for p in left or problems if p.path in server.files)
        return manual("Correct the Corefile by hand.", *map(pods.edit_command, maps), note=note)
    return edit(
        cluster, server, changes, "Rewrite the outdated directives, then replace CoreDNS's pods one by one.", note
    )


def answering(cluster: Cluster, servers: Sequence[str]) -> list[str]:
    """Those that answered some node, and failed on none."""

    def works(text: str) -> bool:
        address, port = split_server(text) or ("", 0)
        seen = {resolvers.host_answers(node, cluster, address, port) for node in cluster.with_kubelet}
        return True in seen and False not in seen and not resolvers.leads_back(address, cluster)

    return list(filter(works, servers))


def _through_resolver_files(cluster: Cluster, server: DnsServer, targets: Sequence[str]) -> Fix:
    """Where the installer puts its own Corefile back, the file that it forwards to is the place that lasts."""
    forward = server.root_forward
    if not all(resolv.address_of(target) for target in targets) or forward is None:
        note = cluster.nodes[0].installer.note("corefile")
        return manual("The installer rewrites the Corefile, and a resolver file cannot name a port.", note=note)
    if absent := cluster.absent_nodes:
        how = "Run remediate.yml on the whole cluster."
        return manual(f"This takes a change on every node, and {', '.join(absent[:3])} was not audited.", how)
    lacking = [node for node in cluster.with_kubelet if not _has(node, targets)]
    for node in lacking:
        if set(cluster.options.on(node.name).kubelet_nameservers) not in (set(), set(targets[: resolv.SERVER_LIMIT])):
            return manual(f"CoreDNS asks kubelet's servers, and podnet_kubelet_nameservers gives {node.name} others.")
    fixes = [resolver.mend(node, cluster, (), wanted=targets[: resolv.SERVER_LIMIT]) for node in lacking]
    if blocked := next((fix for fix in fixes if fix.kind == "manual"), None):
        return blocked
    summary = f"Have kubelet hand CoreDNS {', '.join(targets)}, which outlasts a server restart, then replace its pods."
    fix = Fix("automatic", summary, pods.replace_dns(cluster, server.pods))
    if [target.text for target in forward.targets] != [POD_RESOLVER]:
        fix = edit(cluster, server, {forward.path: partial(_corefile.set_forward, targets=[POD_RESOLVER])}, summary)
    return replace(fix, steps=[*(step for each in fixes for step in each.steps), *fix.steps], finishes_later=True)


def _has(node: Node, targets: Sequence[str]) -> bool:
    settings = (node.kubelet.running(resolver.FLAG), node.installer.next_start(resolver.FLAG))
    files = [node.resolver(setting.value) if setting and not setting.fallback else None for setting in settings]
    return all(file and set(file.servers) == set(targets[: resolv.SERVER_LIMIT]) for file in files)


def _forward_one(cluster: Cluster, server: DnsServer, targets: Sequence[str]) -> Fix:
    installer = cluster.speaker.installer
    path = server.root_forward.path if server.root_forward else server.path
    change = partial(_corefile.set_forward, targets=targets, fragment=path.endswith(".override"))
    try:
        edited = change(_corefile.migrate(server.files[path].text, server.version))
    except _corefile.EditRefused as refusal:
        how = pods.edit_command(server.files[path].map)
        return manual(f"Change `forward` by hand: {refusal}", how)
    if path == server.path and not installer.keeps_corefile_edits and server.inherits_resolver:
        return _through_resolver_files(cluster, server, targets)
    if problem := next((problem for problem in server.problems({path: edited}) if problem.certain), None):
        return manual(f"Correct the Corefile first: {problem.message}")
    summary = f"Forward to {', '.join(targets)}, then replace the DNS pods one by one."
    return edit(cluster, server, {path: change}, summary, installer.note("upstreams", ", ".join(targets)))


def forward_elsewhere(cluster: Cluster, servers: Sequence[DnsServer], alive: Sequence[tuple[str, int]] = ()) -> Fix:
    """To podnet_upstream_dns. Without it, and opt-in: to the targets still alive, or else the nodes' own resolvers."""
    wanted = cluster.options.upstream_dns
    if beyond := [s for s in wanted if resolvers.is_out_of_reach((split_server(s) or (s,))[0], cluster)]:
        return resolver.out_of_reach(beyond)
    for node in () if wanted or alive else cluster.nodes:
        if proof := stubs.encryption(node):
            return resolver.keep_encrypted(node, cluster, proof)
    own = dict.fromkeys(server for node in cluster.nodes for server in resolvers.own_servers(node, cluster))
    targets = answering(cluster, wanted or [join_server(*server) for server in alive] or list(own))
    if wanted and len(targets) < len(wanted):
        silent = ", ".join(server for server in wanted if server not in targets)
        summary = f"{silent} (podnet_upstream_dns) was not seen to answer every node, so nothing is changed."
        return manual(summary, "Check the address, leave podnet_probe on, and run again.")
    if not targets:
        summary = "The nodes know no other resolver that answers."
        return manual(summary, "Bring the resolver back, or run remediate.yml with -e podnet_upstream_dns=ADDRESS.")
    fixes = [_forward_one(cluster, server, targets) for server in servers]
    if blocked := next((fix for fix in fixes if fix.kind == "manual"), None):
        return blocked
    kind: FixKind = "automatic" if wanted and all(fix.kind == "automatic" for fix in fixes) else "opt-in"
    return replace(fixes[0], kind=kind, steps=[step for fix in fixes for step in fix.steps])
