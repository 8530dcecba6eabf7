"""What the child process that holds a model does. Its end frees the GPU's memory, however the work went."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from hlv_assets.config.models import ModelConfig
from hlv_assets.engine.devices import share_the_cpu
from hlv_assets.engine.drafts import Drafts
from hlv_assets.engine.model import HostedModel, Model, reprompted
from hlv_assets.engine.protocol import RequestError
from hlv_assets.errors import HlvError
from hlv_assets.execution.fork_server import before_hang_up
from hlv_assets.execution.servers import serving
from hlv_assets.files.write import whole_characters
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.progress import Progress
from hlv_assets.store.layout import Layout
from hlv_assets.store.rows import Row
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.store.shards import ShardWriter
from hlv_assets.work.model_work import Batch, Work
from hlv_assets.work.models.identity import Identity
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Done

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
    plan, works = Plan(job.project), defaultdict(list)
    for each in plan.wanted(job.asset, job.partitions):
        for own in plan.work(*each):
            works[each.variant, own.shards.fingerprint].append(own)
    if not works.keys() >= job.keys.keys():
        raise HlvError(f"{job.label}: the checkpoint or hlv.lock changed while this step waited. Run it again.")
    loaded = works[next(iter(job.keys))][0].model
    server = loaded.config.server
    if not (server and server.launch):
        log.info(f"{job.label}: {'connecting to' if server else 'loading'} {loaded.config.checkpoint}")
    with serving(loaded, job.project) as model:
        batches = []
        for name, keys in job.keys.items():
            first, units = works[name][0], {key: unit for own in works[name] for key, unit in own.units.items()}
            opened = under_settings(model, loaded, first.model, job.project.layout)
            if opened.chat and not first.model.markers and (notes := first.model.marker_notes(job.project.layout)):
                notes.note(opened.chat)
            # A unit is gone if the shard of its trace has meanwhile been set aside as damaged.
            batches.append((first.shards, Batch(first.kind, [units[key] for key in keys if key in units], opened)))
        return _compute(job, batches)


def work_without_model(label: str, works: Sequence[Work[Any]]) -> Iterator[str]:
    """Compute and save the missing units that need no model, in this process. Says which of them failed."""
    taken: set[tuple[str, str]] = set()
    for own in works:
        left = {key: own.units[key].label for key in own.missing if (own.shards.fingerprint, key) not in taken}
        taken.update((own.shards.fingerprint, key) for key in left)
        notes = {"versions": {"hlv-assets": version("hlv-assets")}}
        with ShardWriter(own.shards.folder, own.kind.schema, notes) as writer:
            try:
                for done in own.kind.compute_without_model(own, [own.units[key] for key in left]):
                    writer.add(list(map(mended, done.rows)), done.tokens)
                    del left[done.rows[0]["key"]]
            except RequestError as error:
                yield _failure(label, list(left.values()), str(error))


def under_settings(
    model: Model | HostedModel, loaded: Identity, wanted: Identity, layout: Layout
) -> Model | HostedModel:
    """A model that was opened as `loaded`, under the prompts and the sampling of another variant."""
    return model if wanted.config == loaded.config else reprompted(model, wanted.spec(layout.root))


def _compute(job: Job, batches: Sequence[tuple[ShardSet, Batch[Any]]]) -> str | None:
    failed, reasons, first = list[str](), list[str](), batches[0][1]
    with Progress(job.label, sum(map(len, job.keys.values())), first.kind.unit, first.model.engine) as progress:
        for together in [batches] if first.kind.shares_passes else [[batch] for batch in batches]:
            failed += _compute_together(together, progress, reasons)
    return _failure(job.label, failed, reasons[0]) if reasons else None


def _compute_together(
    batches: Sequence[tuple[ShardSet, Batch[Any]]], progress: Progress, reasons: list[str]
) -> list[str]:
    """Returns the labels of the units that failed, and adds to `reasons` why they did."""
    left = [{unit.key: unit.label for unit in batch.units} for _, batch in batches]
    with ExitStack() as stack:
        writers, resuming = zip(*(stack.enter_context(_saving(*each)) for each in batches), strict=True)
        try:
            for place, done in resuming[0].kind.compute_together(resuming):
                if reason := _store(done, writers[place], left[place]):
                    reasons.append(reason)
                    continue
                for key in {row["key"] for row in done.rows}:
                    del left[place][key]
                    progress.advance()
        except RequestError as error:
            reasons.append(str(error))
    return [label for labels in left for label in labels.values()] if reasons else []


@contextmanager
def _saving(shards: ShardSet, batch: Batch[Any]) -> Iterator[tuple[ShardWriter, Batch[Any]]]:
    """The writer of a batch's units, and the batch with a model that resumes its unfinished ones."""
    model = batch.model
    libraries = ("hlv-assets", "transformers", *(() if model.spec.server else ("torch", "accelerate")))
    drafts, notes = Drafts(shards.drafts), {"versions": {name: version(name) for name in libraries}}
    with ShardWriter(shards.folder, batch.kind.schema, notes, drafts.saving) as writer:
        before_hang_up.append(writer.save)
        yield writer, batch._replace(model=drafts.attach(model) if isinstance(model, Model) else model)


def _store(done: Done, writer: ShardWriter, labels: Mapping[str, str]) -> str | None:
    """Add finished units to the shard, or say why they cannot be stored."""
    for row in done.rows:
        if (whole := mended(row)) != row:
            log.warning(f"{labels[row['key']]}: the reply holds half a character, which is stored as U+FFFD.")
            row.update(whole)
    try:
        writer.add(done.rows, done.tokens)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError) as error:
        return f"A reply cannot be stored: {error}."
    return None


def mended(row: Row) -> Row:
    """A row in which no text holds half a character."""
    return {column: _mended(value) for column, value in row.items()}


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
