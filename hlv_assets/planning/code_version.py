"""A digest of the code that builds one asset's rows. When it changes, that asset is rebuilt, with no model.

An asset's code is its own folder, the folders of the parts upstream of it, and what its study's parts share.
"""

import hashlib
from functools import cache
from pathlib import Path

from hlv_assets.planning.graph import ASSETS, REPORT, STUDY_OF, ancestors
from hlv_assets.store.sql import sql_folder
from hlv_assets.studies.listed import STUDIES

_PACKAGE = Path(__file__).parents[1]
_CODE = (".py", ".sql", ".html", ".css", ".js")


@cache
def code_version(asset: str) -> str:
    return hashlib.sha256(b"".join(map(_digest, code_of(asset)))).hexdigest()[:16]


def code_of(asset: str) -> list[Path]:
    """The files whose edits rebuild an asset."""
    general = [*_files(_PACKAGE / "stats"), *sorted(sql_folder().glob("*.sql"))]
    if asset not in STUDY_OF:
        folders = [_PACKAGE / "overview", _PACKAGE / "report", *(study.folder for study in STUDIES)]
        files = [path for folder in folders for path in _files(folder)]
        return general + [path for path in files if asset == REPORT.name or not _is_of_the_report(path)]
    left_out = {folder.name for folder in STUDY_OF[asset].parts} - {folder.name for folder in parts_behind(asset)}
    root = STUDY_OF[asset].folder
    own = (path for path in _files(root) if path.parts[len(root.parts)] not in left_out)
    return general + [path for path in own if not _is_of_the_report(path)]


def parts_behind(asset: str) -> set[Path]:
    """The folders of an asset and of those upstream. Inputs count by their `content`, and not by their code."""
    names = {asset, *(name for name in ancestors(asset) if not ASSETS[name].content)}
    parts = STUDY_OF[asset].parts.items()
    return {folder for folder, part in parts if names & part.works_in}


def _is_of_the_report(path: Path) -> bool:
    return not {"report", "report.py"}.isdisjoint(path.parts[len(_PACKAGE.parts) :])


@cache
def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in _CODE)


@cache
def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
