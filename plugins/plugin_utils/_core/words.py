"""Lists, labels, counts and obstacles in a sentence."""

from collections.abc import Mapping, Sequence

# By the kind of a drop that is no rule's.
OBSTACLES = {
    "forwarding-off": "IP forwarding is off",
    "rp-filter": "reverse-path filtering refuses its source",
    "martian": "its address is not valid on this link",
    "no-route": "there is no route",
    "link-down": "the link is down",
    "mtu": "it is too large for the link",
    "no-neighbour": "the next hop has no neighbour entry",
    "stale-neighbour": "the next hop's neighbour entry is out of date",
    "no-tunnel": "no tunnel takes it",
    "no-endpoints": "the Service has no endpoints",
    "hairpin-off": "the bridge will not send it back to its own pod",
    "routing-loop": "it is routed in a loop",
    "reply-not-translated": "the reply comes from the pod's address, not the Service's",
}


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' if number != 1 else ''}"


def label_list(labels: Mapping[str, str]) -> str:
    """As kubectl and the API take a selector."""
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))


def some(names: Sequence[str], limit: int = 6) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
