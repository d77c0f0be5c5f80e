"""Check server keys: malformed zones, and zones served twice on one address."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .forward import parse_target
from .lexer import Token, is_known
from .model import Problem, Server
from .versions import PLUGINS, Version
from .zones import Key, split_key


@dataclass(frozen=True)
class _Listener:
    key: Key
    token: Token
    addresses: frozenset[str]  # empty for all of them
    is_fully_known: bool

    def collides_with(self, other: _Listener) -> bool:
        return not self.addresses or not other.addresses or bool(self.addresses & other.addresses)

    def is_surely_same(self, other: _Listener) -> bool:
        # The -dns.port flag moves a key that has no port, and some releases tell upper case from lower.
        spellings = {(each.key.name.removesuffix("."), each.key.written_port) for each in (self, other)}
        return self.is_fully_known and other.is_fully_known and len(spellings) == 1


def key_problems(servers: Sequence[Server], version: Version | None) -> Iterator[Problem]:
    taken: dict[tuple[str, str, int], list[_Listener]] = {}
    for server in servers:
        if escaped := next((token for token in server.key_tokens if token.text.startswith("{\\")), None):
            # CoreDNS takes every word for a zone, and so either stops or serves with no plugin at all.
            yield Problem.at(escaped, r"Its line breaks are written as \n; in YAML, put the text under 'Corefile: |'.")
            continue
        addresses = frozenset(address for bind in server.named("bind") for address in bind.args)
        is_fully_known = _is_listening_known(server)
        for text, token in zip(server.keys, server.key_tokens, strict=True):
            if not is_known(text):
                continue
            key = split_key(text)
            if text.endswith("{"):
                yield Problem.at(token, "A space is missing before '{'.", certain=False)
            elif text.endswith(":") or ".." in key.name:
                yield Problem.at(token, f"'{text}' is not a zone.")
            elif not key.name:
                # Seen on 1.8.4; the oldest releases may read it as the root.
                certain = version is not None and version >= (1, 8, 4)
                yield Problem.at(token, f"'{token.text}' names no zone; the root zone is '.'.", certain)
            elif not server.named("view"):
                listener = _Listener(key, token, addresses, is_fully_known)
                # Ranges inside one octet share an enclosing zone, yet are distinct.
                earlier = taken.setdefault((key.scheme, key.name if "/" in key.name else key.zone, key.port), [])
                if rival := next((other for other in earlier if listener.collides_with(other)), None):
                    where = f"{rival.token.path}:{rival.token.line}"
                    message = f"The zone '{key.zone}' on port {key.port} is already served by {where}."
                    yield Problem.at(token, message, listener.is_surely_same(rival))
                earlier.append(listener)


def _is_listening_known(server: Server) -> bool:
    """False if something unseen could bind the block elsewhere or make it a view."""
    if server.has_unread_import or any(directive.name not in PLUGINS for directive in server.directives):
        return False
    binds = server.named("bind")
    return all(not bind.opener and all(parse_target(arg).kind == "address" for arg in bind.args) for bind in binds)
