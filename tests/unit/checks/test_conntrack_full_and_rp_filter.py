"""Two faults that the lab cannot cause: the conntrack limit is machine-wide, and it has no Cilium."""

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._core import Options
from ansible_collections.podnet.doctor.plugins.plugin_utils._diagnosis import diagnose
from ansible_collections.podnet.doctor.plugins.plugin_utils._model import Fleet

from tests.support.scene import Scene
from tests.support.trees import link


def findings(tree, check):
    diagnosis = diagnose(Fleet([("n1", tree.snapshot())], Options(only=(check,))))
    assert [gap.reason for gap in diagnosis.not_checked if gap.counts] == []
    return diagnosis.findings


def fill(tree, count):
    keys = {"count": count, "max": 131072}
    tree.write({f"/proc/sys/net/netfilter/nf_conntrack_{key}": f"{value}\n" for key, value in keys.items()})


@pytest.mark.parametrize(("count", "severities"), [(117000, []), (118000, ["warning"]), (131000, ["error"])])
def test_a_conntrack_table_is_judged_by_how_full_it_is(tree, count, severities):
    fill(tree, count)
    assert [finding.severity for finding in findings(tree, "conntrack-full")] == severities


def test_the_limit_is_doubled_only_where_kube_proxy_will_not_reset_it(tree):
    fill(tree, 131072)
    [alone] = findings(tree, "conntrack-full")
    assert alone.fix.kind == "opt-in"
    assert "set net.netfilter.nf_conntrack_max = 262144" in [step.summary for step in alone.fix.steps]

    tree.outputs["iptables-nft-save"] = "*nat\n:KUBE-SERVICES - [0:0]\nCOMMIT\n"
    [with_proxy] = findings(tree, "conntrack-full")
    assert (with_proxy.fix.kind, with_proxy.fix.steps) == ("manual", ())
    assert "conntrack.min: 262144" in with_proxy.fix.instructions[0]


@pytest.mark.parametrize(
    ("value", "outcome", "steps"),
    [("2", "timeout", ["set net.ipv4.conf.lxc1.rp_filter = 0"]), ("2", "answered", []), ("0", "timeout", [])],
)
def test_a_filter_on_ciliums_links_is_blamed_only_when_dns_fails(tree, value, outcome, steps):
    tree.run("cilium-agent")
    tree.links.append(link(5, "lxc1", kind="veth"))
    tree.write({"/proc/sys/net/ipv4/conf/all/rp_filter": "0\n", "/proc/sys/net/ipv4/conf/lxc1/rp_filter": value})
    probe = {"kind": "dns-service", "protocol": "udp", "address": "10.43.0.10", "port": 53, "source": "10.42.0.5"}
    tree.probes = [{**probe, "tries": [{"outcome": outcome}] * 4}]
    found = findings(tree, "rp-filter-strict")
    assert [step.summary for finding in found for step in finding.fix.steps if step.kind == "sysctl"] == steps
    assert len(found) == len(steps)


@pytest.mark.parametrize("is_cut_from_api", [True, False])
def test_a_full_table_explains_a_node_that_is_not_ready_only_if_it_cannot_reach_the_api(is_cut_from_api):
    scene = Scene("healthy")
    for key in ("count", "max"):
        scene.sysctl("n3", f"net/netfilter/nf_conntrack_{key}", "4096")
    scene.node_object("n3")["ready"] = False
    if is_cut_from_api:
        scene.section("n3", "api")["own_error"] = "The API server did not answer (timed out)."
    found = [finding.id for finding in scene.diagnose().findings]
    assert found == ["conntrack-full:n3", *["node-not-ready:n3"] * (not is_cut_from_api)]
