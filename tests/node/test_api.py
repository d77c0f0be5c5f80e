"""Retries and drains, against a local server that gives the answers which a lab's API server rarely does."""

import http.client
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ansible_collections.podnet.doctor.plugins.module_utils import _kube_api, _transaction
from ansible_collections.podnet.doctor.plugins.module_utils._collect import snapshot
from ansible_collections.podnet.doctor.plugins.module_utils._steps import nodes

BUSY = (429, {"message": "Too many requests"})


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append((self.command, json.loads(body or "null")))
        status, answer = self.server.respond(self.command, self.path)
        self.send_response(status)
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *arguments):
        pass


def plain_connection(host, port, timeout, context):
    return http.client.HTTPConnection(host, port, timeout)


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.retry_after, server.kubeconfig = [], "0", str(tmp_path / "kubeconfig")
        (tmp_path / "kubeconfig").write_text(
            f"clusters:\n- cluster:\n    server: https://127.0.0.1:{server.server_port}\n"
        )
        monkeypatch.setattr(_kube_api, "_tls", lambda credentials: None)
        monkeypatch.setattr(http.client, "HTTPSConnection", plain_connection)
        monkeypatch.setattr(nodes, "_EVICTION_PAUSE", 0)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def in_turn(server, *answers):
    left = list(answers)
    server.respond = lambda method, path: left.pop(0) if len(left) > 1 else left[0]
    return _kube_api.Api(server.kubeconfig)


def page(*names, more=""):
    return 200, {"metadata": {"continue": more}, "items": [{"metadata": {"name": name}} for name in names]}


def listed(api):
    return [item["metadata"]["name"] for item in api.items("/api/v1/nodes")]


def test_a_busy_server_is_asked_again(server):
    assert listed(in_turn(server, BUSY, page("a", more="x"), BUSY, page("b"))) == ["a", "b"]


def test_an_expired_list_starts_again_and_repeats_nothing(server):
    assert listed(in_turn(server, page("a", more="x"), (410, {}), page("a", "b", more="y"), page("c"))) == list("abc")


@pytest.mark.parametrize(("status", "wait", "tries"), [(429, "0", 5), (429, "3600", 1), (410, "0", 5), (403, "0", 1)])
def test_retries_end(server, status, wait, tries):
    server.retry_after = wait
    with pytest.raises(_kube_api.ApiError, match=f"answered {status}"):
        listed(in_turn(server, (status, {})))
    assert len(server.asked) == tries


@pytest.mark.parametrize(("seconds", "is_read"), [(15, False), (60, True)])
def test_a_longer_reading_waits_longer_for_a_slow_server(server, tmp_path, monkeypatch, seconds, is_read):
    given_up, delays = threading.Event(), [5]

    def respond(method, path):
        if delays:
            given_up.wait(delays.pop())
        return 200, {"metadata": {"name": "kube-system"}, "items": []}

    server.respond = respond
    admin = tmp_path / "etc/kubernetes/admin.conf"
    admin.parent.mkdir(parents=True)
    shutil.copy(server.kubeconfig, admin)
    monkeypatch.setattr(snapshot.network, "jobs", lambda *_: [])
    monkeypatch.setattr(snapshot.network, "iptables_tools", lambda _: {})
    monkeypatch.setattr(snapshot.flows, "collect", lambda *_: [])
    view = snapshot.take(str(tmp_path), seconds=seconds)["sections"]["api"]
    given_up.set()
    assert ("cluster" in view, "timed out" in view.get("error", "")) == (is_read, not is_read)


def drain(server, evictions, volumes=(), owner="ReplicaSet"):
    """The outcome of draining a node with one pod, which goes once these answers have been given."""
    meta = {"namespace": "shop", "name": "cart", "uid": "1", "ownerReferences": [{"kind": owner}]}
    pod, left = {"metadata": meta, "spec": {"volumes": volumes}, "status": {"phase": "Running"}}, list(evictions)

    def respond(method, path):
        return left.pop(0) if method == "POST" else (200, {"metadata": {}, "items": [pod] if left else []})

    server.respond = respond
    args = {"kubeconfig": server.kubeconfig, "node": "n1", "cordoned": False, "evict": True}
    return _transaction.apply("r1", 0, [{"kind": "drain", "summary": "drain", "args": args}])


def methods(server):
    return [method for method, _ in server.asked if method != "GET"]


def test_a_drain_waits_for_a_budget(server):
    assert drain(server, [BUSY, BUSY, (201, {})]) == {"changed": True}
    assert methods(server) == ["PATCH", "POST", "POST", "POST"]


def test_a_budget_that_never_yields_is_quoted(server, monkeypatch):
    monkeypatch.setattr(nodes, "_DRAIN_SECONDS", 0)
    budget = {"message": "Cannot evict pod.", "details": {"causes": [{"message": "The budget cart needs 1."}]}}
    assert '"Cannot evict pod. The budget cart needs 1."' in drain(server, [(429, budget)] * 2)["error"]


@pytest.mark.parametrize("status", [403, 500])
def test_a_drain_stops_at_a_refusal_and_quotes_it(server, status):
    error = drain(server, [(status, {"message": "denied by the webhook"})] * 2)["error"]
    assert error.startswith("shop/cart could not be evicted") and '"denied by the webhook"' in error
    assert methods(server) == ["PATCH", "POST"]
    _transaction.undo("r1")
    assert server.asked[-1] == ("PATCH", {"spec": {"unschedulable": None}})


def test_a_drain_deletes_no_emptydir(server):
    outcome = drain(server, [(201, {})], [{"emptyDir": {}}])
    assert "emptyDir data of shop/cart" in outcome["error"] and not outcome["changed"] and not methods(server)


def test_an_emptydir_that_is_not_evicted_is_no_obstacle(server):
    assert drain(server, [(201, {})], [{"emptyDir": {}}], "DaemonSet") == {"changed": True}
    assert methods(server) == ["PATCH"]


@pytest.mark.parametrize(("returned", "patches"), [("done", []), ("begun", ["PATCH"])])
def test_a_rollback_uncordons_only_what_the_run_left_cordoned(server, returned, patches):
    drain(server, [])
    journal = _transaction.Journal("r1")
    journal.entries.append(dict(journal.entries[0], wave=2, state=returned, undo=[]))
    journal.save()
    server.asked.clear()
    for wave in (2, 0):
        _transaction.undo("r1", wave)
    assert methods(server) == patches
