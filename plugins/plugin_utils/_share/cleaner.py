"""Where a snapshot holds names, and the same snapshot with stand-ins."""

import hashlib
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...module_utils._collect.kubelet_clients import digest
from .._core import ProbeKind
from . import messages
from .addresses import Addresses
from .names import Names

# The keys that lead to a text.
Place = tuple[str, ...]
_KEY = "<key>"
# All that is under one of these keys is a name. The first kind that a word is seen in names its stand-in.
_FIELDS = {
    "host": ("host", "hostname", "node_name", "controller"),
    "user": ("user",),
    "ns": ("namespace", "namespaces"),
    "name": (
        *("name", "node", "pod", "containers", "labels", "system_labels", "selector", "spec", "roles", "map", "image"),
        *("runtime_class", "question", "server", "podnet_probe_names", "connections", "podnet_connections"),
        *("podnet_from", "podnet_to", "podnet_dns_zones"),
    ),
}
_TECHNICAL = {"processes", "info", "annotations"}
_IN_TEXT = (
    ("domain", re.compile(r"^[ \t]*(?:search[ \t]|domain[ \t]|Domains[ \t]*=)(.*)", re.M)),
    ("user", re.compile(r"/(?:home|Users)/([^/\s]+)")),
    ("name", re.compile(r"/var/log/pods/([^/\s]+)_")),
    ("host", re.compile(r"(?:://|hostname-override[= ]|node-name[=: ]+)([\w.-]+)")),
)
_DOTTED = re.compile(r"(?<![\w-])(?:[\w-]{1,63}\.){1,20}([a-z]{2,63})(?![\w-]|\.\w)", re.I)
_FILE_SUFFIX = re.compile(
    r"conf(list|ig)?|ya?ml|json|toml|xml|txt|env|log|nft|rules|kubeconfig|service|socket|timer|target|mount|path|slice"
    r"|scope|network|netdev|link|nmconnection|crt|key|pem|sock|bak|old|go|cfg|forwarding"
)
_ABSENT_NAME = re.compile(r"podnet-[0-9a-f]{8}")
_FREE_TEXT = re.compile(
    r'((?:\bcomment|log-prefix|log prefix|"ifalias":|"alias":) ?)(?!--comment)'
    r'(?:"((?:\\.|[^"\\\n])*)"|(?<=[tx] )([^\s"]+))'
)
_CLUSTERS_OWN = re.compile(r"kube|flannel|cali|cni|cilium|weave|docker|podnet-doctor", re.I)
# kube-proxy makes these from a Service's name, so a guess at the name could be tested against them.
_HASHED = re.compile(
    r"(\bKUBE-(?:SVC|SVL|SEP|EXT|FW|XLB)-|\b(?:service|endpoint|external|firewall)-)([A-Z2-7]{8,16})\b"
)


def _texts(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, place)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield (*place, _KEY), key
            yield from _texts(item, (*place, key))


def _mapped(value: Any, change: Callable[[Place, str], str], place: Place = ()) -> Any:
    if isinstance(value, str):
        return change(place, value)
    if isinstance(value, list):
        return [_mapped(item, change, place) for item in value]
    if isinstance(value, dict):
        return {change((*place, _KEY), key): _mapped(item, change, (*place, key)) for key, item in value.items()}
    return value


def _is_message(place: Place) -> bool:
    return place[-1] in ("messages", "reply")


def _is_version(place: Place) -> bool:
    """Some look like an address."""
    return place[-1] in ("kernel", "kernels") or place[:2] == ("sections", "versions")


def _has_rules(place: Place) -> bool:
    return any(re.search("commands|tables|ufw|firewall", key) for key in place)


def _readable(record: Any) -> Iterator[tuple[Place, str]]:
    for place, text in _texts(record):
        if not _is_version(place):
            yield place, messages.as_text(text) if _is_message(place) else text


def _searched_names(records: Sequence[Any]) -> dict[str, str]:
    """For each question that a search list gave rise to, the name that was looked up."""
    return {
        probe.get("question", ""): probe.get("target", "")
        for record in records
        for probe in record.get("probes", ())
        if probe["kind"] == ProbeKind.DNS_CANDIDATE
    }


def _by_the_cluster(match: re.Match[str]) -> bool:
    """A comment that the checks may read. Anything else is a person's note."""
    start = match.string.rfind("\n", 0, match.start()) + 1
    return "alias" not in match[1] and bool(_CLUSTERS_OWN.search(match.string[start : match.end()]))


