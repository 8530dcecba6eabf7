"""The package as users install it, outside the checkout. Its libraries are borrowed from this environment."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
import yaml

from hlv_assets.cli.setup import preset_text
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

    # The demo's own models and roles, with less for them to do.
    settings = yaml.safe_load(preset_text("demo"))
    settings["datasets"]["demo"]["limit"], settings["cross_cot"]["max_new_tokens"] = 3, 16
    settings["calibration"] |= {"budgets": {"none": 0, "light": 16}, "seeds": [1]}
    settings["calibration"]["questions"]["categories"] = ["anchor", "scaling", "easy"]
    (tmp_path / "hlv-demo").mkdir()
    (tmp_path / "hlv-demo/hlv.yaml").write_text(f"{preset_text('demo').splitlines()[0]}\n{yaml.safe_dump(settings)}")
    printed = run(tmp_path / "wheel/bin/hlv", "demo", cwd=tmp_path)
    for part in ("smol-135m  smol-360m", "model-labelled", "Calibration of the stated confidence"):
        assert part in printed
    summary = printed[printed.index("Cross-CoT: ") :].splitlines()
    assert max(map(len, summary)) <= 100 and len(summary) < 30
    assert summary[-1] == "The report is hlv-demo/report.html"
    port = free_port()
    with background([tmp_path / "git/bin/hlv", "ui", "--port", str(port)], tmp_path, tmp_path / "hlv-demo") as ui:
        assert served_assets(signed_in(ui)) >= {"traces", "anova", "responses", "report"}
