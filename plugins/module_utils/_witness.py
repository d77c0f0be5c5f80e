"""Watch marked packets on every link of a node and of some of its pods, and send such packets.

The controller may visit nodes one at a time, so a process stays behind to hold the packet sockets between `watch` and
`gather`. It has no file and no child, and an alarm ends it if nobody comes back.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import json
import os
import selectors
import signal
import socket
import struct
import time
from functools import partial
from typing import Any, Callable, Iterator, TypeVar

from . import _marks, _spots
from ._format import Place, Resent, Sighting
from ._netns import inside
from ._questions import Namespace, Path, Watch

T = TypeVar("T")

_ALL_PROTOCOLS = 0x0003
_SO_ATTACH_FILTER, _SO_RCVBUFFORCE = 26, 33
_TCP_REPAIR, _TCP_REPAIR_QUEUE, _TCP_QUEUE_SEQ, _SEND_QUEUE = 19, 20, 21, 2
_BUFFER = 8 << 20
_MOST_PACKETS = 10_000
_PATIENCE = 1.5


def _within(place: Namespace, work: Callable[[], T]) -> T:
    pid = place.get("pid")
    return inside(pid, place["netns"], work) if pid else work()


def _address(key: int) -> str:
    return f"\0podnet-witness-{key:06x}"


def _queued(tap: socket.socket) -> Iterator[tuple[bytes, Any]]:
    with contextlib.suppress(BlockingIOError):
        for _ in range(_MOST_PACKETS):
            yield tap.recvfrom(_marks.KEPT_BYTES)


def _tap(key: int) -> socket.socket:
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(_ALL_PROTOCOLS))
    code = _marks.kernel_filter(key)
    program = ctypes.create_string_buffer(code)
    tap.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(code) // 8, ctypes.addressof(program)))
    tap.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER)
    tap.setblocking(False)
    # What came before the filter was in place is not ours.
    for _ in _queued(tap):
        pass
    return tap


def _sightings(tap: socket.socket, key: int) -> list[Sighting]:
    """In the order of their first passing. A SYN that is sent again adds nothing."""
    found: dict[str, Sighting] = {}
    for packet, (link, _, kind, *_) in _queued(tap):
        if seen := _marks.decode(packet, key):
            seen.update({"link": link, "leaves": kind == socket.PACKET_OUTGOING})
            seen["for_another"] = kind == socket.PACKET_OTHERHOST
            found.setdefault(repr(seen), seen)
    return list(found.values())


def _is_own_user(peer: socket.socket) -> bool:
    _, user, _ = struct.unpack("=3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.geteuid())


def _hold(door: socket.socket, taps: dict[str, socket.socket], key: int, seconds: int) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(seconds)
    os.chdir("/")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    while True:
        with door.accept()[0] as visitor:
            if _is_own_user(visitor):
                visitor.sendall(json.dumps({name: _sightings(tap, key) for name, tap in taps.items()}).encode())
                return


def _detach(work: Callable[[], None]) -> None:
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if not os.fork():
            work()
    finally:
        os._exit(0)


def watch(request: Watch) -> dict[str, dict[str, int]]:
    """Returns the counters of each place that is now watched. The host's place is named ""."""
    # Without this file, a packet socket would load a module.
    if not os.path.exists("/proc/net/packet"):
        return {}
    key, taps, before = request["key"], {}, {}
    with contextlib.ExitStack() as stack:
        for name, place in request["places"].items():
            with contextlib.suppress(OSError):  # its pod has gone
                counters = _within(place, _spots.counters)
                taps[name] = stack.enter_context(_within(place, partial(_tap, key)))
                before[name] = counters
        if taps:
            door = stack.enter_context(socket.socket(socket.AF_UNIX))
            door.bind(_address(key))
            door.listen()
            _detach(partial(_hold, door, taps, key, request["seconds"]))
    return before


def _open(path: Path, key: int, tag: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in path["address"] else socket.AF_INET
    sender = socket.socket(family, socket.SOCK_STREAM if path["protocol"] == "tcp" else socket.SOCK_DGRAM)
    sender.setblocking(False)
    if path["protocol"] == "tcp":
        # Repair mode is the one way to choose the first sequence number of an ordinary socket.
        sender.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR, 1)
        sender.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR_QUEUE, _SEND_QUEUE)
        sender.setsockopt(socket.IPPROTO_TCP, _TCP_QUEUE_SEQ, struct.pack("=I", _marks.mark(key, tag)))
        sender.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR, 0)
    return sender


def _start(sender: socket.socket, path: Path, payload: bytes, selector: selectors.BaseSelector) -> None:
    with contextlib.suppress(BlockingIOError):
        sender.connect((path["address"], path["port"]))
    if path["protocol"] == "udp":
        sender.send(payload)
    selector.register(sender, selectors.EVENT_WRITE if path["protocol"] == "tcp" else selectors.EVENT_READ)


def resend(request: Watch) -> list[Resent]:
    """Each try that was made: its probe, its tag, and whether the sender's socket got an answer or a refusal."""
    key = request["key"]
    planned = [(path, tag) for path in request["paths"] for tag in path["tags"]]
    tries: dict[Any, Resent] = {}
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as selector:
        for path, tag in planned:
            # A socket that cannot be opened makes no try. One that the kernel will not send from makes a lost one.
            with contextlib.suppress(OSError):
                sender = stack.enter_context(_within(path, partial(_open, path, key, tag)))
                tries[sender] = {"probe": path["probe"], "tag": tag, "answered": False}
                _start(sender, path, _marks.datagram(key, tag, path["question"]), selector)
        end = time.monotonic() + _PATIENCE
        while selector.get_map() and (ready := selector.select(max(0, end - time.monotonic()))):
            for entry, _ in ready:
                done: Any = selector.unregister(entry.fileobj).fileobj
                tries[done]["answered"] = done.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) in (0, errno.ECONNREFUSED)
    return list(tries.values())


def _fetch(key: int) -> dict[str, list[Sighting]]:
    with socket.socket(socket.AF_UNIX) as door:
        door.settimeout(10)
        door.connect(_address(key))
        if not _is_own_user(door):
            raise PermissionError("another user answers in the watcher's place")
        return dict(json.loads(b"".join(iter(partial(door.recv, 1 << 16), b""))))


def gather(request: Watch) -> dict[str, Place]:
    """Ends the watch. Empty if it had run out."""
    try:
        seen = _fetch(request["key"])
    except (OSError, ValueError):
        return {}
    places = {}
    for name, sightings in seen.items():
        read = partial(_spots.describe, sightings, request["before"][name], bool(name), request["has_nftables"])
        with contextlib.suppress(OSError):
            places[name] = _within(request["places"][name], read)
    return places
