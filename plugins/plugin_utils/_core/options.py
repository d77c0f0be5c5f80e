"""The user's podnet_* variables, checked before any host is touched."""

from __future__ import annotations

import datetime
import difflib
import fnmatch
import ipaddress
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._parse import resolv
from .connections import Connection, FirewallFile, check_source, parse_target
from .errors import Refused
from .findings import SEVERITIES
from .grouping import grouped
from .words import some


@dataclass(frozen=True)
class Waiver:
    check: str
    hosts: tuple[str, ...]
    reason: str
    expires: str
    # The worst that it covers. A fault that was waived while it was harmless must not stay waived as an outage.
    severity: str = "warning"

    def covers(self, check: str, host: str | None, severity: str, today: str) -> bool:
        on_host = not self.hosts or any(
            name in (host, "all") or fnmatch.fnmatchcase(host or "", name) for name in self.hosts
        )
        is_mild_enough = SEVERITIES.index(severity) >= SEVERITIES.index(self.severity)
        return check == self.check and on_host and is_mild_enough and (not self.expires or today <= self.expires)


@dataclass(frozen=True)
class Options:
    """The values for one host, or for several together. Together, they leave out or permit only what each host does."""

    report_dir: str = "podnet-report"
    fail_on: str = "error"
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    probe: bool = True
    probe_names: tuple[str, ...] = ()
    probe_seconds: int = 0
    read_seconds: int = 15
    upstream_dns: tuple[str, ...] = ()
    # None if unset. Set, even to nothing, it also removes the zones that it wrote and no longer lists.
    dns_zones: tuple[tuple[str, tuple[str, ...]], ...] | None = None
    iptables_backend: str = "auto"
    docker: str = "auto"
    kubelet_nameservers: tuple[str, ...] = ()
    prepare_for: str = ""
    pod_ranges: tuple[str, ...] = ()
    node_ranges: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    reboot: bool = False
    serial: tuple[str, ...] = ("1", "25%")
    plan: str = ""
    run: str = ""
    snapshots: str = ""
    baseline: str = ""
    # podnet_from, whose own name Python has taken.
    source: str = ""
    to: str = ""
    connections: tuple[Connection, ...] = ()
    # The path, until the file has been read.
    try_firewall: FirewallFile | str = ""
    metrics_file: str = ""
    # Empty if the hosts are all alike.
    by_host: Mapping[str, Options] = field(default_factory=dict, compare=False, repr=False)

    def on(self, host: str | None) -> Options:
        """The values in force for one host, or for a finding about a whole cluster."""
        return self if host is None else self.by_host.get(host, self)

    def among(self, hosts: Iterable[str]) -> Options:
        """The values for these hosts together, such as a cluster's nodes."""
        distinct = list(dict.fromkeys(map(self.on, hosts)))
        return replace(_together(distinct), by_host=self.by_host) if self.by_host and distinct else self

    def require_agreement(self, scope: str, hosts: Sequence[str]) -> None:
        for name in (name for name in VARIABLES if SCOPES[name] == scope):
            camps = grouped((getattr(self.on(host), field_of(name)), host) for host in hosts)
            if len(camps) > 1:
                sides = "; ".join(f"{_shown(value)} on {some(names, 5)}" for value, names in camps.items())
                raise Refused(f"{name} holds for a whole {scope}, but it is {sides}. Give them all the same value.")

    def selects(self, check: str) -> bool:
        return check not in self.skip and (not self.only or check in self.only)

    def allows(self, check: str) -> bool:
        return check in self.allow or "all" in self.allow


def field_of(variable: str) -> str:
    return "source" if variable == "podnet_from" else variable.removeprefix("podnet_")


def _together(each: Sequence[Options]) -> Options:
    first = each[0]
    named = dict.fromkeys(check for own in each for check in (*own.only, *own.allow))
    limited = all(own.only for own in each)
    return replace(
        first,
        only=tuple(check for check in named if limited and any(check in own.only for own in each)),
        skip=tuple(check for check in first.skip if all(check in own.skip for own in each)),
        waivers=tuple(waiver for waiver in first.waivers if all(waiver in own.waivers for own in each)),
        allow=tuple(
            check
            for check in named
            if all(own.allows(check) for own in each) and any(check in own.allow for own in each)
        ),
        reboot=all(own.reboot for own in each),
        docker=first.docker if all(own.docker == first.docker for own in each) else "keep",
        iptables_backend=first.iptables_backend if len({own.iptables_backend for own in each}) == 1 else "auto",
    )


