"""Make one host's steps into a list in which each file is edited once and each service restarts once."""

import json
from collections.abc import Sequence

from ...module_utils import _orders
from .._core import Finding, Step, grouped
from .._model import Node
from . import splices


def _identity(step: Step, node: Node) -> str:
    if step.kind == "edit_file":
        return node.snapshot.real_path(step.args["path"])
    return json.dumps([step.kind, {key: value for key, value in step.args.items() if key != "uids"}], sort_keys=True)


def _edit(steps: Sequence[Step], node: Node, args: _orders.Args) -> _orders.Diff | None:
    """Fill in the splices, and return the diff; None if nothing would change."""
    before = steps[0].before
    if steps[0].kind == "edit_file":
        before = node.snapshot.text(args["path"]) or ""
        args["guard"] = node.snapshot.files.get(args["path"], {}).get("guard")
    after = before
    for step in steps:
        after = step.change(after) if step.change else after
    args["splices"] = [list(splice) for splice in splices.between(before, after)]
    if after != before:
        return {"name": steps[0].summary.removeprefix("edit "), "before": before, "after": after}
    return None


def merge(node: Node, wanted: Sequence[tuple[Finding, Step]]) -> list[_orders.Step]:
    in_order = sorted(wanted, key=lambda pair: pair[1].phase)
    groups = grouped((_identity(step, node), (finding, step)) for finding, step in in_order)
    merged: list[_orders.Step] = []
    for group in groups.values():
        steps = [step for _, step in group]
        first, args = steps[0], dict(steps[0].args)
        diff = _edit(steps, node, args) if first.change else None
        if first.change and diff is None:
            continue
        summary = first.summary.replace("edit ", "create ", 1) if diff and args["guard"] is None else first.summary
        if "uids" in args:
            args["uids"] = sorted({uid for step in steps for uid in step.args["uids"]})
            summary = "replace, one by one, " + " and ".join(
                sorted({step.summary.removeprefix("replace ") for step in steps})
            )
        merged.append(
            {
                "kind": first.kind,
                "summary": summary,
                "args": args,
                "diff": diff,
                "permanent": first.permanent,
                "cuts": first.cuts,
                "checks": sorted({finding.check for finding, _ in group}),
                "findings": sorted({finding.id for finding, _ in group}),
            }
        )
    return merged
