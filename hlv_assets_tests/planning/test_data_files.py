"""Data on the Hugging Face Hub, as a loopback server that speaks its protocol, and in folders."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub.constants
import pytest

from hlv_assets.errors import HlvError
from hlv_assets_tests.projects import Lab

FIRST, SECOND = "1" * 40, "2" * 40
NAME = "hf://datasets/lab/sums"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        revision, _, file = self.path.removeprefix("/datasets/lab/sums/resolve/").partition("/")
        commit = self.server.branches.get(revision, revision)
        if file != "main/test.jsonl" or commit not in (FIRST, SECOND):
            self.send_error(404)
            return b""
        body = json.dumps({"question": f"Which is {commit[0]}?", "choices": ["1", "2"], "answer": "A"}).encode()
        self.send_response(200)
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest(), "Content-Length": len(body)}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *args):
        """Keeps the test output clean."""


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.branches, server.asked = {"main": FIRST, "v2": SECOND}, []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def project(folder, checkpoints, path):
    return Lab(
        folder,
        checkpoints,
        models="a",
        datasets={"demo": None, "sums": {"path": path}},
        calibration={"questions": {"path": path}},
    )


def texts(lab):
    studies = lab.plan.studies
    return [studies["calibration"].questions[0].question[:11], studies["cross_cot"].items[0].prompt[:11]]


def test_a_file_on_the_hub_stays_at_its_locked_commit_here_and_in_a_copy(hub, tmp_path, checkpoints, cli):
    lab = project(tmp_path / "lab", checkpoints, f"{NAME}/main/test.jsonl")
    assert texts(lab) == ["Which is 1?"] * 2
    assert json.loads((lab.folder / "hlv.lock").read_text())[NAME] == {"revision": FIRST}
    hub.branches["main"], hub.asked = SECOND, []
    assert (texts(lab), hub.asked) == (["Which is 1?"] * 2, [])

    copy = project(tmp_path / "copy", checkpoints, f"{NAME}/main/test.jsonl")
    cli("merge", lab.folder, "--project", copy.folder)
    assert texts(copy) == ["Which is 1?"] * 2
    (lab.folder / "hlv.lock").unlink()
    assert texts(lab) == ["Which is 2?"] * 2
    assert "has another revision" in cli("merge", lab.folder, "--project", copy.folder, status=1).err


def test_a_path_may_name_a_revision(hub, tmp_path, checkpoints):
    assert texts(project(tmp_path, checkpoints, f"{NAME}@v2/main/test.jsonl")) == ["Which is 2?"] * 2


@pytest.mark.parametrize(
    ("path", "message"), [(f"{NAME}/none.csv", "the hub did not give it"), (NAME, "name one file")]
)
def test_a_file_that_the_hub_lacks_is_named(hub, tmp_path, checkpoints, path, message):
    with pytest.raises(HlvError, match=f"{path}: {message}"):
        texts(project(tmp_path, checkpoints, path))
    assert not (tmp_path / "hlv.lock").exists()


def test_an_archive_holds_a_folder_of_questions(tmp_path, checkpoints, cli):
    (problems := tmp_path / "math" / "algebra").mkdir(parents=True)
    for n in (1, 2):
        (problems / f"{n}.json").write_text(json.dumps({"problem": f"{n}?", "solution": f"\\boxed{{{n}}}"}, indent=4))
    lab = Lab(tmp_path / "lab", checkpoints, calibration={"questions": {"path": str(problems.parent)}})
    cli("export", "--archive", tmp_path / "a.zip", "--project", lab.folder)
    cli("merge", tmp_path / "a.zip", "--project", tmp_path / "copy")
    (problems / "1.json").unlink()
    lab.folder = tmp_path / "copy"
    assert [each.expected_answer for each in lab.plan.studies["calibration"].questions] == ["1", "2"]
