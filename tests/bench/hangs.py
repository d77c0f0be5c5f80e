"""Ways in which a host hangs. Each holds for a `with` block, and yields words that the report must then have."""

import contextlib
import fcntl
import os
import signal
from pathlib import Path


@contextlib.contextmanager
def stuck_commands(fleet):
    programs = [fleet.hosts[-1].root / "usr/local/sbin" / name for name in ("nft", "bridge", "iptables")]
    for program in programs:
        program.write_text("#!/bin/sh\nexec sleep 600\n")
        program.chmod(0o755)
    yield "did not finish"
    for program in programs:
        program.unlink()


@contextlib.contextmanager
def held_xtables_lock(fleet):
    """No command that an audit runs takes the lock, so nothing is lost."""
    with (fleet.hosts[-1].root / "run/xtables.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield None


@contextlib.contextmanager
def frozen_api_server(fleet):
    """The sandbox has its own /proc, which shows nothing but the fleet."""
    [server] = (path for path in Path("/proc").glob("[0-9]*/cmdline") if b"/opt/lab/api.py\0" in _read(path))
    os.kill(int(server.parent.name), signal.SIGSTOP)
    yield "did not answer"
    os.kill(int(server.parent.name), signal.SIGCONT)


def _read(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""


HANGS = {
    "stuck commands": stuck_commands,
    "a held xtables lock": held_xtables_lock,
    "a frozen API server": frozen_api_server,
}
