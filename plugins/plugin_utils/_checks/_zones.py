"""What the zone check and the coredns_forward module share. Only the check looks after the zones that it wrote."""

import shlex

from .._core import Evidence, Finding, Unavailable
from .._model import Cluster
from .._repairs import zones


def judge(cluster: Cluster, prunes: bool) -> Finding | None:
    cluster.require_api()
    if cluster.dns.coredns is None:
        raise Unavailable("The cluster has no CoreDNS to hold podnet_dns_zones.")
    for server in cluster.dns.servers:
        if not server.is_readable:
            raise Unavailable(f"The Corefile of {server.name} cannot be read.")
    wanted = dict(cluster.options.dns_zones or ())
    drifted = [
        (server, own) for server in cluster.dns.servers if (own := zones.astray(cluster, server, wanted, prunes))
    ]
    if not drifted:
        return None
    evidence = [
        Evidence(
            server.name, f"forwards {zone} to {', '.join(zones.servers_of(server, zone)) or 'no server of its own'}"
        )
        for server, own in drifted
        for zone in own
    ]
    server, own = drifted[0]
    what = f"{server.name} does not forward {', '.join(own)} as declared."
    maps = dict.fromkeys(file.map for file in server.files.values())
    confirm = shlex.join(["kubectl", "-n", "kube-system", "get", "configmap", *maps, "-o", "yaml"])
    return Finding("warning", what, evidence, confirm, zones.mend(cluster, drifted, marked=prunes))
