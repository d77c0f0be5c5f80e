"""podnet_metrics_file, which node_exporter may read at any moment, and as another user."""

import os
from pathlib import Path

from ...module_utils import _atomic
from .._core import Refused
from .._report import metrics
from .._report.format import Report

# Another kind of run looks at a part only, and must not pass for the state of the cluster.
MODES = ("audit", "remediate", "prepare", "diagnose")


def locate(given: object) -> str:
    """The real path, or nothing if none is given."""
    if not given:
        return ""
    path = Path(str(given)).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise Refused(f"podnet_metrics_file: {path} is not a file. Name one, such as podnet.prom in that folder.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise Refused(f"podnet_metrics_file: {path.parent} is not a folder that this user can write to.")
    return str(path)


def write(path: str, report: Report) -> None:
    _atomic.write(path, metrics.render(report).encode(), 0o644)
