"""A host's part in the rounds after the first probes."""

from collections.abc import Callable
from typing import Any

from ...module_utils._format import Try, Witness
from .workspace import Workspace

Ask = Callable[[str, Any], Any]


def note_losses(work: Workspace, host: str, tries: list[list[Try]]) -> None:
    """So that a healthy fleet need not be loaded again to learn that there is nothing to watch."""
    if any(each["outcome"] not in ("answered", "connected", "refused") for own in tries for each in own):
        work.losses[host].write(True)


def witness_step(step: str, ask: Ask, work: Workspace, host: str) -> None:
    """`step` is watch, resend or gather. Each host must have done one before any host does the next."""
    request = work.watches[host].read()
    if (step == "resend" and not request["paths"]) or (step != "watch" and not request.get("before")):
        return
    response = ask("witness", {**request, "step": step})
    if step == "gather":
        record = Witness(places=response, tries=request.get("tries", []))
        work.snapshots[host].write({**work.snapshots[host].read(), "witness": record})
    else:
        work.watches[host].write({**request, "before": response} if step == "watch" else {**request, "tries": response})
