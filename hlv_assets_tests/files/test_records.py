import gzip
import json
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hlv_assets.errors import HlvError
from hlv_assets.files import text
from hlv_assets.files.records import read_records

ROWS = [{"id": "a", "text": "one, two", "p": 0.25}, {"id": "b", "text": "x\ny", "p": 1.234}]
CSV = 'id,text,p\na,"one, two",0.25\nb,"x\ny",1.234\n'
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)
FORMS = [
    ("f.csv", CSV, [2, 3]),
    ("f.csv", CSV.replace("\n", "\r\n"), [2, 3]),
    ("f.csv", "Ratings, May\n\n" + CSV + ",,\n\n", [4, 5]),
    ("f.csv", 'sep=;\nRatings;;\n ID ; Text;P;\na;one, two;0,25;\n;;;\nb;"x\ny";1,234;\n', [4, 6]),
    ("f.csv", ',id,text,p\n0,a, "one, two",25%\n,id,text,p\n1,b,"x\ny",1.234\n', [2, 4]),
    ("f.txt", 'id\ttext\tp\na\tone, two\t0.25\nb\t"x\ny"\t1.234', [2, 3]),
    ("f.jsonl", "\n" + JSONL.replace("\n", "\r\n\r\n"), [2, 4]),
    ("f.json", JSONL.replace("\n", "\n\ufeff"), [1, 2]),
    ("f.json", json.dumps(ROWS, indent=1), [2, 7]),
    ("f.json", json.dumps({"data": ROWS}, indent=1), [3, 8]),
    ("f.json", json.dumps({row["id"]: {"text": row["text"], "p": row["p"]} for row in ROWS}, indent=1), [2, 6]),
    ("f.jsonl", "\n".join(json.dumps(row, indent=1) for row in ROWS), [1, 6]),
]


def read(folder, name, content, expect=("id", "text"), encoding="utf-8"):
    (folder / name).write_bytes(content.encode(encoding))
    return read_records(folder / name, expect)


def plain(records):
    return [{"id": r.text("id"), "text": r.text("text"), "p": r.number("p")} for r in records]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le"])
@pytest.mark.parametrize(("name", "content", "lines"), FORMS)
def test_each_form_gives_the_same_records_with_their_lines(tmp_path, name, content, lines, encoding):
    records = read(tmp_path, name, content, encoding=encoding)
    assert plain(records) == ROWS
    assert [record.where for record in records] == [f"{tmp_path / name}:{line}" for line in lines]


@pytest.mark.parametrize(("name", "content", "lines"), FORMS[::3])
def test_gzip_changes_nothing(tmp_path, name, content, lines):
    (path := tmp_path / f"{name}.gz").write_bytes(packed := gzip.compress(content.encode("utf-16")))
    assert plain(read_records(path, ["id"])) == ROWS
    path.write_bytes(packed[:-9])
    with pytest.raises(HlvError, match=f"{path.name}: cannot be read"):
        read_records(path)


@pytest.mark.parametrize("name", ["f.xlsx", "f.ods"])
def test_a_workbook_gives_the_records_of_its_sheet_with_their_rows(tmp_path, name, caplog):
    rows = pd.DataFrame(ROWS).assign(id=[1, 2])
    with pd.ExcelWriter(str(tmp_path / name)) as book:
        pd.DataFrame({"Notes": ["Rated in May"]}).to_excel(book, sheet_name="About", index=False)
        rows.to_excel(book, sheet_name="Items", startrow=2, startcol=1, index=False)
    records = read_records(tmp_path / name, ["id", "text"])
    assert plain(records) == [row | {"id": str(n)} for n, row in enumerate(ROWS, 1)]
    assert ([record.where for record in records], caplog.text) == ([f"{tmp_path / name}:Items:{n}" for n in (4, 5)], "")


def test_a_second_sheet_of_records_is_not_left_out_in_silence(tmp_path, caplog):
    with pd.ExcelWriter(tmp_path / "f.xlsx") as book:
        for sheet in ("Train", "Test"):
            pd.DataFrame(ROWS).to_excel(book, sheet_name=sheet)
    assert plain(read_records(tmp_path / "f.xlsx", ["id"])) == ROWS
    assert "the sheet 'Train' is read, and not 'Test'" in caplog.text
    assert ":Test:" in read_records(tmp_path / "f.xlsx", under="Test")[0].where


def test_an_array_may_stand_beside_a_version(tmp_path):
    assert plain(read(tmp_path, "f.json", json.dumps({"Version": 1, "Data": ROWS}))) == ROWS


def test_records_stand_under_the_key_whose_fields_fit_and_a_tie_needs_a_setting(tmp_path):
    assert plain(read(tmp_path, "f.json", json.dumps({"metrics": [{"name": "x"}] * 3, "rows": ROWS}))) == ROWS
    (record,) = read(tmp_path, "f.json", json.dumps({"id": 1, "text": "t", "votes": [{"id": 2}]}))
    assert record.get("id") == 1
    with pytest.raises(HlvError, match=r"under 'train' and 'test'.*`records`"):
        read(tmp_path, "f.json", json.dumps({"train": ROWS[:1], "test": ROWS}))
    assert plain(read_records(tmp_path / "f.json", ["id"], under="test")) == ROWS
    with pytest.raises(HlvError, match="Did you mean 'test'"):
        read_records(tmp_path / "f.json", under="tset")


