"""Links, routes and packet filters, read in ways that create no table and load no module."""

from __future__ import annotations

import json
import os
import re
import socket
import struct
from functools import partial
from itertools import islice
from typing import Any, Callable

from .. import _ipsets, _netlink, _rtnetlink
from .._format import Modules
from .._mask import keep_matches, mask_payloads, mask_xml
from .._run import run, which
from . import kernel
from .reader import TABLE_LIMIT, Reader

SAVED_RULES = {
    4: ("/etc/iptables/rules.v4", "/etc/sysconfig/iptables", "/etc/iptables/iptables.rules"),
    6: ("/etc/iptables/rules.v6", "/etc/sysconfig/ip6tables", "/etc/iptables/ip6tables.rules"),
}
_IPTABLES_TABLES = ("filter", "nat", "mangle", "raw", "security")
_NFT_GET_TABLE, _NFT_GET_RULE = 10 << 8 | 1, 10 << 8 | 7
_NFT_FAMILIES = {1: "inet", 2: "ip", 3: "arp", 5: "netdev", 7: "bridge", 10: "ip6"}
_NFT_NAMES = {4: "ip", 6: "ip6"}
# nft needs over 3 KB for each rule that it lists, three times what iptables-save does.
MANY_RULES = 10_000
# A rule runs to a # that is outside quotes and starts a word.
_SAVED_LINE = r'\s*(\*\w+|COMMIT|[-:\[](?:[^"#]+|(?<=\S)#|"(?:[^"\\]|\\.)*")*)'
_NFTABLES_LINE = r'\s*(table(\s+[\w./-]+){1,2}(\s*\{)?|(add|insert) rule [^#]*"podnet-doctor[^"]*"|[{}])'
_IP_COMMANDS = {
    "addresses": "ip -j -d addr show",
    "routes4": "ip -j -4 route show table all",
    "routes6": "ip -j -6 route show table all",
    "rules4": "ip -j -4 rule show",
    "rules6": "ip -j -6 rule show",
    "neighbours": "ip -j neigh show nud permanent",
    "fdb": "bridge -j fdb show",
}
_OVER_NETLINK: dict[str, Callable[[], list[_rtnetlink.Record]]] = {
    "addresses": _rtnetlink.links,
    "routes4": partial(_rtnetlink.routes, socket.AF_INET),
    "routes6": partial(_rtnetlink.routes, socket.AF_INET6),
    "rules4": partial(_rtnetlink.rules, socket.AF_INET),
    "rules6": partial(_rtnetlink.rules, socket.AF_INET6),
    "neighbours": _rtnetlink.permanent_neighbours,
    "fdb": _rtnetlink.tunnel_entries,
}
_NFT_BY_ITS_LINK = "iptables (nf_tables), going by its link to xtables-nft-multi\n"


def _program(family: int) -> str:
    return "iptables" if family == 4 else "ip6tables"


def _is_nft_variant(program: str) -> bool:
    """Told without running it, since even its -V makes the kernel load nfnetlink."""
    return os.path.basename(os.path.realpath(program)) == "xtables-nft-multi"


def iptables_tools(bundled_dirs: list[str]) -> dict[str, str]:
    """The program for each backend and family, as `nft4`, `legacy6` and so on."""
    tools = {}
    for family in (4, 6):
        for backend, mark in (("legacy", "(legacy)"), ("nft", "(nf_tables)")):
            path = which(f"{_program(family)}-{backend}", bundled_dirs)
            plain = None if path else which(_program(family))
            if plain:
                version = _NFT_BY_ITS_LINK if _is_nft_variant(plain) else run([plain, "-V"], timeout=3).out
                # Releases before 1.8 name no backend, and have only the legacy one.
                path = plain if mark in version or (backend == "legacy" and version and "(" not in version) else None
            if path:
                tools[f"{backend}{family}"] = path
    return tools


def _nft_tables(modules: Modules) -> list[tuple[str, str]] | None:
    """(family, name) of each table, or None if the kernel would not say."""
    if not kernel.is_present(modules, "nf_tables"):
        return []
    try:
        return [
            (_NFT_FAMILIES.get(family, ""), _netlink.text(_netlink.attributes(body)[1]))
            for family, body in _netlink.ask(_NFT_GET_TABLE)
        ]
    except OSError:
        return None


def _has_many_rules() -> bool:
    try:
        return next(islice(_netlink.ask(_NFT_GET_RULE), MANY_RULES, None), None) is not None
    except OSError:
        return False


