"""A parsed Corefile."""

from __future__ import annotations

from dataclasses import dataclass, field

from .lexer import Token, is_known
from .zones import ROOT, is_reverse, split_key, zone_of


@dataclass(frozen=True)
class Problem:
    """A reason why CoreDNS would refuse to start. It is `certain` unless something unseen could make it valid."""

    path: str
    line: int
    text: str
    message: str
    certain: bool = True

    @classmethod
    def at(cls, token: Token, message: str, certain: bool = True) -> Problem:
        return cls(token.path, token.line, token.source_line, message, certain)


@dataclass(frozen=True)
class Directive:
    """A plugin's line in a server block, or an option's line in a plugin's block."""

    name: str
    args: tuple[str, ...]
    block: tuple[Directive, ...]
    path: str
    line: int
    words: tuple[Token, ...] = field(repr=False)
    opener: Token | None = field(repr=False)
    closer: Token | None = field(repr=False)

    def options(self, name: str) -> list[Directive]:
        return [option for option in self.block if option.name == name]


@dataclass(frozen=True)
class Server:
    keys: tuple[str, ...]
    directives: tuple[Directive, ...]
    line: int
    key_tokens: tuple[Token, ...] = field(repr=False)
    opener: Token | None = field(repr=False)
    closer: Token | None = field(repr=False)
    has_unread_import: bool

    @property
    def zones(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(zone_of(key) for key in self.keys))

    @property
    def port(self) -> int:
        """The port of the root zone's key if there is one, else of the first key."""
        keys = [split_key(key) for key in self.keys]
        return min(keys, key=lambda key: (key.zone != ROOT, key.zone == ROOT and key.port != 53)).port

    def named(self, *names: str) -> list[Directive]:
        return [directive for directive in self.directives if directive.name in names]


@dataclass(frozen=True)
class Corefile:
    servers: tuple[Server, ...]
    unread_imports: tuple[str, ...]
    parse_problems: tuple[Problem, ...]
    well_formed: bool  # False when reading stopped early; `servers` then holds what came before


def cluster_zones(corefile: Corefile) -> tuple[str, ...]:
    """The forward zones that the kubernetes plugin serves."""
    zones = [
        zone_of(name)
        for server in corefile.servers
        for directive in server.named("kubernetes")
        for name in directive.args or server.keys
        if is_known(name)
    ]
    return tuple(dict.fromkeys(zone for zone in zones if not is_reverse(zone)))
