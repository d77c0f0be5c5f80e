"""Healthy clusters that look like the reported faults. None may get an alarm, and each one's twin must."""

import pytest

from tests.support import networks
from tests.support.scene import NODES, UPSTREAM, Scene

CACHE = "169.254.25.10"


@pytest.fixture
def k3s():
    return Scene("flannel")


@pytest.fixture
def kubeadm():
    return Scene("healthy")


@pytest.mark.parametrize("recording", ["healthy", "flannel"])
def test_01_the_stub_resolver_is_in_a_file_that_kubelet_does_not_read(recording):
    scene = Scene(recording)
    assert "nameserver 127.0.0.53" in scene.snapshots["n2"]["files"]["/etc/resolv.conf"]["text"]
    scene.assert_no_alarm()

    scene.resolver("nameserver 127.0.0.53\n")
    scene.dns_down("[FATAL] plugin/loop: Loop (127.0.0.1:4000 -> :53) detected for zone")
    scene.assert_twin("resolv-conf-loop:n2")


def test_02_a_drop_policy_behind_flannels_accepts(k3s):
    k3s.rules("n2", ":FORWARD DROP [0:0]")
    k3s.assert_no_alarm()

    k3s.delete_rules("n2", "FLANNEL-FWD")
    k3s.assert_twin("forward-drop:n2", lambda leg: leg.leaves("n2"))


def test_03_firewalls_that_allow_the_cluster(kubeadm):
    networks.ufw(kubeadm, "n2", "-s 10.244.0.0/16", "-d 10.244.0.0/16")
    networks.firewalld(kubeadm, "n3", "ip saddr 10.244.0.0/16 accept", "ip daddr 10.244.0.0/16 accept")
    kubeadm.assert_no_alarm()

    kubeadm.delete_rules("n2", "-A ufw-user-forward")
    kubeadm.assert_twin("firewall-block:n2", lambda leg: leg.leaves("n2"))


def test_04_docker_as_the_runtime_or_harmless_beside_it(kubeadm):
    for host in ("n2", "n3"):
        networks.docker(kubeadm, host)
        kubeadm.add_link(host, "docker0", "172.17.0.1/16", kind="bridge")
    kubeadm.process("n3", "cri-dockerd")
    kubeadm.assert_no_alarm()

    kubeadm.set_output("n2", "iptables-nft-save", Scene("broken").output("n2", "iptables-nft-save"))
    kubeadm.set_output("n2", "nft", "")
    kubeadm.remove("n2", "sysctl")
    kubeadm.assert_twin("docker-conflict:n2", lambda leg: leg.leaves("n2"))


def test_05_empty_legacy_tables(k3s):
    k3s.rules("n2", backend="legacy")
    k3s.assert_no_alarm()

    k3s.rules("n2", ":FORWARD DROP [0:0]", backend="legacy")
    k3s.assert_twin("forward-drop:n2", lambda leg: leg.leaves("n2"))


def test_06_cilium_without_br_netfilter():
    scene = networks.cilium()
    for host in NODES:
        networks.without_bridge_netfilter(scene, host)
    scene.assert_no_alarm()

    bridged = Scene("healthy")
    networks.without_bridge_netfilter(bridged, "n2")
    bridged.assert_twin("bridge-netfilter-off:n2", lambda leg: leg.start == "n2" and leg.kind == "service-local")


def test_07_no_kube_proxy_process_or_no_service_chains(k3s, kubeadm):
    assert not [process for process in k3s.section("n2", "processes") if process["name"] == "kube-proxy"]
    k3s.assert_no_alarm()
    for host in NODES:
        kubeadm.delete_rules(host, "KUBE-(SERVICES|SVC|SEP|EXT|SVL|NODEPORTS)")
        kubeadm.set_output(host, "nft", "table ip kube-proxy {\n}\n")
    kubeadm.assert_no_alarm()

    kubeadm.assert_twin("service-rules-stale:n3", lambda leg: leg.start == "n3" and leg.kind == "dns-service")


