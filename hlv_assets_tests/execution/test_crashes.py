"""A process that dies at any of the places where it writes loses nothing that it had saved."""

import os
from pathlib import Path

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.execution import dispatch, model_process
from hlv_assets.execution.processes import Child
from hlv_assets_tests.projects import assert_same_tables

# In the order in which a run reaches them. Each is a rename into place.
WRITE_POINTS = {
    "the table of the settings": "tables/*/settings/*/build.json",
    "a table file": "tables/*/items/*/*.parquet",
    "the first database": "results.duckdb",
    "the label of some shards": "shards/traces/*/settings.json",
    "a shard of traces": "shards/traces/*/*.parquet",
    "the index of some shards": "shards/traces/*/index.cache",
    "a manifest": "tables/*/traces/*/build.json",
    "a later database": "results.duckdb",
    "a shard of readings": "shards/logits/*/*.parquet",
    "one of a build's two tables": "tables/*/metrics/*/item_metrics.*.parquet",
    "the last manifest": "tables/*/anova/*/build.json",
}


def build_and_die(lab, pattern, moment):
    """In a child process: exit without any clean-up, just before or after the first rename onto a matching path."""
    rename = Path.replace

    def rename_or_die(path, target):
        if moment == "after" or not target.match(pattern):
            rename(path, target)
        if target.match(pattern):
            os._exit(9)

    Path.replace = rename_or_die
    dispatch._run_child = lambda job, **_: model_process.work(job)
    lab.build("items")
    lab.build()


@pytest.mark.slow
def test_death_before_and_after_each_write_loses_nothing_and_repeats_nothing(built, tmp_path):
    lab = type(built)(tmp_path / "crashing", built.checkpoints)
    with dispatch.MODEL_SERVER.borrow() as address:
        for name, pattern in WRITE_POINTS.items():
            for moment in ("before", "after"):
                saved, child = lab.shards(), Child(address, build_and_die, lab, pattern, moment)
                while not child.has_ended(1):
                    pass
                with pytest.raises(HlvError, match="was killed"):
                    child.result(f"{moment} {name}")
                assert saved <= lab.shards(), f"{moment} {name}"
                assert not (lab.folder / "results.duckdb").exists() or lab.count("items") == 3
    lab.build()
    assert lab.saved_units() == built.saved_units()
    assert_same_tables(lab.tables(), built.tables())
