"""DNS flows in the connection-tracking table, reduced on the node."""

from __future__ import annotations

import re

from .. import _conntrack
from .._format import FlowGroup, Modules
from . import kernel
from .pods import FIRST_EPHEMERAL_PORT, addresses_in
from .reader import NotRead, Reader


def collect(reader: Reader, modules: Modules, pods: dict[str, list[int]]) -> list[FlowGroup]:
    if not kernel.is_present(modules, "nf_conntrack_netlink"):
        raise NotRead("Connections are not listed: nf_conntrack_netlink is not loaded, and an audit loads nothing.")
    open_ports: dict[str, set[int]] = {}
    for pid in {reader.link(f"/proc/{pids[0]}/ns/net"): pids[0] for pids in (*pods.values(), [1])}.values():
        sockets = reader.peek(f"/proc/{pid}/net/udp") + reader.peek(f"/proc/{pid}/net/udp6")
        ports = {int(port, 16) for port in re.findall(r"^\s*\d+: \w+:(\w+) ", sockets, re.M)}
        open_ports.update(dict.fromkeys(addresses_in(reader, pid), ports))

    def keeps_port(client: str, port: int) -> bool:
        """Its socket is still open, or the port was chosen on purpose."""
        return client in open_ports and (port in open_ports[client] or port < FIRST_EPHEMERAL_PORT)

    summary = _conntrack.summarise(_conntrack.read(), keeps_port)
    if summary.left_out:
        limit = f"the limit of {_conntrack.GROUP_LIMIT:,} pairs of addresses"
        reader.cuts[f"{summary.left_out:,} DNS flows in conntrack are past {limit}."] = summary.pinned_left_out > 0
    return summary.rows
