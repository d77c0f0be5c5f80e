"""Cluster DNS forwards somewhere other than podnet_upstream_dns, or k3s has fallen back to public DNS."""

import shlex
from collections.abc import Iterator

from .._analysis import resolvers
from .._core import Evidence, Finding, Fix, ProbeKind, Severity, cite, join_server, manual
from .._core.symptoms import OutsideNames
from .._model import POD_RESOLVER, Cluster, DnsPod, DnsServer
from .._probes import judge
from .._repairs import corefile, pods, resolver
from ._check import Check

# What k3s and RKE2 give pods when they find no usable resolver.
_PUBLIC_FALLBACK = {"8.8.8.8", "2001:4860:4860::8888"}


def _targets(server: DnsServer, cluster: Cluster) -> list[str]:
    forward = server.root_forward
    if forward is None:
        return []
    found = [join_server(address, port) for pod in server.pods for address, port, _ in server.targets(forward, pod)]
    named = [target for target in forward.targets if target.kind in ("address", "name")]
    found += [join_server(target.address, target.port) if target.address else target.text for target in named]
    if server.inherits_resolver and any(target.text == POD_RESOLVER for target in forward.targets):
        # The next pod may start on any node, and gets that node's file.
        files = (node.resolver(node.installer.next_start(resolver.FLAG).value) for node in cluster.with_kubelet)
        found += [address for file in files if file for address in file.servers]
    return list(dict.fromkeys(found))


def _missed_names(cluster: Cluster) -> list[Evidence]:
    """A name that pods fail to get, and that a server which cluster DNS does not ask has given a host."""
    failed = judge.failures(cluster, ProbeKind.DNS_NAME)
    asked = {probe.address for probe in cluster.probes_of(ProbeKind.UPSTREAM)}
    others = [probe for probe in cluster.probes_of(ProbeKind.HOST_RESOLVER) if probe.address not in asked]
    for lookup in {lookup.question: lookup for lookup in failed}.values():
        if knowing := next((probe for probe in others if probe.resolves(lookup.question)), None):
            return [Evidence(lookup.question, f"{lookup.account}; {knowing.address} resolves it for {knowing.host}")]
    return []


def _fallback(cluster: Cluster) -> Iterator[Finding]:
    in_effect = {n: n.kubelet.running(resolver.FLAG) or n.installer.next_start(resolver.FLAG) for n in cluster.nodes}
    fallen = [(node, setting) for node, setting in in_effect.items() if setting.fallback]
    server = cluster.dns.coredns
    if not fallen or server is None or not server.forwards_to_resolver:
        return
    node, setting = fallen[0]
    file = node.resolver(setting.value)
    names = ", ".join(node.name for node, _ in fallen)
    missed = _missed_names(cluster)
    what = (
        f"On {names}, {node.installer.name} found no usable resolver and silently gave CoreDNS a public one, "
        "which knows no local names."
    )
    evidence = [*cite(setting.line, *(line for _, line in (file.in_use[:1] if file else ()))), *missed]
    confirm = f"cat {shlex.quote(setting.value)}"
    fix = corefile.forward_elsewhere(cluster, [server])
    yield Finding("error" if missed else "warning", what, evidence, confirm, fix, [OutsideNames()])


def _handed_now(pod: DnsPod, cluster: Cluster) -> tuple[str, ...]:
    """The servers that its successor would get, if they are sound and its own copy has none of them."""
    copy = pod.resolver
    setting = pod.node.kubelet.running(resolver.FLAG) if pod.node and copy else None
    if not (pod.node and copy and setting) or setting.fallback or resolvers.flaw_in(copy, cluster):
        return ()
    file = pod.node.resolver(setting.value)
    if file is None or resolvers.flaw_in(file, cluster) or set(file.servers) & set(copy.servers):
        return ()
    answering = (resolvers.host_answers(pod.node, cluster, server) is not False for server in file.servers)
    return file.servers if any(answering) else ()


def _old_copies(cluster: Cluster) -> Iterator[Finding]:
    # A copy whose servers are silent is dns-upstream-dead's business.
    failing = {probe.target for probe in judge.failures(cluster, ProbeKind.UPSTREAM)}
    old = [pod for pod in cluster.dns.resolver_users if pod.uid not in failing and _handed_now(pod, cluster)]
    copy = old[0].resolver if old else None
    if copy is None:
        return
    missed, is_public = _missed_names(cluster), set(copy.servers) <= _PUBLIC_FALLBACK
    what = (
        f"DNS pods still forward to {', '.join(copy.servers)}, though kubelet now hands out "
        f"{', '.join(_handed_now(old[0], cluster))}."
    )
    if is_public:
        what += " That public resolver knows no local names."
    summary = "Replace the DNS pods that hold the old copy."
    replacing = pods.replace_dns(cluster, old)
    fix = Fix("automatic", summary, replacing) if replacing else manual(summary, *pods.instructions(old))
    severity: Severity = "error" if missed else "warning" if is_public else "info"
    confirm = shlex.join(["kubectl", "-n", "kube-system", "get", "pod", old[0].name, "-o", "wide"])
    yield Finding(severity, what, [*cite(copy.in_use[0][1]), *missed], confirm, fix, [OutsideNames()])


def on_cluster(cluster: Cluster) -> Iterator[Finding]:
    wanted = cluster.options.upstream_dns
    if not wanted:
        if any(
            node.installer.next_start(resolver.FLAG).fallback
            or getattr(node.kubelet.running(resolver.FLAG), "fallback", False)
            for node in cluster.nodes
        ):
            cluster.require_api()
            yield from _fallback(cluster)
        else:
            yield from _old_copies(cluster)
        return
    cluster.require_api()
    drifted = []
    for server in cluster.dns.servers:
        # A cache that hands everything to CoreDNS, or a looping copy, is not this check's business.
        targets = [target for target in _targets(server, cluster) if not resolvers.leads_back(target, cluster)]
        lacks_forward = server is cluster.dns.coredns and server.is_readable and not server.root_forward
        is_as_wanted = set(targets) == set(wanted) or (server.forwards_to_resolver and set(targets) == set(wanted[:3]))
        if lacks_forward or (targets and not is_as_wanted):
            drifted.append((server, targets))
    if drifted:
        server, targets = drifted[0]
        forward = server.root_forward
        missed = _missed_names(cluster)
        what = (
            f"{server.name} forwards to {', '.join(targets) or 'nothing'}, "
            f"but podnet_upstream_dns is {', '.join(wanted)}."
        )
        evidence = [
            server.cite(forward.path, forward.line, forward.text)
            if forward
            else Evidence(server.files[server.path].source, "no `forward .`"),
            *missed,
        ]
        confirm = f"kubectl -n kube-system get configmap {shlex.quote(server.files[server.path].map)} -o yaml"
        fix = corefile.forward_elsewhere(cluster, [server for server, _ in drifted])
        yield Finding("error" if missed else "warning", what, evidence, confirm, fix, [OutsideNames()])


CHECK = Check("dns-upstream-drift", rank=400, on_cluster=on_cluster)
