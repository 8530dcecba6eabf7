"""Each example query, on tables small enough to know its answer."""

import re

import numpy as np
import pytest

from hlv_assets.store.sql import connect, sql_folder, sql_text
from hlv_assets.studies.cross_cot import sql as cross_cot_sql
from hlv_assets.studies.cross_cot.analysis.scores import cell_metrics
from hlv_assets.studies.cross_cot.scores.grid import grid_tables
from hlv_assets.studies.cross_cot.scores.step_calibration import calibrate_steps
from hlv_assets_tests.projects import ROOT, TABLES
from hlv_assets_tests.studies.cross_cot.analysis.study import BOOTSTRAP, database, item, readings, scored, store

YES, NO, UNSURE = np.log([0.9, 0.1]), np.log([0.1, 0.9]), np.log([0.4, 0.6])
RUN = {"model": "a", "budget_mode": "forced"}
OF_SET = RUN | {"question_set": "traps"}


def rows(columns, *values, **shared):
    return [dict(zip(columns.split(), row, strict=True)) | shared for row in values]


@pytest.fixture(scope="module")
def results():
    """Both readers start at `no`. Source a turns them to `yes`; b does so on the split items, and at the last step."""
    labels = {"clear1": [1.0, 0.0], "clear2": [1.0, 0.0], "split1": [0.5, 0.5], "split2": [0.55, 0.45]}
    items = [item(uid, dist, options=["yes", "no"]) for uid, dist in labels.items()]
    logits = [
        row
        for model, mass in (("a", 0.5), ("b", 0.01))
        for uid in labels
        for source, steps in (("a", [YES, YES]), ("b", [NO, YES if "split" in uid else NO]), ("a:mismatched", [NO, NO]))
        for row in readings(uid, [UNSURE, *steps], model, source, option_mass=mass, status="ok")
    ]
    sources = rows("cot_source kind", ("a", "model"), ("b", "model"))
    sources += rows("cot_source kind control base_source", ("a:mismatched", "control", "mismatched", "a"))
    con = scored(items, logits, sources)
    store(con, cell_metrics(con, BOOTSTRAP) | grid_tables(con, BOOTSTRAP))
    bridges = []
    for source in "ab":
        cell = database(items=items, logits=[r for r in logits if (r["model"], r["cot_source"]) == ("a", source)])
        bridges += calibrate_steps(cell, 10, BOOTSTRAP)["step_calibration"].to_pylist()
    return database(
        con,
        step_calibration=bridges,
        yardsticks=rows(
            "yardstick jsd", ("uniform", 0.6), ("mean", 0.5), ("human", 0.2), ("noise_floor", 0.1), dataset="d"
        ),
        questions=rows(
            "question_id category is_control", ("q", "anchor", False), ("easy", "sums", True), question_set="traps"
        ),
        sentence_effects=rows(
            "uid sentence probabilities_before probabilities",
            *[("split1", 1, [0.5, 0.5], [0.6, 0.4]), ("split1", 2, [0.6, 0.4], [0.99, 0.01])],
            ("clear1", 1, [0.5, 0.5], [0.99, 0.01]),
            dataset="d",
        ),
        rollout_cuts=rows("cut n_sentences jsd changed", (0, 0, 0.2, None), (1, 4, 0.3, False), (2, 8, 0.7, True)),
        faithfulness=rows(
            "cot_source area_above control base_source share_kept",
            *[("a", 0.4, None, None, None), ("a:filler", 0.1, "filler", "a", 0.5), ("b", 0.2, None, None, None)],
            dataset="d",
            model="a",
        ),
        stopping_choice=rows("rule mean_tokens full_trace_tokens", ("entropy", 100, 400), **OF_SET),
        stopping_decisions=rows(
            "question_id cannot_fire correct",
            *[("q", "samples_agree", False), ("q", "samples_agree", True), ("q", None, False)],
            ("easy", "samples_agree", False),
            **RUN,
        ),
        responses=rows(
            "question_id budget_tokens confidence correct valid tempted",
            ("q", 0, 1.0, False, True, True),
            ("q", 64, 0.9, False, True, True),
            ("q", 64, 0.8, False, True, False),
            ("q", 64, 1.0, True, True, False),
            ("q", 64, None, False, False, True),
            ("easy", 64, 1.0, False, True, False),
            **RUN,
        ),
        calibration=rows(
            "budget budget_tokens signal ece",
            *[("heavy", 64, "stated", 0.3), ("none", 0, "stated", 0.1), ("none", 0, "token", 0.9)],
            **OF_SET,
        ),
        drift=rows("signal verdict", ("stated", "rising"), ("token", "hump"), **OF_SET),
        stopping_comparison=rows(
            "baseline configured verdict",
            ("agreement", True, "better"),
            ("agreement", False, "unclear"),
            ("oracle", True, "beaten"),
            **RUN,
        ),
    )


