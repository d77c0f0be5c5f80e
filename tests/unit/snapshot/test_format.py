"""What the collector really writes fits the definition that mypy holds both sides to."""

import types
import typing

import pytest
from ansible_collections.podnet.doctor.plugins.plugin_utils._snapshot import Record

from tests import recordings

# Collectors that only record files leave None under their names.
UNTYPED = {"commands", "boot_files", "firewall_files", "extra_files"}


def misfits(value, kind, place=""):
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if kind is typing.Any:
        return []
    if origin in (types.UnionType, typing.Union):
        return min((misfits(value, each, place) for each in inner), key=len)
    if typing.is_typeddict(kind) and isinstance(value, dict):
        hints = typing.get_type_hints(kind)
        unknown = [f"{place}/{key}" for key in value.keys() - hints.keys() - UNTYPED]
        return unknown + [m for key in value.keys() & hints for m in misfits(value[key], hints[key], f"{place}/{key}")]
    if origin is tuple and isinstance(value, list):
        return [m for item, each in zip(value, inner, strict=True) for m in misfits(item, each, place)]
    if origin in (list, dict) and isinstance(value, origin):
        return [m for item in (value.values() if origin is dict else value) for m in misfits(item, inner[-1], place)]
    plain = (int, float) if kind is float else origin or (dict if typing.is_typeddict(kind) else kind)
    return [] if isinstance(value, plain) else [place]


@pytest.mark.parametrize("name", ["healthy", "broken", "flannel", "routed", "dual-stack", "released/broken"])
def test_a_recording_fits(name):
    assert {misfit for snapshot in recordings.load(name).values() for misfit in misfits(snapshot, Record)} == set()


def test_a_fresh_snapshot_fits(tree):
    assert misfits(tree.snapshot(), Record) == []


def test_a_wrong_type_and_an_unknown_key_are_found():
    found = misfits({"sections": {"system": {"bits": "64", "colour": "red"}}}, Record)
    assert sorted(found) == ["/sections/system/bits", "/sections/system/colour"]
