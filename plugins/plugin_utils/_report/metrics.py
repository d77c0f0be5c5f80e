"""metrics.prom: a report in Prometheus's text format.

Labels hold no pod names or addresses, which change, so the number of series grows only with the nodes.
"""

import calendar
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from .._core import grouped
from .format import Report
from .needs import STATES
from .text import printable

STATUSES = ("healthy", "at-risk", "incomplete", "broken", "refused", "failed")
Sample = tuple[Mapping[str, str | None], float]


def _label(name: str, value: str | None) -> str:
    escaped = printable(value or "").replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'{name}="{escaped}"'


def _gauge(name: str, meaning: str, samples: Iterable[Sample]) -> Iterator[str]:
    yield f"# HELP {name} {meaning}"
    yield f"# TYPE {name} gauge"
    for labels, value in samples:
        listed = ",".join(_label(*pair) for pair in labels.items())
        yield f"{name}{{{listed}}} {value}" if listed else f"{name} {value}"


def _run(report: Report) -> Iterator[str]:
    statuses = [({"status": status}, int(status == report["status"])) for status in STATUSES]
    yield from _gauge("podnet_status", "1 for the status of the last run, and 0 for the others.", statuses)
    try:
        began = calendar.timegm(time.strptime((report.get("audit_run") or report["run"])[:15], "%Y%m%dT%H%M%S"))
    except ValueError:  # a snapshot may carry any text as its run
        began = 0
    yield from _gauge("podnet_run_timestamp_seconds", "When the run that read the nodes began.", [({}, began)])
    audited = [({"host": name}, int(host["status"] == "audited")) for name, host in report["hosts"].items()]
    yield from _gauge("podnet_host_audited", "1 if the host was read, and 0 if not.", audited)


def _needs(report: Report) -> Iterator[str]:
    # A node may have several needs of one kind, and the worst speaks for them.
    states = grouped(((need["host"], need["kind"]), need["state"]) for need in report["needs"])
    samples = [
        ({"host": host, "kind": kind, "state": state}, int(state == min(found, key=STATES.index)))
        for (host, kind), found in states.items()
        for state in STATES
    ]
    yield from _gauge("podnet_need_state", "1 for the state of a node's need, and 0 for the others.", samples)


def _findings(report: Report) -> Iterator[str]:
    names = ("check", "cluster", "host", "severity", "waived")
    counts = Counter(
        (f["check"], f["cluster"], f["host"], f["severity"], str(f["waived"]).lower()) for f in report["findings"]
    )
    samples = [(dict(zip(names, values, strict=True)), number) for values, number in counts.items()]
    yield from _gauge("podnet_findings", "Findings of a check. The host is empty for a whole cluster.", samples)


def _probes(report: Report) -> Iterator[str]:
    # Silence that a policy may intend is no loss.
    judged = (row for row in report["probes"] if row["result"] != "unknown" and row["sent"])
    tries: list[Sample] = []
    loss: list[Sample] = []
    latency: list[Sample] = []
    for (host, kind), rows in grouped(((row["from"], row["kind"]), row) for row in judged).items():
        labels, sent = {"host": host, "kind": kind}, sum(row["sent"] for row in rows)
        tries.append((labels, sent))
        loss.append((labels, sum(row["lost"] for row in rows) / sent))
        if times := [row["ms"] for row in rows if "ms" in row]:
            latency.append((labels, max(times) / 1000))
    yield from _gauge("podnet_probe_tries", "Tries that a node sent in the last run.", tries)
    yield from _gauge("podnet_probe_loss_ratio", "The share of those that got no good answer.", loss)
    yield from _gauge("podnet_probe_latency_seconds", "The median time of an answer, on the slowest path.", latency)


def render(report: Report) -> str:
    return "".join(line + "\n" for part in (_run, _needs, _findings, _probes) for line in part(report))
