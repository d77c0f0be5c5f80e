"""The declared state of hosts that are not nodes, on file trees that the real collector reads."""

import pytest
from ansible_collections.podnet.doctor.plugins.module_utils._steps import KINDS
from ansible_collections.podnet.doctor.plugins.plugin_utils._checks import CHECKS
from ansible_collections.podnet.doctor.plugins.plugin_utils._core import Refused, options

from tests import recordings
from tests.support.trees import CONTROLLERS, K3S_UNIT

FORWARDING = "/proc/sys/net/ipv4/ip_forward"
OWN_FILE = "/etc/podnet/resolv.conf"


@pytest.fixture
def host(tree):
    for path in (K3S_UNIT, "/etc/systemd/system/multi-user.target.wants/k3s.service"):
        tree.path(path).unlink()
    tree.write(
        {
            "/etc/os-release": "ID=debian\n",
            FORWARDING: "1\n",
            "/proc/sys/net/bridge/bridge-nf-call-iptables": "1\n",
            "/proc/modules": "br_netfilter 1 0\n",
            "/etc/modules": "br_netfilter\n",
            "/etc/sysctl.d/k8s.conf": "net.ipv4.ip_forward=1\nnet.bridge.bridge-nf-call-iptables=1\n",
        }
    )
    return tree


def plan(user, host, hints=(), **variables):
    snapshot = host.snapshot() | {"host": "h", "hints": dict(hints)}
    snapshot["sections"]["system"]["root"] = True
    user.check_mode = True
    user.begin("prepare", {"h": snapshot}, **variables)
    user.stage("plan")
    user.stage("report")
    return user.work.plan.read()


def steps(made):
    return [step for wave in made["waves"] for step in wave["hosts"]["h"]]


def summaries(made):
    return [step["summary"] for step in steps(made)]


def edit(host, made):
    for step in (step for step in steps(made) if step["kind"] == "edit_file"):
        KINDS["edit_file"](dict(step["args"], path=str(host.path(step["args"]["path"])))).make()


@pytest.mark.parametrize("installer", ["k3s", "rke2", "kubeadm", "kubespray"])
def test_a_ready_host_is_left_alone(user, host, installer):
    assert plan(user, host, prepare_for=installer)["repairs"] == []
    assert not user.work.verdicts.has_any()


def test_it_does_not_guess_the_installer(user, host):
    with pytest.raises(Refused, match="which installer will set up h"):
        plan(user, host)
    assert plan(user, host, {"installer": "k3s"})["repairs"] == []


def test_it_does_not_take_this_machine_for_lack_of_an_inventory(user):
    with pytest.raises(Refused, match="Give it an inventory"):
        user.stage("begin", {"ansible_play_batch": ["localhost"], "podnet_report_dir": user.reports}, mode="prepare")


def test_a_node_of_another_installer_is_refused(user):
    user.begin("prepare", recordings.load("healthy"), prepare_for="k3s")
    with pytest.raises(Refused, match="n1 is a node of kubeadm already"):
        user.stage("plan")


@pytest.mark.parametrize("recording", ["healthy", "flannel", "routed", "dual-stack"])
def test_a_healthy_cluster_is_left_alone(user, recording):
    user.begin("prepare", recordings.load(recording))
    assert user.stage("plan")["hosts"] == []
    user.stage("report")
    assert not user.work.verdicts.has_any()


def test_remediate_leaves_a_bare_host_alone(user, host):
    host.write({FORWARDING: "0\n"})
    user.begin("remediate", {"h": host.snapshot() | {"host": "h"}}, allow="all", kubelet_nameservers="192.0.2.53")
    assert user.stage("plan")["hosts"] == []


@pytest.mark.parametrize(
    ("installer", "path", "line"),
    [
        ("k3s", "/etc/rancher/k3s/config.yaml.d/zz-podnet-resolv-conf.yaml", f"resolv-conf: {OWN_FILE}"),
        ("rke2", "/etc/rancher/rke2/config.yaml.d/zz-podnet-resolv-conf.yaml", f"resolv-conf: {OWN_FILE}"),
        ("kubeadm", "/etc/default/kubelet", f'"--max-pods=60 --resolv-conf={OWN_FILE}"'),
        ("kubespray", "/etc/systemd/system/kubelet.service.d/zz-podnet.conf", f"--resolv-conf={OWN_FILE}"),
    ],
)
def test_a_local_cache_is_kept_from_the_coming_kubelet(user, host, installer, path, line):
    host.write(
        {
            "/etc/resolv.conf": "nameserver 127.0.0.1\nsearch site.test\n",
            "/etc/dnsmasq.conf": "server=192.0.2.53\n",
            "/etc/default/kubelet": 'KUBELET_EXTRA_ARGS="--max-pods=60"\n',
        }
    )
    edit(host, plan(user, host, prepare_for=installer))
    assert line in host.read(path)
    assert host.read(OWN_FILE).splitlines()[1:] == ["nameserver 192.0.2.53", "search site.test"]
    assert plan(user, host, prepare_for=installer)["repairs"] == []
    changed = plan(user, host, prepare_for=installer, kubelet_nameservers="192.0.2.54")
    assert summaries(changed) == [f"edit {OWN_FILE}"]


