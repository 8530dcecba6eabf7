"""Small projects on tiny random-weight checkpoints, and ways to run and read them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest
import yaml

from hlv_assets.errors import HlvError
from hlv_assets.execution.materialize import materialize
from hlv_assets.execution.tables import publish_despite_failure, publish_now
from hlv_assets.extensions import Extensions
from hlv_assets.planning.graph import ASSETS, all_tables, ancestors
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.tasks import Scope
from hlv_assets.running import run_project
from hlv_assets.store.database import attach
from hlv_assets.store.sql import borrowed

ROOT = Path(__file__).resolve().parents[1]
HLV = [sys.executable, "-m", "hlv_assets"]
SMOL_135M, SMOL_360M = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"
OWN_FORK_SERVERS = {"HLV_MODEL_FORK_SERVER": "", "HLV_RUN_FORK_SERVER": ""}
"""With this in its environment, a command starts its own, as it does for users, and they are in its process tree."""
TABLES = all_tables(Extensions())
CROSS_COT = {"max_new_tokens": 24, "num_chunks": 2, "method": "char", "cue": "The Answer is:"}
CALIBRATION = {
    "questions": {"per_category": 1, "categories": ["anchor", "easy"]},
    "budgets": {"none": 0, "light": 8},
    "seeds": [1],
    "answer_tokens": 3,
    "confidence_tokens": 2,
    "cabstop": {"check_interval": 4, "self_consistency_k": 2},
}


def save_checkpoint(folder, seed):
    import torch

    from hlv_assets_tests.engine.families import CHATML, PLAIN, small_tokenizer
    from hlv_assets_tests.engine.local.tiny import build_model

    tokenizer = small_tokenizer(PLAIN, CHATML)
    model = build_model("llama", vocab_size=len(tokenizer), max_position_embeddings=2048, num_hidden_layers=2)
    torch.manual_seed(seed)
    torch.nn.init.normal_(model.lm_head.weight, std=0.2)
    model.generation_config.do_sample = True
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


class Lab:
    """A project whose settings a test edits."""

    ASSETS = tuple(name for name in ASSETS if name != "report")
    WORK = ("items", "traces", "prefixes", "logits", "questions", "responses")
    """The inputs and the models' usual work, for tests that need no statistics."""

    def __init__(self, folder, checkpoints, models=("a", "b"), **sections):
        self.folder, self.checkpoints = Path(folder), checkpoints
        self.folder.mkdir(parents=True, exist_ok=True)
        self.settings = {
            "models": {alias: self.model(alias) for alias in models},
            "datasets": {"demo": {"limit": 3}},
            "cross_cot": CROSS_COT,
            "bootstrap": {"resamples": 100},
        }
        self.set(**sections)

    @classmethod
    def copy_of(cls, source, folder, checkpoints):
        lab = cls(folder, checkpoints)
        shutil.copytree(source, folder, dirs_exist_ok=True)
        lab.settings = yaml.safe_load((source / "hlv.yaml").read_text())
        return lab

    def model(self, alias, **settings):
        return {"checkpoint": str(self.checkpoints[alias]), "dtype": "float32", **settings}

    def set(self, **sections):
        """Merge into sections. None removes a section, or a key in one."""
        for name, values in sections.items():
            merged = self.settings.pop(name, {}) | (values or {})
            if values is not None:
                self.settings[name] = {key: value for key, value in merged.items() if value is not None}
        draft = self.folder / "draft.yaml"
        draft.write_text(yaml.safe_dump(self.settings, sort_keys=False))
        draft.replace(self.folder / "hlv.yaml")

    @property
    def project(self):
        return Project.open(self.folder)

    @property
    def plan(self):
        return Plan(self.project)

    def build(self, *assets):
        """Materialize assets and publish them, as a run does, but in this process. By default all but the report."""
        project, plan = self.project, self.plan
        try:
            for asset in filter(plan.partitions, assets or self.ASSETS):
                materialize(project, asset, plan.partitions(asset))
        except HlvError:
            publish_despite_failure(project)
            raise
        if not project.layout.database.exists():
            for name in ("results.duckdb", project.layout.tables.relative_to(self.folder) / "published.json"):
                shutil.copy2(Path(_empty_project().name, name), self.folder / name)
        publish_now(project)

    def build_up_to(self, *assets):
        """Build some assets and what they rest on, and nothing else."""
        needed = set(assets).union(*map(ancestors, assets))
        self.build(*(asset for asset in ASSETS if asset in needed))

    def run(self):
        """`hlv run`, from this process."""
        run_project(self.project, Scope())

    def hlv(self, *args, **options):
        return hlv(*args, "--project", self.folder, **options)

    def start(self, *args, **environment):
        return background([*HLV, *map(str, args), "--project", str(self.folder)], self.folder, **environment)

    @contextmanager
    def database(self):
        with borrowed(self.folder / "spill") as con:
            attach(con, self.folder / "results.duckdb", read_only=True)
            yield con

    def sql(self, query):
        with self.database() as con:
            return con.execute(query).fetchall()

    def count(self, rows):
        return self.sql(f"SELECT count(*) FROM {rows}")[0][0]

    def tables(self):
        """Every table's rows, in order."""
        with self.database() as con:
            names = [name for (name,) in con.sql("SHOW TABLES").fetchall()]
            return {name: con.execute(f"FROM {name} ORDER BY ALL").fetchall() for name in names}

    def shards(self):
        return set(self.folder.glob("store/shards/*/*/*.parquet"))

    def saved_units(self):
        """The units in all shards. One that was computed twice is there twice."""
        keys = ((path.parent.name, set(pq.read_table(path)["key"].to_pylist())) for path in self.shards())
        return sorted((settings, key) for settings, unit_keys in keys for key in unit_keys)


