"""The jobs of the `look` module. Each imports only what it needs, since the node compiles all that it imports."""

from __future__ import annotations

from ._format import Record, Try
from ._questions import Aim, Collect, Probed, Watch


def collect(request: Collect) -> Record:
    from ._collect.snapshot import take
    from ._lock import disarm

    if request["disarm"]:
        # A repair run that has got this far can reach the node, so an earlier run's timer must not fire under it.
        disarm()
    snapshot = take(**request["files"], seconds=request.get("seconds", 0))
    sections = snapshot["sections"]
    if request.get("quorum") and "places" in sections:
        from ._collect.reader import Reader
        from ._etcd import risks

        sections["quorum"] = risks(Reader(), sections["places"]["data_dirs"], sections["processes"])
    return snapshot


def probe(request: Aim) -> Probed:
    from concurrent.futures import ThreadPoolExecutor

    from ._probe import send

    probes, kubelets = request["probes"], request.get("kubelets", [])
    names = list(dict.fromkeys((*kubelets, *(probe["node"] for probe in probes if "node" in probe))))
    with ThreadPoolExecutor(1) as thread:
        calls = thread.submit(_call_kubelets, request.get("kubeconfig", ""), names)
        sent = iter(send([probe for probe in probes if "node" not in probe], request.get("seconds", 0)))
    called = calls.result()
    settings = {name: each.pop("settings") for name, tries in called.items() for each in tries if "settings" in each}
    return {
        "tries": [called[probe["node"]] if "node" in probe else next(sent) for probe in probes],
        "kubelets": {name: settings[name] for name in kubelets if name in settings},
    }


def _call_kubelets(kubeconfig: str, names: list[str]) -> dict[str, list[Try]]:
    if not names:
        return {}
    from ._kubelets import call

    return call(kubeconfig, names)


def witness(request: Watch) -> object:
    from ._witness import gather, resend, watch

    return {"watch": watch, "resend": resend, "gather": gather}[request["step"]](request)


def locate(request: dict[str, str]) -> dict[str, str]:
    """The node of each pod in a namespace. Empty if the API does not say."""
    from urllib.parse import quote

    from ._kube_api import Api, ApiError

    try:
        pods = Api(request["kubeconfig"]).items(f"/api/v1/namespaces/{quote(request['namespace'], safe='')}/pods")
        return {pod["metadata"]["name"]: pod["spec"].get("nodeName", "") for pod in pods}
    except ApiError:
        return {}
