import errno
import struct

import pytest

from hlv_assets import open_results
from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import publish_now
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

    def update_beside_a_writer(*args):
        with pytest.raises(AssertionError), holding(grown.folder / "results.duckdb", read_only=False):
            pass
        update(*args)

    update = publish._update
    monkeypatch.setattr(publish, "_update", update_beside_a_writer)
    grown.build("items")
    assert grown.count("items") == 4


def test_a_dropped_table_or_a_deleted_database_is_restored(lab):
    lab.build("items")
    with holding(lab.folder / "results.duckdb", read_only=False, sql="DROP TABLE items"):
        pass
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
