"""A rollout stops at the first harm, says what is true, and gets past what only looks like an obstacle."""

import json

import pytest

from tests.lab import faults, trap
from tests.lab.addresses import SECOND_UPSTREAM, UPSTREAM
from tests.lab.coredns import LABELS
from tests.lab.cycle import assert_unchanged
from tests.lab.faults.forwarding import FORWARDING_FILE
from tests.lab.flavours.k3s import DATA
from tests.lab.paths import GUEST_BIN
from tests.lab.test_safety import latent_loop
from tests.lab.waiting import wait_until

full = pytest.mark.full
DRIFT = "dns-upstream-drift"
MANAGER = "network-manager-interferes"


def patch(lab, name, spec, namespace="kube-system", kind="merge"):
    lab.kubectl("patch", f"--namespace={namespace}", name, f"--type={kind}", "--patch=" + json.dumps({"spec": spec}))


def uids(lab):
    return {pod["metadata"]["uid"] for pod in lab.dns_pods() if "deletionTimestamp" not in pod["metadata"]}


def one_dns_pod_a_node(lab, *names):
    """As RKE2's chart has it, with no node to spare."""
    on_nodes = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": names}]}
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": LABELS}}
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    affinity = {"nodeAffinity": {required: {"nodeSelectorTerms": [on_nodes]}}, "podAntiAffinity": {required: [apart]}}
    patch(lab, "deployment/coredns", {"replicas": 0})
    wait_until(lambda: not lab.dns_pods(), "the old pods to go")
    pod = {"affinity": affinity, "topologySpreadConstraints": None}
    patch(lab, "deployment/coredns", {"replicas": len(names), "template": {"spec": pod}})
    lab.kubectl("rollout", "status", "--namespace=kube-system", "deployment/coredns", "--timeout=90s")
    lab.wait_healthy()


def when_written(node, path, command):
    """Something of the operator's own that answers to the repair's file."""
    unit = {
        "path": f"[Path]\nPathExists={path}\n",
        "service": f"[Service]\nRemainAfterExit=yes\nExecStart=/bin/sh -c '{command}'\n",
    }
    node.write_all({f"/run/systemd/system/answer.{kind}": text for kind, text in unit.items()})
    node.run("systemctl daemon-reload; systemctl start answer.path")


@full
def test_a_wave_that_brings_a_new_error_is_undone_though_every_probe_passes(lab, doctor):
    node = lab.nodes["n2"]
    node.write("/etc/resolv.pods.conf", f"nameserver {UPSTREAM}\n")
    lab.flavour.set_resolv_conf(node, "/etc/resolv.pods.conf")
    lab.flavour.restart_kubelet(node)
    for name in ("n2", "n3"):
        lab.nodes[name].write(FORWARDING_FILE, "net.ipv4.ip_forward = 0\n")
    when_written(node, "/etc/sysctl.d/zz-podnet.conf", "rm /etc/resolv.pods.conf")
    repair = doctor.run("remediate")
    assert repair.status == 2 and "There is a new error, resolv-conf-unusable: n2" in repair.text, repair
    assert repair.outcomes == {("ip-forward-off", "n2"): "undone", ("ip-forward-off", "n3"): "planned"}
    assert not node.exists("/etc/sysctl.d/zz-podnet.conf") and lab.oracle().ok


@full
def test_a_kubelet_that_loses_the_api_stops_the_run_at_the_canary(lab, doctor):
    latent_loop(lab, *lab.nodes)
    for node in lab.nodes.values():
        node.run("echo HTTPS_PROXY=http://127.0.0.1:9 >> /etc/default/kubelet")
    before = lab.fingerprint()
    repair = doctor.run("remediate")
    assert repair.status == 2 and "n2: kubelet runs but does not reach the API" in repair.text, repair
    assert "/etc/default/kubelet had changed since its last start" in repair.text, repair
    assert {host: outcome for (_, host), outcome in repair.outcomes.items()} == {
        "n2": "failed",
        "n3": "planned",
        "n1": "planned",
    }
    assert repair.changed == {"n2"}
    assert_unchanged(lab, before)

    lab.nodes["n2"].run("sed -i /HTTPS_PROXY/d /etc/default/kubelet")
    rollback = doctor.run("rollback")
    assert rollback.status == 0 and rollback.changed == {"n2"}, rollback
    lab.wait_healthy()


def test_dns_pods_are_replaced_under_anti_affinity_and_again_by_the_rollback(lab, doctor):
    # Without `reload`, only new pods can bring the old Corefile back into effect.
    lab.set_corefile(lab.corefile().replace("    reload\n", ""))
    one_dns_pod_a_node(lab, "n1", "n2")
    first = uids(lab)
    repair = doctor.run("remediate", upstream_dns=SECOND_UPSTREAM)
    assert repair.is_healthy and repair.outcomes == {(DRIFT, None): "applied"}, repair
    second = uids(lab)
    rollback = doctor.run("rollback")
    assert rollback.status == 0 and "The cluster is now HEALTHY." in rollback.text, rollback
    assert len(first | second | uids(lab)) == 6 and SECOND_UPSTREAM not in lab.corefile()
    assert lab.oracle().ok


