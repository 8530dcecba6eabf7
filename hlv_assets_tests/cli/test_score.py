"""`hlv score` and `hlv_assets.score`."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax

import hlv_assets
from hlv_assets_tests.projects import write_lines

NAMES = ["entailment", "neutral", "contradiction"]
N = 80
_random = np.random.default_rng(0)
COUNTS = _random.multinomial(20, _random.dirichlet([0.6] * 3, N))
LABELS = COUNTS / 20
VOTES = _random.multinomial(5, 0.9 * LABELS + 0.1 / 3)
SHARES = VOTES / 5
SMOOTH = softmax(4 * LABELS + _random.normal(0, 0.7, (N, 3)), axis=1)
IDS = [f"i{n}" for n in range(N)]
ITEMS = [
    {"uid": uid, "premise": f"Premise {uid}.", "hypothesis": f"Hypothesis {uid}.", "label_count": counts}
    for uid, counts in zip(IDS, COUNTS.tolist(), strict=True)
]


def distance(shares, rows=slice(None)):
    return jensenshannon(shares[rows], LABELS[rows], base=2, axis=1).mean()


def records(field, values, ids=IDS):
    return [{"id": uid, field: value} for uid, value in zip(ids, np.asarray(values).tolist(), strict=False)]


def columns(names, values):
    return [{"id": uid, **dict(zip(names, row, strict=True))} for uid, row in zip(IDS, values.tolist(), strict=True)]


def votes(names, field="answer"):
    return [{"id": uid, field: names[k]} for uid, row in zip(IDS, VOTES, strict=True) for k in np.repeat(range(3), row)]


@pytest.fixture
def score(tmp_path, cli, monkeypatch):
    """Writes each predictor's records, and returns the rows of the CSV, or the error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HLV_PROJECT", raising=False)

    def run(*flags, items=ITEMS, status=0, suffix="jsonl", **predictors):
        write_lines(tmp_path / "items.jsonl", items)
        for name, rows in predictors.items():
            if suffix == "csv":
                pd.DataFrame(rows).to_csv(f"{name}.csv", index=False)
            else:
                write_lines(tmp_path / f"{name}.jsonl", rows)
        files = [f"{name}={name}.{suffix}" for name in predictors]
        run.printed = cli("score", "items.jsonl", *files, "--format", "csv", *flags, status=status)
        return run.printed.err if status else pd.read_csv(io.StringIO(run.printed.out))

    return run


