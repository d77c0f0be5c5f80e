"""One of the witness's three steps."""

from __future__ import annotations

from .._questions import Watch
from .._witness import gather, resend, watch


def answer(request: Watch) -> object:
    return {"watch": watch, "resend": resend, "gather": gather}[request["step"]](request)
