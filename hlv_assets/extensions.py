"""Loads the users' own Python files and modules that `extensions` in `hlv.yaml` names."""

import hashlib
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Generic, TypeVar

from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint

T = TypeVar("T")

_loaded: dict[tuple[Path, str], ModuleType] = {}
"""By path and digest, so that a process that lives on, such as the UI's, sees an edit."""


@dataclass(frozen=True)
class Defined(Generic[T]):
    """Something that an extension defines, with the file and a digest of its code."""

    value: T
    path: Path
    digest: str


@dataclass(frozen=True)
class Extensions:
    """A project's extensions. They add to it whatever they define at their top level."""

    modules: Sequence[Defined[ModuleType]] = ()

    def find(self, kind: type[T]) -> list[Defined[T]]:
        """Every object of a class, once, even if one extension imports it from another."""
        found: dict[int, Defined[T]] = {}
        for module in self.modules:
            for value in vars(module.value).values():
                if isinstance(value, kind):
                    found.setdefault(id(value), Defined(value, module.path, module.digest))
        return list(found.values())

    @property
    def digest(self) -> str:
        return fingerprint([module.digest for module in self.modules])


def load_extensions(names: Sequence[str], config_path: Path) -> Extensions:
    """A name that ends in `.py` is a file, relative to the project. Any other is a module."""
    return Extensions([_load(_locate(name, config_path)) for name in names])


def explain_failure(error: Exception, path: Path) -> HlvError:
    """An exception from a user's code, as a message with the last line of `path` that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    what = str(error) if isinstance(error, HlvError) else f"{type(error).__name__}: {error}"
    explained = HlvError(f"{path}{f':{line}' if line else ''}: {what}")
    explained.add_note("".join(traceback.format_exception(error)))
    return explained


def _locate(name: str, config_path: Path) -> ModuleSpec:
    path = config_path.parent / Path(name).expanduser()
    is_file = name.endswith(".py")
    # Last on the path, so that an extension can import its neighbours but hides no library.
    if (folder := str(path.parent if is_file else config_path.parent)) not in sys.path:
        sys.path.append(folder)
    if is_file and not path.is_file():
        raise HlvError(f"{config_path}: extensions: there is no file {path}.")
    try:
        spec = spec_from_file_location(f"hlv_extension_{path.stem}", path) if is_file else find_spec(name)
    except Exception as error:  # Finding `a.b` runs the package `a`.
        raise HlvError(f"{config_path}: extensions: cannot import '{name}' ({error}).") from None
    if not spec or not (spec.origin or "").endswith(".py"):
        raise HlvError(f"{config_path}: extensions: there is no module '{name}'. A file's name must end in .py.")
    return spec


def _load(spec: ModuleSpec) -> Defined[ModuleType]:
    path = Path(spec.origin or "")
    files = sorted(path.parent.rglob("*.py")) if spec.submodule_search_locations else [path]
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:32]
    if (path, digest) not in _loaded:
        for name in [name for name in sys.modules if name.startswith(f"{spec.name}.")]:
            del sys.modules[name]
        module = sys.modules[spec.name] = module_from_spec(spec)
        try:
            # From the source: cached bytecode misses an edit that keeps the size within one second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except Exception as error:
            raise explain_failure(error, path) from None
        _loaded[path, digest] = module
    return Defined(_loaded[path, digest], path, digest)
