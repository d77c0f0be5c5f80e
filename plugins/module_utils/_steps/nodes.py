"""Take a node out of service for a reboot, and bring it back."""

from __future__ import annotations

import contextlib
from typing import Any

from .._eviction import data_at_stake, is_evictable, loses_data
from .._kube_api import Api, ApiError, is_ready
from .._orders import Args
from .base import Change, StepError, Untouched, undo_step, wait_for

_DRAIN_SECONDS = 300
_EVICTION_PAUSE = 2
_READY_SECONDS = 300


def _name(pod: Any) -> str:
    return "{namespace}/{name}".format(**pod["metadata"])


def _evict(api: Api, pod: Any) -> str:
    """Why it has to wait, or nothing."""
    meta = pod["metadata"]
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": meta["name"]},
        "deleteOptions": {"preconditions": {"uid": meta["uid"]}},
    }
    try:
        api.request_once("POST", f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}/eviction", eviction)
    except ApiError as error:
        if error.status == 429:
            return str(error)
        if error.status not in (404, 409):  # it has gone by itself
            raise StepError(f"{_name(pod)} could not be evicted. {error}") from None
    return ""


def drain(args: Args) -> Change:
    """Cordon, and evict as disruption budgets allow."""
    api, node = Api(args["kubeconfig"], 10), args["node"]

    def evictable() -> list[Any]:
        pods = api.items("/api/v1/pods", fieldSelector="spec.nodeName=" + node) if args["evict"] else ()
        return [pod for pod in pods if is_evictable(pod)]

    # Only those that are there now: a pod that tolerates the cordon comes straight back.
    present = {pod["metadata"]["uid"]: pod for pod in evictable()}
    if refusal := data_at_stake(node, [_name(pod) for pod in present.values() if loses_data(pod)]):
        raise Untouched(refusal)
    remaining: dict[str, str] = {}

    def empty() -> bool:
        remaining.clear()
        for pod in (pod for pod in evictable() if pod["metadata"]["uid"] in present):
            if "deletionTimestamp" not in pod["metadata"]:
                remaining[_name(pod)] = _evict(api, pod)
            # Only a working kubelet ends an evicted pod. Without one, the reboot does.
            elif is_ready(api.request("GET", "/api/v1/nodes/" + node)):
                remaining[_name(pod)] = ""
        return not remaining

    def make() -> None:
        api.request("PATCH", "/api/v1/nodes/" + node, {"spec": {"unschedulable": True}})
        if not wait_for(empty, _DRAIN_SECONDS, _EVICTION_PAUSE):
            names, why = ", ".join(list(remaining)[:3]), next(filter(None, remaining.values()), "")
            raise StepError(f"{node} could not be drained in {_DRAIN_SECONDS} s; still there: {names}. {why}".strip())

    return Change(make, [undo_step("uncordon", kubeconfig=args["kubeconfig"], node=node, cordoned=args["cordoned"])])


def uncordon(args: Args) -> Change:
    """With `old_boot`, first wait until the node is Ready on another boot than that."""
    api, path = Api(args["kubeconfig"], 10), "/api/v1/nodes/" + args["node"]

    def back() -> bool:
        with contextlib.suppress(ApiError):  # the API server may be starting too
            node = api.request("GET", path)
            return is_ready(node) and node["status"]["nodeInfo"]["bootID"] != args["old_boot"]
        return False

    def make() -> None:
        if args.get("old_boot") and not wait_for(back, _READY_SECONDS):
            raise StepError(f"{args['node']} was not Ready within {_READY_SECONDS} s of its reboot.")
        if not args["cordoned"]:
            api.request("PATCH", path, {"spec": {"unschedulable": None}})

    return Change(make, [])
