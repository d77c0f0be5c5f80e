"""What a run decides between its waves, and which run a rollback chooses."""

import copy

import pytest
from ansible_collections.podnet.doctor.plugins.module_utils._lock import LEASE_SECONDS
from ansible_collections.podnet.doctor.plugins.plugin_utils._core import Refused
from ansible_collections.podnet.doctor.plugins.plugin_utils._plan import planner, scope, verify
from ansible_collections.podnet.doctor.plugins.plugin_utils._run import rollback, rollout
from ansible_collections.podnet.doctor.plugins.plugin_utils._run.workspace import Workspace

from tests import recordings
from tests.recordings.multiply import multiply
from tests.unit.plan.test_planner import OFF_AT_BOOT, other_upstream, with_latent_fault

OLDER, NEWER = "20300131T101500Z-3f9a", "20300131T111500Z-0001"


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


def without_resolver_file(snapshots, host):
    snapshots[host]["files"]["/run/systemd/resolve/resolv.conf"] = {"missing": True}
    return snapshots


def after_the_canary():
    snapshots = with_latent_fault(recordings.load("healthy"))
    del snapshots["n2"]["files"][OFF_AT_BOOT["real"]]
    return snapshots


def problems(before, after, **variables):
    first = recordings.diagnose(before, **variables)
    return list(
        verify.problems(planner.make(first), 0, verify.baseline(first), recordings.diagnose(after, **variables))
    )


@pytest.mark.parametrize("variables", [{}, {"only": "ip-forward-off"}])
@pytest.mark.parametrize("host", ["n2", "n3"])
def test_a_new_error_fails_the_wave(host, variables):
    before = with_latent_fault(recordings.load("healthy"))
    [problem] = problems(before, without_resolver_file(after_the_canary(), host), **variables)
    assert problem.startswith(f"There is a new error, resolv-conf-unusable: {host}")


def test_an_error_that_was_there_before_does_not():
    before = without_resolver_file(with_latent_fault(recordings.load("healthy")), "n3")
    assert problems(before, without_resolver_file(after_the_canary(), "n3"), only="ip-forward-off") == []


def test_nor_does_one_that_could_not_be_seen_before():
    before = with_latent_fault(recordings.load("healthy"))
    before["n3"]["files"]["/run/systemd/resolve/resolv.conf"] = {"error": "It cannot be read."}
    assert problems(before, without_resolver_file(after_the_canary(), "n3")) == []


def test_a_node_of_an_earlier_wave_that_has_turned_not_ready_fails_this_one():
    before = recordings.diagnose(with_latent_fault(recordings.load("healthy")))
    after = recordings.load("healthy")
    after["n1"]["sections"]["api"]["cluster"]["nodes"][1]["ready"] = False
    found = verify.problems(planner.make(before), 1, verify.baseline(before), recordings.diagnose(after))
    assert "n2 is no longer Ready." in found


def scope_after(number, *waves):
    plan = {"waves": [{"kind": kind, "verify": True, "hosts": {host: []}} for kind, host in waves]}
    return scope.after_wave(plan, number, verify.baseline(recordings.diagnose(multiply("healthy", 8)))["onlookers"])


def test_between_waves_only_the_changed_hosts_and_their_onlookers_are_audited():
    waves = ("nodes", "n5"), ("nodes", "n6"), ("nodes", "n7"), ("nodes", "n8")
    assert scope_after(0, *waves) == ["n1", "n5"]
    assert scope_after(2, *waves) == ["n1", "n6", "n7"]


@pytest.mark.parametrize("waves", [[("nodes", "n5")], [("cluster", "n1"), ("nodes", "n5")]])
def test_all_are_audited_after_the_last_wave_and_after_a_change_to_the_cluster(waves):
    assert scope_after(0, *waves) is None


def test_every_node_looks_on_at_one_that_serves_its_dns():
    assert scope_after(0, ("nodes", "n2"), ("nodes", "n5")) == [f"n{number}" for number in range(1, 9)]


def start(work, *waves):
    """Each wave is (kind, host, kind of step), for the one finding `f`."""
    planned = [
        {"kind": kind, "verify": False, "hosts": {host: [{"kind": step, "args": {}, "findings": ["f"]}]}}
        for kind, host, step in waves
    ]
    work.state.write({"run": OLDER})
    work.plan.write({"waves": planned, "repairs": []})
    work.progress.write({"stop": [], "changed": False, "baseline": {}, "outcomes": {}})


def run_wave(work, number, **outcome):
    [host] = rollout.open_wave(work, number)["hosts"]
    work.outcomes[host].write(outcome)
    return rollout.judge_wave(work, number)["undo"]