def _shown(value: object) -> str:
    text = ",".join(map(str, value)) if isinstance(value, tuple) else "" if value is None else str(value)
    return f"'{text}'" if text else "not set"


_PREPARING = ("kubelet_nameservers", "prepare_for", "pod_ranges", "node_ranges")
_PATHS = ("report_dir", "plan", "snapshots", "baseline", "metrics_file")
_KEYS = {
    "host": ("only", "skip", "waivers", "iptables_backend", "docker", "allow", "reboot", "try_firewall", *_PREPARING),
    "cluster": ("probe_names", "upstream_dns", "dns_zones", "serial", "connections"),
    "run": ("fail_on", "probe", "probe_seconds", "read_seconds", "run", "from", "to", *_PATHS),
}
SCOPES = {"podnet_" + key: scope for scope, keys in _KEYS.items() for key in keys}
VARIABLES = tuple(SCOPES)
# These name files on the controller, so a plan or a snapshot never carries them to another run.
PATH_VARIABLES = tuple("podnet_" + key for key in _PATHS)
_CHOICES = {
    "fail_on": ("error", "warning", "never"),
    "iptables_backend": ("auto", "nft", "legacy"),
    "docker": ("auto", "remove", "keep", "absent"),
    "prepare_for": ("k3s", "rke2", "kubeadm", "kubespray"),
}
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def split_server(text: str) -> tuple[str, int] | None:
    """An address with an optional port: 192.0.2.1, 192.0.2.1:5353, 2001:db8::1 or [2001:db8::1]:5353."""
    match = re.fullmatch(r"\[(.+)\]:([0-9]{1,5})|([^:]+):([0-9]{1,5})", text)
    host, port = (match[1] or match[3], int(match[2] or match[4])) if match else (text, 53)
    address = resolv.address_of(host)
    return (str(address), port) if address and "%" not in host and 0 < port < 65536 else None


def join_server(address: str, port: int) -> str:
    return address if port == 53 else f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def _choice(name: str, value: object, valid: Collection[str]) -> str:
    if str(value) not in valid:
        nearest = difflib.get_close_matches(str(value).lower(), valid, 1, 0)[0]
        raise Refused(f"{name}: '{value}' is not valid. The nearest valid value is '{nearest}'.")
    return str(value)


def _items(name: str, value: object) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        raise Refused(f"{name} must be a list or a comma-separated string, not a mapping.")
    # A list in brackets, as -e leaves it; but not [2001:db8::1]:53 or workers[0].
    items = value if isinstance(value, list | tuple) else re.sub(r"(?s)\A\[(.*)\]\Z", r"\1", str(value)).split(",")
    return tuple(text for item in items if (text := str(item).strip().strip("\"'")))


def _matching(name: str, items: Sequence[str], pattern: str, expected: str) -> None:
    for item in items:
        if not re.fullmatch(pattern, item, re.A):
            raise Refused(f"{name}: '{item}' is not {expected}.")


def _upstream(name: str, text: str) -> str:
    server = split_server(text)
    if server is None:
        raise Refused(f"{name}: '{text}' is not an IP address, with or without a port.")
    if resolv.is_loopback(server[0]):
        raise Refused(f"{name}: inside its pod, {text} is CoreDNS itself. Name a resolver that pods can reach.")
    return join_server(*server)


def _upstreams(name: str, value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_upstream(name, item) for item in _items(name, value)))


def _nameservers(name: str, value: object) -> tuple[str, ...]:
    servers = _upstreams(name, value)
    if len(servers) > resolv.SERVER_LIMIT or not all(map(resolv.address_of, servers)):
        raise Refused(f"{name} takes at most three IP addresses, without ports.")
    return servers


def _zones(name: str, value: object) -> tuple[tuple[str, tuple[str, ...]], ...]:
    if not isinstance(value, Mapping):
        raise Refused(f'{name} must be a mapping, such as {{"corp.example": ["192.0.2.53"]}}. With -e, pass JSON.')
    zones: dict[str, tuple[str, ...]] = {}
    for written, servers in value.items():
        zone = str(written).lower().removesuffix(".")
        if not zone:
            raise Refused(f"{name}: the root zone's servers go in podnet_upstream_dns.")
        _matching(name, [zone], r"(?=.{1,230}$)([\w-]{1,63}\.)*[\w-]{1,63}", "a zone such as corp.example")
        if zone in zones:
            raise Refused(f"{name}: {zone} is listed twice.")
        if servers in (None, ""):
            raise Refused(f"{name}: {zone} has no servers. To stop forwarding it, give it [].")
        zones[zone] = _upstreams(name, servers)
    return tuple(sorted(zones.items()))


