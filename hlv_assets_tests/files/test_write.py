import csv
import errno
import io
import os
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hlv_assets.errors import HlvError
from hlv_assets.files.records import read_records
from hlv_assets.files.write import atomic, write_csv, write_jsonl

texts = st.text("=+-@'\",;|\t\r\n\0 \u2028\ufeffaé1", max_size=8) | st.text()


def test_formulas_stay_text_and_negative_numbers_stay_numbers(capsys):
    row = ["=1+1", " @SUM(A1)", "-2+3", "\tx", "-0.5", -3, None, ["=a", 1], np.array([0.5]), np.float64(-0.1), True]
    write_csv(None, list("abcdefghijk"), iter([row]))
    cells = list(csv.reader(capsys.readouterr().out.splitlines()))[1]
    assert cells == ["'=1+1", "' @SUM(A1)", "'-2+3", "'\tx", "-0.5", "-3", "", '["=a", 1]', "[0.5]", "-0.1", "true"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=4), st.sampled_from(["f.csv", "f.jsonl"]))
def test_any_text_comes_back_unchanged(tmp_path_factory, pairs, name):
    path = tmp_path_factory.getbasetemp() / name
    rows = [{"id": f"r{n}", "=a": a, "b": b} for n, (a, b) in enumerate(pairs)]
    if name == "f.csv":
        write_csv(path, ["id", "=a", "b"], rows)
    else:
        write_jsonl(path, rows)
    assert [record.values for record in read_records(path, ["id"])] == rows


def test_a_failure_midway_leaves_the_old_file_and_nothing_else(tmp_path):
    def rows():
        yield {"a": 2}
        raise HlvError("bad row")

    write_jsonl(tmp_path / "f", [{"a": 1}])
    with pytest.raises(HlvError, match="bad row"):
        write_jsonl(tmp_path / "f", rows())
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"a": 1}\n']


def test_a_full_disk_is_a_message(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(HlvError, match=r"f.csv: cannot be written \(No space left"):
        write_csv(tmp_path / "f.csv", ["a"], [[1]])
    assert not list(tmp_path.iterdir())


def test_a_link_is_written_through_and_the_file_keeps_its_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(mode=0o600)
    link.symlink_to(real)
    with atomic(link) as temporary:
        temporary.write_text("new")
    assert (real.read_text(), real.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(HlvError, match="is a folder"):
        write_jsonl(tmp_path, [])


def test_standard_output_is_utf_8_in_any_locale(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    write_csv(None, ["a"], [["é"]])
    assert sys.stdout.buffer.getvalue() == "a\né\n".encode()


def test_a_library_s_error_is_not_blamed_on_the_disk(tmp_path):
    with pytest.raises(OSError, match="no such model"), atomic(tmp_path / "f"):
        raise OSError("no such model")
