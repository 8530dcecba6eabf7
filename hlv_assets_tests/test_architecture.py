"""Imports point one way."""

import ast
import configparser
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from hlv_assets_tests.projects import ROOT

PACKAGE = ROOT / "hlv_assets"
LAYERS = [
    {"__init__", "__main__"},
    {"cli", "definitions", "api"},
    {"assets"},
    {"pipeline"},
    {"report"},
    {"cross_cot", "calibration"},
    {"resampling"},
    {"config"},
    {"engine", "store"},
    {"files"},
    {"choices", "errors", "hashing", "progress"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imports():
    """(file, its top-level part of the package, a module that it imports)."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]
                yield from ((path, part, name) for name in names)


def test_a_layer_imports_only_those_below_it():
    internal = ((path, part, name.split(".")[1]) for path, part, name in imports() if name.startswith("hlv_assets."))
    assert [(path, other) for path, part, other in internal if other != part and DEPTH[other] <= DEPTH[part]] == []


def test_only_the_top_knows_dagster_and_only_the_engine_knows_torch():
    assert {part for _, part, name in imports() if name.startswith("dagster")} == {"assets"}
    assert {part for _, part, name in imports() if name.startswith(("torch", "transformers"))} == {"engine"}


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["celery"]]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    libraries = {name.split(".")[0] for *_, name in imports()} - sys.stdlib_module_names - {"hlv_assets"}
    providers = packages_distributions()
    assert {providers[name][0].lower().replace("_", "-") for name in libraries} <= declared


def test_every_package_is_shipped():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in PACKAGE.rglob("__init__.py")}
    assert set(setup["options"]["packages"].split()) == found | {"hlv_assets.sql"}