@full
def test_the_only_dns_pod_goes_first_only_with_consent(lab, doctor):
    one_dns_pod_a_node(lab, "n1")
    old = uids(lab)
    refused = doctor.run("remediate", upstream_dns=SECOND_UPSTREAM)
    assert refused.outcomes == {(DRIFT, None): "not-allowed"} and not refused.changed, refused
    assert "cluster DNS is down until its successor has started" in refused.text, refused
    repair = doctor.run("remediate", upstream_dns=SECOND_UPSTREAM, allow=DRIFT)
    assert repair.is_healthy and len(uids(lab) - old) == len(uids(lab)) == 1, repair
    second = uids(lab)
    assert doctor.run("rollback").status == 0 and not uids(lab) & second
    lab.wait_healthy(30)


@full
def test_a_successor_with_no_node_is_explained_by_the_scheduler(lab, doctor):
    patch(lab, "deployment/coredns", {"replicas": 1})
    wait_until(lambda: len(lab.dns_pods()) == 1, "one replica")
    # The pod that stays reloads, and this CoreDNS is unready through its 5 s of lameduck then. kubeadm allows 30 s.
    patient = {"name": "coredns", "readinessProbe": {"failureThreshold": 30}}
    template = {"spec": {"tolerations": None, "containers": [patient]}}
    patch(lab, "deployment/coredns", {"template": template}, kind="strategic")
    lab.kubectl("rollout", "status", "--namespace=kube-system", "deployment/coredns", "--timeout=90s")
    wait_until(lambda: len(lab.dns_pods()) == 1, "the old replica to go")
    lab.kubectl("cordon", "n1", "n2")
    lab.wait_healthy()
    old = uids(lab)
    repair = doctor.run("remediate", upstream_dns=SECOND_UPSTREAM)
    assert 'has no node to run on. The scheduler says: "0/3 nodes are available' in repair.text, repair
    assert repair.outcomes == {(DRIFT, None): "undone"}
    wait_until(lambda: uids(lab) == old, "only the old pod")
    assert lab.oracle().ok


@full
def test_the_pods_of_a_failed_wave_do_not_keep_its_corefile(lab, doctor):
    """The new upstream answers the nodes, and so is chosen, but not the pods."""
    lab.set_corefile(lab.corefile().replace("    reload\n", ""))
    for node in lab.nodes.values():
        node.run(f"iptables -I FORWARD -d {SECOND_UPSTREAM} -j DROP")
    repair = doctor.run("remediate", upstream_dns=SECOND_UPSTREAM)
    assert repair.status == 2 and repair.outcomes == {(DRIFT, None): "undone"}, repair
    assert not repair.findings("error"), repair
    lab.wait_healthy(15)


@full
def test_the_locks_of_hosts_that_wait_for_their_wave_are_renewed(lab, doctor):
    for node in lab.nodes.values():
        node.write(FORWARDING_FILE, "net.ipv4.ip_forward = 0\n")
    last, lease = lab.nodes["n1"], "/run/podnet/lease.json"
    # n2 stops at its journal in the first wave, and n3, with one more renewal, at its own in the second.
    trap.set_on(lab.nodes["n2"], 3, trap.PAUSE)
    trap.set_on(lab.nodes["n3"], 4, trap.PAUSE)
    with doctor.start("remediate") as controller:
        wait_until(lambda: trap.has_sprung(lab.nodes["n2"]), "the first wave")
        held = json.loads(last.read(lease))
        last.write(lease, json.dumps(dict(held, renewed=held["renewed"] - held["seconds"])))
        trap.release(lab.nodes["n2"])
        wait_until(lambda: trap.has_sprung(lab.nodes["n3"]), "the second wave")
        second = doctor.run("remediate", "--limit=n1")
        trap.release(lab.nodes["n3"])
        output = controller.stdout.read()
    assert second.status == 2 and "holds this node's repair lock" in second.text and not second.changed, second
    assert controller.returncode == 0, output


def needs_a_reboot(node):
    node.write("/etc/systemd/network/50-all.network", "[Match]\nName=cni0\n[Network]\nKeepConfiguration=yes\n")
    node.run("networkctl reload")
    wait_until(lambda: "unmanaged" not in node.run("networkctl list cni0").stdout, "networkd to take the bridge")


def is_cordoned(lab, name):
    return lab.kubectl("get", f"node/{name}", "-o=jsonpath={.spec.unschedulable}").stdout == "true"