def test_one_value_out_of_reach_holds_back_the_others(user, host):
    host.write({FORWARDING: "0\n"})
    assert summaries(plan(user, host, prepare_for="k3s")) == ["set net.ipv4.ip_forward = 1"]
    made = plan(user, host, prepare_for="k3s", iptables_backend="legacy")
    assert (made["waves"], made["blockers"]) == ([], ["iptables-backend-split:h"])
    assert user.work.verdicts["h"].read()["failed"]


def test_a_pi_gets_its_cgroup_and_its_modules(user, host):
    host.kernel = "5.15.0-1034-raspi"
    host.write(
        {
            "/proc/sys/kernel/osrelease": host.kernel,
            f"/lib/modules/{host.kernel}/modules.dep": "kernel/overlay.ko:\n",
            f"/lib/modules/{host.kernel}/kernel/overlay.ko": "",
            "/etc/os-release": 'ID=ubuntu\nVERSION_ID="22.04"\n',
            "/proc/device-tree/model": "Raspberry Pi 4 Model B Rev 1.4\0",
            "/boot/firmware/config.txt": "",
            "/boot/firmware/cmdline.txt": "root=/dev/sda1\n",
            CONTROLLERS: "cpuset cpu io pids\n",
        }
    )
    assert summaries(plan(user, host, prepare_for="k3s", reboot=True)) == [
        "edit /boot/firmware/cmdline.txt",
        f"install linux-modules-extra-{host.kernel}",
        "install linux-modules-extra-raspi",
        "reboot",
    ]


def test_network_manager_is_told_before_the_links_exist(user, host):
    host.run("NetworkManager")
    made = plan(user, host, prepare_for="k3s")
    assert summaries(made) == ["create /etc/NetworkManager/conf.d/zz-podnet.conf", "systemctl reload NetworkManager"]
    edit(host, made)
    assert plan(user, host, prepare_for="k3s")["repairs"] == []


def test_dhcpcd_is_told_and_needs_a_reboot(user, host):
    host.run("dhcpcd")
    host.write({"/etc/dhcpcd.conf": "hostname\n"})
    made = plan(user, host, prepare_for="k3s", reboot=True)
    assert summaries(made) == ["edit /etc/dhcpcd.conf", "reboot"]
    edit(host, made)
    assert host.read("/etc/dhcpcd.conf").startswith("denyinterfaces ")


def test_firewalld_trusts_each_range_once(user, host):
    host.write({"/etc/systemd/system/multi-user.target.wants/firewalld.service": ""})
    asked = {"prepare_for": "k3s", "allow": "firewall-block", "pod_ranges": "10.42.0.0/16"}
    made = plan(user, host, **asked)
    assert [line.partition("--add-source=")[2] for line in summaries(made)[1:]] == ["192.0.2.10/32", "10.42.0.0/16"]
    edit(host, made)
    assert plan(user, host, **asked)["repairs"] == []


def test_a_firewall_is_opened_only_when_asked_and_given_the_ranges(user, host):
    host.outputs["iptables-nft-save"] = "*filter\n:INPUT DROP [0:0]\n:FORWARD ACCEPT [0:0]\nCOMMIT\n"
    ranges = {"pod_ranges": "10.42.0.0/16", "node_ranges": "192.0.2.0/24"}
    assert plan(user, host, prepare_for="k3s", **ranges)["waves"] == [] and not user.work.verdicts.has_any()
    assert plan(user, host, prepare_for="k3s", allow="firewall-block")["blockers"] == ["firewall-block:h"]
    added = summaries(plan(user, host, prepare_for="k3s", allow="firewall-block", **ranges))[-2:]
    assert [line.split("-A ")[1].split(" -m")[0] for line in added] == [
        "INPUT -s 192.0.2.0/24",
        "INPUT -s 10.42.0.0/16",
    ]


@pytest.mark.parametrize(
    ("hints", "choice", "said"),
    [({"runtime": "docker"}, "absent", "the cluster's container runtime"), ({}, "absent", "apt or dnf cannot")],
)
def test_a_docker_that_cannot_go_is_an_error(user, host, hints, choice, said):
    host.write({"/snap/docker/current/bin/dockerd": ""})
    assert plan(user, host, hints, prepare_for="kubespray", docker=choice)["blockers"] == ["docker-conflict:h"]
    assert said in user.report["findings"][0]["fix"]["summary"]


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("kubelet_nameservers", "192.0.2.1:5353", "without ports"),
        ("kubelet_nameservers", "127.0.0.53", "CoreDNS itself"),
        ("pod_ranges", "10.42.0.1/16", "not a range"),
        ("node_ranges", "0.0.0.0/0", "every address"),
        ("prepare_for", "k3", "nearest valid value is 'k3s'"),
    ],
)
def test_a_bad_value_is_refused(name, value, said):
    with pytest.raises(Refused, match=said):
        options.parse({f"podnet_{name}": value}, CHECKS)
