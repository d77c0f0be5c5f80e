"""Read a snapshot file, or say why it cannot be used."""

import json
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from ...module_utils._format import FORMAT, Record
from . import shape

SNAPSHOT_LIMIT = 256 << 20


@dataclass(frozen=True)
class Absence:
    """Why a host has no snapshot: `status` is unreachable, failed or skipped."""

    status: str
    reason: str
    next_command: str = ""

    def record(self, host: str) -> Record:
        return {"host": host, "format": FORMAT, "absent": vars(self)}


class Stored(NamedTuple):
    """A snapshot file. `host` is empty if the file was refused."""

    host: str
    record: Record | Absence
    audit: object = None


def _sharing(pool: dict[Any, Any]) -> Callable[[list[tuple[str, Any]]], dict[str, Any]]:
    """Nodes are much alike, so keeping each distinct text once saves most of a large fleet's memory."""
    once = pool.setdefault
    return lambda pairs: {once(key, key): once(value, value) if type(value) is str else value for key, value in pairs}


def _parse(path: Path, pool: dict[Any, Any] | None) -> Stored:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a file")
    if status.st_size > SNAPSHOT_LIMIT:
        raise ValueError(f"it is larger than the limit of {SNAPSHOT_LIMIT >> 20} MiB")
    record = json.loads(path.read_bytes(), object_pairs_hook=None if pool is None else _sharing(pool))
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise ValueError("it is not a snapshot")
    if record["format"] > FORMAT:
        raise ValueError(f"its format, {record['format']}, is from a newer release")
    if not (record["host"] and isinstance(record["host"], str) and shape.is_whole(record)):
        raise TypeError
    content = Absence(**record["absent"]) if "absent" in record else cast(Record, record)
    return Stored(record["host"], content, record.get("audit"))


def read_record(path: Path, pool: dict[Any, Any] | None = None) -> Stored:
    """A file that cannot be used is refused by name. Files read with the same `pool` share their equal texts."""
    try:
        return _parse(path, pool)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError, TypeError, LookupError, AttributeError):
        reason = "it is cut short or damaged"
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    return Stored("", Absence("failed", f"{path.name} was refused: {reason}."))
