"""What the child process that holds a model does. Its end frees the GPU's memory, however the work went."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version

import pyarrow as pa

from hlv_assets.config.models import ModelConfig
from hlv_assets.engine.devices import share_the_cpu
from hlv_assets.engine.drafts import Drafts
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.engine.protocol import RequestError
from hlv_assets.errors import HlvError
from hlv_assets.execution.fork_server import before_hang_up
from hlv_assets.execution.servers import serving
from hlv_assets.files.write import whole_characters
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.work import Work
from hlv_assets.progress import Progress
from hlv_assets.store.shards import ShardWriter
from hlv_assets.studies.base import Done, ModelAsset, Partition

log = logging.getLogger(__name__)

NAMED_UNITS = 5


@dataclass(frozen=True)
class Job:
    """One process's share of a model's work on an asset: the keys to compute, by the fingerprint of their settings.

    `model` is how the model runs for this asset.
    """

    project: Project
    asset: str
    partitions: Sequence[Partition]
    keys: dict[str, list[str]]
    label: str
    model: ModelConfig | None = None


def work(job: Job) -> str | None:
    """Load the model, compute the job's units, and save them as they finish. Says which units failed, if any did."""
    share_the_cpu()
    plan, asset = Plan(job.project), ASSETS[job.asset]
    assert isinstance(asset, ModelAsset)
    works = {w.shards.fingerprint: w for partition in job.partitions for w in plan.work(job.asset, partition)}
    if not works.keys() >= job.keys.keys():
        raise HlvError(f"{job.label}: the checkpoint or hlv.lock changed while this step waited. Run it again.")
    identity = next(iter(works.values())).model
    server = identity.config.server
    if not (server and server.launch):
        log.info(f"{job.label}: {'connecting to' if server else 'loading'} {identity.config.checkpoint}")
    with serving(identity, job.project) as model:
        return _compute(job, plan, asset, works, model)


def _compute(job: Job, plan: Plan, asset: ModelAsset, works: dict[str, Work], model: Model | HostedModel) -> str | None:
    libraries = ("hlv-assets", "transformers", *(() if model.spec.server else ("torch", "accelerate")))
    notes = {"versions": {name: version(name) for name in libraries}}
    failed, reasons = list[str](), list[str]()
    with Progress(job.label, sum(map(len, job.keys.values())), asset.work.unit, model.engine) as progress:
        for share in (replace(works[name], keys=keys) for name, keys in job.keys.items()):
            name = partial(asset.work.name, plan.study(job.asset), job.partitions, share)
            drafts, left = Drafts(share.shards.drafts), dict.fromkeys(share.keys)
            resuming = drafts.attach(model) if isinstance(model, Model) else model
            with ShardWriter(share.shards.folder, asset.work.schema, notes, drafts.saving) as writer:
                before_hang_up.append(writer.save)
                try:
                    for done in asset.work.compute(plan.study(job.asset), job.partitions, share, resuming):
                        if reason := _store(done, writer, name):
                            reasons.append(reason)
                            continue
                        for key in {row["key"] for row in done.rows}:
                            del left[key]
                            progress.advance()
                except RequestError as error:
                    reasons.append(str(error))
            failed += map(name, left) if reasons else ()
    return _failure(job.label, failed, reasons[0]) if reasons else None


def _store(done: Done, writer: ShardWriter, name: Callable[[str], str]) -> str | None:
    """Add finished units to the shard, or say why they cannot be stored."""
    for row in done.rows:
        if (mended := {column: _mended(value) for column, value in row.items()}) != row:
            log.warning(f"{name(row['key'])}: the reply holds half a character, which is stored as U+FFFD.")
            row.update(mended)
    try:
        writer.add(done.rows, done.tokens)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError) as error:
        return f"A reply cannot be stored: {error}."
    return None


def _mended(value: object) -> object:
    if isinstance(value, list) and value and isinstance(value[0], str):
        return list(map(_mended, value))
    return whole_characters(value) if isinstance(value, str) else value


def _failure(label: str, units: Sequence[str], reason: str) -> str:
    more = f" and {len(units) - NAMED_UNITS:,} more" if len(units) > NAMED_UNITS else ""
    return (
        f"{label}: no result for {'; '.join(units[:NAMED_UNITS])}{more}. {reason} "
        "All other work is saved, and the next run asks only for what is missing."
    )
