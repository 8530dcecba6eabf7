import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.items import download
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import read_items

CONTENT = b'{"uid": "u", "label_count": [1, 2, 1], "example": {"premise": "p", "hypothesis": "h"}}\n'


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file that a loopback mirror serves as snli."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HLV_CHAOSNLI_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setitem(download.FILES, "snli", ("snli.jsonl", hashlib.sha256(CONTENT).hexdigest()))
    yield tmp_path / "snli.jsonl"
    server.shutdown()
    server.server_close()


def test_chaosnli_is_downloaded_once_with_its_terms(served, caplog):
    served.write_bytes(CONTENT)
    first = read_items("snli", DatasetConfig(), served.parent)
    served.unlink()
    assert read_items("snli", DatasetConfig(), served.parent) == first
    assert first[0].label_counts == (1, 2, 1)
    assert caplog.text.count("CC BY-NC") == 1


def test_a_damaged_cache_is_downloaded_again(served):
    served.write_bytes(CONTENT)
    download.chaosnli_file("snli").write_bytes(CONTENT[:10])
    assert download.chaosnli_file("snli").read_bytes() == CONTENT


@pytest.mark.parametrize(("content", "message"), [(CONTENT + b" ", "does not match the known hash"), (None, "404")])
def test_a_wrong_download_is_refused_and_not_kept(served, content, message):
    if content:
        served.write_bytes(content)
    with pytest.raises(HlvError, match=f"{message}.*datasets.snli.path"):
        download.chaosnli_file("snli")
    assert not [path for path in (served.parent / "cache").rglob("*") if path.is_file()]


def test_the_hashes_are_those_of_chaosnli(shared):
    for filename, digest in download.FILES.values():
        assert hashlib.sha256((shared / "data/chaosnli" / filename).read_bytes()).hexdigest() == digest
