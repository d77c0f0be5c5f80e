"""The variables with which kubespray, later in the same run, writes the Corefile as it is declared."""

from collections.abc import Callable, Mapping
from typing import Any

from .._core import Options, Refused
from .._corefile.zones import zone_of
from .._parse.resolv import address_of

_ZONE_LISTS = ("coredns_external_zones", "nodelocaldns_external_zones")


def _with_zones(entries: list[dict[str, Any]], zones: Mapping[str, tuple[str, ...]]) -> list[dict[str, Any]]:
    """The inventory's own entries keep their other zones and their settings."""
    found, placed = [], set()
    for entry in entries:
        if others := [name for name in entry["zones"] if zone_of(name) not in zones]:
            found.append({**entry, "zones": others})
        for name in (name for name in entry["zones"] if zones.get(zone_of(name))):
            found.append({**entry, "zones": [name], "nameservers": list(zones[zone_of(name)])})
            placed.add(zone_of(name))
    return found + [
        {"zones": [zone], "nameservers": list(to)} for zone, to in zones.items() if to and zone not in placed
    ]


def for_kubespray(options: Options, read: Callable[[str], Any]) -> dict[str, object]:
    found: dict[str, object] = {}
    for name in _ZONE_LISTS if options.dns_zones else ():
        try:
            found[name] = _with_zones(read(name) or [], dict(options.dns_zones or ()))
        except (LookupError, TypeError):
            raise Refused(f"{name} must be a list of entries with `zones` and `nameservers`.") from None
    # kubespray gives these to the host's own resolver too, which takes no port.
    if options.upstream_dns and not read("upstream_dns_servers") and all(map(address_of, options.upstream_dns)):
        found["upstream_dns_servers"] = list(options.upstream_dns)
    return found
