"""Contrasts and the verdicts on them, on stores with known differences."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from hlv_assets.overview.variants import differences
from hlv_assets.report.elements import Claim
from hlv_assets.report.robustness import robustness
from hlv_assets.studies.calibration.analysis.contrasts import budget_contrasts
from hlv_assets.studies.calibration.analysis.points import calibration_tables
from hlv_assets.studies.calibration.report import claims as calibration
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.cross_cot.analysis.contrasts import cell_contrasts
from hlv_assets.studies.cross_cot.metrics import METRICS
from hlv_assets.studies.cross_cot.report import claims as cross_cot
from hlv_assets.studies.cross_cot.report.over_orders import OverOrders
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets_tests.projects import TABLES, write_lines
from hlv_assets_tests.report import stores
from hlv_assets_tests.report.contents import Contents
from hlv_assets_tests.studies.cross_cot.analysis import study

NO_CONTRASTS = pd.DataFrame(columns=[column.name for column in TABLES["contrasts"].columns])


@cache
def readings(effect, n=60):
    con = stores.empty_store()
    stores.add_readings(con, ["a"], n=n, steps=2, effect=effect)
    return stores.score(con)


def compare(base, variant):
    rows = cell_contrasts(base, variant, METRICS, stores.BOOTSTRAP).to_pandas().assign(variant="v")
    claims = {
        name: list(cross_cot.claims_of(CrossCotResults(con, "softmax")))
        for name, con in (("base", base), ("v", variant))
    }
    accuracy = [each for each in robustness(claims, rows) if "accuracy" in each[1]]
    return accuracy, " ".join(differences(base.sql(f"FROM rows WHERE {cross_cot.HEADLINES}").df()))


@pytest.mark.parametrize(
    ("effect", "verdict", "words", "moved"),
    [
        (1.02, "holds", "rises under base and v, for a reading a", "trace. Accuracy is not clearly different"),
        (0, "depends", "rises under base, but shows nothing clear under v", "Accuracy is lower: −"),
        (-1, "depends", "rises under base, but falls under v", "JS distance is higher: +"),
    ],
)
def test_a_finding_holds_or_depends_on_the_variant_as_planted(effect, verdict, words, moved):
    ((found, sentence),), lines = compare(readings(1), readings(effect))
    assert found == verdict and words in sentence
    assert moved in lines


@pytest.mark.parametrize(
    ("n_labels", "as_counts", "said"),
    [(3, True, "it has 3 labels per item and base has 100"), (3, False, "Give label_counts"), (100, True, None)],
)
def test_scores_against_another_number_of_labels_are_not_compared(lab, loads, n_labels, as_counts, said):
    """The model is random. With as many labels, the variant's are of items on which people agree more."""
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([8, 8, 8], 20)
    other = rng.multinomial(n_labels, truth if said else [[0.96, 0.02, 0.02]] * 20)
    rows = [
        {"id": n, "text": f"Text {n}", "many": many.tolist(), "other": (own if as_counts else own / n_labels).tolist()}
        for n, (many, own) in enumerate(zip(rng.multinomial(100, truth), other, strict=True))
    ]
    write_lines(lab.folder / "own.jsonl", rows)
    swap = {"label_counts": "other"} if as_counts else {"label_counts": None, "label_dist": "other"}
    lab.set(
        models={"b": None},
        datasets={"demo": None, "own": {"path": "own.jsonl", "options": list("xyz"), "label_counts": "many"}},
        cross_cot={"max_new_tokens": 2, "num_chunks": 1, "reading": "first_token"},
        variants={"few": {"datasets": {"own": swap}}},
    )
    lab.build(*lab.ASSETS, "report")
    page = (lab.folder / "report.html").read_text()
    assert (lab.count("contrasts") > 0, "few on own is not compared" in page) == (not said, bool(said))
    assert (said or "few on own after the whole trace") in page


