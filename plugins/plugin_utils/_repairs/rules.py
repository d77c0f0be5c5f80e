"""Add iptables rules one by one, for now and for every boot, and clear chains without touching others."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from .. import _tracer
from .._analysis import drops, filtering, openings
from .._analysis.filtering import MARK
from .._analysis.openings import Opening
from .._core import Fix, Phase, Step, manual, steps
from .._model import Cluster, Node, program
from .._parse.lines import newline_of
from .._probes import judge

COMMENT = ["-m", "comment", "--comment", MARK]
_LOADERS = "netfilter-persistent.service iptables.service ip6tables.service nftables.service"
_UNIT = f"""# Written by podnet.doctor.
[Unit]
Description={{description}}
After={_LOADERS} ufw.service firewalld.service
PartOf={_LOADERS}

[Service]
Type=oneshot
RemainAfterExit=yes
{{commands}}
[Install]
WantedBy=multi-user.target
"""


def _argv(node: Node, backend: str, family: int, table: str, action: str, rule: Sequence[str]) -> list[str]:
    return [node.firewall.iptables(backend, family), "-w", "-t", table, action, *rule]


def add_now(
    node: Node, backend: str, family: int, table: str, rule: Sequence[str], position: int | None = None
) -> Step:
    """`rule` starts with the chain. Without a position, it is appended."""
    argv = partial(_argv, node, backend, family, table)
    add = argv("-I", [rule[0], str(position), *rule[1:]]) if position else argv("-A", rule)
    return steps.command(node.name, add, undo=argv("-D", rule), test=argv("-C", rule))


def add_at_boot(
    node: Node, backend: str, family: int, table: str, rules: Sequence[Sequence[str]], name: str, description: str
) -> list[Step]:
    argv = partial(_argv, node, backend, family, table)
    commands = [
        f"ExecStart=/bin/sh -c '{shlex.join(argv('-C', r))} 2>/dev/null || {shlex.join(argv('-A', r))}'\n"
        for r in rules
    ]

    def with_commands(text: str) -> str:
        """An earlier repair's rules stay."""
        earlier = re.findall(r"^ExecStart=.*\n", text, re.M)
        return _UNIT.format(description=description, commands="".join(dict.fromkeys((*earlier, *commands))))

    unit = f"podnet-{name}-{program(family, backend)}.service"
    path = "/etc/systemd/system/" + unit
    return [steps.edit_file(node.name, path, with_commands), steps.enable_unit(node.name, unit)]


def add_to_saved(text: str, table: str, lines: Sequence[str], before: str = "COMMIT") -> str:
    """Insert lines in one table of an iptables-restore file, ahead of the first line that starts with `before`."""
    found = re.search(rf"^\*{table}\s*$.*?^(?:\[\d+:\d+\] )?(?={re.escape(before)})", text, re.M | re.S)
    if found is None:
        return text
    # The same line in another table, or behind the rule that drops, lets nothing through.
    missing = [line for line in lines if line not in found[0]]
    offset = text.rfind("\n", 0, found.end()) + 1
    return text[:offset] + "".join(line + newline_of(text) for line in missing) + text[offset:]


def _stopped(node: Node, cluster: Cluster, place: tuple[str, int], net: _tracer.Host | None) -> list[_tracer.Drop]:
    """Every needed packet that reaches this policy, traced or probed."""
    paths = (path for trace in drops.pod_traces(node, cluster, net) for path in trace.paths)
    met = [drop for path in paths if not drops.is_by_policy(path) for drop in path.drops]
    met += [] if net else judge.known_obstacles_on(node, cluster)
    return [drop for drop in met if drops.is_forward_policy(drop) and (drop.backend, drop.family) == place]


def _accept_rules(
    node: Node, cluster: Cluster, place: tuple[str, int], net: _tracer.Host | None, out_links: Sequence[str] | None
) -> list[list[str]]:
    family = place[1]
    wanted = openings.needed(_stopped(node, cluster, place, net), node, cluster, out_links)
    if out_links is not None:
        wanted += [Opening("forward", family, "", cidr, state="translated") for cidr in cluster.pod_cidrs(family)]
    return [["FORWARD", *opening.iptables(), *COMMENT, "-j", "ACCEPT"] for opening in dict.fromkeys(wanted)]


