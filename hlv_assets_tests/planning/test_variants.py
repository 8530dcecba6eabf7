"""Variants run side by side, share what they can, and leave `main` to `base`."""

import dagster as dg
import pytest

from hlv_assets import open_results
from hlv_assets.assets.automation import backfill_schedule
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.engine.local import LocalEngine
from hlv_assets.errors import HlvError
from hlv_assets.execution.materialize import materialize
from hlv_assets.execution.tables import publish_now
from hlv_assets.planning.prune import obsolete
from hlv_assets.planning.status import status
from hlv_assets.planning.tasks import Scope, has_work
from hlv_assets.studies.listed import ProjectConfig
from hlv_assets_tests.assets.record import Dagster
from hlv_assets_tests.engine.server.stand_ins import chat_completion
from hlv_assets_tests.projects import TABLES, Lab, assert_same_tables, holding

TERSE = {"cross_cot": {"cue": "Answer:"}}


def tables_of(lab, variant):
    query = "SELECT * EXCLUDE (variant) FROM variants.{} WHERE variant = '{}' ORDER BY ALL"
    with lab.database() as con:
        return {name: con.execute(query.format(name, variant)).fetchall() for name in TABLES if name != "contrasts"}


def main_tables(lab):
    return {name: rows for name, rows in lab.tables().items() if name != "contrasts"}


def test_an_overlay_merges_sections_replaces_values_and_resets_what_is_null():
    overlay = {
        "models": {"a": {"sampling": {"top_k": 5}}, "b": None, "c": "lab/c"},
        "datasets": {"snli": {"limit": None}, "mnli": None},
        "cross_cot": {"controls": ["redacted"], "cue": None},
        "calibration": {"budgets": {"some": 9}, "cabstop": {"delta": 0.5}},
    }
    base = {
        "models": {"a": {"checkpoint": "lab/a", "sampling": {"temperature": 0.5}}, "b": "lab/b"},
        "datasets": {"snli": {"limit": 5, "seed": 2}},
        "cross_cot": {"controls": ["mismatched"], "cue": "So:", "seed": 3},
        "calibration": {"budgets": {"none": 0}, "cabstop": {"lookahead": 1}},
    }
    expected = {
        "models": {"a": {"checkpoint": "lab/a", "sampling": {"temperature": 0.5, "top_k": 5}}, "c": "lab/c"},
        "datasets": {"snli": {"seed": 2}, "mnli": {}},
        "cross_cot": {"controls": ["redacted"], "seed": 3},
        "calibration": {"budgets": {"some": 9}, "cabstop": {"lookahead": 1, "delta": 0.5}},
    }
    config = ProjectConfig.model_validate(base | {"variants": {"v": overlay, "off": {"calibration": None}}})
    assert config.variant("v").model_dump() == ProjectConfig.model_validate(expected).model_dump()
    assert config.variant("off").calibration is None


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        (
            "v:\n    cross_cot:\n      cuee: x",
            r":6: variants\.v\.cross_cot\.cuee: unknown setting\. Did you mean 'cue'",
        ),
        ("v:\n    cross_cot: {num_chunks: 0}", r":5: variants\.v\.cross_cot\.num_chunks: Input should be greater"),
        ("v:\n    cue: '{x}'", r":5: variants\.v\.cue: unknown setting"),
        ("v:\n    cross_cot: {readers: [z]}", r":4: variants\.v: cross_cot\.readers: no model is named 'z'"),
        ("v:\n    bootstrap: {seed: 1}", r":5: variants\.v\.bootstrap: all variants share this section"),
        ("v:\n    variants: {w: {}}", r":5: variants\.v\.variants: all variants share this section"),
        ("v: terse", r":4: variants\.v: expected settings"),
        ("base: {}", r":4: variants\.base: `base` stands for the settings without an overlay"),
        ("../v: {}", r":4: variants\.\.\./v: '\.\./v' cannot be a name"),
    ],
)
def test_a_fault_in_a_variant_is_named_with_its_line(lab, variant, message):
    (lab.folder / "hlv.yaml").write_text(f"models: {{a: lab/a}}\ncross_cot: {{}}\nvariants:\n  {variant}\n")
    with pytest.raises(HlvError, match=message):
        _ = lab.project


@pytest.mark.slow
def test_a_second_cue_writes_no_trace_leaves_main_alone_and_has_the_tables_of_a_project_of_its_own(built, loads):
    before = main_tables(built)
    built.set(variants={"terse": TERSE})
    left = [(line.variant, line.asset, line.left) for line in status(built.plan, Scope()) if line.owner and line.left]
    assert left == [("terse", "logits", 6)] * 2
    built.build()
    assert sorted(loads) == [("logits", "a", 9), ("logits", "b", 9)]
    assert main_tables(built) == tables_of(built, "base") == before
    assert not built.sql("FROM duckdb_tables() WHERE table_name = 'variant_traces'")
    assert obsolete(built.plan) == []
    with open_results(built.folder) as results:
        assert set(results.table("variants.metrics")["variant"]) == {"base", "terse"}

    terse = tables_of(built, "terse")
    built.set(variants=None, **TERSE)
    built.build()
    assert len(loads) == 2
    assert main_tables(built) == terse != before
    assert built.sql("SELECT DISTINCT variant FROM variants.metrics") == [("base",)]
    assert not built.count("contrasts")
    assert {entry.reason for entry in obsolete(built.plan)} == {"changed: cue"}


