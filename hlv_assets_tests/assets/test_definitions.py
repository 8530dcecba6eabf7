import sys

import dagster as dg
import pytest

from hlv_assets.assets.instance import open_instance
from hlv_assets.assets.jobs import claims_of
from hlv_assets.assets.metadata import describe
from hlv_assets.assets.partitions import DEFINITIONS, range_tags, register
from hlv_assets.definitions import defs
from hlv_assets.pipeline.graph import Partition
from hlv_assets_tests.assets.dagster_ui import served_assets
from hlv_assets_tests.projects import ROOT, background, free_port, write_lines

GRAPH = {
    "items": ("none", set()),
    "traces": ("source", {"items"}),
    "prefixes": ("source", {"traces"}),
    "logits": ("cell", {"prefixes"}),
    "metrics": ("cell", {"logits"}),
    "step_calibration": ("cell", {"logits"}),
    "anova": ("none", {"metrics"}),
    "questions": ("none", set()),
    "responses": ("model", {"questions"}),
    **dict.fromkeys(["calibration", "drift", "lock_in", "stopping"], ("model", {"responses"})),
    "report": ("none", {"anova", "step_calibration", "calibration", "drift", "lock_in", "stopping"}),
}


def test_the_graphs_shape():
    dg.Definitions.validate_loadable(defs)
    axes = {definition: axis for axis, definition in DEFINITIONS.items()}
    specs = {spec.key.path[0]: spec for spec in defs.resolve_all_asset_specs()}
    shape = {name: (axes[s.partitions_def], {dep.asset_key.path[0] for dep in s.deps}) for name, s in specs.items()}
    assert shape == GRAPH
    assert all(spec.description for spec in specs.values())
    assert {name for name in specs if defs.resolve_assets_def(name).op.pool == "gpu"} == {
        "traces",
        "logits",
        "responses",
    }


def test_a_runs_range_is_known_as_work_in_flight(lab):
    with dg.DagsterInstance.ephemeral() as instance:
        register(instance, lab.plan)
        tags = range_tags([Partition("a", "b"), Partition("b", "b")])
        from_the_ui = dg.DagsterRun("__ASSET_JOB", tags=tags, asset_selection={dg.AssetKey("logits")})
        single = dg.DagsterRun("write_traces", tags={"dagster/partition": "a"})
        assert claims_of(instance, [from_the_ui, single]) == {
            ("read_traces", Partition("a", "b")),
            ("read_traces", Partition("b", "b")),
            ("write_traces", Partition(source="a")),
        }


def test_dagster_reads_its_settings_whatever_the_folder_is_called(lab):
    with open_instance(lab.project) as instance:
        assert (instance.telemetry_enabled, instance.nux_enabled) == (False, False)


def test_a_preview_shows_users_text_as_text(lab, loads):
    row = {"id": "![x](http://h)|<b>", "prompt": "Well?\nA. yes\nB. no", "label_dist": [1, 0]}
    write_lines(lab.folder / "own.jsonl", [row])
    lab.set(datasets={"demo": None, "own": {"path": "own.jsonl"}})
    lab.build("items")
    (metadata,) = describe(lab.plan, "items", {Partition(): lab.plan.stored("items", Partition())}).values()
    assert metadata["dagster/row_count"] == 1
    assert r"\!\[x\]\(http\:\/\/h\)\|\<b\>" in metadata["preview"].value


@pytest.mark.slow
def test_dagster_dev_loads_the_workspace_without_a_project(tmp_path):
    port = free_port()
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    command = [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml", "--port", str(port)]
    with background(command, tmp_path, cwd=ROOT, DAGSTER_HOME=str(tmp_path), HLV_PROJECT=str(tmp_path)):
        assert served_assets(f"http://127.0.0.1:{port}") == GRAPH.keys()
