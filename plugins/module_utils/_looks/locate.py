"""Find the node of each pod in a namespace."""

from __future__ import annotations

from urllib.parse import quote

from .._kube_api import Api, ApiError


def answer(request: dict[str, str]) -> dict[str, str]:
    """Empty if the API does not say."""
    try:
        pods = Api(request["kubeconfig"]).items(f"/api/v1/namespaces/{quote(request['namespace'], safe='')}/pods")
        return {pod["metadata"]["name"]: pod["spec"].get("nodeName", "") for pod in pods}
    except ApiError:
        return {}
