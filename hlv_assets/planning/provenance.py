"""The tables that say what produced the results."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from hlv_assets.config.root import Config
from hlv_assets.store.rows import as_table
from hlv_assets.store.schema import read_tables
from hlv_assets.store.sql import sql_text
from hlv_assets.work.model_work import Work
from hlv_assets.work.study import Study

PROVENANCE_TABLES = read_tables(sql_text("provenance.sql"))


def study_settings(config: Config, studies: Sequence[Study]) -> dict[str, Any]:
    """The sections of `hlv.yaml` that these studies add, and `bootstrap`."""
    own = {name for study in studies for name in study.config.model_fields if name not in Config.model_fields}
    return config.model_dump(mode="json", include={*own, "bootstrap"})


def settings_table(settings: Mapping[str, Any]) -> pa.Table:
    rows = ({"section": name, "value": json.dumps(value)} for name, value in settings.items())
    return as_table(PROVENANCE_TABLES["settings"], rows)


def models_table(works: Iterable[Work[Any]]) -> pa.Table:
    rows: list[dict[str, object]] = []
    for work in works:
        if not work.has_model:
            continue
        model, shards = work.model, work.shards
        used = {shards.shard_of[key] for key in work.units if key in shards.shard_of}
        for versions in sorted({json.dumps(shards.notes[shard]["versions"]) for shard in used}):
            rows.append(
                {
                    "model": model.alias,
                    "role": work.kind.role,
                    "checkpoint": model.config.checkpoint,
                    "revision": model.revision,
                    "dtype": model.dtype,
                    "backend": model.config.backend,
                    "library_versions": versions,
                    "settings": json.dumps(shards.settings),
                    "fingerprint": shards.fingerprint,
                }
            )
    return as_table(PROVENANCE_TABLES["models"], rows)
