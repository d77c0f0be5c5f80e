"""Run a command with a deadline and a predictable environment."""

from __future__ import annotations

import contextlib
import os
import select
import selectors
import shutil
import signal
import subprocess
import time
import zlib
from typing import NamedTuple, Sequence

from ._text import decode, encode

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Outcome(NamedTuple):
    status: int
    out: str
    error: str


def which(name: str, extra_dirs: Sequence[str] = ()) -> str | None:
    return shutil.which(name, path=":".join((_SYSTEM_PATH, os.environ.get("PATH", ""), *extra_dirs)))


class _Output:
    """Kept compressed while the command runs: one that lists many rules needs much memory itself until it ends."""

    def __init__(self, limit: int) -> None:
        self._room = limit
        self._pieces: list[bytes] = []

    def add(self, piece: bytes) -> None:
        self._room -= len(piece)
        if self._room < 0:
            raise OverflowError
        self._pieces.append(zlib.compress(piece, 1))

    def text(self) -> str:
        whole = bytearray()
        for piece in self._pieces:
            whole += zlib.decompress(piece)
        return decode(whole)


def _exchange(process: subprocess.Popen[bytes], stdin: bytes, deadline: float, limit: int) -> list[_Output]:
    """Like communicate(), but it stops reading at the limit."""
    if not (process.stdin and process.stdout and process.stderr):
        raise AssertionError("The process needs all three pipes.")
    received = {process.stdout.fileno(): _Output(limit), process.stderr.fileno(): _Output(limit)}
    with selectors.PollSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        for descriptor in received:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map():
            if time.monotonic() >= deadline:
                raise subprocess.TimeoutExpired(process.args, 0)
            for key, _ in selector.select(deadline - time.monotonic()):
                if key.fd in received:
                    piece = os.read(key.fd, 1 << 16)
                    received[key.fd].add(piece)
                    if not piece:
                        selector.unregister(key.fd)
                    continue
                try:
                    stdin = stdin[os.write(key.fd, stdin[: select.PIPE_BUF]) :]
                except BrokenPipeError:
                    stdin = b""
                if not stdin:
                    selector.unregister(process.stdin)
                    process.stdin.close()
    process.wait(max(0, deadline - time.monotonic()))
    return list(received.values())


def run(argv: Sequence[str], timeout: float = 10, stdin: str = "", limit: int = 256 << 20) -> Outcome:
    """Never raises: a missing program gives status 127 and a hung one 124, as in a shell."""
    program = which(argv[0])
    if program is None:
        return Outcome(127, "", f"{argv[0]} is not installed")
    environment = dict(os.environ, LC_ALL="C", LANGUAGE="C", DEBIAN_FRONTEND="noninteractive")
    environment["PATH"] = _SYSTEM_PATH + ":" + os.environ.get("PATH", "")
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            [program, *argv[1:]], stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
        )
    except OSError as error:
        return Outcome(126, "", f"{argv[0]}: {error.strerror}")
    try:
        out, err = _exchange(process, encode(stdin), time.monotonic() + timeout, limit)
        return Outcome(process.returncode, out.text(), err.text().strip())
    except (subprocess.TimeoutExpired, OverflowError) as error:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait(1)
        name = os.path.basename(argv[0])
        if isinstance(error, OverflowError):
            return Outcome(125, "", f"{name} printed more than the limit of {limit >> 20} MiB")
        return Outcome(124, "", f"{name} did not finish within {timeout:g} s")
    finally:
        for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
            stream.close()
