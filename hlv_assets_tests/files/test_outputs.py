"""The sample logs of other harnesses.

Those in `logs/` were written by inspect_ai 0.3.299 and lm-evaluation-harness 0.4.13, running SmolLM2-360M-Instruct on
four sums and on the four reviews of `reviews.jsonl`, which are model-labelled. Both offer the choices in other orders.
"""

import json
import math
import shutil
from pathlib import Path

import pytest
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax

import hlv_assets
from hlv_assets.errors import HlvError
from hlv_assets.files.inspect_logs import zipfile
from hlv_assets.files.outputs import read_outputs
from hlv_assets_tests.projects import read_lines, write_lines

LOGS = Path(__file__).parent / "logs"
(LM_REVIEWS,), (LM_SUMS,) = (LOGS.glob(f"samples_{task}_*") for task in ("reviews", "sums"))


def fields(path, *names):
    return [tuple(record.values.get(name) for name in names) for record in read_outputs(path, ())]


def as_json(name, folder, change=lambda _: None):
    """An `.eval` log in inspect_ai's other format, after a change."""
    with zipfile.ZipFile(LOGS / name) as archive:
        samples = [json.loads(archive.read(each)) for each in archive.namelist() if each.startswith("samples/")]
        log = json.loads(archive.read("header.json")) | {"samples": samples}
    change(log)
    (path := folder / "log.json").write_text(json.dumps(log, indent=2))
    return path


def test_a_log_of_inspect_gives_its_scorers_verdicts_in_either_format(tmp_path):
    names = "model", "dataset", "question", "seed", "expected_answer", "answer", "correct", "confidence"
    found = fields(LOGS / "sums.eval", *names)
    assert found[1] == ("SmolLM2-360M-Instruct", "sums", "What is 9 times 3?", 1, "27", "9 times 3 is 27.", True, None)
    assert sum(row[-2] for row in found) / len(found) == 0.375  # What inspect_ai printed.
    assert fields(as_json("sums.eval", tmp_path), *names) == found


def test_inspects_option_probabilities_are_read_where_the_reply_names_its_letter():
    first, _, third, _ = fields(LOGS / "reviews.eval", "logits", "prediction", "confidence")
    assert first[0] == pytest.approx([-1.5494, -2.5494, -2.7994], abs=1e-4)  # The reply starts with "B)".
    assert first[1:] == (None, None)  # Its scorer found no answer.
    assert third[1:] == ("negative", pytest.approx(math.exp(third[0][0]) / sum(math.exp(x) for x in third[0] if x)))


def test_letters_that_the_solver_shuffled_give_no_probabilities(tmp_path):
    path = as_json("reviews.eval", tmp_path, lambda log: log["plan"]["steps"][0]["params"].update(shuffle=True))
    assert fields(path, "logits") == [(None,)] * 4


def test_inspects_effort_reasoning_stated_confidence_errors_and_partial_credit(tmp_path, caplog):
    def change(log):
        log["plan"]["config"]["reasoning_effort"] = "high"
        log["samples"][0]["error"] = {"message": "timed out"}
        for sample in log["samples"]:
            sample["scores"] = {"lenient": {"value": "P"}, "strict": {"value": 1}}
            parts = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "0.5\nConfidence: 80%"}]
            sample["output"]["choices"][0]["message"]["content"] = parts

    found = fields(as_json("sums.eval", tmp_path, change), "budget", "reasoning", "confidence", "correct")
    assert found == [("high", "Hm.", "Confidence: 80%", True)] * 7
    assert "1 sample(s) that ended in an error" in caplog.text


def test_a_log_of_lm_eval_gives_each_sample_once_with_its_verdict_and_probability():
    assert fields(LM_SUMS, "model", "dataset", "question", "correct")[3:] == [
        ("SmolLM2-360M-Instruct", "sums", "What is half of 50?", False)
    ]
    found = fields(LM_REVIEWS, "answer", "expected_answer", "correct", "confidence")
    assert found[0] == ("positive", "positive", True, pytest.approx(softmax([-5, -3.5, -5.5])[1]))
    assert sum(row[2] for row in found) / len(found) == 0.5  # What the harness printed.


def test_lm_evals_earlier_layout_and_its_requests_without_context(tmp_path):
    rows = read_lines(LM_REVIEWS)
    for row in rows:
        row["arguments"] = [list(each.values()) for each in row["arguments"].values()]
        row["arguments"] += [["", ending] for _, ending in row["arguments"]]
        row["filtered_resps"] = [[float(value), False] for value, _ in row["filtered_resps"] * 2]
        del row["filter"], row["metrics"]
    (tmp_path / "old.jsonl").write_text(json.dumps(rows, indent=2))
    assert fields(tmp_path / "old.jsonl", "logits", "correct") == fields(LM_REVIEWS, "logits", "correct")


@pytest.mark.parametrize("has_ids", [True, False])
def test_option_log_probabilities_are_predictions_by_the_names_of_the_choices(tmp_path, has_ids):
    items = read_lines(LOGS / "reviews.jsonl")
    # Numbered from 1, where the harness's own numbers start at 0.
    write_lines(tmp_path / "items.jsonl", [each if has_ids else each | {"uid": n} for n, each in enumerate(items, 1)])
    found = hlv_assets.score(tmp_path / "items.jsonl", {"lm": LM_REVIEWS, "inspect": LOGS / "reviews.eval"})
    assert found["n"].tolist() == [4, 4]
    for row, (path, order) in enumerate([(LM_REVIEWS, [1, 2, 0]), (LOGS / "reviews.eval", [2, 1, 0])]):
        shares = [softmax([logits[k] or -math.inf for k in order]) for (logits,) in fields(path, "logits")]
        distances = [jensenshannon(p, item["label_counts"], base=2) for p, item in zip(shares, items, strict=True)]
        assert found["jsd"][row] == pytest.approx(sum(distances) / 4)


def test_a_damaged_log_is_named(tmp_path):
    (tmp_path / "cut.eval").write_bytes((LOGS / "sums.eval").read_bytes()[:5000])
    write_lines(tmp_path / "odd.jsonl", [row | {"arguments": []} for row in read_lines(LM_SUMS)])
    empty = shutil.move(as_json("sums.eval", tmp_path, lambda log: log.pop("samples")), tmp_path / "empty.json")
    for path, message in [
        (tmp_path / "cut.eval", "cut.eval: is not a whole log"),
        (tmp_path / "odd.jsonl", "odd.jsonl:1: is not a sample"),
        (empty, "no finished samples"),
    ]:
        with pytest.raises(HlvError, match=message):
            read_outputs(path, ())
