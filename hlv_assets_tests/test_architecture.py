"""Imports point one way, and only a study's own folder knows of it."""

import ast
import configparser
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions

from hlv_assets.studies import NAMES
from hlv_assets_tests.projects import ROOT

PACKAGE = ROOT / "hlv_assets"
STUDIES = {f"studies.{name}" for name in NAMES}
LAYERS = [
    {"__init__", "__main__"},
    {"cli", "definitions", "api"},
    {"running"},
    {"assets"},
    {"execution", "results", "sharing"},
    {"studies.cross_cot.import_file"},
    {"planning"},
    {"studies.listed"},
    STUDIES,
    {"report"},
    {"studies"},
    {"planning.work", "planning.data_files"},
    {"planning.identity"},
    {"planning.folders", "planning.markers"},
    {"planning.checkpoint_files"},
    {"stats", "extensions"},
    {"config"},
    {"engine", "store"},
    {"files"},
    {"autosave", "errors", "hashing", "local_imports", "progress"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def layer(module):
    return max((name for name in DEPTH if f"{module}.".startswith(f"{name}.")), key=len)


def imported_names(tree):
    """What a module imports when it runs, and so not for its type annotations alone."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            yield from imported_names(node)


@cache
def imports():
    """(module, its layer, a module that it imports)."""
    modules = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    return [(m, layer(m), name) for m, path in modules.items() for name in imported_names(ast.parse(path.read_text()))]


def internal_imports():
    ours = ((module, own, name) for module, own, name in imports() if name.startswith("hlv_assets."))
    return [(module, own, layer(name.removeprefix("hlv_assets."))) for module, own, name in ours]


def test_a_layer_imports_only_those_below_it():
    assert [(m, other) for m, own, other in internal_imports() if other != own and DEPTH[other] <= DEPTH[own]] == []


def test_only_the_commands_and_the_python_interface_name_a_study():
    knowing = {own for _, own, other in internal_imports() if other in STUDIES and not own.startswith("studies.")}
    assert knowing == {"cli", "api", "results"}
    for package in ("assets", "execution", "planning", "report", "sharing", "store"):
        for path in (path for path in (PACKAGE / package).rglob("*.*") if path.suffix in (".py", ".html")):
            assert not re.search('cross.?cot|cabstop|chaosnli|"calibration"', path.read_text(), re.IGNORECASE), path


def test_only_the_top_knows_dagster_and_only_the_engine_knows_torch():
    assert {own for _, own, name in imports() if name.startswith("dagster")} == {"assets"}
    assert {own for _, own, name in imports() if name.startswith(("torch", "transformers"))} == {"engine"}


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["celery"]]
    declared = {re.match(r"[\w.-]+", requirement)[0] for requirement in requirements}
    libraries = {name.split(".")[0] for *_, name in imports()} - sys.stdlib_module_names - {"hlv_assets"}
    providers = packages_distributions()
    assert {providers[name][0].lower().replace("_", "-") for name in libraries} <= declared


def test_every_package_is_shipped():
    """The studies ship as the files of `hlv_assets.studies`, which the test of the installed package checks."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in PACKAGE.rglob("__init__.py")}
    listed = {name for name in found if not name.startswith("hlv_assets.studies.")}
    assert set(setup["options"]["packages"].split()) == listed | {"hlv_assets.sql"}
