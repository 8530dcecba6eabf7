import pytest

from hlv_assets.errors import HlvError
from hlv_assets.files.text import read_text

TEXT = "name: “café” – Größe\nlimit: 3\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_encoding_and_line_end_gives_the_same_text(tmp_path, encoding, newline):
    path = tmp_path / "hlv.yaml"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_text(path) == TEXT


def test_windows_1252_is_read_with_a_warning(tmp_path, caplog):
    path = tmp_path / "a.sql"
    path.write_bytes("a\ncafé".encode("cp1252"))
    read_text(path)
    assert "a.sql:2: not UTF-8" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\nпривет".encode("cp1251"), "f:2: is not valid UTF-8"),
        ("a\n日本語です".encode("shift_jis"), "f:2: is not valid UTF-8"),
        ("a\ncafé".encode("mac_roman"), "f:2: is not valid UTF-8"),
        ("é\n".encode() + "é\n".encode("cp1252"), "f:2: is not valid UTF-8"),
        ("a\nb".encode("utf-16")[:-1], "is not valid UTF-16"),
        (b"first\nsecond\0", "f:2: holds a NUL"),
        (b"PK\x03\x04rest", "Save the sheet as CSV"),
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
