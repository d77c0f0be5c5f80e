"""ufw, firewalld, nftables or any other explicit rule drops the cluster's traffic."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from .._analysis import drops, filtering
from .._core import Finding, cite, grouped
from .._model import Cluster
from .._probes import judge
from .._repairs import firewalls
from .._tracer import Drop, DropKind
from ._check import Check

_CLUSTERS_OWN = ("network-policy", "cni", "kube-proxy", "kubelet")


def _is_firewall(drop: Drop) -> bool:
    is_plain_policy = drops.is_forward_policy(drop) and drop.owner != "ufw"
    return drop.backend is not None and drop.owner not in _CLUSTERS_OWN and not is_plain_policy


def on_cluster(cluster: Cluster) -> Iterator[Finding]:
    by_host = grouped((drop.host, (flow, drop)) for flow, drop in judge.obstacles(cluster) if _is_firewall(drop))
    if not by_host:
        judge.require_traceable(cluster)
    for host, blocked in by_host.items():
        node, found = cluster.by_name[host], drops.distinct(drop for _, drop in blocked)
        first = found[0]
        saved = filtering.saved_rules(node, first.family)
        evidence = [*map(drops.cite, found[:3]), *cite(saved.line_of(first.rule) if saved and first.rule else None)]
        if first.kind == DropKind.RULE:
            evidence.append(replace(evidence[0], source="trace", text=f"it stops {drops.packet(first)}"))
        whose = first.owner or (
            "an nftables chain" if first.kind == DropKind.POLICY and first.backend == "nftables" else "a firewall rule"
        )
        what = f"drops the cluster's own traffic: {whose} stops it in the {first.hook} path."
        confirm = shlex.join(drops.confirm_command(first))
        fix = firewalls.open_for_cluster(node, cluster, blocked)
        yield Finding("error", what, evidence, confirm, fix, [drops.key(drop) for drop in found], host)


CHECK = Check("firewall-block", rank=140, on_cluster=on_cluster)
