"""The check that `hlv doctor --gpu` and `benchmarks.gpu` make. On a GPU, models have their real widths and dtype."""

import subprocess
import sys
from functools import lru_cache
from importlib.metadata import PackageNotFoundError, packages_distributions, requires
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks.gpu.__main__ import main
from benchmarks.gpu.shapes import SHAPES, random_model, tiny
from hlv_assets.engine.local import LocalEngine, attention, checkup, paged_attention
from hlv_assets.engine.local.cache import Ancestry
from hlv_assets.engine.local.tiles import Tiler

from .tiny import DEVICES, Tokens

ON_A_BARE_GPU_MACHINE = ["torch", "transformers", "accelerate", "triton", "pytest", "hypothesis"]


@lru_cache(1)
def engine_of(name):
    if "cuda" in DEVICES:
        return LocalEngine(random_model(SHAPES[name], 4, "cuda", torch.bfloat16), Tokens())
    return LocalEngine(random_model(tiny(SHAPES[name]), 2, "cpu", torch.float32), Tokens())


def failed(engine):
    errors = checkup.errors(engine)
    print(errors)
    return {way for way, error in errors.items() if error >= checkup.tolerance(engine.model)}


def change_last_argument(monkeypatch, owner, name, change):
    function = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: function(*args[:-1], change(args[-1])))


def no_window_in_long_spans(monkeypatch):
    change_last_argument(monkeypatch, Tiler, "__init__", lambda kind: kind._replace(window=None))
    change_last_argument(monkeypatch, attention, "flash_attention", lambda window: None)


def no_window_in_pages(monkeypatch):
    change_last_argument(monkeypatch, paged_attention, "_visible", lambda window: None)


def no_window_in_branches(monkeypatch):
    change_last_argument(monkeypatch, Ancestry, "visible", lambda window: None)


def no_sinks_in_long_spans(monkeypatch):
    change_last_argument(monkeypatch, attention.PackedPass, "_attend_apart", lambda each: each._replace(sinks=None))


def no_sinks_in_pages(monkeypatch):
    change_last_argument(monkeypatch, paged_attention.PagedAttention, "attend", lambda each: each._replace(sinks=None))


@pytest.mark.parametrize(
    ("name", "fault", "way"),
    [
        ("gpt", no_window_in_long_spans, "reading"),
        ("gpt", no_window_in_pages, "decoding"),
        ("gpt", no_window_in_branches, "short branches"),
        ("gpt", no_sinks_in_long_spans, "reading"),
        ("gpt", no_sinks_in_pages, "decoding"),
        ("olmo", no_window_in_long_spans, "reading"),
        ("olmo", no_window_in_pages, "short branches"),
        ("olmo", no_window_in_branches, "long branches"),
    ],
)
def test_a_path_that_is_broken_on_purpose_fails_its_check(name, fault, way, monkeypatch):
    engine = engine_of(name)
    fault(monkeypatch)
    assert way in failed(engine)


@pytest.mark.parametrize("name", ["olmo", "gpt"])
def test_the_engine_as_it_is_passes(name):
    passed, facts = checkup.check_up(engine_of(name))
    assert passed and facts["fast path"] == "equals plain passes", facts
    assert ("peak memory" in facts) == ("cuda" in DEVICES)


def test_a_broken_engine_is_said_to_differ(monkeypatch):
    engine = engine_of("gpt")
    no_sinks_in_pages(monkeypatch)
    passed, facts = checkup.check_up(engine)
    assert not passed and facts["fast path"].startswith("DIFFERS")


def test_the_benchmark_fails_with_its_check(capsys, monkeypatch):
    no_window_in_pages(monkeypatch)
    monkeypatch.setattr("hlv_assets.engine.local.support.FLOAT32_TOLERANCE", 10)
    assert main(["--tiny", "--layers", "2", "--shapes", "gpt"]) == 1
    assert "FAILED: the logits are off" in capsys.readouterr().out


def with_requirements(names):
    found, waiting = set(), list(names)
    while waiting:
        if (name := canonicalize_name(waiting.pop())) in found:
            continue
        found.add(name)
        try:
            needs = map(Requirement, requires(name) or ())
        except PackageNotFoundError:
            continue
        waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return found


@pytest.mark.slow
def test_the_benchmark_and_these_tests_need_only_what_a_bare_gpu_machine_has():
    allowed = with_requirements(ON_A_BARE_GPU_MACHINE) - {"pydantic"} | {"hlv-assets"}  # Only typer's newest needs it.
    absent = [top for top, own in packages_distributions().items() if allowed.isdisjoint(map(canonicalize_name, own))]
    assert {"sentencex", "pydantic", "duckdb", "dagster"} <= set(absent)
    script = f"""
import os, sys
sys.modules.update(dict.fromkeys({absent}))
os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
import pytest
from benchmarks.gpu.__main__ import main
assert main(["--tiny", "--layers", "2", "--shapes", "qwen", "gpt"]) == 0
sys.exit(pytest.main(["--collect-only", "hlv_assets_tests/engine", "--ignore", "hlv_assets_tests/engine/server"]))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for side in ("a plain pass per trace", "engine, through formatting", "`generate`", "continuous batching"):
        assert done.stdout.count(f"| {side} |") == 2, done.stdout
