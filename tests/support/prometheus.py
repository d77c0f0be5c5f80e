"""Debian's promtool and node_exporter. They are unpacked, not installed, so that no service starts."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.pythons import CACHE
from tests.support import apt

FOLDER = CACHE.parent / "prometheus"


def programs():
    """The folder that holds both, or None where there is no apt."""
    if not FOLDER.exists():
        if not shutil.which("apt-get"):
            return None
        FOLDER.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER.parent) as scratch:
            download = ["download", "prometheus", "prometheus-node-exporter"]
            if apt.get(*download, cwd=scratch, check=False).returncode:
                apt.update()
                apt.get(*download, cwd=scratch)
            # From Debian 13, promtool is a package of its own.
            apt.get("download", "promtool", cwd=scratch, check=False)
            for package in Path(scratch).glob("*.deb"):
                subprocess.run(["dpkg-deb", "--extract", package, "root"], cwd=scratch, check=True)
            # Another worker may have finished first.
            if not FOLDER.exists():
                Path(scratch, "root/usr/bin").rename(FOLDER)
    return FOLDER
