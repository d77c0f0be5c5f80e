"""The connections that the user lists, each as calls from one sender: their lookups and their probes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._objects import Port
from .._core import Probe, ProbeKind
from .._core.connections import Connection
from .._model import Cluster, Node, once_per_cluster
from .._model.kube_services import Endpoint, KubeService
from .._parse import dns_messages, resolv
from .._tracer import family_of
from . import ends
from .ends import NotFound, Sender
from .names import Lookup, lookup_of, search_order
from .vantages import probe_from

# With so many tries for each endpoint, the load balancer is unlikely to miss one.
_TRIES_PER_ENDPOINT, _MOST_TRIES = 4, 24


@dataclass(frozen=True, eq=False)
class Call:
    connection: Connection
    sender: Sender
    service: KubeService | None
    port: Port | None
    cluster: Cluster

    def _probe(self, kind: ProbeKind, protocol: str, address: str, port: int, **more: object) -> Probe:
        node, pod = self.sender.node, self.sender.pod
        return probe_from(node, pod, kind, protocol, address, port, target=str(self.connection), **more)

    def _sent(self, kind: ProbeKind) -> list[Probe]:
        sent = self.cluster.probes_from(self.sender.node, kind)
        return [probe for probe in sent if probe.target == str(self.connection)]

    def _is_usable(self, address: str) -> bool:
        return bool(self._probe(ProbeKind.CONNECTION, "tcp", address, 0).source)

    @cached_property
    def resolver(self) -> resolv.Resolver | None:
        """None if nothing is to be looked up. A host does not know the cluster's names, so the API stands in."""
        pod = self.sender.pod
        if self.connection.target.is_address or not dns_messages.available():
            return None
        if pod:
            return pod.resolver
        return None if self.service else self.sender.node.resolver("/etc/resolv.conf")

    def questions(self) -> Iterator[Probe]:
        if self.resolver is None:
            return
        is_six = family_of(self.address) == 6 if self.address else not self._is_usable("0.0.0.0")
        kind = "AAAA" if is_six else "A"
        for server in self.resolver.servers[:1]:
            for name in search_order(self.connection.target.name, self.resolver):
                more = {"question": name, "messages": [dns_messages.query(name, kind)]}
                yield self._probe(ProbeKind.CONNECTION_NAME, "udp", server, 53, **more)

    @cached_property
    def lookup(self) -> Lookup | None:
        return lookup_of(self.connection.target.name, self._sent(ProbeKind.CONNECTION_NAME))

    @cached_property
    def answers(self) -> list[str]:
        answer = self.lookup.deciding.answer if self.lookup else None
        return [record for record in (answer.records if answer else ()) if resolv.address_of(record)]

    @cached_property
    def service_addresses(self) -> list[str]:
        if self.service is None:
            return []
        return self.service.addresses or [each.address for each in self.service.endpoints if each.ready]

    @cached_property
    def address(self) -> str | None:
        """None until a name that is no Service's has been looked up."""
        target = self.connection.target
        known = [target.name] if target.is_address else self.service_addresses or self.answers
        return next(filter(self._is_usable, known), known[0] if known else None)

    @cached_property
    def endpoints(self) -> list[Endpoint]:
        """Where the API says that the call should end."""
        if self.service is None or self.address is None:
            return []
        ready = [each for each in self.service.endpoints if each.ready]
        if not self.service.addresses:
            return [each for each in ready if each.address == self.address]
        ready = [each for each in ready if family_of(each.address) == family_of(self.address)]
        if self.address in self.service.addresses and self.service.is_local("internal"):
            return [each for each in ready if each.node_name == self.sender.node.node_name]
        return ready

    @cached_property
    def probe(self) -> Probe | None:
        """The one that was sent, or else the one to send."""
        if sent := self._sent(ProbeKind.CONNECTION):
            return sent[0]
        if self.address is None:
            return None
        target = self.connection.target
        samples = min(_MOST_TRIES, _TRIES_PER_ENDPOINT * len(self.endpoints)) if len(self.endpoints) > 1 else 1
        is_dns = target.port == 53 and dns_messages.available()
        messages = [dns_messages.query("localhost")] if is_dns and target.protocol == "udp" else []
        more = {"samples": samples, "messages": messages}
        return self._probe(ProbeKind.CONNECTION, target.protocol, self.address, target.port, **more)


def _calls(connection: Connection, cluster: Cluster) -> Iterator[Call]:
    for sender in ends.senders(connection.source, cluster):
        service, port = ends.service(connection.target, sender, cluster) or (None, None)
        yield Call(connection, sender, service, port, cluster)


@once_per_cluster
def listed(cluster: Cluster) -> dict[Connection, list[Call] | NotFound]:
    found: dict[Connection, list[Call] | NotFound] = {}
    for connection in cluster.options.connections:
        try:
            found[connection] = list(_calls(connection, cluster))
        except NotFound as error:
            found[connection] = error
    return found


def from_node(node: Node, cluster: Cluster) -> list[Call]:
    groups = (group for group in listed(cluster).values() if isinstance(group, list))
    return [call for group in groups for call in group if call.sender.node is node]


def unsent(node: Node, cluster: Cluster) -> list[Probe]:
    """Those whose address is known by now."""
    probes = (call.probe for call in from_node(node, cluster))
    return [probe for probe in probes if probe and probe.source and not probe.tries]


def await_lookups(cluster: Cluster) -> bool:
    groups = (group for group in listed(cluster).values() if isinstance(group, list))
    return any(call.address is None and call.resolver for group in groups for call in group)
