import pytest

from hlv_assets.errors import HlvError
from hlv_assets.files.records import read_records
from hlv_assets.files.text import read_text

TEXT = "name: “café” – Größe\nlimit: 3\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_every_encoding_and_line_end_gives_the_same_text(tmp_path, encoding, newline):
    path = tmp_path / "hlv.yaml"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_text(path) == TEXT


@pytest.mark.parametrize("text", ["id,question\n2,£5 or €6?\n", "answer\n\x1b[31mNo.\x1b[0m,1\n", "a\ncafé", "√7 😀\n"])
def test_short_utf_8_is_not_taken_for_another_encoding(tmp_path, text, caplog):
    (tmp_path / "f").write_text(text, encoding="utf-8")
    assert (read_text(tmp_path / "f"), caplog.text) == (text, "")


@pytest.mark.parametrize(("encoding", "text"), [("cp1252", "café"), ("gbk", "ΔT ≥ 5"), ("cp1251", "привет")])
def test_another_encoding_is_never_guessed_and_is_read_once_it_is_named(tmp_path, encoding, text):
    (path := tmp_path / "f.csv").write_bytes(("id,text\n" + "1,plain\n" * 5000 + f"2,{text}\n").encode(encoding))
    with pytest.raises(HlvError, match=r"f.csv:5002: is not text in the encoding utf-8.*the setting `encoding`"):
        read_records(path)
    assert read_records(path, encoding=encoding)[-1].text("text") == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            ("id,text\n" + "1,привет, как дела у тебя сегодня\n" * 5).encode("cp1251"),
            "f:2: is not text .* Save the file as UTF-8",
        ),
        ("a\nb".encode("utf-16")[:-1], "f:2: is not text in the encoding utf-16"),
        (b"first\nsecond\0", "f:2: holds a NUL"),
    ],
)
def test_text_that_would_be_garbled_is_refused(tmp_path, content, message):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(HlvError, match=message):
        read_text(tmp_path / "f")


def test_a_missing_file_a_folder_and_a_huge_file_are_named(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(17 * 2**20)
    for name, message in [("none", "no such file"), (".", "is a folder"), ("huge", "larger than 16 MiB")]:
        with pytest.raises(HlvError, match=message):
            read_text(tmp_path / name)
