"""The digests by which stored model work is found. A changed one costs users their GPU hours: never update them."""

import json
from collections import defaultdict
from typing import Annotated

import pyarrow as pa
import pytest

from hlv_assets.config.affects import Affects, affecting
from hlv_assets.config.section import Section
from hlv_assets.hashing import fingerprint, seed_for
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.store.shards import write_shard
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets_tests.projects import write_lines

DEFAULTS = """
models: {plain: lab/plain}
datasets: {demo: {limit: 2}}
cross_cot: {reading: first_token}   # The default of format 1.
calibration: {questions: {per_category: 1}}
"""

EVERY_SETTING = """
models:
  tuned:
    checkpoint: lab/plain
    revision: v2
    dtype: float16
    context_length: 4096
    sampling: {temperature: 0.6, top_k: 20, top_p: 0.95, min_p: 0.1, repetition_penalty: 1.1}
    system_prompt: Be brief.
    template_args: {reasoning_effort: high}
    template: think
    markers: {open: "[T]", close: "[/T]"}
    option_token_ids: [5, 6, 7]
    batch_size: 3
  folder: {checkpoint: weights, dtype: float32}
  served: {checkpoint: lab/plain, server: {kind: vllm, url: "http://127.0.0.1:9", model: other}}
  hosted: {checkpoint: big, server: {kind: openai, url: "http://127.0.0.1:9"}}
datasets: {demo: {limit: 3, seed: 4}}
cross_cot:
  controls: [mismatched, redacted]
  redaction: 1
  max_new_tokens: 99
  replicates: 2
  seed: 7
  reason_first: Think.
  num_chunks: 3
  method: sentence
  protocol: cot-hlv
  cue: "Answer:"
calibration:
  questions: {per_category: 2, seed: 3}
  budgets: {none: 0, some: 40}
  budget_modes: [forced, prompted]
  seeds: [4, 5]
  temperature: 0.3
  extend: true
  answer_tokens: 9
  confidence_tokens: 4
  prompts: {question: "Q: {question}", instructions: {some: Think a little.}, answer_cue: "So:"}
  cabstop: {max_budget: 50, check_interval: 16, self_consistency_k: 3, lookahead: 2}
"""
LOCK = {"lab/plain": {"revision": "abc", "dtype": "bfloat16"}, "lab/plain@v2": {"revision": "def"}}

# Asset, model, the digest of the settings, the number of units, and one digest of all their keys.
PINNED = {
    "defaults": [
        "traces plain 8188263702cc89ef6397f3dd067e71ba 2 ae135ee8890f88af28c76f711415d5d8",
        "logits plain 1a84c3cc9f643f5c61aa25926a656323 4 2f31436d82f7e772d6b954d7b44316c0",
        "responses plain 9e629d20d5917c4ab2f8b50ce6fc3a02 66 82545b70efc5f42c4ecac124794978e8",
    ],
    "every setting": [
        "traces tuned 02c5a1e74616089d9dfb1ea07cc8f14a 6 a0d2d45f8d2bfac5d9b6069e01a9cb1d",
        "traces folder 00385fd40b19aa917015d4413a7a2a79 6 a0d2d45f8d2bfac5d9b6069e01a9cb1d",
        "traces served 686d0505f9bc6f150f72d1b1d5f42a08 6 a0d2d45f8d2bfac5d9b6069e01a9cb1d",
        "traces hosted d0fcebd8cb1f38c78da7b0ec963dbe6f 6 a0d2d45f8d2bfac5d9b6069e01a9cb1d",
        "logits tuned 37b1cd590400166b4782146f99048f50 12 ae11d60ff9e7e63c262fa8d1024c1d26",
        "logits folder a035247148e621e5d75fd188ad1e162f 12 ae11d60ff9e7e63c262fa8d1024c1d26",
        "logits served e57fc3016496634fe98f9346b7e976a9 12 ae11d60ff9e7e63c262fa8d1024c1d26",
        "responses tuned 1b9bbf54fac50cd48b1e7debc34b8acf 88 3ca9e5089ff891e4ab41946811d33030",
        "responses tuned 43a106bb29b71ed6f29b0e28146216d7 176 cd4e7e8b92ad6adda6c9c31c0e2d310a",
        "responses folder 21b0ffcac87ffad280e58b24effb7d7c 88 3ca9e5089ff891e4ab41946811d33030",
        "responses folder ddc947575042227e9b67b92897fe0d31 176 cd4e7e8b92ad6adda6c9c31c0e2d310a",
        "responses served db8b9656c383c7a30301a774b4c3023e 88 3ca9e5089ff891e4ab41946811d33030",
        "responses served 225863627ac7a3c22f88a946c6bc3e16 176 cd4e7e8b92ad6adda6c9c31c0e2d310a",
        "responses hosted 26bd790884cfa889b2812f86fbd4034d 176 cd4e7e8b92ad6adda6c9c31c0e2d310a",
    ],
}


