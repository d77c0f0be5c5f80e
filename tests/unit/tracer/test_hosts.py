"""Looking into a host, and trying changes on it."""

import pytest

from tests.unit.tracer.nodes import INTERNET, SYSCTLS, ask, nft_chain, node, only_drop, table

DROPS = table("filter", "-A FORWARD -p udp -j DROP")
MANAGED_AS_NFT_SHOWS_IT = """# Warning: table ip filter is managed by iptables-nft, do not touch!
table ip filter {
	chain FORWARD {
		type filter hook forward priority filter; policy accept;
		meta l4proto udp xt match "comment" counter packets 0 bytes 0 drop
	}
}
"""


def test_tables_links_and_routes():
    saved = (
        '*filter\r\n:FORWARD DROP [1:2]\r\n[7:420] -A FORWARD -m comment --comment "a \\"b\\" -j X" -j ACCEPT\r\nCOMMIT'
    )
    host = node(legacy=saved, nft=nft_chain('counter packets 3 bytes 9 drop comment "why" # handle 4'), tunnel="vxlan")
    old, new = host.tables
    chain = old.chains["FORWARD"]
    assert (old.backend, old.family, chain.policy, chain.hook, chain.priority) == ("legacy", 4, "DROP", "forward", 0)
    (rule,) = chain.rules
    assert (rule.packets, rule.comment, rule.target, rule.text[:10]) == (7, 'a "b" -j X', "ACCEPT", "-A FORWARD")
    (rule,) = new.chains["c"].rules
    assert (rule.text, rule.handle, rule.packets) == ('counter drop comment "why"', 4, 3)
    assert (rule.comment, rule.target, new.nft_family) == ("why", "drop", "inet")
    assert (host.links["flannel.1"].tunnel.port, str(host.links["cni0"].addresses[0])) == (8472, "10.42.1.1/24")
    assert (host.route_to(INTERNET).gateway, host.route_to("fd00::1")) == ("192.168.0.254", None)


@pytest.mark.parametrize("shown", ['xt match "comment"', "# xt_comment", "# Warning: XT match x not found\nxt match x"])
def test_a_table_in_both_texts_is_walked_once(shown):
    listing = MANAGED_AS_NFT_SHOWS_IT.replace('xt match "comment"', shown)
    result = ask(node(managed=DROPS, nft=listing), past_drops=True)
    assert {drop.backend for drop in result.drops} == {"nft"}


@pytest.mark.parametrize(
    "saved",
    ["", None, "# Table `filter' is incompatible, use 'nft' tool.\n", table("filter", FORWARD="ACCEPT")],
)
def test_a_native_table_named_filter_comes_from_nft(saved):
    native = MANAGED_AS_NFT_SHOWS_IT.replace('xt match "comment" counter packets 0 bytes 0 ', "")
    assert only_drop(ask(node(managed=saved, nft=native))).backend == "nftables"


def test_a_dormant_table_is_not_walked():
    assert ask(node(nft=nft_chain("drop", beside="flags dormant"))).verdict == "passes"


@pytest.mark.parametrize(
    ("commands", "verdict"),
    [
        (["-I FORWARD -j ACCEPT"], "passes"),
        (["-I FORWARD 2 -j ACCEPT"], "dropped"),
        (["-A FORWARD -j ACCEPT"], "dropped"),
        (["-D FORWARD 1"], "passes"),
        (["-D FORWARD -p udp -j DROP"], "passes"),
        (["-F FORWARD", "-P FORWARD DROP"], "dropped"),
        (["-N OURS", "-A OURS -j ACCEPT", "-I FORWARD 1 -j OURS"], "passes"),
        (["-N OURS", "-X OURS", "-N OURS", "-F FORWARD"], "passes"),
        (["-F FORWARD", "-A ABSENT -j ACCEPT"], "unknown"),
        (["-F FORWARD", "-D FORWARD 1"], "unknown"),
        (["-F FORWARD", ""], "unknown"),
    ],
)
def test_iptables_commands(commands, verdict):
    host = before = node(legacy=DROPS)
    for command in commands:
        host = host.with_iptables("legacy", 4, "filter", command)
    assert (ask(host).verdict, bool(host.problems)) == (verdict, verdict == "unknown")
    assert ask(before).verdict == "dropped"


