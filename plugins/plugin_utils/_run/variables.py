"""Read the podnet_* variables of each host, as Ansible sees them for that host."""

import difflib
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .._checks import CHECKS
from .._core import Refused, options
from . import firewall_file
from .records import Values
from .targets import Inventory

_KNOWN = (*options.VARIABLES, "podnet_hosts")
# A run's statistics, which AWX hands to the later jobs of a workflow as variables.
_RESULTS = ("podnet_status", "podnet_counts", "podnet_findings")
_LONG_NAME = 15


class View(NamedTuple):
    """All of one host's variables, and how to evaluate one of them."""

    variables: Mapping[str, Any]
    template: Callable[[Any], Any]


def _slips(typed: str, known: str) -> int:
    """How many characters are wrong, missing, extra or swapped."""
    matched = sum(block.size for block in difflib.SequenceMatcher(None, typed, known).get_matching_blocks())
    return max(len(typed), len(known)) - matched


class Reader:
    """Says each thing once, however many hosts it is true of."""

    def __init__(self, groups: Mapping[str, Any], warn: Callable[[str], None]) -> None:
        self._groups = groups
        self._inventory = Inventory(groups)
        self._warn = warn
        self._seen = {*_KNOWN, *_RESULTS}
        self._waived_hosts: dict[tuple[str, ...], set[str]] = {}

    def add_hosts(self, hosts: Iterable[str]) -> None:
        """Hosts that only saved snapshots name."""
        self._groups = {**self._groups, "all": list(dict.fromkeys((*self._groups["all"], *hosts)))}
        self._inventory = Inventory(self._groups)
        self._waived_hosts.clear()

    def values(self, view: View) -> Values:
        self._judge_names(view.variables)
        found = {}
        for name in (name for name in options.VARIABLES if name in view.variables):
            try:
                # Through JSON, so that nothing is left to be evaluated later.
                found[name] = json.loads(json.dumps(view.template(view.variables[name]), default=str))
            except Exception as error:
                raise Refused(f"{name} cannot be evaluated: {error}") from None
        return found

    def of_host(self, host: str, values: Values) -> Values:
        """With only the waivers that are for this host, by name: a plan or a snapshot has no inventory to ask.

        Likewise with the lines of podnet_try_firewall in place of its path.
        """
        if isinstance(path := values.get("podnet_try_firewall"), str) and path:
            values = {**values, "podnet_try_firewall": firewall_file.read(path)}
        given = values.get("podnet_waivers")
        if not given:
            return values
        kept = []
        for written in given if isinstance(given, list) else [given]:
            [waiver] = options.parse({"podnet_waivers": written}, CHECKS).waivers
            if not waiver.hosts:
                kept.append(written)
            elif host in self._hosts_of(waiver):
                kept.append({**written, "hosts": [host]})
        return {**values, "podnet_waivers": kept}

    def _hosts_of(self, waiver: options.Waiver) -> set[str]:
        if waiver.hosts not in self._waived_hosts:
            for term in self._inventory.idle_terms(waiver.hosts):
                self._warn(f"podnet_waivers: '{term}', in the waiver of {waiver.check}, matches no host or group.")
            self._waived_hosts[waiver.hosts] = set(self._inventory.matching(waiver.hosts))
        return self._waived_hosts[waiver.hosts]

    def _judge_names(self, names: Iterable[object]) -> None:
        for name in sorted(set(map(str, names)) - self._seen):
            self._seen.add(name)
            for known in difflib.get_close_matches(name.lower(), _KNOWN, cutoff=0.8):
                if _slips(name.lower(), known) <= (2 if len(known) >= _LONG_NAME else 1):
                    raise Refused(f"{name} is not a variable of podnet.doctor. Did you mean {known}?")
            if name.startswith("podnet_"):
                self._warn(f"{name} is not a variable of podnet.doctor, and has no effect on it.")
