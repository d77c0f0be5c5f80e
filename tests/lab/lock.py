"""Whoever starts, stops or tests on a lab holds this lock."""

import contextlib
import fcntl
import sys

from tests.lab.paths import LAB_DIR


@contextlib.contextmanager
def exclusive_use():
    LAB_DIR.mkdir(parents=True, exist_ok=True)
    with (LAB_DIR / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("lab: waiting for another user of the lab to finish", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
