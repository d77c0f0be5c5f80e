"""What an audit could not see, beyond what a check said when it stopped."""

from collections.abc import Container, Iterator

from .._core import NotChecked, some
from .._model import Cluster, Fleet, Node
from .._probes import judge

# These only add detail to a finding or to a repair, or have a check that says where it needs them.
_OPTIONAL_SECTIONS = ("versions", "lock", "iptables_tools", "boot_firewall", "conntrack")


def of_fleet(fleet: Fleet) -> Iterator[NotChecked]:
    yield from (NotChecked(None, name, host.reason) for name, host in fleet.unheard.items())
    for cluster in fleet.clusters:
        if (absent := cluster.absent_nodes) and not (fleet.limited or fleet.unheard):
            reason = f"The cluster has nodes that the inventory lacks: {some(absent, 10)}."
            yield NotChecked(None, None, reason, cluster.name, counts=False)
        if traced_past := [node.name for node in cluster.nodes if node.pod_network.uses_ebpf]:
            yield NotChecked(
                None, None, f"The eBPF data path on {len(traced_past)} nodes is not traced.", cluster.name, counts=False
            )


def _is_needed(command: str, node: Node, cluster: Cluster) -> bool:
    """Healthy nodes may lack the others: IPv6 may be off, and ipset or bridge not installed."""
    if command in ("routes6", "rules6", "ip6tables -V"):
        return 6 in cluster.pod_families
    if command in ("neighbours", "fdb"):
        return node.links.are_readable and any(link.kind == "vxlan" for link in node.links.tunnels)
    return command in ("addresses", "routes4", "rules4", "nft", "iptables -V") or command.endswith("-save")


def _uses_sets(node: Node) -> bool:
    saved = (entry.get("out", "") for name, entry in node.snapshot.data["commands"].items() if name.endswith("-save"))
    return any("--match-set" in text for text in saved)


def _unread(node: Node, cluster: Cluster) -> Iterator[tuple[str, bool]]:
    """Each reason, and whether it makes the audit incomplete."""
    for command in sorted(node.snapshot.data["commands"]):
        if (reason := node.commands.why_unread(command)) and (command != "ipset" or _uses_sets(node)):
            yield reason, _is_needed(command, node, cluster)
    for section, reason in sorted(node.snapshot.data["errors"].items()):
        if section != "probes":
            yield reason, section not in _OPTIONAL_SECTIONS
    yield from sorted(node.snapshot.data.get("cuts", {}).items())


def of_nodes(cluster: Cluster, said: Container[tuple[str | None, str]]) -> Iterator[NotChecked]:
    """Input that is missing though no check stopped for it: the tracer goes on, and then proves less."""
    for node in cluster.nodes:
        found: dict[str, bool] = {}
        for reason, is_needed in _unread(node, cluster):
            found[reason] = found.get(reason, False) or (is_needed and not cluster.options.on(node.name).only)
        for reason, counts in found.items():
            if (node.name, reason) not in said:
                yield NotChecked(None, node.name, reason, cluster.name, counts=counts)


def of_probes(cluster: Cluster) -> Iterator[NotChecked]:
    """With no probes at all, each check that needs them says so itself."""
    silent = judge.unprobed(cluster)
    for name, reason in silent.items() if len(silent) < len(cluster.networked) else ():
        yield NotChecked(None, name, f"It sent no probes: {reason}", cluster.name)
