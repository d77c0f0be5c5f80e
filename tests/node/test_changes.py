"""Steps, the journal and the lock, on temporary files."""

import errno
import json
import os
import threading

import pytest
from ansible_collections.podnet.doctor.plugins.module_utils import _journal, _lock, _requests, _transaction
from ansible_collections.podnet.doctor.plugins.module_utils._text import decode, guard

HOLDER = {"run": "r1", "user": "ops", "controller": "laptop", "pid": 7}
OTHER = dict(HOLDER, run="r2")


def edit(path, *splices):
    known = guard(decode(path.read_bytes())) if path.exists() else None
    return {"kind": "edit_file", "summary": "edit", "args": {"path": str(path), "guard": known, "splices": splices}}


def states(run="r1"):
    return [entry["state"] for entry in _journal.Journal(run).entries]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "a.conf"
    path.write_bytes(b"\xef\xbb\xbf# caf\xe9\r\nkey=0")
    path.chmod(0o640)
    return path


def test_an_edit_and_its_undo_keep_every_other_byte_the_mode_and_a_link(file, tmp_path):
    link = tmp_path / "link.conf"
    link.symlink_to(file)
    assert _transaction.apply("r1", 0, [edit(link, (13, 14, "1"))]) == {"changed": True}
    assert file.read_bytes() == b"\xef\xbb\xbf# caf\xe9\r\nkey=1"
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o640
    assert _transaction.undo("r1") == {"changed": True, "problems": []}
    assert file.read_bytes() == b"\xef\xbb\xbf# caf\xe9\r\nkey=0"
    assert _transaction.undo("r1") == {"changed": False, "problems": []}
    assert sorted(os.listdir(tmp_path)) == ["a.conf", "link.conf"]


def test_new_files_and_folders_are_readable_and_go_again(tmp_path):
    path = tmp_path / "a/b/c.conf"
    umask = os.umask(0o077)
    try:
        _transaction.apply("r1", 0, [edit(path, (0, 0, "x"))])
    finally:
        os.umask(umask)
    assert [each.stat().st_mode & 0o777 for each in (path, path.parent)] == [0o644, 0o755]
    _transaction.undo("r1")
    assert os.listdir(tmp_path) == []


def test_a_file_that_changed_since_the_plan_stops_the_run(file, tmp_path):
    steps = [edit(file, (0, 1, "")), edit(tmp_path / "later", (0, 0, "x"))]
    file.write_text("theirs")
    assert "has changed since it was read" in _transaction.apply("r1", 0, steps)["error"]
    assert (file.read_text(), os.listdir(tmp_path), _journal.run_ids()) == ("theirs", ["a.conf"], [])


def test_undo_leaves_a_later_edit_and_undoes_the_rest(file, tmp_path):
    _transaction.apply("r1", 0, [edit(tmp_path / "new", (0, 0, "x")), edit(file, (0, 1, ""))])
    file.write_text("theirs")
    assert "left as it is" in _transaction.undo("r1")["problems"][0]
    assert (file.read_text(), states()) == ("theirs", ["undone", "done"])


@pytest.mark.parametrize(("code", "reason"), [(errno.ENOSPC, "disk is full"), (errno.EPERM, "immutable")])
def test_a_refused_write_is_explained_and_loses_nothing(file, monkeypatch, code, reason):
    before, replace = file.read_bytes(), os.replace

    def refuse(source, target):
        if target == str(file):
            raise OSError(code, os.strerror(code), source, None, target)
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse)
    error = _transaction.apply("r1", 0, [edit(file, (0, 1, ""))])["error"]
    assert error.startswith(f"{file} cannot be written") and reason in error
    assert (file.read_bytes(), os.listdir(file.parent), states()) == (before, ["a.conf"], ["begun"])
    assert _transaction.undo("r1")["problems"] == []


def test_commands_are_undone_newest_first_and_restarts_last(tmp_path):
    log = tmp_path / "log"

    def command(name, **more):
        undo = {"argv": ["sh", "-c", f"echo {name} >> {log}"]}
        return {"kind": "command", "summary": name, "args": dict(more, argv=["true"], undo=undo)}

    steps = [command("a"), command("b"), command("skipped", unless=["true"]), command("restart", undo_last=True)]
    _transaction.apply("r1", 0, steps)
    _transaction.apply("r1", 1, [command("later")])
    _transaction.undo("r1", 0)
    assert log.read_text().split() == ["b", "a", "restart"]


