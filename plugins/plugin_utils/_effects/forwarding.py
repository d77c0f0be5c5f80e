"""The links on which the operator has turned forwarding off. The global switch would turn them all on."""

from .._analysis import boot, bystanders
from .._analysis.bystanders import Bystanders, Connection, Party
from .._model import Cluster, Node
from .._probes import judge
from .._tracer import DropKind


def key(link: str, family: int = 4) -> str:
    return f"net/ipv{family}/conf/{link}/forwarding"


def is_named_off(node: Node, link: str, family: int) -> bool:
    return bool(boot.switched_off(node, [key(link, family)]))


def _is_masqueraded(party: Party, others: Bystanders) -> bool:
    """Then somebody has set the node up as that network's router."""
    if others.outside is None:
        return False
    net = others.node.net.with_sysctl(boot.SWITCHES[others.family], "1")
    traced = bystanders.trace(net, others.node, Connection(party, others.outside, *bystanders.ANY_PORT))
    return any(path.left and path.left.source != party.address for path in traced.paths)


def held_off(node: Node, cluster: Cluster, family: int) -> list[str]:
    """Links that do not forward, that a sysctl file keeps so, and that the cluster does not need."""
    own = bystanders.own_links(node)
    off = [name for name in node.net.links if name not in own and node.kernel.sysctl(key(name, family)) == "0"]
    held = [name for name in off if name != "lo" and node.links.addresses_on(name) and is_named_off(node, name, family)]
    if off and boot.switched_off(node, [boot.SWITCHES[family]]):
        needed = {
            drop.interface for drop in judge.known_obstacles_on(node, cluster) if drop.kind == DropKind.FORWARDING_OFF
        }
        others = Bystanders(node, cluster, family)
        unneeded = (party for party in others.networks if party.link in off and party.link not in needed)
        held += [party.link for party in unneeded if not _is_masqueraded(party, others)]
    return list(dict.fromkeys(held))
