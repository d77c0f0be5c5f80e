"""The snapshot, as the collector writes it and the controller reads it.

A snapshot of an earlier revision lacks the keys that were added since, so the controller reads those with `get`.
"""

from __future__ import annotations

from typing import TypedDict

from ._objects import ApiView

FORMAT = 1
# Rises when facts or probes are added, so that a reader knows what an older snapshot cannot hold.
REVISION = 3


class File(TypedDict, total=False):
    text: str
    guard: str
    changed: float
    real: str
    not_utf8: int
    missing: bool
    error: str


class System(TypedDict):
    hostname: str
    os: str
    kernel: str
    machine: str
    bits: int
    python: str
    root: bool
    boot_id: str
    systemd: bool
    image_based: bool


class _Environment(TypedDict, total=False):
    bundled_first: bool  # of k3s: whether its own iptables precedes the host's in its PATH


class Process(_Environment):
    pid: int
    name: str
    args: list[str]
    started: float
    unit: str
    pod: str


class Places(TypedDict):
    data_dirs: list[str]
    admin_kubeconfigs: list[str]
    node_kubeconfigs: list[str]
    kubelet_roots: list[str]
    skipped_manifests: list[str]
    enabled_units: list[str]


class Modules(TypedDict, total=False):
    loadable: bool
    states: dict[str, str]
    folder: bool


class Pod(TypedDict, total=False):
    uid: str
    namespace: str
    name: str
    containers: list[str]
    pid: int | None
    netns: str
    addresses: list[str]
    mtu: int
    route_mtu: int  # 0 if its default route sets none
    peer_index: str
    listens: list[str]
    listens_on_loopback: list[str]
    gateway: str
    resolv: dict[str, str] | None
    logs: dict[str, str]  # of DNS pods only
    corefile: str | None  # likewise


class DockerFacts(TypedDict, total=False):
    daemon: str
    config: str
    root: str
    containers: int
    volumes: int
    plugins: int
    images: int | None
    swarm: bool
    doubt: str
    other_policy_setters: list[str]
    package: dict[str, str] | None


class MemoryController(TypedDict):
    on: bool
    source: str
    text: str


class Boot(TypedDict):
    folder: str | None
    command_line: str
    uptime: float


class Membership(TypedDict):
    kubeconfig: str
    server: str
    server_in_hosts: bool
    authority: list[list[int]]
    client: list[list[int]]


Denial = TypedDict("Denial", {"program": str, "access": str, "source": str, "target": str, "class": str, "count": int})


class Selinux(TypedDict, total=False):
    denials: list[Denial]
    error: str


class Platform(TypedDict, total=False):
    model: str
    memory_controller: MemoryController | None
    boot: Boot
    has_clock: bool
    kernels: list[str]
    flannel_backend: dict[str, str] | None
    membership: Membership | None
    selinux: Selinux | None
    managers: dict[str, dict[str, str]]
    errors: dict[str, str]


class Nics(TypedDict, total=False):
    drivers: dict[str, str]
    offload: dict[str, bool | None]
    ethtool: str | None


class KubeletClient(TypedDict):
    hosts: list[str] | None
    resolv: str


class FileLine(TypedDict):
    path: str
    number: int
    text: str


class BootFirewall(TypedDict, total=False):
    lines: list[FileLine]
    error: str


class Sighting(TypedDict, total=False):
    tag: int
    answer: bool
    source: str
    source_port: int
    destination: str
    port: int
    ttl: int
    outer: str  # the destination of the tunnel packet around it
    link: str
    leaves: bool
    for_another: bool  # its frame had another link address than the link's own


class Place(TypedDict):
    sightings: list[Sighting]
    risen: dict[str, int]  # drop counters, over the time of the watch
    commands: dict[str, str]


class Resent(TypedDict):
    probe: int
    tag: int
    answered: bool


class Witness(TypedDict, total=False):
    places: dict[str, Place]  # by NAMESPACE/POD, and "" for the host
    tries: list[Resent]


class FlowGroup(TypedDict):
    asked: str
    answerer: str
    count: int
    pinned: list[tuple[str, int]]


class Holder(TypedDict, total=False):
    """The run that has a node's repair lock."""

    run: str
    user: str
    controller: str
    pid: int
    seconds: int
    renewed: float


class Sections(TypedDict, total=False):
    system: System
    processes: list[Process]
    places: Places
    modules: Modules
    iptables_tools: dict[str, str]
    api: ApiView
    docker: DockerFacts | None
    platform: Platform
    conntrack: list[FlowGroup]
    pods: list[Pod]
    nics: Nics
    leases: dict[str, dict[str, list[str]]]
    kubelet_clients: dict[str, KubeletClient]
    versions: dict[str, str]
    sysctls: dict[str, str]
    lock: Holder
    boot_firewall: BootFirewall
    quorum: dict[str, str]


class Try(TypedDict, total=False):
    outcome: str
    ms: int
    reply: str
    said: str
    largest: int
    settings: dict[str, object]


class ProbeRecord(TypedDict, total=False):
    """The controller's `Probe` says what each field means."""

    kind: str
    protocol: str
    address: str
    port: int
    source: str
    pod: str
    pid: int
    netns: str
    target: str
    question: str
    messages: list[str]
    samples: int
    size: int
    expects: list[str]
    doubt: str
    node: str
    tries: list[Try]


class Record(TypedDict, total=False):
    format: int
    revision: int
    time: float
    files: dict[str, File]
    commands: dict[str, dict[str, str]]  # each one's `out` or `error`
    sections: Sections
    errors: dict[str, str]  # why a section is missing
    cuts: dict[str, bool]
    host: str  # from here on, added by the controller
    absent: dict[str, str]  # in place of all that is above
    audit: dict[str, object]
    hints: dict[str, str]
    controller_time: float
    probes: list[ProbeRecord]
    witness: Witness
    kubelet_settings: dict[str, dict[str, object]]