def test_a_repair_whose_first_wave_stays_is_partly_applied(work):
    start(work, ("nodes", "n2", "restart"), ("cluster", "n1", "replace_pods"))
    assert run_wave(work, 0, changed=True) == []
    assert run_wave(work, 1, changed=True, error="No.") == ["n1"]
    rollout.close_undo(work)
    assert work.progress.read()["outcomes"] == {"f": "partly-applied"}


def test_a_node_whose_reboot_is_refused_is_uncordoned(work):
    start(work, ("drain", "n1", "drain"), ("reboot", "n2", "reboot"), ("return", "n1", "uncordon"))
    run_wave(work, 0, changed=True)
    assert run_wave(work, 1, changed=False, error="No quorum.") == ["n1"]
    assert work.orders["n1"].read()["wave"] == 0 and work.progress.read()["outcomes"] == {"f": "failed"}


def test_a_reboot_is_never_said_to_be_undone(work):
    start(work, ("reboot", "n2", "reboot"))
    assert run_wave(work, 0, changed=True, error="It did not come back.") == []
    assert work.progress.read()["outcomes"] == {"f": "failed"}


def test_a_slow_wave_lengthens_the_locks_and_a_lost_lock_stops_the_run(work):
    start(work, ("nodes", "n2", "sysctl"), ("nodes", "n3", "install_package"), ("nodes", "n1", "sysctl"))
    run_wave(work, 0, changed=True)
    assert work.lease.read() == {"seconds": 2 * LEASE_SECONDS}
    work.claims["n1"].write({"error": "Another run holds it."})
    assert not rollout.open_wave(work, 1)["go"] and work.lease.read() == {}


def without_br_netfilter():
    snapshots = recordings.load("healthy")
    sections = snapshots["n3"]["sections"]
    sections["modules"]["loadable"] = True
    sections["modules"]["states"]["br_netfilter"] = "available"
    sections["sysctls"] = {key: value for key, value in sections["sysctls"].items() if "bridge-nf" not in key}
    return recordings.diagnose(snapshots, allow="bridge-netfilter-off")


def module_step(waves):
    return next(step for step in waves[0]["hosts"]["n3"] if step["summary"] == "modprobe br_netfilter")


def test_a_module_is_unloaded_alone_even_under_a_plan_of_the_first_release(work):
    diagnosis = without_br_netfilter()
    saved = copy.deepcopy(planner.make(diagnosis)["waves"])
    module_step(saved)["args"]["undo"]["argv"] = ["modprobe", "-r", "br_netfilter"]
    work.state.write({"saved_waves": saved})
    assert module_step(rollout.start(work, diagnosis)["waves"])["args"]["undo"]["argv"] == ["rmmod", "br_netfilter"]
    module_step(saved)["args"]["argv"] = ["modprobe", "other"]
    work.state.write({"saved_waves": saved})
    with pytest.raises(Refused, match="podnet_plan"):
        rollout.start(work, diagnosis)


@pytest.mark.parametrize(
    ("replicas", "one_per_node", "kind"), [(1, True, "opt-in"), (1, False, "automatic"), (2, True, "automatic")]
)
def test_a_dns_outage_is_opt_in(replicas, one_per_node, kind):
    snapshots = recordings.load("healthy")
    cluster = snapshots["n1"]["sections"]["api"]["cluster"]
    del cluster["dns_pods"][replicas:]
    cluster["dns_workloads"][0]["one_per_node"] = one_per_node
    [finding] = recordings.diagnose(snapshots, upstream_dns=other_upstream(snapshots)).findings
    assert finding.fix.kind == kind
    assert any(step.args.get("outage") for step in finding.fix.steps) == (kind == "opt-in")


def history(run, limited_to=None):
    return {"runs": [run], "run": run, "limited_to": limited_to, "entries": [{"wave": 0, "permanent": False}]}


@pytest.mark.parametrize(
    ("histories", "skipped", "named", "undone_on"),
    [
        ({"n2": history(OLDER), "n3": history(NEWER)}, [], None, ["n3"]),
        ({"n2": history(OLDER), "n3": {"error": "Unreachable."}}, [], None, []),
        ({"n2": history(OLDER), "n3": {"error": "Unreachable."}}, [], OLDER, ["n2"]),
        ({"n2": history(OLDER)}, ["n3"], None, []),
        ({"n2": history(OLDER)}, ["n3"], OLDER, ["n2"]),
        ({"n2": history(OLDER, ["n2"])}, ["n3"], None, ["n2"]),
        ({"n2": history(OLDER, ["n2", "n3"])}, ["n3"], None, []),
        ({"n2": history(OLDER), "n3": history(OLDER[:-1] + "b")}, [], None, []),
    ],
)
def test_a_rollback_takes_the_newest_run_only_when_it_is_known(work, histories, skipped, named, undone_on):
    work.state.write({"hosts": list(histories), "skipped": skipped, "variables": {"podnet_run": named}})
    for host, each in histories.items():
        work.history[host].write(each)
    assert rollback.start(work)["hosts"] == undone_on
