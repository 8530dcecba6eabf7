import pytest

from hlv_assets.store.sql import borrowed


def test_a_borrowed_connection_has_nothing_of_the_one_before(tmp_path):
    with borrowed(tmp_path / "first", "200MB") as con:
        con.execute("CREATE TABLE kept AS SELECT 1; CREATE TEMP VIEW shown AS SELECT 2; SET threads = 1")
        con.execute(f"ATTACH '{tmp_path}/a.duckdb' AS results")
    with borrowed(tmp_path / "second", "400MiB") as con:
        assert con.sql("SHOW ALL TABLES").fetchall() == []
        assert ("results",) not in con.sql("SHOW DATABASES").fetchall()
        assert con.sql("SELECT current_setting('memory_limit')").fetchall() == [("400.0 MiB",)]


def test_a_failed_block_leaves_no_open_file(tmp_path):
    with pytest.raises(KeyError), borrowed(tmp_path / "spill") as con:
        con.execute(f"ATTACH '{tmp_path}/a.duckdb' AS results; CREATE TABLE results.t AS SELECT 1")
        raise KeyError
    assert not list(tmp_path.glob("*.wal"))
