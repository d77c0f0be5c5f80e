"""What the jobs of `look` are given, and what they return that is not a part of a snapshot."""

from __future__ import annotations

from typing import TypedDict

from ._format import ProbeRecord, Resent, Try


class Files(TypedDict, total=False):
    root: str
    corefiles: list[str]
    resolvers: list[str]


class Collect(TypedDict, total=False):
    disarm: bool
    quorum: bool
    files: Files
    seconds: int


class Aim(TypedDict, total=False):
    probes: list[ProbeRecord]
    seconds: int
    kubelets: list[str]  # the nodes whose kubelet is asked for its settings
    kubeconfig: str


class Probed(TypedDict):
    tries: list[list[Try]]
    kubelets: dict[str, dict[str, object]]


class Namespace(TypedDict, total=False):
    """Empty for the host's."""

    pid: int | None
    netns: str


class Path(Namespace):
    probe: int
    protocol: str
    address: str
    port: int
    question: str
    tags: list[int]


class Watch(TypedDict, total=False):
    step: str
    key: int
    seconds: int
    places: dict[str, Namespace]
    has_nftables: bool
    paths: list[Path]
    before: dict[str, dict[str, int]]  # what `watch` returned
    tries: list[Resent]  # what `resend` returned
