"""What real installs have and the lab lacks, each beside the fault that it must not hide."""

import json

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._analysis import odd_one_out
from ansible_collections.podnet.doctor.plugins.plugin_utils._parse import dns_messages
from ansible_collections.podnet.doctor.plugins.plugin_utils._probes import ways
from ansible_collections.podnet.doctor.plugins.plugin_utils._report import causes, document, terminal
from ansible_collections.podnet.doctor.plugins.plugin_utils._report.screen import Screen

from tests import recordings
from tests.support import installs, networks
from tests.support.hosts import K3S_CONFIG, RESOLV, STUB, kubeadm, rancher
from tests.support.scene import FLANNEL, NODES, THROUGH_SERVICE, UPSTREAM, Scene, describe
from tests.support.trees import CONTROLLERS, POD_UID, Tree, api_pod

LOOP = '[FATAL] plugin/loop: Loop (127.0.0.1:40000 -> :53) detected for zone "."'
LATE = "Reading commands did not finish within 15 s."


def sizes(scene):
    return {row.probe.size for row in scene.audit().probes if row.probe.kind == "peer-mtu"}


def test_ciliums_pods_are_probed_with_their_routes_mtu():
    scene = installs.cilium()
    assert sizes(scene) == {1450}
    for host in NODES:
        for pod in scene.section(host, "pods"):
            pod["route_mtu"] = 1400
    assert sizes(scene) == {1400}
    scene.loses(lambda leg: leg.kind == "peer-mtu")
    scene.assert_cause("mtu-mismatch:c1", says="1400 bytes")


def test_an_older_snapshots_oversized_ping_on_cilium_proves_nothing():
    scene = installs.cilium()
    scene.diagnose()
    for probe in (p for host in NODES for p in scene.snapshots[host]["probes"] if p["kind"] == "peer-mtu"):
        probe.update(size=1500, tries=[{"outcome": "timeout", "largest": 1450}])
    assert recordings.diagnose(scene.snapshots).status == "healthy"


def test_a_drop_policy_beside_cilium_is_blamed_only_when_pods_fail():
    scene = installs.cilium()
    scene.rules("n2", ":FORWARD DROP [0:0]", backend="legacy")
    assert scene.audit().status == "healthy"


def test_a_crashed_coredns_under_cri_o_is_read_from_its_sandbox(tmp_path):
    host, gone = kubeadm(tmp_path, files={RESOLV: STUB}), POD_UID.replace("1", "2")
    sandbox = "/run/containers/storage/overlay-containers/5a/userdata/"
    notes = {"Name": f"k8s_POD_coredns-1_kube-system_{POD_UID}_0", "ContainerType": "sandbox"}
    host.write(
        {
            sandbox + "config.json": json.dumps({"annotations": {f"io.kubernetes.cri-o.{k}": notes[k] for k in notes}}),
            sandbox + "resolv.conf": STUB,
            f"/var/log/pods/kube-system_coredns-1_{POD_UID}/coredns/3.log": f"2030-01-31T10:15:00Z stdout F {LOOP}\n",
            f"/var/log/pods/kube-system_coredns-0_{gone}/coredns/0.log": "",
        }
    )
    host.api["pods"] = [api_pod("coredns-1", ready=False, waiting="CrashLoopBackOff")]
    assert [pod["name"] for pod in host.snapshot()["sections"]["pods"]] == ["coredns-1"]
    [finding] = host.found("resolv-conf-loop")
    assert finding.severity == "error" and "plugin/loop" in describe(finding)


def test_pods_with_no_process_are_replaced():
    scene = Scene("healthy")
    scene.resolver("nameserver 127.0.0.53\n")
    scene.dns_down(LOOP)
    for host in ("n1", "n2"):
        scene.pod(host, "coredns").update(pid=None, netns="", addresses=[], listens=[], gateway="", peer_index="")
    found = {f.id: f for f in scene.audit(upstream_dns=UPSTREAM).findings if f.severity == "error"}
    assert set(found) == {"resolv-conf-loop:n1", "resolv-conf-loop:n2"}
    assert found["resolv-conf-loop:n1"].fix.steps[-1].kind == "replace_pods"


def test_a_node_with_no_pod_has_nothing_to_drop():
    scene = installs.without_workloads(installs.microk8s())
    scene.rules("n3", ":FORWARD DROP [0:0]")
    assert scene.audit().status == "healthy"


def test_a_corefile_in_no_config_map_is_listed_and_does_not_count():
    scene = Scene("healthy")
    scene.api["dns_workloads"][0]["mounts"] = []
    diagnosis = scene.audit()
    assert diagnosis.status == "healthy" and "in no ConfigMap" in diagnosis.not_checked[0].reason


