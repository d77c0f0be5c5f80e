"""A run that ends before its report still says so, where scripts and Prometheus look."""

import contextlib
import json
from pathlib import Path

from .._core import Refused
from .._report import folder, metrics
from .._report.format import Report
from . import metrics_file


def record(report: Report, location: Path | None, metrics_path: object) -> None:
    """Each is written if it can be: the error may well be about one of the two places."""
    with contextlib.suppress(Refused, OSError):
        if path := metrics_file.locate(metrics_path):
            metrics_file.write(path, report)
    if location:
        files = {"report.json": json.dumps(report, indent=1) + "\n", "metrics.prom": metrics.render(report)}
        with contextlib.suppress(OSError):
            folder.publish(location, files)
