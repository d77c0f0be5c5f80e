"""A node's packet filters."""

from dataclasses import dataclass
from functools import cached_property

from .. import _tracer
from .commands import Commands, backend_of, program


@dataclass(frozen=True)
class Firewall:
    _commands: Commands

    @property
    def texts(self) -> list[str | None]:
        """The rules of every backend as they were printed. None for one that could not be read."""
        return [*self._commands.net.text.iptables.values(), self._commands.net.text.nft]

    @property
    def why_unread(self) -> str:
        """Nothing if the rules of every backend were printed and understood."""
        listings = (name for name in self._commands.snapshot.data["commands"] if name.endswith(("-save", "nft")))
        return next(filter(None, map(self._commands.why_unread, listings)), "")

    def table(self, backend: str, family: int, name: str) -> _tracer.Table | None:
        return next((t for t in self.tables(backend, family) if t.name == name), None)

    def tables(self, backend: str, family: int) -> list[_tracer.Table]:
        self._commands.output(program(family, backend) + "-save")
        return [table for table in self._commands.net.tables if (table.backend, table.family) == (backend, family)]

    def host_backend(self, family: int = 4) -> str | None:
        """The backend of the host's own `iptables`, if it has one."""
        command = program(family) + " -V"
        if self._commands.snapshot.command_or_none(command) is None:
            return None
        return backend_of(self._commands.output(command))

    def iptables(self, backend: str, family: int) -> str:
        return str(
            self._commands.snapshot.sections["iptables_tools"].get(f"{backend}{family}") or program(family, backend)
        )

    @cached_property
    def may_reject(self) -> bool:
        """By the rules' text alone, so that a probe that was refused as it should be need not be traced."""
        outputs = (entry.get("out", "") for entry in self._commands.snapshot.data["commands"].values())
        return any("REJECT" in text or "reject" in text for text in outputs)
