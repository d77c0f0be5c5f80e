"""k3s: it erases its own arguments, so everything is worked out from its unit and files."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar

from ...module_utils._collect.settings import UNIT_DIRS
from .._core import Unavailable
from .._parse import flags, resolv, yaml_file
from .._parse.flags import Word
from .._parse.lines import Line, append_line, last_match
from .._snapshot import Process
from .base import HOST_RESOLVERS, Edit, Installer, Setting, as_text, from_flags, known
from .service import Service

_FIRST_TO_PREFER_BUNDLED: dict[tuple[int, ...], tuple[int, ...]] = {
    (1, 23): (1, 23, 15),
    (1, 24): (1, 24, 9),
    (1, 25): (1, 25, 5),
}
# Up to these, k3s looks for prefer-bundled-bin in config.yaml and not in its drop-ins.
_LAST_TO_SKIP_DROP_INS: dict[tuple[int, ...], int] = {(1, 23): 99, (1, 24): 13, (1, 25): 9, (1, 26): 4, (1, 27): 1}
_ROLES = {"server", "agent"}
# Newer releases take this one link-local address, at which some clouds serve DNS.
_CLOUD_RESOLVER = "169.254.169.254"
_CLUSTER_DEFAULTS = {"cluster-cidr": "10.42.0.0/16", "service-cidr": "10.43.0.0/16"}


def _acceptable(server: str) -> bool:
    address = resolv.address_of(server)
    unusable = address is None or address.is_link_local or address.is_multicast or "%" in server
    return not unusable and not resolv.is_loopback(server)


def _skips_drop_ins(release: tuple[int, ...]) -> bool:
    return len(release) == 3 and release[2] <= _LAST_TO_SKIP_DROP_INS.get(release[:2], -1)


def _role(service: Service) -> str:
    """Whether a unit starts a server, an agent or neither. It needs no file but the unit's own."""
    words = re.findall(r"""[^\s"']+""", service.start.value if service.start else "")
    return next((word for word in words if word in _ROLES), "")


