"""Imports point one way, and only its own folder knows of a study or of an experiment."""

import ast
import configparser
import re
import sys
import tomllib
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.metadata import packages_distributions

from hlv_assets.planning.code_version import parts_behind
from hlv_assets.studies import NAMES, listed
from hlv_assets_tests.projects import ROOT

PACKAGE = ROOT / "hlv_assets"
STUDIES = {f"studies.{name}" for name in NAMES}
LAYERS = [
    {"__main__"},
    {"cli", "definitions"},
    {"__init__"},
    {"api", "scoring"},
    {"running", "scoreboard"},
    {"assets"},
    {"execution", "results", "sharing"},
    {"planning"},
    {"studies.listed"},
    {"overview", *STUDIES},
    {"work", "studies"},
    {"report"},
    {"stats", "extensions", "store"},
    {"config"},
    {"engine"},
    {"files"},
    {"errors", "hashing", "local_imports", "progress"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def layer(module):
    return max((name for name in DEPTH if f"{module}.".startswith(f"{name}.")), key=len)


def imported_names(tree, modules):
    """All that a module imports: at its top, in a function, or only for its types."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name.removeprefix("hlv_assets.") in modules else node.module for name in members)


@cache
def imports(package=PACKAGE):
    """(module, its layer, a module that it imports)."""
    names = {path: ".".join(path.relative_to(package).with_suffix("").parts) for path in package.rglob("*.py")}
    modules = {name.removesuffix(".__init__"): path for path, name in names.items()}
    found = ((m, name) for m, path in modules.items() for name in imported_names(ast.parse(path.read_text()), modules))
    return [(module, layer(module), name) for module, name in dict.fromkeys(found)]


def cycle_in(package):
    """Modules that import each other in a ring, if there are any."""
    graph = defaultdict(set)
    for module, _, name in imports(package):
        if name.split(".")[0] == "hlv_assets":
            graph[module].add(name.partition(".")[2] or "__init__")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def internal_imports():
    ours = ((module, own, name) for module, own, name in imports() if name.startswith("hlv_assets."))
    return [(module, own, layer(name.removeprefix("hlv_assets."))) for module, own, name in ours]


def test_a_layer_imports_only_those_below_it():
    assert [(m, other) for m, own, other in internal_imports() if other != own and DEPTH[other] <= DEPTH[own]] == []


def test_no_modules_import_each_other():
    assert cycle_in(PACKAGE) is None


def test_a_cycle_is_found_even_through_a_function_and_an_import_for_types(tmp_path):
    (tmp_path / "errors.py").write_text("if TYPE_CHECKING:\n    from hlv_assets.hashing import fingerprint")
    (tmp_path / "hashing.py").write_text("def late():\n    from hlv_assets import errors")
    assert set(cycle_in(tmp_path)) == {"errors", "hashing"}


def test_only_the_commands_and_the_python_interface_name_a_study():
    knowing = {own for _, own, other in internal_imports() if other in STUDIES and not own.startswith("studies.")}
    assert knowing == {"__init__", "cli", "api", "results", "scoring", "scoreboard"}
    for package in ("assets", "execution", "overview", "planning", "report", "sharing", "store", "work"):
        for path in (path for path in (PACKAGE / package).rglob("*.*") if path.suffix in (".py", ".html")):
            assert not re.search('cross.?cot|cabstop|chaosnli|"calibration"', path.read_text(), re.IGNORECASE), path


def test_no_plan_and_no_general_package_names_a_kind_of_model_work():
    kinds = [kind for study in listed.STUDIES for kind in study.kinds]
    classes = "|".join(kind.__name__ for kind in kinds)
    # The others' names are also those of tables, which all parts may read.
    names = "rollouts?|estimators?|sentence_effects|probes|verdicts|judge|faithfulness"
    general = (PACKAGE / name for name in ("assets", "execution", "planning", "sharing", "store", "work"))
    paths = [*(path for folder in general for path in folder.rglob("*.py")), *PACKAGE.glob("studies/*/plan.py")]
    for path in [*paths, PACKAGE / "cli/doctor.py"]:
        tree = ast.parse(path.read_text())
        words = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
        words += [node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
        words += [str(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        assert not [word for word in words if re.fullmatch(f"{classes}|{names}", word)], path


def test_the_rows_of_an_asset_rest_on_no_part_that_its_code_version_leaves_out():
    """A part's model work and its report may import any other. The code that makes its rows may not."""
    for study in listed.STUDIES:
        inputs = {folder.name for folder, part in study.parts.items() if any(each.content for each in part.assets)}
        allowed = defaultdict(set)
        for folder, part in study.parts.items():
            for asset in part.works_in:
                allowed[folder.name] |= {each.name for each in parts_behind(asset)}
        for module, own, name in imports():
            here, there = (each.partition(f"studies.{study.name}.")[2].split(".") for each in (module, name))
            if own == f"studies.{study.name}" and there[0] in allowed and there[0] not in inputs:
                assert {"report", "work"} & set(here) or there[0] in allowed.get(here[0], ()), (module, name)


def test_only_the_top_knows_dagster_and_only_the_engine_knows_torch():
    assert {own for _, own, name in imports() if name.startswith("dagster")} == {"assets"}
    assert {own for _, own, name in imports() if name.startswith(("torch", "transformers"))} == {"engine"}


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["celery"]]
    declared = {re.match(r"[\w.-]+", requirement)[0] for requirement in requirements}
    libraries = {name.split(".")[0] for *_, name in imports()} - sys.stdlib_module_names - {"hlv_assets"}
    libraries -= {"backports" if sys.version_info >= (3, 14) else "compression"}
    providers = packages_distributions()
    assert {providers[name][0].lower().replace("_", "-") for name in libraries} <= declared


def test_every_package_is_shipped():
    """The studies ship as the files of `hlv_assets.studies`, which the test of the installed package checks."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in PACKAGE.rglob("__init__.py")}
    named = {name for name in found if not name.startswith("hlv_assets.studies.")}
    assert set(setup["options"]["packages"].split()) == named | {"hlv_assets.sql"}