def test_step_0_counts_once_for_a_reader_and_the_other_cells_are_counted():
    keys = {"variant": "v", "dataset": "d", "model": "m", "metric": "jsd", "n": 50}
    cells = [(0, 0.2), (0, 0.2), (1, -0.3), (1, 0.01)]
    rows = [
        keys | {"progress": at, "difference": d, "difference_lo": d - 0.1, "difference_hi": d + 0.1} for at, d in cells
    ]
    first, last = differences(pd.DataFrame(rows))
    assert first == "v on d with no reasoning. JS distance is higher: +0.200 [+0.100, +0.300]."
    assert "is lower in 1 of 2 comparisons; the largest difference is −0.300" in last


def test_noise_and_small_samples_give_no_verdict():
    assert compare(readings(0), readings(0.01))[0] == []
    verdicts, lines = compare(readings(1, n=20), readings(-1, n=20))
    assert verdicts == [] and "too small to tell" in lines


@pytest.mark.parametrize(
    ("difference", "reach", "verdict"), [(0.05, 0.1, "unconfirmed"), (0.3, 0.1, "depends"), (1e-6, 0, "unconfirmed")]
)
def test_a_finding_that_one_variant_misses_depends_on_it_only_if_the_two_differ(difference, reach, verdict):
    claims = {
        name: [Claim("X", ("rises", "falls"), "", sign, {"metric": "x"})] for name, sign in (("base", 1), ("v", 0))
    }
    row = {"variant": "v", "metric": "x", "n": 100, "difference": difference}
    row |= {"difference_lo": difference - reach, "difference_hi": difference + reach}
    assert [found for found, _ in robustness(claims, pd.DataFrame([row]))] == [verdict]


def test_a_cells_contrast_is_the_plain_paired_bootstrap_on_the_common_items():
    items = study.random_items(12)
    sides = [
        study.scored(items, study.random_readings(items)),
        study.scored(items[:10], study.random_readings(items[:10], replicate=1)),
    ]
    for con in sides:
        study.database(con, estimates=[], metrics=[{"model": "m", "cot_source": "s"}])
    rows = cell_contrasts(*sides, METRICS, study.BOOTSTRAP).to_pandas()
    (row,) = rows.query("metric == 'jsd' and probability_mode == 'softmax' and step == 2").to_dict("records")
    base, variant = (study.frame(con, "item_metrics", "probability_mode = 'softmax' AND step = 2") for con in sides)
    pairs = base.merge(variant, on="uid").eval("gain = jsd_y - jsd_x")
    assert (row["n"], row["n_excluded"]) == (10, 2)
    assert [row[name] for name in ("base_value", "variant_value", "difference")] == pytest.approx(
        pairs[["jsd_x", "jsd_y", "gain"]].mean()
    )
    plain = study.ends([each["gain"].mean() for each in study.resamples(items, pairs)])
    assert [row["difference_lo"], row["difference_hi"]] == pytest.approx(plain)


def answers(change):
    con = stores.empty_store()
    stores.add_responses(con, ["a"], n=150)
    con.execute(f"UPDATE responses SET {change}")
    stores.fill(con, calibration_tables(con, stores.CALIBRATION, stores.BOOTSTRAP))
    return con


def test_calibration_contrasts_pair_questions_and_decide_whether_overconfidence_holds():
    base = answers("confidence = 0.95")
    for change, verdict in (("confidence = 0.96", "holds"), ("confidence = 0.5", "depends")):
        variant = answers(change)
        rows = budget_contrasts((base, stores.CALIBRATION), (variant, stores.CALIBRATION), stores.BOOTSTRAP).to_pandas()
        claims = {
            n: list(calibration.claims_of(CalibrationResults(con))) for n, con in (("base", base), ("v", variant))
        }
        assert [v for v, words in robustness(claims, rows.assign(variant="v")) if "confidence" in words] == [verdict]
    heavy = rows.query("dataset == 'traps' and budget == 'heavy' and signal == 'stated'").set_index("metric")
    assert heavy.loc["overconfidence_gap", ["difference_lo", "difference_hi"]].tolist() == pytest.approx([-0.45, -0.45])
    assert heavy.loc["ece", "difference_lo"] <= heavy.loc["ece", "difference"] < heavy.loc["ece", "difference_hi"] < 0
    for con, column in ((base, "base_value"), (variant, "variant_value")):
        (own,) = con.sql("FROM calibration WHERE budget = 'heavy' AND signal = 'stated'").df().to_dict("records")
        np.testing.assert_allclose(heavy[column], [own[metric] for metric in heavy.index])

    variant = answers("valid = question_id NOT IN ('q0', 'q1')")
    rows = budget_contrasts((base, stores.CALIBRATION), (variant, stores.CALIBRATION), stores.BOOTSTRAP).to_pandas()
    heavy = rows.query("dataset == 'traps' and budget == 'heavy' and signal == 'stated'").set_index("metric")
    assert heavy.loc[["accuracy", "accuracy_all"], ["n", "n_excluded"]].to_numpy().tolist() == [[148, 2], [150, 0]]
    assert heavy.loc["accuracy", "difference"] == 0


