"""The functions of the Python interface that run models. Import them from `hlv_assets`."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any, cast

import pandas as pd

from hlv_assets.config.loading import validated
from hlv_assets.config.models import ModelConfig
from hlv_assets.engine.model import HostedModel, Model, open_model
from hlv_assets.errors import HlvError
from hlv_assets.progress import log_to_terminal
from hlv_assets.results import Results
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.logits import reading
from hlv_assets.studies.cross_cot.text.prefixes import FEW_UNITS, has_few_units, prefixes

_READ_SETTINGS = ("num_chunks", "method", "protocol", "cue", "reading")


def run(
    project: str | Path | None = None,
    *,
    study: str | None = None,
    models: Sequence[str] | None = None,
    variants: Sequence[str] | None = None,
) -> Results:
    """Do what `hlv run` does, and open the results. By default the project is `HLV_PROJECT` or the working directory.

    Progress goes to the logger `hlv_assets`, and to standard error if logging has not been set up.
    """
    from hlv_assets.planning.project import Project
    from hlv_assets.planning.tasks import Scope
    from hlv_assets.running import run_project

    if not logging.getLogger("hlv_assets").hasHandlers():
        log_to_terminal(logging.INFO)
    opened = Project.open(project).choosing([variants] if isinstance(variants, str) else variants)
    run_project(opened, Scope(study, [models] if isinstance(models, str) else models))
    return Results(opened.layout.root)


def load_model(checkpoint: str | Path, **settings: Any) -> Model | HostedModel:
    """Load a model once, for many calls. `settings` are those of an entry of `models` in hlv.yaml."""
    return open_model(validated(ModelConfig, {"checkpoint": str(checkpoint), **settings}).spec())


def read_prefixes(
    model: Model | HostedModel | str, prompt: str, reasoning: str, *, n_options: int = 3, **settings: Any
) -> pd.DataFrame:
    """A model's option logits after each prefix of one trace.

    A row per step has `prefix`, and these columns of the table `logits`: `logits`, `status`, `option_mass`,
    `top_tokens`, `top_probabilities` and `first_token_mass`. `settings` may be `num_chunks`, `method`, `protocol`,
    `cue` and `reading`, as under `cross_cot` in hlv.yaml. Its other keys get a warning.
    """
    from hlv_assets.studies.cross_cot.study import STUDY

    study = cast(CrossCotConfig, validated(STUDY.section, settings))
    if ignored := [name for name in settings if name not in _READ_SETTINGS]:
        warnings.warn(f"read_prefixes ignores {', '.join(ignored)}. It uses {', '.join(_READ_SETTINGS)}.", stacklevel=2)
    if not 2 <= n_options <= len(ascii_uppercase):
        raise HlvError(f"n_options is {n_options}, but an item has 2 to {len(ascii_uppercase)} options.")
    reader = (load_model(model) if isinstance(model, str) else model).for_tokens("read prefixes")
    texts = prefixes(reasoning, study.num_chunks, study.method, study.protocol)
    if has_few_units(texts):
        warnings.warn(f"The reasoning has fewer units than the {study.num_chunks} steps. {FEW_UNITS}", stacklevel=2)
    item = reading.ItemPrefixes(prompt, tuple(ascii_uppercase[:n_options]), [texts])
    ((steps,),) = reading.read_prefixes(reader, [item], study.cue, study.protocol, study.reading)
    rows = [
        {
            "step": number,
            "prefix": text,
            "logits": list(step.reading.logits),
            "status": step.reading.status,
            "option_mass": reading.option_mass(step.reading),
            **reading.top_tokens(reader.chat, step.first),
            "first_token_mass": reading.option_mass(step.first),
        }
        for number, (text, step) in enumerate(zip(texts, steps, strict=True))
    ]
    return pd.DataFrame(rows).astype({"option_mass": float, "first_token_mass": float})
