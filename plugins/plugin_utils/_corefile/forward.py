"""Where a Corefile sends the queries that it does not answer itself."""

import ipaddress
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ...module_utils._mask import MASK
from .lexer import is_known
from .model import Corefile, Directive, Server
from .zones import DEFAULT_PORTS, ROOT, covers, zone_of

FORWARDERS = ("forward", "proxy")

_SCHEME = re.compile(r"([a-z0-9]+)://")
_HOST_AND_PORT = re.compile(r"\[([^\]]*)\](?::(.*))?|([^:]*):([^:]*)")
# A relative path looks like a host name, so only tell-tale names count as files.
_FILE = re.compile(r"\.\.?|/.*|[^0-9:][^:/]*/[^:]*|[^:]*\.(conf|cfg|txt)|resolv[._-][^:]*")


@dataclass(frozen=True)
class Target:
    text: str
    kind: Literal["address", "file", "name", "unknown"]
    scheme: str
    address: str | None  # the IP address, for kind "address" only
    port: int

    @property
    def is_encrypted(self) -> bool:
        return self.scheme in ("tls", "https", "https3", "quic")


@dataclass(frozen=True)
class Forward:
    zone: str
    is_root: bool
    in_effect: bool
    targets: tuple[Target, ...]
    path: str
    line: int
    text: str
    server_port: int


def parse_target(text: str) -> Target:
    prefix = _SCHEME.match(text)
    scheme, rest = (prefix[1], text[prefix.end() :]) if prefix else ("dns", text)
    default_port = DEFAULT_PORTS.get(scheme, 53)
    # After "%" comes an interface, or for TLS the server's name, which is masked.
    rest = re.sub(rf"%{MASK}+", "", rest)
    if not is_known(rest):
        return Target(text, "unknown", scheme, None, default_port)
    if _FILE.fullmatch(rest) and (not prefix or rest.startswith("/")):
        return Target(text, "file", scheme, None, default_port)
    split = _HOST_AND_PORT.fullmatch(rest)
    host, port = (split[1] or split[3] or "", split[2] or split[4]) if split else (rest, None)
    if port and not re.fullmatch(r"[0-9]{1,5}", port):
        return Target(text, "unknown", scheme, None, default_port)
    number = int(port) if port else default_port
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return Target(text, "name", scheme, None, number)
    return Target(text, "address", scheme, str(address), number)


def forwards(corefile: Corefile) -> list[Forward]:
    """Every `forward` and `proxy` in written order, once for each of its server's zones that it takes queries from."""
    return [forward for server in corefile.servers for _, forward in server_forwards(server)]


def server_forwards(server: Server) -> Iterator[tuple[Directive, Forward]]:
    directives = [directive for directive in server.named(*FORWARDERS) if directive.args]
    server_zones, port = server.zones, server.port
    for directive in directives:
        source = zone_of(directive.args[0])
        zones = [zone if covers(source, zone) else source for zone in server_zones if _overlap(source, zone)]
        for zone in dict.fromkeys(zones or [source]):
            forward = Forward(
                zone=zone,
                is_root=zone == ROOT,
                in_effect=bool(zones) and not _is_shadowed(directive, zone, directives),
                targets=tuple(parse_target(target) for target in directive.args[1:]),
                path=directive.path,
                line=directive.line,
                text=directive.words[0].source_line,
                server_port=port,
            )
            yield directive, forward


def takes_all_of(directive: Directive, zone: str) -> bool:
    """Whether no query for the zone gets past this directive to a later one."""
    if not directive.args or not covers(zone_of(directive.args[0]), zone):
        return False
    if directive.options("next") or directive.options("next_on_nodata"):
        return False
    exceptions = [name for option in directive.options("except") for name in option.args]
    return all(is_known(name) and not _overlap(zone_of(name), zone) for name in exceptions)


def _overlap(one: str, other: str) -> bool:
    return covers(one, other) or covers(other, one)


def _is_shadowed(directive: Directive, zone: str, directives: list[Directive]) -> bool:
    # The first `forward` that matches wins. `proxy` runs after them all, and picks the longest match.
    if directive.name == "proxy" and any(other.name == "forward" and takes_all_of(other, zone) for other in directives):
        return True
    for earlier in directives:
        if earlier is directive:
            break
        is_rival = earlier.name == directive.name and (earlier.name == "forward" or zone_of(earlier.args[0]) == zone)
        if is_rival and takes_all_of(earlier, zone):
            return True
    return False
