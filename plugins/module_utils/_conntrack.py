"""Read and delete connection-tracking entries over netlink."""

from __future__ import annotations

import contextlib
import socket
from typing import Callable, Iterable, Iterator, NamedTuple

from . import _netlink
from ._format import FlowGroup

_GET, _DELETE = 1 << 8 | 1, 1 << 8 | 2
_ORIGINAL, _REPLY, _STATUS, _ID, _ZONE = 1, 2, 3, 12, 18
_NESTED = 0x8000
_SEEN_REPLY = 2
_DNS_PORT = _netlink.attribute(3, (53).to_bytes(2, "big"))
_UDP = _netlink.attribute(1, bytes((socket.IPPROTO_UDP,)))
GROUP_LIMIT = 2000


class Entry(NamedTuple):
    family: int
    client: str
    client_port: int
    asked: str
    answerer: str
    replied: bool
    handle: bytes


def _ends(family: int, packed: bytes) -> tuple[str, str, int, int]:
    parts = _netlink.attributes(packed)
    addresses, ports = _netlink.attributes(parts[1]), _netlink.attributes(parts[2])
    first = 1 if family == socket.AF_INET else 3
    source, destination = (socket.inet_ntop(family, addresses[key]) for key in (first, first + 1))
    return source, destination, int.from_bytes(ports.get(2, b""), "big"), int.from_bytes(ports.get(3, b""), "big")


def dns_entries(messages: Iterable[tuple[int, bytes]]) -> Iterator[Entry]:
    """UDP flows to port 53. A byte search skips most of a large table without parsing it."""
    for family, body in messages:
        if _DNS_PORT not in body or _UDP not in body:
            continue
        fields = _netlink.attributes(body)
        try:
            client, asked, client_port, port = _ends(family, fields[_ORIGINAL])
            answerer, status = _ends(family, fields[_REPLY])[0], int.from_bytes(fields[_STATUS], "big")
        except (KeyError, ValueError):
            raise OSError("the kernel sent a connection entry of an unknown form") from None
        if port == 53:
            handle = _netlink.attribute(_ORIGINAL | _NESTED, fields[_ORIGINAL])
            handle += b"".join(_netlink.attribute(key, fields[key]) for key in (_ID, _ZONE) if key in fields)
            yield Entry(family, client, client_port, asked, answerer, bool(status & _SEEN_REPLY), handle)


def read() -> Iterator[Entry]:
    return dns_entries(_netlink.ask(_GET))


class Summary(NamedTuple):
    rows: list[FlowGroup]
    left_out: int
    pinned_left_out: int


def summarise(entries: Iterable[Entry], keeps_port: Callable[[str, int], bool]) -> Summary:
    """One row for each pair of the address asked and the address that must answer.

    `pinned` samples the clients that will use their entry again; any other entry just expires.
    """
    groups: dict[tuple[str, str], FlowGroup] = {}
    left_out = pinned_left_out = 0
    for entry in entries:
        key = (entry.asked, entry.answerer)
        if key in groups or len(groups) < GROUP_LIMIT:
            row = groups.setdefault(key, {"asked": entry.asked, "answerer": entry.answerer, "count": 0, "pinned": []})
            row["count"] += 1
            if len(row["pinned"]) < 4 and keeps_port(entry.client, entry.client_port):
                row["pinned"].append((entry.client, entry.client_port))
        else:
            left_out += 1
            # One that was neither translated nor left unanswered is an ordinary query of an outside server.
            is_suspect = entry.asked != entry.answerer or not entry.replied
            pinned_left_out += is_suspect and keeps_port(entry.client, entry.client_port)
    return Summary(list(groups.values()), left_out, pinned_left_out)


def delete(entries: Iterable[Entry]) -> None:
    for entry in entries:
        with contextlib.suppress(FileNotFoundError):  # it expired meanwhile
            list(_netlink.ask(_DELETE, entry.family, entry.handle, dump=False))
