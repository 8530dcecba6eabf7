"""What the child process of `hlv doctor` does with a model."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from hlv_assets.engine.devices import share_the_cpu
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.execution.servers import serving
from hlv_assets.planning.identity import Identity
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.studies.calibration.plan import CalibrationPlan
from hlv_assets.studies.calibration.trial import try_answering
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.datasets import load_items
from hlv_assets.studies.cross_cot.datasets.config import DatasetConfig
from hlv_assets.studies.cross_cot.items import Item
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.traces import Trace
from hlv_assets.studies.cross_cot.trial import try_reading, try_writing
from hlv_assets.studies.trial import Trial, spread

log = logging.getLogger(__name__)


@dataclass
class Examination:
    """What is known of one model so far. A model that reads locally is examined in two processes, one after another."""

    n_items: int
    cap: int
    facts: dict[str, str] = field(default_factory=dict)
    trials: dict[str, Trial] = field(default_factory=dict)
    traces: list[Trace] = field(default_factory=list)


def examine(project: Project, identity: Identity, assets: Collection[str], found: Examination) -> Examination:
    """Try the model's work on these assets. Every model writes traces, which show whether it thinks."""
    share_the_cpu()
    plan, alias = Plan(project), identity.alias
    config, items = _items(plan)
    log.info(f"{alias}: opening {identity.config.checkpoint}")
    with serving(identity, project) as model:
        role = " for reading" if found.facts else ""
        found.facts |= {name + role: value for name, value in backend_facts(model).items()}
        if isinstance(model, Model):
            markers = model.chat.markers
            found.facts["markers"] = f"{markers.open!r} and {markers.close!r}" if markers else "none"
        if not found.traces:
            log.info(f"{alias}: writing traces")
            found.trials["traces"], found.traces = try_writing(model, config, spread(items, found.n_items), found.cap)
        if "logits" in assets and isinstance(model, Model):
            log.info(f"{alias}: reading them")
            found.trials["logits"] = try_reading(model, config, found.traces, capped=found.trials["traces"].capped)
        if "responses" in assets and isinstance(study := plan.study("responses"), CalibrationPlan):
            log.info(f"{alias}: answering questions")
            modes, questions = study.settings.budget_modes(alias), spread(study.questions, found.n_items)
            found.trials["responses"] = try_answering(model, study.config, modes, questions, found.cap)
    return found


def _items(plan: Plan) -> tuple[CrossCotConfig, list[Item]]:
    """The project's items, or the demo's where it has none with a prompt."""
    study = plan.study("traces")
    config, items = CrossCotConfig.model_validate({}), []
    if isinstance(study, CrossCotPlan):
        config, items = study.config, [item for item in study.items if item.prompt]
    return config, items or load_items("demo", DatasetConfig.model_validate({}), Path())


def backend_facts(model: Model | HostedModel) -> dict[str, str]:
    if server := model.spec.server:
        return {"device": f"a server ({server.kind}), which chooses the device and the dtype"}
    from hlv_assets.engine.local import LocalEngine

    assert isinstance(model.engine, LocalEngine)
    reason = model.engine.fallback_reason
    return {"device": model.engine.placement, "fast path": f"no: {reason}" if reason else "yes"}
