"""Spoil each part of one node's snapshot in turn. No alarm, crash or false "healthy" may come of it."""

import functools
import json
import operator
import re

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._probes.aim import aim
from ansible_collections.podnet.doctor.plugins.plugin_utils._report import document, junit, markdown, page
from ansible_collections.podnet.doctor.plugins.plugin_utils._run.saved import Saved

from tests import recordings
from tests.support.scene import NODES, Scene

LOST = "It is lost."
QUICK = [("healthy", "n1"), ("flannel", "n3")]
CASES = [
    pytest.param(name, host, marks=() if (name, host) in QUICK else pytest.mark.full)
    for name in ("healthy", "flannel", "routed", "dual-stack")
    for host in ("n1", "n3")
]
NEEDED = {"addresses", "routes4", "rules4", "nft", "iptables -V", "iptables-nft-save", "iptables-legacy-save"}
ALSO_NEEDED = {"flannel": {"neighbours", "fdb"}, "dual-stack": {"routes6", "rules6", "ip6tables-nft-save"}}
SPOILERS = {
    "failed": lambda _: {"error": LOST},
    "another format": lambda _: {"out": "version 2\nrule 1 of 1\n"},
    "cut short": lambda text: {"out": re.sub(r"(\n#.*)*\s*\Z", "", text)[:-3]},
}


def judged(snapshots, host):
    """The report, which must blame nobody, while the other nodes still get their probes."""
    diagnosis = recordings.diagnose(snapshots)
    report = document.build(recordings.RUN, diagnosis)
    assert all(form.render(report) for form in (page, markdown, junit))
    assert report["findings"] == []
    assert not [gap for gap in report["not_checked"] if "bug" in gap["reason"]]
    assert all(probes for name, probes in aim(diagnosis.fleet.clusters[0]).items() if name != host)
    return report


def reasons(report, host):
    return " ".join(gap["reason"] for gap in report["not_checked"] if gap["host"] == host)


@pytest.mark.parametrize("how", SPOILERS)
@pytest.mark.parametrize(("name", "host"), CASES)
def test_each_command(name, host, how):
    for command, entry in recordings.load(name)[host]["commands"].items():
        # No rule in the recordings uses a set.
        if command == "ipset" or (how == "cut short" and len(entry["out"]) < 10):
            continue
        snapshots = recordings.load(name)
        snapshots[host]["commands"][command] = SPOILERS[how](entry["out"])
        report = judged(snapshots, host)
        assert (LOST if how == "failed" else f"`{command}`") in reasons(report, host), command
        assert report["status"] == "incomplete" or command not in NEEDED | ALSO_NEEDED.get(name, set()), command


@pytest.mark.parametrize(("name", "host"), CASES)
def test_each_section(name, host):
    for section in recordings.load(name)[host]["sections"]:
        snapshots = recordings.load(name)
        del snapshots[host]["sections"][section]
        snapshots[host]["errors"][section] = LOST
        report = judged(snapshots, host)
        assert LOST in reasons(report, host), section
        assert report["status"] == "incomplete" or section in ("versions", "lock", "iptables_tools"), section


@pytest.mark.parametrize(("name", "host"), CASES)
def test_each_file(name, host):
    for path in recordings.load(name)[host]["files"]:
        snapshots = recordings.load(name)
        snapshots[host]["files"][path] = {"error": LOST}
        elsewhere = {gap["check"] for gap in judged(snapshots, host)["not_checked"] if gap["host"] not in (host, None)}
        # Only a k3s server's own files give the Service range, which this check needs on every node.
        assert elsewhere <= ({"host-dns-circular"} if (name, host) == ("flannel", "n1") else set()), path


def places_in(value, depth):
    """The path to each part, through the first item of a list and the first few entries of a long mapping."""
    keys = list(value)[:3] if isinstance(value, dict) and len(value) > 25 else value if isinstance(value, dict) else ()
    for key in [0] if isinstance(value, list) and value else keys:
        yield (key,)
        yield from ((key, *inner) for inner in (places_in(value[key], depth - 1) if depth > 1 else ()))


def test_a_saved_snapshot_with_any_part_lost_is_refused_or_used(tmp_path, thorough):
    files = sorted(recordings.save("broken", tmp_path / "saved").iterdir())
    whole = files[0].read_text()
    for *parents, last in places_in(json.loads(whole), 7 if thorough else 2):
        snapshot = json.loads(whole)
        functools.reduce(operator.getitem, parents, snapshot)[last] = None
        files[0].write_text(json.dumps(snapshot))
        report = document.build(recordings.RUN, Saved(files).diagnose(lambda hosts: {host: {} for host in hosts}))
        assert page.render(report) and report["hosts"]["n2"]["status"] == "audited", (*parents, last)
        assert report["status"] != "healthy", (*parents, last)


@pytest.mark.parametrize(("node", "is_refused"), [(None, False), ({"annotations": None}, True), ("n1", True)])
def test_a_node_object_may_be_absent_but_not_damaged(node, is_refused, tmp_path):
    snapshots = recordings.load("healthy")
    snapshots["n1"]["sections"]["api"]["node"] = node
    files = sorted(recordings.save(snapshots, tmp_path / "saved").iterdir())
    report = document.build(recordings.RUN, Saved(files).diagnose(lambda hosts: {host: {} for host in hosts}))
    assert ("n1.json was refused" in json.dumps(report)) == is_refused


def test_a_mistyped_subnet_costs_its_own_nodes_checks():
    snapshots = recordings.load("healthy")
    entry = snapshots["n1"]["files"]["/etc/cni/net.d/10-bridge.conflist"]
    entry["text"] = entry["text"].replace("/24", "/42")
    assert "pod subnet cannot be read" in reasons(judged(snapshots, "n1"), "n1")


def without_probes(snapshots, *hosts):
    for host in hosts:
        del snapshots[host]["probes"]
        snapshots[host]["errors"]["probes"] = LOST
    return snapshots


@pytest.mark.parametrize("name", ["healthy", "flannel", "routed", "dual-stack"])
@pytest.mark.parametrize("host", NODES)
def test_a_node_that_sent_no_probes_is_listed_alone(name, host):
    report = judged(without_probes(recordings.load(name), host), host)
    assert [(gap["host"], gap["reason"]) for gap in report["not_checked"]] == [(host, f"It sent no probes: {LOST}")]
    assert report["status"] == "incomplete"


def test_the_other_nodes_probes_still_name_a_fault():
    scene = Scene("flannel")
    scene.rules("n3", "-A FORWARD -j REJECT")
    scene.loses(lambda leg: leg.leaves("n3"))
    scene.audit()
    report = recordings.report(without_probes(scene.snapshots, "n2"))
    assert [finding["id"] for finding in report["findings"]] == ["firewall-block:n3"]


def test_with_no_probes_at_all_each_check_that_needs_them_says_so():
    report = recordings.report(without_probes(recordings.load("healthy"), *NODES))
    assert report["status"] == "incomplete"
    assert {"firewall-block", "unexplained-failure"} <= {gap["check"] for gap in report["not_checked"]}


def test_a_rule_from_a_newer_iptables_matters_only_where_no_probe_vouches_for_the_path():
    scene = Scene("healthy")
    scene.rules("n3", "-A FORWARD -m future --level 3 -j DROP")
    scene.set_output("n3", "nft", "")
    scene.assert_no_alarm()
    report = recordings.report(scene.snapshots, probe=False)
    [gap] = (gap for gap in report["not_checked"] if not gap["left_out"])
    assert (report["status"], gap["check"]) == ("incomplete", "firewall-block") and "-m future" in gap["reason"]