def test_a_finding_does_not_hold_under_a_variant_that_makes_all_scores_equal(both_studies, store):
    store.execute("UPDATE anova SET contribution_pct = NULL, p_value = NULL, p_value_larger = NULL")
    store.execute("UPDATE metrics SET jsd = 0.5")
    base, flat = (list(cross_cot.claims_of(CrossCotResults(con, "softmax"))) for con in (both_studies, store))
    other = [replace(claim, basis="other") for claim in base]

    def on_source(**claims):
        return [each for each in robustness(claims, NO_CONTRASTS) if "for accuracy, the source matters more" in each[1]]

    assert [verdict for verdict, _ in on_source(base=base, other=other)] == ["holds"]
    for third, words in ((flat, "shows nothing clear under v"), ([], "is not tested under v")):
        ((verdict, sentence),) = on_source(base=base, other=other, v=third)
        assert verdict == "unconfirmed" and words in sentence
    assert on_source(base=base, untouched=base) == []


def test_nothing_is_said_of_what_a_variant_did_not_touch(built, loads):
    built.set(variants={"terse": {"cross_cot": {"cue": "Answer:"}}, "short": {"cross_cot": {"max_new_tokens": 8}}})
    built.build(*built.ASSETS, "report")
    page = Contents((built.folder / "report.html").read_text())
    assert "terse on demo with no reasoning" in page.text
    assert "short on demo after the whole trace" in page.text
    assert "short on demo with no reasoning" not in page.text
    for variant in ("base", "terse"):
        (table,) = page.topic("steps", variant=variant, probability_mode="tempered")["tables"]
        assert table["about"] == f"variant {variant}, dataset demo, probability mode tempered"
        assert table["csv"].splitlines()[1].startswith(f"{variant},demo,model-labelled,tempered,")
        assert f"Variant {variant}. Dataset demo, tempered probabilities" in table["tex"]


@pytest.mark.parametrize(
    ("n", "effect", "said", "unsaid"),
    [
        (
            60,
            -1,
            "Depends on the order. On toy, with reasoning, accuracy rises under the order as given, but falls",
            "Holds",
        ),
        (150, 1.001, "Holds. On toy, with reasoning, accuracy rises", "opposite sign in 1"),
        (
            12,
            -1,
            "too small to tell. Over the orders, the change in accuracy has the opposite sign in 1 of 1",
            "Depends",
        ),
    ],
)
def test_findings_are_judged_over_the_orders(n, effect, said, unsaid):
    averaged = (
        readings(effect, n)
        .sql("""
        SELECT *, 'over_orders' AS estimator FROM item_metrics WHERE probability_mode = 'softmax'
    """)
        .df()
    )
    for con in stores.draft_of(readings(1, n)):
        stores.insert(con, "estimates", averaged[averaged.columns.intersection(con.table("estimates").columns)])
        stores.set_settings(con, "bootstrap", stores.BOOTSTRAP.model_dump())
        finding = OverOrders(CrossCotResults(con, "linear")).finding()
    assert said in " ".join(finding.lines) and unsaid not in " ".join(finding.lines)
    assert finding.alert == (effect < 0)
