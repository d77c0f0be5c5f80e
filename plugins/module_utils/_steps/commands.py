"""Steps that are one command with a known opposite."""

from __future__ import annotations

import re

from .._orders import Args
from .._run import run, which
from .base import Change, StepError, must, undo_step


def command(args: Args) -> Change | None:
    """Run `argv`, unless the command `unless` succeeds or the command `when` fails."""
    if args.get("unless") and run(args["unless"]).status == 0:
        return None
    if args.get("when") and run(args["when"]).status != 0:
        return None
    undo = [undo_step("command", last=bool(args.get("undo_last")), **args["undo"])] if args.get("undo") else []
    return Change(lambda: must(args["argv"], args.get("timeout", 60), args.get("stdin", "")), undo)


def alternative(args: Args) -> Change | None:
    """Select `path`, or with no path go back to the automatic choice."""
    name, path = args["name"], args["path"]
    tool = "update-alternatives" if which("update-alternatives") else "alternatives"
    shown = must([tool, "--display", name])
    current = re.search(r"link currently points to (\S+)", shown)
    if current is None:
        raise StepError(f"`{tool} --display {name}` does not say which alternative is in use.")
    before = None if re.search(r"auto mode|status is auto", shown) else current[1]
    if path == before:
        return None
    argv = [tool, "--set", name, path] if path else [tool, "--auto", name]
    return Change(lambda: must(argv), [undo_step("alternative", name=name, path=before)])


def _nft_handles(args: Args) -> list[str]:
    listing = run(["nft", "-a", "list", "chain", *args["chain"]]).out
    return re.findall(rf'comment "{re.escape(args["comment"])}" # handle (\d+)', listing)


def nft_rule(args: Args) -> Change | None:
    """Its comment is unique, and finds it again: its handle changes at each boot."""
    undo = undo_step("delete_nft_rule", chain=args["chain"], comment=args["comment"])
    return (
        None if _nft_handles(args) else Change(lambda: must(["nft", "-f", "-"], stdin=args["command"] + "\n"), [undo])
    )


def delete_nft_rule(args: Args) -> Change | None:
    script = "".join(f"delete rule {' '.join(args['chain'])} handle {handle}\n" for handle in _nft_handles(args))
    return Change(lambda: must(["nft", "-f", "-"], stdin=script), []) if script else None
