"""What the child process that holds a model does. Its end frees the GPU's memory, however the work went."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from hlv_assets.config.models import ModelConfig
from hlv_assets.engine.devices import share_the_cpu
from hlv_assets.engine.drafts import Drafts
from hlv_assets.engine.model import Model, reprompted
from hlv_assets.engine.protocol import RequestError
from hlv_assets.errors import HlvError
from hlv_assets.execution.fork_server import before_hang_up
from hlv_assets.execution.servers import serving
from hlv_assets.files.write import whole_characters
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.progress import Progress
from hlv_assets.store.shards import ShardWriter
from hlv_assets.studies.base import Done, ModelAsset, ModelWork, Partition, Share

log = logging.getLogger(__name__)

NAMED_UNITS = 5


@dataclass(frozen=True)
class Job:
    """One process's share of a model's work on an asset, for the variants that can share one load of it.

    `keys` are those to compute, by variant and by the fingerprint of their settings. `model` is how the model runs.
    """

    project: Project
    asset: str
    partitions: Sequence[Partition]
    keys: dict[tuple[str, str], list[str]]
    label: str
    model: ModelConfig


def work(job: Job) -> str | None:
    """Load the model, compute the job's units, and save them as they finish. Says which units failed, if any did."""
    share_the_cpu()
    plan, asset = Plan(job.project), ASSETS[job.asset]
    assert isinstance(asset, ModelAsset)
    wanted = plan.wanted(job.asset, job.partitions)
    works = {(each.variant, work.shards.fingerprint): work for each in wanted for work in plan.work(*each)}
    if not works.keys() >= job.keys.keys():
        raise HlvError(f"{job.label}: the checkpoint or hlv.lock changed while this step waited. Run it again.")
    loaded = works[next(iter(job.keys))].model
    server = loaded.config.server
    if not (server and server.launch):
        log.info(f"{job.label}: {'connecting to' if server else 'loading'} {loaded.config.checkpoint}")
    with serving(loaded, job.project) as model:
        shares = []
        for (variant, settings), keys in job.keys.items():
            share = replace(works[variant, settings], keys=keys)
            is_same = share.model.config == loaded.config
            own = model if is_same else reprompted(model, share.model.spec(job.project.layout.root))
            if (
                isinstance(own, Model)
                and not share.model.markers
                and (notes := share.model.marker_notes(job.project.layout))
            ):
                notes.note(own.chat)
            partitions = [each.partition for each in wanted if each.variant == variant]
            shares.append(Share(plan.context(job.asset, variant), partitions, share, own))
        return _compute(job, asset.kinds[shares[0].work.shards.kind], shares)


def _compute(job: Job, kind: ModelWork[Any], shares: Sequence[Share[Any]]) -> str | None:
    failed, reasons = list[str](), list[str]()
    with Progress(job.label, sum(map(len, job.keys.values())), kind.unit, shares[0].model.engine) as progress:
        for together in [shares] if kind.shares_passes else [[share] for share in shares]:
            failed += _compute_together(kind, together, progress, reasons)
    return _failure(job.label, failed, reasons[0]) if reasons else None


def _compute_together(
    kind: ModelWork[Any], shares: Sequence[Share[Any]], progress: Progress, reasons: list[str]
) -> list[str]:
    """Returns the names of the units that failed, and adds to `reasons` why they did."""
    names = [partial(kind.name, share.plan, share.partitions, share.work) for share in shares]
    left = [dict.fromkeys(share.work.keys) for share in shares]
    with ExitStack() as stack:
        writers, resuming = zip(*(stack.enter_context(_saving(kind, share)) for share in shares), strict=True)
        try:
            for place, done in kind.compute_together(resuming):
                if reason := _store(done, writers[place], names[place]):
                    reasons.append(reason)
                    continue
                for key in {row["key"] for row in done.rows}:
                    del left[place][key]
                    progress.advance()
        except RequestError as error:
            reasons.append(str(error))
    return [name(key) for name, keys in zip(names, left, strict=True) for key in keys] if reasons else []


@contextmanager
def _saving(kind: ModelWork[Any], share: Share[Any]) -> Iterator[tuple[ShardWriter, Share[Any]]]:
    """The writer of a share's units, and the share with a model that resumes its unfinished ones."""
    model, shards = share.model, share.work.shards
    libraries = ("hlv-assets", "transformers", *(() if model.spec.server else ("torch", "accelerate")))
    drafts, notes = Drafts(shards.drafts), {"versions": {name: version(name) for name in libraries}}
    with ShardWriter(shards.folder, kind.schema, notes, drafts.saving) as writer:
        before_hang_up.append(writer.save)
        yield writer, share._replace(model=drafts.attach(model) if isinstance(model, Model) else model)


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