class Cleaner:
    def __init__(self, records: Sequence[Any]) -> None:
        self._names, self._addresses = Names(), Addresses()
        self._salt = secrets.token_bytes(16)
        self._node_names: dict[str, str] = {}
        self._cleaned: dict[str, str] = {}
        texts = list(dict.fromkeys(pair for record in records for pair in _readable(record)))
        for text in dict.fromkeys(text for _, text in texts):
            self._addresses.learn(text)
            self._names.see(text)
        # A name with a search suffix is two names. A stand-in that spanned both would hide which was looked up.
        searched = _searched_names(records)
        for kind, keys in _FIELDS.items():
            for place, text in texts:
                if _TECHNICAL.isdisjoint(place) and any(key in place for key in keys):
                    self._names.learn(self._without_addresses(searched.get(text, text)), kind)
        for place, text in texts:
            self._learn_from(place, text)
        self._addresses.settle()

    def _without_addresses(self, text: str) -> str:
        return _ABSENT_NAME.sub(" ", self._addresses.between(text, str, lambda found: " "))

    def _learn_from(self, place: Place, text: str) -> None:
        if "/proc/net/ip_vs" in place:
            self._addresses.learn_ipvs(text)
        if place[-2:] == ("addresses", "address"):
            self._node_names[digest(text)] = text
            self._names.learn(self._without_addresses(text), "host")
        for match in _FREE_TEXT.finditer(text) if _has_rules(place) else ():
            if _by_the_cluster(match) and "podnet-doctor" not in match[0]:
                self._names.learn_words(self._without_addresses(match[2] or match[3] or ""), "name")
        if "config_maps" in place or place[-1] == "corefile":
            for zones in re.findall(r"^([^\s#].*)\{", text, re.M):
                self._names.learn(self._without_addresses(zones), "domain")
        text = self._without_addresses(text)
        for kind, pattern in _IN_TEXT:
            for name in pattern.findall(text):
                self._names.learn(name.replace("_", " "), kind)
        for match in _DOTTED.finditer(text) if "sysctls" not in place else ():
            if not (_FILE_SUFFIX.fullmatch(match[1]) or match[0].startswith(("net.", "kernel.", "vm.", "fs."))):
                self._names.learn_words(match[0], "domain")
        if place[0] == "absent":
            self._names.learn_words(" ".join(re.findall(r"[\w.-]+@[\w.-]*|\S+(?= true$)", text)), "name")

    def clean_text(self, text: str) -> str:
        if text not in self._cleaned:
            self._cleaned[text] = self._addresses.between(text, self._names.clean, self._addresses.stand_in)
        return self._cleaned[text]

    def _note(self, match: re.Match[str]) -> str:
        return (
            match[0]
            if _by_the_cluster(match)
            else f'{match[1]}"{self._names.issue(match[2] or match[3] or "", "note")}"'
        )

    def _hash(self, text: str) -> str:
        return hashlib.sha256(self._salt + text.encode("utf-8", "replace")).hexdigest()[: len(text)]

    def _clean(self, place: Place, text: str) -> str:
        if _is_version(place):
            return self._names.clean(text)
        if _is_message(place):
            return messages.rewritten(text, self.clean_text)
        if "kubelet_clients" in place and place[-1] == "hosts":
            # Digests of the names in a hosts file, which a guess could be tested against.
            return digest(self.clean_text(self._node_names[text])) if text in self._node_names else self._hash(text)
        if place[-1] == "authority":
            return self._hash(text)
        if place[-2:] == ("podnet_waivers", "reason"):
            return self._names.issue(text, "note")
        if _has_rules(place):
            text = _HASHED.sub(lambda match: match[1] + self._hash(match[2]).upper(), _FREE_TEXT.sub(self._note, text))
        return self.clean_text(text)

    def clean(self, record: Any) -> Any:
        return _mapped(record, self._clean)

    def left_in_text(self, text: str) -> set[str]:
        names = self._names.left_in(self._addresses.between(text, str, lambda found: " "))
        return names | set(map(str, self._addresses.left_in(text)))

    def left_in(self, record: Any) -> set[str]:
        """The originals that a snapshot holds, also in its DNS messages."""
        return self.left_in_text("\n".join({text for _, text in _readable(record)}))

    @property
    def key(self) -> dict[str, str]:
        """Each stand-in's original."""
        return self._names.key | self._addresses.key
