import sys
from types import SimpleNamespace

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._core import Refused, options
from ansible_collections.podnet.doctor.plugins.plugin_utils._run import failures, host_stages
from ansible_collections.podnet.doctor.plugins.plugin_utils._run.workspace import Workspace

WHOLE = {"errors": {}, "commands": {"nft": {"error": "`nft` failed: nft is not installed."}}}
LATE = {"errors": {"pods": "Reading pods did not finish within 40 s."}, "commands": {}}
LATER = {**LATE, "commands": {"nft": {"error": "`nft` failed: nft did not finish within 27 s."}}}
PROMPT = "Timeout (12s) waiting for privilege escalation prompt: [sudo: [sudo via ansible, key=a] password:] Password:"


@pytest.mark.parametrize(("readings", "kept"), [([WHOLE], WHOLE), ([LATE, WHOLE], WHOLE), ([LATE, LATER], LATE)])
def test_a_slow_node_is_read_once_more_and_the_fuller_reading_is_kept(monkeypatch, tmp_path, readings, kept):
    monkeypatch.setattr(host_stages.hints, "of", lambda remote: {})
    limits = []

    def call(job, request):
        limits.append(request["seconds"])
        return dict(readings[len(limits) - 1])

    remote = SimpleNamespace(host="n1", call=call, say=lambda text: None)
    state = {"mode": "audit", "read_seconds": 40}
    work = Workspace(tmp_path)
    work.state.write(state)
    host_stages.collect(remote, work)
    assert limits == [40, 80][: len(readings)]
    assert kept.items() <= work.snapshots["n1"].read().items()


@pytest.mark.parametrize("value", [0, 601, "soon", 1.5])
def test_a_limit_that_cannot_be_meant_is_refused(value):
    with pytest.raises(Refused, match="from 5 to 600"):
        options.parse({"podnet_read_seconds": value}, ())


@pytest.mark.parametrize(
    ("given", "said", "added"),
    [
        (["-K"], PROMPT, "-K -e ansible_become_exe=sudo.ws"),
        ([], "sudo-rs: interactive authentication is required", "-K"),
        (["-K"], "Incorrect sudo password", "-K"),
    ],
)
def test_advice_for_sudo_rs(monkeypatch, given, said, added):
    monkeypatch.delenv("PODNET_MAKE_TARGET", raising=False)
    monkeypatch.setattr(sys, "argv", ["ansible-playbook", "audit.yml", *given])
    absence = failures.describe(said, False, ["n1"], has_password=bool(given))
    assert absence["next_command"] == f"ansible-playbook audit.yml {added}"
