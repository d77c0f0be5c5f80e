---
minor_changes:
  - Between two waves, a repair audits only the hosts that changed and those that probe them. The last wave is followed
    by a whole audit.
  - One trace, and all traces together, have a limit past which a path is listed as unknown. See docs/tracer.md.
bugfixes:
  - On a slow control plane, a DNS pod is no longer deleted before it has left its Service.
  - A repair that needs a reboot no longer fails in its drain when the node's kubelet is down, as it is on a Raspberry Pi
    without the memory cgroup.
  - A node that is slow to send its probes no longer reports them as lost.
  - A node on which ``nf_conntrack_netlink`` is not loaded no longer makes the audit ``incomplete``.
