"""Routes, tunnels, and the edge of the known hosts."""

import json

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._tracer import Exit, Flow, Network, Pod, trace

from tests.unit.tracer.nodes import (
    INTERNET,
    NEIGHBOUR,
    NODE,
    OTHER_NODE,
    POD,
    REMOTE,
    SERVICE,
    SYSCTLS,
    ask,
    cluster,
    link,
    nft_chain,
    node,
    only_drop,
    table,
)

TUNNELS = [("vxlan", "-p udp --dport 8472"), ("tunl0", "-p ipencap"), ("flannel-wg", "-p udp --dport 51820")]


@pytest.mark.parametrize(("tunnel", "outer"), TUNNELS)
def test_the_outer_packet_is_walked_on_both_nodes(tunnel, outer):
    assert ask([node(1, tunnel=tunnel), node(2, tunnel=tunnel)]).verdict == "passes"
    blocked = table("filter", f"-A INPUT {outer} -j DROP")
    for hosts, expected in (
        ([node(1, tunnel=tunnel), node(2, tunnel=tunnel, legacy=blocked)], ("n2", "out", NODE)),
        ([node(1, tunnel=tunnel, legacy=blocked), node(2, tunnel=tunnel)], ("n1", "back", OTHER_NODE)),
    ):
        drop = only_drop(ask(hosts))
        assert (drop.host, drop.direction, drop.source, drop.outer) == (*expected, True)


@pytest.mark.parametrize(("tunnel", "outer"), TUNNELS[:2])
def test_a_lone_host_gets_its_traffic_through_the_tunnel(tunnel, outer):
    (path,) = ask(node(tunnel=tunnel)).paths
    assert path.verdict == "passes"
    assert path.left == Exit("n1", "flannel.1" if tunnel == "vxlan" else tunnel, POD)
    assert ask(node(tunnel=tunnel), POD, source=REMOTE).verdict == "passes"
    blocked = node(tunnel=tunnel, legacy=table("filter", f"-A INPUT {outer} -j DROP"))
    assert only_drop(ask(blocked)).direction == "back"
    assert only_drop(ask(blocked, POD, source=REMOTE, enters="n1")).direction == "out"


def test_a_tunnel_that_cannot_be_followed_is_unknown():
    assert "outer packet of wg0" in ask([node(1, tunnel="wg0"), node(2, tunnel="wg0")]).unknown[0]


def test_stale_tunnel_entries():
    healthy = node(2, tunnel="vxlan")
    old = "02:00:00:00:00:99"
    stale = {
        "neighbours": json.dumps([{"dst": "10.42.2.0", "dev": "flannel.1", "lladdr": old}]),
        "fdb": json.dumps([{"mac": old, "ifname": "flannel.1", "dst": OTHER_NODE}]),
    }
    for hosts, expected in (
        ([node(tunnel="vxlan", neighbours="[]"), healthy], ("n1", "no-neighbour")),
        ([node(tunnel="vxlan", fdb="[]"), healthy], ("n1", "no-neighbour")),
        ([node(tunnel="vxlan", **stale), healthy], ("n1", "stale-neighbour")),
        ([node(tunnel="vxlan"), node(2)], ("n2", "no-tunnel")),
    ):
        drop = only_drop(ask(hosts))
        assert (drop.host, drop.kind, drop.interface) == (*expected, "flannel.1")


def test_the_largest_packet_that_fits():
    assert ask(node(tunnel="vxlan"), protocol="icmp", size=1450).verdict == "passes"
    drop = only_drop(ask(node(tunnel="vxlan"), protocol="icmp", size=1451))
    assert (drop.kind, drop.interface) == ("mtu", "flannel.1")


def test_a_pod_reached_only_through_an_unknown_router_is_marked_as_having_left():
    astray = node(routes=[{"dst": "10.42.2.0/25", "gateway": "192.168.0.254", "dev": "eth0"}])
    assert ask([astray, node(2)]).paths[0].left == Exit("n1", "eth0", POD)
    assert ask([node(1), node(2)]).paths[0].left is None


def test_a_routing_loop():
    back = node(2, routes=[{"dst": "10.42.2.0/25", "gateway": NODE, "dev": "eth0"}])
    assert only_drop(ask([node(1), back])).kind == "routing-loop"


def test_a_link_that_is_down():
    host = node(links=[link("eth0", f"{NODE}/24", flags=["UP", "NO-CARRIER"])])
    assert only_drop(ask(host)).kind == "link-down"


def test_a_pod_cannot_reach_itself_through_a_service_without_hairpin_mode():
    nat = table("nat", f"-A PREROUTING -d {SERVICE} -j DNAT --to-destination {POD}", "-A POSTROUTING -j MASQUERADE")
    port = link("veth2", master="cni0", linkinfo={"info_kind": "veth", "info_slave_data": {"hairpin": False}})
    assert ask(node(legacy=nat), SERVICE).verdict == "passes"
    assert only_drop(ask(node(legacy=nat, links=[port]), SERVICE)).kind == "hairpin-off"


def test_pods_are_found_by_routes():
    network = Network([node(legacy=table("filter", FORWARD="DROP"))], [Pod(POD, "n1"), Pod(NEIGHBOUR, "n1")])
    drop = only_drop(trace(network, Flow(POD, NEIGHBOUR, "tcp", 80)))
    assert (drop.in_interface, drop.out_interface, drop.port, drop.source_port) == ("cni0", "cni0", 80, None)


def test_policy_rules_with_goto_and_unreachable():
    rules = [
        {"priority": 0, "src": "all", "table": "local"},
        {"priority": 5, "src": "all", "ipproto": "udp", "dport": 53, "goto": 20},
        {"priority": 10, "src": "10.42.1.0", "srclen": 24, "action": "unreachable"},
        {"priority": 20, "src": "all", "table": "main"},
    ]
    host = node(rules={4: json.dumps(rules)})
    assert ask(host).verdict == "passes"
    assert only_drop(ask(host, port=54)).kind == "no-route"


def test_an_ingress_chain_sees_only_its_device():
    ruleset = nft_chain("drop", hook='ingress device "eth0"').replace("inet", "netdev")
    assert ask(node(nft=ruleset), NEIGHBOUR).verdict == "passes"
    assert only_drop(ask(node(nft=ruleset), INTERNET)).hook == "ingress"


def test_past_drops_lists_every_obstacle_in_order():
    first = node(
        legacy=table("filter", "-A FORWARD -p udp --dport 53 -j REJECT"),
        sysctls=SYSCTLS | {"net/ipv4/conf/cni0/forwarding": "0"},
    )
    hosts = [first, node(2, nft=nft_chain(policy="drop"))]
    assert only_drop(ask(hosts)).kind == "forwarding-off"
    assert [(drop.host, drop.kind, drop.direction) for drop in ask(hosts, past_drops=True).drops] == [
        ("n1", "forwarding-off", "out"),
        ("n1", "rule", "out"),
        ("n2", "policy", "out"),
        ("n2", "policy", "back"),
    ]


def test_a_trace_parses_no_host_that_it_does_not_cross():
    bystander = node(3)
    assert ask([node(1), node(2), bystander]).verdict == "passes"
    assert "ruleset" not in vars(bystander._parsed)


def test_with_host_leaves_the_first_network_as_it_was():
    before = cluster(node(1), node(2))
    after = before.with_host(node(2, legacy=table("filter", FORWARD="DROP")))
    flow = Flow(POD, REMOTE, "udp", 53)
    assert (trace(before, flow).verdict, trace(after, flow).verdict) == ("passes", "dropped")
