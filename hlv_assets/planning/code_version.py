"""A digest of the code that builds one asset's rows. When it changes, that asset is rebuilt, with no model.

The code is found by reading, not running: the source of the asset's functions, the definitions that they name, the
modules that those import, and the SQL, HTML, CSS and JavaScript files whose names appear in any of it.
"""

import hashlib
import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from hlv_assets.planning.graph import ASSETS, CONTRASTS, REPORT
from hlv_assets.store.sql import sql_folder
from hlv_assets.studies import NAMES
from hlv_assets.studies.listed import STUDIES

_PACKAGE = Path(__file__).parents[1]
_FOLLOWED = tuple(f"hlv_assets.{name}" for name in ("stats", "report", *(f"studies.{name}" for name in NAMES)))
"""The packages that compute rows. The others only plan, store and move them."""

_IMPORT = re.compile(r"^ *from (hlv_assets[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_FILE_NAME = re.compile(r"\w+\.(?:sql|html|css|js)\b")


@cache
def code_version(asset: str) -> str:
    texts = {text for function in _functions(asset) for text in _sources(function, set())}
    if asset == REPORT.name:  # A chapter's module also has tables of functions and of words, which are not followed.
        homes = (Path(inspect.getfile(study.chapter)) for study in STUDIES if study.chapter)
        texts.update(text for home in homes for text in _file(home, set()))
    return hashlib.sha256("\0".join(sorted(texts)).encode()).hexdigest()[:16]


def _functions(asset: str) -> list[Any]:
    """An asset's own function, and the studies' functions that it calls."""
    comparisons = [study.comparison for study in STUDIES if study.comparison]
    called: dict[str, list[Any]] = {
        CONTRASTS.name: [each.contrasts for each in comparisons],
        REPORT.name: [*(study.chapter for study in STUDIES if study.chapter), *(each.claims for each in comparisons)],
    }
    return [ASSETS[asset].build, *called.get(asset, ())]


def _sources(function: Any, seen: set[object]) -> Iterator[str]:
    """A function's source, without its decorator, and all that it leads to."""
    seen.add(function)
    source = inspect.getsource(function)
    source = source[source.find("def ") :]
    yield source
    yield from _named_in(source, seen)
    for name in set(re.findall(r"\w+", source)) & function.__globals__.keys():
        yield from _used(function.__globals__[name], function.__module__, seen)


def _used(value: Any, module: str, seen: set[object]) -> Iterator[str]:
    """The code or the text of a global that a function in `module` names."""
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if home == module and inspect.isfunction(value):
        yield from () if value in seen else _sources(value, seen)
    elif home and home.startswith(_FOLLOWED):
        yield from _file(Path(sys.modules[home].__file__ or ""), seen)
    elif isinstance(value, tuple) and any(map(callable, value)):
        # The text of a function is its address, which differs in every process.
        for member in value:
            yield from _used(member, module, seen)
    elif isinstance(value, str | int | float | tuple):
        yield repr(value)


def _file(path: Path, seen: set[object]) -> Iterator[str]:
    if path not in seen:
        seen.add(path)
        yield _read(path)
        yield from _named_in(_read(path), seen)


def _named_in(text: str, seen: set[object]) -> Iterator[str]:
    for path in _paths_named_in(text):
        yield from _file(path, seen)


@cache
def _paths_named_in(text: str) -> list[Path]:
    """The modules that a text imports, and the data files that it names."""
    paths = [path for name in _FILE_NAME.findall(text) for path in _data_files()[name]]
    for package, names in _IMPORT.findall(text):
        for module in (package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))):
            stem = _PACKAGE.joinpath(*module.split(".")[1:])
            candidates = (stem.with_suffix(".py"), stem / "__init__.py") if module.startswith(_FOLLOWED) else ()
            paths += [path for path in candidates if path.is_file()]
    return paths


@cache
def _data_files() -> dict[str, list[Path]]:
    by_name = defaultdict(list)
    for path in (*_PACKAGE.glob("studies/**/*.*"), *_PACKAGE.glob("report/**/*.*"), *sql_folder().glob("*.sql")):
        by_name[path.name].append(path)
    return by_name


@cache
def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