FORMS = {
    "logits": (records("logits", np.log(SMOOTH) + 3), SMOOTH),
    "logits by step": (records("logits", np.stack([0 * SMOOTH, np.log(SMOOTH)], axis=1)), SMOOTH),
    "probabilities with zeros": (records("probabilities", SHARES), SHARES),
    "percentages": (records("probs", 100 * SHARES), SHARES),
    "counts": (records("counts", VOTES), SHARES),
    "a mapping without its zeros": (
        records("counts", [{n: v for n, v in zip("cne", row[::-1], strict=True) if v} for row in VOTES.tolist()]),
        SHARES,
    ),
    "a mapping by number": (
        records("probabilities", [{f"LABEL_{k}": row[k] for k in (2, 0, 1)} for row in SMOOTH]),
        SMOOTH,
    ),
    "log-probabilities of the likeliest": (
        records("logprobs", [{n: np.log(p) for n, p in zip(NAMES, row, strict=True) if p} for row in SHARES]),
        SHARES,
    ),
    "a list under another name": (records("verb_dist", SHARES), SHARES),
    "a list beside a copy of the labels": (
        [row | {"gold": gold} for row, gold in zip(records("mine", SMOOTH), LABELS.tolist(), strict=True)],
        SMOOTH,
    ),
    "a list with its own order": ([r | {"options": NAMES[::-1]} for r in records("probs", SMOOTH[:, ::-1])], SMOOTH),
    "columns": (columns(NAMES[::-1], SHARES[:, ::-1]), SHARES),
    "columns with a prefix": (columns(["p_c", "p_n", "p_e"], SMOOTH[:, ::-1]), SMOOTH),
    "numbered columns of positive logits": (columns([f"logit_{k}" for k in range(3)], np.log(SMOOTH) + 20), SMOOTH),
    "votes by name": (votes(["Entailment", "neutral.", "contradiction"]), SHARES),
    "votes by initial": (votes("enc", "label"), SHARES),
    "votes by letter": (votes(["(A)", "B", "c"]), SHARES),
    "votes from 0": (votes([0, 1, 2], "pred"), SHARES),
    "votes from 1": (votes([1, 2, 3]), SHARES),
    "votes beside the key": ([row | {"label": "neutral"} for row in votes(NAMES, "prediction")], SHARES),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_every_form_of_prediction_is_scored_as_given(score, form, suffix):
    rows, shares = FORMS[form]
    (found,) = score(p=json.loads(json.dumps(rows)), suffix=suffix).to_dict("records")
    assert (found["predictor"], found["n"]) == ("p", N)
    assert found["jsd"] == pytest.approx(distance(shares), abs=1e-9)
    assert found["accuracy"] == pytest.approx((shares.argmax(axis=1) == LABELS.argmax(axis=1)).mean())
    assert np.isnan(found["kl"]) == (shares is SHARES)


def test_a_row_per_predictor_has_each_metric_with_its_interval(score):
    found = score(z=records("probs", SMOOTH), a=records("counts", VOTES))
    assert found["predictor"].tolist() == ["z", "a"]
    assert list(found.columns[:8]) == [
        "predictor",
        "n",
        "accuracy",
        "accuracy_lo",
        "accuracy_hi",
        "jsd",
        "jsd_lo",
        "jsd_hi",
    ]
    assert (found["jsd_lo"] < found["jsd"]).all() and (found["jsd"] < found["jsd_hi"]).all()


def test_flags_name_the_fields_of_several_files(score):
    two = [row | {"old": [1, 0, 0]} for row in records("new", SMOOTH)]
    keyed = [{"key": row.pop("id"), **row} for row in columns(["x", "y", "z"], np.log(SMOOTH))]
    assert "predictions in new and in old" in score(a=two, status=1)
    found = score("--probabilities", "new", "--logits", "x,y,z", "--id", "key", a=two, b=keyed)
    assert found["jsd"].tolist() == pytest.approx([distance(SMOOTH)] * 2)
    assert "--counts: no file has a field 'nwe'" in score("--counts", "nwe", a=two, status=1)


@pytest.mark.parametrize("order", [[0, 2, 1], [1, 2, 0]])
@pytest.mark.parametrize("form", ["list", "positions"])
def test_a_list_in_another_order_is_refused_with_that_order(score, order, form):
    rows = records("probs", SHARES[:, order]) if form == "list" else votes([order.index(k) for k in range(3)])
    named = ",".join(NAMES[k] for k in order)
    assert f"`--options p={named}` if that is their order" in score(p=rows, status=1)
    for flag in ([f"p={named}"], [named], named.split(",")):
        assert score("--options", *flag, p=rows)["jsd"][0] == pytest.approx(distance(SHARES))
    assert score("--options", "e,n,c", p=rows)["jsd"][0] == pytest.approx(distance(SHARES[:, order]))


def test_one_order_for_all_is_refused_for_a_predictor_that_it_does_not_fit(score):
    both = {"a": records("probs", SMOOTH[:, [0, 2, 1]]), "b": records("probs", SMOOTH)}
    assert "--options b=entailment,neutral,contradiction` if" in score("--options", "e,c,n", **both, status=1)
    assert score("--options", "a=e,c,n", **both)["jsd"].tolist() == pytest.approx([distance(SMOOTH)] * 2)
    assert "no predictor is named 'c'" in score("--options", "c=e,c,n", **both, status=1)
    assert "does not name each" in score("--options", "a=e,e,n", **both, status=1)


def test_a_poor_predictor_or_one_that_names_its_options_is_not_taken_for_a_misordered_one(score):
    likes_the_rarest = np.tile(np.eye(3)[LABELS.mean(axis=0).argmin()], (N, 1))
    noise = np.random.default_rng(1).dirichlet([1] * 3, N)
    found = score(a=records("probs", likes_the_rarest), b=records("probs", noise), c=columns(NAMES, SMOOTH[:, ::-1]))
    assert found["jsd"].tolist() == pytest.approx(
        [distance(each) for each in (likes_the_rarest, noise, SMOOTH[:, ::-1])]
    )
    assert score.printed.err.count("for nearly every item") == 1 and "a puts option" in score.printed.err


def test_items_are_matched_by_id_and_the_others_are_counted(score):
    rows = [
        *records("probs", SMOOTH)[:50][::-1],
        *records("probs", SMOOTH[:7], list("abcdefg")),
        {"id": "i60", "probs": None},
    ]
    (found,) = score(p=rows).to_dict("records")
    assert (found["n"], found["jsd"]) == (50, pytest.approx(distance(SMOOTH, slice(50))))
    assert "7 of its 58 records are about other items" in score.printed.err
    assert "no prediction for 30 of the items" in score.printed.err


def test_files_of_one_name_are_joined_and_a_field_tells_predictors_apart(score, cli, tmp_path):
    rows = records("probs", SMOOTH)
    score(p=rows)
    write_lines(tmp_path / "v1.5.jsonl", rows)
    write_lines(tmp_path / "part1.jsonl", rows[:30])
    write_lines(tmp_path / "part2.jsonl", rows[30:])
    write_lines(tmp_path / "long.jsonl", [row | {"model": name} for name in ("org/m 1", "m2") for row in votes(NAMES)])
    found = json.loads(
        cli("score", "items.jsonl", "whole=part*.jsonl", "long.jsonl", "v1.5.jsonl", "--format=json").out
    )
    assert [(row["predictor"], row["n"]) for row in found] == [("whole", N), ("m-1", N), ("m2", N), ("v1.5", N)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (records("probs", [[0.5, 0.5]]), "p.jsonl:1: field 'probs': has 2 values for 3 options"),
        (records("probs", [[0.5, 0.5, 0.5]]), "sum to 1.5, not to 1 or 100"),
        (records("probs", [[-1, 1, 1]]), "name them with --logits"),
        (records("probs", [{"yes": 1}]), "do not name the options"),
        (records("logits", [[1, "x", 2]]), "'x' is not a number"),
        (records("logits", [[1, float("nan"), 2]]), "not a finite number"),
        (records("answer", ["neutral", "maybe"]), "p.jsonl:2: field 'answer': 'maybe' is none of the options"),
        (records("logits", [[1, None, 2]]), "a logit is missing"),
        ([*columns(NAMES, SMOOTH)[1:], columns(NAMES, SMOOTH)[0] | {"neutral": "n/a"}], "p.jsonl:80: fields"),
        (records("answer", [1, 2]), "may count from 0 or from 1"),
        (
            records("probs", SMOOTH[:2], ["i0", "i0"]),
            "p.jsonl:2: item i0 of the dataset has another prediction at p.jsonl:1",
        ),
        (records("probs", SMOOTH[:1], ["other"]), "This one has the id 'other', and the items have ids such as 'i0'"),
        ([{"probs": [1, 0, 0]}], "has no id among the fields"),
        (records("label_dist", LABELS), "found no predictions among the fields"),
        (records("counts", [[0, 0, 0]]), "no record of p has a prediction"),
    ],
)
def test_a_bad_file_is_refused_by_line_and_field(score, rows, message):
    assert message in score(p=rows, status=1)


