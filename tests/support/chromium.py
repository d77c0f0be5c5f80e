"""Debian's Chromium, without a window."""

import contextlib
import os
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support import apt

PROGRAM = Path("/usr/bin/chromium")


def install():
    """Returns why there is no Chromium, or None. On Ubuntu the package is only a snap's installer."""
    if PROGRAM.exists():
        return None
    release = Path("/etc/os-release")
    if not (release.exists() and "ID=debian" in release.read_text().split() and os.geteuid() == 0):
        return f"{PROGRAM} is missing, and the tests install it only as root on Debian"
    apt.install("chromium", "fonts-dejavu-core")
    return None


@contextlib.contextmanager
def launch(program=PROGRAM):
    # Chromium has errands of its own on the internet.
    offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=offline) as browser:
        yield browser
