"""Take a snapshot."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._collect.reader import Reader
from .._collect.snapshot import take
from .._lock import disarm

if TYPE_CHECKING:
    from .._format import Record
    from .._questions import Collect


def answer(request: Collect) -> Record:
    if request["disarm"]:
        # A repair run that has got this far can reach the node, so an earlier run's timer must not fire under it.
        disarm()
    snapshot = take(**request["files"], seconds=request.get("seconds", 0))
    sections = snapshot["sections"]
    if request.get("quorum") and "places" in sections:
        from .._etcd import risks

        sections["quorum"] = risks(Reader(), sections["places"]["data_dirs"], sections["processes"])
    return snapshot
