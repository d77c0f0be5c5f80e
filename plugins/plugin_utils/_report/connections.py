"""A trace in the terminal, hop by hop."""

from .format import Connection, Report, Way
from .screen import Screen

_COLOURS = {"open": "green", "closed": "bright red", "partial": "bright red", "unknown": "yellow"}
_WORDS = {"open": "reaches", "closed": "cannot reach", "partial": "sometimes reaches", "unknown": "may not reach"}


def headline(entry: Connection) -> str:
    return f"{entry['from']} {_WORDS[entry['result']]} {entry['to']}."


def _way(screen: Screen, way: Way, shown_cause: str | None) -> None:
    screen.gap()
    screen.say(f"{way['from']} to {way['to']}", label=way["result"].upper(), colour=_COLOURS[way["result"]])
    for hop in way["hops"]:
        arrow = "x" if hop.get("stops") else ">" if hop["direction"] == "out" else "<"
        screen.say(f"{arrow} {hop['host']}: {hop['text']}", 9, wrap=False)
    if way["cause"] != shown_cause:
        screen.say(way["cause"] or "", 9)


def draw_trace(screen: Screen, report: Report) -> None:
    [entry] = report["connections"]
    screen.say(f"podnet.doctor: {entry['result'].upper()}. {headline(entry)}", colour=_COLOURS[entry["result"]])
    if not entry["tried"]:
        screen.say("No packet was sent: this is what the rules and routes say.")
    if entry["cause"]:
        screen.say(entry["cause"], label="Cause")
    for way in entry["ways"]:
        _way(screen, way, entry["cause"])
    screen.gap()
    for gap in report["not_checked"]:
        screen.say(f"{gap['host']}: {gap['reason']}", label="Not read")
