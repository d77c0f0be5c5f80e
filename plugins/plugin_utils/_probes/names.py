"""Follow a name through a pod's search list, the way a C library does."""

from dataclasses import dataclass, replace

from .._core import Outcome, Probe, ProbeKind, grouped
from .._model import Cluster, Node
from .._parse import dns_messages, resolv


def search_order(name: str, resolver: resolv.Resolver) -> list[str]:
    """The names that a C library tries, in its order, less any that no query can hold."""
    suffixed = [f"{name}.{suffix}." for suffix in resolver.search if suffix != "."]
    if name.endswith("."):
        tried = [name]
    elif name.count(".") >= resolver.ndots:
        tried = [name + ".", *suffixed]
    else:
        tried = [*suffixed, name + "."]
    return list(filter(dns_messages.is_name, tried))


@dataclass(frozen=True)
class Lookup:
    """`direct` asked for the name itself; `before` asked with each suffix that is tried ahead of it."""

    name: str
    before: list[Probe]
    direct: Probe
    after: list[Probe]

    @property
    def deciding(self) -> Probe:
        """The query whose outcome the application sees. glibc goes on after an empty answer, but not after silence."""
        queries = (*self.before, self.direct, *self.after)
        stops = (p for p in queries if p.answer is None or p.answer.records or p.answer.code == "REFUSED")
        return next(stops, self.direct)

    @property
    def is_hijacked(self) -> bool:
        """A suffix gives another answer than the name itself has."""
        first, direct = self.deciding.answer, self.direct.answer
        if not (first and first.records and direct and direct.records):
            return False
        return self.deciding in self.before and set(first.records).isdisjoint(direct.records)

    @property
    def resolves(self) -> bool:
        return bool(self.deciding.answer and self.deciding.answer.records) and not self.is_hijacked

    def as_probe(self) -> Probe:
        tries = self.deciding.tries
        if self.resolves:
            tries = [{"outcome": Outcome.ANSWERED}]
        elif self.is_hijacked:
            tries = [{"outcome": "answered by a search suffix"}]
        elif answer := self.deciding.answer:
            tries = [{"outcome": answer.code.replace("NOERROR", "no address")}]
        return replace(self.deciding, kind=ProbeKind.DNS_NAME, question=self.name, tries=tries)


def lookup_of(name: str, probes: list[Probe]) -> Lookup | None:
    """None if no probe asked for the name itself."""
    index = next((i for i, probe in enumerate(probes) if probe.question == name.rstrip(".") + "."), None)
    return None if index is None else Lookup(name, probes[:index], probes[index], probes[index + 1 :])


def lookups(node: Node, cluster: Cluster) -> dict[str, Lookup]:
    by_name = grouped((probe.target, probe) for probe in cluster.probes_from(node, ProbeKind.DNS_CANDIDATE))
    return {name: lookup for name, probes in by_name.items() if (lookup := lookup_of(name, probes))}
