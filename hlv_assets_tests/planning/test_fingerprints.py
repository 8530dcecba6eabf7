"""The digests by which stored model work is found. A changed one costs users their GPU hours: never update them."""

import json

import pytest

from hlv_assets.hashing import fingerprint, seed_for
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.studies.calibration.collect import unit_settings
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
            found.setdefault((asset, work.model.alias, work.shards.fingerprint), set()).update(work.keys)
    lines = [f"{' '.join(key)} {len(keys)} {fingerprint(sorted(keys))}" for key, keys in found.items()]
    assert lines == PINNED[name]


def test_seeds_are_those_of_format_1():
    assert seed_for("trace", 0, "snli", "u1", 0) == 213859073


@pytest.mark.parametrize(
    ("section", "deciding"),
    [
        (CrossCotConfig, CrossCotConfig.writing_settings),
        (CrossCotConfig, CrossCotConfig.reading_settings),
        (CalibrationConfig, lambda config: unit_settings(config, "forced")),
    ],
)
def test_a_new_setting_enters_the_fingerprint_only_away_from_its_default(section, deciding):
    class Newer(section):
        novelty: int = 1

    assert deciding(Newer()) == deciding(section()) != deciding(Newer(novelty=2))
