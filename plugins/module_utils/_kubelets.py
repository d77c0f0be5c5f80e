"""Have the API server call kubelets, by whatever way it uses for `kubectl logs`."""

from __future__ import annotations

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from ._format import Try
from ._kube_api import Api, ApiError
from ._mask import mask_log

_AT_ONCE = 32
_PATIENCE = 3.5
_TRIES = 2
_SECONDS = 30
_SETTINGS = ("resolvConf", "clusterDNS", "clusterDomain")


def _outcome(status: int, body: bytes) -> Try:
    text = body.decode(errors="replace")
    if status == 200:
        config = json.loads(text).get("kubeletconfig", {})
        return {"outcome": "answered", "settings": {key: config[key] for key in _SETTINGS if key in config}}
    # kubelet refuses in plain text, and the API server with an object.
    by_api = text.startswith("{")
    said = mask_log((json.loads(text).get("message", "") if by_api else text).strip()[:300])
    if status >= 500:
        return {"outcome": "unreachable", "said": said}
    if by_api:
        return {"outcome": "not-sent", "said": said}
    return {"outcome": "denied", "said": said} if status in (401, 403) else {"outcome": "answered"}


def _try(api: Api, name: str) -> Try:
    try:
        api.exchange("GET", "/version")
    except ApiError as error:
        # A slow API server says nothing of kubelet.
        return {"outcome": "not-sent", "said": str(error)}
    try:
        response, body = api.exchange("GET", f"/api/v1/nodes/{name}/proxy/configz")
        return _outcome(response.status, body)
    except (ApiError, ValueError) as error:
        is_silence = isinstance(error.__context__, socket.timeout)
        return {"outcome": "timeout"} if is_silence else {"outcome": "not-sent", "said": str(error)}


def call(kubeconfig: str, node_names: list[str]) -> dict[str, list[Try]]:
    """The tries for each node. One that was answered has the settings that its kubelet runs with."""
    deadline = time.monotonic() + _SECONDS
    tries: dict[str, list[Try]] = {name: [] for name in node_names}
    waiting = iter(node_names)

    def work() -> None:
        api = Api(kubeconfig, _PATIENCE)
        for name in waiting:
            while time.monotonic() < deadline and len(tries[name]) < _TRIES:
                tries[name].append(_try(api, name))
                if tries[name][-1]["outcome"] == "answered":
                    break

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for _ in node_names[:_AT_ONCE]:
            pool.submit(work)
    return tries
