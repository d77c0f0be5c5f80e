"""A node under a firewall that is not loaded yet. The cluster's own rules stay, since their writers put them back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .. import _cnis, _tracer
from .._core import LeftOut, Unavailable
from .._core.connections import FirewallFile
from .._model import Node
from .._parse.lines import Line
from . import boot, filtering, managed_firewalls

_FLUSH = re.compile(r"\bflush\s+ruleset\b[^;\n]*")
_TABLE = re.compile(r"^(?:(?:add|create) )?table\s+(?:(ip6?|inet|bridge|netdev|arp)\s+)?([\w./-]+)", re.M)
_RULE = re.compile(r"(?:\[\d+:\d+\] )?-[AI] (\S+) ")
_APPENDED = re.compile(_cnis.any_of(("CNI-", *(profile.chains for profile in _cnis.PROFILES if profile.appends_rules))))


@dataclass(frozen=True)
class Prospect:
    file: FirewallFile
    net: _tracer.Host
    is_trial: bool = False

    def line_of(self, drop: _tracer.Drop) -> Line | None:
        """The first line that says the same, from its chain's heading on."""
        if drop.rule:
            wanted = re.escape(" ".join(drop.rule.split()))
        else:
            wanted = r"policy drop" if drop.backend == "nftables" else rf"{re.escape(drop.chain or '')} DROP"
        lines = self.file.lines
        heading = re.compile(rf"chain (\S+ )*{re.escape(drop.chain or '')}\b")
        start = next((index for index, line in enumerate(lines) if heading.search(line.text)), 0)
        return next((line for line in lines[start:] if re.search(wanted, " ".join(line.text.split()))), None)


def _with_nft(net: _tracer.Host, text: str) -> _tracer.Host:
    declared = {(family or "ip", name) for family, name in _TABLE.findall(text)}
    shared = {(table.nft_family, table.name) for table in net.tables if table.backend == "nft"}
    loaded = {(table.nft_family, table.name) for table in net.tables if table.backend == "nftables"}
    fresh = "".join(f"delete table {family} {name}\n" for family, name in sorted(declared & loaded - shared))
    return net.with_nft(fresh + _FLUSH.sub("", text))


def _is_clusters(chain: str | None) -> bool:
    return filtering.writer_of(chain or "") is not None


def _clusters_lines(table: _tracer.Table | None) -> Iterator[str]:
    chains = list(table.chains.values()) if table else []
    yield from (f":{chain.name} -" for chain in chains if _is_clusters(chain.name))
    for chain in chains:
        if _is_clusters(chain.name):
            yield from (rule.text for rule in chain.rules)
        elif chain.hook:
            own = [
                rule
                for rule in chain.rules
                if _is_clusters(rule.target) or (rule.comment or "").startswith(_cnis.RULE_COMMENTS)
            ]
            last = [rule for rule in own if _APPENDED.match(rule.target or "")]
            yield from ("-I" + rule.text[2:] for rule in reversed(own) if rule not in last)
            yield from (rule.text for rule in last)


def _with_iptables(node: Node, net: _tracer.Host, family: int, text: str) -> _tracer.Host:
    backend, table = node.firewall.host_backend(family) or "nft", ""
    lines: list[str] = []
    for line in text.splitlines():
        table = line[1:].strip() if line.startswith("*") else table
        rule = _RULE.match(line)
        if line.strip() == "COMMIT":
            lines += _clusters_lines(node.firewall.table(backend, family, table))
        # A file that was saved from a running node holds an old copy of the cluster's rules.
        if not (rule and (_is_clusters(rule[1]) or _is_clusters(_tracer.Rule(line, 0).target))):
            lines.append(line)
    return net.with_saved_rules(backend, family, "\n".join(lines))


def _family(file: FirewallFile) -> int:
    is_six = re.search(r"(v6|ip6tables[^/]*)$", str(file)) or re.search(r" -[sd] \S*:|icmpv6|ipv6-icmp", file.text)
    return 6 if is_six else 4


def _prospect(node: Node, file: FirewallFile, family: int | None = None, is_trial: bool = False) -> Prospect:
    if file.is_iptables:
        net = _with_iptables(node, node.net, family or _family(file), file.text)
    else:
        net = _with_nft(node.net, file.text)
    if problems := [why for gap in net.ruleset.gaps if gap not in node.net.ruleset.gaps for why in gap[1:]]:
        raise (Unavailable if is_trial else LeftOut)(f"{file} cannot be judged: {problems[0]}.")
    return Prospect(file, net, is_trial)


def tried(node: Node, file: FirewallFile) -> Prospect:
    return _prospect(node, file, is_trial=True)


def at_boot(node: Node) -> Iterator[Prospect]:
    section = node.snapshot.sections.get("boot_firewall", {})
    if section.get("lines"):
        yield _prospect(node, FirewallFile.parse(section["lines"]))
    for family in node.pod_network.families:
        if saved := filtering.saved_rules(node, family):
            file = FirewallFile(tuple(managed_firewalls.saved_lines(saved.path, saved.text)))
            yield from [_prospect(node, file, family)] if file.is_iptables else []
    if "error" in section:
        raise LeftOut(section["error"])
    # While these two run, their files are what is loaded.
    loaded = {name for table in node.net.tables for name in (table.name, *table.chains)}
    if node.snapshot.is_enabled("ufw.service") and boot.ufw_enabled(node) and "ufw-user-input" not in loaded:
        yield _prospect(node, managed_firewalls.ufw(node), 4)
    if node.snapshot.is_enabled("firewalld.service") and loaded.isdisjoint(("firewalld", "INPUT_direct")):
        yield _prospect(node, managed_firewalls.firewalld(node))
