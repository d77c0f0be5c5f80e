"""The cluster and the host write to different iptables backends."""

import shlex

from .. import _tracer
from .._analysis import drops, filtering
from .._core import Evidence, Finding, Fix, FixKind, Severity, cite, manual
from .._core.symptoms import ServiceRules
from .._model import Cluster, Node, program
from .._repairs import backend as repair
from .._repairs import rules
from ._check import Check


def _misdirects(node: Node, cluster: Cluster, unused: str) -> bool:
    """A second copy of the Service rules no longer follows the endpoints, and may get the packet first."""
    return "kube-proxy" in filtering.writers(node, unused) and filtering.freshness(node, cluster, unused)[1] > 0


def _fix(node: Node, cluster: Cluster, used: str, blocking: list[_tracer.Drop], misdirects: bool) -> Fix:
    options = cluster.options.on(node.name)
    wanted = used if options.iptables_backend == "auto" else options.iptables_backend
    switch = repair.switch(node, wanted)
    stranded = next(filtering.foreign_rules(node, filtering.other(wanted)), None) if switch else None
    is_risky = bool(switch) and (stranded is not None or wanted != used)
    # Restoring traffic must not wait for consent to the switch.
    switches = bool(switch) and not (is_risky and (blocking or misdirects) and not options.allows(CHECK.id))
    places = [(drop.backend or "", drop.family) for drop in blocking if drops.is_forward_policy(drop)]
    accept = rules.accept_pods(node, cluster, places) if places else Fix("automatic", "")
    if accept.kind == "manual":
        return accept
    aligned = wanted == used and (switches or switch == [])
    leftovers = repair.clear_leftovers(node, cluster, used, aligned)
    found = [*accept.steps, *(switch if switch and switches else ()), *leftovers]
    if not found:
        if switch == []:
            advice = f"Reboot, so that the cluster follows the host to {wanted}."
        else:
            advice = f"Install the {wanted} variant of iptables and make it the host's default."
        return manual(advice, note=node.installer.note("iptables"))
    parts = [accept.summary]
    if switches:
        later = ", which the cluster follows at the next boot" if wanted != used else ""
        parts.append(f"Switch the host to {wanted}{later}.")
    if stranded:
        parts.append(
            f"Rules such as `{stranded[1].text}` stay in {filtering.other(wanted)} until a reboot, "
            "out of their owner's sight."
            if switches
            else f"Switching the host would strand other rules, so that waits for podnet_allow={CHECK.id}."
        )
    if any(step.permanent for step in found):
        parts.append(f"Clear the cluster's stale chains from {filtering.other(used)}.")
    kind: FixKind = "opt-in" if is_risky and switches else "automatic"
    summary, note = " ".join(filter(None, parts)), node.installer.note("iptables")
    return Fix(kind, summary, found, note=note, finishes_later=bool(switch) and not switches)


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    wanted = cluster.options.on(node.name).iptables_backend
    used = filtering.cluster_backend(node, cluster) or (wanted if wanted != "auto" else None)
    if used is None:
        return None
    unused = filtering.other(used)
    hosts = {family: backend for family in (4, 6) if (backend := node.firewall.host_backend(family))}
    astray = [family for family, backend in hosts.items() if backend != used]
    unwanted = [family for family, backend in hosts.items() if wanted not in ("auto", backend)]
    strays = sorted(filtering.writers(node, unused) - {"kubelet"})
    if not (astray or unwanted or strays):
        return None

    blocking = [drop for drop in filtering.policy_drops(node, cluster) if drop.backend == unused]
    if strays:
        stale = (drop for drop in drops.obstacles(drops.pod_traces(node, cluster)) if drop.backend == unused)
        blocking += [drop for drop in stale if filtering.writer_of(drop.chain or "")]
    misdirects = _misdirects(node, cluster, unused)
    evidence = [
        Evidence(f"{program(family)} -V", node.snapshot.command(f"{program(family)} -V").strip())
        for family in (astray or unwanted)[:1]
    ]
    if "kube-proxy" in filtering.writers(node, used):
        evidence.append(Evidence(program(4, used) + "-save", "holds kube-proxy's current rules"))
    if strays:
        evidence.append(Evidence(program(4, unused) + "-save", f"holds chains of {' and '.join(strays)}"))
    saved = filtering.saved_rules(node, blocking[0].family) if blocking else None
    evidence += [*map(drops.cite, blocking), *cite(saved.drop_policy if saved else None)]

    if astray:
        split = f"writes its own rules with iptables-{unused}, and the cluster's with iptables-{used}"
    else:
        split = "has cluster rules in both iptables backends"
    severity: Severity = "error" if blocking or misdirects else "warning" if unwanted else "info"
    if blocking or misdirects:
        what = f"{split}. A packet must pass both, and the {unused} side " + (
            "drops its pods' packets." if blocking else "sends Service traffic to pods that are gone."
        )
    elif unwanted:
        what = f"uses iptables-{filtering.other(wanted)}, but podnet_iptables_backend is {wanted}."
    else:
        what = f"{split}. Nothing is dropped or misdirected."
    if blocking:
        confirm = shlex.join(drops.confirm_command(blocking[0]))
    else:
        confirm = "iptables -V; iptables-nft-save | grep -c KUBE-; iptables-legacy-save | grep -c KUBE-"
    explains = [*map(drops.key, blocking), *([ServiceRules(node.name)] if misdirects else [])]
    return Finding(severity, what, evidence, confirm, _fix(node, cluster, used, blocking, misdirects), explains)


CHECK = Check("iptables-backend-split", rank=110, on_node=on_node)
