"""junit.xml: a test case for each finding, need, gap and check that passed. It fails where the run does."""

from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from . import causes, needs
from .format import Finding, Report
from .text import one_line


def _case(group: str, name: str, outcome: str = "", message: str = "", *details: str) -> Element:
    case = Element("testcase", classname=f"podnet.doctor.{group}", name=one_line(name))
    if outcome:
        attributes = {} if outcome == "system-out" else {"message": one_line(message)}
        ElementTree.SubElement(case, outcome, attributes).text = "\n".join(map(one_line, (message, *details)))
    return case


def _finding(finding: Finding, fails: bool) -> Element:
    fix = finding["fix"]
    details = [
        causes.waiver_note(finding),
        *(f"Proof: {item['source']}: {item['text']}" for item in finding["evidence"]),
        f"Confirm: {finding['confirm']}",
        f"Fix ({fix['kind']}): {fix['summary']}",
        *fix["instructions"],
        *filter(None, [causes.side_effects(fix)]),
        f"More: {finding['docs']}",
    ]
    outcome = "skipped" if finding["waived"] else "failure" if fails else "system-out"
    message = f"{finding['severity']}: {finding['summary']}"
    return _case(finding["check"], finding["id"], outcome, message, *filter(None, details))


def _need(group: needs.Group, is_lenient: bool) -> Element:
    first = group.first
    outcome = {"failed": "failure", "unproved": "error", "not-needed": "skipped", "proved": ""}[first["state"]]
    if outcome and (first["excused"] or is_lenient):
        outcome = "skipped"
    return _case(f"needs.{first['kind']}", group.title, outcome, f"{first['state']}: {group.why}")


def _cases(report: Report) -> Iterator[Element]:
    for finding in report["findings"]:
        yield _finding(finding, finding["severity"] in causes.FAILING[report["fail_on"]])
    yield from (_need(group, report["fail_on"] == "never") for group in needs.groups(report))
    for gap in report["not_checked"]:
        check, place = gap["check"] or "audit", gap["host"] or gap["cluster"] or "all"
        # podnet_fail_on never excuses a host that was not reached.
        unreachable = report["hosts"].get(gap["host"] or "", {}).get("status") == "unreachable"
        counts = unreachable or not (gap["left_out"] or report["fail_on"] == "never")
        yield _case(check, f"{check}:{place}", "error" if counts else "skipped", gap["reason"])
    mentioned = {f["check"] for f in report["findings"]} | {gap["check"] for gap in report["not_checked"]}
    yield from (_case(check, check) for check in report["checks"] if report["clusters"] and check not in mentioned)
    if stopped := report.get("stopped"):
        yield _case("repair", "repair", "failure", *stopped)


def render(report: Report) -> str:
    cases = list(_cases(report))
    counts = {"tests": str(len(cases))} | {
        total: str(sum(case.find(outcome) is not None for case in cases))
        for total, outcome in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped"))
    }
    root = Element("testsuites", counts)
    ElementTree.SubElement(root, "testsuite", counts, name="podnet.doctor").extend(cases)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
