"""Change a sysctl, or drop stale connection-tracking entries."""

from __future__ import annotations

import glob

from .. import _conntrack
from .._orders import Args
from .base import Change, StepError, undo_step

_ROOT = "/proc/sys/"
# Writing one of these also rewrites others, which an undo must then put back.
_SIDE_EFFECTS = {
    "net/ipv4/ip_forward": ("net/ipv4/conf/*/forwarding", "net/ipv4/conf/all/accept_redirects"),
    "net/ipv6/conf/all/forwarding": ("net/ipv6/conf/*/forwarding",),
}


def _read(key: str) -> str | None:
    try:
        with open(_ROOT + key, encoding="ascii") as stream:
            return stream.read().strip()
    except FileNotFoundError:
        return None


def sysctl(args: Args) -> Change | None:
    key, value = args["key"], args["value"]
    before = _read(key)
    if before is None and not args.get("if_present"):
        raise StepError(f"This kernel has no setting {key}.")
    if before in (None, value):
        return None
    others = [path[len(_ROOT) :] for pattern in _SIDE_EFFECTS.get(key, ()) for path in glob.glob(_ROOT + pattern)]

    def make() -> None:
        with open(_ROOT + key, "w", encoding="ascii") as stream:
            stream.write(value)

    return Change(make, [undo_step("sysctl", key=name, value=_read(name), if_present=True) for name in (key, *others)])


def forget_flows(args: Args) -> Change | None:
    """Delete the DNS flows that were sent to `asked` and are pinned to one of `answerers`."""
    stale = [e for e in _conntrack.read() if e.asked == args["asked"] and e.answerer in args["answerers"]]
    return Change(lambda: _conntrack.delete(stale), []) if stale else None
