"""What checks and repairs may ask of an installer. The defaults describe a kubelet run by systemd."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from ...module_utils._collect.settings import DROP_IN_PATTERNS
from ...module_utils._mask import MASK
from .._core import Unavailable
from .._parse import flags, yaml_file
from .._parse.flags import Word
from .._parse.lines import Line
from .._snapshot import Process, Snapshot
from .service import Service, process_words

# Their units run a kubelet of their own.
_LAUNCHERS = ("k3s", "rke2", "k0s")
CONFIG_KEYS = {
    "resolv-conf": "resolvConf",
    "cluster-dns": "clusterDNS",
    "cluster-domain": "clusterDomain",
    "container-runtime-endpoint": "containerRuntimeEndpoint",
    "healthz-port": "healthzPort",
}
# The files between which an installer chooses by itself.
HOST_RESOLVERS = ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf")
_DEFAULTS = {"resolv-conf": "/etc/resolv.conf", "healthz-port": "10248"}


@dataclass(frozen=True)
class Setting:
    """A kubelet setting and where it comes from. `fallback` marks a file that the installer made up."""

    value: str
    line: Line
    fallback: bool = False


@dataclass(frozen=True)
class Edit:
    path: str
    change: Callable[[str], str]


def as_text(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, list | dict) for item in items):
        # Also keeps YAML aliases from multiplying.
        return "(nested)"
    return ",".join(str(item).lower() if isinstance(item, bool) else str(item) for item in items)


def known(setting: Setting, flag: str) -> Setting:
    """A value that was masked on the node, or that depends on a script, must not be judged as it stands."""
    if setting.value.endswith(MASK) and re.search(rf"""[^\s{MASK}]["'][ \t]+{MASK}""", setting.line.text):
        raise Unavailable(f"{setting.line.source} has text after a closing quote; even a comment joins the value.")
    is_path = flag in ("resolv-conf", "config")
    if MASK in setting.value or "$" in setting.value or (is_path and setting.value[:1] not in ("", "/")):
        reason = f"{setting.line.source} gives {flag} through a variable or a relative path, which is not followed."
        raise Unavailable(reason)
    return setting


def from_flags(words: Sequence[Word], flag: str, *aliases: str) -> Setting | None:
    given = flags.occurrences(words, flag, *aliases)
    if not given:
        return None
    # Repeating a list flag adds to it; otherwise the last one wins.
    value = ",".join(value for value, _ in given) if flag == "cluster-dns" else given[-1][0]
    return known(Setting(value, given[-1][1].line), flag)


