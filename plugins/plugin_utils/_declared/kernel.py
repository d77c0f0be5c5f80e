"""Forwarding and bridge netfilter are on, now and at boot."""

import shlex
from collections.abc import Sequence

from .._analysis import boot
from .._analysis.boot import SWITCHES
from .._core import Evidence, Finding, Fix, Step, cite, steps
from .._effects import forwarding as links
from .._model import Cluster, Node
from .._parse.sysctl import dotted
from .._repairs import kernel
from . import coming, docker

_MODULE = "br_netfilter"


def _unsaved(host: Node, keys: Sequence[str]) -> dict[str, str]:
    return {key: "1" for key in keys if not boot.is_on_at_boot(host, key) or boot.switched_off(host, [key])}


def _finding(host: Node, what: str, keys: Sequence[str], summary: str, found: Sequence[Step]) -> Finding | None:
    if not found:
        return None
    off = [key for key in keys if host.kernel.sysctl(key) != "1"]
    evidence = [Evidence("/proc/sys/" + key, host.kernel.sysctl(key) or "absent") for key in off]
    evidence += cite(*(assignment.line for assignment in boot.switched_off(host, keys)))
    evidence = evidence or [Evidence("/etc/sysctl.d, /etc/modules-load.d", "nothing turns it on at boot")]
    confirm = shlex.join(["sysctl", *map(dotted, keys)])
    return Finding("warning", what + ("." if off else " at boot."), evidence, confirm, Fix("automatic", summary, found))


def _forwarding(host: Node, cluster: Cluster, families: Sequence[int]) -> Finding | None:
    keys = [SWITCHES[family] for family in families]
    # Docker turns it on at each boot, and sets its policy only if it was the one to do so.
    lasting = {} if docker.policy_must_stay(host, cluster) else _unsaved(host, keys)
    now = {key: "1" for key in keys if host.kernel.sysctl(key) != "1"}
    advertisements = kernel.keep_advertisements(host) if SWITCHES[6] in lasting | now else {}
    others = (name for name in host.net.links if name not in ("lo", host.links.uplink))
    held = [links.key(name) for name in others if links.is_named_off(host, name, 4)]
    found = [
        *kernel.persist(host, advertisements | lasting),
        *kernel.keep_off_at_boot(host, held if SWITCHES[4] in lasting else []),
        *kernel.set_now(host, advertisements | now),
        *(steps.sysctl(host.name, key, "0") for key in held if SWITCHES[4] in now),
    ]
    if SWITCHES[4] in keys and SWITCHES[4] not in now and host.links.uplink:
        uplink = links.key(host.links.uplink)
        found += kernel.persist(host, {uplink: "1"}) if boot.switched_off(host, [uplink]) else []
        found += kernel.set_now(host, {uplink: "1"}) if host.kernel.sysctl(uplink) == "0" else []
    elif host.links.uplink and links.is_named_off(host, host.links.uplink, 4):
        found += kernel.persist(host, {links.key(host.links.uplink): "1"})
    return _finding(host, "does not have forwarding on", keys, "Turn forwarding on, now and at boot.", found)


def _bridge_netfilter(host: Node, families: Sequence[int]) -> Finding | None:
    keys = [f"net/bridge/bridge-nf-call-{'ip' if family == 4 else 'ip6'}tables" for family in families]
    # The module's own default is on, so only a file that turns it off has to be outdone.
    lasting = keys if boot.switched_off(host, keys) or not host.detected else []
    found = [
        *kernel.load_module(host, _MODULE),
        *kernel.persist(host, _unsaved(host, lasting)),
        *kernel.set_now(host, dict.fromkeys(keys, "1")),
    ]
    summary = "Send bridged traffic through netfilter, now and at boot."
    return _finding(host, "does not have bridge netfilter on", keys, summary, found)


def forwarding(host: Node, bare: Cluster) -> Finding | None:
    return _forwarding(host, bare, coming.families(host, bare))


def bridge_netfilter(host: Node, bare: Cluster) -> Finding | None:
    return _bridge_netfilter(host, coming.families(host, bare))


def forwarding_on_node(node: Node, cluster: Cluster, found: Finding | None) -> Finding | None:
    if found or node.installer.prepares_kernel:
        return found
    return _forwarding(node, cluster, node.pod_network.families)


def bridge_netfilter_on_node(node: Node, cluster: Cluster, found: Finding | None) -> Finding | None:
    """The check leaves a node alone whose pods have no bridge. So does this, unless it has no pod network yet."""
    if found or node.installer.prepares_kernel or node.pod_network.cni:
        return found
    return _bridge_netfilter(node, node.pod_network.families)
