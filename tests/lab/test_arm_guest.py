"""An arm64 guest, laid out as Raspberry Pi OS is, in a fleet with x86 nodes."""

import base64

import pytest

from tests.lab import bare, faults
from tests.lab.cycle import Case, assert_named, assert_repaired, assert_undone
from tests.lab.test_one_file import faults_in, on_node
from tests.lab.vm import guest
from tests.lab.vm.boards import PI
from tests.lab.waiting import wait_until
from tests.packaging.install import one_file

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("guests")]


def has_memory_cgroup(node):
    return "memory" in node.read("/sys/fs/cgroup/cgroup.controllers").split()


def test_the_memory_cgroup_and_a_firewall_are_repaired_and_rolled_back(lab, doctor, tmp_path):
    faults.forward_drop(lab, "n3")
    lab.nodes["n3"].run("mv /etc/iptables/rules.v4 /root")
    pi = guest.replace(lab, "n3", PI)
    assert pi.run("uname -m").stdout == "aarch64\n" and not has_memory_cgroup(pi)
    wait_until(lambda: "NotReady" in lab.kubectl("get", "node", "n3").stdout, "the Node to be given up", 120, 1)
    command_line = pi.read(PI.command_line_file)

    cgroup = Case({"cgroup-memory-off:n3"}, proof=["/boot/firmware/cmdline.txt:1"], variables={"reboot": True})
    assert_named(doctor, cgroup)
    first_run = assert_repaired(doctor, cgroup).report["run"]
    assert has_memory_cgroup(pi)

    pi.run("mv /root/rules.v4 /etc/iptables; iptables-restore --noflush /etc/iptables/rules.v4")
    lab.wait_broken()
    before, firewall = lab.fingerprint(), Case({"forward-drop:n3"})
    assert_named(doctor, firewall)
    status, report = on_node(pi, base64.b64encode(one_file(tmp_path).read_bytes()).decode())
    assert (status, faults_in(report)) == (2, {("forward-drop:n3", "error")})
    assert_repaired(doctor, firewall)
    assert_undone(doctor, firewall, before)

    assert doctor.run("rollback", run=first_run).status == 0
    assert pi.read(PI.command_line_file) == command_line
    pi.reboot()
    assert not has_memory_cgroup(pi)


def test_a_bare_pi_is_audited_with_no_module_loaded_and_prepared(lab, doctor):
    bare.leave(lab.nodes["n3"])
    pi = guest.replace(lab, "n3", PI)
    before = pi.modules()
    doctor.run("audit", "--limit=n3")
    assert pi.modules() == before and "nfnetlink" not in before

    site = {"prepare_for": "kubeadm", "reboot": True}
    prepared = doctor.run("prepare", "--limit=n3", **site)
    assert prepared.status == 0 and prepared.changed == {"n3"}, prepared
    assert has_memory_cgroup(pi) and "br_netfilter" in pi.modules()
    again = doctor.run("prepare", "--limit=n3", **site)
    assert again.status == 0 and not again.changed, again
    bare.join(pi)
    lab.wait_healthy()
    audit = doctor.run("audit")
    assert audit.is_healthy, audit
