"""Cluster objects, cut down to listed fields before they leave the node."""

from __future__ import annotations

import base64
import calendar
import contextlib
import hashlib
import re
import time
from typing import Any, cast

from .. import _kubeconfig
from .._eviction import loses_data
from .._kube_api import Api, ApiError, is_ready
from .._mask import hide, mask_log
from .._mask_corefile import mask_corefile
from .._objects import (
    ApiEndpoint,
    ApiNode,
    ApiPod,
    ApiService,
    ApiView,
    ClusterView,
    ConfigMap,
    DnsWorkload,
    Identity,
    Policy,
    SetupFailure,
)
from .._text import guard
from . import policies

Object = Any
_SILENCE_SECONDS = 4
_SYSTEM = "namespaces/kube-system"
_DNS_IMAGE = re.compile(r"coredns|node-cache|nodelocaldns")
_DNS_LABELS = "k8s-app in (kube-dns,coredns,node-local-dns,nodelocaldns)"
_MANAGER_MARKS = (
    ("argocd.argoproj.io/", "Argo CD"),
    ("toolkit.fluxcd.io/", "Flux"),
    ("meta.helm.sh/", "Helm"),
    ("objectset.rio.cattle.io/", "k3s"),
)
_RANGE_SETTINGS = re.compile(
    r"^\s*\"?(podSubnet|serviceSubnet|clusterCIDR|mode|Network|IPv6Network)\"?: *\"?([\w./:,]+)", re.M
)
_MESH_MARKS = ("sidecar.istio.io/status", "linkerd.io/proxy-version", "kuma.io/sidecar-injected")
_SETUP_FAILURES = ("FailedCreatePodSandBox", "NetworkNotReady", "FailedMount", "FailedAttachVolume")
_MESSAGE_LENGTH = 600
_SERVER = re.compile(r"[0-9.]{7,15}(:\d+)?|[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}")


def _seconds(moment: str | None) -> int:
    return calendar.timegm(time.strptime(moment[:19], "%Y-%m-%dT%H:%M:%S")) if moment else 0


def _message(item: Object) -> str:
    # The cause comes last.
    return mask_log(item.get("message") or "")[-_MESSAGE_LENGTH:]


def _identity(item: Object) -> Identity:
    meta = item["metadata"]
    return {"namespace": meta.get("namespace", ""), "name": meta["name"], "labels": meta.get("labels") or {}}


def _manager(item: Object) -> str:
    meta = item["metadata"]
    keys = " ".join([*(meta.get("annotations") or ()), *(meta.get("labels") or ())])
    appliers = " ".join(entry.get("manager", "") for entry in meta.get("managedFields") or ())
    return "Argo CD" if "argocd" in appliers else next((name for mark, name in _MANAGER_MARKS if mark in keys), "")


def _node(item: Object) -> ApiNode:
    spec, status = item["spec"], item.get("status", {})
    annotations = item["metadata"].get("annotations") or {}
    readiness: Object = next((each for each in status.get("conditions") or () if each["type"] == "Ready"), {})
    return {
        "name": item["metadata"]["name"],
        "ready": is_ready(item),
        "why_not_ready": "" if is_ready(item) else _message(readiness),
        "kubelet_port": status.get("daemonEndpoints", {}).get("kubeletEndpoint", {}).get("Port", 0),
        "cordoned": bool(spec.get("unschedulable")),
        "roles": [key.partition("/")[2] for key in _identity(item)["labels"] if key.startswith("node-role.")],
        "pod_ranges": spec.get("podCIDRs") or [],
        "addresses": status.get("addresses") or [],
        "info": {
            key: status.get("nodeInfo", {}).get(key, "")
            for key in ("kubeletVersion", "containerRuntimeVersion", "bootID", "operatingSystem")
        },
        "annotations": {
            key: value for key, value in annotations.items() if key.startswith(("flannel.", "projectcalico.org/"))
        },
    }


def _pod(item: Object) -> ApiPod:
    spec, status = item["spec"], item.get("status", {})
    containers = status.get("containerStatuses") or ()
    notes = item["metadata"].get("annotations") or {}
    return ApiPod(
        **_identity(item),
        uid=item["metadata"]["uid"],
        node=spec.get("nodeName", ""),
        host_network=bool(spec.get("hostNetwork")),
        host_ports=[
            p["hostPort"] for c in spec.get("containers", ()) for p in c.get("ports") or () if p.get("hostPort")
        ],
        dns_policy=spec.get("dnsPolicy", ""),
        meshed=notes.get("ambient.istio.io/redirection") == "enabled" or any(mark in notes for mark in _MESH_MARKS),
        runtime_class=spec.get("runtimeClassName", ""),
        since=_seconds(status.get("startTime")),
        addresses=[entry["ip"] for entry in status.get("podIPs") or ()],
        ready=is_ready(item),
        leaving="deletionTimestamp" in item["metadata"],
        phase=status.get("phase", ""),
        drain_loses_data=loses_data(item),
        restarts=sum(container.get("restartCount", 0) for container in containers),
        waiting=next((c["state"]["waiting"].get("reason", "") for c in containers if "waiting" in c["state"]), ""),
    )


