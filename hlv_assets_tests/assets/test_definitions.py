import sys

import dagster as dg
import pytest
from dagster._core.execution.plan.instance_concurrency_context import InstanceConcurrencyContext

from hlv_assets.assets.automation import wire
from hlv_assets.assets.instance import open_instance
from hlv_assets.assets.jobs import claims_of
from hlv_assets.assets.metadata import describe
from hlv_assets.assets.partitions import range_tags, register
from hlv_assets.definitions import defs
from hlv_assets.work.partitions import Partition
from hlv_assets_tests.assets.dagster_ui import served_assets
from hlv_assets_tests.projects import ROOT, background, free_port, write_lines

GRAPH = {
    "items": ("none", set()),
    "traces": ("source", {"items"}),
    "prefixes": ("source", {"traces"}),
    "logits": ("cell", {"prefixes"}),
    "metrics": ("cell", {"logits"}),
    "step_calibration": ("cell", {"logits"}),
    **dict.fromkeys(["order_effects", "estimates"], ("cell", {"logits"})),
    "estimate_metrics": ("cell", {"estimates"}),
    "sentence_effects": ("cell", {"traces"}),
    "sentence_summary": ("cell", {"sentence_effects"}),
    "sentence_agreement": ("none", {"sentence_effects"}),
    "rollouts": ("source", {"traces"}),
    "rollout_cuts": ("source", {"rollouts"}),
    "hint_answers": ("source", {"logits"}),
    "hint_effects": ("none", {"hint_answers"}),
    "faithfulness": ("reader", {"logits"}),
    **dict.fromkeys(["anova", "maps"], ("none", {"metrics"})),
    "group_comparisons": ("cell", {"metrics"}),
    "questions": ("none", set()),
    "responses": ("model", {"questions"}),
    **dict.fromkeys(["calibration", "drift", "lock_in", "stopping"], ("model", {"responses"})),
    "calibration_comparisons": ("none", {"responses"}),
    "contrasts": ("none", {"metrics", "group_comparisons", "estimates", "responses", "calibration"}),
    "report": (
        "none",
        {
            "anova",
            "maps",
            "group_comparisons",
            "step_calibration",
            "order_effects",
            "estimate_metrics",
            *("sentence_summary", "sentence_agreement", "rollout_cuts", "faithfulness", "hint_effects"),
            "calibration",
            "drift",
            "lock_in",
            "stopping",
            "calibration_comparisons",
            "contrasts",
        },
    ),
}


KEYS = {*GRAPH, "hlv_yaml", *(f"settings/{name}" for name in GRAPH)}


def dimensions(partitions):
    names = {"hlv_sources": "source", "hlv_readers": "reader", "hlv_calibration_models": "model"}
    return (
        "cell"
        if isinstance(partitions, dg.MultiPartitionsDefinition)
        else names[partitions.name]
        if partitions
        else "none"
    )


def test_the_graphs_shape():
    dg.Definitions.validate_loadable(defs)
    graph = defs.resolve_asset_graph()
    assert {key.to_user_string() for key in graph.get_all_asset_keys()} == KEYS
    for name, (partitions, parents) in GRAPH.items():
        node, settings = graph.get(dg.AssetKey(name)), graph.get(dg.AssetKey(["settings", name]))
        assert {key.to_user_string() for key in node.parent_keys} == {*parents, f"settings/{name}"}
        assert dimensions(node.partitions_def) == dimensions(settings.partitions_def) == partitions
        assert settings.is_observable
        assert node.description
    pooled = {name for name in GRAPH if defs.resolve_assets_def(name).op.pool == "gpu"}
    assert pooled == {"traces", "logits", "estimates", "sentence_effects", "rollouts", "hint_answers", "responses"}


def test_a_part_that_is_switched_off_is_not_in_the_graph(lab):
    def parents():
        dg.Definitions.validate_loadable(wired := wire(lab.project.layout))
        nodes = (node for node in wired.resolve_asset_graph().asset_nodes if node.is_materializable)
        return {node.key.path[0]: {key.path[0] for key in node.parent_keys} - {"settings"} for node in nodes}

    plain = ["items", "traces", "prefixes", "logits", "metrics", "step_calibration", "anova"]
    assert parents() == {name: GRAPH[name][1] for name in plain} | {"report": {"anova", "step_calibration"}}
    lab.set(cross_cot={"sentences": {}})
    assert parents().keys() - {*plain, "report"} == {"sentence_effects", "sentence_summary", "sentence_agreement"}
    lab.set(cross_cot=None, calibration={})
    assert parents()["report"] == {"calibration", "drift", "lock_in", "stopping", "calibration_comparisons"}


def test_every_job_is_described():
    jobs = {job.name: job.description for job in defs.resolve_all_job_defs() if not job.name.startswith("__")}
    stages = {
        "load_inputs",
        "write_traces",
        "read_traces",
        "roll_out_traces",
        "weigh_hints",
        "compare_answers",
        "answer_questions",
        "summarize",
    }
    assert jobs.keys() == {*stages, "backfill", "check_results", "publish", "take_checksums"}
    assert all(jobs.values())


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


def test_a_preview_shows_users_text_as_text(lab, loads):
    row = {"id": "![x](http://h)|<b>", "prompt": "Well?\nA. yes\nB. no", "label_dist": [1, 0]}
    write_lines(lab.folder / "own.jsonl", [row])
    lab.set(datasets={"demo": None, "own": {"path": "own.jsonl"}})
    lab.build("items")
    (metadata,) = describe(lab.plan, "items", [Partition()]).values()
    assert metadata["dagster/row_count"] == 1
    assert r"\!\[x\]\(http\:\/\/h\)\|\<b\>" in metadata["preview"].value


@pytest.mark.slow
def test_dagster_dev_loads_the_workspace_without_a_project(tmp_path):
    port = free_port()
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    command = [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml", "--port", str(port)]
    with background(command, tmp_path, cwd=ROOT, DAGSTER_HOME=str(tmp_path), HLV_PROJECT=str(tmp_path)):
        assert served_assets(f"http://127.0.0.1:{port}") == KEYS


def test_a_step_that_waits_for_a_slot_sleeps(lab):
    with open_instance(lab.project) as instance:
        instance.event_log_storage.set_concurrency_slots("gpu", 1)
        with InstanceConcurrencyContext(instance, dg.DagsterRun("job")) as steps:
            assert steps.claim("gpu", "first") and steps.interval_to_next_pending_claim_check() == 0
            assert not steps.claim("gpu", "second") and steps.interval_to_next_pending_claim_check() > 0


@pytest.mark.parametrize(
    ("resource", "key"), [("project", "folder"), ("results", "folder"), ("io_manager", "base_dir")]
)
def test_run_config_can_name_no_other_folder(resource, key):
    for job in defs.resolve_all_job_defs():
        dg.validate_run_config(job, {})
        with pytest.raises(dg.DagsterInvalidConfigError):
            dg.validate_run_config(job, {"resources": {resource: {"config": {key: "/theirs"}}}})
