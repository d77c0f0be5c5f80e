"""How the nodes that fail differ from those that work."""

import re
from collections.abc import Iterator, Sequence

from .._core import Evidence, grouped, some
from .._model import Node
from .._parse import resolv
from .._parse.sysctl import dotted

_SOURCE = "odd one out"
_SHOWN = 8
# These differ between any two machines.
_OWN_SYSCTLS = re.compile(r"nf_conntrack_(count|max)$")


def _traits(node: Node) -> Iterator[tuple[str, object]]:
    snapshot, uplink = node.snapshot, node.net.links.get(node.links.uplink or "")
    nics = snapshot.sections.get("nics", {})
    yield "kernel", node.system["kernel"]
    # One that did not answer in time is unknown, and not absent.
    has_none = "iptables -V" not in snapshot.data["commands"] and "commands" not in snapshot.data["errors"]
    yield "iptables", "none" if has_none else (snapshot.command_or_none("iptables -V") or "").strip()
    yield "NIC driver", nics.get("drivers", {}).get(node.links.uplink or "")
    yield "NIC's MTU", uplink and uplink.mtu
    for link in node.links.tunnels:
        yield f"MTU of {link.name}", link.mtu
        if (offloads := nics.get("offload", {}).get(link.name)) is not None:
            yield f"checksum offload on {link.name}", "on" if offloads else "off"
    yield "pods' MTU", max((pod.data.get("mtu") or 0 for pod in node.pods), default=0) or None
    own = resolv.parse("", snapshot.files.get(node.kubelet.value("resolv-conf"), {}).get("text", ""))
    yield "resolvers", " ".join(own.servers) or "none"
    yield "search domains", " ".join(suffix for suffix in own.search if suffix != ".") or "none"
    for key, value in snapshot.sections.get("sysctls", {}).items():
        scope = key.split("/")[3] if "/conf/" in key else "all"
        if not _OWN_SYSCTLS.search(key) and scope in ("all", "default", node.links.uplink, node.pod_network.bridge):
            yield dotted(key), " ".join(value.split())
    yield "system", node.os_release.get("PRETTY_NAME")
    yield "architecture", node.system["machine"]
    for name, key in (("kubelet", "kubeletVersion"), ("container runtime", "containerRuntimeVersion")):
        yield name, node.kubelet.info.get(key)


def _table(nodes: Sequence[Node]) -> dict[str, dict[str, str]]:
    """By trait and node. What is not known of a node is left out."""
    found: dict[str, dict[str, str]] = {}
    for node in nodes:
        for trait, value in _traits(node):
            found.setdefault(trait, {}).update({node.name: str(value)} if value else {})
    listed = {node.name: packages for node in nodes if (packages := node.snapshot.sections.get("versions", {}))}
    for package in sorted({package for packages in listed.values() for package in packages}):
        found[f"package {package}"] = {name: own.get(package, "not installed") for name, own in listed.items()}
    return found


def _grouped(values: dict[str, str], nodes: Sequence[Node]) -> dict[str, list[str]]:
    return grouped((values[node.name], node.name) for node in nodes if node.name in values)


def compare(failing: Sequence[Node], working: Sequence[Node]) -> list[Evidence]:
    """A trait counts if no failing node shares its value with a working one."""
    if not failing or not working:
        return [Evidence(_SOURCE, "there is no working node to compare with")]
    found = []
    for trait, values in _table([*failing, *working]).items():
        bad, good = _grouped(values, failing), _grouped(values, working)
        if bad and good and not bad.keys() & good.keys():
            sides = (", ".join(f"{v} on {some(names, 3)}" for v, names in list(s.items())[:3]) for s in (bad, good))
            found.append(Evidence(f"{_SOURCE}: {trait}", "failing: {}; working: {}".format(*sides)))
    if len(found) > _SHOWN:
        rest = ", ".join(each.source.removeprefix(f"{_SOURCE}: ") for each in found[_SHOWN:])
        found[_SHOWN:] = [Evidence(_SOURCE, f"they also differ in {rest}")]
    same = (
        f"nothing sets {some([node.name for node in failing], 3)} apart from the working nodes in kernel, iptables, "
        "sysctls, MTU, NIC driver, resolvers or packages"
    )
    return found or [Evidence(_SOURCE, same)]
