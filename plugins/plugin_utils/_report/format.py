"""report.json. meta/report.schema.json says what each field means, and a test holds the two together."""

from typing import TypedDict

from ...module_utils._orders import Diff
from .._core.findings import EffectRecord
from .._plan.format import Outcome


class Change(TypedDict):
    host: str
    summary: str
    permanent: bool
    diff: Diff | None


class Fix(TypedDict):
    kind: str
    summary: str
    instructions: list[str]
    note: str
    needs_reboot: bool
    side_effects: list[EffectRecord] | None
    changes: list[Change]


class Evidence(TypedDict):
    source: str
    text: str


class Waiver(TypedDict):
    reason: str
    expires: str | None


class Finding(TypedDict, total=False):
    id: str
    check: str
    severity: str
    host: str | None
    cluster: str | None
    waived: bool
    waiver: Waiver
    summary: str
    evidence: list[Evidence]
    confirm: str
    docs: str
    fix: Fix


class Cluster(TypedDict):
    cni: str
    proxy_mode: str


class Host(TypedDict, total=False):
    status: str
    installer: str | None
    cluster: str | None
    node: str | None
    os: str
    kernel: str
    machine: str
    model: str | None
    iptables: str | None
    resolv_conf: str | None
    reason: str
    next: str


class Hop(TypedDict, total=False):
    host: str
    direction: str
    text: str
    stops: bool


# A class cannot have a field named `from`.
_Ends = TypedDict("_Ends", {"from": str, "to": str, "result": str, "cause": str | None}, total=False)


class Way(_Ends):
    hops: list[Hop]


class Connection(_Ends):
    expect: str
    tried: bool
    ways: list[Way]


class Probe(_Ends, total=False):
    kind: str
    reason: str
    pod: str | None
    sent: int
    lost: int
    ms: int
    peer: str
    replica: str
    name: str
    outcomes: dict[str, int]
    hops: list[Hop]


class Need(TypedDict):
    kind: str
    host: str
    state: str
    reason: str | None
    cause: str | None
    suspects: list[str]
    excused: bool


class NotChecked(TypedDict):
    check: str | None
    host: str | None
    cluster: str | None
    reason: str
    left_out: bool


class Difference(TypedDict):
    subject: str
    kind: str
    lines: list[str]
    hosts: list[str]
    cited_by: list[str]


class NotCompared(TypedDict):
    host: str
    reason: str


class Baseline(TypedDict):
    run: str | None
    status: str
    new_findings: list[str]
    gone_findings: list[str]
    newly_failing: int
    changes: list[Difference]
    not_compared: list[NotCompared]


class Audit(TypedDict):
    """What the report of a repair also keeps of the audit that led to it."""

    status: str
    findings: list[Finding]
    needs: list[Need]
    probes: list[Probe]


class Report(Audit, total=False):
    schema: int
    run: str
    mode: str
    fail_on: str
    checks: list[str]
    checks_left_out: list[str]
    clusters: dict[str, Cluster]
    hosts: dict[str, Host]
    explanations: dict[str, dict[str, list[str]]]
    connections: list[Connection]
    repairs: list[Outcome]
    not_checked: list[NotChecked]
    shared: bool
    audit_run: str
    stopped: list[str]
    before: Audit
    baseline: Baseline
