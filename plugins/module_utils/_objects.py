"""Kubernetes objects, as the collector cuts them down for a snapshot. See `_format` for the rest."""

from __future__ import annotations

from typing import TypedDict


class Identity(TypedDict):
    namespace: str
    name: str
    labels: dict[str, str]


class ApiNode(TypedDict):
    name: str
    ready: bool
    why_not_ready: str
    kubelet_port: int
    cordoned: bool
    roles: list[str]
    pod_ranges: list[str]
    addresses: list[dict[str, str]]
    info: dict[str, str]
    annotations: dict[str, str]


class ApiPod(Identity):
    uid: str
    node: str
    host_network: bool
    host_ports: list[int]
    dns_policy: str
    meshed: bool
    runtime_class: str
    since: int
    addresses: list[str]
    ready: bool
    leaving: bool
    phase: str
    drain_loses_data: bool
    restarts: int
    waiting: str


class Port(TypedDict, total=False):
    name: str
    protocol: str
    port: int
    targetPort: int | str
    nodePort: int


class ApiEndpoint(TypedDict):
    address: str
    ready: bool
    node: str
    ports: dict[str, int]


class ApiService(Identity, total=False):
    type: str
    clusterIPs: list[str]
    ports: list[Port] | None
    selector: dict[str, str] | None
    externalTrafficPolicy: str | None
    internalTrafficPolicy: str | None
    endpoints: list[ApiEndpoint]  # only with an administrator's kubeconfig


class Mount(TypedDict):
    path: str
    sub_path: str
    map: str
    items: list[dict[str, str]] | None


class DnsWorkload(Identity):
    kind: str
    image: str
    replicas: int | None
    selector: dict[str, str]
    dns_policy: str
    host_network: bool
    one_per_node: bool
    flags: dict[str, str]
    mounts: list[Mount]


class ConfigMap(TypedDict):
    manager: str
    data: dict[str, dict[str, str]]  # each key's `text` and `guard`


class SetupFailure(TypedDict):
    reason: str
    time: int
    message: str


class Requirement(TypedDict):
    key: str
    operator: str
    values: list[str]


class Selector(TypedDict, total=False):
    matchLabels: dict[str, str]
    matchExpressions: list[Requirement]


IpBlock = TypedDict("IpBlock", {"cidr": str, "except": "list[str]"}, total=False)


class Peer(TypedDict, total=False):
    ipBlock: IpBlock
    namespaceSelector: Selector
    podSelector: Selector


class PolicyPort(TypedDict, total=False):
    protocol: str
    port: int | str
    endPort: int


PolicyRule = TypedDict(
    "PolicyRule", {"from": "list[Peer]", "to": "list[Peer]", "ports": "list[PolicyPort]"}, total=False
)


class PolicySpec(TypedDict, total=False):
    podSelector: Selector
    policyTypes: list[str]
    ingress: list[PolicyRule]
    egress: list[PolicyRule]


class Policy(TypedDict, total=False):
    namespace: str
    name: str
    labels: dict[str, str]
    spec: PolicySpec  # a NetworkPolicy's, whole
    kind: str  # any other policy has this and the fields below
    directions: list[str]
    pods: Selector | str | None  # a text is an expression
    namespaces: Selector | str | None


class ClusterView(TypedDict, total=False):
    nodes: list[ApiNode]
    services: list[ApiService]
    dns_workloads: list[DnsWorkload]
    dns_pods: list[ApiPod]
    config_maps: dict[str, ConfigMap]
    settings: dict[str, str]
    ip_pools: list[str]
    policies: list[Policy]
    system_labels: dict[str, str]
    setup_failures: dict[str, SetupFailure]
    other_policies: list[Policy]
    namespaces: dict[str, dict[str, str]]


class ApiView(TypedDict, total=False):
    server: str  # from here on, as kubelet sees it
    authority: str
    node_name: str
    node: ApiNode | None
    pods: list[ApiPod]
    dns_services: list[ApiService]
    own_error: str
    cluster: ClusterView  # from here on, as an administrator sees it
    kubeconfig: str
    error: str