class Installer:
    name: ClassVar[str]
    # Loads br_netfilter and turns forwarding on at each start.
    prepares_kernel: ClassVar[bool] = False
    restart_stops_etcd: ClassVar[bool] = False
    # Runs kube-proxy itself, and learns cluster-wide settings from its server.
    embeds_proxy: ClassVar[bool] = False
    keeps_corefile_edits: ClassVar[bool] = True
    # By topic: how to make a change survive the installer's next run. {value} is filled in.
    notes: ClassVar[Mapping[str, str]] = {}

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def is_present(self) -> bool:
        raise NotImplementedError

    def candidate_edits(self, flag: str, value: str) -> Iterator[Edit]:
        """Lasting ways to set a kubelet flag, best first."""
        return iter(())

    @cached_property
    def process(self) -> Process | None:
        return next((p for p in self.snapshot.processes("kubelet") if not p["unit"].startswith(_LAUNCHERS)), None)

    @cached_property
    def service(self) -> Service:
        return Service(self.snapshot, (self.process and self.process["unit"]) or "kubelet")

    def config(self, path: str) -> Mapping[str, Any]:
        if number := self.snapshot.files.get(path, {}).get("not_utf8"):
            raise Unavailable(f"{path}:{number} is not UTF-8, which stops the next start even in a comment.")
        try:
            return yaml_file.load(self.snapshot.text(path) or "")
        except ValueError as error:
            raise Unavailable(f"{path} cannot be understood: {error}.") from None

    def config_files(self, words: Sequence[Word]) -> list[str]:
        """By rising precedence."""
        main, folder = flags.last(words, "config"), flags.last(words, "config-dir")
        drop_ins = self.snapshot.paths(*(folder.rstrip("/") + end for end in DROP_IN_PATTERNS)) if folder else []
        return ([main] if main else []) + sorted(drop_ins, key=lambda path: path.split("/"))

    def from_files(self, paths: Sequence[str], flag: str) -> Setting | None:
        key = CONFIG_KEYS.get(flag, "")
        for path in reversed(paths):
            if (value := self.config(path).get(key)) is not None:
                line = yaml_file.key_line(path, self.snapshot.text(path) or "", key)
                return known(Setting(as_text(value), line), flag)
        return None

    def evaluate(self, words: Sequence[Word], flag: str) -> Setting:
        if given := from_flags(words, flag):
            return given
        config = from_flags(words, "config")
        if config and config.value and self.snapshot.text(config.value) is None:
            raise Unavailable(f"kubelet's configuration, {config.value}, does not exist.")
        paths = self.config_files(words)
        default = _DEFAULTS.get(flag, "")
        source = paths[0] if paths else "kubelet"
        unset = Line(source, 0, f"{CONFIG_KEYS.get(flag, flag)} is not set; the default is {default or 'empty'}")
        return self.from_files(paths, flag) or Setting(default, unset)

    def next_start(self, flag: str) -> Setting:
        return self.evaluate(self._next_words(flag), flag)

    def _next_words(self, flag: str) -> Sequence[Word]:
        """A wrapper script is not read. What it gave the running kubelet, it will give the next one."""
        written = self.service.argv
        if self.service.starts("kubelet") or flags.occurrences(written, flag):
            return written
        if self.process is None:
            raise Unavailable(f"{written[0].line.source} starts kubelet through a script, and kubelet is not running.")
        given = process_words(self.process)
        added = (flags.last(given, name) and not flags.last(written, name) for name in (flag, "config", "config-dir"))
        return given if any(added) else written

    def cancelled(self, flag: str) -> Iterator[tuple[Setting, Line]]:
        """Each value of a flag that is written somewhere but never reaches kubelet, and what cancels it."""
        service = self.service
        if service.start is None or flags.occurrences(service.argv, flag):
            return
        for variable in reversed(service.assignments):
            winner = service.variables.get(variable.name, variable)
            canceller = service.unset.get(variable.name, service.start.line if winner is variable else winner.line)
            for value, word in flags.occurrences(service.words_of(variable), flag)[-1:]:
                yield Setting(value, word.line), canceller

    def changed_since_start(self, *paths: str) -> bool:
        return self.process is not None and any(self.snapshot.changed_after(p, self.process["started"]) for p in paths)

    def is_stale(self) -> bool:
        """Whether a file changed after the running kubelet read it."""
        return self.process is not None and self.changed_since_start(*self.config_files(process_words(self.process)))

    def running(self, flag: str) -> Setting | None:
        """None if kubelet is stopped, or if only kubelet itself still knows."""
        if self.process is None:
            return None
        words = process_words(self.process)
        if self.is_stale() and not flags.occurrences(words, flag):
            return None
        setting, upcoming = self.evaluate(words, flag), self.next_start(flag)
        return upcoming if upcoming.value == setting.value else setting

    def edit_for(self, flag: str, value: str) -> Edit | None:
        """The first candidate that really wins at the next start."""
        for edit in self.candidate_edits(flag, value):
            edited = self.snapshot.with_file(edit.path, edit.change(self.snapshot.text(edit.path) or ""))
            if type(self)(edited).next_start(flag).value == value:
                return edit
        return None

    def edit_in_place(self, flag: str, value: str) -> Iterator[Edit]:
        """Change the flag where the user wrote it."""
        path = self.next_start(flag).line.path
        if path.startswith("/etc/"):
            yield Edit(path, lambda text: flags.replace_value(text, flag, value))

    def note(self, topic: str, value: str = "") -> str:
        return self.notes.get(topic, "").replace("{value}", value)

    def uses_docker(self) -> bool:
        settings = (self.running("container-runtime-endpoint"), self.next_start("container-runtime-endpoint"))
        return any(setting and "docker" in setting.value for setting in settings)

    def lacks_kubelet(self) -> bool:
        """Whether this server is meant to run without one."""
        return False

    def uses_bundled_iptables(self, release: tuple[int, ...] = ()) -> bool:
        return False

    def bundled_iptables_edit(self, release: tuple[int, ...]) -> Edit | None:
        """A lasting way to prefer the installer's own iptables to the host's. `release` is empty if unknown."""
        return None

    def is_control_plane(self) -> bool:
        return bool(
            self.snapshot.sections["places"]["admin_kubeconfigs"] or self.snapshot.processes("kube-apiserver|etcd")
        )

    def cluster_setting(self, name: str) -> str | None:
        """A cluster-wide flag such as cluster-cidr, if this node's own configuration holds it."""
        return None
