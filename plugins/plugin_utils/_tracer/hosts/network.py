"""The known hosts and pods, found by address."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

from ..addresses import family_of, parse_address
from .host import Host

MOVES_IN_A_RUN, MOVES_FOR_A_HOST = 200_000, 5_000
_Key = tuple[int, int]


@dataclass(frozen=True)
class Pod:
    address: str
    host: str
    interface: str | None = None  # the host's end of its veth; if not given, routes decide


class Allowance:
    """The moves that all traces through a network, and through its changed copies, may still make."""

    def __init__(self, hosts: int) -> None:
        self.moves = MOVES_IN_A_RUN + MOVES_FOR_A_HOST * hosts

    def spend(self) -> bool:
        self.moves -= 1
        return self.moves >= 0


class Network:
    def __init__(self, hosts: Iterable[Host], pods: Iterable[Pod] = ()) -> None:
        self._hosts = {host.name: host for host in hosts}
        self.allowance = Allowance(len(self._hosts))
        self._replaced: dict[str, Host] = {}
        self._holders: dict[_Key, list[str]] = {}
        for host in self._hosts.values():
            for key in _addresses(host):
                self._holders.setdefault(key, []).append(host.name)
        self._pods: dict[_Key, Pod] = {}
        for pod in pods:
            with suppress(ValueError):
                self._pods[family_of(pod.address), parse_address(pod.address)] = pod

    def with_host(self, host: Host) -> Network:
        """With a host added, or in place of the one of its name. The rest is shared, not copied."""
        changed = copy(self)
        changed._replaced = {**self._replaced, host.name: host}
        return changed

    def host(self, name: str | None) -> Host | None:
        return self._replaced.get(name or "") or self._hosts.get(name or "")

    def holder(self, family: int, address: int) -> Host | None:
        """The one host that has an address. Many have that of docker0 or of a Service, so those name none."""
        listed = self._holders.get((family, address), [])[: len(self._replaced) + 2]
        names = [name for name in listed if name not in self._replaced]
        names += [name for name, host in self._replaced.items() if host.interfaces.holder(family, address)]
        return self.host(names[0]) if len(names) == 1 else None

    def pod(self, family: int, address: int) -> tuple[Pod, Host] | None:
        """The pod at an address, unless it shares its host's network or that host is not known."""
        pod = self._pods.get((family, address))
        host = self.host(pod.host) if pod else None
        return (pod, host) if pod and host and not host.interfaces.holder(family, address) else None

    def home(self, family: int, address: int) -> Host | None:
        """The host of the pod at an address, or else the one host that has it."""
        found = self.pod(family, address)
        return found[1] if found else self.holder(family, address)


def _addresses(host: Host) -> set[_Key]:
    return {(each.family, each.number) for link in host.links.values() for each in link.addresses}
