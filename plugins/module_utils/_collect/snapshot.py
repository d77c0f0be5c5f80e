"""Everything that the controller needs from one node, in one read-only pass."""

from __future__ import annotations

import glob
import os
import sys
import threading
import time
from typing import Any, Callable, Sequence, cast

from .._format import FORMAT, REVISION, Process, Record, Sections, System
from .._lock import peek_lock
from .._mask import keep_matches, mask_resolv
from .._mask_corefile import mask_corefile
from . import (
    api,
    boot_firewall,
    docker,
    flows,
    kernel,
    kubelet_clients,
    leases,
    network,
    nics,
    platform,
    pods,
    processes,
    settings,
    versions,
)
from .reader import NotRead, Reader

DEADLINE: float = 15


def _system(reader: Reader) -> System:
    reader.record(
        "/etc/os-release",
        lambda text: keep_matches(text, r"(ID|ID_LIKE|VERSION_ID|VERSION_CODENAME|PRETTY_NAME|VARIANT_ID)=[^#]*"),
    )
    name = os.uname()
    return {
        "hostname": name.nodename,
        "os": name.sysname,
        "kernel": reader.peek("/proc/sys/kernel/osrelease").strip() or name.release,
        "machine": name.machine,
        "bits": 64 if sys.maxsize > 1 << 32 else 32,
        "python": "{}.{}.{}".format(*sys.version_info),
        "root": os.geteuid() == 0,
        "boot_id": reader.peek("/proc/sys/kernel/random/boot_id").strip(),
        "systemd": reader.exists("/run/systemd/system"),
        "image_based": reader.exists("/run/ostree-booted") or reader.exists("/usr/sbin/transactional-update"),
    }


class _Sections:
    """Runs the collectors side by side. One that fails or hangs costs only the checks that need it."""

    def __init__(self, reader: Reader, seconds: float) -> None:
        self.reader = reader
        self._seconds = seconds
        self.found: dict[str, Any] = {}
        self.errors: dict[str, str] = {}
        self._threads: dict[str, threading.Thread] = {}

    def start(self, name: str, read: Callable[[], Any]) -> None:
        def attempt() -> None:
            try:
                self.found[name] = read()
                del self.errors[name]
            except NotRead as error:
                self.errors[name] = str(error)
            except Exception as error:
                self.errors[name] = f"Reading {name} failed: {type(error).__name__}: {str(error).rstrip('.')}."

        self.errors[name] = f"Reading {name} did not finish within {self._seconds:g} s."
        # Daemon threads, because a name lookup or a read that hangs cannot be interrupted.
        self._threads[name] = threading.Thread(target=attempt, daemon=True)
        self._threads[name].start()

    def _join(self, name: str) -> None:
        self._threads[name].join(max(0, self.reader.deadline - time.monotonic()))

    def __getitem__(self, name: str) -> Any:
        self._join(name)
        reason = self.errors.get(name)
        if name not in self.found:
            raise NotRead(reason)
        return self.found[name]

    def finish(self) -> None:
        for name in self._threads:
            self._join(name)


def _run_commands(jobs: list[Callable[[], Any]]) -> None:
    threads = [threading.Thread(target=job, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _extra_files(reader: Reader, corefiles: Sequence[str], resolvers: Sequence[str]) -> None:
    for path in corefiles:
        reader.record(path, mask_corefile)
    for path in resolvers:
        reader.record(path, mask_resolv)


def take(root: str = "/", corefiles: Sequence[str] = (), resolvers: Sequence[str] = (), seconds: float = 0) -> Record:
    reader = Reader(root, seconds or DEADLINE)
    got = _Sections(reader, seconds or DEADLINE)
    members: dict[str, list[int]] = {}

    def scan() -> list[Process]:
        running, found = processes.scan(reader)
        members.update(found)
        return running

    def in_pods() -> dict[str, list[int]]:
        got["processes"]
        return members

    def bundled() -> list[str]:
        folders = map(glob.escape, got["places"]["data_dirs"])
        return reader.glob(*(f"{folder}/data/current/bin{sub}" for folder in folders for sub in ("/aux", "")))

    def kubeconfigs(kind: str) -> list[str]:
        return [reader.root + path for path in got["places"][kind + "_kubeconfigs"]]

    def commands() -> None:
        if got["system"]["os"] == "Linux":
            _run_commands(network.jobs(reader, got["modules"], got["iptables_tools"], bundled()))

    # Each may wait for those above it.
    collectors: dict[str, Callable[[], Any]] = {
        "system": lambda: _system(reader),
        "processes": scan,
        "places": lambda: settings.collect(reader, got["processes"]),
        "modules": lambda: kernel.modules(reader, got["system"]["kernel"]),
        "iptables_tools": lambda: network.iptables_tools(bundled()),
        "commands": commands,
        "api": lambda: api.collect(kubeconfigs("admin"), kubeconfigs("node"), seconds),
        "docker": lambda: docker.collect(reader, got["processes"]),
        "platform": lambda: platform.collect(reader, got["processes"], got["places"]),
        "conntrack": lambda: flows.collect(reader, got["modules"], in_pods()),
        "pods": lambda: pods.collect(reader, in_pods(), got["places"]["kubelet_roots"]),
        "nics": lambda: nics.collect(reader),
        "leases": lambda: leases.collect(reader, got["places"]["data_dirs"]),
        "kubelet_clients": lambda: kubelet_clients.collect(reader, got["processes"]),
        "versions": lambda: versions.collect(reader),
        "sysctls": lambda: kernel.sysctls(reader),
        "boot_files": lambda: kernel.boot_files(reader),
        "firewall_files": lambda: network.files(reader),
        "boot_firewall": lambda: boot_firewall.collect(reader, got["places"]["enabled_units"]),
        "extra_files": lambda: _extra_files(reader, corefiles, resolvers),
        "lock": peek_lock,
    }
    for name, read in collectors.items():
        got.start(name, read)
    got.finish()
    return {
        "format": FORMAT,
        "revision": REVISION,
        "time": time.time(),
        "files": dict(reader.files),
        "commands": dict(reader.commands),
        "sections": cast(Sections, dict(got.found)),
        "errors": dict(got.errors),
        "cuts": dict(reader.cuts),
    }
