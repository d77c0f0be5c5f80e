"""report.md, to paste into a bug report."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from .._core import count
from . import causes, needs
from .causes import Cause
from .format import Report
from .text import changed_lines, on_hosts, one_line

# GitHub takes 65,536 characters in a comment.
_LENGTH = 60_000
_CAUSES_OF_A_CHECK = 3
_LISTED = 20
_DIFF_LINES = 20
_PLAIN_WORD = re.compile(r"(?!www\.)[A-Za-z0-9][A-Za-z0-9'.,%+-]*|")


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _word(word: str) -> str:
    opening = "(" if word.startswith("(") else ""
    core = word.removeprefix(opening).rstrip(".,;:)")
    closing = word[len(opening + core) :]
    if _PLAIN_WORD.fullmatch(core):
        return word
    fence, pad = _backticks(core, 1), " " if "`" in core else ""
    return f"{opening}{fence}{pad}{core}{pad}{fence}{closing}"


def _prose(text: str) -> str:
    """Any word that Markdown, or a forge's mentions and links, could act on becomes code. Never starts a line."""
    return " ".join(map(_word, one_line(text).split()))


def _block(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(map(one_line, lines))
    fence = _backticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _diff(lines: list[str]) -> str:
    # No count: a long diff has been cut once already.
    more = ["@more in report.json"] if len(lines) > _DIFF_LINES else []
    return _block(
        (f"@@ {line[1:]}".rstrip() if line[0] == "@" else line for line in lines[:_DIFF_LINES] + more), "diff"
    )


def _cause(cause: Cause, about: dict[str, list[str]]) -> Iterator[str]:
    first, fix = cause.first, cause.first["fix"]
    waived = " (waived)" if first["waived"] else ""
    yield f"### {first['severity'].capitalize()}: {_prose(on_hosts(first['check'], cause.hosts))}{waived}"
    explains = f" It explains {count(cause.failed_probes, 'failed probe')}." if cause.failed_probes else ""
    yield f"**Cause:** {_prose(cause.sentence + explains)}"
    if first["waived"]:
        yield _prose(causes.waiver_note(first))
    yield f"**Proof** on {_prose(cause.hosts[0])}:" if len(cause.hosts) > 1 else "**Proof:**"
    yield _block(f"{item['source']}: {item['text']}" for item in first["evidence"][:_LISTED])
    yield "**Confirm:**"
    yield _block([first["confirm"]], "sh")
    yield f"**Fix** ({fix['kind']}): {_prose(fix['summary'] + ' ' + fix['note'])}"
    if effects := causes.side_effects(fix):
        yield _prose(effects)
    if steps := [*fix["instructions"], *(change["summary"] for change in fix["changes"] if not change["diff"])]:
        yield _block(steps[:_LISTED])
    for diff in (change["diff"] for change in fix["changes"] if change["diff"]):
        yield f"In {_prose(diff['name'])}:"
        yield _diff(changed_lines(diff["before"], diff["after"]))
    if symptom := about.get("symptom"):
        yield f"**Usual symptom:** {_prose(' '.join(symptom).replace('`', ''))}"
    yield f"More: `docs/checks/{first['check']}.md`"


def _listed(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"### {title}"
        yield _block(lines[:_LISTED] + ([f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []))


def _changes(report: Report) -> Iterator[str]:
    if baseline := report.get("baseline"):
        yield f"### {causes.baseline_title(baseline)}"
        yield _prose(causes.baseline_summary(baseline))
        for change in baseline["changes"][:_LISTED]:
            yield f"On {_prose(causes.change_title(change))}"
            yield from [_diff(change["lines"])] if change["lines"] else []


def _environment(report: Report) -> list[str]:
    kinds = Counter(
        ", ".join(filter(None, (str(host.get(key) or "") for key in ("installer", "os", "kernel", "machine", "model"))))
        or host["status"]
        for host in report["hosts"].values()
    )
    return [
        *(f"{name}: CNI {c['cni']}, kube-proxy mode {c['proxy_mode']}" for name, c in report["clusters"].items()),
        *(f"{count(number, 'host')}: {kind}" for kind, number in kinds.items()),
    ]


def _blocks(report: Report) -> Iterator[str]:
    yield f"## podnet.doctor: {causes.verdict(report) or 'no cluster'}"
    tally = f" Needs: {needs.tally(report)}." if report["needs"] else ""
    probes = f" Probes: {causes.probe_tally(report)}." if report["probes"] else ""
    yield f"**Run {report['run']}:** {_prose(causes.headline(report) + tally + probes)}"
    if "shared" in report:
        yield "Names and addresses are stand-ins."
    if before := report.get("before"):
        yield f"Before the repair it was {before['status'].replace('-', ' ')}."
    yield from _listed("Environment", _environment(report))
    repairs = [f"{r['outcome']}: {r['check']} on {r['host'] or 'the cluster'}" for r in report["repairs"]]
    yield from _listed("Repairs", repairs)
    yield from _listed("Why the repair stopped", report.get("stopped", []))
    yield from _listed("Needs", [f"{g.first['state']}: {g.title}. {g.why}".strip() for g in needs.groups(report)])
    yield from _listed("Probes with no verdict", [f"{n}: {why}" for why, n in causes.unknowns(report).most_common()])
    yield from _listed("Not checked", [f"{g.subject}: {g.reason}".removeprefix(": ") for g in causes.gaps(report)])
    shown, left = causes.first_of_each_check(causes.causes(report), _CAUSES_OF_A_CHECK)
    for cause in shown:
        yield from _cause(cause, report["explanations"].get(cause.first["check"], {}))
    yield from _listed("Also in report.json", [f"{number} more of {check}" for check, number in left.items()])
    yield from _changes(report)


def render(report: Report) -> str:
    blocks, length = [], 0
    for block in _blocks(report):
        length += len(block) + 2
        if length > _LENGTH:
            blocks.append("The rest does not fit in a comment; see report.json.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"