def test_without_dnspython_one_line_gives_the_command(monkeypatch):
    monkeypatch.setattr(dns_messages, "available", lambda: False)
    report = document.build(recordings.RUN, Scene("healthy").diagnose())
    [gap] = causes.gaps(report)
    assert "-m pip install dnspython" in " ".join((gap.reason, *gap.commands))
    screen = Screen()
    terminal.draw(screen, report)
    assert str(screen).count("Install") == 1 and "Unproved, for the reasons above: cluster-dns" in str(screen)


@pytest.fixture
def stock_cache():
    scene = Scene("healthy")
    scene.api["services"].append(scene.service("kube-dns") | {"name": "kube-dns-upstream", "clusterIPs": ["10.96.0.9"]})
    flags = {"conf": "/etc/Corefile", "upstreamsvc": "kube-dns-upstream"}
    installs.node_cache(scene, "node-local-dns", "__PILLAR__CLUSTER__DNS__", "__PILLAR__UPSTREAM__SERVERS__", flags)
    return scene


def upstreams_of_the_cache(diagnosis):
    probes = (row.probe for row in diagnosis.probes)
    return {probe.address for probe in probes if probe.kind == "upstream" and "node-local" in probe.target}


def test_the_caches_placeholders_mean_its_resolver_file_and_coredns(stock_cache):
    diagnosis = stock_cache.assert_no_alarm(upstream_dns=UPSTREAM)
    assert upstreams_of_the_cache(diagnosis) == {UPSTREAM}


def test_the_cache_takes_the_upstreams_of_the_kube_dns_config_map(stock_cache):
    data = {"upstreamNameservers": {"text": '["192.0.2.7"]', "guard": "0"}}
    stock_cache.api["config_maps"]["kube-dns"] = {"manager": "", "data": data}
    mount = {"path": "/etc/kube-dns", "sub_path": "", "map": "kube-dns", "items": None}
    stock_cache.api["dns_workloads"][-1]["mounts"].append(mount)
    assert upstreams_of_the_cache(stock_cache.audit()) == {"192.0.2.7"}
    stock_cache.assert_cause("dns-upstream-drift:c1", says="forwards to 192.0.2.7", upstream_dns=UPSTREAM)


@pytest.mark.parametrize(
    "multus",
    [
        {"type": "multus", "delegates": [json.loads(networks.cni_file("cbr0", "flannel"))]},
        {"type": "multus-shim", "clusterNetwork": "/host/etc/cni/net.d/10-flannel.conflist"},
        {"type": "multus", "clusterNetwork": "cbr0"},
        {"type": "multus-shim"},
    ],
)
def test_multus_does_not_hide_the_network_behind_it(multus):
    scene = Scene("flannel")
    for host in NODES:
        text = json.dumps({"name": "multus-cni-network", **multus})
        scene.write(host, "/var/lib/rancher/k3s/agent/etc/cni/net.d/00-multus.conf", text)
    assert scene.audit().status == "healthy"
    scene.section("n2", "leases")["/var/lib/cni/networks/cbr0"]["leaked"] = [f"10.42.1.{n}" for n in range(5, 255)]
    scene.assert_cause("ipam-exhausted:n2")


def test_a_stray_word_in_an_older_snapshots_links():
    scene = Scene("flannel")
    text = scene.output("n2", "addresses")
    assert '"id":1,' in text
    scene.set_output("n2", "addresses", text.replace('"id":1,', '"id":1fan-map ,'))
    scene.assert_no_alarm()


def test_canals_unused_pool_is_not_the_pod_range():
    scene = installs.rke2()
    scene.delete_rules("n2", "FLANNEL-POSTRTG")
    scene.loses(lambda leg: leg.start == "n2" and leg.kind in ("upstream", "pod-egress"))
    scene.assert_cause("masquerade-missing:n2", says="10.42.0.0/16")


@pytest.mark.parametrize(("held", "severity"), [("8.8.8.8", "warning"), ("192.0.2.7", "info")])
def test_dns_pods_that_hold_an_earlier_resolver(held, severity):
    scene = Scene("flannel")
    for host in ("n1", "n2"):
        scene.pod(host, "coredns")["resolv"]["text"] = f"nameserver {held}\n"
    [finding] = scene.audit().findings
    assert (finding.check, finding.severity) == ("dns-upstream-drift", severity)
    assert [step.kind for step in finding.fix.steps] == ["replace_pods"] * 2


