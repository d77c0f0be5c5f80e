"""A FORWARD policy, in either backend, drops pod or NodePort traffic, now or at boot."""

import shlex

from .._analysis import drops, filtering
from .._core import Finding, cite
from .._model import Cluster, Node, program
from .._probes import judge
from .._repairs import rules
from ._check import Check


def _at_boot(node: Node, cluster: Cluster) -> Finding | None:
    for family in node.pod_network.families:
        saved, backend = filtering.saved_rules(node, family), node.firewall.host_backend(family)
        if saved and saved.drop_policy and backend:
            net = filtering.under_drop_policy(node, backend, family, saved)
            if found := filtering.policy_drops(node, cluster, net):
                what = "will load a FORWARD policy of DROP at the next boot, and no rule accepts its pods' packets."
                fix = rules.accept_pods(node, cluster, [(backend, family)], net)
                evidence = [*cite(saved.drop_policy), drops.cite(found[0])]
                return Finding("warning", what, evidence, shlex.join(["grep", "FORWARD", saved.path]), fix)
    return None


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    probed = (
        drop
        for drop in judge.known_obstacles_on(node, cluster)
        if drops.is_forward_policy(drop) and drop.owner != "ufw"
    )
    found = drops.distinct([*filtering.policy_drops(node, cluster), *probed])
    if not found:
        return _at_boot(node, cluster)
    first = found[0]
    saved = filtering.saved_rules(node, first.family)
    what = (
        f"drops its pods' packets: the FORWARD policy in {program(first.family, first.backend or '')} is DROP, "
        "and no rule accepts them."
    )
    evidence = [*map(drops.cite, found), *cite(saved.drop_policy if saved else None)]
    confirm = shlex.join(drops.confirm_command(first))
    fix = rules.accept_pods(node, cluster, [(drop.backend or "", drop.family) for drop in found])
    return Finding("error", what, evidence, confirm, fix, [drops.key(drop) for drop in found])


CHECK = Check("forward-drop", rank=120, on_node=on_node)
