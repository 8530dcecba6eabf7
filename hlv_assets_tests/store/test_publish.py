import errno
import os
import struct
import time
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from hlv_assets import open_results
from hlv_assets.errors import HlvError
from hlv_assets.execution.materialize import materialize
from hlv_assets.execution.tables import PUBLISH_SECONDS, contents, publish_now
from hlv_assets.store.builds import SHARED_TABLES
from hlv_assets.store.publish import publish
from hlv_assets.work.partitions import WHOLE
from hlv_assets_tests.projects import TABLES, holding


@pytest.fixture
def grown(lab):
    """Three items are published, and the settings ask for four."""
    lab.build("items")
    lab.set(datasets={"demo": {"limit": 4}})
    return lab


def test_a_reader_keeps_its_snapshot_and_blocks_nothing(grown):
    with holding(grown.folder / "results.duckdb", read_only=True), open_results(grown.folder) as earlier:
        grown.build("items")
        assert (len(earlier.table("items")), grown.count("items")) == (3, 4)


def test_a_writer_puts_publishing_off_and_its_table_survives(grown, cli, caplog):
    mine = "CREATE TABLE mine AS SELECT 7; CREATE VIEW my_view AS FROM items"
    with holding(grown.folder / "results.duckdb", read_only=False, sql=mine):
        grown.build("items")
        assert "open for writing" in caplog.text
        assert "open for writing" in cli("sql", "SELECT 1", "--project", grown.folder, status=1).err
    assert "unpublished" in cli("sql", "SELECT 1", "--project", grown.folder).err
    assert publish_now(grown.project)
    assert (grown.count("my_view"), grown.sql("FROM mine")) == (4, [(7,)])
    assert "unpublished" not in cli("sql", "SELECT 1", "--project", grown.folder).err


def test_the_log_of_a_crashed_writer_is_replayed(grown):
    with holding(grown.folder / "results.duckdb", read_only=False, sql="CREATE TABLE mine AS SELECT 7") as user:
        user.kill()
    assert (grown.folder / "results.duckdb.wal").exists()
    grown.build("items")
    assert (grown.count("items"), grown.sql("FROM mine")) == (4, [(7,)])


def test_no_writer_slips_in_while_the_copy_is_updated(grown, monkeypatch):
    from hlv_assets.store import publish

    def update_beside_a_writer(*args, **options):
        with pytest.raises(AssertionError), holding(grown.folder / "results.duckdb", read_only=False):
            pass
        update(*args, **options)

    update = publish._update
    monkeypatch.setattr(publish, "_update", update_beside_a_writer)
    grown.build("items")
    assert grown.count("items") == 4


def test_a_dropped_table_or_a_deleted_database_is_restored(lab):
    lab.build("items")
    edit(lab, "DROP TABLE items")
    publish_now(lab.project)
    assert lab.count("items") == 3
    (lab.folder / "results.duckdb").unlink()
    publish_now(lab.project)
    assert lab.count("items") == 3


def test_a_file_that_is_no_database_is_named_and_left_alone(lab):
    (lab.folder / "results.duckdb").write_bytes(b"precious" * 4096)
    with pytest.raises(HlvError, match=r"results\.duckdb: cannot be opened"):
        lab.build("items")
    assert (lab.folder / "results.duckdb").read_bytes() == b"precious" * 4096


