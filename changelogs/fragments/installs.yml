---
minor_changes:
  - MicroK8s and k0s are installers of their own, with repairs. Reports name them ``microk8s`` and ``k0s``, not ``other``.
  - Links, routes, rules and IP sets are read over netlink where ``ip``, ``bridge`` or ``ipset`` is missing or prints
    nonsense. A missing ``nft`` or ``iptables`` names its package.
  - "``podnet_read_seconds`` sets how long reading one node may take. A node that runs out of time is read once more."
  - "``dns-upstream-drift`` names DNS pods that still hold an earlier resolver, such as k3s's public fallback."
  - Beside Cilium with kube-proxy, a FORWARD policy that drops pod traffic is named.
bugfixes:
  - Multus no longer hides the network behind it, and Canal's unused IPPool is no longer taken as the pod range.
  - node-local-dns's placeholders are understood.
  - Under CRI-O, a crashed CoreDNS pod's log and resolver file are read, and the pod is replaced.
  - A resolver file that names the node cache beside a real server, as kubespray's does, is a warning with an opt-in
    repair that also replaces the cache's pods. The note names ``upstream_dns_servers``.
  - Full-size probes keep to the MTU of a pod's route, which ends a false ``mtu-mismatch`` on Cilium.
  - A Ready node without the memory cgroup is an error, unless one of its pods works.
  - A k3s that has never started no longer gets ``ip-forward-off``.
  - "``prefer-bundled-bin`` goes in ``config.yaml`` on the k3s releases that ignore it in a drop-in."
  - flannel's WireGuard is traced to the address that the peer announces.
  - "``rp-filter-strict`` and ``overlay-wrong-interface`` no longer give one pod network's advice to another."
  - With sudo-rs, the next command is one that works.
  - An audit no longer loads ``nfnetlink`` on a host that has no nftables rules.
  - A Corefile that is in no ConfigMap no longer makes every audit ``incomplete``.
  - Where the rules on a failed probe's way could not be read, the finding says so and names the package to install. A
    CoreDNS replica is no longer blamed in their place.
  - A CoreDNS that keeps crashing no longer brings ``service-rules-stale`` in the moments when it is ready.