@pytest.mark.parametrize("is_enforced", [True, False])
def test_08_default_deny_that_allows_dns_or_that_nothing_enforces(k3s, is_enforced):
    networks.policy(k3s, "deny", {}, ["Ingress", "Egress"], egress=[{"ports": [{"port": 53}]}] * is_enforced)
    if is_enforced:
        for host, pod in (*((host, pod) for host in NODES for pod in ("client", "local")), ("n3", "web")):
            networks.enforce(k3s, host, pod, "-p udp -m udp --dport 53", "-p tcp -m tcp --dport 53")
        k3s.loses(lambda leg: (leg.kind.startswith("peer-") and leg.crosses_to("n3")) or leg.kind == "node-port")
    k3s.assert_no_alarm()

    if is_enforced:
        k3s.api["policies"][0]["spec"]["egress"] = []
        for host in NODES:
            k3s.delete_rules(host, "KUBE-POD-FW.*--dport 53")
        k3s.loses(lambda leg: leg.start == "n3" and leg.from_pod and leg.kind.startswith("dns-"))
        assert [finding.check for finding in k3s.audit().findings] == ["network-policy-blocks-dns"]


def test_09_more_than_three_nameservers(kubeadm):
    kubeadm.resolver("".join(f"nameserver 198.18.0.{number}\n" for number in (53, 54, 56, 55)))
    kubeadm.loses(lambda leg: leg.address == "198.18.0.55")
    kubeadm.assert_no_alarm()

    kubeadm.assert_twin("dns-upstream-dead:c1", lambda leg: leg.address == "198.18.0.56")


@pytest.mark.parametrize(
    "line",
    [
        "[WARNING] No files matching import glob pattern: /etc/coredns/custom/*.server",
        '[INFO] 10.42.2.3:4000 - 7 "A IN x.test.svc.cluster.local. udp 50 false 512" NXDOMAIN qr,aa,rd 143 0.0001s',
        "[ERROR] plugin/errors: 2 4711.815. HINFO: read udp 10.42.0.3:4000->198.18.0.53:53: i/o timeout",
    ],
    ids=["10-import-glob", "11-nxdomain-flood", "12-loop-self-test"],
)
def test_10_11_12_harmless_lines_in_the_log(k3s, line):
    k3s.dns_log(*[line] * 30)
    k3s.assert_no_alarm()

    k3s.dns_down(line)
    k3s.assert_twin("coredns-down:c1")


def test_13_the_node_cannot_ask_cluster_dns(k3s):
    k3s.loses(lambda leg: not leg.from_pod and leg.kind.startswith("dns-"))
    k3s.assert_no_alarm()

    k3s.assert_twin("unexplained-failure:c1", lambda leg: leg.kind == "dns-service")


def test_14_the_dns_address_is_on_no_link_and_nothing_answers_ping(k3s):
    assert not [host for host in NODES if '"10.43.0.10"' in k3s.output(host, "addresses")]
    k3s.loses(lambda leg: leg.protocol == "icmp")
    k3s.assert_no_alarm()

    k3s.assert_twin("overlay-blocked:c1", lambda leg: leg.crosses_to("n3"))


def test_15_kubelet_names_the_node_cache(kubeadm):
    kubeadm.replace("nameserver 10.96.0.10", f"nameserver {CACHE}")
    kubeadm.replace(r"clusterDNS:\n- 10.96.0.10", rf"clusterDNS:\n- {CACHE}")
    for host in NODES:
        kubeadm.add_link(host, "nodelocaldns", f"{CACHE}/32", kind="dummy")
    kubeadm.assert_no_alarm()

    kubeadm.delete_link("n3", "nodelocaldns")
    kubeadm.assert_twin("cluster-dns-mismatch:n3", lambda leg: leg.start == "n3" and leg.kind == "dns-service")


@pytest.mark.parametrize("name", ["coredns", "rke2-coredns-rke2-coredns"])
def test_16_the_service_has_another_name_and_address(kubeadm, name):
    kubeadm.replace("10.96.0.10", "10.96.0.3")
    kubeadm.service("kube-dns")["name"] = name
    kubeadm.assert_no_alarm()

    kubeadm.replace("nameserver 10.96.0.3", "nameserver 10.96.0.10", ["n3"])
    kubeadm.assert_twin("cluster-dns-mismatch:n3", lambda leg: leg.kind == "dns-service" and leg.start == "n3")


def test_17_short_names_only_resolve_through_the_search_list(k3s):
    k3s.resolver(f"nameserver {UPSTREAM}\nsearch site.test\n")
    k3s.assert_no_alarm(probe_names="shop")

    k3s.resolver(f"nameserver {UPSTREAM}\n")
    k3s.assert_twin("unexplained-failure:c1", probe_names="nowhere")


