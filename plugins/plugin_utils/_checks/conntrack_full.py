"""The connection-tracking table is full, or nearly so."""

from .._core import Evidence, Finding, Fix, manual
from .._core.symptoms import CutOff, NodeDown, Symptom
from .._model import Cluster, Node, proxy_config, proxy_mode
from .._repairs import kernel
from ._check import Check

_COUNT, _LIMIT = "net/netfilter/nf_conntrack_count", "net/netfilter/nf_conntrack_max"
_NEARLY, _FULL = 0.9, 0.99


def _fix(node: Node, limit: int) -> Fix:
    if proxy_mode(node) not in ("none", "ebpf") and (proxy_config(node).get("conntrack") or {}).get("maxPerCore") != 0:
        return manual(
            "kube-proxy sets this limit at each start, so raise it there.",
            f"Set conntrack.min: {limit * 2} in kube-proxy's configuration (k3s and RKE2: "
            f"kube-proxy-arg conntrack-min={limit * 2}), and restart it.",
        )
    doubled = {_LIMIT: str(limit * 2)}
    # The key exists only once the module is loaded, so that must happen before sysctls at boot.
    steps = [*kernel.load_module(node, "nf_conntrack"), *kernel.persist(node, doubled), *kernel.set_now(node, doubled)]
    summary = f"Double the limit, now and at boot. A full table then takes about {limit * 2 * 320 >> 20} MiB."
    return Fix("opt-in", summary, steps)


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    count, limit = (int(node.kernel.sysctl(key) or 0) for key in (_COUNT, _LIMIT))
    if not limit or count < limit * _NEARLY:
        return None
    is_full = count >= limit * _FULL
    what = (
        f"has a {'full' if is_full else 'nearly full'} connection-tracking table, "
        f"so new connections {'are' if is_full else 'will be'} dropped at random."
    )
    evidence = [Evidence("/proc/sys/" + _COUNT, str(count)), Evidence("/proc/sys/" + _LIMIT, str(limit))]
    confirm = "sysctl net.netfilter.nf_conntrack_count net.netfilter.nf_conntrack_max"
    explains: list[Symptom] = [CutOff(node.name)] if is_full else []
    if is_full and node.installer.process and "own_error" in node.api:
        # kubelet's connections need entries too.
        explains.append(NodeDown(node.name))
    return Finding("error" if is_full else "warning", what, evidence, confirm, _fix(node, limit), explains)


CHECK = Check("conntrack-full", rank=205, on_node=on_node)
