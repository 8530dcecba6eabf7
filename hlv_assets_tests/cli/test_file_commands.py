import csv
import io
from types import SimpleNamespace

import numpy as np
import pytest

from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import Generation
from hlv_assets_tests.engine.families import QWEN, small_chat
from hlv_assets_tests.projects import ROOT, SMOL_135M, read_lines, write_lines
from hlv_assets_tests.studies.calibration.scripted import run_each

RELEASED_CUE = "Based on the reasoning so far, the Answer is:"


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def numbers(rows, *columns):
    return np.array([[float(row[column] or "nan") for column in columns] for row in rows])


def test_chunk_reproduces_the_released_file(cli, shared, tmp_path):
    cli("chunk", "--protocol", "cot-hlv", "--input", shared / "expected/cots.jsonl", "--output", tmp_path / "c.jsonl")
    assert read_lines(tmp_path / "c.jsonl") == read_lines(shared / "expected/chunks.jsonl")


@pytest.mark.slow
@pytest.mark.parametrize("template", ["think", "plain"])
def test_trace_reproduces_the_released_logits(cli, shared, tmp_path, template):
    flags = ("--model", SMOL_135M, "--dtype", "float32", "--protocol", "cot-hlv", "--cue", RELEASED_CUE)
    output = tmp_path / "logits.jsonl"
    cli("trace", *flags, "--template", template, "--input", shared / "expected/chunks.jsonl", "--output", output)
    for ours, theirs in zip(read_lines(output), read_lines(shared / f"expected/logits_{template}.jsonl"), strict=True):
        np.testing.assert_allclose(ours["logits"], theirs["logits"], atol=1e-3, rtol=0)
        assert ours["answers"] == ["ABC"[np.argmax(step)] for step in theirs["logits"]]
        assert ours.keys() == theirs.keys() | {"answers"}


@pytest.mark.parametrize("mode", ["linear", "softmax"])
def test_evaluate_reproduces_the_released_metrics(cli, shared, mode):
    path = shared / "expected/logits_plain.jsonl"
    ours = table(cli("evaluate", "--protocol", "cot-hlv", "--input", path, "--probability-mode", mode).out)
    theirs = [r for r in table((shared / "expected/metrics_plain.csv").read_text()) if r["probability_mode"] == mode]
    assert list(ours[0]) == ["uid", "dataset", "step", "accuracy", "jsd", "spearman"]
    columns = ("step", "accuracy", "jsd", "spearman")
    np.testing.assert_allclose(numbers(ours, *columns), numbers(theirs, *columns), atol=1e-8)


def test_anova_reproduces_the_recorded_table(cli, shared):
    ours = table(cli("anova", "--input", shared / "data/published/cross_cot_cells.csv", "--score", "jsd").out)
    theirs = [row for row in table((shared / "expected/anova.csv").read_text()) if row["score"] == "jsd"]
    columns = ("sum_sq", "df", "F", "PR(>F)", "contribution_pct")
    ours, theirs = (sorted(rows, key=lambda row: (row["dataset"], row["factor"])) for rows in (ours, theirs))
    np.testing.assert_allclose(numbers(ours, *columns), numbers(theirs, *columns), rtol=1e-6)


def test_the_file_commands_chain_and_give_the_assets_results(cli, lab, loads, tmp_path):
    items, model = ROOT / "examples/meanings.jsonl", ("--model", lab.checkpoints["a"], "--dtype", "float32")
    lab.set(datasets={"demo": None, "own": {"path": str(items)}}, models={"b": None})
    lab.build("traces", "logits")
    files = [tmp_path / f"{number}.jsonl" for number in range(4)]
    cli("generate", "--dataset", "own", "--input", items, "--output", files[0], *model, "--max-new-tokens", 24)
    cli("chunk", "--input", files[0], "--output", files[1], "--num-chunks", 2, "--method", "char")
    cli("trace", "--input", files[1], "--output", files[2], *model, "--cue", "The Answer is:")
    stored = dict(lab.sql("SELECT uid, list(logits ORDER BY step) FROM logits GROUP BY uid"))
    assert stored.keys() == {row["uid"] for row in read_lines(files[2])}
    for row in read_lines(files[2]):
        np.testing.assert_allclose(row["logits"], stored[row["uid"]], atol=1e-4)
    assert "model-labelled" in cli("evaluate", "--input", files[2], "--aggregate").err
    cli("trace", "--input", files[1], "--output", files[3], *model, "--max-new-tokens", 5)
    assert any(len(answer) > 1 for row in read_lines(files[3]) for answer in row["answers"])
    flags = ("--cue", "The Answer is:", "--reading", "first_token")
    cli("trace", "--input", files[1], "--output", files[3], *model, *flags)
    gains = np.concatenate([np.subtract(stored[row["uid"]], row["logits"]).flat for row in read_lines(files[3])])
    assert gains[1::3].min() > -1e-4 and gains.max() > 0.01  # Only A can lose, where it is a word.