def test_18_a_host_network_pod_has_the_hosts_resolver(k3s):
    pod = k3s.pod("n3", "client")
    pod.update(
        addresses=[], pid=None, netns="", resolv={"path": "/etc/resolv.conf", "text": f"nameserver {UPSTREAM}\n"}
    )
    k3s.listed_pod("n3", "client").update(host_network=True, addresses=[NODES["n3"]])
    k3s.assert_no_alarm()

    k3s.pod("n3", "local")["resolv"]["text"] = k3s.pod("n3", "local")["resolv"]["text"].replace("0.10", "0.99")
    k3s.assert_twin("cluster-dns-mismatch:n3", lambda leg: leg.kind == "dns-service" and leg.start == "n3")


def test_19_a_node_port_that_is_local(k3s):
    k3s.service("web")["externalTrafficPolicy"] = "Local"
    k3s.loses(lambda leg: leg.kind == "node-port" and leg.crosses)
    k3s.assert_no_alarm()

    k3s.service("web")["externalTrafficPolicy"] = "Cluster"
    k3s.assert_twin("unexplained-failure:c1")


@pytest.mark.parametrize("network", [networks.flannel_host_gateway, networks.flannel_wireguard])
@pytest.mark.parametrize("probe", [True, False])
def test_20_flannel_without_a_vxlan_link(network, probe):
    network().assert_no_alarm(probe=probe)


def test_20_the_tunnels_state_is_unknown(k3s):
    assert k3s.link("n2", "flannel.1")["operstate"] == "UNKNOWN"
    k3s.assert_no_alarm()

    k3s.set_link("n2", "flannel.1", flags=[], operstate="DOWN")
    k3s.assert_twin("overlay-stale:n2", lambda leg: leg.crosses_to("n2"))


def test_21_pods_that_had_to_wait_for_flannel_at_boot(k3s):
    k3s.section("n2", "platform")["boot"]["uptime"] = 40
    for pod in (*k3s.section("n2", "api")["pods"], *k3s.api["dns_pods"]):
        pod["restarts"] = 2
    k3s.assert_no_alarm()

    k3s.dns_down()
    k3s.assert_twin("coredns-down:c1")


def test_22_a_current_nm_cloud_setup(k3s):
    networks.network_manager(k3s, "n3", "flannel.1:connected (externally)\n")
    k3s.add("n3", "rules4", priority=30350, src="all", table="main", suppress_prefixlen=0)
    k3s.add("n3", "rules4", priority=30400, src=NODES["n3"], table="30400")
    k3s.add("n3", "routes4", dst="default", gateway="198.18.0.2", dev="eth0", table="30400")
    k3s.assert_no_alarm()

    k3s.delete("n3", "rules4", priority=30350)
    k3s.assert_twin("network-manager-interferes:n3", lambda leg: leg.start == "n3" and leg.kind == "dns-service")


def test_23_ubuntu_24_04_on_a_pi_needs_no_extra_modules(k3s):
    networks.ubuntu_on_a_pi(k3s, "n3", "24.04")
    networks.modules(k3s, "n3", ip_vs="absent")
    k3s.assert_no_alarm()

    networks.modules(k3s, "n3", vxlan="absent")
    k3s.delete_link("n3", "flannel.1")
    k3s.assert_twin("kernel-module-missing:n3", lambda leg: leg.crosses_to("n3"))


def test_24_checksum_offload_is_on(k3s):
    for host in NODES:
        assert k3s.section(host, "nics")["offload"]["flannel.1"]
        k3s.section(host, "nics")["drivers"]["eth0"] = "vmxnet3"
    k3s.assert_no_alarm()

    k3s.assert_twin("tunnel-offload:n2", lambda leg: leg.kind == "node-port" and leg.start == "n2")


def test_25_an_offline_cluster_has_no_forward(k3s):
    k3s.corefile(r" *forward .*\n", "")
    k3s.answer = lambda question: None if question.endswith(("cluster.local", "cluster.local.")) else ("SERVFAIL",)
    k3s.loses(lambda leg: leg.address == UPSTREAM)
    k3s.assert_no_alarm()

    k3s.assert_twin("unexplained-failure:c1", probe_names="shop.site.test")


def test_rules_that_lag_behind_a_crashing_coredns_are_not_stale(kubeadm):
    kubeadm.delete_rules("n3", "-d 10.96.0.10/32")
    kubeadm.assert_twin("service-rules-stale:n3", lambda leg: leg.start == "n3" and leg.kind == "dns-service")
    kubeadm.loses(lambda leg: leg.kind in ("dns-service", "dns-replica"))
    diagnosis = kubeadm.audit()
    assert diagnosis.status == "broken" and "service-rules-stale" not in {each.check for each in diagnosis.findings}