@pytest.mark.parametrize(("name", "settings"), [("defaults", DEFAULTS), ("every setting", EVERY_SETTING)], ids="01")
def test_fingerprints_are_those_of_format_1(name, settings, tmp_path, cli):
    (tmp_path / "hlv.yaml").write_text(settings)
    (tmp_path / "hlv.lock").write_text(json.dumps(LOCK))
    (tmp_path / "weights").mkdir()
    for file in ("config.json", "model.safetensors", "README.md"):
        (tmp_path / "weights" / file).write_text(file)
    traces = [{"dataset": "demo", "uid": f"demo-{n:02}", "ReasoningQ": f"{n}. The answer is A."} for n in range(1, 25)]
    cli("import", write_lines(tmp_path / "t.jsonl", traces), "--source", "people", "--project", tmp_path)
    plan, found = Plan(Project.open(tmp_path)), {}
    for asset in ("traces", "logits", "responses"):
        for work in (work for partition in plan.partitions(asset) for work in plan.work(asset, partition)):
            found.setdefault((asset, work.model.alias, work.shards.fingerprint), set()).update(work.units)
    lines = [f"{' '.join(key)} {len(keys)} {fingerprint(sorted(keys))}" for key, keys in found.items()]
    assert lines == PINNED[name]


EXPERIMENTS = """
models:
  plain: {checkpoint: lab/plain, sampling: {temperature: 0.6}, option_token_ids: [5, 6, 7]}
  hosted: {checkpoint: big, sampling: {top_p: 0.9}, server: {kind: openai, url: "http://127.0.0.1:9"}}
datasets: {demo: {limit: 2}}
cross_cot:
  reading: first_token
  controls: [filler, shuffled]
  option_orders: rotations
  estimators: [sampled, verbalised]
  sentences: {}
  rollouts: {}
calibration:
  questions: {path: open.jsonl}
  budget_modes: [forced, prompted]
  seeds: [1]
  signals: [entropy, p_true]
  judge: plain
variants:
  other:
    cross_cot:
      protocol: cot-hlv
      method: segment
      cue: "So:"
      seed: 3
      stop_after_reasoning: true
      estimators: {sampled: {samples: 3, steps: [2]}, trace_prompt: "See {trace}"}
      sentences: {max_cuts: 7}
      rollouts: {samples: 2, cuts: [1], temperature: 0.5, limit: 1}
    calibration:
      judge: {model: hosted, prompt: "{expected} or {answer}?", max_new_tokens: 9}
      prompts: {p_true_request: "True?", p_true_cue: "It is"}
"""
# For each kind: the number of its sets, the number of their units, and one digest of all their fingerprints and keys.
PINNED_KINDS = {
    "traces": (4, 24, "0f29521bb2d67ec811b3062348747afe"),
    "logits": (2, 32, "b2824b6829d54fc98b1a87c9915abbf8"),
    "replies": (4, 36, "75cd3149d27236d939380ffb800c6a5d"),
    "sentences": (2, 4, "c811cb4f4d858403deb8b77bbe97ee79"),
    "rollouts": (2, 66, "e1d4825ba60b5d9e1ed1847403fb5513"),
    "probes": (3, 9, "6c879bf90b064865aa93c57e4001eb6c"),
    "signals": (6, 15, "5f4d901cb8a8b156c491dcfe7687d3cf"),
    "verdicts": (2, 10, "71983d2167b801483a2b342f08bcd036"),
}


def store_what_others_start_from(plan):
    """A row for each trace and each probe, since the keys of the other kinds rest on what was written."""
    for work in (work for each in plan.everything() for work in plan.work(*each)):
        if work.shards.kind in ("traces", "probes") and not work.shards.folder.exists():
            written = {"reasoning": "So. Yes.", "n_words": 2, "end_offset": 3, "confidence_text": "9", "samples": []}
            rows = [{"key": k, "digest": k[:9], "answer": f"Mr {k[:5]}", "answer_finish": "stop"} for k in work.units]
            table = pa.Table.from_pylist([row | written for row in rows])
            write_shard(work.shards.folder, table, {"versions": {}, "tokens": 1, "seconds": 1})


def test_the_fingerprints_and_keys_of_all_eight_kinds_are_those_of_release_6e519f4(tmp_path):
    (tmp_path / "hlv.yaml").write_text(EXPERIMENTS)
    (tmp_path / "hlv.lock").write_text(json.dumps(LOCK))
    write_lines(tmp_path / "open.jsonl", [{"question": "Who wrote Emma?", "answer": "Jane Austen"}])
    store_what_others_start_from(Plan(Project.open(tmp_path)))
    plan, found = Plan(Project.open(tmp_path)), defaultdict(set)
    for work in (work for each in plan.everything() for work in plan.work(*each)):
        found[work.shards.kind].update((work.shards.fingerprint, key) for key in work.units)
    summary = {kind: (len(dict(units)), len(units), fingerprint(sorted(units))) for kind, units in found.items()}
    assert summary == PINNED_KINDS


def test_seeds_are_those_of_format_1():
    assert seed_for("trace", 0, "snli", "u1", 0) == 213859073


@pytest.mark.parametrize(
    ("section", "kinds"), [(CrossCotConfig, ["traces", "logits"]), (CalibrationConfig, ["probes"])]
)
def test_a_setting_that_says_nothing_affects_all_work_but_only_away_from_its_default(section, kinds):
    class Newer(section):
        novelty: int = 1

    for kind in kinds:
        assert affecting(Newer(), kind) == affecting(section(), kind) != affecting(Newer(novelty=2), kind)


def test_a_setting_affects_the_kinds_that_it_names_unless_it_has_the_value_that_stored_work_assumed():
    class Inner(Section):
        seed: int = 0

    class Newer(Section):
        width: Annotated[int, Affects("this", assumed=1)] = 2
        inner: Annotated[Inner, Affects("this")] = Inner()

    assert (affecting(Newer(), "this"), affecting(Newer(width=1), "this")) == ({"width": 2}, {})
    assert affecting(Newer(width=1, inner={"seed": 3}), "this") == {"inner.seed": 3}
    assert affecting(Newer(inner={"seed": 3}), "that") == {}
