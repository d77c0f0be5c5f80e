"""The steps that repairs are made of. The node's side of each kind is in module_utils/_steps."""

import enum
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._orders import Args
from .._parse.sysctl import dotted


class Phase(enum.IntEnum):
    """Lasting changes come before live ones: if a run dies between them, the next audit still sees the fault."""

    FILES = 1
    PERSIST = 2
    PACKAGES = 3
    MODULES = 4
    KERNEL = 5
    RESTART = 6
    CLUSTER_OBJECTS = 7
    CLUSTER_PODS = 8


@dataclass(frozen=True)
class Step:
    host: str
    kind: str
    phase: Phase
    summary: str
    args: Args = field(default_factory=dict)
    # For edits: the planner composes these per file, and turns the result into splices.
    change: Callable[[str], str] | None = None
    before: str = ""
    permanent: bool = False
    cuts: bool = False
    # For edits: the sysctls that the file will set.
    at_boot: Mapping[str, str] = field(default_factory=dict)

    @property
    def on_cluster(self) -> bool:
        return self.phase >= Phase.CLUSTER_OBJECTS


def edit_file(host: str, path: str, change: Callable[[str], str]) -> Step:
    return Step(host, "edit_file", Phase.FILES, f"edit {path}", {"path": path}, change)


def write_file(host: str, path: str, text: str) -> Step:
    return edit_file(host, path, lambda _: text)


def sysctl(host: str, key: str, value: str) -> Step:
    # A pod's veth may be gone by the time that the step runs.
    args = {"key": key, "value": value, "if_present": "/conf/" in key}
    return Step(host, "sysctl", Phase.KERNEL, f"set {dotted(key)} = {value}", args, cuts=True)


def command(
    host: str,
    argv: Sequence[str],
    *,
    undo: Sequence[str] = (),
    test: Sequence[str] = (),
    absent: bool = False,
    phase: Phase = Phase.KERNEL,
    stdin: str = "",
    summary: str = "",
) -> Step:
    """`test` succeeds once the command has had its effect; with `absent`, until it has."""
    done, pending = ("when", "unless") if absent else ("unless", "when")
    args: Args = {"argv": list(argv), "stdin": stdin, done: list(test)}
    if undo:
        args["undo"] = {"argv": list(undo), pending: list(test)}
    return Step(
        host, "command", phase, summary or shlex.join(argv), args, permanent=not undo, cuts=phase == Phase.KERNEL
    )


def enable_unit(host: str, unit: str) -> Step:
    test = ["systemctl", "is-enabled", unit]
    return command(
        host, ["systemctl", "enable", unit], undo=["systemctl", "disable", unit], test=test, phase=Phase.PERSIST
    )


def restart(host: str, unit: str, health_port: int = 0) -> Step:
    return Step(host, "restart", Phase.RESTART, f"restart {unit}", {"unit": unit, "health_port": health_port})
