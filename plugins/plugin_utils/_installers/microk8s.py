"""MicroK8s: one process, kubelite, runs kubelet and kube-proxy, each with a file of flags."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar

from ...module_utils._collect.settings import MICROK8S_DATA, MICROK8S_UNIT, expand_snap
from .._parse import flags, resolv, unit
from .._parse.flags import Word
from .._parse.lines import Line, append_line, numbered
from .._snapshot import Process
from .base import HOST_RESOLVERS, Edit, Installer, Setting
from .service import Service

_ARGUMENTS = MICROK8S_DATA + "/args/"
_KUBELET = _ARGUMENTS + "kubelet"
_CLUSTER_FLAGS = {
    "cluster-cidr": ("kube-proxy", "cluster-cidr"),
    "service-cidr": ("kube-apiserver", "service-cluster-ip-range"),
}


class MicroK8s(Installer):
    name = "microk8s"
    prepares_kernel = True
    embeds_proxy = True
    notes: ClassVar[Mapping[str, str]] = {
        "upstreams": "Enabling the dns add-on again writes the Corefile anew; give it these servers then: {value}.",
        "corefile": "Enabling the dns add-on again writes the Corefile anew.",
    }

    @cached_property
    def process(self) -> Process | None:
        return next(iter(self.snapshot.processes("kubelite")), None)

    @cached_property
    def service(self) -> Service:
        return Service(self.snapshot, (self.process and self.process["unit"]) or MICROK8S_UNIT)

    def is_present(self) -> bool:
        return self.process is not None or self.snapshot.is_enabled(MICROK8S_UNIT + ".service")

    def _words(self, path: str) -> list[Word]:
        lines = (line for line in numbered(path, self.snapshot.text(path) or "") if line.text.lstrip().startswith("-"))
        return [Word(expand_snap(word), line) for line in lines for word, _, _ in unit.words(line.text, relaxed=True)]

    def _automatic_resolver(self) -> Setting | None:
        """The start script writes its choice into the file of flags, where it then stays."""
        for path in HOST_RESOLVERS:
            servers = [server for server, _ in resolv.parse(path, self.snapshot.text(path) or "").entries]
            if servers and all(resolv.address_of(server) and not resolv.is_loopback(server) for server in servers):
                return Setting(path, Line(self.service.name, 0, f"picks {path} by itself"))
        return None

    def next_start(self, flag: str) -> Setting:
        words = self._words(_KUBELET)
        is_left_open = flag == "resolv-conf" and not flags.occurrences(words, flag)
        return (self._automatic_resolver() if is_left_open else None) or self.evaluate(words, flag)

    def is_stale(self) -> bool:
        return self.changed_since_start(_KUBELET, *self.config_files(self._words(_KUBELET)))

    def running(self, flag: str) -> Setting | None:
        return None if self.process is None or self.is_stale() else self.evaluate(self._words(_KUBELET), flag)

    def candidate_edits(self, flag: str, value: str) -> Iterator[Edit]:
        # snapd copies the file to each new revision.
        if flags.occurrences(self._words(_KUBELET), flag):
            yield Edit(_KUBELET, lambda text: flags.replace_value(text, flag, value))
        elif self.snapshot.text(_KUBELET) is not None:
            yield Edit(_KUBELET, lambda text: append_line(text, f"--{flag}={value}"))

    def cluster_setting(self, name: str) -> str | None:
        program, flag = _CLUSTER_FLAGS[name]
        # A worker keeps the API server's file from before it joined.
        is_in_use = program != "kube-apiserver" or self.is_control_plane()
        return flags.last(self._words(_ARGUMENTS + program), flag) if is_in_use else None
