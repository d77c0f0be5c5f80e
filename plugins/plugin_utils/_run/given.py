"""The podnet_* values of a run's hosts, wherever they came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from .._checks import CHECKS
from .._core import Options, options
from .records import Origin, Values

# For the hosts of saved snapshots: the values that take the place of those that each carries.
Overrides = Callable[[list[str]], dict[str, Values]]


@dataclass(frozen=True)
class Given:
    """What all hosts have in common, and the rest for each host. `by_host` is empty if there is no rest."""

    shared: Values
    by_host: dict[str, Values]

    @classmethod
    def of(cls, hosts: Mapping[str, Values]) -> Given:
        first = next(iter(hosts.values()), {})
        shared = {name: value for name, value in first.items() if all(v.get(name) == value for v in hosts.values())}
        rest = {host: {n: value for n, value in own.items() if n not in shared} for host, own in hosts.items()}
        return cls(shared, rest if any(rest.values()) else {})

    @classmethod
    def stored(cls, record: Origin) -> Given:
        return cls(record["variables"], record.get("host_variables") or {})

    def on(self, host: str) -> Values:
        return {**self.shared, **self.by_host.get(host, {})}

    def of_hosts(self, hosts: Iterable[str]) -> dict[str, Values]:
        return {host: self.on(host) for host in hosts}

    def parse(self) -> Options:
        return options.parse(self.shared, CHECKS, self.by_host)


def report_folder(values: Values) -> Path:
    return Path(str(values.get("podnet_report_dir") or Options.report_dir)).expanduser().absolute()


def portable(values: Values) -> Values:
    """What a plan or a snapshot may carry to another run."""
    return {name: value for name, value in values.items() if name not in options.PATH_VARIABLES}
