"""Replace a workload's pods one by one, through a control-plane node's own kubeconfig."""

from __future__ import annotations

import time
from typing import Any, Mapping

from .. import _probe
from .._format import ProbeRecord
from .._kube_api import Api, ApiError, is_ready
from .._orders import Args
from .base import Change, StepError, undo_step, wait_for

Pod = Any
_SUCCESSOR_SECONDS = 120
_SCHEDULER_SECONDS = 20
_ENDPOINT_SECONDS = 20
_PROXY_SYNC_SECONDS = 2
_OWNER_LABEL = "pod-template-hash"


class _Pods:
    """The pods of one workload."""

    def __init__(self, args: Args) -> None:
        self.api = Api(args["kubeconfig"], 10)
        self.path = f"/api/v1/namespaces/{args['namespace']}/pods"
        self.selector = args["selector"]
        self.query = args.get("query")
        self.accepts_outage = args.get("outage", False)

    def living(self) -> list[Pod]:
        pods = self.api.items(self.path, labelSelector=self.selector)
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def serves(self, pod: Pod) -> bool:
        if not is_ready(pod) or not self.query:
            return is_ready(pod)
        probe = ProbeRecord(protocol="udp", address=pod["status"]["podIP"], port=53, messages=[self.query])
        return any(attempt["outcome"] == "answered" for attempt in _probe.send([probe])[0])

    def delete(self, pod: Pod) -> None:
        try:
            options = {"preconditions": {"uid": pod["metadata"]["uid"]}}
            self.api.request("DELETE", f"{self.path}/{pod['metadata']['name']}", options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    def label(self, name: str, labels: Mapping[str, str | None]) -> None:
        self.api.request("PATCH", f"{self.path}/{name}", {"metadata": {"labels": labels}})

    def retire(self, pod: Pod) -> None:
        """A CoreDNS without `lameduck` stops at once, so every node must have ceased to send it queries first."""
        if is_ready(pod) and self.query:
            selected = (term.partition("=")[0] for term in self.selector.split(","))
            self.label(pod["metadata"]["name"], dict.fromkeys((*selected, _OWNER_LABEL)))
            wait_for(lambda: not self._is_endpoint(pod), _ENDPOINT_SECONDS)
            # No node says when its kube-proxy has caught up with that.
            time.sleep(_PROXY_SYNC_SECONDS)
        self.delete(pod)

    def _is_endpoint(self, pod: Pod) -> bool:
        slices = self.api.items(f"/apis/discovery.k8s.io/v1/namespaces/{pod['metadata']['namespace']}/endpointslices")
        listed = (endpoint for each in slices for endpoint in each.get("endpoints") or ())
        return any(pod["status"]["podIP"] in endpoint["addresses"] for endpoint in listed)

    def wait_until_gone(self, pod: Pod) -> None:
        def is_gone() -> bool:
            now = self.api.get(f"{self.path}/{pod['metadata']['name']}")
            return now is None or now["metadata"]["uid"] != pod["metadata"]["uid"]

        wait_for(is_gone, _SUCCESSOR_SECONDS)

    def _newcomers(self, known: set[str]) -> list[Pod]:
        return [pod for pod in self.living() if pod["metadata"]["uid"] not in known]

    def _has_room(self, known: set[str]) -> bool:
        """Whether a successor has a node, once the scheduler has spoken."""
        wait_for(lambda: all(_is_placed(pod) or _no_room(pod) for pod in self._newcomers(known)), _SUCCESSOR_SECONDS)
        return any(map(_is_placed, self._newcomers(known)))

    def _wait_for_successor(self, known: set[str], seconds_for_room: float) -> None:
        def is_settled() -> bool:
            return any(_is_crashing(pod) or self.serves(pod) for pod in self._newcomers(known))

        exists = wait_for(lambda: self._newcomers(known), _SUCCESSOR_SECONDS)
        if exists and wait_for(lambda: self._has_room(known), seconds_for_room):
            wait_for(is_settled, _SUCCESSOR_SECONDS)

    def replace(self, old: Pod) -> None:
        """A pod that serves stays until its successor does, unless it is in that successor's way."""
        meta, current = old["metadata"], self.living()
        # One that is still waiting for a node may get the place that comes free.
        known = {pod["metadata"]["uid"] for pod in current if _is_placed(pod)}
        if meta["uid"] not in known:
            return
        others_serve = any(self.serves(pod) for pod in current if pod["metadata"]["uid"] != meta["uid"])
        if not meta.get("ownerReferences") and others_serve:
            # An interrupted replacement left it behind, and its successor is there already.
            self.retire(old)
            return
        stays = _OWNER_LABEL in meta["labels"] and self.serves(old)
        may_go_first = others_serve or self.accepts_outage
        if stays:
            # Without this label its ReplicaSet starts a successor, while the Service still selects the pod.
            self.label(meta["name"], {_OWNER_LABEL: None})
            self._wait_for_successor(known, 0 if may_go_first else _SCHEDULER_SECONDS)
        if not stays or (may_go_first and not self._has_room(known)):
            if stays and others_serve:
                self.retire(old)
            else:
                self.delete(old)
            stays = False
            self._free_place(old, known)
            self._wait_for_successor(known, _SCHEDULER_SECONDS)
        if not any(map(self.serves, self._newcomers(known))):
            raise StepError(f"The pod that replaces {meta['name']} {self._trouble(self._newcomers(known), meta)}")
        if stays:
            self.retire(old)

    def _free_place(self, old: Pod, known: set[str]) -> None:
        """The scheduler may not see that the pod which went was in the way, and then waits for five minutes."""
        if wait_for(lambda: self._newcomers(known), _SUCCESSOR_SECONDS) and not self._has_room(known):
            self.wait_until_gone(old)
            for pod in filter(_no_room, self._newcomers(known)):
                self.delete(pod)

    def _trouble(self, successors: list[Pod], old: Any) -> str:
        kubectl, selector = f"kubectl -n {old['namespace']}", f"-l {self.selector}"
        if not successors:
            return f"was never created. See `{kubectl} get events`."
        if not any(map(_is_placed, successors)):
            return f'has no node to run on. The scheduler says: "{_no_room(successors[0]) or "nothing"}"'
        containers = [c for pod in successors for c in pod["status"].get("containerStatuses", ())]
        waiting = [c["state"]["waiting"].get("reason") for c in containers if "waiting" in c["state"]]
        if len(waiting) == len(containers) and not any(container["restartCount"] for container in containers):
            return f"never started ({waiting[0] if waiting else 'Pending'}). See `{kubectl} describe pods {selector}`."
        return f"does not answer. See `{kubectl} logs {selector}`."


def _is_crashing(pod: Pod) -> bool:
    return not is_ready(pod) and any(c["restartCount"] > 1 for c in pod["status"].get("containerStatuses", ()))


def _is_placed(pod: Pod) -> bool:
    return bool(pod["spec"].get("nodeName"))


def _no_room(pod: Pod) -> str:
    """The scheduler's words, if it has found no node."""
    refusals = (c for c in pod["status"].get("conditions", ()) if c.get("reason") == "Unschedulable")
    return next((refusal.get("message") or "Unschedulable" for refusal in refusals), "")


def replace_pods(args: Args) -> Change | None:
    """One by one, the broken ones first."""
    pods = _Pods(args)
    living = pods.living()
    old = sorted((pod for pod in living if pod["metadata"]["uid"] in args["uids"] and _is_placed(pod)), key=is_ready)
    if not old:
        return None
    ready = [pod for pod in living if is_ready(pod)]
    if not any(pods.serves(pod) for pod in ready):
        # This host has no way to ask them (a network policy, perhaps), so readiness has to do.
        pods.query = None
    owners = {pod["metadata"]["name"]: pod["metadata"]["labels"].get(_OWNER_LABEL) for pod in old}
    place = {key: args[key] for key in ("kubeconfig", "namespace", "selector")}
    known = [pod["metadata"]["uid"] for pod in living]
    undo = undo_step("settle_pods", last=True, owners=owners, known=known, outage=pods.accepts_outage, **place)

    def make() -> None:
        for pod in old:
            pods.replace(pod)

    return Change(make, [undo])


def settle_pods(args: Args) -> Change:
    """After a replacement that did not finish: hand a pod back to its owner, and retry successors that failed."""
    pods = _Pods(args)

    def make() -> None:
        living = pods.living()
        for name in set(args["owners"]) - {pod["metadata"]["name"] for pod in living}:
            retired = pods.api.get(f"{pods.path}/{name}")
            if retired and retired["metadata"]["uid"] in args["known"]:
                pods.delete(retired)
        for pod in living:
            meta = pod["metadata"]
            if args["owners"].get(meta["name"]) and _OWNER_LABEL not in meta["labels"]:
                pods.label(meta["name"], {_OWNER_LABEL: args["owners"][meta["name"]]})
            elif meta["uid"] not in args["known"] and not is_ready(pod):
                pods.delete(pod)

    return Change(make, [])