def test_a_custom_domain_on_a_k3s_that_keeps_it_in_no_file():
    scene = Scene("flannel")
    scene.replace("cluster.local", "k8s.internal")
    for host in NODES:
        scene.remove(host, "kubelet.conf.d")
    scene.write("n1", K3S_CONFIG, "cluster-domain: k8s.internal\n")
    known = {"kubernetes.default.svc.k8s.internal": ("NOERROR", "10.43.0.1")}
    scene.answer = lambda question: known.get(question) or (("NXDOMAIN",) if "cluster.local" in question else None)
    scene.assert_no_alarm()


@pytest.mark.parametrize("variables", [{}, {"probe": False}])
def test_wireguard_goes_to_the_announced_address_and_not_the_default_routes(variables):
    scene = networks.flannel_wireguard()
    for number, host in enumerate(NODES):
        assert scene.section(host, "api")["node"]["annotations"][FLANNEL + "public-ip"] == NODES[host]
        scene.add_link(host, "eth1", f"192.0.2.{number + 11}/24")
        scene.add(host, "routes4", dst="192.0.2.0/24", dev="eth1", protocol="kernel", scope="link")
        scene.update(host, "routes4", {"dst": "default"}, dev="eth1", gateway="192.0.2.1")
        scene.rules(host, "-A INPUT -i eth1 -m conntrack --ctstate NEW -j REJECT")
    assert scene.audit(**variables).status == "healthy"


def with_buggy_iptables(root, version, files=None):
    host = rancher(root, files=files)
    rules = "-A FORWARD -j KUBE-FORWARD\n" * 30
    host.outputs["iptables-nft-save"] = f"*filter\n:FORWARD ACCEPT [0:0]\n:KUBE-FORWARD - [0:0]\n{rules}COMMIT\n"
    host.outputs["iptables -V"] = "iptables v1.8.4 (nf_tables)\n"
    host.api["node"] = {"info": {"kubeletVersion": version}}
    return host


@pytest.mark.parametrize(
    ("version", "path"),
    [("v1.26.3+k3s1", K3S_CONFIG), ("v1.26.5+k3s1", K3S_CONFIG + ".d/zz-podnet-iptables.yaml"), ("", None)],
)
def test_bundled_iptables_is_asked_for_where_that_release_looks(tmp_path, version, path):
    [finding] = with_buggy_iptables(tmp_path, version, {K3S_CONFIG: "token: abc\n"}).found("iptables-version-buggy")
    assert next((step.args["path"] for step in finding.fix.steps), None) == path


@pytest.mark.parametrize(
    ("version", "search", "severity"),
    [
        ("v1.26.3", "", "warning"),
        ("v1.30.0", "PATH=/k/bin:/usr/sbin:/k/bin/aux\0", "warning"),
        ("v1.30.0", "A=b\0PATH=/k/bin:/k/bin/aux:/usr/sbin\0", "info"),
    ],
)
def test_a_drop_in_counts_only_if_it_took_effect(tmp_path, version, search, severity):
    files = {K3S_CONFIG + ".d/a.yaml": "prefer-bundled-bin: true\n", "/proc/100/environ": search}
    [finding] = with_buggy_iptables(tmp_path, version, files).found("iptables-version-buggy")
    assert finding.severity == severity


def test_a_fresh_pi_has_one_error(tmp_path):
    tree = Tree(tmp_path)
    off = dict.fromkeys(("/proc/sys/net/ipv4/ip_forward", "/proc/sys/net/ipv4/conf/eth0/forwarding"), "0\n")
    tree.write({CONTROLLERS: "cpuset cpu io pids\n", **off})

    def found():
        only = "cgroup-memory-off,ip-forward-off"
        return [
            finding.check for finding in recordings.diagnose([tree.snapshot() | {"host": "n1"}], only=only).findings
        ]

    assert found() == ["cgroup-memory-off"]
    tree.run_pod("web")
    assert found() == ["cgroup-memory-off", "ip-forward-off"]


def test_a_ready_node_without_the_memory_cgroup_accounts_for_its_dns_pod():
    scene = Scene("healthy")
    scene.section("n2", "platform")["memory_controller"]["on"] = False
    for pod in (*scene.section("n2", "api")["pods"], *(p for p in scene.api["dns_pods"] if p["node"] == "n2")):
        pod.update(ready=False, waiting="RunContainerError")
    assert scene.assert_cause("cgroup-memory-off:n2").severity == "error"


def test_with_ipvs_the_rule_in_the_way_is_named():
    scene = installs.kubespray_with_upstreams()
    scene.rules("n3", "-A INPUT -i cali+ -p udp -j DROP")
    scene.loses(lambda leg: leg.start == "n3" and leg.protocol == "udp" and leg.kind in THROUGH_SERVICE)
    assert "-i cali+ -p udp -j DROP" in describe(scene.assert_cause("firewall-block:n3"))