def test_pending_variants_share_one_load_and_the_passes_over_the_traces(lab, loads, monkeypatch, tmp_path):
    engines, load = [], LocalEngine.load
    monkeypatch.setattr(LocalEngine, "load", lambda *args: engines.append(load(*args)) or engines[-1])
    lab.set(models={"b": None}, cross_cot={"max_new_tokens": 300})
    lab.build("traces")
    alone = Lab.copy_of(lab.folder, tmp_path / "alone", lab.checkpoints)
    alone.build("logits")
    lab.set(variants={"terse": TERSE, "so": {"cross_cot": {"cue": "So:"}}})
    lab.build("logits")
    assert loads[2:] == [("logits", "a", 18)]
    assert engines[1].tokens_computed < engines[2].tokens_computed < 1.4 * engines[1].tokens_computed
    rows = "SELECT uid, step, logits FROM logits ORDER BY ALL"
    assert_same_tables({"logits": lab.sql(rows)}, {"logits": alone.sql(rows)}, 1e-4)


@pytest.mark.slow
def test_another_system_prompt_shares_the_load_and_another_checkpoint_gets_its_own(lab, loads, checkpoints):
    careful = {"system_prompt": "Take care.", "sampling": {"temperature": 0.1}}
    lab.set(
        models={"b": None}, variants={"careful": {"models": {"a": careful}}, "new": {"models": {"a": lab.model("b")}}}
    )
    lab.build("traces", "logits")
    assert loads == [("traces", "a", 6), ("traces", "a", 3), ("logits", "a", 12), ("logits", "a", 6)]
    found = {name: tables_of(lab, name) for name in ("careful", "new")}
    for name, model in (("careful", lab.model("a", **careful)), ("new", lab.model("b"))):
        apart = Lab(lab.folder / name, checkpoints, models=())
        apart.set(models={"a": model})
        apart.build("traces", "logits")
        assert_same_tables(found[name], main_tables(apart), 1e-4)


def test_a_variant_equal_to_base_costs_no_model_work_and_has_contrasts_of_exactly_0(finished, loads):
    finished.set(
        variants={"same": {}, "spelled": {"cross_cot": {"cue": "The Answer is:"}, "models": {"a": {"batch_size": 2}}}}
    )
    assert {each.asset for each in finished.plan.everything() if finished.plan.is_pending(*each)} == {
        "contrasts",
        "report",
    }
    finished.build()
    assert loads == []
    assert finished.sql("SELECT DISTINCT variant, study FROM contrasts ORDER BY ALL") == [
        (variant, study) for variant in ("same", "spelled") for study in ("calibration", "cross_cot")
    ]
    assert finished.sql("SELECT DISTINCT difference, difference_lo, difference_hi FROM contrasts WHERE n > 1") == [
        (0, 0, 0)
    ]
    assert finished.sql("SELECT DISTINCT difference FROM contrasts") == [(0,)]
    assert tables_of(finished, "same") == main_tables(finished)
    assert finished.sql(
        "SELECT DISTINCT variant, df FROM variants.anova WHERE factor = 'cot_source' AND df > 0 ORDER BY ALL"
    ) == [("base", 1), ("same", 1), ("spelled", 1)]


def test_other_steps_line_up_by_progress_and_other_items_by_id(built, loads):
    built.set(variants={"fine": {"cross_cot": {"num_chunks": 4}, "datasets": {"demo": {"limit": 2}}}})
    built.build()
    assert built.sql(
        "SELECT DISTINCT step, progress, n, n_excluded FROM contrasts WHERE probability_mode = 'softmax' ORDER BY ALL"
    ) == [(0, 0, 2, 1), (2, 0.5, 2, 1), (4, 1, 2, 1)]
    assert built.sql("SELECT max(abs(difference)) FROM contrasts WHERE probability_mode = 'softmax'")[0][0] < 1e-4
    for name in (
        name for name, table in TABLES.items() if name != "contrasts" and "step" in [c.name for c in table.columns]
    ):
        assert not built.count(f"variants.{name} WHERE progress IS DISTINCT FROM step / if(variant = 'base', 2, 4)"), (
            name
        )


def test_an_edit_to_either_side_takes_its_contrasts_out_at_once(built, loads):
    built.set(variants={"same": {}})
    built.build("contrasts")
    for edit in (
        {"variants": {"same": TERSE}},
        TERSE | {"variants": {"same": {"cross_cot": {"cue": "The Answer is:"}}}},
    ):
        built.set(**edit)
        publish_now(built.project)
        assert not built.count("contrasts")