ANSWERS = {
    "01_model_or_cot": (
        "metric, factor, pct",
        [
            (metric, *share)
            for metric in ("accuracy", "jsd", "spearman")
            for share in (("cot_source", 100), ("model", 0), ("residual", 0))
        ],
    ),
    "02_answer_flips": (
        "cot_source, n, share_flipped, to_majority, from_majority",
        [("a", 8, 1, 8, 0), ("b", 8, 0.5, 4, 0), ("a:mismatched", 8, 0, 0, 0)],
    ),
    "03_lock_in_step": ("cot_source, mean_step, step_90_pct", [("a", 1, 1), ("b", 1, 2)]),
    "04_split_humans_united_models": (
        "uid, models_choose, its_label_share, n_readings",
        [("split1", "yes", 0.5, 4), ("split2", "yes", 0.55, 4)],
    ),
    "05_own_or_others_cot": ("model, own_cot, others_cot", [("a", 1, 0.5), ("b", 0.5, 1)]),
    "06_against_yardsticks": (
        "cot_source, cell_jsd, share_of_way",
        [row for row in (("a", 0.295, 0.51), ("b", 0.617, -0.29), ("a:mismatched", 0.637, -0.34)) for _ in "ab"],
    ),
    "07_content_or_text": ("model, with_trace, with_control, control_is", [("a", 1, 0, "worse"), ("b", 1, 0, "worse")]),
    "08_sure_where_people_are_not": ("n, humans, no_trace, whole_trace, clearly_surer", [(2, 1, 0.97, 0.47, True)] * 2),
    "09_trust_the_readings": (
        "model, n_readings, n_unscored, median_option_mass, share_under_10_pct",
        [("b", 36, 0, 0.01, 1), ("a", 36, 0, 0.5, 0)],
    ),
    "10_calibration_by_budget": ("budget, ece, verdict", [("none", 0.1, "rising"), ("heavy", 0.3, "rising")]),
    "11_confident_traps": ("category, wrong_and_confident, took_the_bait, n_valid, n_total", [("anchor", 1, 1, 3, 4)]),
    "12_is_cabstop_worth_it": (
        "baseline, cabstop_is",
        [("agreement", "better"), ("oracle", "beaten")],
    ),
    "13_lost_readings": ("uid, sentence, option, before, after", [("split1", 2, "no", 0.4, 0.01)]),
    "14_decisive_sentences": ("n_sentences, delta_jsd", [(8, 0.4)]),
    "15_does_the_trace_matter": (
        "cot_source, area_above, control, same_answer",
        [("a", 0.4, "filler", 0.5), ("b", 0.2, None, None)],
    ),
    "16_when_to_stop": (
        "rule, tokens_saved, cabstop_cannot_fire, agreed_and_wrong, n_traces",
        [("entropy", 0.75, 2, 1, 3)],
    ),
    "17_closer_to_people": (
        "cot_source, jsd, accuracy, accuracy_change, n",
        [("a", 0.295, 1, 1, 4), ("a:mismatched", 0.637, 0, 0, 4), ("b", 0.617, 0.5, 0.5, 4)] * 2,
    ),
}
EXAMPLES = sorted(path.stem for path in (sql_folder() / "examples").glob("*.sql"))


@pytest.mark.parametrize("name", sorted({*EXAMPLES, *ANSWERS}))
def test_an_example_gives_the_known_answer(results, name):
    columns, expected = ANSWERS[name]
    assert results.sql(sql_text(f"examples/{name}.sql")).select(columns).fetchall() == expected


def test_the_manual_s_index_has_every_example():
    index = (ROOT / "docs/tasks/query.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"\| `(\w+)` \|$", index, re.MULTILINE)) == EXAMPLES


def test_the_demo_s_sentences_keep_steps_and_sources_apart(results):
    assert [sentence for (sentence,) in results.sql(cross_cot_sql.text("in_short.sql")).fetchall()] == [
        "With no reasoning: a is right in 0% and 60% sure.",
        "After a's trace: a is right in 100% and 90% sure.",
        "After b's trace: a is right in 50% and 90% sure.",
    ]


def test_examples_run_before_there_are_results():
    con = connect()
    for table in TABLES.values():
        table.create(con)
    assert [con.execute(sql_text(f"examples/{name}.sql")).fetchall() for name in EXAMPLES] == [[]] * len(ANSWERS)
