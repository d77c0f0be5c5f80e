"""Which hosts are audited again after a wave."""

from collections.abc import Iterator

from .._analysis import overlay
from .._core import Probe
from .._diagnosis import Diagnosis
from .._model import Cluster
from .._probes import ways
from .format import Plan


def _ends(probe: Probe, cluster: Cluster) -> Iterator[str | None]:
    yield probe.target
    for address in (probe.address, *(endpoint.address for endpoint in ways.endpoints(probe, cluster))):
        yield overlay.pod_homes(cluster).get(address)
        # With IPVS every node holds every Service's address.
        holders = overlay.holders(cluster).get(address, ())
        yield from holders if len(holders) == 1 else ()


def onlookers(diagnosis: Diagnosis) -> dict[str, list[str]]:
    """For each host, those whose snapshots a change to it could outdate."""
    found: dict[str, set[str]] = {name: {name} for name in diagnosis.fleet.hosts}
    blamed = {finding.id: finding.host for finding in diagnosis.findings}
    for cluster in diagnosis.fleet.clusters:
        for node in cluster.nodes:
            found[node.name].add((cluster.api_host or node).name)
        for probe in cluster.probes:
            for end in found.keys() & set(_ends(probe, cluster)):
                found[end].add(probe.host)
    for row in diagnosis.probes:
        if host := blamed.get(row.cause or ""):
            found[host].add(row.probe.host)
    return {name: sorted(hosts) for name, hosts in found.items()}


def after_wave(plan: Plan, number: int, known: dict[str, list[str]]) -> list[str] | None:
    """None for all: after a change to the cluster's own objects, and after the last wave that is verified."""
    waves = plan["waves"]
    if waves[number]["kind"] != "nodes" or not any(wave["verify"] for wave in waves[number + 1 :]):
        return None
    # Ready lags, so the wave before may show its harm only now.
    changed = [host for wave in waves[max(number - 1, 0) : number + 1] for host in wave["hosts"]]
    return sorted({name for host in changed for name in known[host]})