def test_a_kube_proxy_that_lacks_ipset_is_not_just_restarted():
    scene = installs.kubespray_with_upstreams()
    scene.end_process("n3", "kube-proxy")
    scene.snapshots["n3"]["revision"] = 3
    scene.assert_cause("service-rules-stale:n3", says="Install the package ipset")
    scene.section("n3", "versions")["ipset"] = "7.17"
    scene.assert_cause("service-rules-stale:n3", says="restart kube-proxy")


def test_a_node_that_was_not_read_in_time_gets_no_advice_about_the_network():
    scene = Scene("healthy")
    scene.snapshots["n3"]["errors"]["commands"] = LATE
    del scene.snapshots["n3"]["commands"]["iptables -V"]
    scene.loses(lambda leg: leg.crosses_to("n3"))
    diagnosis = scene.diagnose()
    [finding] = diagnosis.findings
    assert "podnet_read_seconds" in finding.fix.summary and "switch" not in finding.fix.summary
    n1, n2, n3 = diagnosis.fleet.clusters[0].nodes
    assert not [each for each in odd_one_out.compare([n3], [n1, n2]) if each.source.endswith(": iptables")]


@pytest.mark.parametrize(
    ("listing", "reason"),
    [
        ({"error": "Install the package iptables on this host."}, "Install the package iptables"),
        ({"out": "Segmentation fault\n"}, "`iptables-nft-save` cannot be used"),
    ],
)
def test_nothing_is_blamed_in_the_place_of_rules_that_were_not_read(listing, reason):
    scene = Scene("routed")
    scene.loses(lambda leg: leg.kind == "dns-replica" and leg.end == "n2")
    assert "dns-replica-unreachable:n2" in [finding.id for finding in scene.audit().findings]
    scene.snapshots["n2"]["commands"]["iptables-nft-save"] = listing
    [finding] = scene.diagnose().findings
    assert finding.check == "unexplained-failure" and reason in finding.fix.summary


def test_ciliums_links_are_not_blamed_on_calicos_ebpf():
    scene = networks.calico_bgp()
    scene.add_link("n2", "bpfin.cali", kind="veth")
    scene.sysctl("n2", "net/ipv4/conf/all/rp_filter", "1")
    scene.loses(lambda leg: leg.start == "n2" and leg.kind in THROUGH_SERVICE)
    assert [finding.check for finding in scene.audit().findings] == ["unexplained-failure"]


@pytest.mark.parametrize(
    ("install", "tunnel", "advice"),
    [
        (installs.rke2, "flannel.1", "HelmChartConfig rke2-canal"),
        (installs.microk8s, "vxlan.calico", "IP_AUTODETECTION_METHOD"),
        (installs.microk8s, "kube-router0", "the pod network's own settings"),
    ],
)
def test_a_tunnel_on_the_wrong_nic_gets_its_own_networks_advice(install, tunnel, advice):
    scene, name = install(), "flannel.1" if tunnel == "flannel.1" else "vxlan.calico"
    for host in ("n2", "n3"):
        scene.add_link(host, "eth1", "10.0.2.15/24")
    info = scene.link("n3", name)["linkinfo"]
    scene.set_link("n3", name, linkinfo=info | {"info_data": info["info_data"] | {"local": "10.0.2.15"}})
    scene.node_object("n3")["annotations"].pop(FLANNEL + "public-ip", None)
    for host in ("n1", "n2"):
        scene.update(host, "fdb", {"dst": NODES["n3"]}, dst="10.0.2.15")
        scene.set_output(host, "ipset", scene.output(host, "ipset").replace(NODES["n3"], "10.0.2.15"))
    scene.replace(name, tunnel)
    scene.loses(lambda leg: leg.crosses_to("n3"))
    [finding] = [each for each in scene.diagnose().everything if each.check == "overlay-wrong-interface"]
    assert advice in describe(finding) and "flanneld" not in describe(finding)


def test_sets_that_were_not_read_do_not_multiply_a_traces_branches():
    scene = installs.kubespray_with_upstreams()
    for host in NODES:
        scene.snapshots[host]["commands"]["ipset"] = {"error": "`ipset` failed: ipset is not installed."}
    diagnosis = scene.audit()
    [cluster] = diagnosis.fleet.clusters
    assert diagnosis.status == "healthy"
    assert max(len(ways.trace(probe, cluster).paths) for probe in cluster.probes) < 300
