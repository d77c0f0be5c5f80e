"""Docker's presence and contents, from the disk: its own client would wake the daemon."""

from __future__ import annotations

import re

from .._format import DockerFacts, Process
from .._mask import mask_json
from .._run import which
from .reader import FILE_LIMIT, Reader
from .settings import paths_after

_DAEMONS = ("/usr/bin/dockerd", "/usr/sbin/dockerd", "/usr/local/bin/dockerd", "/snap/docker/current/bin/dockerd")
_STARTED_AT_BOOT = (
    "/etc/systemd/system/*.service",
    "/etc/systemd/system/*.service.d/*.conf",
    "/etc/systemd/system/*.wants/*.service",
    "/etc/rc.local",
    "/etc/rc.d/rc.local",
    "/etc/crontab",
    "/etc/cron.d/*",
    "/var/spool/cron/root",
    "/var/spool/cron/crontabs/root",
    "/etc/network/interfaces",
    "/etc/network/if-*up.d/*",
    "/etc/networkd-dispatcher/*/*",
    "/etc/NetworkManager/dispatcher.d/*",
)
# A unit, its script, and the rules that the script loads.
_SCRIPT_DEPTH = 3
_LOCAL_FILE = re.compile(r"/(?:etc|opt|root|srv|usr/local)/[\w./+-]+")
_SETS_DROP = re.compile(r"(-P|--policy)\s+FORWARD\s+DROP|^:FORWARD DROP", re.M)


def _package(reader: Reader, daemon: str) -> dict[str, str] | None:
    """The package that holds the daemon, and why it cannot go alone, if it cannot."""
    owner = reader.run(["dpkg-query", "-S", daemon]).out.partition(":")[0] if which("dpkg-query") else ""
    if owner:
        manager = "apt"
        trial = reader.run(["dpkg", "--no-act", "--log=/dev/null", "--remove", owner])
        version = reader.run(["dpkg-query", "-W", "-f", "${Version}", owner]).out
    else:
        manager = "dnf"
        query = reader.run(["rpm", "-qf", "--qf", "%{NAME} %{EVR}", daemon])
        if query.status:
            return None
        owner, version = query.out.split()[:2]
        trial = reader.run(["rpm", "-e", "--test", owner])
    return {"manager": manager, "name": owner, "version": version, "obstacle": trial.error if trial.status else ""}


def _other_policy_setters(reader: Reader) -> list[str]:
    """The operator's units and scripts that set a FORWARD policy of DROP, and the files that those name."""

    def text_of(path: str) -> str:
        try:
            return re.sub(r"(?m)^\s*#.*$", "", reader.read(path, FILE_LIMIT)[0])
        except OSError:
            return ""

    found: list[str] = []
    seen: set[str] = set()
    paths = reader.glob(*_STARTED_AT_BOOT)
    for _ in range(_SCRIPT_DEPTH):
        texts = {path: text_of(path) for path in paths if path not in seen}
        seen.update(texts)
        found += [path for path, text in texts.items() if _SETS_DROP.search(text)]
        paths = [path for text in texts.values() if "\0" not in text for path in _LOCAL_FILE.findall(text)]
    return found


def collect(reader: Reader, processes: list[Process]) -> DockerFacts | None:
    daemon = next((path for path in _DAEMONS if reader.exists(path)), None)
    if daemon is None:
        return None
    # Most nodes have no Docker, and need not compile this.
    from . import docker_data

    running = [process for process in processes if process["name"] == "dockerd"]
    arguments = " ".join(" ".join(process["args"]) for process in running)
    config = next(iter(paths_after("config-file", arguments)), docker_data.DEFAULT_CONFIG)
    data = docker_data.collect(reader, running)
    if "containerd-snapshotter" in reader.record(config, mask_json) and not data["images"]:
        data["images"] = None
    return {
        "daemon": daemon,
        "config": config,
        **data,
        "other_policy_setters": _other_policy_setters(reader),
        "package": _package(reader, daemon),
    }
