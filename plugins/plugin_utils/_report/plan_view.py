"""A plan, and what became of it, as printed."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ...module_utils._mask import MASK
from ...module_utils._orders import Described
from .._core import count, grouped, some
from .._plan.format import Outcome, Plan
from .causes import side_effects
from .screen import Screen
from .text import on_hosts, printable

_OUTCOME_COLOURS = {"applied": "green", "partly-applied": "bright red", "undone": "bright red", "failed": "bright red"}


def _step_lines(steps: Sequence[Described]) -> Iterator[tuple[int, str]]:
    """Each with its indent, in the order in which they run."""
    for checks, run in groupby(steps, lambda step: step["checks"]):
        yield 4, f"For {', '.join(checks)}:"
        yield from ((6, step["summary"] + (" (cannot be undone)" if step["permanent"] else "")) for step in run)


def draw_plan(screen: Screen, plan: Plan) -> None:
    hosts = {host for wave in plan["waves"] for host in wave["hosts"]}
    extent = f"{count(len(plan['waves']), 'wave')} on {count(len(hosts), 'host')}" if hosts else "nothing to change"
    screen.say(f"Plan: {extent}.")
    for number, wave in enumerate(plan["waves"], 1):
        alike = grouped((tuple(_step_lines(steps)), host) for host, steps in wave["hosts"].items())
        for summaries, names in alike.items():
            screen.say(
                f"Wave {number}: {'cluster objects, through ' if wave['kind'] == 'cluster' else ''}{some(names)}", 2
            )
            for indent, line in summaries:
                screen.say(line, indent)
    planned = (repair for repair in plan["repairs"] if repair["outcome"] == "planned")
    for (_, effects), repairs in grouped(((r["check"], side_effects(r)), r) for r in planned).items():
        if effects:
            screen.say(f"{_subject(repairs)}. {effects}", 2)
    for title, held in (
        ("Left out", [repair for repair in plan["repairs"] if repair["outcome"] == "not-allowed"]),
        ("Needs a reboot", [repair for repair in plan["repairs"] if repair["waits_for_reboot"]]),
    ):
        for (_, reason), repairs in grouped(((r["check"], r["reason"]), r) for r in held).items():
            screen.say(f"{title}: {_subject(repairs)}. {reason}", 2, colour="yellow")


def _subject(repairs: Sequence[Outcome]) -> str:
    """Of repairs of one check."""
    return on_hosts(repairs[0]["check"], (repair["host"] for repair in repairs))


def draw_outcomes(screen: Screen, repairs: Sequence[Outcome], stop: Sequence[str]) -> None:
    if repairs:
        screen.gap()
        screen.say("Repairs")
    groups = grouped(((r["outcome"], r["check"], r["reason"], r["note"]), r) for r in repairs)
    for (outcome, _, reason, note), alike in groups.items():
        word = "not reached" if outcome == "planned" and stop else outcome
        extra = note if outcome == "applied" else reason
        colour = _OUTCOME_COLOURS.get(outcome, "yellow")
        screen.say(f"{word}: {_subject(alike)}. {extra}", 2, colour=colour)
    if stop:
        screen.say("The run stopped:", colour="bright red")
    # The last lines say what was done about it.
    for line in stop if len(stop) <= 12 else [*stop[:8], f"... and {len(stop) - 11} more", *stop[-3:]]:
        screen.say(line, 2)


def diffs(steps: Sequence[Described], reverse: bool = False) -> list[dict[str, str]]:
    """In the shape that Ansible shows under --diff."""

    def shown(text: str) -> str:
        return printable(text.replace("\r\n", "\n")).replace(MASK, "*")

    found = []
    for step in steps:
        if diff := step.get("diff"):
            before, after = (diff["after"], diff["before"]) if reverse else (diff["before"], diff["after"])
            name = shown(diff["name"])
            found.append({"before": shown(before), "after": shown(after), "before_header": name, "after_header": name})
        else:
            found.append({"prepared": shown(f"{'- undo: ' if reverse else '+ '}{step['summary']}\n")})
    return found