def _service(item: Object) -> ApiService:
    spec = item["spec"]
    fields = ("type", "clusterIPs", "ports", "selector", "externalTrafficPolicy", "internalTrafficPolicy")
    return cast(ApiService, {**_identity(item), **{field: spec.get(field) for field in fields}})


def _endpoints(piece: Object) -> list[ApiEndpoint]:
    ports = {port.get("name", ""): port.get("port") for port in piece.get("ports") or ()}
    return [
        {
            "address": address,
            "ready": endpoint.get("conditions", {}).get("ready", True),
            "node": endpoint.get("nodeName", ""),
            "ports": ports,
        }
        for endpoint in piece.get("endpoints") or ()
        for address in endpoint["addresses"]
    ]


def _is_one_per_node(template: Object) -> bool:
    """Whether two of its pods cannot share a node."""
    spec, labels = template["spec"], template.get("metadata", {}).get("labels", {})
    terms = spec.get("affinity", {}).get("podAntiAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    selectors = [term.get("labelSelector") or {} for term in terms or ()]
    shunned = [pair for selector in selectors for pair in selector.get("matchLabels", {}).items()]
    for rule in (rule for selector in selectors for rule in selector.get("matchExpressions", ())):
        shunned += [(rule["key"], value) for value in rule["values"]] if rule["operator"] == "In" else []
    ports = (port for container in spec["containers"] for port in container.get("ports") or ())
    return any(port.get("hostPort") for port in ports) or any(pair in labels.items() for pair in shunned)


def _dns_workload(item: Object, kind: str) -> DnsWorkload | None:
    spec = item["spec"]["template"]["spec"]
    container = next((c for c in spec["containers"] if _DNS_IMAGE.search(c["image"].rpartition("/")[2])), None)
    if container is None or "autoscaler" in container["image"]:
        return None
    maps = {volume["name"]: volume["configMap"] for volume in spec.get("volumes") or () if "configMap" in volume}
    arguments = " ".join([*container.get("command", ()), *container.get("args", ())])
    return DnsWorkload(
        **_identity(item),
        kind=kind,
        image=container["image"],
        replicas=item["spec"].get("replicas"),
        selector=item["spec"]["selector"].get("matchLabels") or {},
        dns_policy=spec.get("dnsPolicy", ""),
        host_network=bool(spec.get("hostNetwork")),
        one_per_node=_is_one_per_node(item["spec"]["template"]),
        flags=dict(re.findall(r"-(conf|localip|upstreamsvc)[= ](\S+)", arguments)),
        mounts=[
            {
                "path": m["mountPath"],
                "sub_path": m.get("subPath", ""),
                "map": maps[m["name"]]["name"],
                "items": maps[m["name"]].get("items"),
            }
            for m in container.get("volumeMounts") or ()
            if m["name"] in maps
        ],
    )


def _config_map(item: Object) -> ConfigMap:
    def masked(key: str, text: str) -> str:
        if key == "upstreamNameservers":
            # The node cache forwards to these. Only addresses are shown.
            return re.sub(r'[^\s",\[\]]+', lambda word: word[0] if _SERVER.fullmatch(word[0]) else hide(word[0]), text)
        return mask_corefile(text) if re.search(r"Corefile|\.(server|override|conf)$", key) else hide(text)

    data = item.get("data") or {}
    return {"manager": _manager(item), "data": {k: {"text": masked(k, v), "guard": guard(v)} for k, v in data.items()}}


def _services(api: Api) -> list[ApiService]:
    services = map(_service, api.items("/api/v1/services"))
    found: dict[tuple[str, str], Object] = {(s["namespace"], s["name"]): dict(s, endpoints=[]) for s in services}
    for piece in api.items("/apis/discovery.k8s.io/v1/endpointslices"):
        identity = _identity(piece)
        if service := found.get((identity["namespace"], identity["labels"].get("kubernetes.io/service-name", ""))):
            service["endpoints"] += _endpoints(piece)
    return list(found.values())


def _setup_failures(api: Api) -> dict[str, SetupFailure]:
    """By a pod's UID, the last thing that kubelet said against starting it. Only words on the sandbox are kept."""
    found: dict[str, SetupFailure] = {}
    for event in api.items("/api/v1/events", fieldSelector="type=Warning,involvedObject.kind=Pod"):
        uid, moment = event["involvedObject"].get("uid", ""), _seconds(event.get("lastTimestamp"))
        if event.get("reason") in _SETUP_FAILURES and (uid not in found or moment >= found[uid]["time"]):
            is_sandbox = event["reason"] in _SETUP_FAILURES[:2]
            found[uid] = {"reason": event["reason"], "time": moment, "message": _message(event) if is_sandbox else ""}
    return found


def _whole_cluster(api: Api) -> ClusterView:
    workloads = [
        workload
        for kind in ("deployments", "daemonsets")
        for workload in (_dns_workload(item, kind) for item in api.items(f"/apis/apps/v1/{_SYSTEM}/{kind}"))
        if workload
    ]
    selectors = {
        _DNS_LABELS,
        *(",".join(f"{k}={v}" for k, v in w["selector"].items()) for w in workloads if w["selector"]),
    }
    pods = {
        p["metadata"]["uid"]: _pod(p)
        for s in sorted(selectors)
        for p in api.items(f"/api/v1/{_SYSTEM}/pods", labelSelector=s)
    }
    maps = {m["map"]: api.get(f"/api/v1/{_SYSTEM}/configmaps/{m['map']}") for w in workloads for m in w["mounts"]}
    settings: dict[str, str] = {}
    for path in (
        f"{_SYSTEM}/configmaps/kube-proxy",
        f"{_SYSTEM}/configmaps/kubeadm-config",
        "namespaces/kube-flannel/configmaps/kube-flannel-cfg",
    ):
        for text in ((api.get("/api/v1/" + path) or {}).get("data") or {}).values():
            settings.update(_RANGE_SETTINGS.findall(text))
    calico = "/apis/crd.projectcalico.org/v1/ippools"
    view: ClusterView = {
        "nodes": [_node(item) for item in api.items("/api/v1/nodes")],
        "services": _services(api),
        "dns_workloads": workloads,
        "dns_pods": list(pods.values()),
        "config_maps": {name: _config_map(item) for name, item in maps.items() if item},
        "settings": settings,
        "ip_pools": [pool["spec"]["cidr"] for pool in api.items(calico) if not pool["spec"].get("disabled")],
        "policies": [
            cast(Policy, dict(_identity(p), spec=p["spec"]))
            for p in api.items("/apis/networking.k8s.io/v1/networkpolicies")
        ],
        "system_labels": _identity(api.get(f"/api/v1/{_SYSTEM}"))["labels"],
    }
    # The rest is of use without these, and the controller says what it then cannot tell.
    with contextlib.suppress(ApiError):
        view["setup_failures"] = _setup_failures(api)
    with contextlib.suppress(ApiError):
        view.update(policies.collect(api))
    return view


def node_name_in(credentials: _kubeconfig.Credentials) -> str:
    """The name in kubelet's certificate, which the inventory's and the host's names need not match."""
    pem = re.search(rb"-----BEGIN CERTIFICATE-----(.*?)-----END", credentials.certificate_and_key, re.S)
    subject = re.search(rb"(.)system:node:", base64.b64decode(pem[1]), re.S) if pem else None
    if not subject:
        return ""
    return subject.string[subject.end() : subject.end(1) + subject[1][0]].decode(errors="replace")


def _own_view(api: Api, result: ApiView, has_admin: bool) -> None:
    """What any kubelet may read. It makes an audit of one worker useful."""
    authority = re.sub(rb"\s", b"", api.credentials.authority.partition(b"-----END")[0])
    result.update({"server": api.credentials.server, "authority": hashlib.sha256(authority).hexdigest()[:16]})
    name = result["node_name"] = node_name_in(api.credentials)
    if not name:
        return
    node = api.get("/api/v1/nodes/" + name)
    result["node"] = _node(node) if node else None
    result["pods"] = [_pod(item) for item in api.items("/api/v1/pods", fieldSelector="spec.nodeName=" + name)]
    if not has_admin:
        services = (_service(item) for item in api.items(f"/api/v1/{_SYSTEM}/services"))
        result["dns_services"] = [s for s in services if any(port["port"] == 53 for port in s["ports"] or ())]


def collect(admin_kubeconfigs: list[str], node_kubeconfigs: list[str], seconds: float) -> ApiView:
    result: ApiView = {}
    # A node that needs longer to be read is often the one that runs the API server.
    silence = max(_SILENCE_SECONDS, seconds / 4)
    for kubeconfig in (node_kubeconfigs or admin_kubeconfigs)[:1]:
        try:
            _own_view(Api(kubeconfig, silence), result, bool(admin_kubeconfigs))
        except ApiError as error:
            result["own_error"] = str(error)
    for kubeconfig in admin_kubeconfigs:
        try:
            result.update({"cluster": _whole_cluster(Api(kubeconfig, silence)), "kubeconfig": kubeconfig})
            break
        except ApiError as error:
            result["error"] = str(error)
    return result
