"""Time `hlv run` from stored logits to published results, on a synthetic grid of the paper's size or a multiple."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from string import ascii_lowercase

import numpy as np
import psutil
import pyarrow as pa
import yaml

from hlv_assets.execution.tables import refresh
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.store.database import open_published
from hlv_assets.store.shards import write_shard
from hlv_assets.studies.cross_cot.choices import MAPS
from hlv_assets.studies.cross_cot.logits.work import READING_SCHEMA, Reading
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.traces.work import TRACE_SCHEMA
from hlv_assets.work.partitions import Partition

DATASETS = {"three-way-1": (1514, 3), "three-way-2": (1599, 3), "two-way": (1532, 2)}
MODELS = [f"model-{number}" for number in range(7)]
STEPS, ROWS_PER_SHARD = 10, 20_000
TOP_TOKENS = [" A", " B", " C", " **", " the"]
NOTES = {"versions": {}, "tokens": 0, "seconds": 0}
HLV = [sys.executable, "-m", "hlv_assets"]
REFRESH = "from hlv_assets.execution.tables import refresh; from hlv_assets.planning.project import Project; "
REFRESH += "refresh(Project.open(), {})"


def make_project(root: Path, scale: float, words: int = 10) -> Project:
    """Items, traces and logits as if seven models had done their work. No weights are needed, since none is left."""
    random = np.random.default_rng(0)
    for name, (size, options) in DATASETS.items():
        counts = random.multinomial(100, random.dirichlet(np.ones(options), round(size * scale))).tolist()
        rows = (
            {"id": n, "question": f"{name} {n}", "options": list("xyz"[:options]), "label_counts": c}
            for n, c in enumerate(counts)
        )
        (root / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for alias in MODELS:
        (root / alias).mkdir()
        (root / alias / "config.json").write_text(json.dumps(alias))
    models = {alias: {"checkpoint": alias, "dtype": "float32"} for alias in MODELS}
    datasets = {name: {"path": f"{name}.jsonl"} for name in DATASETS}
    (root / "hlv.yaml").write_text(yaml.safe_dump({"models": models, "datasets": datasets, "cross_cot": {}}))
    project = Project.open(root)
    _write_traces(Plan(project), words)
    _write_logits(Plan(project), random)
    return project


def _write_traces(plan: Plan, words: int) -> None:
    """The words are drawn at random, so the traces compress worse than real ones."""
    random = np.random.default_rng(1)
    vocabulary = np.array(["".join(random.choice(list(ascii_lowercase), random.integers(2, 9))) for _ in range(3000)])
    for alias in MODELS:
        (work,) = plan.work("traces", Partition(source=alias))
        texts = {key: " ".join(random.choice(vocabulary, words)) for key in work.units}
        rows = [
            {"key": k, "reasoning": t, "digest": fingerprint(t), "n_words": words, "finish_reason": "stop"}
            for k, t in texts.items()
        ]
        write_shard(work.shards.folder, pa.Table.from_pylist(rows, TRACE_SCHEMA), NOTES)


def _write_logits(plan: Plan, random: np.random.Generator) -> None:
    study = plan.studies["cross_cot"]
    assert isinstance(study, CrossCotPlan)
    units: dict[str, dict[str, int]] = {item.prompt_key: {} for item in study.items}
    for item in study.items:
        units[item.prompt_key][item.prompt_key] = len(item.options)
    for alias in MODELS:
        for key, (trace, *_) in study.of(Reading).traces_by_key(alias).items():
            units[trace.item.prompt_key][key] = len(trace.item.options)
    for batch in _batches(units):
        keys, steps, sizes = zip(*batch, strict=True)
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        fixed = {"logsumexp": 23.0, "raw_logits": True, "n_tokens": 1000, "status": "ok"}
        columns = {"key": pa.array(keys), "step": pa.array(steps), "option_token_ids": pa.nulls(len(keys))}
        columns["first_token_mass"] = pa.nulls(len(keys))
        columns |= {name: pa.repeat(value, len(keys)) for name, value in fixed.items()}
        for shards in (plan.work("logits", Partition(alias, alias))[0].shards for alias in MODELS):
            logits = pa.ListArray.from_arrays(offsets, random.normal(20, 1.5, offsets[-1]).astype(np.float32))
            rows = pa.table(columns | {"logits": logits} | _top_tokens(len(keys), random))
            write_shard(shards.folder, rows.select(READING_SCHEMA.names).cast(READING_SCHEMA), NOTES)


def _top_tokens(rows: int, random: np.random.Generator) -> dict[str, pa.Array]:
    orders = random.permuted(np.tile(np.arange(len(TOP_TOKENS)), (rows, 1)), axis=1)
    shares = -np.sort(-random.dirichlet(np.full(len(TOP_TOKENS), 0.3), rows)).round(4)
    columns = {"top_tokens": pa.array(TOP_TOKENS).take(orders.ravel()), "top_probabilities": pa.array(shares.ravel())}
    return {name: pa.FixedSizeListArray.from_arrays(values, len(TOP_TOKENS)) for name, values in columns.items()}


def _batches(units: dict[str, dict[str, int]]) -> Iterator[list[tuple[str, int, int]]]:
    """Rows in the order of a real run: item by item, with all sources together."""
    batch: list[tuple[str, int, int]] = []
    for item_key, sizes in units.items():
        for key, size in sizes.items():
            batch += [(key, step, size) for step in ([0] if key == item_key else range(1, STEPS + 1))]
        if len(batch) >= ROWS_PER_SHARD:
            yield batch
            batch = []
    if batch:
        yield batch


def measure(command: list[str], root: Path) -> tuple[float, float]:
    """Seconds, and the peak in GB of the memory of all its processes together, with shared pages counted once."""
    start, peak = time.monotonic(), 0
    with subprocess.Popen(command, env=os.environ | {"HLV_PROJECT": str(root)}, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                top = psutil.Process(process.pid)
                family = (member.memory_full_info() for member in (top, *top.children(recursive=True)))
                peak = max(peak, sum(getattr(memory, "pss", memory.uss) for memory in family))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.monotonic() - start, peak / 1e9


def report(root: Path, scale: float, whole_run: bool) -> None:
    project = make_project(root, scale)
    refresh(project, ["items", "traces", "prefixes", "logits"])
    with open_published(project.layout) as con:
        ((readings,),) = con.sql("SELECT count(*) FROM logits").fetchall()

    def row(work: str, command: list[str], runs: int = 1) -> None:
        seconds, memory = zip(*(measure(command, root) for _ in range(runs)), strict=True)
        print(f"| {readings:,} | {work} | {runs} | {median(seconds):.1f} | {max(memory):.2f} |", flush=True)

    row(
        "all metrics in all modes, ANOVA, their intervals, and publishing",
        [sys.executable, "-c", REFRESH.format(["metrics", "anova"])],
    )
    if whole_run:
        run = [*HLV, "run", "--log-level", "error"]
        row("the rest of `hlv run`: `step_calibration`, plots, checks and the report", run)
        row("`hlv run` with nothing to do", run, runs=3)
        settings = yaml.safe_load((root / "hlv.yaml").read_text()) | {"cross_cot": {"maps": list(MAPS)}}
        (root / "hlv.yaml").write_text(yaml.safe_dump(settings))
        row("all maps, with the pool and the learning curves", [sys.executable, "-c", REFRESH.format(["maps"])])
    row("`hlv sql`", [*HLV, "sql", "SELECT count(*) FROM metrics"], runs=5)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--scales", nargs="+", type=float, default=[1, 10], help="multiples of the paper's 4,645 items")
    print("| Readings | Work | Runs | Seconds | Peak GB |\n|---|---|---|---|---|")
    for number, scale in enumerate(parser.parse_args().scales):
        with tempfile.TemporaryDirectory() as folder:
            report(Path(folder), scale, whole_run=number == 0)


if __name__ == "__main__":
    main()
