"""The most memory that a module and its commands hold at one time."""

import contextlib
import os
import threading
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Peak:
    module_mb: float = 0
    total_mb: float = 0


def _megabytes(pid, file, field):
    return int(Path(f"/proc/{pid}/{file}").read_text().split(f"\n{field}:")[1].split()[0]) / 1024


def children(pid):
    found = []
    for listing in Path(f"/proc/{pid}").glob("task/*/children"):
        with contextlib.suppress(OSError):
            found += listing.read_text().split()
    return found


def _sample(pid, peak):
    """All of the module's pages count. Its commands share libraries, so each counts its share."""
    total, program = _megabytes(pid, "status", "VmRSS"), os.readlink(f"/proc/{pid}/exe")
    peak.module_mb = max(peak.module_mb, _megabytes(pid, "status", "VmHWM"))
    for child in children(pid):
        with contextlib.suppress(OSError, IndexError):
            # Until a child has started its program, it shows its parent's memory.
            if os.readlink(f"/proc/{child}/exe") != program:
                total += _megabytes(child, "smaps_rollup", "Pss")
    peak.total_mb = max(peak.total_mb, peak.module_mb, total)


@contextlib.contextmanager
def watch(modules):
    """`modules` returns the ids of the processes to watch. It is asked again at every sample."""
    peak, ended = Peak(), threading.Event()

    def keep_sampling():
        while not ended.wait(0.002):
            with contextlib.suppress(OSError, IndexError):
                for pid in modules():
                    _sample(pid, peak)

    sampler = threading.Thread(target=keep_sampling)
    sampler.start()
    try:
        yield peak
    finally:
        ended.set()
        sampler.join()
