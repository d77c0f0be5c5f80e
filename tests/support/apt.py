"""The machine's apt, for one of pytest's workers at a time."""

import fcntl
import os
import shutil
import sys

from tests.lab.commands import run


def get(*arguments, **options):
    environment = {**os.environ, "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "DEBIAN_FRONTEND": "noninteractive"}
    # apt waits for dpkg's lock, but fails at once on the locks of its lists and downloads.
    with open(shutil.which("apt-get"), "rb") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        return run(["apt-get", "-o", "DPkg::Lock::Timeout=300", *arguments], env=environment, **options)


def update():
    # One unrelated source that is down must not stop what follows.
    get("update", check=False)


def install(*packages):
    print(f"installing {' '.join(packages)}", file=sys.stderr)
    update()
    get("install", "--yes", "--no-install-recommends", *packages)
