import os
import shutil
import subprocess
import sys

import pytest

from tests.kernel.namespaces import PATH
from tests.kernel.rig import Rig
from tests.support import apt

PACKAGES = {
    "iptables-legacy": "iptables",
    "iptables-nft": "iptables",
    "nft": "nftables",
    "ipset": "ipset",
    "ip": "iproute2",
}


def cannot_run(reason):
    (pytest.fail if os.environ.get("PODNET_REQUIRE_LAB") == "1" else pytest.skip)(f"kernel tests: {reason}")


def install_missing_tools():
    missing = sorted({package for tool, package in PACKAGES.items() if not shutil.which(tool, path=PATH)})
    if not missing:
        return
    if not shutil.which("apt-get"):
        cannot_run(f"install {', '.join(missing)}")
    # Debian ships nftables.service disabled, and these packages start nothing else.
    try:
        apt.install(*missing)
    except subprocess.CalledProcessError as error:
        cannot_run(f"could not install {', '.join(missing)}: {error.stderr[-300:]}")


@pytest.fixture(scope="session")
def rig():
    if sys.platform != "linux" or os.geteuid() != 0:
        cannot_run("they need root on Linux")
    install_missing_tools()
    made = Rig()
    try:
        try:
            made.build()
            made.reset(4)
        except (OSError, AssertionError) as error:
            cannot_run(f"this kernel cannot hold the rig (it needs br_netfilter, VXLAN and NFLOG): {error}")
        yield made
    finally:
        made.close()
