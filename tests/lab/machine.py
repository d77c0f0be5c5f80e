"""What the lab needs from the machine that runs it."""

import os
import platform
import shutil
import sys
from pathlib import Path

from tests.lab.commands import run
from tests.lab.containment import cgroups, syscalls
from tests.support import apt

NEEDED_PACKAGES = {
    "/usr/bin/mmdebstrap": "mmdebstrap",
    "/usr/bin/dpkg-scanpackages": "dpkg-dev",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
    "/sbin/ip": "iproute2",
    "/usr/bin/ssh": "openssh-client",
    "/usr/bin/nsenter": "util-linux",
}


def unavailable_reason():
    """Say why the lab cannot run here, or return None if it can."""
    if sys.platform != "linux" or not shutil.which("apt-get"):
        return "the lab needs Debian-like Linux"
    if os.geteuid() != 0:
        return "the lab needs root"
    if platform.machine() not in syscalls.ARCHITECTURES:
        return f"the lab does not know the system calls of {platform.machine()}"
    if run(["unshare", "--mount", "--net", "--pid", "--cgroup", "--fork", "true"], check=False).returncode:
        return "the lab needs to create namespaces, which is not permitted here"
    return cgroups.unavailable_reason()


def install_tools(packages=NEEDED_PACKAGES):
    missing = [package for path, package in packages.items() if not Path(path).exists()]
    if missing:
        apt.install(*missing)


def debian_mirror():
    """The Debian archive that this machine's apt uses; None on a derivative, where mmdebstrap's default serves."""

    def configured():
        return apt.get("indextargets", "--format", "$(REPO_URI)", "Label: Debian").stdout.split()

    if not configured():
        apt.update()
    return next(iter(configured()), None)
