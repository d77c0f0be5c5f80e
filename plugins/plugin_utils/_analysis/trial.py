"""Carry steps and printed commands out on the model of a host. What the tracer does not model changes nothing."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from ...module_utils._orders import Args
from .._model import BACKENDS, Node
from .._parse import sysctl
from .._tracer import Host, family_of

_IPTABLES = re.compile(r"ip(6?)tables(?:-(legacy|nft))?(-restore)?")
_PLACEHOLDER = re.compile(r" -[sd] [A-Z_]+ ")
_BRIDGE_KEYS = ("net/bridge/bridge-nf-call-iptables", "net/bridge/bridge-nf-call-ip6tables")


def _after(words: Sequence[str], name: str, default: str = "") -> str:
    return words[words.index(name) + 1] if name in words[:-1] else default


def _restore(net: Host, backend: str, family: int, script: str) -> Host:
    """A chain can be deleted only when nothing jumps to it, so what it holds no longer matters."""
    lines, table = script.splitlines(), "filter"
    deleted = {line[3:] for line in lines if line.startswith("-X ")}
    for line in lines:
        if line.startswith("*"):
            table = line[1:]
        elif line.startswith("-") and not (line.startswith(("-F ", "-X ")) and line[3:] in deleted):
            net = net.with_iptables(backend, family, table, line)
    return net


def _iptables(net: Host, backend: str, family: int, words: Sequence[str]) -> Host:
    start = next((index for index, word in enumerate(words) if word in ("-A", "-I", "-D", "-P", "-F", "-N")), None)
    if start is None:
        return net
    command = " ".join(json.dumps(word) if " " in word else word for word in words[start:])
    return net.with_iptables(backend, family, _after(words, "-t", "filter"), command)


def _backend_holding(net: Host, family: int, chain: str) -> str | None:
    tables = (table for table in net.tables if table.backend in BACKENDS and table.family == family)
    return next((table.backend for table in tables if chain in table.chains), None)


def _ufw(net: Host, words: Sequence[str]) -> Host:
    if "allow" not in words:
        return net
    ends = {flag: _after(words, name, "any") for flag, name in (("-s", "from"), ("-d", "to"))}
    family = 6 if any(":" in end for end in ends.values()) else 4
    hook = "forward" if "route" in words else "output" if _after(words, "allow") == "out" else "input"
    chain = f"ufw{'6' if family == 6 else ''}-user-{hook}"
    parts = {**ends, "-o": _after(words, "on"), "-p": _after(words, "proto"), "--dport": _after(words, "port")}
    match = " ".join(f"{flag} {value}" for flag, value in parts.items() if value not in ("", "any"))
    action = "-I" if "prepend" in words else "-A"
    backend = _backend_holding(net, family, chain) or "nft"
    return net.with_iptables(backend, family, "filter", f"{action} {chain} {match} -j ACCEPT")


def _trust(net: Host, source: str) -> Host:
    """firewalld's trusted zone accepts all that a source sends, to the host or through it."""
    family = family_of(source)
    for table in (table for table in net.tables if table.name == "firewalld" and table.nft_family == "inet"):
        for chain in (c for c in table.chains.values() if c.hook in ("input", "forward") and c.type == "filter"):
            net = net.with_nft(
                f"insert rule inet firewalld {chain.name} ip{'6' if family == 6 else ''} saddr {source} accept"
            )
    for name in ("INPUT", "FORWARD"):
        if backend := _backend_holding(net, family, name + "_direct"):
            net = net.with_iptables(backend, family, "filter", f"-I {name}_direct -s {source} -j ACCEPT")
    return net


def _ip(net: Host, words: Sequence[str]) -> Host:
    words = [word for word in words if word not in ("-4", "-6")]
    if words[:2] == ["link", "delete"]:
        return net.without_link(words[-1])
    if words[:2] == ["route", "replace"] and "via" in words:
        return net.with_route(words[2], _after(words, "via"), _after(words, "dev"), int(_after(words, "metric", "0")))
    return net


def after_settings(net: Host, settings: Mapping[str, str]) -> Host:
    for key, value in settings.items():
        net = net.with_sysctl(key, value)
    return net


def _assigned(words: Iterable[str]) -> dict[str, str]:
    return {each.key: each.value for word in words for each in sysctl.parse("", word) if each.value is not None}


def _command(node: Node, net: Host, argv: Sequence[str], stdin: str = "") -> Host:
    name, words = posixpath.basename(argv[0]), argv[1:]
    if tool := _IPTABLES.fullmatch(name):
        family = 6 if tool[1] else 4
        backend = tool[2] or node.firewall.host_backend(family) or "nft"
        return _restore(net, backend, family, stdin) if tool[3] else _iptables(net, backend, family, words)
    if name == "nft":
        return net.with_nft(" ".join(words))
    if name == "ufw":
        return _ufw(net, words)
    if name == "firewall-cmd" and "--zone=trusted" in words and words[-1].startswith("--add-source="):
        return _trust(net, words[-1].partition("=")[2])
    if name == "ip":
        return _ip(net, words)
    if name == "sysctl" or (name == "echo" and "/sysctl.d/" in _after(words, ">")):
        return after_settings(net, _assigned(words))
    if name == "modprobe" and list(words) == ["br_netfilter"]:
        # The module brings its settings, and they start at 1.
        return after_settings(net, {key: "1" for key in _BRIDGE_KEYS if key not in net.sysctls})
    return net


def after_step(node: Node, net: Host, kind: str, args: Args) -> Host:
    """Takes a step as a plan stores it. Returns `net` itself if the step touches no rule, route or setting."""
    if kind == "sysctl":
        return net.with_sysctl(args["key"], args["value"])
    if kind == "nft_rule":
        return net.with_nft(args["command"])
    return _command(node, net, args["argv"], args.get("stdin", "")) if kind == "command" else net


def after_printed(node: Node, net: Host, line: str) -> Host:
    if _PLACEHOLDER.search(line):
        return net
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # a sentence with an apostrophe
        return net
    for is_operator, argv in groupby(words, lambda word: word in (";", "&&", "||", "|")):
        net = net if is_operator else _command(node, net, list(argv))
    return net