def test_a_dataset_needs_no_text_and_its_lists_keep_the_files_order_where_a_prompt_would_not(score):
    bare = [
        {"id": uid, "label_counts": dict(zip("012", row, strict=True))}
        for uid, row in zip(IDS, COUNTS.tolist(), strict=True)
    ]
    assert score(items=bare, p=records("probs", SMOOTH))["jsd"][0] == pytest.approx(distance(SMOOTH))
    shuffled = [
        {"id": uid, "question": f"{uid}?", "choices": [uid + end for end in "xyz"], "answer": "A"} for uid in IDS
    ]
    found = score(
        items=shuffled,
        first=records("probs", [[0.8, 0.1, 0.1]] * N),
        named=records("answer", [uid + "x" for uid in IDS]),
    )
    assert found["accuracy"].tolist() == [1, 1]
    prompt = "Is it?\nA. no\nB. yes"
    reworded = [
        {"id": uid, "prompt": f"{uid} {prompt}", "options": ["yes", "no"], "label_counts": [9, 1]} for uid in IDS
    ]
    assert score(items=reworded, p=records("probs", [[0.9, 0.1]] * N))["jsd"][0] == pytest.approx(0, abs=1e-6)


def test_a_dataset_gets_its_settings_by_a_flag_or_by_its_name_in_the_project(score, cli, tmp_path):
    score(p=records("probs", SMOOTH))
    write_lines(tmp_path / "long.jsonl", [row | {"text": row["id"]} for row in votes(NAMES, "said")])
    assert "--set NAME=VALUE" in cli("score", "long.jsonl", "p.jsonl", status=1).err
    (tmp_path / "hlv.yaml").write_text(f"datasets: {{mine: {{path: long.jsonl, label: said, options: {NAMES}}}}}")
    for dataset in (["mine"], ["long.jsonl", "--set", "label=said", "--set", f"options={NAMES}"]):
        (row,) = csv.DictReader(io.StringIO(cli("score", dataset[0], "p.jsonl", "--format=csv", *dataset[1:]).out))
        assert float(row["jsd"]) == pytest.approx(jensenshannon(SMOOTH, SHARES, base=2, axis=1).mean())
    assert "lable" in cli("score", "long.jsonl", "p.jsonl", "--set", "lable=said", status=1).err


