import json
import shlex
import sys

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._checks import CHECKS
from ansible_collections.podnet.doctor.plugins.plugin_utils._report import explanations
from ansible_collections.podnet.doctor.plugins.plugin_utils._run import commands, option_names

from tests import recordings
from tests.packaging.install import BIN, CHECKOUT, run
from tests.support.user import BROKEN, HEALTHY


def make(user, snapshots, *more):
    argv = ("make", "--no-print-directory", "-C", CHECKOUT, "-o", ".venv/.runtime", f"BIN={shlex.quote(str(BIN))}")
    variables = json.dumps({"podnet_report_dir": str(user.reports), "podnet_snapshots": str(snapshots)})
    return run(*argv, "diagnose", f"ARGS=-e {shlex.quote(variables)}", *more, folder=user.folder, check=False)


def test_the_verdict_comes_last_even_when_quiet(user):
    done = make(user, BROKEN, "QUIET=1")
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1, done.stderr
    assert done.stdout.strip().splitlines()[-1] == "podnet.doctor: BROKEN. 3 causes found on 3 nodes (kubeadm, bridge)."
    assert "TASK" not in done.stdout and "[ERROR]" not in done.stdout


def test_quiet_prints_nothing_when_all_is_well(user):
    done = make(user, HEALTHY, "QUIET=1")
    assert (done.returncode, done.stdout, done.stderr, user.report["status"]) == (0, "", "", "healthy")


def test_a_refusal_is_one_line_after_the_progress(user):
    progress, refusal, _ = make(user, "/nowhere").stderr.splitlines()
    assert progress == "Reading the snapshots..."
    assert refusal.startswith("podnet.doctor: podnet_snapshots: /nowhere cannot be read")


def test_an_audit_suggests_the_plan_and_undo_takes_only_its_own_variables(user, monkeypatch):
    typed = ["ansible-playbook", "podnet.doctor.audit", "-e", "podnet_docker=remove podnet_hosts=edge"]
    monkeypatch.setattr(sys, "argv", typed)
    monkeypatch.delenv("PODNET_MAKE_TARGET", raising=False)
    user.audit(recordings.load("broken"))
    assert "podnet.doctor.remediate -e podnet_docker=remove -e podnet_hosts=edge --check --diff" in str(user.screen)
    assert commands.again("rollback") == "ansible-playbook podnet.doctor.rollback -e podnet_hosts=edge"


def test_a_repair_names_its_run_first_and_then_each_wave(user):
    user.begin("remediate", recordings.load("broken"))
    user.stage("plan")
    assert user.work.state.read()["run"] in str(user.screen)
    assert ", for " not in str(user.screen) and "For docker-conflict" in str(user.screen)
    user.stage("open_wave", wave=0)
    user.stage("judge_wave", wave=0)
    waves = len(user.work.plan.read()["waves"])
    assert str(user.screen).endswith(f"Wave 1 of {waves} verified.")


@pytest.mark.parametrize("check", CHECKS)
def test_each_check_explains_itself_in_plain_text(check):
    about = explanations.of([check])[check]
    assert about["symptom"] and about["cause"]
    assert not [text for text in about["symptom"] + about["cause"] if "](" in text or "```" in text or "|---" in text]


def test_a_module_speaks_of_its_own_options():
    result = {
        "msg": "Name one: run remediate.yml with -e podnet_upstream_dns=ADDRESS.",
        "findings": [{"summary": "That waits for podnet_allow=dns-upstream-dead."}],
    }
    assert option_names.in_result(result, {"upstreams", "force"}) == {
        "msg": "Name one: set upstreams=ADDRESS.",
        "findings": [{"summary": "That waits for force=true."}],
    }
