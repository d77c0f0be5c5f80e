"""share.yml: a run's snapshots and reports, with stand-ins for names and addresses."""

import json
import shutil
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils import _atomic
from .._core import Refused, some
from .._diagnosis import Diagnosis
from .._parse import dns_messages
from .._report import document, folder
from .._report.screen import Screen
from .._snapshot import read_record
from . import finish, saved, start
from .workspace import Workspace

NAME = "podnet-share"


def _diagnose(files: list[Path]) -> Diagnosis:
    return saved.Saved(files).diagnose(lambda hosts: {host: {} for host in hosts})


def _read(path: Path) -> Any:
    stored = read_record(path)
    if not stored.host:
        raise Refused(f"{getattr(stored.record, 'reason', '')} It cannot be cleaned, so remove it from {path.parent}.")
    return json.loads(path.read_bytes())


def _require_room(target: Path) -> None:
    try:
        is_free = not target.exists() or json.loads((target / "report.json").read_bytes())["shared"]
    except (OSError, ValueError, LookupError, TypeError):
        is_free = False
    if not is_free or target.is_symlink():
        raise Refused(f"{target} is in the way, and is not an earlier bundle. Move it.")


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def _publish(target: Path, files: Mapping[str, str], snapshots: Path, key: Mapping[str, str]) -> None:
    _atomic.write(f"{target}.key.json", json.dumps(key, indent=1, sort_keys=True).encode() + b"\n", 0o600)
    if target.exists():
        shutil.rmtree(target)
    folder.publish(target, files, snapshots)
    with tarfile.open(f"{target}.tar.gz", "w:gz") as archive:
        archive.add(target, NAME, filter=_anonymous)


def share(source: str, target: Path, screen: Screen) -> None:
    """The reports are drawn anew from the cleaned snapshots, so they can hold nothing that those do not."""
    if not dns_messages.available():
        raise Refused(dns_messages.MISSING.replace("DNS probes need", "Cleaning DNS messages needs"))
    # These need dnspython, which the other runs can do without.
    from .._share import vocabulary
    from .._share.cleaner import Cleaner

    paths = saved.locate("podnet_snapshots", source)
    _require_room(target)
    records = [_read(path) for path in paths]
    cleaner = Cleaner(records)
    before = _diagnose(paths)
    with tempfile.TemporaryDirectory() as scratch:
        work, left = Workspace(Path(scratch)), set[str]()
        for number, record in enumerate(map(cleaner.clean, records)):
            left |= cleaner.left_in(record)
            is_repeated = work.snapshots[record["host"]].path.exists()
            work.snapshots[f"{record['host']}~{number}" if is_repeated else record["host"]].write(record)
        after = _diagnose(saved.locate("podnet_snapshots", scratch))
        report = document.build(start.new_run_id(), after)
        report["shared"] = True
        for finding in report["findings"]:
            finding["docs"] = f"docs/checks/{finding['check']}.md"
        if audit_run := saved.Stamp.read(records[0].get("audit")).run:
            report["audit_run"] = cleaner.clean_text(audit_run)
        files = finish.files_of(report)
        left |= cleaner.left_in_text("\n".join(files.values())) - cleaner.left_in_text(vocabulary.boilerplate())
        if left:
            raise Refused(f"Nothing was written, since the bundle would still hold {some(sorted(left), 5)}.")
        _publish(target, files, work.snapshots.folder, cleaner.key)

    causes = [sorted((f.check, f.severity) for f in diagnosis.findings) for diagnosis in (before, after)]
    if causes[0] != causes[1] or before.status != after.status:
        changed = sorted({check for check, _ in set(causes[0]) ^ set(causes[1])}) or ["the verdict"]
        screen.say(f"The stand-ins change what is found ({some(changed)}). Say so when you share it.", colour="yellow")
    screen.say(f"{target}.tar.gz", label="Share", wrap=False)
    screen.say(str(target / "report.html"), label="Read", wrap=False)
    screen.say(f"{target}.key.json", label="Keep", wrap=False)
    screen.say("The key says what each stand-in stands for. Do not send it.", 9)
