"""The pods on this node, from /proc and the disk alone, so that it works without the API."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import socket
import sys
from typing import Iterator

from .. import _netns, _rtnetlink
from .._format import Pod
from .._mask import mask_resolv
from .._mask_corefile import mask_corefile
from .._text import decode
from . import crio
from .reader import Reader

_DNS_CONTAINERS = ("coredns", "node-cache")
_LOG_TAIL = 64 << 10
_LISTENING = {"tcp": "0A", "udp": "07"}
FIRST_EPHEMERAL_PORT = 32768
_NO_ARP, _PERMANENT = 0x80, 0x4


def addresses_in(reader: Reader, pid: int) -> list[str]:
    found = re.findall(r"-- (\S+)\n\s+/32 host LOCAL", reader.peek(f"/proc/{pid}/net/fib_trie"))
    for line in reader.peek(f"/proc/{pid}/net/if_inet6").splitlines():
        digits, _, _, scope = line.split()[:4]
        if scope == "00":
            found.append(str(ipaddress.IPv6Address(int(digits, 16))))
    return [address for address in dict.fromkeys(found) if not address.startswith("127.")]


def _address(digits: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """/proc prints each 32-bit word in the machine's byte order."""
    words = re.findall(".{8}", digits)
    return ipaddress.ip_address(b"".join(int(word, 16).to_bytes(4, sys.byteorder) for word in words))


