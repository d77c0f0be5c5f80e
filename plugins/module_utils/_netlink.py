"""Just enough netlink to read tables, sets, routes and connections on nodes that lack the tools."""

from __future__ import annotations

import os
import socket
import struct
from typing import Iterable, Iterator

# "=" keeps the kernel's fixed sizes on 32-bit and 64-bit processors alike.
HEADER = struct.Struct("=IHHII")
ATTRIBUTE = struct.Struct("=HH")
_NETLINK_NETFILTER = 12
_REQUEST, _ACK, _DUMP = 0x1, 0x4, 0x300
_ERROR, _DONE = 2, 3
_TYPE_MASK = 0x3FFF
_FAMILY_HEADER = 4


def pairs(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The type and value of each attribute. In a list, they all have the same type."""
    offset = 0
    while offset + ATTRIBUTE.size <= len(data):
        length, kind = ATTRIBUTE.unpack_from(data, offset)
        if length < ATTRIBUTE.size:
            break
        yield kind & _TYPE_MASK, data[offset + ATTRIBUTE.size : offset + length]
        offset += (length + 3) & ~3


def attributes(data: bytes) -> dict[int, bytes]:
    return dict(pairs(data))


def text(value: bytes) -> str:
    return value.rstrip(b"\0").decode(errors="replace")


def address(value: bytes) -> str:
    return socket.inet_ntop(socket.AF_INET if len(value) == 4 else socket.AF_INET6, value)


def attribute(kind: int, payload: bytes) -> bytes:
    return ATTRIBUTE.pack(ATTRIBUTE.size + len(payload), kind) + payload + b"\0" * (-len(payload) % 4)


def bodies(datagrams: Iterable[bytes]) -> Iterator[bytes]:
    """Each message without its header, up to the end of the answer."""
    for data in datagrams:
        offset = 0
        while offset + HEADER.size <= len(data):
            length, kind, _, _, _ = HEADER.unpack_from(data, offset)
            body = offset + HEADER.size
            has_body = length >= HEADER.size + _FAMILY_HEADER
            if offset + length > len(data) or not (has_body or kind == _DONE):
                raise OSError("the kernel's answer is cut short")
            if kind in (_ERROR, _DONE):
                code = -struct.unpack_from("=i", data, body)[0] if has_body else 0
                if 0 < code < 4096:
                    raise OSError(code, os.strerror(code))
                return
            yield data[body : offset + length]
            offset += (length + 3) & ~3


def messages(answer: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """(address family, attributes) of each body in an answer of netfilter's."""
    return ((body[0], body[_FAMILY_HEADER:]) for body in answer)


def exchange(protocol: int, kind: int, body: bytes, dump: bool = True) -> Iterator[bytes]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as link:
        link.settimeout(5)
        link.send(HEADER.pack(HEADER.size + len(body), kind, _REQUEST | (_DUMP if dump else _ACK), 1, 0) + body)
        yield from bodies(iter(lambda: link.recv(1 << 17), b""))


def ask(kind: int, family: int = 0, payload: bytes = b"", dump: bool = True) -> Iterator[tuple[int, bytes]]:
    return messages(exchange(_NETLINK_NETFILTER, kind, bytes((family, 0, 0, 0)) + payload, dump))
