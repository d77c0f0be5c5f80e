import json
from typing import get_args, get_type_hints, is_typeddict

from ansible_collections.podnet.doctor.plugins.plugin_utils._report.format import Report

from tests.lab.paths import CHECKOUT

SCHEMA = json.loads((CHECKOUT / "meta/report.schema.json").read_text())


def typed_fields(kind, path=()):
    if is_typeddict(kind):
        for name, inner in get_type_hints(kind).items():
            yield (*path, name)
            yield from typed_fields(inner, (*path, name))
    for inner in get_args(kind):
        yield from typed_fields(inner, path)


def described_fields(schema, path=()):
    if reference := schema.get("$ref"):
        schema = SCHEMA
        for key in reference.split("/")[1:]:
            schema = schema[key]
    for name, inner in schema.get("properties", {}).items():
        yield (*path, name)
        yield from described_fields(inner, (*path, name))
    for inner in filter(None, map(schema.get, ("items", "additionalProperties"))):
        yield from described_fields(inner, path)


def test_the_types_and_the_schema_have_the_same_fields():
    assert set(typed_fields(Report)) == set(described_fields(SCHEMA))
