"""kubelet gives pods an address where no cluster DNS listens."""

import shlex

from .._core import Evidence, Finding, Fix, ProbeKind, Severity, cite, manual
from .._core.symptoms import DnsAddress
from .._model import Cluster, Node
from .._repairs import pods, resolver
from ._check import Check

_FLAG = "cluster-dns"
_RECREATE = pods.recreate_for("address")


def _is_wrong(address: str, node: Node, cluster: Cluster) -> bool:
    """An unfamiliar address is fine if it answers for the cluster."""
    if address in cluster.dns.addresses or any(address in service["clusterIPs"] for service in cluster.dns.services):
        return False
    asked = [probe for probe in cluster.probes_from(node, ProbeKind.DNS_SERVICE) if probe.address == address]
    return not any(probe.arrived for probe in asked) if asked else not address or address in cluster.service_ranges


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    if cluster.dns.service is None:
        cluster.require_api()
        return None
    right = (cluster.dns.cache_addresses or cluster.dns.service["clusterIPs"])[0]
    running = node.kubelet.running(_FLAG)
    # Some installers learn the address from their server, and keep it in no file.
    settings = [
        s for s in (running, node.installer.next_start(_FLAG)) if s and (s.value or not node.installer.embeds_proxy)
    ]
    wrong = next((s for s in settings if _is_wrong(s.value.split(",")[0], node, cluster)), None)
    copies = (pod.resolver for pod in node.pods if pod.uses_cluster_dns and pod.resolver)
    held = (copy.in_use[0] for copy in copies if copy.in_use)
    stale = next(((server, line) for server, line in held if _is_wrong(server, node, cluster)), None)
    name = cluster.dns.service["name"]
    service = Evidence(f"Service kube-system/{name}", f"cluster DNS is at {right}")
    confirm, explains = f"kubectl -n kube-system get service {shlex.quote(name)}", [DnsAddress(node.name)]
    if wrong is None:
        if stale is None:
            return None
        what = f"has pods that were given {stale[0]} for DNS, where no cluster DNS listens."
        return Finding("error", what, [*cite(stale[1]), service], confirm, manual(_RECREATE), explains)
    fix = manual(f"Set kubelet's clusterDNS to {right}, and restart it.", _RECREATE)
    if steps := resolver.set_flag(node, _FLAG, right):
        summary = f"Give kubelet {right}, and restart it."
        fix = Fix("opt-in", summary, steps, [_RECREATE], node.installer.note(_FLAG), finishes_later=True)
    severity: Severity = "error" if stale or wrong is running else "warning"
    what = f"gives pods {wrong.value or 'no address'} for DNS, where no cluster DNS listens."
    return Finding(severity, what, [*cite(wrong.line), service], confirm, fix, explains)


CHECK = Check("cluster-dns-mismatch", rank=420, on_node=on_node)
