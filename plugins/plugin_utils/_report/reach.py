"""Who can reach whom: the probes as a table that stays small however large the fleet is."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .._core import NEED_OF, ProbeKind, grouped
from .._core.kinds import PEER_KINDS
from .format import Host, Need, Probe

# By host and need, why nothing proves it.
Reasons = dict[tuple[str, str], str]
# Up to this many, each node has a row and each target a column. Beyond it, what is alike is merged.
SEPARATE = 10
_GROUPS = ("Cluster DNS", "DNS replica", "Pods on", "Outside", "Services", "Node", "Other")
_FIXED_COLUMNS = {
    ProbeKind.API_SERVICE: ("Services", "API"),
    ProbeKind.SERVICE_HOST: ("Services", "API", "from the host"),
    ProbeKind.SERVICE_LOCAL: ("Services", "Local"),
    ProbeKind.SERVICE_REMOTE: ("Services", "Remote"),
    ProbeKind.SERVICE_OWN: ("Services", "Its own"),
    ProbeKind.NODE_PORT: ("Services", "NodePort"),
    ProbeKind.POD_EGRESS: ("Outside", "Way out"),
    ProbeKind.POD_GATEWAY: ("Node", "Gateway"),
    ProbeKind.KUBELET: ("Node", "kubelet", "from the API"),
}
# Why a node sends no probe of a kind, though the need that it bears on is settled.
_NOT_SENT = {
    ProbeKind.DNS_REPLICA: "Each node asks some of the replicas.",
    ProbeKind.DNS_CACHE: "Its pods are not given that address.",
    ProbeKind.UPSTREAM: "No DNS pod on this node forwards there.",
    ProbeKind.SERVICE_LOCAL: "No Service that is sure to answer has another pod on this node.",
    ProbeKind.SERVICE_REMOTE: "No Service that is sure to answer has all its pods on other nodes.",
    ProbeKind.SERVICE_OWN: "No pod on this node is its Service's only endpoint here.",
    ProbeKind.NODE_PORT: "The next node has no NodePort to call.",
    **dict.fromkeys(
        (ProbeKind.PEER_TCP, ProbeKind.PEER_UDP, ProbeKind.PEER_MTU, ProbeKind.BGP),
        "Each node calls a few of the others.",
    ),
    ProbeKind.PEER_LOCAL: "It has no two pods that may call each other.",
}


@dataclass(frozen=True)
class Column:
    group: str
    label: str
    detail: str = ""


@dataclass
class Cell:
    probes: list[Probe] = field(default_factory=list)
    why_empty: str = ""

    @property
    def why(self) -> str:
        """For a cell with no verdict."""
        if self.state == "unknown":
            return str(self.probes[0]["reason"])
        return "" if self.probes else self.why_empty

    @property
    def failed(self) -> list[Probe]:
        return [probe for probe in self.probes if probe["result"] == "failed"]

    @property
    def state(self) -> str:
        """`partial` is for a target that some of the probes, or some of their tries, did reach."""
        results = {probe["result"] for probe in self.probes}
        if "failed" in results:
            return "partial" if any(probe["lost"] < probe["sent"] for probe in self.probes) else "failed"
        return "ok" if "ok" in results else "unknown" if results else "none"

    @property
    def losses(self) -> str:
        lost, sent = sum(probe["lost"] for probe in self.probes), sum(probe["sent"] for probe in self.probes)
        return f", {lost} of {sent} tries lost" if lost else ""

    @property
    def example(self) -> Probe:
        """The failure that has most to show."""
        return max(self.failed, key=lambda probe: any("stops" in hop for hop in probe.get("hops", ())))


@dataclass(frozen=True)
class Row:
    hosts: list[str]
    cells: list[Cell]


@dataclass(frozen=True)
class Table:
    cluster: str
    columns: list[Column]
    rows: list[Row]
    names: dict[str, str]

    @property
    def groups(self) -> dict[str, int]:
        return Counter(column.group for column in self.columns)


def short_names(hosts: Iterable[str]) -> dict[str, str]:
    """Without their domains, where that leaves them distinct. An address stays whole."""
    short = {name: name.partition(".")[0] if name[:1].isalpha() else name for name in hosts}
    return short if len(set(short.values())) == len(short) else {name: name for name in short}


def _column(probe: Probe, names: dict[str, str]) -> Column:
    kind, target = ProbeKind(probe["kind"]), probe["to"].rpartition("/")[0]
    address = target.removesuffix(":53")
    peer = names.get(probe["peer"], probe["peer"]) if "peer" in probe else ""
    if kind in (ProbeKind.DNS_SERVICE, ProbeKind.DNS_CACHE):
        return Column("Cluster DNS", "Service" if kind == ProbeKind.DNS_SERVICE else "Node cache", address)
    if kind == ProbeKind.DNS_REPLICA:
        return Column("DNS replica", f"on {peer}" if peer else "replica", address)
    if kind in PEER_KINDS:
        return Column("Pods on", peer or address)
    if kind in (ProbeKind.UPSTREAM, ProbeKind.DNS_NAME):
        return Column("Outside", "Upstream" if kind == ProbeKind.UPSTREAM else "Name", probe.get("name", address))
    return Column(*_FIXED_COLUMNS.get(kind, ("Other", kind)))


def _columns(placed: Sequence[tuple[Column, Probe]], order: dict[str, int]) -> dict[Column, Column]:
    """Each target's column. A crowded group keeps those that most nodes fail to reach, and merges the rest."""
    failing = Counter(column for column, probe in placed if probe["result"] == "failed")
    rank = {column: order.get(probe.get("peer", ""), 0) for column, probe in placed}
    shown: dict[Column, Column] = {}
    for group in _GROUPS:
        members = [column for column in rank if column.group == group]
        members.sort(key=lambda c: (rank[c] * (group in ("DNS replica", "Pods on")), c.label, c.detail))
        worst = sorted(filter(failing.__contains__, members), key=lambda column: -failing[column])
        kept = set(members if len(members) <= SEPARATE else worst[: SEPARATE // 2])
        rest = [column for column in members if column not in kept]
        shown |= {column: column for column in members if column in kept}
        shown |= dict.fromkeys(rest, Column(group, f"{len(rest)} {'others' if kept else 'in all'}"))
    return shown


def _merged(rows: Iterable[Row], numbers: dict[str, int]) -> list[Row]:
    """Nodes that fail towards the same targets for the same causes share a row. The worst come first."""
    alike: dict[tuple[object, ...], Row] = {}
    for row in rows:
        pattern = tuple(
            (index, cell.state, *sorted({numbers.get(probe["cause"] or "", 0) for probe in cell.failed}))
            for index, cell in enumerate(row.cells)
            if cell.state not in ("ok", "none")
        )
        key = (any(cell.probes for cell in row.cells), *pattern)
        together = alike.setdefault(key, Row([], [Cell() for _ in row.cells]))
        together.hosts.extend(row.hosts)
        for cell, own in zip(together.cells, row.cells, strict=True):
            cell.probes += own.probes
            cell.why_empty = cell.why_empty or own.why_empty
    return sorted(alike.values(), key=lambda row: -sum(bool(cell.failed) for cell in row.cells))


def _table(
    cluster: str, hosts: Sequence[str], probes: Sequence[Probe], numbers: dict[str, int], reasons: Reasons
) -> Table:
    names = short_names(hosts)
    placed = [(_column(probe, names), probe) for probe in probes]
    shown = _columns(placed, {host: index for index, host in enumerate(hosts)})
    places = {column: index for index, column in enumerate(dict.fromkeys(shown.values()))}
    kinds = {shown[column]: ProbeKind(probe["kind"]) for column, probe in placed}

    def empty(host: str, kind: ProbeKind) -> Cell:
        general = _NOT_SENT.get(kind, "It has no pod that could send this.")
        return Cell(why_empty=reasons.get((host, NEED_OF.get(kind, "")), general))

    rows = {host: Row([host], [empty(host, kinds[column]) for column in places]) for host in hosts}
    for column, probe in placed:
        # One host asks the API server to call every kubelet.
        host = probe["peer"] if probe["kind"] == ProbeKind.KUBELET and probe["peer"] in rows else probe["from"]
        rows[host].cells[places[shown[column]]].probes.append(probe)
    listed = list(rows.values()) if len(rows) <= SEPARATE else _merged(rows.values(), numbers)
    return Table(cluster, list(places), listed, names)


def tables(
    hosts: dict[str, Host], probes: Iterable[Probe], numbers: dict[str, int], needs: Iterable[Need]
) -> list[Table]:
    """One for each cluster that was probed. `numbers` gives the cause that each finding is a part of."""
    members = grouped((host["cluster"], name) for name, host in hosts.items())
    # A host that sent probes before a repair may have been lost since, and then has no cluster.
    sent = grouped((hosts[probe["from"]]["cluster"], probe) for probe in probes)
    reasons = {(n["host"], n["kind"]): n["reason"] or "" for n in needs if n["state"] in ("unproved", "not-needed")}
    return [_table(name or "lost since", members[name], rows, numbers, reasons) for name, rows in sent.items()]
