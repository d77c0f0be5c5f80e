"""Send probes side by side and report what came back. The controller builds and reads the messages."""

from __future__ import annotations

import base64
import contextlib
import errno
import os
import resource
import selectors
import socket
import struct
import time
from functools import partial
from typing import TYPE_CHECKING

from ._netns import inside

if TYPE_CHECKING:
    from ._format import ProbeRecord, Try

# Each try gets a new socket, so a new source port and a new pick by the load balancer.
TRY_TIMES = (0.0, 0.5, 1.2, 2.0)
ROUND_SECONDS = 3.5
_PATIENCE = ROUND_SECONDS - TRY_TIMES[-1]
_PATH_MTU_OPTION = {socket.AF_INET: (socket.IPPROTO_IP, 10), socket.AF_INET6: (socket.IPPROTO_IPV6, 23)}
_PATH_MTU_PROBE = 3
_IPV6_RECVERR = 25
_SIZES_PER_ROUND = 40
_ARP = 0x0806
_ARP_REQUEST, _ARP_REPLY = (struct.pack("!HHBBH", 1, 0x0800, 6, 4, operation) for operation in (1, 2))
_OUTCOMES = {
    errno.ECONNREFUSED: "refused",
    errno.ECONNRESET: "refused",
    errno.ENETUNREACH: "no-route",
    errno.EADDRNOTAVAIL: "no-route",
    errno.EHOSTUNREACH: "unreachable",
    errno.EPERM: "blocked",
    errno.EACCES: "blocked",
    errno.EMSGSIZE: "too-big",
}
_CONCLUSIVE = ("answered", "connected", "refused")


def _echo_request(family: int, size: int) -> bytes:
    """An echo request that makes a packet of `size` bytes."""
    # With an earlier audit's identifier, conntrack would pass it as established where new traffic is dropped.
    number = int.from_bytes(os.urandom(2), "big")
    # A number and its complement, like the zero body, keep the checksum constant.
    identity = struct.pack("!HH", number, number ^ 0xFFFF)
    if family == socket.AF_INET6:
        return (b"\x80\0\0\0" + identity).ljust(size - 40, b"\0")
    return (b"\x08\x00\xf7\xff" + identity).ljust(size - 20, b"\0")


class _Try:
    def __init__(self, probe: ProbeRecord, number: int, due: float) -> None:
        self.probe, self.due = probe, due
        self.family = socket.AF_INET6 if ":" in probe["address"] else socket.AF_INET
        messages = probe.get("messages") or [""]
        self.message = base64.b64decode(messages[number % len(messages)])
        self.received = b""
        self.result: Try = {"outcome": "timeout"}
        self.started = time.monotonic()

    def open(self) -> None:
        protocol = self.probe["protocol"]
        if protocol == "icmp":
            number = socket.IPPROTO_ICMP if self.family == socket.AF_INET else socket.IPPROTO_ICMPV6
            self.socket = socket.socket(self.family, socket.SOCK_RAW, number)
            self.socket.setsockopt(*_PATH_MTU_OPTION[self.family], _PATH_MTU_PROBE)
            if self.family == socket.AF_INET6:
                # Otherwise a router's "packet too big" would look like silence.
                self.socket.setsockopt(socket.IPPROTO_IPV6, _IPV6_RECVERR, 1)
            self.message = _echo_request(self.family, self.probe["size"])
        elif protocol == "arp":
            # Asked past the neighbour table, which any packet that comes in fills, another node's probe too.
            self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
            self.socket.bind(("eth0", _ARP))
            own, wanted = (socket.inet_aton(self.probe[end]) for end in ("source", "address"))
            self.message = _ARP_REQUEST + self.socket.getsockname()[4] + own + bytes(6) + wanted
        else:
            self.socket = socket.socket(self.family, socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM)
        self.socket.setblocking(False)

    def start(self, selector: selectors.BaseSelector) -> None:
        if self.probe["protocol"] == "arp":
            self.socket.sendto(self.message, ("eth0", _ARP, 0, 0, b"\xff" * 6))
            selector.register(self.socket, selectors.EVENT_READ, self)
            return
        with contextlib.suppress(BlockingIOError):
            self.socket.connect((self.probe["address"], self.probe["port"]))
        if self.probe["protocol"] == "tcp":
            selector.register(self.socket, selectors.EVENT_WRITE, self)
        else:
            self.socket.send(self.message)
            selector.register(self.socket, selectors.EVENT_READ, self)

    def advance(self, selector: selectors.BaseSelector, events: int) -> bool:
        """Handle the socket's news, and say whether this try is over."""
        if events & selectors.EVENT_WRITE:
            code = self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if code:
                raise OSError(code, "")
            if not self.message:
                return self.finish("connected")
            self.socket.send(struct.pack("!H", len(self.message)) + self.message)
            selector.modify(self.socket, selectors.EVENT_READ, self)
            return False
        data, sender = self.socket.recvfrom(65535)
        if self.probe["protocol"] == "udp":
            return self.finish("answered", data)
        if self.probe["protocol"] == "arp":
            return data.startswith(_ARP_REPLY) and data[14:18] == self.message[-4:] and self.finish("answered")
        if self.probe["protocol"] == "icmp":
            # Until it is connected, a raw socket queues the replies to other probes too.
            if socket.inet_pton(self.family, sender[0].partition("%")[0]) != socket.inet_pton(
                self.family, self.probe["address"]
            ):
                return False
            body = data[(data[0] & 15) * 4 :] if self.family == socket.AF_INET else data
            return body[0] in (0, 129) and len(body) == len(self.message) and self.finish("answered")
        self.received += data
        if len(self.received) >= 2 + int.from_bytes(self.received[:2], "big"):
            return self.finish("answered", self.received[2:])
        return not data and self.finish("closed")

    def finish(self, outcome: str, reply: bytes = b"") -> bool:
        self.result.update({"outcome": outcome, "ms": round((time.monotonic() - self.started) * 1000)})
        if reply and self.message:
            self.result["reply"] = base64.b64encode(reply[:1232]).decode()
        return True

    def fail(self, error: OSError) -> bool:
        # A blackhole route gives EINVAL, and so does a link-local address with no link.
        if error.errno == errno.EINVAL and not self.probe["address"].startswith("fe80:"):
            return self.finish("no-route")
        return self.finish(_OUTCOMES.get(error.errno or 0, "not-sent"))


