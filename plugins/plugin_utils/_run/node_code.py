"""Which module does a job on a node, and the code that travels with `look`."""

import base64
import json
import re
import zlib
from importlib.util import resolve_name
from pathlib import Path

_FOLDER = Path(__file__).parents[2] / "module_utils"
_JOBS = ("collect", "probe", "witness", "locate")
_RELATIVE_IMPORT = re.compile(r"^ *from (\.[\w.]*) import (\([^)]*\)|.*)", re.M)


def _read_sources() -> dict[str, str]:
    found = {}
    for path in _FOLDER.rglob("*.py"):
        name = ".".join(("podnet", *path.relative_to(_FOLDER).with_suffix("").parts))
        found[name.removesuffix(".__init__")] = path.read_text("utf-8")
    return {**found, "podnet": ""}


def _needed_by(job: str, sources: dict[str, str]) -> dict[str, str]:
    """Its module, and all that this imports at any depth."""
    needed, waiting = {}, [f"podnet._looks.{job}"]
    while waiting:
        name = waiting.pop()
        if name in needed or name not in sources:
            continue
        needed[name], package = sources[name], name.rpartition(".")[0]
        waiting.append(package)
        for origin, imported in _RELATIVE_IMPORT.findall(sources[name]):
            module = resolve_name(origin, package)
            waiting += [module, *(f"{module}.{word}" for word in re.findall(r"\w+", imported))]
    return needed


def _payloads() -> dict[str, str]:
    sources = _read_sources()
    packed = {job: zlib.compress(json.dumps(_needed_by(job, sources)).encode()) for job in _JOBS}
    return {job: base64.b64encode(packed[job]).decode() for job in _JOBS}


# Compressed once, before the workers fork. Otherwise ssh would do it for each host.
_PAYLOADS = _payloads()


def invocation(job: str, request: object) -> tuple[str, dict[str, str]]:
    """The module's name and arguments."""
    if job in _JOBS:
        return "look", {"job": job, "sources": _PAYLOADS[job], "request": json.dumps(request)}
    return job, {"request": json.dumps(request)}
