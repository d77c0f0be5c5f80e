"""What one audit costs a node: the module's code, on a node's files, in a throw-away network namespace. Needs root."""

import contextlib
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(CHECKOUT / "playbooks/collections"))

from tests import recordings  # noqa: E402
from tests.bench import memory  # noqa: E402
from tests.kernel.conftest import install_missing_tools  # noqa: E402
from tests.kernel.namespaces import Namespace  # noqa: E402
from tests.node.flows import DONE, RECORDED  # noqa: E402
from tests.recordings.record import BROKEN_FINDINGS  # noqa: E402
from tests.support.hosts import kubeadm  # noqa: E402
from tests.support.scene import Scene  # noqa: E402

# Runs in a process of its own, so that only the module's memory is counted.
MODULE = """
import itertools, json, sys
from ansible_collections.podnet.doctor.plugins.module_utils import _conntrack, _netlink
from ansible_collections.podnet.doctor.plugins.module_utils._looks import collect
from ansible_collections.podnet.doctor.plugins.module_utils._collect import reader, snapshot

root, repeats = sys.argv.pop(), int(sys.argv.pop())
snapshot.DEADLINE = reader.COMMAND_SECONDS = 3600
if repeats:
    datagram, done = (open(root + name, "rb").read() for name in ("/datagram", "/done"))
    replay = itertools.chain(itertools.repeat(datagram, repeats), [done])
    _conntrack.read = lambda: _conntrack.dns_entries(_netlink.messages(_netlink.bodies(replay)))
response = collect.answer(json.load(open(sys.argv[1])))
print(json.dumps({"response": json.dumps(response, separators=(",", ":"))}))
"""
PER_DATAGRAM = 100


class Cost(NamedTuple):
    processor_seconds: float
    module_mb: float
    total_mb: float
    snapshot: dict


def _label(thing):
    return hashlib.sha256(str(thing).encode()).hexdigest()[:16].upper()


