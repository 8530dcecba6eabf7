"""The user's own modules that a Python file imports, found by reading it. So imports inside functions count too."""

import ast
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path

_LIBRARIES = {"site-packages", "dist-packages"}


def local_imports(modules: dict[Path, str], folders: Collection[Path]) -> dict[Path, str]:
    """Some files with their modules' names, and all that they import from within `folders`, however indirectly."""
    found, waiting = dict(modules), list(modules)
    while waiting:
        path = waiting.pop()
        package = found[path] if path.name == "__init__.py" else found[path].rpartition(".")[0]
        for name in _imported_names(path, package):
            for file, module in _files_of(name):
                if file not in found and _is_own(file, module, folders):
                    found[file] = module
                    waiting.append(file)
    return found


def _imported_names(path: Path, package: str) -> Iterator[str]:
    """A file that cannot be parsed has none. Running it says what is wrong."""
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                with suppress(ImportError):  # A relative import outside a package.
                    parent = resolve_name("." * level + (module or ""), package)
                    yield from (f"{parent}.{alias.name}" for alias in names)
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield name


def _files_of(name: str) -> Iterator[tuple[Path, str]]:
    """The source files of a dotted name and of the packages above it. None is run."""
    parts, places = name.split("."), list[str](sys.path)
    for depth, part in enumerate(parts, start=1):
        if not (part and (spec := PathFinder.find_spec(part, places))):
            return
        if spec.origin and spec.origin.endswith(".py"):
            yield Path(spec.origin).resolve(), ".".join(parts[:depth])
        places = _places(spec.origin, part, places)


def _places(origin: str | None, part: str, places: Sequence[str]) -> list[str]:
    """Where a package's modules lie. One without an `__init__.py` may have several folders."""
    if origin:
        return [str(Path(origin).parent)] if Path(origin).stem == "__init__" else []
    return [str(Path(place, part)) for place in places]


def _is_own(file: Path, module: str, folders: Collection[Path]) -> bool:
    """A project may hold a virtual environment, or a checkout of this package."""
    is_library = not _LIBRARIES.isdisjoint(file.parts) or module.partition(".")[0] in {
        __package__,
        *sys.stdlib_module_names,
    }
    return not is_library and any(file.is_relative_to(folder) for folder in folders)
