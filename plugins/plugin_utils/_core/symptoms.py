"""What can lie behind a failure. A finding lists those that it has proof of, and a failure those on its own path."""

from dataclasses import dataclass

from .._tracer import DropKind


@dataclass(frozen=True)
class Symptom:
    pass


@dataclass(frozen=True)
class Obstacle(Symptom):
    """What the tracer found in the way. `place` tells one rule or policy from another."""

    kind: DropKind
    host: str
    place: tuple[object, ...] = ()


@dataclass(frozen=True)
class ProbeLost(Symptom):
    key: tuple[str, ...]


@dataclass(frozen=True)
class Between(Symptom):
    """Pod traffic of one IP version does not cross between two nodes, given in order of name."""

    nodes: tuple[str, str]
    family: int


@dataclass(frozen=True)
class UpstreamDead(Symptom):
    address: str
    port: int


class OutsideNames(Symptom):
    """Cluster DNS has nowhere to ask for names that are not the cluster's."""


class DnsAbsent(Symptom):
    """The DNS Service leads to no server."""


@dataclass(frozen=True)
class DnsPodDown(Symptom):
    uid: str


@dataclass(frozen=True)
class ServiceAstray(Symptom):
    """A Service's selector, ports or endpoints miss its pods. `name` is namespace/name."""

    name: str


@dataclass(frozen=True)
class AddressShared(Symptom):
    address: str


class CorefileRejected(Symptom):
    pass


@dataclass(frozen=True)
class ConnectionWrong(Symptom):
    """A listed connection, as tried from one node."""

    name: str
    host: str


@dataclass(frozen=True)
class OnHost(Symptom):
    host: str


class NodeDown(OnHost):
    """kubelet does not run, or is not heard by the API server. Pods that are already there keep their network."""


class CutOff(OnHost):
    """The node's pod network is broken as a whole."""


class ServiceRules(OnHost):
    """The node's Service rules are missing, or lead to the wrong pods."""


class DnsAddress(OnHost):
    """Its pods are told to ask an address where no cluster DNS listens."""


class DnsCacheDown(OnHost):
    pass


class SearchList(OnHost):
    pass


class ResolverFile(OnHost):
    """kubelet's file would spoil a new DNS pod."""


class NoSandbox(OnHost):
    """New pods get no network there."""


class NoGateway(OnHost):
    """Its pods cannot find their gateway."""


class WrongDomain(OnHost):
    """Its pods look under a domain that cluster DNS does not serve."""


class Offload(OnHost):
    pass


class NodeNames(OnHost):
    """What calls kubelets from this host cannot resolve their names."""
