"""Why a model's last attempts failed, so that `hlv status` can say so and the schedule can give up."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from hlv_assets.config.variants import BASE
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.project import Project
from hlv_assets.store.layout import read_json, write_json


@dataclass(frozen=True)
class Failure:
    attempts: int
    reason: str
    settings: str


def last_failure(project: Project, asset: str, owner: str) -> Failure | None:
    """A change to the model's settings makes earlier failures void."""
    stored = read_json(_path(project, asset, owner), "Delete it.")
    return Failure(**stored) if stored and stored["settings"] == _settings(project, owner) else None


def record_failure(project: Project, asset: str, owner: str, reason: str) -> None:
    earlier = last_failure(project, asset, owner)
    with suppress(HlvError):  # A full disk must not hide the reason.
        failure = Failure(earlier.attempts + 1 if earlier else 1, reason, _settings(project, owner))
        write_json(_path(project, asset, owner), asdict(failure))


def clear_failure(project: Project, asset: str, owner: str) -> None:
    _path(project, asset, owner).unlink(missing_ok=True)


def _path(project: Project, asset: str, owner: str) -> Path:
    return project.layout.failures / f"{asset}-{quote(owner, safe='')}.json"


def _settings(project: Project, owner: str) -> str:
    """An owner that is no model may rest on any of them, and on the users' own code."""
    variants = [project.config.variant(name).models for name in (BASE, *project.config.variants)]
    if not owner or any(owner in models for models in variants):
        return fingerprint(*(models[owner].model_dump() if owner in models else None for models in variants))
    return fingerprint(
        [model.model_dump() for each in variants for model in each.values()], project.extensions().digest
    )
