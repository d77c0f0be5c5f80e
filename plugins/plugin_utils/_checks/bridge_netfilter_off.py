"""Pods share a bridge whose traffic skips netfilter, now or at boot."""

import shlex

from .. import _cnis
from .._analysis import boot, trial
from .._analysis.docker import Docker
from .._core import Evidence, Finding, Fix, cite, manual
from .._core.symptoms import Obstacle
from .._model import Cluster, Node, proxy_mode
from .._parse.sysctl import dotted
from .._repairs import kernel
from .._tracer import DropKind
from ._check import Check

_MODULE = "br_netfilter"
_LOADERS = _cnis.any_of(profile.loads_br_netfilter for profile in _cnis.PROFILES)
_HARM = "a pod cannot reach a Service, such as DNS, whose endpoint is on the same node."


def _is_loaded_at_boot(node: Node) -> bool:
    docker = Docker.on(node)
    loaders = (node.installer.prepares_kernel, node.snapshot.processes(_LOADERS), docker and docker.starts_at_boot)
    return any(loaders) or boot.loads_module(node, _MODULE)


def _fix(node: Node, keys: list[str]) -> Fix:
    if node.kernel.module(_MODULE) == "absent":
        return manual("Install the package that holds this kernel's br_netfilter module, then run remediate.yml again.")
    settings = dict.fromkeys(keys, "1")
    lasting = (
        settings if boot.switched_off(node, keys) or not all(boot.is_on_at_boot(node, key) for key in keys) else {}
    )
    found = [*kernel.load_module(node, _MODULE), *kernel.persist(node, lasting), *kernel.set_now(node, settings)]
    is_on = all(node.kernel.sysctl(key) == "1" for key in keys)
    summary = "Send bridged traffic through netfilter, now and at boot."
    next_boot = trial.after_settings(node.net, dict.fromkeys(keys, "0")) if is_on and lasting else None
    return Fix("automatic", summary, found, note=kernel.note(node, lasting) if lasting else "", next_boot=next_boot)


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    bridge = node.net.links.get(node.pod_network.bridge or "")
    if (
        not (bridge or (node.pod_network.profile.makes_bridge and not node.pod_network.links))
        or proxy_mode(node) == "ebpf"
    ):
        return None
    # A bridge can be told to call netfilter by itself, but that too needs the module.
    exempt = bridge.calls_netfilter if bridge else ()
    keys = [
        key
        for family, key in zip(node.pod_network.families, kernel.bridge_keys(node), strict=True)
        if family not in exempt or node.kernel.sysctl(key) is None
    ]
    off = [key for key in keys if node.kernel.sysctl(key) != "1"]
    at_boot = boot.switched_off(node, keys)
    evidence = cite(*(assignment.line for assignment in at_boot), *(boot.ignored(node, keys) if off else ()))
    evidence += [
        Evidence("/proc/sys/" + key, node.kernel.sysctl(key) or f"absent: {_MODULE} is not loaded") for key in off
    ]
    confirm = shlex.join(["sysctl", dotted((off or keys or kernel.bridge_keys(node))[0])])
    if off:
        what = f"lets bridged traffic skip netfilter, so {_HARM}"
        fix = _fix(node, keys)
        return Finding("error", what, evidence, confirm, fix, [Obstacle(DropKind.REPLY_NOT_TRANSLATED, node.name)])
    if keys and not _is_loaded_at_boot(node):
        evidence.append(Evidence("/etc/modules-load.d", f"nothing loads {_MODULE} at boot"))
    if not evidence:
        return None
    what = f"will let bridged traffic skip netfilter after the next boot, and then {_HARM}"
    return Finding("warning", what, evidence, confirm, _fix(node, keys))


def advise(host: Node) -> Finding | None:
    key = "net/bridge/bridge-nf-call-iptables"
    if host.system["os"] != "Linux" or host.kernel.sysctl(key) == "1":
        return None
    summary = "Before you install Kubernetes with flannel, load the module (k3s and RKE2 do it themselves)."
    how = f"echo {_MODULE} > /etc/modules-load.d/kubernetes.conf && modprobe {_MODULE}"
    fix = manual(summary, how, f"sysctl {shlex.quote(dotted(key))}=1")
    what = "lets bridged traffic skip netfilter, which a node with a pod bridge must not."
    evidence = [Evidence("/proc/sys/" + key, host.kernel.sysctl(key) or "absent")]
    return Finding("info", what, evidence, shlex.join(["sysctl", dotted(key)]), fix)


CHECK = Check("bridge-netfilter-off", rank=130, on_node=on_node, advise=advise)