def test_a_chosen_variant_is_the_only_one_that_works(built, loads):
    built.set(variants={"terse": TERSE, "more": {"models": {"c": built.model("c")}}})
    for asset in built.WORK:
        materialize(built.project.choosing(["more"]), asset, built.plan.partitions(asset))
    publish_now(built.project)
    assert sorted(loads) == [("logits", "a", 3), ("logits", "b", 3), ("logits", "c", 12), ("traces", "c", 3)]
    assert built.sql("SELECT variant, count(DISTINCT model) FROM variants.logits GROUP BY ALL ORDER BY ALL") == [
        ("base", 2),
        ("more", 3),
    ]
    assert has_work(built.plan, Scope())
    with pytest.raises(HlvError, match=r"has no variant 'ters'\. Did you mean 'terse'"):
        built.project.choosing(["ters"])


@pytest.mark.slow
@pytest.mark.last
def test_dagster_shows_a_variant_as_stale_until_it_has_run(finished, cli):
    def cells(*assets):
        return {f"{asset} of {model}|{source}" for asset in assets for model in "ab" for source in "ab"}

    def not_fresh():
        resolver, plan = dagster.resolver(), finished.plan
        keys = {(each.asset, each.partition.key) for each in plan.everything()}
        stale = (key for key in keys if resolver.get_status(dg.AssetKey(key[0]), key[1] or None).value != "FRESH")
        return {" of ".join(filter(None, key)) for key in stale}

    def is_scheduled():
        resources = {"project": ProjectResource(folder=str(finished.folder))}
        with dg.build_schedule_context(dagster.instance, resources=resources) as context:
            return isinstance(backfill_schedule(None)(context), dg.RunRequest)

    finished.set(variants={"terse": TERSE, "cold": {"calibration": {"temperature": 0}}})
    with Dagster(finished) as dagster:
        dagster.tick()
        assert dagster.changed("logits", "a|b") == "variant terse"
        assert cells("logits", "metrics") | {"responses of a"} <= not_fresh()
        assert not [name for name in not_fresh() if name.startswith(("traces", "prefixes"))]
        cli("run", "--variants", "cold", "--project", finished.folder)
        assert finished.sql("SELECT DISTINCT variant FROM variants.logits ORDER BY ALL") == [("base",), ("cold",)]
        assert not_fresh() == cells("logits", "metrics", "step_calibration") | {"anova", "report"}
        assert "are not finished" in (finished.folder / "report.html").read_text()
        assert is_scheduled()
        finished.run()
        assert not_fresh() == set() and not is_scheduled()
        assert "are not finished" not in (finished.folder / "report.html").read_text()
    assert "terse" not in cli("status", "--variants", "cold", "--project", finished.folder).out
    assert finished.count("contrasts WHERE variant = 'cold' AND study = 'calibration'")


def test_a_users_own_table_is_kept_and_edited_rows_are_restored(built, loads):
    built.set(variants={"terse": TERSE})
    built.build(*built.WORK, "metrics", "anova")
    before = tables_of(built, "terse")
    edits = "DELETE FROM hlv.variant_logits; DROP TABLE hlv.variant_anova; DROP VIEW variants.metrics;"
    with holding(
        built.folder / "results.duckdb", read_only=False, sql=f"{edits} CREATE TABLE variants.metrics AS SELECT 7"
    ):
        pass
    publish_now(built.project)
    assert tables_of(built, "terse") == before
    assert built.sql("FROM variants.metrics_yours") == [(7,)]


def test_a_variant_on_another_server_needs_a_label(lab, loads, serve):
    urls = [serve({"/v1/chat/completions": lambda _, n=n: chat_completion(content=f"From {n}.")}).url for n in "12"]
    lab.set(models={"a": None, "b": {"checkpoint": "big", "server": {"kind": "openai", "url": urls[0]}}})
    lab.set(variants={"q4": {"models": {"b": {"server": {"url": urls[1]}}}}})
    with pytest.raises(HlvError, match=r"a variant puts models\.b on another server"):
        lab.build("traces")
    lab.set(variants={"q4": {"models": {"b": {"server": {"url": urls[1], "label": "Q4"}}}}})
    lab.build("traces")
    assert lab.sql("SELECT DISTINCT variant, reasoning FROM variants.traces ORDER BY ALL") == [
        ("base", "From 1."),
        ("q4", "From 2."),
    ]


def test_status_names_only_what_changed_in_a_variant(built, loads):
    def why():
        return {line.variant: line.why for line in status(built.plan, Scope()) if line.asset == "logits" and line.left}

    built.set(variants={"terse": TERSE})
    assert why() == {"terse": "not run yet"}
    built.build(*built.WORK)
    built.set(cross_cot={"reading": "first_token"})
    assert why() == {"base": "changed: reading", "terse": "changed: reading"}
