"""Fitted maps, soft labels, and reading without reasoning."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import jensenshannon
from scipy.special import log_softmax, softmax

import hlv_assets
from benchmarks.validity.maps import fitted
from hlv_assets.errors import HlvError
from hlv_assets.stats import maps
from hlv_assets.stats.distances import js_distance
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import load_items
from hlv_assets.studies.cross_cot.maps.report import closest, harms, labels_needed, reader_matters
from hlv_assets_tests.projects import CROSS_COT, write_lines

MAP_TABLES = ("maps", "learning_curves", "map_anova", "soft_labels")
N, OPTIONS = 120, ["low", "mid", "high"]
_random = np.random.default_rng(0)
TRUTH = _random.dirichlet([1, 1, 1], N)
COUNTS = _random.multinomial(30, TRUTH)
LOGITS = 5 * TRUTH + [2, 0, -1] + _random.normal(0, 0.5, (2, N, 3))
IDS = [f"i{n:03}" for n in range(N)]
LABELS = pd.DataFrame({"id": IDS, "text": IDS, "options": [OPTIONS] * N, "label_counts": COUNTS.tolist()})
PREDICTIONS = {name: pd.DataFrame({"id": IDS, "logits": own.tolist()}) for name, own in zip("xy", LOGITS, strict=True)}


@pytest.mark.parametrize(
    ("name", "size", "logits", "ridge"),
    [
        ("temperature", 1, lambda x, free: x * free, lambda free: 0),
        ("bias", 4, lambda x, free: x * free[0] + free[1:], lambda free: 0),
        ("matrix", 12, lambda x, free: x @ free[:9].reshape(3, 3) + free[9:], lambda free: 0.001 * free[:9] @ free[:9]),
    ],
)
def test_a_fit_is_the_minimum_that_a_general_optimiser_finds(name, size, logits, ridge):
    x, labels = log_softmax(LOGITS[0], axis=1), COUNTS / 30
    best = minimize(
        lambda free: ridge(free) - (labels[:80] * log_softmax(logits(x[:80], free), axis=1)).sum() / 80,
        np.zeros(size),
        tol=1e-9,
    ).x
    _, ours = maps.fit(name, x, labels, np.array([np.arange(N) >= 80, np.arange(N) < 80], dtype=float))
    assert softmax(maps.mapped_logits(ours, x), axis=1) == pytest.approx(softmax(logits(x, best), axis=1), abs=1e-4)


@pytest.mark.parametrize("name", ["temperature", "bias", "matrix"])
def test_a_readings_pull_is_what_leaving_it_out_does_to_a_score(name):
    x, labels = log_softmax(LOGITS[0], axis=1), COUNTS / 30
    *without, whole = maps.fit(name, x, labels, 1 - np.eye(N + 1, N))
    slopes = np.eye(3, 4) + np.outer([1, -1, 0], [0, 0, 0, 1])
    moved = ((whole - without) * slopes).sum(axis=(1, 2)) * (N - 1)
    pulls = maps.pulls(name, whole, x, labels, slopes[..., None])[:, 0]
    assert np.abs(pulls - moved).mean() < 0.1 * np.abs(moved).mean()


@pytest.mark.parametrize("name", ["temperature", "bias", "matrix"])
@pytest.mark.parametrize("x", [np.zeros((4, 3)), 700 * (np.eye(4, 3) - 1)], ids=["flat", "extreme"])
def test_a_fit_stays_finite_where_an_option_has_no_labels(name, x):
    assert np.isfinite(maps.fit(name, x, np.eye(3)[[0, 1, 0, 0]], np.ones((1, 4)))).all()


def test_the_distance_for_draws_is_the_metric():
    assert js_distance(TRUTH, COUNTS / 30) == pytest.approx(jensenshannon(TRUTH, COUNTS, base=2, axis=1))


def test_roberta_gets_the_check_values(shared, cli):
    files = shared / "data/chaosnli/chaosNLI_snli.jsonl", f"r={shared}/data/classifier_logits/snli_roberta-base.jsonl"
    rows = pd.read_csv(io.StringIO(cli("score", *files, "--maps", "--format", "csv").out))
    expected = {"none": 0.295, "temperature": 0.261, "bias": 0.242, "matrix": 0.232}
    assert dict(zip(rows["map"], rows["jsd"], strict=True)) == pytest.approx(expected, abs=0.002)
    curve = json.loads(cli("score", *files, "--maps", "matrix", "--table", "learning_curves", "--format", "json").out)
    assert {row["n_fitted"]: row["jsd"] for row in curve}[50] == pytest.approx(0.240, abs=0.004)


def test_score_has_a_row_per_map_and_the_pool():
    rows = hlv_assets.score(LABELS, PREDICTIONS, maps=["matrix", "bias"])
    names = [(name, each) for name in "xy" for each in ("none", "bias", "matrix")]
    assert list(zip(rows["predictor"], rows["map"], strict=True)) == [*names, ("pool", "matrix")]
    assert rows["jsd"].idxmin() == len(names)
    assert hlv_assets.score(LABELS, PREDICTIONS).equals(rows[rows["map"] == "none"].reset_index(drop=True))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"maps": "platt"}, "no map is named 'platt'"),
        ({"table": "learning_curves"}, "Add --maps"),
        ({"maps": "matrix", "predictions": PREDICTIONS | {"pool": PREDICTIONS["x"]}}, "another name"),
    ],
)
def test_bad_requests_are_named(more, message):
    with pytest.raises(HlvError, match=message):
        hlv_assets.score(**{"labels": LABELS, "predictions": PREDICTIONS} | more)


def test_no_item_is_scored_by_a_fit_that_saw_it():
    """With as many features as items, a fit on all of them could learn noise by heart."""
    random = np.random.default_rng(1)
    scores = fitted(np.eye(3, dtype=int)[random.integers(3, size=36)], random.normal(size=(12, 1, 36, 3)), ["matrix"])
    assert scores["maps"].query("model == 'pool'")["accuracy"].item() < 0.6


def test_items_with_unlike_numbers_of_options_get_a_temperature_alone(caplog):
    labels = LABELS.assign(options=[OPTIONS[:2], *[OPTIONS] * (N - 1)], label_counts=[[1, 2], *COUNTS[1:].tolist()])
    given = pd.DataFrame({"id": IDS, "logits": [[0.0, 1.0], *LOGITS[0, 1:].tolist()]})
    rows = hlv_assets.score(labels, given, maps=["temperature", "matrix"])
    assert (list(rows["map"]), list(rows["n"])) == (["none", "temperature"], [N, N])
    assert "as many options on every item" in caplog.text


def test_the_verdicts_follow_the_data():
    good = fitted(COUNTS, LOGITS[:1, None])
    assert "It beats the mean distribution. Of the fitted maps, 3 of 3" in " ".join(closest(good["maps"]))
    assert not harms(good["maps"])
    assert "80% of its gain" in labels_needed(good["maps"], good["learning_curves"])[1]
    blind = fitted(COUNTS[::-1], LOGITS[:1, None])
    assert "does not clearly beat" in " ".join(closest(blind["maps"]))
    assert len(labels_needed(blind["maps"], blind["learning_curves"])) == 1
    # One sure mistake in ten makes the cross-entropy flatten all the right answers.
    answers = np.eye(3, dtype=int)[TRUTH.argmax(axis=1)]
    sure = 20.0 * np.vstack([np.roll(answers[:12], 1, axis=1), answers[12:]])
    assert "raises the JS distance of m0 reading s0 under" in harms(fitted(answers, sure[None, None])["maps"])[0]


@pytest.mark.parametrize("n_labels", [1, 3, 10])
def test_the_shares_of_some_fresh_labels_are_worth_as_many(n_labels):
    random = np.random.default_rng(n_labels)
    truth = random.dirichlet([1, 1, 1], 1500)
    logits = np.log(random.multinomial(n_labels, truth) + 1e-12)
    rows = fitted(random.multinomial(6, truth), logits[None, None], ["temperature"])["maps"]
    assert (
        rows["worth_labels"][0] in (0, 1, 1.1)
        if n_labels == 1
        else rows["worth_labels"][0] == pytest.approx(n_labels, 0.25)
    )


@pytest.mark.parametrize(("noise", "matters"), [(0, False), (2, True)])
def test_a_liking_for_an_option_is_removed_and_a_lack_of_skill_is_not(noise, matters):
    other = LOGITS + [-3, 2, 0] + noise * np.random.default_rng(2).normal(size=LOGITS.shape)
    anova = fitted(COUNTS, np.stack([LOGITS, other]), ["bias"])["map_anova"]
    assert reader_matters(anova, 1) == matters


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("id,text,yes,no\n1,a,,\n2,b,0.25,0.75\n", {"label_dist": ["yes", "no"]}),
        ("id,text,yes,no\n1,a,0,0\n2,b,1,3\n", {"label_counts": ["yes", "no"]}),
        ('id,text,label_counts\n1,a,\n2,b,"{""yes"": 1, ""no"": 3}"\n', {}),
        ("id,text,r1,r2\n1,a,,\n2,b,no,no\n", {"annotations": "r*", "options": ["yes", "no"]}),
        ("id,text,annotations\n1,a,[]\n2,b,no\n", {"options": ["yes", "no"]}),
        ("id,text,y\n1,a,\n2,b,no\n", {"label": "y", "options": ["yes", "no"]}),
    ],
)
def test_a_record_whose_labels_are_empty_is_an_item_without_labels(tmp_path, text, settings):
    (tmp_path / "d.csv").write_text(text)
    known, new = load_items("d", DatasetConfig(path="d.csv", **settings), tmp_path)
    assert (known.uid, sum(known.label_dist), new.uid, new.label_dist, new.label_counts) == ("2", 1, "1", (), None)
    assert new.options == known.options


def test_half_of_a_records_labels_are_a_fault(tmp_path):
    (tmp_path / "d.csv").write_text("id,text,yes,no\n1,a,1,\n2,b,1,3\n")
    with pytest.raises(HlvError, match=":2: field 'no' is empty"):
        load_items("d", DatasetConfig(path="d.csv", label_counts=["yes", "no"]), tmp_path)


def write_items(lab, n_labelled, n_new, **settings):
    records = LABELS.to_dict("records")
    new = [record | {"label_counts": None} for record in records[N - n_new :]]
    write_lines(lab.folder / "d.jsonl", [*records[:n_labelled], *new])
    lab.set(datasets={"demo": None, "d": {"path": "d.jsonl", **settings}})


def test_soft_labels_come_from_the_best_map_and_tempered_is_the_map_temperature(lab, cli):
    write_items(lab, 100, 20)
    lab.set(models=None)
    for name, given in PREDICTIONS.items():
        given.to_json(path := lab.folder / f"{name}.jsonl", orient="records", lines=True)
        cli("import", f"{name}={path}", "--dataset", "d", "--project", lab.folder)
    lab.build(*lab.ASSETS, "report")
    tempered = lab.sql("SELECT model, round(jsd, 7) FROM metrics WHERE probability_mode = 'tempered' ORDER BY 1")
    assert lab.sql("SELECT model, round(jsd, 7) FROM maps WHERE map = 'temperature' ORDER BY 1") == tempered
    assert lab.sql("SELECT max(n), min(n_excluded) FROM (FROM metrics UNION ALL BY NAME FROM maps)") == [(100, 0)]

    cli("export", "--table", "soft_labels", "--output", lab.folder / "out.csv", "--project", lab.folder)
    rows = list(csv.DictReader((lab.folder / "out.csv").open()))
    assert [row["uid"] for row in rows] == IDS[100:]
    ((best,),) = lab.sql("SELECT min(jsd) FROM maps")
    assert {(row["model"], float(row["expected_jsd"]), row["beats_mean"]) for row in rows} == {("pool", best, "true")}
    shares = np.array([json.loads(row["probabilities"]) for row in rows])
    assert js_distance(shares, COUNTS[100:] / 30).mean() == pytest.approx(best, abs=0.03)
    page = (lab.folder / "report.html").read_text()
    assert "soft_labels has 20 items from the pool" in page
    assert "They beat the mean distribution" in page

    shuffled = LABELS.assign(label_counts=[*COUNTS[99::-1].tolist(), *[None] * 20])
    write_lines(lab.folder / "d.jsonl", shuffled.to_dict("records"))
    lab.build(*lab.ASSETS, "report")
    assert "They do not clearly beat the mean distribution" in (lab.folder / "report.html").read_text()


def test_items_without_labels_change_no_score_and_get_no_experiment(lab, loads):
    write_items(lab, 6, 0, limit=4)
    more = {"controls": ["mismatched"], "sentences": {}, "option_orders": ["ABC", "CBA"], "estimators": ["over_traces"]}
    lab.set(cross_cot=more | {"rollouts": {"samples": 2, "limit": 2}})
    lab.build()
    before = lab.tables()
    write_items(lab, 6, 3, limit=4)
    lab.build(*lab.ASSETS, "report")
    changed = {name for name, rows in lab.tables().items() if repr(rows) != repr(before[name])}
    assert changed - {"settings", "builds"} <= {"items", "traces", "prefixes", "logits", *MAP_TABLES}
    assert lab.count("soft_labels") == 3
    assert "Too few items have labels to tell" in (lab.folder / "report.html").read_text()


def test_without_reasoning_no_model_writes_and_step_0_is_shared_with_a_later_study(lab, cli, loads):
    lab.set(cross_cot={"max_new_tokens": 0, "controls": ["filler"]})
    lab.build(*lab.ASSETS, "report")
    assert lab.sql("SELECT cot_source, step, count(*) FROM logits GROUP BY ALL") == [("none", 0, 6)]
    assert (lab.count("traces"), lab.count("comparisons") > 0) == (0, True)
    assert "option mass" in cli("doctor", "--models", "a", "--project", lab.folder).out
    first = lab.sql("SELECT model, uid, logits FROM logits ORDER BY ALL")
    lab.set(cross_cot=CROSS_COT)
    lab.build(*lab.WORK)
    assert lab.sql("SELECT DISTINCT model, uid, logits FROM logits WHERE step = 0 ORDER BY ALL") == first
    assert len(units := lab.saved_units()) == len(set(units))


def test_a_model_named_none_writes_as_any_other(lab, loads):
    lab.set(models={"a": None, "b": None, "none": lab.model("a")})
    lab.build(*lab.WORK)
    assert lab.count("logits") == 9
    lab.set(cross_cot={"max_new_tokens": 0})
    with pytest.raises(HlvError, match="needs the name 'none'"):
        lab.build(*lab.WORK)
