"""The child process that holds a model. Its end frees the GPU's memory, however the work went.

It reads a pickled `Job` from standard input, and writes log records to standard output as JSON lines.
When standard input closes, its parent has stopped or died: it saves what is finished and exits.
"""

import json
import logging
import os
import pickle
import sys
import threading
from contextlib import ExitStack
from importlib.metadata import version

from hlv_assets.engine.devices import share_the_cpu
from hlv_assets.engine.model import open_model
from hlv_assets.errors import HlvError
from hlv_assets.pipeline.model_work import SCHEMAS, Job, compute
from hlv_assets.pipeline.plan import Plan
from hlv_assets.progress import Progress
from hlv_assets.store.shards import ShardWriter

log = logging.getLogger("hlv_assets")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps([record.levelno, record.getMessage()])


def work(job: Job, writers: list[ShardWriter]) -> None:
    plan = Plan(job.project)
    works = {w.shelf.fingerprint: w for partition in job.partitions for w in plan.work(job.asset, partition)}
    if not works.keys() >= job.keys.keys():
        raise HlvError(f"{job.label}: the checkpoint or hlv.lock changed while this step waited. Run it again.")
    identity = next(iter(works.values())).model
    log.info(f"{job.label}: {'connecting to' if identity.config.server else 'loading'} {identity.config.checkpoint}")
    model = open_model(identity.spec(job.project.layout.root))
    libraries = ("hlv-assets", "transformers", *(() if identity.config.server else ("torch", "accelerate")))
    notes = {"versions": {name: version(name) for name in libraries}}
    unit = "readings" if job.asset == "logits" else "traces"
    with ExitStack() as stack:
        progress = stack.enter_context(Progress(job.label, sum(map(len, job.keys.values())), unit, model.engine))
        for shelf in (works[name].shelf for name in job.keys):
            writers.append(stack.enter_context(ShardWriter(shelf.folder, SCHEMAS[shelf.kind], notes)))
            for done in compute(plan, job, shelf, model):
                writers[-1].add(done.rows, done.tokens)
                progress.advance(len({row["key"] for row in done.rows}))


def _exit_with_parent(writers: list[ShardWriter]) -> None:
    os.read(0, 1)
    try:
        for writer in writers:
            writer.save()
    finally:
        os._exit(1)


def main() -> int:
    share_the_cpu()
    # Libraries that print must not corrupt the log lines.
    handler = logging.StreamHandler(os.fdopen(os.dup(1), "w"))
    os.dup2(2, 1)
    handler.setFormatter(_JsonLines())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    job, writers = pickle.load(sys.stdin.buffer), list[ShardWriter]()
    threading.Thread(target=_exit_with_parent, args=(writers,), daemon=True).start()
    try:
        work(job, writers)
    except HlvError as error:
        log.critical(str(error))
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # Everything is on disk, and unloading torch takes seconds.