@pytest.mark.parametrize(("written", "truncated"), [("so", True), ("so</think>It i", False)])
def test_generate_warns_only_of_cut_reasoning(cli, tmp_path, monkeypatch, written, truncated):
    chat, stops = small_chat(QWEN, template="think"), set()

    def reply(request):
        stops.add(request.stop)
        return Generation(chat._encode(written), "length")

    engine = SimpleNamespace(run=lambda programs: run_each(programs, reply))
    monkeypatch.setattr("hlv_assets.cli.files.open_model", lambda spec: Model(spec, chat, engine))
    files = ("--input", ROOT / "examples/meanings.jsonl", "--output", tmp_path / "out.jsonl")
    flags = ["--stop-after-reasoning"] * truncated
    printed = cli("generate", "--dataset", "own", *files, "--model", "lab/small", "--dtype", "float32", *flags)
    assert ("cut off" in printed.err, read_lines(tmp_path / "out.jsonl")[0]["truncated"]) == (truncated, truncated)
    assert stops == {("</think>",) * truncated}


def test_bad_input_is_refused_before_a_model_loads(cli, tmp_path):
    path = write_lines(tmp_path / "in.jsonl", [{"uid": "u", "HJD": [1, 0], "InputQ": "?", "chunks": [""]}])
    flags = ("--input", path, "--model", tmp_path / "no model")
    error = cli("trace", *flags, "--output", tmp_path / "out.jsonl", "--options", *"ABC", status=1).err
    assert "in.jsonl:1: the item has 2 options, but --options gives 3" in error
    assert "is a folder" in cli("trace", *flags, "--output", tmp_path, status=1).err
    assert "ReasoningQ" in cli("chunk", "--input", path, "--output", path, status=1).err
    assert read_lines(path)[0]["chunks"] == [""]


def test_absurd_sizes_are_refused(cli, lab, tmp_path, capsys):
    with pytest.raises(SystemExit):
        cli("chunk", "--input", tmp_path / "in", "--output", tmp_path / "out", "--num-chunks", 100_000_000)
    assert "10,000" in capsys.readouterr().err
    lab.set(cross_cot={"replicates": 100_000_000})
    assert "cross_cot.replicates" in cli("status", "--project", lab.folder, status=1).err
    rows = [{"question": f"{n}?", "options": ["x", "y"], "label_counts": [1, 2]} for n in range(501)]
    own = {"path": str(write_lines(tmp_path / "own.jsonl", rows))}
    lab.set(cross_cot={"replicates": 10_000}, datasets={"demo": None, "own": own})
    assert "asks each source for 5,010,000 traces" in cli("status", "--project", lab.folder, status=1).err


def test_generate_takes_a_prompt_a_seed_a_limit_and_a_temperature_as_a_project_does(cli, lab, loads, tmp_path):
    items, template = tmp_path / "items.jsonl", "Is {word} big?\n{options}"
    write_lines(items, [{"id": word, "word": word, "options": ["yes", "no"], "label_dist": [1, 0]} for word in "wxyz"])
    lab.set(datasets={"demo": None, "own": {"path": str(items), "prompt": template, "limit": 2}}, cross_cot={"seed": 7})
    lab.set(models={"a": lab.model("a", sampling={"temperature": 0.5}), "b": None})
    lab.build("items", "traces")
    (tmp_path / "prompt.txt").write_text(template + "\r\n")
    command = ["generate", "--dataset", "own", "--input", items, "--output", tmp_path / "o.jsonl", "--limit", 2]
    command += ["--model", lab.checkpoints["a"], "--dtype", "float32", "--max-new-tokens", 24]

    def written(*flags):
        cli(*command, *flags)
        return [(row["uid"], row["InputQ"], row["ReasoningQ"]) for row in read_lines(tmp_path / "o.jsonl")]

    stored = lab.sql("SELECT uid, prompt, reasoning FROM traces JOIN items USING (uid) ORDER BY ALL")
    assert written("--prompt", template, "--seed", 7, "--temperature", 0.5) == stored
    assert written("--prompt", tmp_path / "prompt.txt", "--seed", 7, "--temperature", 0.5) == stored
    assert written("--prompt", template, "--temperature", 0.5) != stored
    assert (
        "temperature: Input should be greater" in cli(*command, "--prompt", template, "--temperature", -1, status=1).err
    )
    assert "has no field 'wort'" in cli(*command, "--prompt", "{wort} {options}", status=1).err
