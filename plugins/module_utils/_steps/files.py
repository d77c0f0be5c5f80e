"""Edit a file in place, and put it back."""

from __future__ import annotations

import base64
import contextlib
import os
import stat
from typing import TypedDict

from .. import _atomic
from .._orders import Args
from .._text import decode, encode, guard, splice
from .base import Change, StepError, undo_step


class _Metadata(TypedDict, total=False):
    mode: int
    owner: tuple[int, int]
    attributes: dict[str, str]


def _read(path: str) -> str | None:
    try:
        with open(path, "rb") as stream:
            return decode(stream.read())
    except FileNotFoundError:
        return None


def _guard(text: str | None) -> str | None:
    return None if text is None else guard(text)


def _metadata(path: str) -> _Metadata:
    """Extended attributes hold the SELinux label and any ACL."""
    status = os.stat(path)
    attributes = {}
    with contextlib.suppress(OSError):
        attributes = {name: base64.b64encode(os.getxattr(path, name)).decode() for name in os.listxattr(path)}
    return {"mode": stat.S_IMODE(status.st_mode), "owner": (status.st_uid, status.st_gid), "attributes": attributes}


def _write(path: str, text: str, metadata: _Metadata) -> None:
    attributes = {name: base64.b64decode(value) for name, value in metadata.get("attributes", {}).items()}
    _atomic.write(path, encode(text), metadata["mode"], metadata.get("owner"), attributes)


def _missing_folders(path: str) -> list[str]:
    """Innermost first."""
    folder = os.path.dirname(path)
    return [] if os.path.isdir(folder) else [folder, *_missing_folders(folder)]


def edit(args: Args) -> Change | None:
    # Writing to the target keeps a symbolic link a link.
    path = os.path.realpath(args["path"])
    before = _read(path)
    if _guard(before) != args["guard"]:
        raise StepError(f"{args['path']} has changed since it was read. Run again to plan from its new contents.")
    after = splice(before or "", args["splices"])
    if after == before:
        return None
    metadata = _Metadata(mode=0o644) if before is None else _metadata(path)
    folders = _missing_folders(path)

    def make() -> None:
        for folder in reversed(folders):
            os.mkdir(folder, 0o755)
            os.chmod(folder, 0o755)
        _write(path, after, metadata)

    undo = undo_step("restore_file", path=path, text=before, metadata=metadata, written=guard(after), folders=folders)
    return Change(make, [undo])


def restore(args: Args) -> Change:
    path, text = args["path"], args["text"]
    current = _read(path)
    if current != text and _guard(current) != args["written"]:
        raise StepError(f"{path} has been changed since the repair, so it was left as it is.")

    def make() -> None:
        _atomic.discard_scratch(path)
        if current != text:
            os.unlink(path) if text is None else _write(path, text, args["metadata"])
        for folder in args["folders"]:
            with contextlib.suppress(OSError):  # something else lives there now
                os.rmdir(folder)

    return Change(make, [])
