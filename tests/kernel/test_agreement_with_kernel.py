"""The tracer against the running kernel, on generated rulesets. PODNET_SEED picks other ones."""

import os
import time
from collections import Counter
from pprint import pformat
from random import Random

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._tracer import Flow, Rule, trace

from tests.kernel.generator import MODES, Generator, policy_tag, random_flow
from tests.kernel.rig import TUNNELS, VXLAN_PORT, address, iptables

pytestmark = pytest.mark.kernel

SEED = os.environ.get("PODNET_SEED", "0")
PACKETS_PER_RULESET = 50


def logged_as(drop):
    """What the kernel logs for a drop. Those that no rule makes leave no message."""
    if drop.kind == "policy":
        return [(drop.host, policy_tag(drop.backend, drop.table, drop.chain))]
    return [(drop.host, Rule(drop.rule, 1).comment)] if drop.kind == "rule" else []


def agrees(result, observed):
    """Under random balancing, the kernel must have taken one of the paths."""
    if observed.answered:
        return not observed.dropped_by and any(path.verdict == "passes" for path in result.paths)
    drops = [drop for path in result.paths for drop in (*path.drops, *path.possible_drops)]
    return observed.dropped_by in map(logged_as, drops)


def features(result):
    (path, *_) = result.paths
    text = "\n".join(hop.text for hop in path.hops)
    steps = ("bridged", "wrapped", "translated in prerouting", "translated in postrouting", "table 10", "leaves")
    yield from (step for step in steps if step in text)
    for drop in path.drops:
        yield from filter(None, (f"drop: {drop.kind}", f"drop: {drop.direction}", drop.outer and "drop: outer"))
        yield from [f"drop: {drop.backend}"] if drop.backend else []
    if len(result.paths) > 1:
        yield "balanced"
    if result.verdict == "dropped" and (path.possible_drops or len(result.drops) > 1):
        yield "drop: one of several"


def compare(rig, mode, rulesets):
    counts, disagreements = Counter(), []
    for number in range(rulesets):
        random = Random(f"{SEED}/{mode}/{number}")
        family = 6 if number % 4 == 3 else 4
        rig.reset(family)
        for node in "ab":
            Generator(random, family, node).load(rig.spaces[node], mode)
        network = rig.network(family)
        assert [network.host(node).problems for node in "ab"] == [(), ()]
        for _ in range(PACKETS_PER_RULESET):
            sender, flow = random_flow(random, family, rig.source_port())
            result = trace(network, flow)
            verdict = "unknown" if result.unknown else result.verdict
            counts.update(["packets", verdict, *features(result)])
            # Only silence has to be waited out. A busy machine gets time to deliver an answer or a message.
            silent = result.verdict != "passes" and not all(map(logged_as, result.drops))
            observed = rig.send(sender, flow, patience=0.02 if silent or verdict == "unknown" else 0.5)
            if verdict != "unknown" and not agrees(result, observed):
                hops = [f"{hop.host} {hop.direction}: {hop.text}" for path in result.paths for hop in path.hops]
                disagreements.append(
                    pformat((f"{SEED}/{mode}/{number}", flow, observed, result.verdict, hops), width=200)
                )
    return counts, disagreements


@pytest.mark.parametrize("mode", MODES)
def test_a_quick_share_agrees(rig, mode):
    counts, disagreements = compare(rig, mode, rulesets=4)
    assert not disagreements, "\n".join(disagreements[:5])
    assert counts["passes"] > 20
    assert counts["dropped"] > 20


@pytest.mark.full
def test_ten_thousand_packets_agree(rig):
    started, counts, disagreements = time.monotonic(), Counter(), []
    for mode in MODES:
        counted, found = compare(rig, mode, rulesets=50)
        counts += counted
        disagreements += found
    print(f"\n{len(disagreements)} disagreements in {time.monotonic() - started:.0f} s\n{pformat(dict(counts))}")
    assert not disagreements, "\n".join(disagreements[:12])
    assert counts["packets"] == 10_000
    assert counts["unknown"] < 200
    assert counts["dropped"] >= 2_500
    assert counts["passes"] >= 2_500
    assert counts["balanced"]
    kinds = ("rule", "policy", "forwarding-off", "rp-filter", "no-route", "mtu", "reply-not-translated")
    for feature in (*kinds, "outer", "back", *MODES["mixed"]):
        assert counts[f"drop: {feature}"], feature
    for feature in ("bridged", "wrapped", "translated in prerouting", "translated in postrouting", "table 10"):
        assert counts[feature] >= 100, feature


def plant(space, backend, family, hook, port):
    if backend == "nftables":
        space.run(
            "nft -f -",
            f"""table inet zq7 {{
                chain wombat_41 {{ tcp dport 22 accept; udp dport {port} drop; }}
                chain gate {{ type filter hook {hook} priority 7; jump wombat_41; }}
            }}""",
        )
        return f"udp dport {port} drop"
    rule = f"-A wombat_41 -p udp -m udp --dport {port} -j DROP"
    space.run(
        f"{iptables(family, backend)}-restore",
        f"*filter\n:wombat_41 -\n-A {hook.upper()} -j wombat_41\n-A wombat_41 -p tcp -j ACCEPT\n{rule}\nCOMMIT\n",
    )
    return rule


@pytest.mark.parametrize("backend", MODES["mixed"])
@pytest.mark.parametrize("family", TUNNELS)
@pytest.mark.parametrize(("hook", "port"), [("forward", 53), ("input", VXLAN_PORT)])
def test_a_drop_planted_in_a_strange_chain_is_named(rig, backend, family, hook, port):
    def ask():
        flow = Flow(address(family, "a1"), address(family, "b1"), "udp", 53, rig.source_port())
        return flow, rig.send("a1", flow, patience=0.3).answered

    rig.reset(family)
    assert ask()[1]
    rule = plant(rig.spaces["b"], backend, family, hook, port)
    flow, answered = ask()
    network = rig.network(family)
    (drop,) = trace(network, flow).drops
    assert not answered
    assert (drop.host, drop.backend, drop.chain, drop.position, drop.rule) == ("b", backend, "wombat_41", 2, rule)
    assert (drop.outer, drop.owner) == (port == VXLAN_PORT, None)
    assert trace(network, flow, past_drops=True).drops == (drop,)


def test_a_native_table_named_like_one_of_iptables_is_walked(rig):
    rig.reset(4)
    space = rig.spaces["a"]
    space.run("iptables-nft -A FORWARD -p udp --dport 80 -m comment --comment managed -j REJECT")
    space.run("nft -f -", "table ip filter { chain own { type filter hook forward priority 5; udp dport 53 drop; }; }")
    network = rig.network(4)
    for port, chain in ((53, "own"), (80, "FORWARD"), (8080, None)):
        flow = Flow(address(4, "a1"), address(4, "b1"), "udp", port, rig.source_port())
        result = trace(network, flow)
        assert [drop.chain for drop in result.drops] == ([chain] if chain else [])
        assert (result.verdict == "passes") == rig.send("a1", flow, patience=0.3).answered == (chain is None)