@cache
def _empty_project():
    """Its database has every table and no results. Making those takes longer than most tests' own work."""
    folder = tempfile.TemporaryDirectory()
    publish_now(Lab(folder.name, {}, models="").project)
    return folder


def assert_same_tables(actual, expected, within=1e-5):
    """Equal but for the last digits of a float32, which depend on what shared a batch."""

    def flat(value):
        if isinstance(value, dict):
            return flat(sorted(value.items()))
        return [leaf for part in value for leaf in flat(part)] if isinstance(value, list | tuple) else [value]

    assert actual.keys() == expected.keys()
    for name in expected:
        near = [pytest.approx(x, within, within) if isinstance(x, float) else x for x in flat(expected[name])]
        assert flat(actual[name]) == near, name


def hlv(*args, check=True, cwd=None, stdin="", **environment):
    command, env = [*HLV, *map(str, args)], os.environ | environment
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env, input=stdin, timeout=1800)
    assert "Traceback" not in result.stderr, result.stderr
    assert not check or result.returncode == 0, result.stderr
    return result


@contextmanager
def background(command, log_folder, cwd=None, **environment):
    """A process whose whole tree is killed at the end. `process.output()` is what it has printed."""
    log = Path(log_folder) / f"{time.time_ns()}.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            command, stdout=file, stderr=file, cwd=cwd, env=os.environ | environment, start_new_session=True
        )
    process.output = log.read_text
    try:
        yield process
    finally:
        kill_tree(process)
        print(process.output()[-6000:])


def kill_tree(process):
    """SIGKILL a process and its descendants as one, so that none has time to react to another's death."""
    family = []
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(process.pid)
        root.suspend()
        family = [root, *root.children(recursive=True)]
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                action(member)
    process.wait()


def wait_until(condition, what, seconds=300, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def holding(database, *, read_only, sql="SELECT 1"):
    """Another process that has a database open, as a notebook would."""
    code = (
        "import duckdb, sys; c = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == 'True'); c.execute(sys.argv[3])"
    )
    command = [sys.executable, "-c", f"{code}; print(flush=True); sys.stdin.read(); c.close()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, str(database), str(read_only), sql], **pipes) as process:
        assert process.stdout.readline()
        yield process


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
