"""podnet.pyz: the playbooks' stages in their order, for the node that it runs on."""

import argparse
import difflib
import json
import os
import shlex
import shutil
import socket
import sys
import tempfile
from pathlib import Path
from typing import Any

from .._core import Refused, options
from .._report import document, folder
from .._report.screen import Screen, is_quiet
from .._report.text import one_line
from . import (
    baseline,
    diagnose,
    examine,
    finish,
    firewall_file,
    host_stages,
    metrics_file,
    share,
    start,
    trace,
    unfinished,
)
from .given import Given, portable, report_folder
from .records import State, Values, Verdict
from .this_node import ThisNode
from .workspace import Workspace

_COLOURS = {"bright red": "1;31", "yellow": "33", "green": "32", "cyan": "36"}
_ENDING = """\
Exit status: 0 if nothing fails; 2 for a fault, an incomplete audit or refused input; 4 if the snapshots name a host
that was unreachable. To see several nodes together, audit each, copy the files in podnet-report/snapshots/ into one
folder, and diagnose that."""


def _parser(version: str) -> argparse.ArgumentParser:
    # Suppressed, so that a command's parser does not reset what was given before the command.
    common = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    common.add_argument("--json", action="store_true", help="print report.json, not the report")
    common.add_argument("--quiet", action="store_true", help="print nothing when all is well")
    parser = argparse.ArgumentParser(
        "podnet.pyz",
        description="Find why pod DNS or pod networking is broken on this node. It changes nothing.",
        epilog=_ENDING,
        parents=[common],
    )
    parser.add_argument("--version", action="version", version=f"podnet.doctor {version}")

    def take_settings(own: argparse.ArgumentParser, dest: str) -> None:
        own.add_argument("-e", dest=dest, action="append", metavar="NAME=VALUE", help="a podnet_* variable, or JSON")

    take_settings(parser, "early")
    parser.set_defaults(command="audit", late=None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary, parents=[common])
        take_settings(own, "late")
        own.set_defaults(command=name)
        return own

    command("audit", "audit this node; the default")
    tracing = command("trace", "try one connection, and show its way")
    tracing.add_argument("podnet_from", metavar="FROM", help="NAMESPACE/NAME of a pod or workload, or this host's name")
    tracing.add_argument("podnet_to", metavar="TO", help="SERVICE.NAMESPACE:PORT, NAME:PORT or ADDRESS:PORT[/udp]")
    command("diagnose", "report on saved snapshots").add_argument("podnet_snapshots", metavar="FOLDER")
    sharing = command("share", "write the latest run, or FOLDER, with stand-ins for names and addresses")
    sharing.add_argument("podnet_snapshots", metavar="FOLDER", nargs="?")
    return parser


def _read_settings(arguments: argparse.Namespace, values: Values) -> None:
    """Into `values`, so that a refusal is recorded where the good settings say."""
    mistakes = []
    for text in (*(arguments.early or ()), *(arguments.late or ())):
        try:
            values.update(json.loads(text) if text.startswith("{") else [text.split("=", 1)])
        except ValueError:
            mistakes.append("-e takes NAME=VALUE, or a JSON object.")
    values.update({name: value for name, value in vars(arguments).items() if name in options.VARIABLES and value})
    for name in sorted(values.keys() - set(options.VARIABLES)):
        nearest = difflib.get_close_matches(name, options.VARIABLES, 1, 0)[0]
        mistakes.append(f"{name} is not a variable of podnet.doctor. Did you mean {nearest}?")
    if mistakes:
        raise Refused(mistakes[0])
    Given(values, {}).parse()
    if isinstance(path := values.get("podnet_try_firewall"), str) and path:
        values["podnet_try_firewall"] = firewall_file.read(path)


def _screen() -> Screen:
    def paint(text: str, colour: str) -> str:
        return f"\x1b[{_COLOURS.get(colour, '0')}m{text}\x1b[0m"

    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    width = shutil.get_terminal_size().columns
    return Screen(width, paint if has_colour else None, "utf" not in sys.stdout.encoding.lower())


def _progress(text: str) -> None:
    if not is_quiet():
        print(text, file=sys.stderr)


