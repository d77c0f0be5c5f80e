"""The `look` module as Ansible runs it: with its arguments written in, from a pipe."""

import ast
import base64
import json
import socket
import subprocess
import sys
import zlib
from importlib.util import resolve_name

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._run import node_code

from tests.lab.paths import CHECKOUT
from tests.pythons import python


@pytest.fixture(params=["this", pytest.param("3.8", marks=pytest.mark.full)])
def look(request, tmp_path):
    interpreter = sys.executable if request.param == "this" else python(request.param)

    def run(job, asked):
        module, arguments = node_code.invocation(job, asked)
        source = (CHECKOUT / f"plugins/modules/{module}.py").read_text()
        program = source.replace("<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>", json.dumps(arguments))
        done = subprocess.run([interpreter, "-S"], input=program, capture_output=True, text=True, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(json.loads(done.stdout)["response"])

    return run


def test_a_request_stays_text(look, tmp_path):
    name = '/a""" + \\"""\\\né'
    (tmp_path / name[1:]).write_text("nameserver 192.0.2.1\n")
    # With no kernel module loaded, the packet filters of this machine are not asked about.
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/modules").touch()
    snapshot = look("collect", {"disarm": False, "files": {"root": str(tmp_path), "resolvers": [name]}})
    assert snapshot["files"][name]["text"] == "nameserver 192.0.2.1\n"


def test_it_probes_and_imports_nothing_from_the_current_directory(look, tmp_path):
    for name in ("json", "selectors"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    with socket.create_server(("127.0.0.1", 0)) as server:
        probe = {"protocol": "tcp", "address": "127.0.0.1", "port": server.getsockname()[1]}
        answer = look("probe", {"probes": [probe], "seconds": 0, "kubelets": [], "kubeconfig": ""})
    assert answer["tries"][0][0]["outcome"] == "connected"


@pytest.mark.parametrize("job", ["collect", "probe", "witness", "locate"])
def test_a_job_brings_all_that_it_may_import_and_little_else(job):
    sources = json.loads(zlib.decompress(base64.b64decode(node_code.invocation(job, {})[1]["sources"])))
    for name, source in sources.items():
        for found in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom) and node.level):
            origin = resolve_name("." * found.level + (found.module or ""), name.rpartition(".")[0])
            wanted = {origin} if found.module else {f"{origin}.{each.name}" for each in found.names}
            assert wanted <= sources.keys(), name
    assert ("podnet._collect" in sources) == (job == "collect") and "podnet._steps" not in sources
