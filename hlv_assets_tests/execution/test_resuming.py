"""Work that is interrupted in the middle of a trace goes on from there, and ends as it would have."""

from contextlib import suppress

import pytest

from hlv_assets.engine.local.requests import Row
from hlv_assets_tests.projects import CALIBRATION, ROOT, assert_same_tables, read_lines, write_lines


class Sampler:
    """Counts the tokens that are sampled, and interrupts once there are `limit`."""

    count, limit = 0, None

    def cost_of(self, action, limit=None):
        self.count, self.limit = 0, limit
        action()
        return self.count


@pytest.fixture
def sampler(monkeypatch):
    def accept_or_stop(row, *token):
        if seen.count == seen.limit:
            raise KeyboardInterrupt
        seen.count += 1
        accept(row, *token)

    seen, accept = Sampler(), Row.accept
    monkeypatch.setattr(Row, "accept", accept_or_stop)
    return seen


@pytest.mark.parametrize("asset", ["traces", "responses"])
def test_no_token_of_an_interrupted_trace_is_sampled_twice(lab, loads, sampler, tmp_path, asset):
    whole = type(lab)(tmp_path / "whole", lab.checkpoints)
    for each in (lab, whole):
        each.set(models={"b": None}, calibration=CALIBRATION | {"budgets": {"none": 0, "light": 40}})

    def build():
        with suppress(KeyboardInterrupt):
            lab.build(asset)

    total = sampler.cost_of(lambda: whole.build(asset))
    costs = [sampler.cost_of(build, total // 3) for _ in range(2)]
    assert not lab.shards()
    assert total <= sum(costs) + sampler.cost_of(build) <= total + (0 if asset == "traces" else 20)
    assert_same_tables(lab.tables(), whole.tables())
    assert not list(lab.folder.glob("store/shards/*/*/unfinished"))


def test_a_damaged_draft_costs_only_its_tokens(lab, loads, sampler, caplog):
    lab.set(models={"b": None})
    with pytest.raises(KeyboardInterrupt):
        sampler.cost_of(lambda: lab.build("traces"), 30)
    (draft,) = lab.folder.glob("store/shards/*/*/unfinished/*")
    draft.write_bytes(draft.read_bytes()[:40])
    sampler.cost_of(lambda: lab.build("traces"))
    assert (lab.count("traces"), "is damaged" in caplog.text) == (3, True)


def test_generate_resumes_under_the_same_settings_alone(checkpoints, cli, sampler, tmp_path):
    def generate(name, status=0, tokens=24):
        files = ("--input", ROOT / "examples/meanings.jsonl", "--output", tmp_path / name)
        flags = ("--dataset", "own", "--model", checkpoints["a"], "--max-new-tokens", tokens)
        return lambda: cli("generate", *files, *flags, status=status)

    total = sampler.cost_of(generate("whole.jsonl"))
    for name in ("same.jsonl", "other.jsonl"):
        sampler.cost_of(generate(name, status=130), total // 2)
        assert not (tmp_path / name).exists()
    assert sampler.cost_of(generate("same.jsonl")) == total - total // 2
    assert (tmp_path / "same.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()
    assert sampler.cost_of(generate("other.jsonl", tokens=25)) >= total
    assert not list(tmp_path.glob("*.unfinished"))


def test_trace_reads_only_what_an_interrupted_call_had_not(checkpoints, cli, tmp_path, monkeypatch):
    from hlv_assets.cli import files

    def traced_or_stop(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return traced(*arguments)

    rows = [{"uid": n, "HJD": [1, 0], "InputQ": f"Is it {n}?", "chunks": ["", "So"]} for n in range(4)]
    flags = ("trace", "--input", write_lines(tmp_path / "in.jsonl", rows), "--model", checkpoints["a"], "--output")
    cli(*flags, tmp_path / "whole.jsonl")
    calls, traced = [], files._traced
    monkeypatch.setattr(files, "_traced", traced_or_stop)
    assert "run the same `hlv trace` again" in cli(*flags, tmp_path / "out.jsonl", status=130).err
    assert "2 results are already in" in cli(*flags, tmp_path / "out.jsonl").err
    assert len(calls) == 5
    ours, whole = ([list(r.values()) for r in read_lines(tmp_path / name)] for name in ("out.jsonl", "whole.jsonl"))
    assert_same_tables({"rows": ours}, {"rows": whole})
