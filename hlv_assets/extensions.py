"""Loads the users' own Python files and modules that `extensions` in `hlv.yaml` names."""

import hashlib
import sys
import threading
import traceback
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec
from importlib.util import cache_from_source, find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Generic, TypeVar

from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.local_imports import local_imports

T = TypeVar("T")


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


@dataclass
class _Loaded:
    """The extensions that this process has run last, each with its files and their modules' names."""

    extensions: Extensions = Extensions()
    files: Sequence[dict[Path, str]] = ()
    folders: Sequence[str] = ()


_last, _loading = _Loaded(), threading.RLock()


def load_extensions(names: Sequence[str], config_path: Path) -> Extensions:
    """A name that ends in `.py` is a file, relative to the project. Any other is a module.

    They are run again after any edit, so that a process that lives on, such as the UI's, sees it.
    """
    if not names:
        return Extensions()
    with _loading:
        root = config_path.parent
        _put_on_path([str((root / Path(name).expanduser()).parent if name.endswith(".py") else root) for name in names])
        specs = [_locate(name, config_path) for name in names]
        is_same = [Path(spec.origin or "") for spec in specs] == [each.path for each in _last.extensions.modules]
        if not is_same or list(map(_digest, _last.files)) != [each.digest for each in _last.extensions.modules]:
            _load(specs, root)
        return _last.extensions


def explain_failure(error: BaseException, path: Path) -> HlvError:
    """An exception from a user's code, as a message with the last line of `path` that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    what = str(error) if isinstance(error, HlvError) else f"{type(error).__name__}: {error}"
    explained = HlvError(f"{path}{f':{line}' if line else ''}: {what}")
    explained.add_note("".join(traceback.format_exception(error)))
    return explained


def _put_on_path(folders: Sequence[str]) -> None:
    """Last, so that an extension can import its neighbours but hides no library. Another project's are taken off."""
    if not set(_last.folders) <= set(folders):
        _forget(_last.files)
    sys.path[:] = [folder for folder in sys.path if folder in folders or folder not in _last.folders]
    new = [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
    _last.folders = [*(folder for folder in _last.folders if folder in folders), *new]
    sys.path += new


def _locate(name: str, config_path: Path) -> ModuleSpec:
    path = config_path.parent / Path(name).expanduser()
    is_file = name.endswith(".py")
    if is_file and not path.is_file():
        raise HlvError(f"{config_path}: extensions: there is no file {path}.")
    try:
        spec = spec_from_file_location(f"hlv_extension_{path.stem}", path) if is_file else find_spec(name)
    except Exception as error:  # Finding `a.b` runs the package `a`.
        raise HlvError(f"{config_path}: extensions: cannot import '{name}' ({error}).") from None
    if not spec or not (spec.origin or "").endswith(".py"):
        raise HlvError(f"{config_path}: extensions: there is no module '{name}'. A file's name must end in .py.")
    return spec


def _load(specs: Sequence[ModuleSpec], root: Path) -> None:
    """Run the extensions, and their own modules afresh."""
    invalidate_caches()
    _forget([*_last.files, *(_files(spec, root) for spec in specs)])
    modules = list(map(_run, specs))
    _last.files = [_files(spec, root) for spec in specs]  # An extension may have added to the path.
    defined = zip(modules, specs, _last.files, strict=True)
    _last.extensions = Extensions([Defined(m, Path(spec.origin or ""), _digest(files)) for m, spec, files in defined])


def _forget(modules: Iterable[dict[Path, str]]) -> None:
    """Have Python read these files again when they are next imported."""
    _last.extensions = Extensions()
    for path, name in (pair for files in modules for pair in files.items()):
        package, _, own = name.rpartition(".")
        if sys.modules.pop(name, None) and package in sys.modules:
            vars(sys.modules[package]).pop(own, None)
        with suppress(OSError):  # Cached bytecode misses an edit that keeps the size within one second.
            Path(cache_from_source(str(path))).unlink()


def _run(spec: ModuleSpec) -> ModuleType:
    path = Path(spec.origin or "")
    if getattr(sys.modules.get(spec.name), "__file__", None) == spec.origin:  # An earlier extension has imported it.
        return sys.modules[spec.name]
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[spec.name]
        raise explain_failure(error, path) from None
    return module


def _files(spec: ModuleSpec, root: Path) -> dict[Path, str]:
    """An extension's file or package, and what that imports from the project or from beside it."""
    path = Path(spec.origin or "").resolve()
    own = {path: spec.name}
    for file in sorted(path.parent.rglob("*.py")) if spec.submodule_search_locations else ():
        parts = file.relative_to(path.parent).with_suffix("").parts
        own[file] = ".".join([spec.name, *parts]).removesuffix(".__init__")
    return local_imports(own, [root.resolve(), path.parent])


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files) if file.exists())).hexdigest()[:32]