def test_an_accept_in_the_other_backend_does_not_help():
    assert ask(node(legacy=DROPS).with_iptables("nft", 4, "filter", "-I FORWARD -j ACCEPT")).verdict == "dropped"


@pytest.mark.parametrize(
    ("commands", "verdict"),
    [
        ("insert rule inet own c ip saddr { 10.0.0.0/8 } accept", "passes"),
        ("add rule inet own c accept", "dropped"),
        ("delete rule inet own c handle 9", "passes"),
        ("add element inet own trusted { 10.42.1.2, 10.42.2.2 }", "passes"),
        ("add chain inet own ours; add rule inet own ours accept; insert rule inet own c index 1 jump ours", "passes"),
        ("flush ruleset", "passes"),
        ("flush ruleset\ntable inet new { chain f { type filter hook forward priority 0; policy drop; } }", "dropped"),
        ("flush table inet own; add rule inet absent c accept", "unknown"),
    ],
)
def test_nft_commands(commands, verdict):
    before = node(
        nft=nft_chain("ip saddr @trusted accept", "drop # handle 9", beside="set trusted { type ipv4_addr; }")
    )
    assert (ask(before.with_nft(commands)).verdict, ask(before).verdict) == (verdict, "dropped")


def test_nft_commands_reach_iptables_nft_but_not_legacy():
    assert ask(node(managed=DROPS).with_nft("insert rule ip filter FORWARD accept")).verdict == "passes"
    assert ask(node(managed=DROPS).with_nft("flush ruleset")).verdict == "passes"
    assert ask(node(legacy=DROPS).with_nft("flush ruleset")).verdict == "dropped"


def test_saved_rules_replace_only_the_tables_that_they_name():
    host = node(legacy=DROPS)
    assert ask(host.with_saved_rules("legacy", 4, table("nat"))).verdict == "dropped"
    assert ask(host.with_saved_rules("legacy", 4, table("filter"))).verdict == "passes"
    written = "*filter\n-P FORWARD DROP\n-N MINE\n-I FORWARD -j MINE\n-A MINE -p tcp -j ACCEPT\nCOMMIT\n"
    assert only_drop(ask(host.with_saved_rules("legacy", 4, written))).kind == "policy"


def test_each_obstacle_can_be_taken_away_in_turn():
    host = node(legacy=table("filter", "-A FORWARD -p udp -j DROP", "-A FORWARD -j REJECT", FORWARD="DROP"))
    on_the_way_out = [drop for drop in ask(host, past_drops=True).drops if drop.direction == "out"]
    for drop in on_the_way_out:
        assert ask(host).verdict == "dropped"
        removal = drop.rule.replace("-A", "-D") if drop.rule else f"-P {drop.chain} ACCEPT"
        host = host.with_iptables("legacy", 4, "filter", removal)
    assert ask(host).verdict == "passes"


def test_the_global_forwarding_switch_resets_interfaces_only_when_it_changes():
    host = node(sysctls=SYSCTLS | {"net/ipv4/conf/cni0/forwarding": "0"})
    assert ask(host.with_sysctl("net/ipv4/ip_forward", "1")).verdict == "dropped"
    assert ask(host.with_sysctl("net/ipv4/ip_forward", "0").with_sysctl("net/ipv4/ip_forward", "1")).verdict == "passes"


def test_a_hundred_thousand_rules():
    rules = [f"-A FORWARD -d 11.{n >> 16}.{n >> 8 & 255}.{n & 255}/32 -j ACCEPT" for n in range(100_000)]
    assert only_drop(ask(node(legacy=table("filter", *rules, "-A FORWARD -j DROP")))).position == 100_001
