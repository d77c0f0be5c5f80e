"""A cluster that `kubeadm init` made: static pods, kube-proxy as a DaemonSet, and a host without the pods' tools."""

import pytest

from tests.lab.cycle import Case, assert_named, assert_no_alarm, assert_repaired
from tests.lab.vm import kubeadm

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("guests")]


def test_it_is_healthy_and_its_faults_are_named_without_the_pods_tools(lab, doctor):
    node = kubeadm.init(lab)
    lines = lab.inventory.read_text().splitlines(True)
    doctor.use_inventory("".join(line for line in lines if not line.startswith(("n1 ", "n2 "))))
    lab.wait_pods_started()
    assert_no_alarm(doctor)

    node.run("dpkg --remove --force-depends nftables ipset conntrack")
    assert_no_alarm(doctor)
    node.run("sysctl net.bridge.bridge-nf-call-iptables=0")
    lab.wait_broken()
    assert_repaired(doctor, Case())

    in_kube_proxy = 'nsenter --mount --target "$(pgrep -x kube-proxy)" /usr/sbin/iptables'
    node.run(f"{in_kube_proxy} -P FORWARD DROP")
    lab.wait_broken()
    assert_named(doctor, Case({"forward-drop:n3"}, proof=["policy DROP"]))

    # Without iptables the rules cannot be read, so nothing else may be blamed in their place.
    node.run("dpkg --remove --force-depends iptables")
    audit = doctor.run("audit")
    assert audit.findings("error") == {"unexplained-failure:n3"}, audit
    assert "Install the package iptables" in audit.finding("unexplained-failure:n3")["fix"]["summary"]
    node.run(f"{in_kube_proxy} -P FORWARD ACCEPT")
    lab.wait_healthy()
    assert doctor.run("audit").report["status"] == "incomplete"
