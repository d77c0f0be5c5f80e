"""A plan of the first release is refused, with the reason, where its steps are no longer safe."""

import copy
import json

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._core import Refused
from ansible_collections.podnet.doctor.plugins.plugin_utils._plan import planner, stored
from ansible_collections.podnet.doctor.plugins.plugin_utils._plan.format import FORMAT
from ansible_collections.podnet.doctor.plugins.plugin_utils._run import start

from tests import recordings, released
from tests.support.scene import Scene


def test_a_plan_that_accepts_everything_to_the_pod_range():
    scene = Scene("healthy")
    scene.rules("n2", ":FORWARD DROP [0:0]")
    scene.set_output("n2", "nft", "")
    scene.loses(lambda leg: leg.leaves("n2"))
    diagnosis = scene.audit()
    fresh = planner.make(diagnosis)["waves"]
    assert stored.refusal(copy.deepcopy(fresh), fresh, diagnosis) == ""

    old = copy.deepcopy(fresh)
    rule = old[0]["hosts"]["n2"][-1]
    rule["args"]["argv"] = [
        "iptables-nft",
        "-w",
        "-t",
        "filter",
        "-A",
        "FORWARD",
        "-d",
        "10.244.0.0/16",
        "-j",
        "ACCEPT",
    ]
    assert "no longer safe on n2: it opens hosts on eth0 to pods" in stored.refusal(old, fresh, diagnosis)


def test_a_plan_that_removes_a_docker_which_is_not_proved_unused():
    snapshots = recordings.load("broken")
    old = planner.make(recordings.diagnose(snapshots))["waves"]
    snapshots["n2"]["sections"]["docker"]["doubt"] = "a user runs it rootless"
    diagnosis = recordings.diagnose(snapshots)
    refusal = stored.refusal(old, planner.make(diagnosis)["waves"], diagnosis)
    assert "it would remove docker.io. Docker stays, since a user runs it rootless" in refusal


@pytest.mark.parametrize(
    "wave", [{}, 7, {"hosts": []}, {"hosts": {"n2": ["restart"]}}, {"hosts": {"n2": [{"kind": "command"}]}}]
)
def test_a_plan_with_a_damaged_wave_is_refused_as_it_is_read(wave, tmp_path):
    plan = json.loads(released.PLAN.read_text())
    assert start.saved_plan(str(released.PLAN), FORMAT)["saved_waves"] == plan["waves"]
    plan["waves"].append(wave)
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    with pytest.raises(Refused, match="is not a plan"):
        start.saved_plan(str(tmp_path / "plan.json"), FORMAT)
