"""Edits to a Corefile's text. They only insert new text and delete old, so they are safe on masked text."""

import re
from collections import defaultdict
from collections.abc import Sequence

from .._parse.lines import append_line, newline_of
from .forward import FORWARDERS, parse_target, server_forwards
from .lexer import tokenize
from .migrations import mend_directive, mend_option
from .model import Corefile, Directive, Server
from .parser import parse, parse_fragment
from .splices import Splice, apply, line_start, replacing
from .versions import MAX_TARGETS, OPTIONS, PLUGINS, Version
from .zones import ROOT, split_key

_BARE_TARGET = re.compile(r"[\w.:/%\[\]-]+", re.ASCII)


class EditRefused(Exception):
    """The edit would be unsafe; the message says why."""


def parse_for_edit(text: str, fragment: bool) -> Corefile:
    corefile = parse_fragment(text) if fragment else parse(text)
    if not corefile.well_formed:
        problem = corefile.parse_problems[-1]
        raise EditRefused(f"The Corefile does not parse. Line {problem.line}: {problem.message}")
    return corefile


def migrate(text: str, version: Version | None) -> str:
    """Mend what this release does not know in a Corefile or an imported fragment, where that is safe."""
    fragment = parse_fragment(text)
    corefile = fragment if _has_plugins_at_top(fragment) else parse(text)
    if not corefile.well_formed:
        return text
    # A snippet's line is seen once for each import, and is changed only if all of them agree.
    mends: defaultdict[int, set[tuple[Splice, ...]]] = defaultdict(set)
    for server in corefile.servers:
        for directive in server.directives:
            mends[directive.words[0].start].add(tuple(mend_directive(directive, server, version)))
            for option in directive.block:
                mends[option.words[0].start].add(tuple(mend_option(directive, option, version)))
    return apply(text, {splice for choices in mends.values() if len(choices) == 1 for splice in choices.pop()})


def set_forward(text: str, targets: Sequence[str], *, fragment: bool = False) -> str:
    """Point the root zone's `forward` at these targets. A `fragment` is a file that the root block imports."""
    require_writable(targets)
    corefile = parse_for_edit(text, fragment)
    server = _root_server(corefile)
    directive = next((d for d, forward in server_forwards(server) if forward.is_root and forward.in_effect), None)
    if directive is None:
        return _with_forward(text, server, targets)
    if directive.args[1:] == tuple(targets):
        return text
    require_unshared(directive, server, corefile)
    require_no_downgrade(directive, targets)
    _, source, *old = directive.words
    if not old:
        return apply(text, [Splice(source.end, source.end, " " + " ".join(targets))])
    gap = text[old[0].end : old[1].start] if len(old) > 1 else ""
    return apply(text, [replacing(old[0], old[-1], (gap or " ").join(targets))])


def _has_plugins_at_top(fragment: Corefile) -> bool:
    """Tell a fragment from a Corefile, in which a zone such as `local` may share a plugin's name."""
    for directive in fragment.servers[0].directives:
        inner_plugins = {line.name for line in directive.block if line.name in PLUGINS} - {"reload", "tls", "transfer"}
        if directive.name in PLUGINS and not inner_plugins - OPTIONS.get(directive.name, {}).keys():
            return True
    return False


def require_writable(targets: Sequence[str]) -> None:
    if not 1 <= len(targets) <= MAX_TARGETS:
        raise EditRefused(f"forward takes 1 to {MAX_TARGETS} targets, not {len(targets)}.")
    for target in targets:
        if not _BARE_TARGET.fullmatch(target) or parse_target(target).kind == "unknown":
            raise EditRefused(f"{target!r} is not an address, a host name or a file.")


def _root_server(corefile: Corefile) -> Server:
    roots = [server for server in corefile.servers if ROOT in server.zones]
    plain = [server for server in roots if any(split_key(key).scheme == "dns" for key in server.keys)]
    candidates = [server for server in plain if server.port == 53] or plain or roots
    if not candidates:
        raise EditRefused("The Corefile has no server block for the root zone.")
    if len(candidates) > 1:
        lines = ", ".join(str(server.line) for server in candidates)
        raise EditRefused(f"Several server blocks serve the root zone (lines {lines}); edit the right one by hand.")
    return candidates[0]


def require_unshared(directive: Directive, root: Server, corefile: Corefile) -> None:
    for server in corefile.servers:
        if server is not root and any(d.words[0].start == directive.words[0].start for d in server.directives):
            raise EditRefused(f"The forward on line {directive.line} is in a snippet that {server.keys[0]} uses too.")


def require_no_downgrade(directive: Directive, targets: Sequence[str]) -> None:
    if all(parse_target(target).is_encrypted for target in targets):
        return
    for old in map(parse_target, directive.args[1:]):
        if old.is_encrypted:
            raise EditRefused(f"Line {directive.line} forwards over TLS; plain targets would downgrade it.")
        if old.kind == "unknown" and not old.text[:1].isdigit():
            raise EditRefused(f"A target on line {directive.line} is hidden or set by a variable, and may use TLS.")


def _with_forward(text: str, server: Server, targets: Sequence[str]) -> str:
    """A new last line for the block, so that narrower forwards still match first."""
    for directive in server.named(*FORWARDERS):
        if not directive.args or parse_target(directive.args[0]).kind in ("address", "file", "unknown"):
            raise EditRefused(f"Cannot tell which zone line {directive.line} forwards.")
    line = " ".join(["forward", ROOT, *targets])
    newline = newline_of(text)
    own = [directive.words[0] for directive in server.directives if not directive.words[0].imported_through]
    indents = [text[line_start(text, token.start) : token.start] for token in own]
    indent = next((blank for blank in reversed(indents) if not blank.strip()), "    " if server.closer else "")
    if server.closer is None:
        if server.opener:
            raise EditRefused(f"The block on line {server.line} has no '}}' of its own.")
        # Behind an unclosed quote, the new line would become part of the quoted word.
        if tokenize(text + "\nforward", "")[-1].start <= len(text):
            raise EditRefused("The Corefile ends inside a quoted word.")
        return append_line(text, indent + line)
    if server.closer.imported_through:
        raise EditRefused("The root zone's server block comes from a snippet.")
    start = line_start(text, server.closer.start)
    if text[start : server.closer.start].strip():
        return apply(text, [Splice(server.closer.start, server.closer.start, newline + indent + line + newline)])
    return apply(text, [Splice(start, start, indent + line + newline)])