def test_a_full_disk_is_explained_and_leaves_the_database_whole(grown, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("shutil.copyfileobj", full)
        with pytest.raises(HlvError, match="the disk is full"):
            grown.build("items")
    assert grown.count("items") == 3
    assert not list(grown.folder.glob(".results*"))
    grown.build("items")
    assert grown.count("items") == 4


def test_the_file_keeps_the_storage_version_of_duckdb_1_0_and_comments_everything(grown):
    grown.build("items")
    assert struct.unpack_from("<4sQ", (grown.folder / "results.duckdb").read_bytes(), 8) == (b"DUCK", 64)
    ours = "database_name = 'results' AND schema_name = 'main'"
    assert grown.count(f"duckdb_tables() WHERE {ours} AND comment <> ''") == len(TABLES)
    assert grown.count(f"duckdb_columns() WHERE {ours} AND coalesce(comment, '') = ''") == 0


def edit(lab, sql):
    with holding(lab.folder / "results.duckdb", read_only=False, sql=sql):
        pass


def test_edited_tables_are_named_by_status_and_repaired_by_a_run(finished, cli):
    project, before = ("--project", finished.folder), finished.tables()
    edit(finished, "CREATE SCHEMA mine; CREATE TABLE mine.metrics AS SELECT 7")
    assert "Everything is up to date" in cli("status", *project).out
    edit(finished, "UPDATE metrics SET jsd = 0; DELETE FROM traces; ALTER TABLE items ALTER label_dist TYPE VARCHAR")
    edit(finished, "INSERT INTO control_effects (model) VALUES ('x'); ALTER TABLE logits DROP step")
    printed = cli("status", *project).out
    assert "changed control_effects, items, logits, metrics, traces in results.duckdb" in printed
    assert "Everything is up to date" not in printed
    assert "restoring" in cli("run", *project).err
    assert (finished.tables(), finished.sql("FROM mine.metrics")) == (before, [(7,)])
    assert "Everything is up to date" in cli("status", *project).out


def test_an_edit_does_not_survive_in_a_table_that_gets_more_rows(built, loads):
    edit(built, "UPDATE traces SET reasoning = 'edited'")
    built.set(models={"c": built.model("c")})
    built.build("traces")
    assert (built.count("traces"), built.count("traces WHERE reasoning = 'edited'")) == (9, 0)


@pytest.mark.parametrize("rebuilt", [True, False])
def test_rows_that_a_release_without_their_table_left_behind_are_replaced(built, rebuilt):
    layout, now, before = built.project.layout, contents(built.plan), built.count("anova")
    builds = {"base": [build for build in now.builds if "anova" not in build.rows]}
    older = {name: table for name, table in now.tables.items() if name != "anova"}
    publish(layout, replace(now, tables=older, variants=builds))
    assert built.count("anova") == before > 0
    publish(layout, now if rebuilt else replace(now, variants=builds))
    assert built.count("anova") == (before if rebuilt else 0)


@pytest.mark.parametrize(
    "mine",
    [
        "CREATE TABLE anova AS SELECT 7 AS x; CREATE INDEX mine ON anova (x)",
        'CREATE VIEW "ANOVA" AS SELECT 7',
        "CREATE TABLE anova AS SELECT 7 AS x; COMMENT ON TABLE anova IS 'Mine'; COMMENT ON COLUMN anova.x IS 'Seven'",
    ],
)
def test_a_users_table_with_a_name_that_a_release_takes_is_kept(grown, caplog, mine):
    edit(grown, f"DROP TABLE anova; CREATE TABLE anova_yours AS SELECT 1; {mine}")
    grown.build("items")
    assert (grown.sql("FROM anova_yours2"), grown.sql("FROM anova_yours"), grown.count("anova")) == ([(7,)], [(1,)], 0)
    assert "is kept as" in caplog.text


def test_a_step_publishes_only_rows_that_have_waited_long_enough(lab):
    lab.build("items")
    lab.set(datasets={"demo": {"limit": 4}})
    materialize(lab.project, "items", [WHOLE])
    assert (lab.count("items"), lab.project.layout.unpublished.exists()) == (3, True)
    os.utime(lab.project.layout.unpublished, (0, time.time() - PUBLISH_SECONDS - 1))
    lab.set(datasets={"demo": {"limit": 5}})
    materialize(lab.project, "items", [WHOLE])
    assert (lab.count("items"), lab.project.layout.unpublished.exists()) == (5, False)


def test_every_row_belongs_to_the_partition_that_built_it(built, loads):
    """A partition's rows are replaced by its columns, so a row of another would be published twice."""
    parts = {"hints": {"wordings": ["key"]}, "sentences": {}, "rollouts": {"samples": 2, "cuts": 1}}
    built.set(cross_cot=parts | {"sources": ["a"], "readers": ["a"], "controls": ["filler"]})
    built.build()
    tables = [(each, name) for each in built.plan.builds() for name in each.rows if name not in SHARED_TABLES]
    assert "hint_answers" in [name for _, name in tables]
    for build, name in tables:
        rows = pq.read_table(build.file(name), columns=list(build.where)).to_pylist()
        assert all(row == build.where for row in rows), name
