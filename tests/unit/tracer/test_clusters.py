"""Whole nodes as k3s, kube-proxy and the common firewalls set them up."""

import pytest

from tests.unit.tracer import rulesets
from tests.unit.tracer.nodes import (
    INTERNET,
    NEIGHBOUR,
    NODE,
    OTHER_NODE,
    REMOTE,
    SERVICE,
    ask,
    link,
    node,
    only_drop,
    table,
)

WEB = "10.42.1.4"
BOTH_REPLICAS = {(NEIGHBOUR, 53): "passes", (REMOTE, 53): "passes"}


def by_endpoint(result):
    return {path.endpoint: path.verdict for path in result.paths}


def k3s(**more):
    return node(managed=rulesets.K3S, ipsets=rulesets.K3S_SETS, tunnel="vxlan", **more)


def ipvs(**more):
    text = {"managed": rulesets.IPVS_RULES, "ipsets": rulesets.IPVS_SETS, "ipvs": rulesets.IPVS} | more
    return node(links=[link("kube-ipvs0", f"{SERVICE}/32", kind="dummy")], **text)


@pytest.mark.parametrize("host", [k3s(), ipvs(), node(nft=rulesets.KUBE_PROXY_NFTABLES + rulesets.FIREWALLD)])
def test_every_line_is_understood(host):
    assert host.problems == ()


@pytest.mark.parametrize("source", ["10.42.1.2", NEIGHBOUR, NODE])
def test_k3s_reaches_each_dns_replica(source):
    assert by_endpoint(ask([k3s(), node(2, tunnel="vxlan")], SERVICE, source=source)) == BOTH_REPLICAS


@pytest.mark.parametrize("host", [k3s(), node(nft=rulesets.KUBE_PROXY_NFTABLES, tunnel="vxlan")])
def test_a_node_port_is_reached_from_outside(host):
    assert by_endpoint(ask([host, node(2, tunnel="vxlan")], NODE, 30053, source=INTERNET)) == BOTH_REPLICAS


def test_k3s_masquerades_towards_the_internet():
    (path,) = ask(k3s(), INTERNET).paths
    assert (path.verdict, path.left.interface, path.left.source) == ("passes", "eth0", NODE)


def test_k3s_network_policy_rejects_what_it_does_not_allow():
    assert ask(k3s(), WEB, 80, "tcp").verdict == "passes"
    assert ask(k3s(), WEB, 81, "tcp", source=NODE).verdict == "passes"
    drop = only_drop(ask(k3s(), WEB, 81, "tcp"))
    assert (drop.owner, drop.rejects) == ("network-policy", True)
    assert drop.via == ("FORWARD", "KUBE-ROUTER-FORWARD", "KUBE-POD-FW-WEB")


def test_without_bridge_netfilter_only_the_replica_on_the_same_bridge_fails():
    result = ask(k3s().with_sysctl("net/bridge/bridge-nf-call-iptables", "0"), SERVICE)
    assert by_endpoint(result) == BOTH_REPLICAS | {(NEIGHBOUR, 53): "dropped"}
    assert [(drop.kind, drop.host, drop.interface) for drop in result.drops] == [("reply-not-translated", "n1", "cni0")]


def test_kube_proxy_in_nftables_mode():
    host = node(nft=rulesets.KUBE_PROXY_NFTABLES)
    assert by_endpoint(ask(host, SERVICE)) == BOTH_REPLICAS
    assert by_endpoint(ask(host, "10.43.0.12", 80, "tcp")) == {(WEB, 8080): "passes", ("10.42.2.4", 8080): "passes"}
    idle, closed = (only_drop(ask(host, service, 80, "tcp")) for service in ("10.43.0.11", SERVICE))
    assert (idle.chain, idle.rule, idle.owner) == ("reject-chain", "reject", "kube-proxy")
    assert closed.rule.startswith("ct state new ip daddr @cluster-ips reject")


