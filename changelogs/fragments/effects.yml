---
major_changes:
  - Plans and reports say what a repair would open or close, in ``side_effects``. One that would undo a choice of the
    operator's is opt-in.
security_fixes:
  - The repairs of ``forward-drop``, ``docker-conflict`` and ``iptables-backend-split`` no longer let the LAN reach pods, or
    pods past an allow-list. To narrow an earlier repair, roll it back and repair again.
  - The repair of ``firewall-block`` opens only the ports that are needed.
  - A suggested command no longer repeats a password or other variable from the command line.
  - Looked-up names, TLS server names, other programs' flags and trailing comments no longer reach a snapshot, and the
    report folder is private to its owner.
bugfixes:
  - A firewall repair lasts past a reboot even if the saved rules hold the same line behind the drop, or a rich rule of
    firewalld names the same source.
  - Docker is blamed only if it set the policy, and removed only if all its data folders are known and empty.
  - Turning forwarding on leaves it off on a link that a sysctl file keeps off.
  - kubelet is pointed only at a resolver file that stays good after a restart, and DNS over TLS is never downgraded.