def ruleset(count, is_sorted):
    """Shaped like kube-proxy's: a chain for each Service, and for each of its three endpoints.

    kube-proxy creates its chains, whose names are hashes, in no order. A saved file lists them sorted.
    """
    chains, rules = [":KUBE-SERVICES - [0:0]"], ["-A PREROUTING -j KUBE-SERVICES"]
    for number in range(count // 10):
        service, host = f"KUBE-SVC-{_label(number)}", f"{number >> 8}.{number & 255}"
        note = f'-m comment --comment "team/app-{number}:http"'
        chains.append(f":{service} - [0:0]")
        rules.append(f"-A KUBE-SERVICES -d 10.100.{host}/32 -p tcp {note} -m tcp --dport 80 -j {service}")
        for pod in (f"10.{network}.{host}" for network in (1, 2, 3)):
            endpoint = f"KUBE-SEP-{_label(pod)}"
            chains.append(f":{endpoint} - [0:0]")
            rules += [
                f"-A {service} {note} -j {endpoint}",
                f"-A {endpoint} -s {pod}/32 {note} -j MARK --set-xmark 0x4000/0x4000",
                f"-A {endpoint} -p tcp {note} -m tcp -j DNAT --to-destination {pod}:8080",
            ]
    return "\n".join(["*nat", *(sorted(chains) if is_sorted else chains), *rules, "COMMIT", ""])


def datagram():
    """Copies of a recorded message. One in ten is to port 53; the rest are to port 443."""
    other = RECORDED.replace(bytes.fromhex("060003000035"), bytes.fromhex("0600030001bb"))
    return (RECORDED + other * 9) * (PER_DATAGRAM // 10)


class Bench:
    def __init__(self, stack, rules=400, backend="nft", is_sorted=False):
        self.root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.space = stack.enter_context(contextlib.closing(Namespace()))
        self.space.ip("link set lo up")
        # The legacy backend keeps its chains sorted in any case, and loads them sooner that way.
        self.space.run(f"iptables-{backend}-restore", ruleset(rules, is_sorted or backend == "legacy"))
        self.host = kubeadm(self.root)
        for pid in range(1000, 1300):
            self.host.run("worker", pid)
        self.host.remove("/proc/modules")
        (self.root / "proc/net").symlink_to("/proc/self/net")
        (self.root / "datagram").write_bytes(datagram())
        (self.root / "done").write_bytes(DONE)
        request = json.dumps({"disarm": False, "files": {"root": str(self.root)}})
        self.host.write({"/arguments": request})

    def audit(self, flows=0):
        """Work is measured in processor time with no deadline, so that a busy machine gives the same figures."""
        settings = [str(flows // PER_DATAGRAM), self.root]
        argv = [sys.executable, "-c", MODULE, self.root / "arguments", *settings]
        environment = {"PYTHONPATH": sys.path[0]}
        with tempfile.TemporaryFile() as out:
            process = self.space.call(lambda: subprocess.Popen(argv, stdout=out, env=environment))
            with memory.watch(lambda: [process.pid]) as peak:
                _, process.returncode, usage = os.wait4(process.pid, 0)
            out.seek(0)
            snapshot = json.loads(json.load(out)["response"])
        return Cost(usage.ru_utime + usage.ru_stime, peak.module_mb, peak.total_mb, snapshot)


def problems(cost):
    failed = (command["error"] for command in cost.snapshot["commands"].values() if "error" in command)
    return [*cost.snapshot["errors"].values(), *failed]


def show(work, figure, bar, unit):
    print(f"{work:<58}{figure:7.1f} {unit:<3} bar {bar:<4}{'' if figure <= bar else 'MISSED'}", flush=True)


def show_scaling(work, small, large):
    assert not problems(small) + problems(large), problems(small) + problems(large)
    less, more = small.processor_seconds, large.processor_seconds
    show(f"{work}: {more:.1f} s, and {less:.1f} s for a tenth", more / less, 12, "x")
    show("  memory of the module", large.module_mb, 150, "MB")
    show("  with the commands that it runs", large.total_mb, 150, "MB")


def audit_with(rules, backend, is_sorted=False):
    with contextlib.ExitStack() as stack:
        cost = Bench(stack, rules, backend, is_sorted).audit()
    saved = cost.snapshot["commands"][f"iptables-{backend}-save"]
    assert saved["out"].count("] -A ") == rules + 1
    return cost


def diagnosis_seconds(rules):
    """The controller's share, on the broken recording: its failed probes are traced through all these rules."""
    scene = Scene("broken")
    scene.rules("n2", *ruleset(rules, is_sorted=True).splitlines()[1:-1], table="nat")
    scene.set_output("n2", "nft", "")
    started = time.process_time()
    report = recordings.report(scene.snapshots)
    assert {finding["id"] for finding in report["findings"]} == BROKEN_FINDINGS and not report["not_checked"], report
    return time.process_time() - started


def main():
    if os.geteuid():
        sys.exit("This benchmark needs root, to make network namespaces.")
    install_missing_tools()
    with contextlib.ExitStack() as stack:
        bench = Bench(stack)
        small, large = bench.audit(100_000), bench.audit(1_000_000)
        assert large.snapshot["sections"]["conntrack"][0]["count"] == 100_000
        show_scaling("1,000,000 conntrack entries", small, large)
    for backend in ("legacy", "nft"):
        show_scaling(f"100,000 rules, {backend}", audit_with(10_000, backend), audit_with(100_000, backend))
    less, more = diagnosis_seconds(10_000), diagnosis_seconds(100_000)
    show(f"100,000 rules, diagnosis: {more:.1f} s, and {less:.1f} s for a tenth", more / less, 12, "x")
    # iptables-nft-save sorts chains with a quicksort whose worst case is a sorted list.
    cost = audit_with(100_000, "nft", is_sorted=True)
    print(f"100,000 rules, nft, restored from a saved file: {cost.processor_seconds:.1f} s")


if __name__ == "__main__":
    main()