@pytest.mark.parametrize("source", ["10.42.1.2", NODE, SERVICE])
def test_ipvs_balances_over_the_servers_that_have_weight(source):
    assert by_endpoint(ask([ipvs(), node(2)], SERVICE, source=source)) == BOTH_REPLICAS


@pytest.mark.parametrize("source", ["10.42.1.2", NODE])
def test_ipvs_to_a_server_on_the_host(source):
    assert by_endpoint(ask(ipvs(), SERVICE, 443, "tcp", source=source)) == {(NODE, 6443): "passes"}


def test_ipvs_traffic_crosses_input_and_output_on_its_way_out():
    for hook in ("INPUT", "OUTPUT"):
        result = ask(ipvs(legacy=table("filter", **{hook: "DROP"})), SERVICE)
        assert (result.verdict, {drop.chain for drop in result.drops}) == ("dropped", {hook})


def test_ipvs_without_servers_or_without_its_table():
    assert only_drop(ask(ipvs(), SERVICE, 80, "tcp")).kind == "no-endpoints"
    assert ask(ipvs(ipvs=None), SERVICE).verdict == "unknown"


def test_ufw_blocks_forwarding_and_the_tunnel_until_both_are_allowed():
    guarded = node(2, managed=rulesets.UFW, tunnel="vxlan")
    result = ask([k3s(), guarded], past_drops=True)
    assert [(drop.host, drop.kind, drop.chain, drop.outer, drop.owner) for drop in result.drops] == [
        ("n2", "policy", "INPUT", True, "ufw"),
        ("n2", "policy", "FORWARD", False, "ufw"),
    ]
    for command in (f"-A ufw-user-input -s {NODE} -p udp --dport 8472", "-A ufw-user-forward -s 10.42.0.0/16"):
        assert ask([k3s(), guarded]).verdict == "dropped"
        guarded = guarded.with_iptables("nft", 4, "filter", f"{command} -j ACCEPT")
    assert ask([k3s(), guarded]).verdict == "passes"


@pytest.mark.parametrize("firewall", [{"managed": rulesets.UFW}, {"nft": rulesets.FIREWALLD}])
def test_a_firewall_lets_in_ssh_and_echoes_only(firewall):
    hosts = [node(1), node(2, **firewall)]
    asked = [("tcp", 22), ("icmp", 0), ("tcp", 10250), ("udp", 137)]
    verdicts = [ask(hosts, OTHER_NODE, port, protocol, source=NODE).verdict for protocol, port in asked]
    assert verdicts == ["passes", "passes", "dropped", "dropped"]


def test_firewalld_lets_services_by_but_not_pods():
    host = node(nft=rulesets.KUBE_PROXY_NFTABLES + rulesets.FIREWALLD)
    assert ask(host, SERVICE).verdict == "passes"
    drop = only_drop(ask(host))
    assert (drop.owner, drop.nft_family, drop.chain, drop.rejects) == ("firewalld", "inet", "filter_FWD_public", True)
    trusting = host.with_nft("insert rule inet firewalld filter_FORWARD_ZONES ip saddr 10.42.0.0/16 accept")
    assert ask(trusting).verdict == "passes"


@pytest.mark.parametrize(
    ("chain", "owner"),
    [
        ("DOCKER-ISOLATION-STAGE-2", "docker"),
        ("DOCKER-USER", None),
        ("KUBE-FIREWALL", "kubelet"),
        ("KUBE-SERVICES", "kube-proxy"),
        ("cali-tw-cali1", "network-policy"),
        ("cali-INPUT", "cni"),
        ("f2b-sshd", "fail2ban"),
        ("FORWARD_direct", "firewalld"),
        ("site-rules", None),
    ],
)
def test_owners(chain, owner):
    assert only_drop(ask(node(legacy=table("filter", f"-A FORWARD -j {chain}", f"-A {chain} -j DROP")))).owner == owner
