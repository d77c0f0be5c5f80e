"""Where a run keeps its state between tasks.

Files, never variables: Ansible would copy variables to every worker, and could template a node's text.
"""

from __future__ import annotations

import hashlib
import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar, cast
from urllib.parse import quote

# A run that lacks the controller's libraries must get as far as saying so.
if TYPE_CHECKING:
    from ...module_utils._format import Holder, Record
    from ...module_utils._orders import Answer, Replacement
    from ...module_utils._questions import Aim, Watch
    from .._baseline.facts import Facts
    from .._plan.format import Plan
    from .._report.format import Audit
    from .records import Earlier, Order, Preview, Progress, Rollback, State, Verdict

T = TypeVar("T")


def file_name(host: str) -> str:
    """One safe name per host, also on a file system that ignores case."""
    name = quote(host, safe="@,+=", errors="backslashreplace")
    if name != name.lower() or len(name) > 120 or name.startswith("."):
        name = f"{name[:120].lstrip('.')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return name + ".json"


class Slot(Generic[T]):
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> T:
        return cast(T, json.loads(self.path.read_bytes()))

    def get(self) -> T | None:
        return self.read() if self.path.exists() else None

    def write(self, value: T) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(value, separators=(",", ":"), default=str), encoding="ascii")


class ByHost(Generic[T]):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __getitem__(self, host: str) -> Slot[T]:
        return Slot(self.folder / file_name(host))

    def has_any(self) -> bool:
        return self.folder.exists()

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state: Slot[State] = Slot(root / "state.json")
        self.snapshots: ByHost[Record] = ByHost(root / "snapshots")
        self.aims: ByHost[Aim] = ByHost(root / "aims")
        self.losses: ByHost[bool] = ByHost(root / "losses")
        self.watches: ByHost[Watch] = ByHost(root / "watches")
        # The node of each pod that a trace may start from.
        self.placed: Slot[dict[str, str]] = Slot(root / "placed.json")
        self.earlier: Slot[Earlier] = Slot(root / "earlier.json")
        self.earlier_facts: ByHost[Facts] = ByHost(root / "earlier")
        # Of a run that ends on the controller alone, and of one that ends on each host.
        self.verdict: Slot[Verdict] = Slot(root / "verdict.json")
        self.verdicts: ByHost[Verdict] = ByHost(root / "verdicts")

        self.plan: Slot[Plan] = Slot(root / "plan.json")
        self.before: Slot[Audit] = Slot(root / "before.json")
        self.progress: Slot[Progress] = Slot(root / "progress.json")
        # The hosts to audit again between two waves. None for all.
        self.scope: Slot[list[str] | None] = Slot(root / "scope.json")
        # How long a lock must last. Empty once the run needs none.
        self.lease: Slot[Holder] = Slot(root / "lease.json")
        self.claims: ByHost[Answer] = ByHost(root / "claims")
        self.previews: ByHost[Preview] = ByHost(root / "previews")
        self.orders: ByHost[Order] = ByHost(root / "orders")
        self.outcomes: ByHost[Answer] = ByHost(root / "outcomes")

        self.history: ByHost[Answer] = ByHost(root / "history")
        self.rollback: Slot[Rollback] = Slot(root / "rollback.json")
        # The number of the failed wave.
        self.undoing: Slot[int] = Slot(root / "undoing.json")
        self.undone: ByHost[Answer] = ByHost(root / "undone")
        self.replacements: Slot[list[Replacement]] = Slot(root / "replacements.json")
        self.refreshes: ByHost[Order] = ByHost(root / "refreshes")
        self.refreshed: ByHost[Answer] = ByHost(root / "refreshed")

    def clear(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)

    def is_in_scope(self, host: str) -> bool:
        scope = self.scope.get()
        return scope is None or host in scope
