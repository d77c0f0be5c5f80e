"""k0s: it writes kubelet's configuration at each start, and only --kubelet-extra-args in its unit outranks that."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar

from ...module_utils._collect.settings import K0S_KUBELET_CONFIG
from .._core import Unavailable
from .._parse import flags, resolv
from .._parse.flags import Word
from .._parse.lines import Line
from .._snapshot import Process
from .base import HOST_RESOLVERS, Edit, Installer, Setting, from_flags
from .service import Service, process_words

_UNITS = ("k0sworker", "k0scontroller")
_EXTRA = "kubelet-extra-args"
# How `k0s install` writes a space within an argument.
_SPACE = r"\x20"
_KEEP = "`k0s install` and k0sctl write the unit anew: give them --kubelet-extra-args=--{flag}={{value}} too."


class K0s(Installer):
    name = "k0s"
    prepares_kernel = True
    restart_stops_etcd = True
    keeps_corefile_edits = False
    notes: ClassVar[Mapping[str, str]] = {
        "resolv-conf": _KEEP.format(flag="resolv-conf") + " A new node needs that file before it starts.",
        "cluster-dns": _KEEP.format(flag="cluster-dns"),
        "corefile": "The controller applies its own Corefile again, unless it runs with --disable-components=coredns.",
    }

    @cached_property
    def process(self) -> Process | None:
        return next((p for p in self.snapshot.processes("kubelet") if p["unit"].startswith("k0s")), None)

    @cached_property
    def _units(self) -> list[str]:
        running = [p["unit"] for p in self.snapshot.processes("kubelet|k0s") if p["unit"].startswith("k0s")]
        return running or [name for name in _UNITS if self.snapshot.is_enabled(name + ".service")]

    @cached_property
    def service(self) -> Service:
        return Service(self.snapshot, (self._units or _UNITS)[0])

    def is_present(self) -> bool:
        return bool(self._units)

    def is_control_plane(self) -> bool:
        return self.service.name == "k0scontroller" or super().is_control_plane()

    def lacks_kubelet(self) -> bool:
        if self.process or not self.is_control_plane():
            return False
        return all(flags.last(self.service.argv, name) in (None, "false") for name in ("enable-worker", "single"))

    @cached_property
    def _extra_words(self) -> list[Word]:
        given = flags.occurrences(self.service.argv, _EXTRA)[-1:]
        return [Word(text, word.line) for value, word in given for text in value.split()]

    def _automatic_resolver(self) -> Setting:
        own, resolved = HOST_RESOLVERS
        servers = [server for server, _ in resolv.parse(own, self.snapshot.text(own) or "").entries]
        path = resolved if servers == ["127.0.0.53"] else own
        return Setting(path, Line(self.service.name, 0, f"picks {path} by itself"))

    def _would_choose_again(self, last: Setting) -> bool:
        """A worker profile, which no node holds in a file, may have named the resolver. Its choice would stay."""
        if self.process is None:
            return last.value in HOST_RESOLVERS
        was_given = flags.occurrences(process_words(self.process), "resolv-conf")
        if was_given and self.changed_since_start(*self.service.paths):
            return True
        return last.value in HOST_RESOLVERS and self.changed_since_start(HOST_RESOLVERS[0])

    def next_start(self, flag: str) -> Setting:
        if given := from_flags(self._extra_words, flag):
            return given
        if self.process:
            last: Setting | None = self.evaluate(process_words(self.process), flag)
        else:
            last = self.from_files([K0S_KUBELET_CONFIG], flag)
        if flag == "resolv-conf" and (last is None or self._would_choose_again(last)):
            return self._automatic_resolver()
        if last is None and flag in ("cluster-dns", "cluster-domain"):
            raise Unavailable(f"k0s takes {flag} from its controller, and kubelet has not started since the boot.")
        return last or self.evaluate([], flag)

    def candidate_edits(self, flag: str, value: str) -> Iterator[Edit]:
        start = self.service.start
        if start and start.line.path.startswith("/etc/") and self.service.starts("k0s"):
            yield Edit(start.line.path, lambda text: self._with_flag(start.line.path, text, flag, value))

    def _with_flag(self, path: str, text: str, flag: str, value: str) -> str:
        """Another repair may have edited the unit first, so it is read anew."""
        unit = K0s(self.snapshot.with_file(path, text))
        start, word = unit.service.start, f"--{flag}={value}"
        if start is None:
            return text
        end = start.start + len(start.value)
        command = text[start.start : end]
        if flags.occurrences(unit._extra_words, flag):
            command = re.sub(rf"""--{flag}=[^\s"'\\]*""", lambda _: word, command)
        elif unit._extra_words:
            # A second --kubelet-extra-args would cancel the first.
            command = re.sub(rf"""--{_EXTRA}=["']?""", lambda found: found[0] + word + _SPACE, command)
        else:
            command += f" --{_EXTRA}={word}"
        return text[: start.start] + command + text[end:]
