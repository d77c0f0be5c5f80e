"""Add, change and remove the forwarding of one zone. Like the other edits, these are safe on masked text."""

from collections.abc import Iterator, Sequence

from ...module_utils._mask_corefile import OWN_COMMENT
from .._parse.lines import newline_of
from .edits import EditRefused, parse_for_edit, require_no_downgrade, require_unshared, require_writable
from .forward import server_forwards
from .model import Corefile, Directive, Server
from .splices import Splice, apply, removing, replacing
from .zones import ROOT, split_key

_PLUMBING = ("errors", "cache", "bind", "log", "loop", "reload", "loadbalance", "prometheus")


def main_port(corefile: Corefile) -> int:
    ports = [server.port for server in corefile.servers if ROOT in server.zones]
    return 53 if 53 in ports or not ports else ports[0]


def blocks_of(corefile: Corefile, zone: str) -> list[Server]:
    wanted = (zone, main_port(corefile))
    return [
        server for server in corefile.servers if any((k.zone, k.port) == wanted for k in map(split_key, server.keys))
    ]


def _forwarders(corefile: Corefile, zone: str) -> Iterator[tuple[Server, Directive]]:
    """A block of the zone's own takes its queries from every other."""
    port = main_port(corefile)
    for server in blocks_of(corefile, zone) or [server for server in corefile.servers if server.port == port]:
        yield from ((server, d) for d, forward in server_forwards(server) if forward.zone == zone and forward.in_effect)


def forwarder(corefile: Corefile, zone: str) -> Directive | None:
    return next((directive for _, directive in _forwarders(corefile, zone)), None)


def own_zones(corefile: Corefile) -> list[str]:
    """Those whose block bears the comment that `block` writes."""
    marked = (s for s in corefile.servers if s.opener and s.opener.source_line.endswith(OWN_COMMENT))
    return [server.zones[0] for server in marked if len(server.zones) == 1]


def block(zone: str, targets: Sequence[str], beside: Corefile, marked: bool = False) -> str:
    """It listens where the root zone's block does."""
    require_writable(targets)
    roots = blocks_of(beside, ROOT)
    binds = [" ".join(["bind", *directive.args]) for server in roots[:1] for directive in server.named("bind")]
    lines = ["errors", "cache 30", *binds, " ".join(["forward", ROOT, *targets])]
    head = f"{zone}:{main_port(beside)} {{{' ' + OWN_COMMENT if marked else ''}\n"
    return head + "".join(f"    {line}\n" for line in lines) + "}\n"


def append(text: str, new_block: str) -> str:
    newline = newline_of(text)
    return text + (newline if text and not text.endswith("\n") else "") + new_block.replace("\n", newline)


def _only_its_own(corefile: Corefile, zone: str) -> tuple[Server, Directive]:
    server, directive = next(_forwarders(corefile, zone), (None, None))
    if server is None or directive is None:
        raise EditRefused(f"The forward for {zone} is spread over several files.")
    if server.zones != (zone,) and split_key(directive.args[0]).zone != zone:
        raise EditRefused(f"The block on line {server.line} serves other zones too.")
    return server, directive


def retarget(text: str, zone: str, targets: Sequence[str], *, fragment: bool = False) -> str:
    require_writable(targets)
    corefile = parse_for_edit(text, fragment)
    server, directive = _only_its_own(corefile, zone)
    require_unshared(directive, server, corefile)
    require_no_downgrade(directive, targets)
    _, source, *old = directive.words
    if not old:
        return apply(text, [Splice(source.end, source.end, " " + " ".join(targets))])
    return apply(text, [replacing(old[0], old[-1], " ".join(targets))])


def remove(text: str, zone: str, *, fragment: bool = False) -> str:
    """The zone's block goes too, unless it holds records or rules of its own."""
    corefile = parse_for_edit(text, fragment)
    server, directive = _only_its_own(corefile, zone)
    require_no_downgrade(directive, ["127.0.0.1"])
    if server.zones != (zone,):
        require_unshared(directive, server, corefile)
        return apply(text, [removing(directive)])
    if others := [each.name for each in server.directives if each is not directive and each.name not in _PLUMBING]:
        raise EditRefused(f"The block on line {server.line} does more than forward: it has `{others[0]}`.")
    if server.closer is None or server.closer.imported_through:
        raise EditRefused(f"The block on line {server.line} has no '}}' of its own.")
    return apply(text, [replacing(server.key_tokens[0], server.closer, "")])
