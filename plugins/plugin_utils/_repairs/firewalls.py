"""Open a firewall for the cluster through its own lasting configuration, and never by a reload."""

import hashlib
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from .._analysis import drops, filtering, openings
from .._analysis.filtering import MARK
from .._analysis.openings import Opening
from .._core import Fix, Phase, Step, manual, steps
from .._model import Cluster, Node
from .._parse.lines import ensure_line, newline_of
from .._tracer import Drop, DropKind, Flow, Host, trace
from . import rules

_TRUSTED_ZONE = "/etc/firewalld/zones/trusted.xml"
_EMPTY_ZONE = '<?xml version="1.0" encoding="utf-8"?>\n<zone target="ACCEPT">\n  <short>Trusted</short>\n</zone>\n'
_NFTABLES_FILES = ("/etc/nftables.conf", "/etc/sysconfig/nftables.conf")
Blocked = Sequence[tuple[Flow, Drop]]


@dataclass
class _Change:
    """`by_hand` is filled when there is no lasting place."""

    through: str
    steps: list[Step] = field(default_factory=list)
    by_hand: list[str] = field(default_factory=list)


def _ufw(node: Node, drop: Drop, wanted: Sequence[Opening]) -> _Change:
    change = _Change("ufw")
    # ufw accepts replies by itself.
    for opening in (opening for opening in wanted if opening.state != "replies"):
        route = ["route"] if opening.hook == "forward" else []
        rule = ["allow", "out"] if opening.hook == "output" else ["allow"]
        if opening.out_link:
            rule += ["out", "on", opening.out_link]
        rule += ["from", opening.source or "any", "to", opening.destination or "any"]
        rule += ["port", str(opening.port), "proto", opening.protocol] if opening.port else []
        first = [] if openings.is_blanket(drop) else ["prepend"]
        add, delete = ["ufw", *route, *first, *rule, "comment", MARK], ["ufw", *route, "delete", *rule]
        change.steps.append(steps.command(node.name, add, undo=delete))
    return change


def _is_trusted(source: str, text: str) -> bool:
    """A rich rule may name the source too, and does not put it in the zone."""
    return f'"{source}"' in re.sub(r"<rule\b.*?</rule>", "", text, flags=re.S)


def _trust(source: str, text: str) -> str:
    text = text or _EMPTY_ZONE
    head, end, tail = text.rpartition("</zone>")
    if _is_trusted(source, text) or not end:
        return text
    return f'{head}  <source address="{source}"/>{newline_of(text)}{end}{tail}'


def trust(node: Node, sources: Iterable[str], only_new: bool = False) -> list[Step]:
    """Add sources to firewalld's trusted zone."""
    found, saved = [], node.snapshot.text(_TRUSTED_ZONE) or ""
    for source in dict.fromkeys(each for each in sources if not (only_new and _is_trusted(each, saved))):
        add, remove, query = (
            ["firewall-cmd", "--zone=trusted", f"--{verb}-source={source}"] for verb in ("add", "remove", "query")
        )
        found.append(steps.edit_file(node.name, _TRUSTED_ZONE, partial(_trust, source)))
        found.append(steps.command(node.name, add, undo=remove, test=query))
    return found


def _firewalld(node: Node, drop: Drop, wanted: Sequence[Opening]) -> _Change:
    return _Change("firewalld's trusted zone", trust(node, (opening.source for opening in wanted if opening.source)))


def _nft_command(drop: Drop, opening: Opening) -> tuple[str, str]:
    """At the end where only the policy is left; otherwise at the head of the chain that holds the rule."""
    rule = f"rule {drop.nft_family} {drop.table} {drop.chain} {opening.nft()} accept"
    comment = f"{MARK} {hashlib.sha256(rule.encode()).hexdigest()[:8]}"
    return f'{"add" if drop.kind == DropKind.POLICY else "insert"} {rule} comment "{comment}"', comment


