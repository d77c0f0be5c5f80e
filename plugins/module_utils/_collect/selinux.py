"""Recent SELinux denials that hit cluster DNS or the network plugin. The log itself stays on the node."""

from __future__ import annotations

import os
import re
import time

from .._format import Denial, Selinux
from .._text import decode
from .reader import Reader

AUDIT_LOG = "/var/log/audit/audit.log"
DNS_PROGRAMS = ("coredns", "node-cache")
_CNI_PROGRAMS = re.compile(r"flanneld?|bridge|portmap|host-local|loopback|install-cni|bird6?|(calico|cilium|multus).*")
_DENIAL = re.compile(
    r"audit\((\d+)[.:\d]*\): avc: +denied +\{ ([\w ]+) \}.*? comm=\"([\w.-]+)\""
    r".*? scontext=\w+:\w+:(\w+).*? tcontext=\w+:\w+:(\w+).*? tclass=(\w+)(?: permissive=(\d))?"
)
_TAIL = 2 << 20
_RECENT_SECONDS = 1800
_KINDS_LIMIT = 20


def _denials(log: str, since: float) -> list[Denial]:
    """One row for each kind of denial, the newest first."""
    rows: dict[tuple[object, ...], Denial] = {}
    for moment, access, program, source, target, kind, permissive in reversed(_DENIAL.findall(log)):
        if permissive != "1" and int(moment) >= since and (program in DNS_PROGRAMS or _CNI_PROGRAMS.fullmatch(program)):
            row = Denial(
                {"program": program, "access": access, "source": source, "target": target, "class": kind, "count": 0}
            )
            rows.setdefault(tuple(row.values()), row)["count"] += 1
    return list(rows.values())


def collect(reader: Reader) -> Selinux | None:
    """None unless SELinux is enforcing."""
    if reader.peek("/sys/fs/selinux/enforce").strip() != "1":
        return None
    try:
        with open(reader.root + AUDIT_LOG, "rb") as stream:
            skipped = stream.seek(max(0, os.fstat(stream.fileno()).st_size - _TAIL))
            log = decode(stream.read(_TAIL))
    except OSError as error:
        return {"denials": [], "error": f"{AUDIT_LOG} cannot be read: {error.strerror}."}
    since = time.time() - _RECENT_SECONDS
    denials = _denials(log, since)
    if len(denials) > _KINDS_LIMIT:
        reader.cuts[f"Of {len(denials)} kinds of SELinux denial, only the newest {_KINDS_LIMIT} were judged."] = True
    oldest = re.search(r"audit\((\d+)", log)
    if skipped and oldest and int(oldest[1]) > since:
        # A program that fails is retried within minutes, so its denial comes again.
        reader.cuts[f"Only the last {_TAIL >> 20} MiB of {AUDIT_LOG} were searched for denials."] = False
    return {"denials": denials[:_KINDS_LIMIT]}
