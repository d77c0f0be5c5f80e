"""Compare the checker with the real CoreDNS, started on each file in a network namespace that has only loopback."""

import asyncio
import os
import platform
import random
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from ansible_collections.podnet.doctor.plugins.module_utils._mask_corefile import mask_corefile
from ansible_collections.podnet.doctor.plugins.plugin_utils._corefile import migrate, parse, problems, set_forward

from tests.lab.paths import LAB_DIR

pytestmark = pytest.mark.kernel

VERSION = (1, 8, 4)
RELEASE = ".".join(map(str, VERSION))
FILE_COUNT = int(os.environ.get("PODNET_COREFILE_COUNT", "150"))

KEYS = [".:53", ".:53", ".", "a.test", "a.test:53 b.test", "b.test,\nc.test", ".:1053", "10.0.0.0/8", "dns://A.test."]
VALID = [
    "errors",
    "log . {\nclass error\n}",
    "health {\nlameduck 1s\n}",
    "ready",
    "prometheus :9153",
    "reload 10s",
    "loadbalance # comment",
    "bind 127.0.0.1",
    "bind 127.0.0.2",
    "cache 30 {\nsuccess 100 30\nprefetch 1\nserve_stale\n}",
    "hosts {\n192.0.2.5 nas.test\nfallthrough\n}",
    "forward . 127.0.0.9 [::1]:54",
    'forward . "tls://127.0.0.9" {\ntls_servername dns.test\npolicy sequential\nmax_fails 3\n}',
    "forward a.test 127.0.0.9 { expire 5s }",
    "import common",
    "import extra/*.override",
]
MENDABLE = [
    "proxy . 127.0.0.9",
    "proxy . 127.0.0.9 {\npolicy first\nprotocol dns force_tcp\nspray\nhealth_check /up:80\nmax_fails 2\n}",
    "cache {\ndisable success a.test\nkeepttl\n}",
    "forward . 127.0.0.9 {\nmax_age 1m\n}",
    "errors {\nstacktrace\n}",
]
INVALID = [
    "forwrd . 127.0.0.9",
    "forward . dns.test",
    "forward . 127.0.0.9, 127.0.0.8",
    "forward . https://127.0.0.9",
    "forward . udp://127.0.0.9",
    "forward . 127.0.0.9 { force_tcp }",
    "forward . " + " ".join(f"127.0.1.{n}" for n in range(16)),
    "kubernetes cluster.local {\nupstream\n}",
    "kubernetes 10.0.0.0/8",
    "hosts {\nfallthrough\n192.0.2.5 nas.test\n}",
    "health 8080",
    "view a",
    "import absent",
]
STRAY_WORDS = ["{", "}", "\n", "\n}\n", '"', "#", ",", "x", "5", "import", '""']
EXTRA = {"extra/a.override": "whoami\n"}


def unavailable(reason):
    if os.environ.get("PODNET_REQUIRE_LAB") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


async def install_coredns(prefix):
    import rattler

    records = await rattler.solve(
        ["conda-forge"], [f"coredns =={RELEASE}"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


@pytest.fixture(scope="module")
def binary():
    if platform.system() != "Linux" or os.geteuid() != 0 or not (shutil.which("unshare") and shutil.which("ip")):
        unavailable("running CoreDNS in a network namespace needs root on Linux, with unshare and ip")
    if subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode != 0:
        unavailable("this machine does not allow new network namespaces")
    prefix = LAB_DIR / f"coredns-{RELEASE}"
    if not (prefix / "bin/coredns").exists():
        try:
            asyncio.run(install_coredns(prefix))
        except Exception as error:  # rattler's errors share no base class
            unavailable(f"CoreDNS {RELEASE} could not be installed from conda-forge: {error}")
    return prefix / "bin/coredns"


def refusal(binary, text):
    """What CoreDNS printed instead of starting, or None if it started."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "extra").mkdir()
        for name, content in {"Corefile": text, **EXTRA}.items():
            Path(folder, name).write_bytes(content.encode())
        command = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$0" -conf Corefile', binary]
        with subprocess.Popen(
            command, cwd=folder, env={"PATH": os.environ["PATH"]}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            # Some unclosed blocks make CoreDNS spin for ever.
            watchdog = threading.Timer(5, process.kill)
            watchdog.start()
            output = b""
            try:
                for line in process.stdout:
                    if line.startswith(b"CoreDNS-"):
                        return None
                    output += line
            finally:
                watchdog.cancel()
                process.kill()
    return output.decode(errors="replace")


def certain_problems(text):
    files = {f"/etc/coredns/{name}": content for name, content in {"Corefile": text, **EXTRA}.items()}
    return [problem for problem in problems(parse(text, files=files), VERSION, stock=True) if problem.certain]


def in_root(body):
    return f"(common) {{\nlog\n}}\n.:53 {{\n{body}\n}}\n"


def generated(seed):
    rng = random.Random(seed)
    text = "(common) {\nlog\n}\n"
    for _ in range(rng.choice([1, 1, 2])):
        body = "\n".join(rng.sample(VALID, rng.randint(1, 3)))
        text += f"{rng.choice(KEYS)} {{\n{body}\n}}\n"
    words = text.replace("\n", " \n ").split(" ")
    for _ in range(rng.choice([0, 1, 1, 2])):
        at = rng.randrange(len(words))
        words[at : at + rng.randint(0, 1)] = rng.sample(STRAY_WORDS, rng.randint(0, 1))
    return " ".join(words).replace("\n", rng.choice(["\n", "\r\n"]))


@pytest.mark.parametrize("body", VALID + MENDABLE + INVALID)
def test_both_agree_on_each_directive(binary, body):
    assert (refusal(binary, in_root(body)) is None) == (body in VALID)
    assert (certain_problems(in_root(body)) == []) == (body in VALID)


@pytest.mark.parametrize("body", MENDABLE)
def test_coredns_accepts_edited_files(binary, body):
    assert refusal(binary, set_forward(migrate(in_root(body), VERSION), ["127.0.0.7"])) is None


def test_a_file_whose_line_breaks_were_left_as_escapes(binary):
    text = r".:53 {\n    errors\n    forward . 127.0.0.9\n}\n"
    assert refusal(binary, text) is not None and certain_problems(text) and certain_problems(mask_corefile(text))
    text = text.replace(r"\n", "\n")
    assert refusal(binary, text) is None and not certain_problems(text)


def test_no_certain_problem_in_a_file_that_coredns_accepts(binary):
    accused = [
        text
        for text in map(generated, range(FILE_COUNT))
        if certain_problems(text) or certain_problems(mask_corefile(text))
    ]
    assert len(accused) > FILE_COUNT // 4
    assert [(text, certain_problems(text)) for text in accused if refusal(binary, text) is None] == []
