"""Send the probes, while the API server calls the kubelets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._netns import in_thread
from .._probe import send

# Making these types would take a fifth of the job's time.
if TYPE_CHECKING:
    from .._format import Try
    from .._questions import Aim, Probed


def _call_kubelets(kubeconfig: str, names: list[str]) -> dict[str, list[Try]]:
    if not names:
        return {}
    from .._kubelets import call

    return call(kubeconfig, names)


def answer(request: Aim) -> Probed:
    probes, kubelets = request["probes"], request.get("kubelets", [])
    names = list(dict.fromkeys((*kubelets, *(probe["node"] for probe in probes if "node" in probe))))
    wait_for_calls = in_thread(lambda: _call_kubelets(request.get("kubeconfig", ""), names))
    sent = iter(send([probe for probe in probes if "node" not in probe], request.get("seconds", 0)))
    called = wait_for_calls()
    settings = {name: each.pop("settings") for name, tries in called.items() for each in tries if "settings" in each}
    return {
        "tries": [called[probe["node"]] if "node" in probe else next(sent) for probe in probes],
        "kubelets": {name: settings[name] for name in kubelets if name in settings},
    }