class K3s(Installer):
    name = "k3s"
    prepares_kernel = True
    bundles_iptables: ClassVar[bool] = True
    restart_stops_etcd = True
    embeds_proxy = True
    keeps_corefile_edits = False
    notes: ClassVar[Mapping[str, str]] = {
        "corefile": (
            "The server applies its own Corefile again at each start; "
            "lasting changes go in the coredns-custom ConfigMap."
        ),
    }

    @cached_property
    def process(self) -> Process | None:
        running = [p for p in self.snapshot.sections["processes"] if p["unit"].startswith(self.name)]
        # `k3s kubectl` and k3s-killall.sh have the name too.
        named = self.snapshot.processes(self.name + ".*")
        running = running or [p for p in named if _ROLES & {*p["args"], p["name"].rpartition("-")[2]}]
        return min(running, key=lambda process: process["started"], default=None)

    @cached_property
    def service(self) -> Service:
        running = Service(self.snapshot, self.process["unit"] if self.process else "")
        if running.paths:
            return running
        paths = self.snapshot.paths(*(f"{folder}/{self.name}*.service" for folder in UNIT_DIRS))
        services = [Service(self.snapshot, posixpath.basename(path).removesuffix(".service")) for path in paths]
        nodes = [service for service in services if _role(service)]
        enabled = [service for service in nodes if self.snapshot.is_enabled(service.name + ".service")]
        return (enabled or nodes or [Service(self.snapshot, self.name)])[0]

    def is_present(self) -> bool:
        kubeconfigs = self.snapshot.sections["places"]["node_kubeconfigs"]
        has_joined = any(path.endswith("/agent/kubelet.kubeconfig") for path in kubeconfigs)
        return bool(self.process) or (
            bool(_role(self.service)) and (has_joined or self.snapshot.is_enabled(self.service.name + ".service"))
        )

    def _variable(self, name: str) -> str:
        return f"{self.name}_{name}".upper().replace("-", "_")

    @cached_property
    def _config_path(self) -> str:
        given = self.service.value(self._variable("config-file")) or flags.last(self.service.argv, "config", "c")
        default = f"/etc/rancher/{self.name}/config.yaml"
        return known(Setting(given or default, Line(self.service.name, 0, "")), "config").value

    @cached_property
    def _config_paths(self) -> list[str]:
        drop_ins = [p for p in self.snapshot.paths(self._config_path + ".d/*") if p.lower().endswith((".yaml", ".yml"))]
        return [self._config_path, *drop_ins]

    @cached_property
    def _words(self) -> list[Word]:
        """Values from files become flags ahead of the real ones."""
        if not self.service.starts(self.name) and not _role(self.service):
            source = self.service.argv[0].line.source
            raise Unavailable(f"{source} starts {self.name} through a script, whose flags are not followed.")
        merged: dict[str, list[Word]] = {}
        for path in self._config_paths:
            text = self.snapshot.text(path) or ""
            for written, value in self.config(path).items():
                key = written.removesuffix("+")
                words = []
                for item in map(as_text, value if isinstance(value, list) else [] if value is None else [value]):
                    line = last_match(path, text, "^[^#\n]*" + re.escape(item)) if isinstance(value, list) else None
                    words.append(Word(f"--{key}={item}", line or yaml_file.key_line(path, text, written)))
                merged[key] = merged.get(key, []) + words if written.endswith("+") else words
        return [word for words in merged.values() for word in words] + self.service.argv

    def _own(self, flag: str, *aliases: str) -> Setting | None:
        """One of the installer's own flags, or its environment variable. Empty counts as unset."""
        if given := from_flags(self._words, flag, *aliases):
            return given if given.value else None
        variable = self.service.variables.get(self._variable(flag))
        if flag in ("resolv-conf", "data-dir") and variable and variable.value:
            return known(Setting(variable.value, variable.line), flag)
        return None

    @cached_property
    def _agent_dir(self) -> str:
        moved = self._own("data-dir", "d")
        return (moved.value.rstrip("/") if moved else f"/var/lib/rancher/{self.name}") + "/agent"

    @cached_property
    def _kubelet_words(self) -> list[Word]:
        return [
            Word("--" + value.lstrip("-"), word.line) for value, word in flags.occurrences(self._words, "kubelet-arg")
        ]

    @cached_property
    def _drop_ins(self) -> tuple[list[str], list[str]]:
        """Kubelet drop-ins: those written at each start, and the user's."""
        paths = self.snapshot.paths(self._agent_dir + "/etc/kubelet.conf.d/*.conf")
        generated = [path for path in paths if path.endswith(f"/00-{self.name}-defaults.conf")]
        own = [path for path in paths if path not in generated and "-cli-config" not in path]
        return generated, self.config_files(self._kubelet_words) + own

    def _automatic_resolver(self) -> Setting:
        chosen = self.from_files(self._drop_ins[0], "resolv-conf")
        for path in HOST_RESOLVERS:
            entries = resolv.parse(path, self.snapshot.text(path) or "").entries
            # Unlike kubelet, it does not see an indented line.
            servers = [server for server, line in entries if line.text.startswith("nameserver")]
            was_taken = chosen is not None and chosen.value == path
            if servers and all(_acceptable(s) or (s == _CLOUD_RESOLVER and was_taken) for s in servers):
                return Setting(path, Line(self.service.name, 0, f"picks {path} by itself"))
        reason = (
            "finds a loopback, link-local or no server in each of the host's resolver files, "
            "and falls back to public DNS"
        )
        return Setting(self._agent_dir + "/etc/resolv.conf", Line(self.service.name, 0, reason), fallback=True)

    def _overridden(self, flag: str) -> Setting | None:
        return from_flags(self._kubelet_words, flag) or self.from_files(self._drop_ins[1], flag)

    def next_start(self, flag: str) -> Setting:
        explicit = self._overridden(flag) or self._own(flag)
        if explicit or flag == "resolv-conf":
            return explicit or self._automatic_resolver()
        return self.from_files(self._drop_ins[0], flag) or self.evaluate([], flag)

    def cancelled(self, flag: str) -> Iterator[tuple[Setting, Line]]:
        """Without a `+`, a later file's kubelet-arg replaces the earlier ones."""
        yield from super().cancelled(flag)
        if self._overridden(flag):
            return
        for index, path in enumerate(self._config_paths):
            text = self.snapshot.text(path) or ""
            lists = (self.config(path).get(key) for key in ("kubelet-arg", "kubelet-arg+"))
            items = ",".join(as_text(value) for value in lists if value)
            replacing = [later for later in self._config_paths[index + 1 :] if "kubelet-arg" in self.config(later)]
            for value in re.findall(rf"(?:^|,)-*{flag}=([^,]*)", items)[-1:] if replacing else ():
                canceller = yaml_file.key_line(replacing[0], self.snapshot.text(replacing[0]) or "", "kubelet-arg")
                yield Setting(value, last_match(path, text, rf"^[^#\n]*{flag}=")), canceller

    def is_stale(self) -> bool:
        paths = (*self._config_paths, *self.service.paths, *self.service.environment_files, *self._drop_ins[1])
        return self.changed_since_start(*paths)

    def running(self, flag: str) -> Setting | None:
        if self.process is None or self.is_stale():
            return None
        upcoming = self.next_start(flag)
        # The automatic choice was made at the start, from the files as they were then.
        chosen = None if self._overridden(flag) else self.from_files(self._drop_ins[0], flag)
        if chosen is None or chosen.value == upcoming.value:
            return upcoming
        return Setting(chosen.value, chosen.line, fallback=chosen.value == self._agent_dir + "/etc/resolv.conf")

    def candidate_edits(self, flag: str, value: str) -> Iterator[Edit]:
        if not self.service.argv:
            return
        # Installers and playbooks overwrite the unit and config.yaml, but not drop-ins.
        path = f"{self._config_path}.d/zz-podnet-{flag}.yaml"
        if flag == "resolv-conf":
            yield Edit(path, lambda _: f"{flag}: {value}\n")
        yield Edit(path, lambda _: f"kubelet-arg+:\n  - {flag}={value}\n")
        yield from self.edit_in_place(flag, value)

    def uses_docker(self) -> bool:
        docker, endpoint = self._own("docker"), self._own("container-runtime-endpoint")
        return bool(docker and docker.value != "false") or bool(endpoint and "docker" in endpoint.value)

    def _prefers_bundled(self, release: tuple[int, ...]) -> bool:
        value = flags.last(self._words, "prefer-bundled-bin")
        if _skips_drop_ins(release):
            in_main = self.config(self._config_path).get("prefer-bundled-bin")
            value = flags.last(self.service.argv, "prefer-bundled-bin") or as_text(in_main or False)
        return self.bundles_iptables and value not in (None, "", "false")

    def uses_bundled_iptables(self, release: tuple[int, ...] = ()) -> bool:
        if self.process and "bundled_first" in self.process:
            return self.process["bundled_first"]
        return self._prefers_bundled(release) and not self.is_stale()

    def _takes_a_line(self, key: str) -> bool:
        """Whether config.yaml lacks the key, and is laid out so that it can be added at the end."""
        before = self.config(self._config_path)
        try:
            after = yaml_file.load(append_line(self.snapshot.text(self._config_path) or "", f"{key}: true"))
        except ValueError:
            return False
        return key not in before and after == {**before, key: True}

    def bundled_iptables_edit(self, release: tuple[int, ...]) -> Edit | None:
        if not self.service.argv or release < _FIRST_TO_PREFER_BUNDLED.get(release[:2], (1, 26)):
            return None
        line = "prefer-bundled-bin: true"
        if not _skips_drop_ins(release):
            edit = Edit(f"{self._config_path}.d/zz-podnet-iptables.yaml", lambda _: line + "\n")
        elif self._takes_a_line("prefer-bundled-bin"):
            edit = Edit(self._config_path, lambda text: append_line(text, line))
        else:
            return None
        edited = self.snapshot.with_file(edit.path, edit.change(self.snapshot.text(edit.path) or ""))
        return edit if type(self)(edited)._prefers_bundled(release) else None

    def lacks_kubelet(self) -> bool:
        setting = self._own("disable-agent")
        return bool(self.process and self.is_control_plane() and setting and setting.value != "false")

    def is_control_plane(self) -> bool:
        # Some servers call themselves "agent" once they have erased their arguments, so the unit comes first.
        role = _role(type(self)(self.snapshot.without_errors()).service)
        is_server = role == "server" if role else bool(self.process and "server" in self.process["args"])
        return is_server or super().is_control_plane()

    def cluster_setting(self, name: str) -> str | None:
        given = ",".join(value for value, _ in flags.occurrences(self._words, name))
        return given or (_CLUSTER_DEFAULTS.get(name) if self.is_control_plane() else None)
