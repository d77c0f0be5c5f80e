"""Open sockets inside a pod's network namespace, leaving the process where it is."""

from __future__ import annotations

import ctypes
import os
import threading
from typing import Callable, TypeVar

T = TypeVar("T")
_CLONE_NEWNET = 0x40000000


def in_thread(work: Callable[[], T]) -> Callable[[], T]:
    """Start `work`, and return what waits for it. Importing concurrent.futures takes longer than probing does."""
    results: list[T] = []
    errors: list[Exception] = []

    def attempt() -> None:
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)

    def wait() -> T:
        thread.join()
        if errors:
            raise errors[0]
        return results[0]

    thread = threading.Thread(target=attempt)
    thread.start()
    return wait


def inside(pid: int, namespace: str, work: Callable[[], T]) -> T:
    """Run `work` in a thread that joins the namespace and then ends. Its sockets stay there."""

    def enter() -> T:
        descriptor = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        try:
            if namespace != f"net:[{os.fstat(descriptor).st_ino}]":
                raise ProcessLookupError("the pod has gone")
            if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        finally:
            os.close(descriptor)
        return work()

    return in_thread(enter)()
