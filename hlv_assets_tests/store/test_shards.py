import os

import pyarrow as pa
import pytest

from hlv_assets.errors import HlvError
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.store.shards import ShardWriter, shard_paths, write_shard
from hlv_assets_tests.projects import assert_same_tables, wait_until

SCHEMA = pa.schema({"key": pa.string(), "value": pa.int64()})


def test_finished_work_is_saved_while_the_next_unit_is_still_running(tmp_path, monkeypatch):
    monkeypatch.setenv("HLV_SAVE_SECONDS", "0.05")
    with ShardWriter(tmp_path, SCHEMA, {}) as writer:
        writer.add([{"key": "k", "value": 1}], tokens=1)
        wait_until(lambda: shard_paths(tmp_path), "the timer saves")
    assert len(shard_paths(tmp_path)) == 1


def test_a_unit_that_was_saved_twice_is_read_once(tmp_path):
    folder = ShardSet(tmp_path, "logits", {}).folder
    write_shard(folder, pa.table({"key": ["k", "k"], "value": [1, 2]}), {})
    assert list(ShardSet(tmp_path, "logits", {}).shard_of) == ["k"]
    write_shard(folder, pa.table({"key": ["k", "k", "l"], "value": [3, 4, 5]}), {})
    assert ShardSet(tmp_path, "logits", {}).rows(["k", "l"], SCHEMA)["value"].to_pylist() == [1, 2, 5]


def flip_a_bit(path):
    content, status = bytearray(path.read_bytes()), path.stat()
    content[40] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_truncated_shard_is_named_and_only_its_work_is_redone(built, loads, caplog):
    lab = built
    before, shard = lab.tables(), next(path for path in lab.shards() if "logits" in path.parts)
    shard.write_bytes(shard.read_bytes()[:100])
    loads.clear()
    lab.build()
    assert f"{shard}: this shard is damaged" in caplog.text
    assert [asset for asset, *_ in loads] == ["logits"]
    assert_same_tables(lab.tables(), before)


def test_a_silently_flipped_bit_never_reaches_a_model(lab, loads):
    lab.build("traces")
    flip_a_bit(min(lab.shards()))
    with pytest.raises(HlvError, match="this shard is damaged"):
        lab.build("logits")
    lab.build(*lab.WORK)
    assert lab.count("logits") == 36


def test_damaged_caches_and_table_files_are_rebuilt_without_a_model(built, loads):
    lab = built
    before = lab.tables()
    for path in [*lab.folder.glob("store/shards/*/*/index.cache"), *lab.folder.glob("store/tables/*/logits/*/*")]:
        path.write_bytes(b"junk")
    loads.clear()
    lab.build()
    assert (loads, lab.tables()) == ([], before)