def _range(name: str, text: str) -> str:
    try:
        network = ipaddress.ip_network(text)
    except ValueError:
        raise Refused(f"{name}: '{text}' is not a range such as 10.42.0.0/16.") from None
    if not network.prefixlen:
        raise Refused(f"{name}: {text} is every address. Name the cluster's own range.")
    return str(network)


def _waiver(name: str, value: object, checks: Collection[str]) -> Waiver:
    if not isinstance(value, Mapping) or not value.get("check") or not value.get("reason"):
        reason = f"{name}: each waiver needs `check` and `reason`, and may have `hosts`, `expires` and `severity`."
        raise Refused(reason)
    for key in value:
        _choice(name, key, ("check", "hosts", "reason", "expires", "severity"))
    expires = str(value.get("expires") or "")[:10]
    try:
        expires = expires and datetime.date.fromisoformat(expires).isoformat()
    except ValueError:
        raise Refused(f"{name}: expires '{expires}' is not a date such as 2030-01-31.") from None
    hosts = _items(name, value.get("hosts") or ())
    hosts = () if hosts in (("all",), ("*",)) else hosts
    severity = _choice(name, value.get("severity") or Waiver.severity, SEVERITIES)
    return Waiver(_choice(name, value["check"], checks), hosts, str(value["reason"]), expires, severity)


def _convert(name: str, value: Any, checks: Collection[str]) -> object:
    key = name.removeprefix("podnet_")
    if key in _CHOICES:
        return _choice(name, value, _CHOICES[key])
    if key in ("probe", "reboot"):
        return _TRUTH[_choice(name, str(value).lower(), _TRUTH)]
    if key in ("only", "skip", "allow"):
        valid = [*checks, "all"] if key == "allow" else checks
        return tuple(_choice(name, item, valid) for item in _items(name, value))
    if key == "waivers":
        return tuple(_waiver(name, item, checks) for item in (value if isinstance(value, list | tuple) else [value]))
    if key == "connections":
        listed = value if isinstance(value, list | tuple) else [value]
        return tuple(dict.fromkeys(Connection.parse(name, item) for item in listed))
    if key == "try_firewall" and not isinstance(value, str):
        return FirewallFile.parse(value)
    if key == "from":
        check_source(name, str(value))
    if key == "to":
        parse_target(name, str(value))
    if key == "upstream_dns":
        return _upstreams(name, value)
    if key == "dns_zones":
        return _zones(name, value)
    if key == "kubelet_nameservers":
        return _nameservers(name, value)
    if key in ("pod_ranges", "node_ranges"):
        return tuple(_range(name, item) for item in _items(name, value))
    if key == "probe_names":
        _matching(name, _items(name, value), r"(?=.{1,253}$)([\w-]{1,63}\.)*[\w-]{1,63}\.?", "a DNS name")
        return _items(name, value)
    if key == "serial":
        _matching(name, _items(name, value), r"[1-9]\d*%?", "a batch size such as 2 or 25%")
        return _items(name, value) or Options.serial
    if key == "probe_seconds":
        _matching(name, [str(value)], r"\d{1,3}|[12]\d{3}|3[0-5]\d\d|3600", "a whole number of seconds from 0 to 3600")
        return int(value)
    if key == "read_seconds":
        _matching(name, [str(value)], r"[5-9]|[1-9]\d|[1-5]\d\d|600", "a whole number of seconds from 5 to 600")
        return int(value)
    if key == "run":
        _matching(name, [str(value)], r"\d{8}T\d{6}Z-[0-9a-f]{4}", "a run id such as 20300131T101500Z-3f9a")
    return str(value)


def _parse(variables: Mapping[str, Any], checks: Collection[str]) -> Options:
    given = [name for name in VARIABLES if variables.get(name) not in (None, "")]
    converted: dict[str, Any] = {field_of(name): _convert(name, variables[name], checks) for name in given}
    return Options(**converted)


def parse(
    variables: Mapping[str, Any], checks: Collection[str], by_host: Mapping[str, Mapping[str, Any]] | None = None
) -> Options:
    """`by_host` lists every host, with the values that it has on top of `variables`."""
    shared = _parse(variables, checks)
    each = {}
    for host, own in (by_host or {}).items():
        try:
            each[host] = _parse({**variables, **own}, checks) if own else shared
        except Refused as error:
            raise Refused(f"{host}: {error}") from None
    return replace(shared, by_host=each).among(each)
