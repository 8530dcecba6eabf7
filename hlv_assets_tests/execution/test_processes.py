import logging
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from hlv_assets.errors import HlvError
from hlv_assets.execution.fork_server import before_hang_up
from hlv_assets.execution.processes import Child, ForkServer


@pytest.fixture(scope="module")
def address():
    with ForkServer(("colorsys", "no_such_module")).open() as opened:
        yield opened


def finish(child):
    while not child.has_ended(1):
        pass
    return child.result("It")


def surroundings():
    logging.getLogger("hlv_assets.test").warning("from the child")
    print("printed")
    return os.environ["GREETING"], Path.cwd(), "colorsys" in sys.modules


def save_on_hang_up(path):
    before_hang_up.append(path.touch)
    logging.getLogger("hlv_assets.test").warning("ready")
    time.sleep(60)


def refuse():
    raise HlvError("Not like this.")


def test_a_child_has_the_parents_surroundings_of_now_and_the_servers_imports(
    address, tmp_path, monkeypatch, caplog, capfd
):
    monkeypatch.chdir(tmp_path)
    assert finish(Child(address, surroundings, environment={"GREETING": "hello"})) == ("hello", tmp_path, True)
    assert ("from the child" in caplog.text, capfd.readouterr().out) == (True, "printed\n")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((refuse,), "^Not like this"),
        ((divmod, 1, 0), "^It failed: ZeroDivisionError"),
        ((signal.raise_signal, 9), "killed"),
    ],
)
def test_a_failure_is_one_message(address, call, message):
    with pytest.raises(HlvError, match=message):
        finish(Child(address, *call))


@pytest.mark.parametrize("parent_dies", [False, True])
def test_a_child_saves_and_exits_when_its_parent_hangs_up(address, tmp_path, caplog, parent_dies):
    child = Child(address, save_on_hang_up, tmp_path / "saved")
    process = psutil.Process(child.pid)
    while "ready" not in caplog.text:
        assert not child.has_ended(1)
    child.connection.close() if parent_dies else child.hang_up()
    process.wait(30)
    assert (tmp_path / "saved").exists()


def test_an_open_server_is_shared_and_leaves_nothing_behind():
    server = ForkServer(variable="HLV_TEST_SERVER")
    with server.open() as first:
        with server.open() as second:
            assert finish(Child(second, os.getenv, "HLV_TEST_SERVER")) == first == second
        assert Path(first).exists()
    assert ("HLV_TEST_SERVER" in os.environ, Path(first).parent.exists()) == (False, False)


def test_a_tmpdir_that_is_too_long_for_a_socket_does_no_harm(tmp_path, monkeypatch):
    (long := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long))
    with ForkServer().borrow() as address:
        child = Child(address, max, 1, 2)
        while not child.has_ended(1):
            pass
    assert child.result("max") == 2
