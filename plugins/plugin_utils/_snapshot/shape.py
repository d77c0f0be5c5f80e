"""The parts of a snapshot that the whole report leans on. Damage elsewhere costs only the checks that meet it."""

from types import NoneType
from typing import Any

_ABSENCES = ("unreachable", "failed", "skipped")
_TEXTS = {"*": {"text?": str, "out?": str, "error?": str}}
_DNS_POD = {
    **dict.fromkeys(("name", "uid", "node", "phase", "waiting"), str),
    **dict.fromkeys(("ready", "leaving", "host_network"), bool),
    "labels": dict,
    "addresses": [str],
}
_DNS_WORKLOAD = {
    **dict.fromkeys(("name", "image"), str),
    **dict.fromkeys(("labels", "selector", "flags"), dict),
    "mounts": [{"path": str, "sub_path": str, "map": str, "items": list | None}],
}
_CLUSTER = {
    "nodes": [{"name": str}],
    "services": [{"name": str, "namespace": str, "ports": list | None, "clusterIPs": list | None}],
    "dns_workloads": [_DNS_WORKLOAD],
    "dns_pods": [_DNS_POD],
    "config_maps": {"*": {"manager": str, "data": {"*": {"text": str, "guard": str}}}},
}
_SECTIONS = {
    "system?": dict.fromkeys(("hostname", "os", "kernel", "machine"), str),
    "platform?": dict,
    "places?": {"data_dirs": [str]},
    "pods?": [{"uid": str, "addresses": [str]}],
    "api?": {"authority?": str, "node?": (NoneType, {"annotations?": dict}), "cluster?": _CLUSTER},
}
# A list gives its items' shape, and a tuple a choice. "?" marks a key that may be absent, and "*" stands for every key.
_SNAPSHOT = {
    "files": _TEXTS,
    "commands": _TEXTS,
    "errors": {"*": str},
    "cuts?": {"*": bool},
    "sections": _SECTIONS,
    "kubelet_settings?": {"*": dict},
    "probes?": [dict.fromkeys(("kind", "protocol", "address"), str)],
}


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        return any(_fits(value, choice) for choice in shape)
    if not isinstance(shape, dict):
        return isinstance(value, shape)
    if not isinstance(value, dict):
        return False
    if "*" in shape:
        return all(_fits(item, shape["*"]) for item in value.values())
    return all(
        _fits(value[name], inner) if (name := key.removesuffix("?")) in value else name != key
        for key, inner in shape.items()
    )


def is_whole(record: dict[str, Any]) -> bool:
    if "absent" in record:
        return _fits(record["absent"], {"*": str}) and record["absent"].get("status") in _ABSENCES
    return _fits(record, _SNAPSHOT)
