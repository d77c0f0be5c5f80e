"""What a run of `prepare` does differently from one of `remediate`: what it refuses, and how it ends."""

from collections.abc import Sequence

from .._core import Refused, count, some
from .._declared import coming
from .._diagnosis import Diagnosis
from .._diagnosis.declared import unchecked
from .._report.screen import Screen, is_quiet
from .._report.text import one_line
from .._snapshot import Absence
from . import commands
from .records import failing
from .workspace import Workspace


def require_hosts(hosts: Sequence[str]) -> None:
    if not hosts:
        raise Refused("prepare changes hosts, so it takes this machine only by name. Give it an inventory.")


def require_certainty(diagnosis: Diagnosis) -> None:
    fleet = diagnosis.fleet
    if unknown := [host.name for host in fleet.outsiders if not coming.installer(host, fleet.bare)]:
        how = "Set podnet_prepare_for to k3s, rke2, kubeadm or kubespray."
        raise Refused(f"The inventory's groups do not tell which installer will set up {some(unknown, 5)}. {how}")
    for node in (node for cluster in fleet.clusters for node in cluster.nodes):
        if (asked := fleet.options.on(node.name).prepare_for) not in ("", node.installer.name):
            raise Refused(f"podnet_prepare_for is {asked}, but {node.name} is a node of {node.installer.name} already.")
    for gap in unchecked(diagnosis)[:1]:
        where = f" on {gap.host}" if gap.host else ""
        raise Refused(f"{gap.check} could not be checked{where}, so nothing was changed: {gap.reason}")


def _shortfalls(work: Workspace, diagnosis: Diagnosis) -> dict[str, str]:
    """By host. A preview falls short only where the real run would."""
    fleet, plan, is_preview = diagnosis.fleet, work.plan.read(), work.state.read()["check_mode"]
    spokesmen = {cluster.name: cluster.speaker.name for cluster in fleet.clusters}
    found = dict.fromkeys(fleet.unheard, "It was not reached")
    waiting = {repair["finding"] for repair in plan["repairs"] if repair["waits_for_reboot"]}
    blockers = plan.get("blockers")
    for finding in diagnosis.unmet:
        if finding.id in blockers if blockers else not is_preview:
            why = "waits for a reboot" if finding.id in waiting else "is not as declared"
            found.setdefault(finding.host or spokesmen[finding.cluster or ""], f"{finding.check} {why}")
    for gap in unchecked(diagnosis):
        found.setdefault(gap.host or spokesmen[gap.cluster or ""], f"{gap.check} could not be checked")
    if work.progress.read()["stop"] and not found:
        found[next(name for name, host in fleet.hosts.items() if not isinstance(host, Absence))] = "The run stopped"
    return found


def conclude(work: Workspace, diagnosis: Diagnosis, screen: Screen) -> None:
    """The declared state alone decides the exit status. Other faults are reported, and left to `remediate`."""
    fleet, plan = diagnosis.fleet, work.plan.read()
    short = _shortfalls(work, diagnosis)
    work.verdicts.clear()
    for name, why in short.items():
        is_unreachable = name in fleet.unheard and fleet.unheard[name].status == "unreachable"
        work.verdicts[name].write(failing(one_line(f"{why}; see the report above."), is_unreachable))
    screen.gap()
    if short:
        nothing = " Nothing was changed." if plan.get("blockers") else ""
        screen.say(f"The declared state is not reached on {some(list(short))}.{nothing}", colour="bright red")
    elif diagnosis.unmet:
        screen.say("The declared state is not reached yet.", colour="yellow")
        screen.say(commands.again("prepare"), label="Apply", wrap=False)
    elif not is_quiet():
        total = len(fleet.outsiders) + len(fleet.cluster_of)
        screen.say(f"The declared state holds on {count(total, 'host')}.", colour="green")
    if not fleet.clusters and any(fleet.options.on(host.name).dns_zones for host in fleet.outsiders):
        screen.say("podnet_dns_zones waits for a cluster: run this again once there is one.")
