"""Each layer of the controller imports only from those before it. docs/architecture.md says what each holds."""

import ast
from importlib.util import resolve_name

import pytest

from tests.packaging.install import CHECKOUT

LAYERS = [
    "_kind", "_parse", "_corefile", "_tracer", "_core", "_snapshot", "_installers", "_cnis", "_model", "_analysis",
    "_probes", "_effects", "_repairs", "_checks", "_declared", "_diagnosis", "_plan", "_report", "_baseline", "_share",
    "_run", "_modules",
]  # fmt: skip
SOURCE = CHECKOUT / "plugins/plugin_utils"


def imported(path):
    """The full name of everything that a file imports, wherever in the file."""
    package = ".".join(path.relative_to(CHECKOUT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def files_of(layer):
    return [*SOURCE.glob(f"{layer}.py"), *SOURCE.glob(f"{layer}/**/*.py")]


def uses(paths, forbidden):
    prefixes = tuple(name + "." for name in forbidden)
    return [(path.name, name) for path in paths for name in imported(path) if (name + ".").startswith(prefixes)]


def packages(layers):
    return [f"plugins.plugin_utils.{layer}" for layer in layers]


def test_every_package_is_a_layer():
    assert {path.relative_to(SOURCE).parts[0].removesuffix(".py") for path in SOURCE.rglob("*.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_none_that_comes_after_it(layer):
    assert uses(files_of(layer), packages(LAYERS[LAYERS.index(layer) + 1 :])) == []


def test_the_search_sees_an_import():
    assert uses(files_of("_checks"), packages(["_model"]))
    assert uses(files_of("_run"), ["ansible"])


def test_only_the_outermost_layers_import_ansible():
    inner = [path for layer in LAYERS[: LAYERS.index("_run")] for path in files_of(layer)]
    assert uses(inner, ["ansible"]) == []


def test_reports_are_drawn_from_the_document_alone():
    views = [path for path in files_of("_report") if path.name != "document.py"]
    found = uses(views, packages(LAYERS[LAYERS.index("_snapshot") : LAYERS.index("_report")]))
    # A plan is a document too.
    assert [(file, name) for file, name in found if "._plan.format." not in name] == []


def test_node_code_imports_no_controller_code():
    assert uses((CHECKOUT / "plugins/module_utils").rglob("*.py"), ["plugins.plugin_utils"]) == []