def _way_out(node: Node, cluster: Cluster, family: int, net: _tracer.Host | None, by_docker: bool) -> list[str] | None:
    """The links by which pods may leave, "" being any. None where the operator's allow-list decides."""
    if openings.has_allow_list(node, cluster, family, net) and not (by_docker and net):
        return None
    return [""] if by_docker else openings.exits(node, family)


def _what_is_accepted(ranges: str, ways: Sequence[Sequence[str] | None]) -> str:
    if None in ways:
        return f"only the traffic that {ranges} needs and the allow-list lacks"
    links = " and ".join(dict.fromkeys(link for way in ways for link in way or () if link))
    out = f" to pods and out of {links}" if links else ""
    return f"traffic from {ranges}{out}, and to it from nodes, as replies and through Services,"


def accept_pods(
    node: Node,
    cluster: Cluster,
    places: Sequence[tuple[str, int]],
    net: _tracer.Host | None = None,
    by_docker: bool = False,
) -> Fix:
    """Accept what the cluster needs at the end of FORWARD, where only the policy is left.

    `net` is the node after its next boot, if the policy is not DROP yet.
    """
    found: list[Step] = []
    trial, ways = net or node.net, []
    for backend, family in dict.fromkeys(places):
        ways.append(_way_out(node, cluster, family, net, by_docker))
        rules = _accept_rules(node, cluster, (backend, family), net, ways[-1])
        saved = filtering.saved_rules(node, family)
        if saved and saved.drop_policy:
            lines = ["-A " + " ".join(rule) for rule in rules]
            found.append(steps.edit_file(node.name, saved.path, partial(add_to_saved, table="filter", lines=lines)))
        if not (saved and saved.drop_policy and backend == node.firewall.host_backend(family)):
            found += add_at_boot(
                node, backend, family, "filter", rules, "forward", "Let Kubernetes pod traffic past the FORWARD policy"
            )
        found += [add_now(node, backend, family, "filter", rule) for rule in rules]
        for rule in rules:
            trial = trial.with_iptables(backend, family, "filter", "-A " + " ".join(rule))
    ranges = ", ".join(cidr for family in node.pod_network.families for cidr in cluster.pod_cidrs(family))
    still = [drop for drop in filtering.policy_drops(node, cluster, trial) if (drop.backend, drop.family) in places]
    by_hand = "Accept the cluster's traffic at the end of FORWARD, and make that last."
    if not ranges or still:
        matches = (
            "-s POD_RANGE",
            "-s EACH_NODE -d POD_RANGE",
            "-d POD_RANGE -m conntrack --ctstate RELATED,ESTABLISHED,DNAT",
        )
        examples = [
            f"{program(f, b)} -A FORWARD {match} -j ACCEPT" for b, f in dict.fromkeys(places) for match in matches
        ]
        return manual(by_hand, *examples)
    if not node.system["systemd"]:
        commands = [step.summary for step in found if step.phase == Phase.KERNEL]
        return replace(manual(by_hand, *commands), next_boot=net)
    summary = f"Accept {_what_is_accepted(ranges, ways)} at the end of FORWARD, now and at boot. The policy stays."
    return Fix("automatic", summary, found, next_boot=net)


def clear(
    node: Node, backend: str, is_chain: Callable[[str], bool], is_rule: Callable[[_tracer.Rule], bool], whose: str
) -> list[Step]:
    """Delete chosen chains and rules in one transaction per table. Nobody else's rule is read back in."""
    found = []
    for family in (4, 6):
        for table in node.firewall.tables(backend, family):
            doomed = [name for name, chain in table.chains.items() if chain.hook is None and is_chain(name)]
            kept = (chain for name, chain in table.chains.items() if name not in doomed)
            lines = [
                "-D" + rule.text[2:] for chain in kept for rule in chain.rules if rule.target in doomed or is_rule(rule)
            ]
            lines += [f"{action} {name}" for action in ("-F", "-X") for name in doomed]
            if lines:
                script = "\n".join([f"*{table.name}", *lines, "COMMIT", ""])
                summary = f"clear {whose} from {program(family, backend)}, table {table.name}"
                restore = [node.firewall.iptables(backend, family) + "-restore", "-w", "--noflush"]
                found.append(steps.command(node.name, restore, stdin=script, summary=summary))
    return found
