"""kubelet's resolver file names other servers than podnet_kubelet_nameservers."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from .._core import Evidence, Finding, cite
from .._model import Cluster, Node
from .._parse.resolv import Resolver
from .._repairs import pods, resolver
from ._check import Check


def _differs(file: Resolver | None, wanted: Sequence[str]) -> bool:
    return file is None or set(file.servers) != set(wanted)


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    wanted = cluster.options.on(node.name).kubelet_nameservers
    if not wanted:
        return None
    settings = filter(None, (node.installer.next_start(resolver.FLAG), node.kubelet.running(resolver.FLAG)))
    astray = next((setting for setting in settings if _differs(node.resolver(setting.value), wanted)), None)
    here = (pod for pod in cluster.dns.resolver_users if pod.node is node)
    stale = [pod for pod in here if pod.resolver and _differs(pod.resolver, wanted)]
    # Without the API, pods can be neither replaced nor counted on to be.
    replaceable = stale if cluster.api_host else []
    if not astray and not replaceable:
        return None
    declared = f"podnet_kubelet_nameservers is {', '.join(wanted)}"
    if astray:
        file = node.resolver(astray.value)
        what = f"gives pods the resolvers {', '.join(file.servers if file else ()) or '(none)'}, but {declared}."
        evidence = cite(astray.line, *(line for _, line in (file.in_use if file else ())))
        confirm = shlex.join(["grep", "nameserver", astray.value])
    else:
        what = f"runs a DNS pod that still has the earlier resolvers, but {declared}."
        evidence = [Evidence(pod.name, "was created before kubelet's file changed") for pod in stale]
        confirm = shlex.join(["kubectl", "-n", "kube-system", "get", "pod", stale[0].name])
    fix = resolver.mend(node, cluster, replaceable)
    if fix.kind != "manual" and not replaceable:
        fix = replace(fix, instructions=pods.instructions(stale))
    return Finding("warning", what, evidence, confirm, fix)


CHECK = Check("kubelet-nameservers-drift", rank=399, on_node=on_node)