class Run:
    def __init__(self, work: Workspace, screen: Screen) -> None:
        self.work, self.screen = work, screen
        self.values: Values = {}
        self.node: Any = ThisNode(socket.gethostname())

    @property
    def location(self) -> Path:
        return report_folder(self.values)

    def _again(self, playbook: str, *extra: str) -> str:
        """A repair takes Ansible, on a machine that can install it."""
        command = shlex.join(["make", playbook, f"HOSTS={self.node.host}", *extra])
        return f"{command}    # in a clone of podnet.doctor, on another machine"

    def _open(self, mode: str) -> None:
        if os.geteuid():
            typed = shlex.join(["sudo", Path(sys.executable).name, *sys.argv])
            raise Refused(f"Reading a node's firewall and pods needs root. Run: {typed}")
        state = State(mode=mode, variables=portable(self.values), report_dir=str(self.location))
        state |= State(hosts=[self.node.host], limited=True, expects_nodes=False)
        state["metrics_file"] = metrics_file.locate(self.values.get("podnet_metrics_file"))
        start.open_run(self.work, state)
        if self.values.get("podnet_baseline"):
            baseline.remember(self.work, str(self.values["podnet_baseline"]), Given(self.values, {}).of_hosts)
        folder.create(self.location)
        folder.set_aside(self.location)
        _progress(f"Reading {self.node.host}...")

    def _probe(self, aimed: dict[str, bool]) -> None:
        """As roles/audit/tasks/probe.yml."""
        if aimed["probing"]:
            _progress("Probing from the pods...")
            host_stages.probe(self.node, self.work)
        if aimed["has_names"]:
            examine.aim_at_names(self.work)
            host_stages.probe(self.node, self.work)
        if examine.aim_witness(self.work)["watching"]:
            _progress("Watching the lost probes...")
            for step in ("watch", "resend", "gather"):
                host_stages.STAGES[step](self.node, self.work)

    def audit(self) -> Verdict | None:
        self._open("audit")
        host_stages.collect(self.node, self.work)
        self._probe(examine.aim_probes(self.work))
        finish.finish(self.work, examine.load_diagnosis(self.work), self.screen, self._again)
        return self.work.verdicts[self.node.host].get()

    def trace(self) -> Verdict | None:
        if saved := self.values.get("podnet_snapshots"):
            start.open_run(
                self.work, State(mode="trace", variables=portable(self.values), report_dir=str(self.location))
            )
            trace.load_saved(self.work, str(saved))
            trace.narrow_state(self.work)
        else:
            self._open("trace")
            trace.narrow_state(self.work)
            host_stages.collect(self.node, self.work)
            self._probe(trace.aim(self.work))
        trace.finish(self.work, self.screen)
        return self.work.verdict.read()

    def diagnose(self) -> Verdict | None:
        _progress("Reading the snapshots...")
        diagnosis = diagnose.load(self.work, self.values, Given(self.values, {}).of_hosts, str(self.location))
        finish.finish(self.work, diagnosis, self.screen, self._again)
        return self.work.verdict.read()

    def share(self) -> None:
        _progress("Cleaning the snapshots...")
        share.share(str(self.values.get("podnet_snapshots") or self.location), Path(share.NAME).absolute(), self.screen)


def _give_up(run: Run, arguments: argparse.Namespace, error: Exception) -> int:
    report = document.unfinished(start.new_run_id(), error)
    if arguments.command in metrics_file.MODES:
        # Without root the folder stays as it is: the same command with sudo comes next.
        location = run.location if arguments.command == "audit" and not os.geteuid() else None
        unfinished.record(report, location, run.values.get("podnet_metrics_file"))
    if not isinstance(error, Refused | OSError):
        raise error
    if "json" in arguments:
        print(json.dumps(report))
    print(one_line(f"podnet.doctor: {error}"), file=sys.stderr)
    return 2


def main(argv: list[str], version: str) -> int:
    arguments = _parser(version).parse_args(argv)
    if "quiet" in arguments:
        os.environ["PODNET_QUIET"] = "1"
    with tempfile.TemporaryDirectory(prefix="podnet-") as scratch:
        run = Run(Workspace(Path(scratch, "run")), _screen())
        try:
            _read_settings(arguments, run.values)
            verdict = getattr(run, arguments.command)() or {}
        except KeyboardInterrupt:
            return 130
        except Exception as error:
            return _give_up(run, arguments, error)
    if "json" in arguments:
        written = Path(share.NAME) if arguments.command == "share" else run.location
        print((written / "report.json").read_text(), end="")
    elif text := str(run.screen):
        print(f"\n{text}")
    if verdict.get("unreachable"):
        return 4
    return 2 if verdict.get("failed") else 0