@full
def test_a_drain_keeps_data_and_stops_at_a_refusal(lab, doctor):
    node = lab.nodes["n3"]
    needs_a_reboot(node)
    boot = node.read("/proc/sys/kernel/random/boot_id")

    def set_volumes(volumes):
        patch(lab, "deployment/web", {"template": {"spec": {"volumes": volumes}}}, "default")
        lab.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
        lab.wait_healthy()

    set_volumes([{"name": "scratch", "emptyDir": {}}])
    waits = doctor.run("remediate", allow=MANAGER, reboot=True)
    assert waits.outcomes == {(MANAGER, "n3"): "pending-reboot"}, waits
    assert "would delete the emptyDir data of default/web-" in waits.text, waits

    set_volumes(None)
    for name in ("first", "second"):
        lab.kubectl("create", "poddisruptionbudget", name, "--selector=app=web", "--max-unavailable=1")
    refused = doctor.run("remediate", allow=MANAGER, reboot=True)
    assert refused.status == 2 and "could not be evicted. The API server answered 500" in refused.text, refused
    assert "more than one PodDisruptionBudget" in refused.text, refused
    assert not is_cordoned(lab, "n3") and node.read("/proc/sys/kernel/random/boot_id") == boot


class Etcd:
    """Three real members with mutual TLS. The first is where k3s keeps its own."""

    PORTS = (2480, 2481, 2482)

    def __init__(self, node):
        self.node = node
        for phase in ("etcd-ca", "etcd-peer"):
            node.run(f"{GUEST_BIN}/kubeadm init phase certs {phase} --cert-dir /root/pki --kubernetes-version 1.34.3")
        for port in self.PORTS:
            path = f"{DATA}/server/db/etcd/config" if port == self.PORTS[0] else f"/root/etcd-{port}.yaml"
            node.write(path, self._config(port))
            service = f"[Service]\nExecStart={GUEST_BIN}/etcd --config-file {path}\n"
            node.write(f"/run/systemd/system/member-{port}.service", service)
        for port in self.PORTS:
            node.run(f"systemctl start member-{port}")
        self.wait_for(*self.PORTS)

    def _config(self, port):
        members = ",".join(f"m{each}=https://127.0.0.1:{each}" for each in self.PORTS)
        return (
            f"advertise-client-urls: http://127.0.0.1:{port + 10}\n"
            f"data-dir: /root/etcd-{port}\n"
            f"initial-advertise-peer-urls: https://127.0.0.1:{port}\n"
            f"initial-cluster: {members}\n"
            f"listen-client-urls: http://127.0.0.1:{port + 10}\n"
            f"listen-peer-urls: https://127.0.0.1:{port}\n"
            f"name: m{port}\n"
            "peer-transport-security:\n"
            "  cert-file: /root/pki/etcd/peer.crt\n"
            "  client-cert-auth: true\n"
            "  key-file: /root/pki/etcd/peer.key\n"
            "  trusted-ca-file: /root/pki/etcd/ca.crt\n"
        )

    def wait_for(self, *ports):
        asks = " && ".join(f"curl -fsm 2 http://127.0.0.1:{port + 10}/health" for port in ports)
        wait_until(lambda: self.node.run(asks, check=False).returncode == 0, "etcd's members")


@full
@pytest.mark.parametrize("lab", ["k3s"], indirect=True)
def test_a_server_restarts_only_while_etcds_members_can_spare_it(lab, doctor):
    node, outcome = lab.nodes["n1"], ("resolv-conf-loop", "n1")
    latent_loop(lab, "n1")
    lab.flavour.restart_kubelet(node)
    # Servers that share an outside datastore have no quorum to keep.
    lab.kubectl("label", "node/n2", "node-role.kubernetes.io/control-plane=true")
    assert doctor.run("remediate", "--check").outcomes == {outcome: "planned"}

    etcd = Etcd(node)
    node.run("systemctl stop member-2482")
    before = lab.fingerprint()
    refused = doctor.run("remediate")
    assert refused.outcomes == {outcome: "not-allowed"} and "No answer came from m2482" in refused.text, refused

    node.run("systemctl start member-2482")
    etcd.wait_for(2482)
    started = node.run("systemctl show -p InvocationID k3s").stdout
    # After the lock twice and the restart's entry in the journal: the members have agreed twice by then.
    trap.set_on(node, 4, "systemctl stop member-2482")
    late = doctor.run("remediate")
    assert late.outcomes == {outcome: "undone"} and "which is no quorum" in late.text, late
    assert node.run("systemctl show -p InvocationID k3s").stdout == started
    assert_unchanged(lab, before, "sitecustomize|/run/trap")

    node.run("systemctl start member-2482")
    etcd.wait_for(2482)
    assert doctor.run("remediate").outcomes == {outcome: "applied"}


@full
def test_a_repair_whose_later_wave_fails_is_not_called_undone(lab, doctor):
    faults.resolv_loop(lab, "n2")
    # A webhook that is down, so that the API refuses to touch any pod.
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE", "DELETE"], "resources": ["pods"]}
    hook = {"name": "guard.lab.test", "clientConfig": {"url": "https://127.0.0.1:9"}, "rules": [rule]}
    hook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    lab.create_objects([{**kind, "metadata": {"name": "guard"}, "webhooks": [hook]}])
    repair = doctor.run("remediate")
    assert repair.outcomes == {("resolv-conf-loop", "n2"): "partly-applied"}, repair
    assert "guard.lab.test" in repair.text and "resolv-conf" in lab.nodes["n2"].read("/etc/default/kubelet")