def test_a_dotted_name_reaches_into_a_nested_value(tmp_path):
    (record,) = read(tmp_path, "f.csv", """id,example\n1,"{'Premise': 'p', 'more': ['a' 'b, c']}"\n""")
    reached = record.reaching(["example.premise", "example.more.1", "example.absent"])
    assert [reached.get(f"example.{name}") for name in ("premise", "more.1", "absent")] == ["p", "b, c", None]


def test_parquet_keeps_lists_and_maps(tmp_path):
    votes = pa.array([[("yes", 2)], []], pa.map_(pa.string(), pa.int64()))
    pq.write_table(pa.Table.from_pylist(ROWS).append_column("votes", votes), tmp_path / "f.parquet")
    records = read_records(tmp_path / "f.parquet")
    assert plain(records) == ROWS
    assert records[0].get("votes") == {"yes": 2}


def test_a_title_is_skipped_without_expected_columns(tmp_path):
    assert plain(read(tmp_path, "f.csv", "Ratings\n" + CSV, expect=())) == ROWS


def test_a_data_row_is_not_taken_for_the_header(tmp_path):
    records = read(tmp_path, "f.csv", "a,b\nid,text\n1,2\n")
    assert [record.values for record in records] == [{"a": "id", "b": "text"}, {"a": "1", "b": "2"}]


def test_a_tsv_file_that_quotes_nothing_keeps_its_quotation_marks(tmp_path):
    records = read(tmp_path, "f.tsv", 'id\ttext\na\t"No," she said\nb\tfine\n')
    assert [record.get("text") for record in records] == ['"No," she said', "fine"]


def test_a_point_among_decimal_commas_is_ambiguous(tmp_path):
    records = read(tmp_path, "f.csv", "id;p\na;0,5\nb;1.234\n")
    with pytest.raises(HlvError, match=r"f.csv:3: field 'p': '1.234' is ambiguous"):
        records[1].number("p")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.csv", "id,text,text\na,b,c\n", "f.csv:1: the header has the name 'text' twice"),
        ("f.csv", "id,text\na,one, two\n", "f.csv:2: cell 3, 'two', has no column name"),
        ("f.csv", 'id,text\na,"open\nb,c\n', "f.csv:2: a quoted cell does not end"),
        ("f.csv", "id,text\na,b\n\0\0\0\0", "f.csv:3: holds a NUL"),
        ("f.csv", "id,n\na,1\nb,2\nTotal,3\n\n", "f.csv:4: the last row seems to hold totals"),
        ("f.csv", "id,text\n", "holds no records"),
        ("f.jsonl", " \n", "holds no records"),
        ("f.jsonl", JSONL + '{"id": "c", "te', "f.jsonl:3: not valid JSON"),
        ("f.jsonl", JSONL + '{"id": 1, "id": 2}', "f.jsonl:3: .* has the name 'id' twice"),
        ("f.jsonl", JSONL + '{"id": "\\ud83d"}', "f.jsonl:3: the record holds half of a character"),
        ("f.jsonl", JSONL + "[1]", "f.jsonl:3: a record is a JSON object"),
        ("f.json", '[{"id": 1}, 2]', r"f.json:1 \(record 2\): a record is a JSON object"),
        ("f.json", '{"id": 1, "a": ' + "[" * 70 + "]" * 70 + "}", "more than 64 levels"),
        ("f.json", "[" * 100_000, "more than 64 levels"),
        ("f.xlsx", "PK\x03\x04 and no more", "cannot be read as a workbook"),
        ("f.jsonl", "version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        ("f.json", '{"id": 1}]', "f.json:1: not valid JSON"),
        ("f.parquet", "PAR1 and no more", "cannot be read as Parquet"),
    ],
    ids=lambda value: value[:30],
)
def test_a_damaged_file_is_refused_with_its_line(tmp_path, name, content, message):
    with pytest.raises(HlvError, match=message):
        read(tmp_path, name, content)


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_CHARS", 100)
    with pytest.raises(HlvError, match=r"f.jsonl:3: the line is longer than the limit"):
        read(tmp_path, "f.jsonl", JSONL + json.dumps({"id": "x" * 100}))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(FORMS), st.integers(0, 150), st.integers(0, 5), st.text('{}[]",;:\t\r\n\0\\ a1\ufeff', max_size=4)
)
def test_any_damage_gives_records_or_a_message(tmp_path_factory, form, at, cut, insert):
    name, content, _ = form
    try:
        records = read(tmp_path_factory.getbasetemp(), name, content[:at] + insert + content[at + cut :])
    except HlvError as error:
        assert name in str(error)
    else:
        assert records
        assert all(isinstance(record.values, dict) for record in records)


def test_reading_and_writing_text_loads_no_heavy_library():
    code = "import sys, hlv_assets.files.records, hlv_assets.files.write; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "pyarrow", "numpy", "pydantic"} & set(loaded)
