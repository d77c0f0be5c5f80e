"""report.html: one file that loads nothing. The script only adds the filters."""

import base64
import hashlib
import re
import time
from collections import Counter
from itertools import groupby
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..._core import count, grouped, some
from ..._core.words import OBSTACLES
from ..._plan.format import Outcome
from .. import causes, connections, needs, reach
from ..format import Audit, Hop, Host, Probe, Report
from ..text import changed_lines, is_sentence, one_line

_FOLDER = Path(__file__).parent
_HOST_STATES = ("error", "warning", "unknown", "ok")
_OUTCOMES_IN_ORDER = ("failed", "partly-applied", "undone", "not-allowed", "pending-reboot", "planned", "applied")


def _obstacle(text: str) -> str:
    outcome, _, what = text.partition(": ")
    return f"{outcome.capitalize()}: {OBSTACLES.get(what, what)}"


def _as_text(value: object) -> str:
    """Every value passes through here, and is then escaped."""
    return value if isinstance(value, Markup) else one_line(str(value))


def _prose(text: str) -> Markup:
    """What stands between backticks is code."""
    pieces = re.split(r"`([^`]+)`", one_line(text))
    return Markup().join(
        Markup("<code>%s</code>") % piece if index % 2 else piece for index, piece in enumerate(pieces)
    )


def _inline(name: str) -> dict[str, Markup]:
    """The page's policy lets only this very text run."""
    text = (_FOLDER / name).read_text(encoding="utf-8")
    return {"text": Markup(text), "hash": Markup(base64.b64encode(hashlib.sha256(text.encode()).digest()).decode())}


def _legs(probe: Probe) -> list[list[Hop]]:
    """A path's hops by host, as far as the last obstacle."""
    hops = probe.get("hops", [])
    last = max((index for index, hop in enumerate(hops) if "stops" in hop), default=len(hops))
    return [list(leg) for _, leg in groupby(hops[: last + 1], lambda hop: (hop["host"], hop["direction"]))]


def _passages(lines: list[str]) -> list[tuple[bool, list[str]]]:
    return [(sentences, list(run)) for sentences, run in groupby(lines, is_sentence)]


def _picture(report: Report, part: Audit) -> dict[str, object]:
    """The causes and the probes of the report, or of its `before` part."""
    found = causes.causes(part)
    numbers = {finding["id"]: cause.number for cause in reversed(found) for finding in cause.findings}
    return {
        "status": part["status"],
        "causes": found,
        "numbers": numbers,
        "needs": needs.groups(part),
        "needs_tally": needs.tally(part),
        "tables": reach.tables(report["hosts"], part["probes"], numbers, part["needs"]),
        "unknowns": causes.unknowns(part).most_common(),
        "tally": causes.probe_tally(part),
    }


def _host_states(report: Report) -> dict[str, str]:
    """Where the causes lie."""
    states = {name: "ok" if host["status"] == "audited" else "unknown" for name, host in report["hosts"].items()}
    found = [(gap["host"], "unknown") for gap in report["not_checked"] if not gap["left_out"]]
    found += [(f["host"], f["severity"]) for f in report["findings"] if not f["waived"] and f["severity"] != "info"]
    found += [(need["host"], "unknown") for need in report["needs"] if need["state"] == "unproved"]
    for host, state in found:
        if host:
            states[host] = min(states[host], state, key=_HOST_STATES.index)
    return states


def _host_kinds(report: Report) -> list[tuple[Host, list[str]]]:
    hosts = report["hosts"]
    alike = grouped((repr({**host, "node": None, "reason": None, "next": None}), name) for name, host in hosts.items())
    return [(hosts[names[0]], names) for names in alike.values()]


def _repairs(report: Report) -> list[tuple[Outcome, list[str]]]:
    in_order = sorted(report["repairs"], key=lambda repair: _OUTCOMES_IN_ORDER.index(repair["outcome"]))
    alike = grouped((repr({**repair, "host": None}), repair) for repair in in_order)
    return [(repairs[0], [repair["host"] for repair in repairs if repair["host"]]) for repairs in alike.values()]


def _levels(report: Report) -> list[str]:
    """What there is to filter by."""
    findings = (*report["findings"], *report.get("before", report)["findings"])
    present = {"waived" if finding["waived"] else finding["severity"] for finding in findings}
    return [level for level in ("error", "warning", "info", "waived") if level in present]


def _moment(run: str) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M UTC", time.strptime(run[:15], "%Y%m%dT%H%M%S"))
    except ValueError:
        return run


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(some=some, plural=count, moment=_moment, legs=_legs, prose=_prose)
    environment.filters.update(obstacle=_obstacle, passages=_passages, lookup=lambda key, mapping: mapping[key])
    environment.globals.update(words=causes, changed_lines=changed_lines)
    return environment.get_template(template).render(style=_inline("report.css"), **values)


def render_trace(report: Report) -> str:
    return _render("trace.html.j2", report=report, headline=connections.headline(report["connections"][0]))


def render(report: Report) -> str:
    states = _host_states(report)
    return _render(
        "report.html.j2",
        report=report,
        now=_picture(report, report),
        before=_picture(report, report["before"]) if "before" in report else None,
        levels=_levels(report),
        host_states=states,
        host_tally=Counter(states.values()),
        host_kinds=_host_kinds(report),
        repairs=_repairs(report),
        is_large=len(states) > reach.SEPARATE,
        script=_inline("report.js"),
    )
