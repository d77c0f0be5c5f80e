---
breaking_changes:
  - >-
    podnet_waivers - a waiver now covers ``info`` and ``warning`` findings only, so that a fault which was waived while
    it was harmless is not hidden when it becomes an outage. To keep waiving an error, add ``severity: error`` to its
    waiver.
  - >-
    audit - a failed need keeps the status ``broken`` when its cause is waived or skipped. The exit status is as before;
    a script that reads ``status`` to learn whether the run passed should use the exit status instead.
major_changes:
  - >-
    audit - the status follows from what each node needs, and every report lists those needs. ``report.json`` has
    ``needs``, and a ``reason`` for each unknown probe.
minor_changes:
  - audit - probes of Services, of a way out of the cluster, of each pod's gateway and of each kubelet.
  - >-
    audit - new checks ``node-not-ready``, ``pod-sandbox-failing``, ``pod-address-conflict``, ``pod-gateway-silent``,
    ``hairpin-off``, ``service-misfit``, ``cluster-domain-mismatch``, ``pod-range-mismatch`` and
    ``node-identity-mismatch``.
bugfixes:
  - audit - on a dual-stack cluster, rules that drop IPv4 between pods are traced with IPv4 packets at both ends.
  - audit - a warning, a policy of Calico or Cilium, a mesh or an eBPF data path no longer hides an outage.
  - audit - an upstream resolver that refuses every question is not ``ok``.
  - audit - no error for a packet that nothing sends, nor for a DNS pod that uses the host's resolver.
  - unexplained-failure - one finding, on the node that every failure leads through or else for the cluster.
  - audit - a listing of firewall rules that cannot be understood counts as unread, so nothing is blamed in its place.
