"""The functions of the Python interface that run models. Import them from `hlv_assets`."""

import logging
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any, TypeVar

import pandas as pd
from pydantic import ValidationError

from hlv_assets.config.loading import explain
from hlv_assets.config.models import ModelConfig
from hlv_assets.config.section import Section
from hlv_assets.engine.model import HostedModel, Model, open_model
from hlv_assets.engine.protocol import Reading
from hlv_assets.errors import HlvError
from hlv_assets.progress import log_to_terminal
from hlv_assets.results import Results
from hlv_assets.studies.cross_cot import reading
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.prefixes import prefixes

S = TypeVar("S", bound=Section)


_READ_SETTINGS = ("num_chunks", "method", "protocol", "cue")


def run(project: str | Path | None = None, *, study: str | None = None, models: Sequence[str] | None = None) -> Results:
    """Do what `hlv run` does, and open the results. By default the project is `HLV_PROJECT` or the working directory.

    Progress goes to the logger `hlv_assets`, and to standard error if logging has not been set up.
    """
    from hlv_assets.planning.project import Project
    from hlv_assets.planning.tasks import Scope
    from hlv_assets.running import run_project

    if not logging.getLogger("hlv_assets").hasHandlers():
        log_to_terminal(logging.INFO)
    opened = Project.open(project)
    run_project(opened, Scope(study, [models] if isinstance(models, str) else models))
    return Results(opened.layout.root)


def load_model(checkpoint: str | Path, **settings: Any) -> Model | HostedModel:
    """Load a model once, for many calls. `settings` are those of an entry of `models` in hlv.yaml."""
    return open_model(_validated(ModelConfig, {"checkpoint": str(checkpoint), **settings}).spec())


def read_prefixes(
    model: Model | HostedModel | str, prompt: str, reasoning: str, *, n_options: int = 3, **settings: Any
) -> pd.DataFrame:
    """A model's option logits after each prefix of one trace.

    A row per step has `prefix`, `logits`, `status` and `option_mass`, as in the table `logits`. `settings` may be
    `num_chunks`, `method`, `protocol` and `cue`, as under `cross_cot` in hlv.yaml. Its other keys get a warning.
    """
    study = _validated(CrossCotConfig, settings)
    if ignored := [name for name in settings if name not in _READ_SETTINGS]:
        warnings.warn(f"read_prefixes ignores {', '.join(ignored)}. It uses {', '.join(_READ_SETTINGS)}.", stacklevel=2)
    if not 2 <= n_options <= len(ascii_uppercase):
        raise HlvError(f"n_options is {n_options}, but an item has 2 to {len(ascii_uppercase)} options.")
    reader = load_model(model) if isinstance(model, str) else model
    if isinstance(reader, HostedModel):
        raise HlvError("A hosted chat API cannot read prefixes. Use a local, vLLM or llama.cpp model.")
    texts = prefixes(reasoning, study.num_chunks, study.method, study.protocol)
    item = reading.ItemPrefixes(prompt, tuple(ascii_uppercase[:n_options]), [texts])
    ((steps,),) = reading.read_prefixes(reader, [item], study.cue, study.protocol)
    logits, status = [list(step.reading.logits) for step in steps], [step.reading.status for step in steps]
    columns = {"step": range(len(texts)), "prefix": texts, "logits": logits, "status": status}
    return pd.DataFrame(columns | {"option_mass": [_option_mass(step.reading) for step in steps]})


def _option_mass(reading: Reading) -> float:
    known = [logit for logit in reading.logits if logit is not None]
    if reading.status != "ok" or reading.logsumexp is None:
        return math.nan
    return min(sum(math.exp(logit - reading.logsumexp) for logit in known), 1)


def _validated(section: type[S], settings: dict[str, Any]) -> S:
    try:
        return section.model_validate(settings)
    except ValidationError as error:
        raise HlvError(explain(error)[1]) from None
