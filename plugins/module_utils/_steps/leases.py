"""Give leaked host-local leases back, and take them again."""

from __future__ import annotations

import contextlib
import fcntl
import os
from typing import Iterator

from .. import _leases
from .._orders import Args
from .base import Change, undo_step


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    """The lock that host-local itself takes."""
    with open(os.path.join(folder, "lock"), "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _still_leaked(args: Args) -> dict[str, str]:
    leases, wanted = _leases.read(args["folder"], _leases.sandboxes()), set(args["addresses"])
    return {lease.address: lease.text for lease in leases if lease.is_leaked and lease.address in wanted}


def free(args: Args) -> Change | None:
    folder, leaked = args["folder"], _still_leaked(args)

    def make() -> None:
        with _locked(folder):
            for address, _ in _still_leaked(args).items() & leaked.items():
                os.unlink(os.path.join(folder, address))

    if not leaked:
        return None
    times = {address: os.stat(os.path.join(folder, address)).st_mtime for address in leaked}
    return Change(make, [undo_step("restore_leases", folder=folder, leases=leaked, times=times)])


def restore(args: Args) -> Change | None:
    """An address that a pod has been given since stays that pod's."""

    def make() -> None:
        with _locked(args["folder"]):
            for address, text in args["leases"].items():
                path = os.path.join(args["folder"], address)
                with contextlib.suppress(FileExistsError):
                    with open(path, "x", newline="") as stream:
                        stream.write(text)
                    os.utime(path, (args["times"][address],) * 2)

    return Change(make, []) if os.path.isdir(args["folder"]) else None
