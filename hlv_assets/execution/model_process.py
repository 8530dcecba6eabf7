"""What the child process that holds a model does. Its end frees the GPU's memory, however the work went."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

from hlv_assets.engine.devices import share_the_cpu
from hlv_assets.engine.model import open_model
from hlv_assets.errors import HlvError
from hlv_assets.execution.fork_server import before_hang_up
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.progress import Progress
from hlv_assets.store.shards import ShardWriter
from hlv_assets.studies.base import ModelAsset, Partition

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One process's share of a model's work on an asset: the keys to compute, by the fingerprint of their settings."""

    project: Project
    asset: str
    partitions: Sequence[Partition]
    keys: dict[str, list[str]]
    label: str


def work(job: Job) -> None:
    """Load the model, compute the job's units, and save them as they finish."""
    share_the_cpu()
    plan, asset = Plan(job.project), ASSETS[job.asset]
    assert isinstance(asset, ModelAsset)
    works = {w.shards.fingerprint: w for partition in job.partitions for w in plan.work(job.asset, partition)}
    if not works.keys() >= job.keys.keys():
        raise HlvError(f"{job.label}: the checkpoint or hlv.lock changed while this step waited. Run it again.")
    identity = next(iter(works.values())).model
    log.info(f"{job.label}: {'connecting to' if identity.config.server else 'loading'} {identity.config.checkpoint}")
    model = open_model(identity.spec(job.project.layout.root))
    libraries = ("hlv-assets", "transformers", *(() if identity.config.server else ("torch", "accelerate")))
    notes = {"versions": {name: version(name) for name in libraries}}
    with Progress(job.label, sum(map(len, job.keys.values())), asset.work.unit, model.engine) as progress:
        for share in (replace(works[name], keys=keys) for name, keys in job.keys.items()):
            with ShardWriter(share.shards.folder, asset.work.schema, notes) as writer:
                before_hang_up.append(writer.save)
                for done in asset.work.compute(plan.study(job.asset), job.partitions, share, model):
                    writer.add(done.rows, done.tokens)
                    progress.advance(len({row["key"] for row in done.rows}))
