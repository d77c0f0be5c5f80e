"""Where the lab keeps its builds and its state, all outside the checkout."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
CHECKOUT = SOURCE.parent.parent
_FIRST_LAB = Path(os.environ.get("PODNET_LAB_DIR", "/var/tmp/podnet-lab")).resolve()
# Each of pytest's workers has a lab of its own.
_WORKER = os.environ.get("PYTEST_XDIST_WORKER", "gw0")
LAB_DIR = _FIRST_LAB if _WORKER == "gw0" else _FIRST_LAB / _WORKER
BUILDS = LAB_DIR / "builds"
DOWNLOADS = LAB_DIR / "downloads"
STATE = LAB_DIR / "state"

# As seen from inside a host.
GUEST_BIN = "/opt/lab/bin"
GUEST_IMAGES = "/opt/lab/images"