def _has_legacy_tables(reader: Reader, family: int) -> bool:
    """Only root may read the list, and being refused must not pass for having no rules."""
    try:
        return bool(reader.read(f"/proc/net/{'ip' if family == 4 else 'ip6'}_tables_names")[0].strip())
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def _is_sound(name: str, output: str | None) -> bool:
    """On some kernels `ip -d` prints stray words, or nothing at all."""
    if output is None or name == "ipset":
        return output is not None
    try:
        return bool(json.loads(output.strip() or "[]")) or name != "addresses"
    except ValueError:
        return False


def _run_or_ask_kernel(reader: Reader, name: str, argv: list[str]) -> None:
    reader.command(name, argv, mask=mask_payloads)
    if (name in _OVER_NETLINK or name == "ipset") and not _is_sound(name, reader.commands[name].get("out")):
        try:
            output = "\n".join(_ipsets.save()) if name == "ipset" else json.dumps(_OVER_NETLINK[name]())
        except (OSError, LookupError, ValueError, struct.error):
            return  # what the program said stands
        reader.commands[name] = {"out": output, "from": "netlink"}


def jobs(reader: Reader, modules: Modules, tools: dict[str, str], bundled_dirs: list[str]) -> list[Callable[[], Any]]:
    """Commands to run side by side. What is known to be empty is recorded as such without running anything."""
    commands = {name: line.split() for name, line in _IP_COMMANDS.items()}
    tables = _nft_tables(modules)
    for family in (4, 6):
        in_use = {
            "legacy": _has_legacy_tables(reader, family),
            "nft": tables is None or any((_NFT_NAMES[family], t) in tables for t in _IPTABLES_TABLES),
        }
        for backend, used in in_use.items():
            name = f"{_program(family)}-{backend}"
            if used:
                commands[name + "-save"] = [tools.get(f"{backend}{family}", name) + "-save", "-c"]
            else:
                reader.commands[name + "-save"] = {"out": ""}
        plain = which(_program(family))
        if plain and _is_nft_variant(plain) and not kernel.is_present(modules, "nf_tables"):
            reader.commands[_program(family) + " -V"] = {"out": _NFT_BY_ITS_LINK}
        elif plain:
            commands[_program(family) + " -V"] = [_program(family), "-V"]

    nft = which("nft", bundled_dirs)
    native = [(f, name) for f, name in tables or () if f not in _NFT_NAMES.values() or name not in _IPTABLES_TABLES]
    # iptables' tables are listed too, to find chains in them that iptables cannot show.
    if tables is None or (tables and nft and not _has_many_rules()):
        commands["nft"] = [nft or "nft", "-a", "list", "ruleset"]
    elif native:
        is_plain = all(re.fullmatch(r"[\w./-]+", name) for _, name in native)
        listing = "; ".join(f"list table {f} {name}" for f, name in native) if is_plain else "list ruleset"
        commands["nft"] = [nft or "nft", "-a", listing]
    else:
        reader.commands["nft"] = {"out": ""}
    if kernel.is_present(modules, "ip_set"):
        commands["ipset"] = [which("ipset", bundled_dirs) or "ipset", "save"]
    else:
        reader.commands["ipset"] = {"out": ""}
    return [partial(_run_or_ask_kernel, reader, name, argv) for name, argv in commands.items()]


def mask_saved_rules(text: str) -> str:
    return mask_payloads(keep_matches(text, _SAVED_LINE))


def files(reader: Reader) -> None:
    reader.record("/proc/net/ip_vs", limit=TABLE_LIMIT)
    for paths in SAVED_RULES.values():
        reader.record_all(paths, mask_saved_rules, TABLE_LIMIT)
    reader.record_all(
        ["/etc/ufw/ufw.conf", "/etc/default/ufw"],
        lambda text: keep_matches(text, r"(ENABLED|IPV6|DEFAULT_\w+)=[\"']?\w*[\"']?"),
    )
    reader.record_all(["/var/lib/dpkg/alternatives/ip*tables", "/var/lib/alternatives/ip*tables"])
    reader.record_all(
        ["/etc/nftables.conf", "/etc/sysconfig/nftables.conf", "/etc/nftables*/*"],
        lambda text: keep_matches(text, _NFTABLES_LINE),
        TABLE_LIMIT,
    )
    reader.record("/etc/firewalld/zones/trusted.xml", mask_xml)
