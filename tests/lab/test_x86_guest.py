"""What only a kernel of the node's own can show, on Debian's x86-64 kernel under QEMU."""

import json

import pytest

from tests.lab import faults
from tests.lab.components import PINNED_IPTABLES
from tests.lab.cycle import Case, assert_named, assert_no_alarm, assert_repaired, assert_undone
from tests.lab.flavours.standalone_kubelet import KUBE_PROXY_CONFIG
from tests.lab.test_trace import client_on, trace
from tests.lab.vm import guest
from tests.lab.vm.boards import X86
from tests.lab.waiting import wait_until

# A guest needs a core to itself, so no two of these tests run at once.
pytestmark = pytest.mark.xdist_group("guests")

full = pytest.mark.full


def assert_loads_no_module(node, action):
    before = node.modules()
    result = action()
    assert node.modules() == before
    return result


def test_br_netfilter_is_missed_and_its_repair_lasts_and_is_undone(lab, doctor, thorough):
    lab.nodes["n3"].write("/etc/modules-load.d/k8s.conf", "overlay\n")
    node, case = guest.replace(lab, "n3", X86), Case({"bridge-netfilter-off:n3"}, proof=["br_netfilter"])
    lab.wait_pods_started()
    assert_loads_no_module(node, lambda: assert_named(doctor, case))
    if thorough:
        assert_repaired(doctor, case)
        node.reboot()
        lab.wait_healthy()
        assert doctor.run("rollback").status == 0
        assert "br_netfilter" not in node.modules()
    # The first fault, and no more: a rollback must keep the pod bridge.
    assert lab.oracle().failures == ["n3: web Service: timed out", "n3: local Service: timed out"]


@full
def test_without_the_memory_cgroup_a_ready_node_is_broken_until_the_printed_steps_are_followed(lab, doctor):
    node = guest.replace(lab, "n3", X86, "cgroup_disable=memory")

    def containers_fail():
        pods = lab.kubectl("get", "pods", "--field-selector=spec.nodeName=n3", "--output=json").stdout
        return pods.count("memory.oom.group") >= 3

    wait_until(containers_fail, "the runtime to refuse every container", 600, 2)
    audit = assert_named(doctor, Case({"cgroup-memory-off:n3"}, proof=["cgroup.controllers"]))
    assert "Remove cgroup_disable=memory from the boot loader's arguments" in audit.text
    node.run(f"sed -i 's/ cgroup_disable=memory//' {X86.command_line_file}")
    node.reboot()
    assert_no_alarm(doctor)


@full
def test_a_full_conntrack_table_and_a_wrong_clock(lab, doctor):
    n3 = lab.nodes["n3"]
    n3.write("/etc/modules-load.d/small.conf", "nf_conntrack\n")
    n3.write("/etc/sysctl.d/60-small.conf", "net.netfilter.nf_conntrack_max = 4096\n")
    node = guest.replace(lab, "n3", X86)
    lab.wait_healthy()
    assert_loads_no_module(node, lambda: assert_no_alarm(doctor))

    node.run("date --set='+20 minutes'")
    assert_named(doctor, Case(warnings={"clock-skew:n3"}))
    node.run("date --set='-3 years'; systemctl restart kubelet")
    assert "certificates are not valid" in assert_named(doctor, Case({"clock-skew:n3"})).text
    node.run(f"date --set=@{lab.outside.run('date +%s').stdout.strip()}; systemctl restart kubelet")
    lab.wait_healthy()

    # A full table would lock Ansible out too.
    node.run("iptables -t raw -A PREROUTING -p tcp --dport 22 -j NOTRACK")
    node.run("iptables -t raw -A OUTPUT -p tcp --sport 22 -j NOTRACK")
    flow = "-I -s 192.0.2.1 -d 192.0.2.2 -p tcp --sport {} --dport 1 --state ESTABLISHED -u ASSURED,SEEN_REPLY -t 9000"
    flows = "".join(flow.format(port) + "\n" for port in range(1, 4200))
    node.run("conntrack --flush; conntrack --load-file -", check=False, input=flows)
    lab.wait_broken()
    case = Case({"conntrack-full:n3"}, variables={"allow": "conntrack-full"})
    assert_named(doctor, case)
    assert_repaired(doctor, case)
    node.reboot()
    assert node.run("sysctl -n net.netfilter.nf_conntrack_max").stdout == "8192\n"
    lab.wait_healthy()
    assert doctor.run("rollback").status == 0
    assert node.run("sysctl -n net.netfilter.nf_conntrack_max").stdout == "4096\n"


