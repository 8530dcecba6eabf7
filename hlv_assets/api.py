"""The Python interface. Import it from `hlv_assets`."""

import json
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from types import TracebackType
from typing import Any, Self, TypeVar

import pandas as pd
from pydantic import ValidationError

from hlv_assets.config.cross_cot import CrossCotConfig
from hlv_assets.config.loading import explain
from hlv_assets.config.models import ModelConfig
from hlv_assets.config.section import Section
from hlv_assets.cross_cot import reading
from hlv_assets.cross_cot.prefixes import prefixes
from hlv_assets.engine.model import HostedModel, Model, open_model
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.store.database import open_database, open_published
from hlv_assets.store.layout import Layout

S = TypeVar("S", bound=Section)


class Results:
    """A snapshot of a project's published tables. It is read-only, and holds up no run."""

    def __init__(self, path: str | Path | None = None) -> None:
        is_file = path is not None and Path(path).is_file()
        self._con = open_database(Path(path or "")) if is_file else open_published(Layout.find(path))

    @property
    def tables(self) -> list[str]:
        return [name for (name,) in self._con.sql("SHOW TABLES").fetchall()]

    def table(self, name: str) -> pd.DataFrame:
        """A whole table."""
        if name not in self.tables:
            raise HlvError(f"There is no table '{name}'. {suggestion(name, self.tables)}")
        return self.sql("FROM query_table(?)", [name])

    def sql(self, query: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> pd.DataFrame:
        """A query's rows. `?` or `$name` in it takes a value from `parameters`."""
        return self._con.execute(query, parameters).df()

    def prefixes(self, dataset: str, uid: str, cot_source: str, replicate: int = 0) -> list[str]:
        """The text of each step of one trace, as the readers got it."""
        query = "SELECT reasoning FROM traces WHERE (dataset, uid, cot_source, replicate) = (?, ?, ?, ?)"
        if not (rows := self._con.execute(query, [dataset, uid, cot_source, replicate]).fetchall()):
            raise HlvError(f"'{cot_source}' has no trace {replicate} for the item '{uid}' of '{dataset}'.")
        ((text,),) = self._con.sql("SELECT value FROM settings WHERE section = 'cross_cot'").fetchall()
        study = json.loads(text)
        return prefixes(rows[0][0], study["num_chunks"], study["method"], study["protocol"])

    def close(self) -> None:
        self._con.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()


def open_results(project: str | Path | None = None) -> Results:
    """Open a project's folder, or a copy of its `results.duckdb`. By default `HLV_PROJECT` or the working directory."""
    return Results(project)


def load_model(checkpoint: str | Path, **settings: Any) -> Model | HostedModel:
    """Load a model once, for many calls. `settings` are those of an entry of `models` in hlv.yaml."""
    return open_model(_validated(ModelConfig, {"checkpoint": str(checkpoint), **settings}).spec())


def read_prefixes(
    model: Model | HostedModel | str, prompt: str, reasoning: str, *, n_options: int = 3, **settings: Any
) -> pd.DataFrame:
    """A model's option logits after each prefix of one trace: a row per step, with `prefix`, `logits` and `status`.

    `settings` may be `num_chunks`, `method`, `protocol` and `cue`, as under `cross_cot` in hlv.yaml.
    """
    study = _validated(CrossCotConfig, settings)
    if not 2 <= n_options <= len(ascii_uppercase):
        raise HlvError(f"n_options is {n_options}, but an item has 2 to {len(ascii_uppercase)} options.")
    reader = load_model(model) if isinstance(model, str) else model
    if isinstance(reader, HostedModel):
        raise HlvError("A hosted chat API cannot read prefixes. Use a local, vLLM or llama.cpp model.")
    texts = prefixes(reasoning, study.num_chunks, study.method, study.protocol)
    item = reading.ItemPrefixes(prompt, tuple(ascii_uppercase[:n_options]), [texts])
    ((steps,),) = reading.read_prefixes(reader, [item], study.cue, study.protocol)
    logits, status = [list(step.reading.logits) for step in steps], [step.reading.status for step in steps]
    return pd.DataFrame({"step": range(len(texts)), "prefix": texts, "logits": logits, "status": status})


def _validated(section: type[S], settings: dict[str, Any]) -> S:
    try:
        return section.model_validate(settings)
    except ValidationError as error:
        raise HlvError(explain(error)[1]) from None
