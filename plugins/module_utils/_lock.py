"""One repair run per node at a time.

A run spans many connections, so its claim is a lease in a file. A kernel lock covers each single visit.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from typing import Any, Iterator, cast

from . import _atomic
from ._format import Holder

STATE_DIR = "/run/podnet"
LEASE_SECONDS = 600
_LEASE = STATE_DIR + "/lease.json"
ARMED = STATE_DIR + "/armed.json"
PAYLOAD = STATE_DIR + "/payload.zip"


class Locked(Exception):
    pass


def read_state(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8") as stream:
            return dict(json.load(stream))
    except (OSError, ValueError, TypeError):
        return {}


def _seconds_left(lease: Holder) -> float:
    return float(lease["renewed"] + lease.get("seconds", LEASE_SECONDS) - time.monotonic())


def peek_lock() -> Holder:
    """The current holder, if its lease has not run out."""
    lease = cast(Holder, read_state(_LEASE))
    return lease if "renewed" in lease and _seconds_left(lease) > 0 else {}


@contextlib.contextmanager
def visit() -> Iterator[None]:
    """Waits for a visit in progress: a killed controller's module may still be finishing its step."""
    os.makedirs(STATE_DIR, mode=0o700, exist_ok=True)
    descriptor = os.open(STATE_DIR, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def check(holder: Holder, dead_run: str) -> None:
    other = peek_lock()
    if other and other["run"] not in (holder["run"], dead_run):
        left = round(_seconds_left(other) / 60)
        raise Locked(
            f"Run {other['run']}, started by {other['user']} on {other['controller']} (process {other['pid']}), "
            f"holds this node's repair lock. If that run has died, the lock ends in {left} minutes."
        )


def claim(holder: Holder, dead_run: str) -> None:
    check(holder, dead_run)
    _atomic.write(_LEASE, json.dumps(dict(holder, renewed=time.monotonic())).encode(), 0o600)


def release(holder: Holder) -> None:
    if read_state(_LEASE).get("run") == holder["run"]:
        os.unlink(_LEASE)


def disarm() -> None:
    """Call off the timer that would undo a wave; see _deadman."""
    for path in (ARMED, PAYLOAD):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
