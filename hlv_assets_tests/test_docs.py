"""The manual's commands, SQL, settings and Python really work. Tiny checkpoints stand in for the hub's."""

import re
import shlex
import shutil

import pytest
import yaml

from docs.reference import FOLDER, PAGES
from hlv_assets.cli.parser import build_parser
from hlv_assets.engine.devices import visible_gpus
from hlv_assets.studies.cross_cot.items.load import load_items
from hlv_assets.studies.listed import ProjectConfig
from hlv_assets_tests.projects import CALIBRATION, ROOT, SMOL_135M, Lab
from hlv_assets_tests.studies.toy_experiment import assets as toy_experiment

DOCS = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# These serve until they are stopped, or download models. Their own tests run them.
ONLY_PARSED = ("ui", "explore", "worker", "demo")
RESULTS = ("store", "dagster_home", "hlv.lock", "results.duckdb")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [match[1] for line in lines if (match := re.match(r"(?:\w+=\S+ )?(?:\.venv/bin/)?hlv (.*)", line))]


def shrink(path, checkpoint):
    """Give an example project a tiny model, little work and nothing to download."""
    settings = yaml.safe_load(path.read_text())
    settings["models"] = dict.fromkeys(settings["models"], str(checkpoint))
    if "calibration" in settings:
        settings["calibration"] = CALIBRATION
    if "cross_cot" in settings:
        settings["cross_cot"]["max_new_tokens"] = min(8, settings["cross_cot"]["max_new_tokens"])
        for dataset in settings["datasets"].values():
            dataset |= {"limit": 6} if "path" in dataset else {"limit": 3, "format": "demo"}
    path.write_text(yaml.safe_dump(settings))


@pytest.fixture
def project(once, checkpoints, tmp_path):
    def fill(folder):
        lab = Lab(folder, checkpoints, models="a", calibration=CALIBRATION, datasets={"demo": {}})
        lab.set(
            cross_cot={"controls": ["mismatched", "filler"], "sentences": {}, "rollouts": {"samples": 2, "limit": 1}}
        )
        lab.set(cross_cot={"hints": {"wordings": ["key"]}})
        lab.run()
        assert all(map(lab.count, ("sentence_summary", "rollout_cuts", "faithfulness", "hint_effects")))
        shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns(*RESULTS))
        for settings in folder.glob("examples/*/hlv.yaml"):
            shrink(settings, checkpoints["a"])

    folder = shutil.copytree(once("manual", fill), tmp_path / "project")
    shutil.copytree(folder, folder / "hlv-demo", ignore=shutil.ignore_patterns("hlv-demo"))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in DOCS if commands(p) + blocks(p, "(?:sql|python)")], ids=lambda p: p.name)
def test_commands_sql_and_python_run(page, project, checkpoints, cli, monkeypatch):
    monkeypatch.chdir(project)
    tiny = str(checkpoints["a"])
    for command in commands(page):
        words = shlex.split(command.replace(SMOL_135M, tiny), comments=True)
        if build_parser().parse_args(words).command not in ONLY_PARSED:
            cli(*words, status=int("--gpu" in words and not visible_gpus()))
        if words[0] == "init":
            Lab(project / words[1], checkpoints, models="a")
    for query in blocks(page, "sql"):
        assert len(cli("sql", query, "--format", "csv").out.splitlines()) > 1
    # The outline of an experiment leaves its imports to the whole example.
    imported = vars(toy_experiment) if page.name == "architecture.md" else {}
    for code in blocks(page, "python"):
        exec(code.replace(SMOL_135M, tiny), dict(imported))


@pytest.mark.parametrize("page", [page for page in DOCS if blocks(page, "yaml")], ids=lambda page: page.name)
def test_settings_are_valid_and_their_example_files_load(page):
    for block in blocks(page, "yaml"):
        for name, dataset in ProjectConfig.model_validate(yaml.safe_load(block)).datasets.items():
            if (dataset.path or "").startswith("examples/"):
                assert load_items(name, dataset, ROOT)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*/hlv.yaml")), ids=lambda path: path.parent.name)
def test_an_example_project_is_valid_and_a_page_runs_it(path):
    for name, dataset in ProjectConfig.model_validate(yaml.safe_load(path.read_text())).datasets.items():
        assert not dataset.path or load_items(name, dataset, path.parent)
    assert any(f"run --project examples/{path.parent.name}" in line for page in DOCS for line in commands(page))


def test_the_readme_leads_to_every_page():
    linked = {ROOT / target for target in re.findall(r"\]\((docs/[^)#]*\.md)", (ROOT / "README.md").read_text())}
    assert linked == set(ROOT.glob("docs/**/*.md"))


@pytest.mark.parametrize("name", PAGES)
def test_generated_pages_are_current(name):
    assert (FOLDER / name).read_text() == PAGES[name](), "run `make docs`"


def test_links_lead_somewhere():
    for page in DOCS:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [title.lower().replace(" ", "-").replace(":", "") for title in titles], (
                f"{page.name}: {anchor}"
            )