def _nftables(node: Node, drop: Drop, wanted: Sequence[Opening]) -> _Change:
    change = _Change("nftables.service")
    texts = [node.snapshot.text(path) or "" for path in node.snapshot.paths(*_NFTABLES_FILES, "/etc/nftables*/*")]
    declared = any(
        re.search(rf"table\s+({drop.nft_family}\s+)?{re.escape(drop.table or '')}\b", text) for text in texts
    )
    paths = node.snapshot.paths(*_NFTABLES_FILES) if declared and node.snapshot.is_enabled("nftables.service") else []
    for line, comment in (_nft_command(drop, opening) for opening in wanted):
        if not paths:
            change.by_hand.append(shlex.join(["nft", line]))
            continue
        args = {"chain": [drop.nft_family, drop.table, drop.chain], "comment": comment, "command": line}
        change.steps.append(steps.edit_file(node.name, paths[0], partial(ensure_line, line=line)))
        change.steps.append(Step(node.name, "nft_rule", Phase.KERNEL, f"nft {line}", args, cuts=True))
    return change


def _iptables(node: Node, drop: Drop, wanted: Sequence[Opening]) -> _Change:
    saved = filtering.saved_rules(node, drop.family)
    anchor = drop.rule if drop.kind == DropKind.RULE and drop.rule else f":{drop.chain} DROP"
    change = _Change(saved.path if saved else "")
    backend, table, chain = drop.backend or "", drop.table or "", drop.chain or ""
    for opening in wanted:
        rule = [chain, *opening.iptables(), *rules.COMMENT, "-j", "ACCEPT"]
        live = rules.add_now(node, backend, drop.family, table, rule, drop.position)
        if saved and saved.line_of(anchor):
            before = anchor if drop.position else "COMMIT"
            insert = partial(rules.add_to_saved, table=table, lines=["-A " + " ".join(rule)], before=before)
            change.steps += [steps.edit_file(node.name, saved.path, insert), live]
        else:
            change.by_hand.append(live.summary)
    return change


_BY_OWNER: dict[str | None, Callable[[Node, Drop, Sequence[Opening]], _Change]] = {
    "ufw": _ufw,
    "firewalld": _firewalld,
}


def _with_openings(net: Host, drop: Drop, wanted: Sequence[Opening]) -> Host:
    for opening in wanted:
        if drop.backend == "nftables":
            net = net.with_nft(_nft_command(drop, opening)[0])
        else:
            where = f"-I {drop.chain} 1" if drop.position else f"-A {drop.chain}"
            net = net.with_iptables(
                drop.backend or "", drop.family, drop.table or "", f"{where} {' '.join(opening.iptables())} -j ACCEPT"
            )
    return net


def _with_other_clients(blocked: Blocked, cluster: Cluster) -> Blocked:
    """A probe is one client of its path. A firewall's default is left closed to those outside the cluster."""
    found = list(blocked)
    for drop in {(drops.key(d), d.destination, d.protocol, d.port): d for _, d in blocked}.values():
        for flow in openings.other_clients(drop, cluster):
            if not (flow.enters and openings.is_blanket(drop)):
                met = trace(cluster.network, flow, past_drops=True).drops
                found += [(flow, other) for other in met if drops.key(other) == drops.key(drop)]
    return found


def open_for_cluster(node: Node, cluster: Cluster, blocked: Blocked) -> Fix:
    blocked = _with_other_clients(blocked, cluster)
    changes, net = [], node.net
    for drop in drops.distinct(drop for _, drop in blocked):
        same = [other for _, other in blocked if drops.key(other) == drops.key(drop)]
        is_chosen = openings.has_allow_list(node, cluster, drop.family)
        wanted = openings.needed(same, node, cluster, None if is_chosen else openings.exits(node, drop.family))
        net = _with_openings(net, drop, wanted)
        changes.append(
            _BY_OWNER.get(drop.owner, _nftables if drop.backend == "nftables" else _iptables)(node, drop, wanted)
        )
    network = cluster.network.with_host(net)
    stopping = {(drop.backend, drop.table, drop.chain, drop.rule) for _, drop in blocked}
    flows = dict.fromkeys(flow for flow, _ in blocked)
    left = (drop for flow in flows for drop in trace(network, flow, past_drops=True).drops)
    if any(drop.host == node.name and (drop.backend, drop.table, drop.chain, drop.rule) in stopping for drop in left):
        return manual("Let the pod range and the other nodes past this rule, wherever it is kept.")
    if by_hand := [line for change in changes for line in change.by_hand]:
        return manual(
            "Nothing known keeps this rule. Let the cluster past it now, and do the same wherever it is loaded from.",
            *by_hand,
        )
    through = " and ".join(dict.fromkeys(change.through for change in changes))
    summary = f"Allow what the cluster needs through {through}, now and at boot, with no reload."
    return Fix("opt-in", summary, [step for change in changes for step in change.steps])
