"""Remove or install one package, and protect others from a later autoremove."""

from __future__ import annotations

import re

from .._orders import Args
from .._run import run
from .base import Change, StepError, must, undo_step

_PACKAGE_SECONDS = 600
_APT = [
    "apt-get",
    "-y",
    "-q",
    "-o",
    "DPkg::Lock::Timeout=10",
    "-o",
    "APT::Get::AutomaticRemove=false",
    "-o",
    "APT::Get::Purge=false",
]


def _version(manager: str, name: str) -> str | None:
    if manager == "apt":
        state, _, version = run(["dpkg-query", "-W", "-f", "${db:Status-Status} ${Version}", name]).out.partition(" ")
        return version if state not in ("", "not-installed", "config-files") else None
    query = run(["rpm", "-q", "--qf", "%{EVR}", name])
    return None if query.status else query.out


def _transact(argv: list[str]) -> None:
    outcome = run(argv, _PACKAGE_SECONDS)
    holder = re.search(r"held by process (\d+ \([^)]*\))", outcome.error + outcome.out)
    if outcome.status and (holder or "Could not get lock" in outcome.error):
        raise StepError(
            f"The package manager is locked by {'process ' + holder[1] if holder else 'another process'}. "
            "Run again when it has finished."
        )
    if outcome.status:
        raise StepError(f"`{argv[0]}` failed: {' '.join((outcome.error or outcome.out).splitlines()[-2:])}")


def keep(args: Args) -> Change | None:
    """Mark packages as wanted for their own sake."""
    if args["manager"] == "apt":
        automatic = must(["apt-mark", "showauto", *args["names"]]).split()
        mark, unmark = ["apt-mark", "manual"], ["apt-mark", "auto"]
    else:
        wanted = must(["dnf", "-q", "-C", "repoquery", "--userinstalled", "--qf", "%{name}\n"], 120).split()
        automatic = [name for name in args["names"] if name not in wanted and _version("dnf", name)]
        words = ("user", "dependency") if "dnf5" in run(["dnf", "--version"]).out else ("install", "remove")
        mark, unmark = (["dnf", "-y", "-C", "mark", word] for word in words)
    if not automatic:
        return None
    return Change(lambda: must([*mark, *automatic], 120), [undo_step("command", argv=[*unmark, *automatic])])


def remove(args: Args) -> Change | None:
    """Never a purge: some packages delete their data then."""
    manager, name = args["manager"], args["name"]
    version = _version(manager, name)
    if version is None:
        return None
    if manager == "apt":
        others = set(re.findall(r"^(?:Remv|Purg) (\S+)", must([*_APT, "-s", "remove", name], 120), re.M)) - {name}
        if others:
            raise StepError(f"Removing {name} would also remove {', '.join(sorted(others))}.")
        argv = [*_APT, "remove", name]
    else:
        must(["rpm", "-e", "--test", name])
        argv = ["dnf", "-y", "-C", "remove", "--setopt=clean_requirements_on_remove=False", name]
    return Change(lambda: _transact(argv), [undo_step("install_package", manager=manager, name=name, version=version)])


def install(args: Args) -> Change | None:
    manager, name, version = args["manager"], args["name"], args.get("version")
    if _version(manager, name) is not None:
        return None
    if manager == "apt":
        argv = [*_APT, "--no-install-recommends", "--no-remove", "install", f"{name}={version}" if version else name]
    else:
        argv = ["dnf", "-y", "install", f"{name}-{version}" if version else name]

    def make() -> None:
        try:
            _transact(argv)
        except StepError as error:
            raise StepError(f"{' '.join(filter(None, (name, version)))} could not be installed. {error}") from None

    return Change(make, [undo_step("remove_package", manager=manager, name=name)])