def test_the_journal_is_private_and_keeps_the_newest_runs():
    for number in range(_journal.KEPT_RUNS + 2):
        _journal.Journal(f"r{number:02}").save()
    assert _journal.run_ids() == [f"r{number:02}" for number in range(2, _journal.KEPT_RUNS + 2)]
    assert os.stat(_journal.Journal("r05").path).st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"format": 1, "entr', "damaged"),
        ("[]", "damaged"),
        ('{"format": 1, "entries": [{}]}', "damaged"),
        ('{"format": 1, "entries": 7}', "damaged"),
        ('{"format": 99, "entries": []}', "newer release"),
    ],
)
def test_a_journal_that_cannot_be_trusted_is_refused(state, text, reason):
    (state / "journal").mkdir()
    (state / "journal/r1.json").write_text(text)
    assert reason in _requests.serve({"action": "undo", "run": "r1", "holder": HOLDER})["error"]


def test_a_run_id_is_not_a_path():
    with pytest.raises(_journal.JournalError, match="not a run id"):
        _journal.Journal("../r1")


def test_one_run_at_a_time(file):
    request = {"action": "apply", "wave": 0, "steps": []}
    assert _requests.serve(dict(request, holder=HOLDER)) == {"changed": False}
    assert "Run r1, started by ops on laptop" in _requests.serve(dict(request, holder=OTHER))["error"]
    _requests.serve({"action": "release", "holder": OTHER})
    assert _lock.peek_lock()["run"] == "r1"
    assert "error" not in _requests.serve(dict(request, holder=OTHER, dead_run="r1"))
    _requests.serve({"action": "release", "holder": OTHER})
    assert _lock.peek_lock() == {}


@pytest.mark.parametrize("text", [json.dumps(dict(HOLDER, renewed=-_lock.LEASE_SECONDS)), "", "5", '{"run": "r1"}'])
def test_a_lease_that_is_over_or_damaged_holds_nothing(state, text):
    (state / "run").mkdir()
    (state / "run/lease.json").write_text(text)
    _lock.claim(OTHER, "")
    assert _lock.peek_lock()["run"] == "r2"


def test_visits_never_overlap(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def count():
        for _ in range(50):
            with _lock.visit():
                counter.write_text(str(int(counter.read_text()) + 1))

    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counter.read_text() == "200"


def live(path, *checks):
    """A command that makes this file, and whose undo removes it."""
    args = {"argv": ["touch", str(path)], "undo": {"argv": ["rm", str(path)]}}
    return {"kind": "command", "summary": "live", "args": args, "checks": checks}


def test_a_rollback_keeps_the_whole_of_a_repair_whose_file_was_edited_since(file, tmp_path):
    steps = [
        dict(edit(file, (0, 1, "")), checks=["a"]),
        live(tmp_path / "of-a", "a"),
        live(tmp_path / "shared", "a", "b"),
        live(tmp_path / "of-b", "b"),
        live(tmp_path / "of-c", "c"),
    ]
    _transaction.apply("r1", 0, steps)
    repaired = file.read_bytes()
    file.write_text("theirs")
    request = {"action": "undo", "run": "r1", "holder": OTHER}
    assert _requests.serve(request)["kept"] == ["a", "b"]
    assert sorted(os.listdir(tmp_path)) == ["a.conf", "of-a", "of-b", "shared"]
    file.write_bytes(repaired)
    assert _requests.serve(request) == {"changed": True, "problems": []}
    assert os.listdir(tmp_path) == ["a.conf"]


@pytest.mark.parametrize(("module", "commands"), [("br_netfilter", [["rmmod", "br_netfilter"]]), ("nf_conntrack", [])])
def test_the_first_releases_modprobe_r_is_never_run(monkeypatch, module, commands):
    """It also unloads `bridge`, and so deletes every bridge."""
    ran = []
    monkeypatch.setitem(_transaction.KINDS, "command", lambda args: ran.append(args["argv"]))
    undo = {"kind": "command", "args": {"argv": ["modprobe", "-r", module], "when": ["true"]}, "last": False}
    journal = _journal.Journal("r1")
    journal.entries = [{"summary": "", "permanent": False, "checks": ["a"], "wave": 0, "state": "done", "undo": [undo]}]
    journal.save()
    assert _transaction.undo("r1")["problems"] == [] and ran == commands and states() == ["undone"]


def test_a_lease_lasts_as_long_as_its_holder_asks(state):
    _requests.serve({"action": "claim", "holder": dict(HOLDER, seconds=3 * _lock.LEASE_SECONDS)})
    lease = _lock.peek_lock()
    (state / "run/lease.json").write_text(json.dumps(dict(lease, renewed=lease["renewed"] - 2 * _lock.LEASE_SECONDS)))
    assert "the lock ends in 10 minutes" in _requests.serve({"action": "claim", "holder": OTHER})["error"]