def use_ipvs(node):
    """As when kube-proxy runs from its image, it has ipset and the host has none."""
    node.run(f"""
        sed -i 's/^mode: .*/mode: ipvs/' {KUBE_PROXY_CONFIG}
        cp --dereference /usr/sbin/ipset {PINNED_IPTABLES}
        rm /usr/sbin/ipset
    """)


# IPVS takes a Service's packets in through INPUT and sends them on through OUTPUT. Only the replies are forwarded.
IPVS_RULES = [
    "INPUT -d {service} -j DROP",
    "FORWARD -d {service} -j DROP",
    "OUTPUT -p tcp --dport 8080 -j DROP",
    "FORWARD -p tcp --dport 8080 -j DROP",
    "FORWARD -p tcp --sport 80 -j DROP",
    "FORWARD -p tcp --sport 8080 -j DROP",
]


@full
def test_ipvs_is_traced_as_the_kernel_treats_it_and_its_faults_are_named(lab, doctor):
    use_ipvs(lab.nodes["n3"])
    node = guest.replace(lab, "n3", X86)
    lab.wait_healthy()
    assert "kube-ipvs0" in node.run("ip link show type dummy").stdout
    assert_loads_no_module(node, lambda: assert_no_alarm(doctor))

    outcomes = {}
    for rule in (each.format(service=lab.flavour.web_service_address) for each in IPVS_RULES):
        node.run(f"iptables -I {rule}")
        is_lost = any(failure.startswith("n3: web Service") for failure in lab.oracle().failures)
        doctor.run("audit", probe=False)
        _, entry = trace(doctor, client_on(lab, "n3"), "web.default:80", snapshots=str(doctor.reports / "snapshots"))
        outcomes[rule] = ("closed" if is_lost else "open", entry["result"])
        node.run(f"iptables -D {rule}")
    assert set(outcomes.values()) == {("open", "open"), ("closed", "closed")}, outcomes

    node.run("iptables -A INPUT -i cni0 -p udp -j DROP")
    assert_named(doctor, Case({"firewall-block:n3"}, proof=["-i cni0 -p udp -j DROP"]))
    node.run("iptables -D INPUT -i cni0 -p udp -j DROP")

    faults.forward_drop(lab, "n3")
    before, case = lab.fingerprint(), Case({"forward-drop:n3"})
    assert_named(doctor, case)
    assert_repaired(doctor, case)
    assert_undone(doctor, case, before)

    # A kube-proxy that cannot start is known only by the cluster's record of its settings.
    patch = json.dumps({"data": {"config.conf": node.read(KUBE_PROXY_CONFIG)}})
    lab.kubectl("patch", "--namespace=kube-system", "configmap/kube-proxy", f"--patch={patch}")
    node.run("rm /etc/iptables/rules.v4; rm -r /lib/modules/*/kernel/net/netfilter/ipvs; depmod")
    node.reboot()
    lab.wait_broken()
    assert_named(doctor, Case({"kernel-module-missing:n3"}, proof=["has no ip_vs"]))


def join_by_ipip(node, peer):
    node.run(f"""
        modprobe ipip
        ip address add {node.pod_cidr.replace("/24", "/32")} dev tunl0
        ip link set tunl0 mtu 1480 up
        ip route replace {peer.pod_cidr} via {peer.address} dev tunl0 onlink
    """)


def join_by_wireguard(node, peer):
    key = peer.run("wg pubkey < /root/key").stdout.strip()
    node.run(f"""
        ip link add flannel-wg mtu 1420 up type wireguard
        ip address add {node.pod_cidr.replace("/24", "/32")} dev flannel-wg
        wg set flannel-wg listen-port 51820 private-key /root/key \
            peer {key} endpoint {peer.address}:51820 allowed-ips {peer.pod_cidr}
        ip route replace {peer.pod_cidr} dev flannel-wg
    """)


@full
def test_tunnels_between_two_real_kernels(lab, doctor):
    for node in lab.nodes.values():
        node.run('sed -i \'s/"bridge": /"mtu": 1420, &/\' /etc/cni/net.d/*.conflist')
    lab.nodes["n1"].reboot()
    n2, n3 = (guest.replace(lab, name, X86) for name in ("n2", "n3"))
    lab.wait_healthy(240)
    for node in (n2, n3):
        node.run("umask 077; wg genkey > /root/key")
    for join, match in ((join_by_ipip, "-p 4"), (join_by_wireguard, "-p udp --dport 51820")):
        join(n2, n3)
        join(n3, n2)
        assert_no_alarm(doctor)
        n3.run(f"iptables -I INPUT {match} -j DROP")
        lab.wait_broken()
        assert_named(doctor, Case({"firewall-block:n3"}, proof=["chain INPUT"]))
        n3.run(f"iptables -D INPUT {match} -j DROP")