def _open_all(tries: list[_Try]) -> None:
    for attempt in tries:
        try:
            attempt.open()
        except OSError as error:
            attempt.fail(error)


def _launch(tries: list[_Try], selector: selectors.BaseSelector) -> None:
    for place in {(attempt.probe.get("pid"), attempt.probe.get("netns")) for attempt in tries}:
        group = [attempt for attempt in tries if (attempt.probe.get("pid"), attempt.probe.get("netns")) == place]
        try:
            inside(place[0], str(place[1]), partial(_open_all, group)) if place[0] else _open_all(group)
        except OSError:
            for attempt in group:
                attempt.finish("not-sent")
    for attempt in tries:
        if attempt.result["outcome"] == "timeout":
            try:
                attempt.start(selector)
            except OSError as error:
                attempt.fail(error)


def _round(probes: list[ProbeRecord]) -> list[list[Try]]:
    """Try each probe until as many tries as it wants have come back, or the tries run out."""
    tries: list[list[_Try]] = [[] for _ in probes]

    def lacking(index: int) -> int:
        done = sum(attempt.result["outcome"] in _CONCLUSIVE for attempt in tries[index])
        return int(max(0, probes[index].get("samples", 1) - done))

    # Only time spent waiting counts: a slow board can take seconds to send and to read, and that is no loss.
    waited = 0.0
    times = list(TRY_TIMES)
    with selectors.DefaultSelector() as selector:
        while True:
            elapsed, end = waited, ROUND_SECONDS
            if not any(map(lacking, range(len(probes)))):
                # Enough came back. The rest still get their time, so that slow is not taken for lost.
                times = []
                end = max((key.data.due for key in selector.get_map().values()), default=0)
            if not times and not selector.get_map():
                break
            if times and (elapsed >= times[0] or not selector.get_map()):
                times.pop(0)
                due = elapsed + _PATIENCE
                fresh = [(i, _Try(p, len(tries[i]), due)) for i, p in enumerate(probes) for _ in range(lacking(i))]
                for index, attempt in fresh:
                    tries[index].append(attempt)
                _launch([attempt for _, attempt in fresh], selector)
                continue
            # Past the deadline, still read what has arrived: a busy node is not a lossy one.
            waited -= time.monotonic()
            ready = selector.select(max(0, (times[0] if times else end) - elapsed))
            waited += time.monotonic()
            for key, events in ready:
                try:
                    over = key.data.advance(selector, events)
                except BlockingIOError:
                    over = False
                except OSError as error:
                    over = key.data.fail(error)
                if over:
                    selector.unregister(key.fileobj)
            if elapsed >= end:
                break
    for attempt in (attempt for group in tries for attempt in group):
        if hasattr(attempt, "socket"):
            attempt.socket.close()
    return [[attempt.result for attempt in group] for group in tries]


def _is_answered(tries: list[Try]) -> bool:
    return any(attempt["outcome"] == "answered" for attempt in tries)


def _largest_sizes(probes: list[ProbeRecord], results: list[list[Try]]) -> dict[int, int]:
    """For each echo that vanished while a smaller one came back: the largest size that does, by the probe's index."""
    echoes = [(index, probe) for index, probe in enumerate(probes) if probe["protocol"] == "icmp"]
    answered = {(p.get("pid"), p["address"]): p["size"] for index, p in echoes if _is_answered(results[index])}
    bounds = {
        index: (answered[p.get("pid"), p["address"]], p["size"])
        for index, p in echoes
        if all(attempt["outcome"] == "timeout" for attempt in results[index])
        and answered.get((p.get("pid"), p["address"]), p["size"]) < p["size"]
    }
    while any(high - low > 1 for low, high in bounds.values()):
        trials = [
            (index, size)
            for index, (low, high) in bounds.items()
            for size in range(low + 1, high, (high - low) // _SIZES_PER_ROUND + 1)
        ]
        outcomes = _round([{**probes[index], "size": size} for index, size in trials])
        for index, (low, high) in bounds.items():
            tried = {size: _is_answered(tries) for (i, size), tries in zip(trials, outcomes) if i == index}
            largest = max((size for size in tried if tried[size]), default=low)
            bounds[index] = (largest, min((size for size in tried if size > largest), default=high))
    return {index: low for index, (low, _) in bounds.items()}


def send(probes: list[ProbeRecord], seconds: float = 0) -> list[list[Try]]:
    """The tries of each probe, in the probes' order. With `seconds`, keep sending rounds for that long."""
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 16384), hard_limit))
    end = time.monotonic() + seconds
    results = _round(probes)
    while time.monotonic() < end:
        time.sleep(0.25)
        for earlier, later in zip(results, _round(probes)):
            for result in later:
                result.pop("reply", None)
            earlier += later
    for index, size in _largest_sizes(probes, results).items():
        results[index][0]["largest"] = size
    return results
