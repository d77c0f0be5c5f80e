"""Docker on a node: what it will do to the firewall, and whether anyone uses it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._parse import flags
from .._parse.lines import BOM
from . import boot, filtering
from .node import BACKENDS, Node
from .service import Service
from .snapshot import Unavailable


@dataclass(frozen=True)
class Docker:
    node: Node
    facts: dict[str, Any]

    @classmethod
    def on(cls, node: Node) -> Docker | None:
        facts = node.snapshot.section("docker")
        return cls(node, facts) if facts else None

    @cached_property
    def _config(self) -> dict[str, Any]:
        path = self.facts["config"]
        try:
            return dict(json.loads((self.node.snapshot.text(path) or "").removeprefix(BOM).strip() or "{}"))
        except (ValueError, TypeError):
            raise Unavailable(f"{path} is not valid JSON, so Docker will not start again.") from None

    def _setting(self, name: str, default: str) -> str:
        given = flags.last(Service(self.node.snapshot, "docker").argv, name)
        return str(given if given is not None else self._config.get(name, default)).lower()

    @property
    def sets_drop(self) -> bool:
        """When it finds forwarding off."""
        wanted = {
            "iptables": "true",
            "ip-forward": "true",
            "ip-forward-no-drop": "false",
            "firewall-backend": "iptables",
        }
        return all(self._setting(name, value) == value for name, value in wanted.items())

    @property
    def starts_at_boot(self) -> bool:
        return self.node.snapshot.is_enabled("docker.service", "snap.docker.dockerd.service")

    @property
    def drops_at_boot(self) -> bool:
        return self.sets_drop and self.starts_at_boot and not boot.is_on_at_boot(self.node, "net/ipv4/ip_forward")

    @property
    def is_runtime(self) -> bool:
        reported = (self.node.api_node or {}).get("info", {}).get("containerRuntimeVersion", "")
        return (
            reported.startswith("docker")
            or bool(self.node.snapshot.processes("cri-dockerd"))
            or self.node.installer.uses_docker()
        )

    @property
    def version(self) -> str:
        package = self.facts["package"]
        return f"{package['name']} {package['version']}" if package else str(self.facts["daemon"])

    @property
    def backends(self) -> list[str]:
        """Where its chains are."""
        return [
            b for b in BACKENDS if any(chain.name.startswith("DOCKER") for _, chain in filtering.chains(self.node, b))
        ]

    @property
    def in_use(self) -> str:
        """What would be orphaned by removing it, or nothing."""
        if self.facts["images"] is None:
            return "its images cannot be counted without waking it"
        held = [f"{self.facts[kind]} {kind}" for kind in ("containers", "images", "volumes") if self.facts[kind]]
        return "it belongs to a swarm" if self.facts["swarm"] else f"it holds {', '.join(held)}" if held else ""


def is_dockers(rule: str) -> bool:
    return bool(re.search(r"-[jg] DOCKER|-[io] (docker0|docker_gwbridge|br-[0-9a-f]{12})\b", rule))