def test_the_terminal_shows_the_yardsticks_and_which_differences_hold(score, cli):
    flat = records("probs", 0.1 * SMOOTH + 0.3)
    pairs = score("--table", "comparisons", a=records("probs", SMOOTH)[:60], b=flat, c=flat).set_index(
        ["metric", "name_a", "name_b"]
    )
    row = pairs.loc["jsd", "a", "b"]
    expected = distance(SMOOTH, slice(60)) - distance(0.1 * SMOOTH + 0.3, slice(60))
    assert (row["n"], row["difference"], row["better"]) == (60, pytest.approx(expected), "a")
    assert pairs.loc[(slice(None), "b", "c"), "better"].isna().all()
    shown = cli("score", "items.jsonl", "a.jsonl", "b.jsonl", "--report", "page.html").out
    assert all(each in shown for each in ("(uniform guess)", "(noise floor)", "a − b", "clearly better"))
    assert "<b>a is best:</b> JS distance (softmax), on items." in Path("page.html").read_text("utf-8")


def test_data_frames_give_what_files_do(score):
    expected = score(a=records("logits", np.log(SMOOTH)), b=records("counts", VOTES))
    frames = {
        "a": pd.DataFrame({"uid": IDS, "out": list(np.log(SMOOTH[:, ::-1]))}),
        "b": pd.DataFrame(VOTES, IDS, NAMES),
    }
    found = hlv_assets.score(pd.DataFrame(ITEMS), frames, logits="out", options={"a": NAMES[::-1]})
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert hlv_assets.score("items.jsonl", frames["b"], table="yardsticks")["yardstick"].iloc[-1] == "noise_floor"
    with pytest.raises(hlv_assets.HlvError, match="far better in the order contradiction, neutral, entailment"):
        hlv_assets.score(pd.DataFrame(ITEMS), frames)


def test_it_loads_neither_torch_nor_dagster_and_writes_no_project(score, tmp_path):
    score(p=records("probs", SMOOTH))
    script = "import sys; sys.modules.update(torch=None, dagster=None); from hlv_assets.cli import command; command()"
    subprocess.run([sys.executable, "-c", script, "score", "items.jsonl", "p.jsonl", "--report", "r.html"], check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["items.jsonl", "p.jsonl", "r.html"]


def test_a_published_classifier_gets_its_published_scores(shared, cli):
    files = shared / "data/chaosnli/chaosNLI_snli.jsonl", shared / "data/classifier_logits/snli_roberta-base.jsonl"
    (row,) = json.loads(cli("score", *files, "--format", "json").out)
    assert [row[name] for name in ("accuracy", "spearman", "jsd")] == pytest.approx(
        [0.738441, 0.750335, 0.294755], abs=1e-6
    )
