"""Rows that say what produced the results."""

import json
from collections.abc import Iterable

import pyarrow as pa

from hlv_assets.config.root import Config
from hlv_assets.pipeline.units import Work
from hlv_assets.store.rows import as_table

ROLES = {"traces": "source", "logits": "reader", "probes": "calibration"}


def settings_table(config: Config, *sections: str) -> pa.Table:
    values = config.model_dump(mode="json", include={*sections, "bootstrap"})
    return as_table("settings", ({"section": name, "value": json.dumps(value)} for name, value in values.items()))


def models_table(works: Iterable[Work]) -> pa.Table:
    rows: list[dict[str, object]] = []
    for work in works:
        model, shelf = work.model, work.shelf
        used = {shelf.homes[key] for key in work.keys if key in shelf.homes}
        for versions in sorted({json.dumps(shelf.notes[shard]["versions"]) for shard in used}):
            rows.append(
                {
                    "model": model.alias,
                    "role": ROLES[shelf.kind],
                    "checkpoint": model.config.checkpoint,
                    "revision": model.revision,
                    "dtype": model.dtype,
                    "backend": model.config.backend,
                    "library_versions": versions,
                    "settings": json.dumps(shelf.settings),
                    "fingerprint": shelf.fingerprint,
                }
            )
    return as_table("models", rows)
