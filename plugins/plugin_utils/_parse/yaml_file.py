"""Flat YAML configuration: read with a real parser, edited line by line to keep the rest as it is."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate
from types import MappingProxyType
from typing import Any

import yaml

from .lines import Line, append_line, last_match, newline_of

# libyaml recurses in C, where deep nesting ends the process instead of raising.
DEPTH_LIMIT = 50
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def _readable(text: str) -> str:
    """Bytes that are not UTF-8 can only be in comments or masked values by now."""
    return text.encode("utf-8", "replace").decode()


def _is_too_deep(text: str) -> bool:
    if sum(map(text.count, "[{-?:")) <= DEPTH_LIMIT:
        return False
    steps = (
        isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        for event in yaml.parse(text, _LOADER)
    )
    return any(depth > DEPTH_LIMIT for depth in accumulate(steps))


# Many checks ask for the same few files, which are much alike across a fleet.
@lru_cache(maxsize=1024)
def load(text: str) -> Mapping[str, Any]:
    """Raises ValueError for what the owning program would reject too."""
    readable = _readable(text)
    try:
        is_too_deep = _is_too_deep(readable)
        document = None if is_too_deep else next(yaml.load_all(readable, _LOADER), None)
    except Exception as error:  # PyYAML lets its converters' own errors through
        mark = getattr(error, "problem_mark", None)
        raise ValueError("it is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")) from None
    if is_too_deep:
        raise ValueError(f"it is nested deeper than the limit of {DEPTH_LIMIT} levels")
    if not isinstance(document, dict | None):
        raise ValueError("it is not a mapping")
    return MappingProxyType({str(key): value for key, value in (document or {}).items()})


def key_line(path: str, text: str, key: str) -> Line:
    return last_match(path, text, rf"^\ufeff?[ \t]*[\"']?{re.escape(key)}[\"']?[ \t]*:")


def _written(value: str, is_list: bool, quote: str) -> str:
    items = [quote + item + quote for item in (value.split(",") if is_list else [value])]
    return f"[{', '.join(items)}]" if is_list else items[0]


def _replace(text: str, old: yaml.Node, value: str, is_list: bool, quote: str) -> str:
    start, end = old.start_mark.index, old.end_mark.index
    if isinstance(old, yaml.SequenceNode) and not old.flow_style:
        first = old.value[0]
        between = newline_of(text) + " " * old.start_mark.column + "- "
        items = (_written(item, False, getattr(first, "style", "") or "") for item in value.split(","))
        return text[: first.start_mark.index] + between.join(items) + text[old.value[-1].end_mark.index :]
    # A list in brackets is quoted as its first item is.
    model = old.value[0].start_mark.index if isinstance(old, yaml.SequenceNode) and old.value else start
    quote = text[model] if text[model : model + 1] in ("'", '"') else quote
    end = start + len(text[start:end].rstrip())
    return (
        text[:start]
        + (" " if text[start - 1] == ":" and not quote else "")
        + _written(value, is_list, quote)
        + text[end:]
    )


def _with_value(text: str, key: str, value: str, is_list: bool) -> str:
    root = next(yaml.compose_all(_readable(text), yaml.SafeLoader), None)
    if not isinstance(root, yaml.MappingNode):
        return append_line(text, f"{key}: {_written(value, is_list, '')}")
    quote = '"' if root.flow_style else ""
    old = next((node for name, node in reversed(root.value) if name.value == key), None)
    if old is not None:
        return _replace(text, old, value, is_list, quote)
    entry = f"{quote}{key}{quote}: {_written(value, is_list, quote)}"
    if root.flow_style:
        at = root.start_mark.index + 1
        return text[:at] + entry + (", " if root.value else "") + text[at:]
    # Before a "..." or a second document.
    end = root.end_mark.index
    return append_line(text[:end], " " * root.start_mark.column + entry) + text[end:]


def set_value(text: str, key: str, value: str, is_list: bool = False) -> str:
    """Set a top-level key. A list is given comma-separated.

    The text comes back as it was if the edit would change anything else, as it may with anchors or block scalars.
    """
    try:
        wanted = {**load(text), key: value.split(",") if is_list else value}
        edited = text if load(text) == wanted else _with_value(text, key, value, is_list)
        return edited if load(edited) == wanted else text
    except (ValueError, yaml.YAMLError, RecursionError):
        return text
