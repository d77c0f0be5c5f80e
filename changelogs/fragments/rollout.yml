---
breaking_changes:
  - Without ``podnet_run``, ``rollback`` undoes nothing if a host's journal cannot be read, or if ``--limit`` could hide
    a newer run. It prints the id to give.
  - A node is not rebooted if its drain would delete an ``emptyDir``, or if it is Ready and cannot be drained.
minor_changes:
  - "``rollback`` replaces DNS pods that hold what it undid, and ends with the state that the cluster is now in."
  - A repair whose earlier wave stays has the outcome ``partly-applied``.
  - Replacing the only CoreDNS pod, where two cannot share a node, is opt-in.
  - Requests that the API server answers with 429 or 410 are retried.
bugfixes:
  - Undoing the load of ``br_netfilter`` no longer deletes the node's bridges, also with an older journal.
  - A wave that brings a new error is undone, and so is one whose restarted kubelet does not reach the API.
  - CoreDNS's pods are replaced under required anti-affinity. A successor with no node is explained by the scheduler.
  - The quorum guard asks etcd's members just before each restart, and only where there is an etcd.
  - A saved plan or a journal whose steps are damaged is refused with a message that names the file.
  - Locks are renewed before each wave.
  - A drain stops at a refusal, and quotes it.
  - A rollback keeps the whole of a repair whose file was edited since, so that live and saved rules agree.
  - What the limits on conntrack, SELinux denials and ``config.txt`` leave out is listed as not checked.
