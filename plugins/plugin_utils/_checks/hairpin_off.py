"""The pod bridge will not send a packet back out of the port that it came from."""

import shlex
from collections.abc import Iterator

from .. import _tracer
from .._analysis import drops
from .._core import Evidence, Finding, ProbeKind, manual
from .._core.symptoms import Obstacle
from .._model import Cluster, Node, kube_services
from .._probes import judge, ways
from .._tracer import DropKind
from ._check import Check


def _own_calls(node: Node, cluster: Cluster) -> Iterator[tuple[str, _tracer.Trace]]:
    """Probes where there are any, and else what the applications' pods would send. DNS pods do not call themselves."""
    if probes := cluster.probes_from(node, ProbeKind.SERVICE_OWN):
        failed = (probe for probe in probes if judge.results(cluster)[probe].result == "failed")
        yield from ((probe.account, ways.trace(probe, cluster)) for probe in failed)
        return
    for service in kube_services.served_on(node, cluster):
        ports = [port for port in service.ports if port["protocol"] == "TCP"]
        own = next((each for each in service.on(node) if each.pod), None)
        if own and ports and service is not kube_services.dns(cluster):
            flow = _tracer.Flow(own.address, service.addresses[0], "tcp", ports[0]["port"])
            yield f"{own.address} is behind Service {service.name}", _tracer.trace(cluster.network, flow)
            return


def on_node(node: Node, cluster: Cluster) -> Finding | None:
    bridge = node.pod_network.bridge
    if bridge is None or node.pod_network.uses_ebpf:
        return None
    ports = [name for name, link in node.net.links.items() if link.master == bridge and link.hairpin is False]
    for account, trace in _own_calls(node, cluster) if ports else ():
        if drop := next((drop for drop in trace.drops if drop.kind == DropKind.HAIRPIN_OFF), None):
            path = node.pod_network.cni.path if node.pod_network.cni else "the CNI file"
            place = node.pod_network.profile.hairpin_place
            what = f"has hairpin mode off on {bridge}, so a pod cannot reach itself through its Service."
            evidence = [Evidence(drop.interface or bridge, "hairpin off"), Evidence("call", account), drops.cite(drop)]
            confirm = f"bridge -d link show dev {shlex.quote(drop.interface or '')}"
            fix = manual(
                f'Set "hairpinMode": true {place} in {path}, and in whatever writes that file. '
                "Then turn it on for the pods that are running.",
                *(shlex.join(["bridge", "link", "set", "dev", name, "hairpin", "on"]) for name in ports),
            )
            return Finding("error", what, evidence, confirm, fix, [Obstacle(DropKind.HAIRPIN_OFF, node.name)])
    return None


CHECK = Check("hairpin-off", rank=330, on_node=on_node)