def _listening(path: str, protocol: str) -> Iterator[tuple[str, bool]]:
    with open(path, encoding="ascii") as table:
        table.readline()
        for _, local, _, state, *_ in map(str.split, table):
            digits, _, port = local.partition(":")
            if state != _LISTENING[protocol]:
                # Listeners come first, ahead of what may be a million connections.
                if protocol == "tcp":
                    return
            elif protocol == "tcp" or int(port, 16) < FIRST_EPHEMERAL_PORT:
                address = _address(digits)
                yield f"{int(port, 16)}/{protocol}", (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _listens(reader: Reader, pid: int) -> list[tuple[str, bool]]:
    """A pod's ports, each with whether it is on the loopback."""
    found: set[tuple[str, bool]] = set()
    for table in ("tcp", "tcp6", "udp", "udp6"):
        with contextlib.suppress(OSError):
            found.update(_listening(f"{reader.root}/proc/{pid}/net/{table}", table[:3]))
    return sorted(found)


def _gateway(reader: Reader, pid: int) -> str:
    """The IPv4 gateway of eth0, if the pod has to find it by ARP."""
    default = re.search(r"^eth0\s+0{8}\s+(?!0{8})(\w{8})", reader.peek(f"/proc/{pid}/net/route"), re.M)
    flags = reader.peek(f"/proc/{pid}/root/sys/class/net/eth0/flags")
    # Without /proc/net/packet, a packet socket would load a module.
    if not (default and flags and reader.exists(f"/proc/{pid}/net/packet")) or int(flags, 16) & _NO_ARP:
        return ""
    address = str(_address(default[1]))
    entry = re.search(rf"^{re.escape(address)}\s+\S+\s+(\S+)", reader.peek(f"/proc/{pid}/net/arp"), re.M)
    return "" if entry and int(entry[1], 16) & _PERMANENT else address


def route_mtu(pid: int, namespace: str) -> int:
    """That of the default route, or 0. Cilium leaves a pod's link at the NIC's MTU, and lowers only this."""

    def read() -> list[_rtnetlink.Record]:
        return _rtnetlink.routes(socket.AF_INET) + _rtnetlink.routes(socket.AF_INET6)

    try:
        routes = _netns.inside(pid, namespace, read)
    except OSError:
        return 0
    return min((each["mtu"] for r in routes if r["dst"] == "default" for each in r.get("metrics", ())), default=0)


def _without_a_process(reader: Reader, folders: dict[str, str], members: dict[str, list[int]]) -> dict[str, str]:
    """DNS pods that wait for their next try under CRI-O, each with the path of its resolver file."""
    idle = [
        uid
        for uid, folder in folders.items()
        if uid not in members and any(reader.exists(f"{folder}/{name}") for name in _DNS_CONTAINERS)
    ]
    return {uid: path for uid, path in crio.resolver_copies(reader).items() if uid in idle} if idle else {}


def _log(reader: Reader, path: str) -> str:
    # Most nodes run no DNS pod, and need not compile its patterns.
    from .._dns_log import mask_dns_log

    try:
        with open(reader.root + path, "rb") as stream:
            if stream.seek(max(0, os.fstat(stream.fileno()).st_size - _LOG_TAIL)):
                # What is left of this line may start in the middle of a name.
                stream.readline()
            return mask_dns_log(decode(stream.read()))
    except OSError:
        return ""


def _dns_details(reader: Reader, uid: str, folder: str, kubelet_roots: list[str]) -> Pod:
    logs = reader.glob(*(f"{folder}/{name}/[0-9]*.log" for name in _DNS_CONTAINERS))
    newest = sorted(logs, key=lambda path: int(re.findall(r"\d+", os.path.basename(path))[0]))[-2:]
    mounted = reader.glob(*(f"{root}/pods/{uid}/volumes/kubernetes.io~configmap/*/Corefile" for root in kubelet_roots))
    return {
        "logs": {path: _log(reader, path) for path in newest},
        "corefile": mask_corefile(reader.peek(mounted[0])) if mounted else None,
    }


def collect(reader: Reader, members: dict[str, list[int]], kubelet_roots: list[str]) -> list[Pod]:
    folders = {path.rpartition("_")[2]: path for path in reader.glob("/var/log/pods/*_*_*")}
    host_network = reader.link("/proc/1/ns/net")
    pods = []
    idle = _without_a_process(reader, folders, members)
    for uid in sorted({*members, *idle}):
        pids = members.get(uid, [])
        # The oldest process is the sandbox, which outlives crashing containers.
        pid = next((p for p in pids if reader.link(f"/proc/{p}/ns/net") not in ("", host_network)), None)
        folder = folders.get(uid, "")
        namespace, name = os.path.basename(folder).split("_")[:2] if folder else ("", uid)
        containers = [os.path.basename(path) for path in reader.glob(folder + "/*")] if folder else []
        copies = (
            f"/proc/{p}/root/etc/resolv.conf"
            for p in pids
            if reader.link(f"/proc/{p}/ns/mnt") != reader.link("/proc/1/ns/mnt")
        )
        copy = next((path for path in copies if reader.exists(path) and not reader.link(path)), idle.get(uid))
        ports = _listens(reader, pid) if pid else []
        pod: Pod = {
            "uid": uid,
            "namespace": namespace,
            "name": name,
            "containers": containers,
            "pid": pid,
            "netns": reader.link(f"/proc/{pid}/ns/net") if pid else "",
            "addresses": addresses_in(reader, pid) if pid else [],
            "mtu": int(reader.peek(f"/proc/{pid}/root/sys/class/net/eth0/mtu") or 0) if pid else 0,
            "peer_index": reader.peek(f"/proc/{pid}/root/sys/class/net/eth0/iflink").strip() if pid else "",
            "listens": [port for port, on_loopback in ports if not on_loopback],
            "listens_on_loopback": [port for port, on_loopback in ports if on_loopback],
            "gateway": _gateway(reader, pid) if pid else "",
            "resolv": {"path": copy, "text": mask_resolv(reader.peek(copy))} if copy else None,
        }
        if pid and not reader.root:
            pod["route_mtu"] = route_mtu(pid, pod["netns"])
        if set(containers) & set(_DNS_CONTAINERS):
            pod.update(_dns_details(reader, uid, folder, kubelet_roots))
        pods.append(pod)
    return pods
