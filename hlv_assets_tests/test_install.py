"""The package as users install it, outside the checkout. Its libraries are borrowed from this environment."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from hlv_assets import open_results
from hlv_assets_tests.assets.dagster_ui import served_assets, signed_in
from hlv_assets_tests.projects import OWN_FORK_SERVERS, ROOT, background, free_port

pytestmark = pytest.mark.slow

SOURCES = ("hlv_assets", "sql", "pyproject.toml", "setup.cfg", "README.md", "LICENSE")


def run(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(folder, requirement):
    """A new environment with the package in it. Returns the package's files."""
    venv.create(folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-deps", requirement, cwd=folder)
    (site,) = folder.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return files_in(site / "hlv_assets")


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def check_that_it_shows_the_effect(project):
    with open_results(project) as results:
        cells = results.sql("FROM metrics WHERE probability_mode = 'softmax'")
        (commonest,) = results.sql("FROM yardsticks WHERE yardstick = 'mean'").accuracy
        bins = results.sql("SELECT count(*) AS n FROM reliability WHERE signal = 'stated' GROUP BY budget")
        answers = results.sql("FROM calibration WHERE signal = 'stated'")
    assert not cells.one_letter.any()
    assert (cells.groupby("model").accuracy.max() > commonest + 0.2).all()
    assert (cells.query("progress == 1").delta_jsd_lo > 0).all()
    assert bins.n.min() > 1
    assert answers.accuracy.between(0.1, 0.9).all()


@pytest.mark.last
def test_a_wheel_and_a_git_url_install_every_file_and_run_the_demo_and_the_ui(tmp_path, monkeypatch):
    for name in ("PYTHONPATH", *OWN_FORK_SERVERS):
        monkeypatch.delenv(name, raising=False)
    source = tmp_path / "source"
    source.mkdir()
    for name in SOURCES:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, source / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *command, cwd=source)
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=source)
    everything = files_in(ROOT / "hlv_assets") | {"sql" / path for path in files_in(ROOT / "sql")}
    assert install(tmp_path / "wheel", next(tmp_path.glob("dist/*.whl"))) == everything
    assert install(tmp_path / "git", f"git+{source.as_uri()}") == everything
    shutil.rmtree(source)

    printed = run(tmp_path / "wheel/bin/hlv", "demo", cwd=tmp_path)
    summary = printed[printed.index("Each model reads") :].splitlines()
    assert max(map(len, summary[:-1])) <= 110 and len(summary) < 30
    assert "model-labelled" in printed and "answers right" in printed
    assert summary[-1].strip() == (tmp_path / "hlv-demo/report.html").as_uri()
    check_that_it_shows_the_effect(tmp_path / "hlv-demo")
    port = free_port()
    with background([tmp_path / "git/bin/hlv", "ui", "--port", str(port)], tmp_path, tmp_path / "hlv-demo") as ui:
        assert served_assets(signed_in(ui)) >= {"traces", "anova", "responses", "report"}
