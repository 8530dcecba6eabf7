"""Top tokens, the two readings and truncation, from a project's shards to its tables."""

import pyarrow as pa
import pytest

from hlv_assets import load_model, open_results, read_prefixes
from hlv_assets.execution.tables import refresh
from hlv_assets.planning.project import Project
from hlv_assets.store.shards import open_shard, write_shard
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets_tests.projects import CROSS_COT


def rewrite(lab, kind, change):
    for path in lab.folder.glob(f"store/shards/{kind}/*/*.parquet"):
        file, notes = open_shard(path)
        write_shard(path.parent, change(file.read()), notes)
        path.unlink()


def test_shards_without_top_tokens_stay_current(built, loads):
    built.set(cross_cot={"reading": "first_token"})
    built.build("logits")
    loads.clear()
    whole = "len(top_tokens) = 5 AND top_probabilities = list_reverse_sort(top_probabilities)"
    assert built.count(f"logits WHERE {whole} AND first_token_mass = option_mass") == 36
    rewrite(built, "logits", lambda rows: rows.drop_columns(["top_tokens", "top_probabilities", "first_token_mass"]))
    built.build("logits")
    assert built.count("logits WHERE top_tokens IS NULL AND first_token_mass = option_mass") == 36
    assert loads == []


def test_one_run_through_formatting_gives_the_mass_under_both_readings(built, loads):
    order = "FROM logits ORDER BY uid, model, cot_source, step"
    first, total = zip(*built.sql(f"SELECT first_token_mass, option_mass {order}"), strict=True)
    assert total != pytest.approx(first, rel=0.01)

    with open_results(built.folder) as results:
        item = results.table("items").iloc[0]
        text = results.prefixes("demo", item.uid, "a")[-1]
        stored = results.sql("FROM logits WHERE (uid, model, cot_source) = (?, 'b', 'a') ORDER BY step", [item.uid])
    settings = {name: CROSS_COT[name] for name in ("num_chunks", "method", "cue")}
    model = load_model(built.checkpoints["b"], dtype="float32")
    again = read_prefixes(model, item.prompt, text, **settings)
    for column in ("option_mass", "first_token_mass"):
        assert list(again[column]) == pytest.approx(list(stored[column]), rel=1e-3)
    assert list(again.top_tokens) == list(map(list, stored.top_tokens))

    built.set(cross_cot={"reading": "first_token"})
    built.build("traces", "prefixes", "logits")
    assert {asset for asset, *_ in loads} == {"logits"}
    assert [mass for (mass,) in built.sql(f"SELECT option_mass {order}")] == pytest.approx(first, rel=1e-3)


def test_the_released_code_s_protocol_and_the_paper_s_preset_keep_its_defaults(tmp_path, cli):
    def defaults(config):
        return config.reading, config.probability_mode

    assert defaults(CrossCotConfig()) == ("through_formatting", "softmax")
    assert defaults(CrossCotConfig(protocol="cot-hlv")) == ("first_token", "linear")
    assert defaults(CrossCotConfig(protocol="cot-hlv", probability_mode="softmax")) == ("first_token", "softmax")
    (tmp_path / "hlv.yaml").write_text("cross_cot: {}\nvariants: {old: {cross_cot: {protocol: cot-hlv}}}")
    assert defaults(Project.open(tmp_path).config.variant("old").cross_cot) == ("first_token", "linear")
    cli("init", tmp_path / "paper", "--preset", "paper")
    assert defaults(Project.open(tmp_path / "paper").config.cross_cot) == ("through_formatting", "linear")


@pytest.mark.parametrize(("answer", "truncated"), [(None, True), ("The answer i", False)])
def test_a_stored_trace_is_truncated_only_if_its_answer_had_not_begun(built, answer, truncated):
    def cut(rows):
        changed = [row | {"finish_reason": "length", "answer": answer} for row in rows.to_pylist()]
        return pa.Table.from_pylist(changed, rows.schema)

    rewrite(built, "traces", cut)
    built.set(cross_cot={"controls": ["redacted"]})
    refresh(built.project, ["traces"])
    assert built.sql("SELECT truncated, count(*) FROM traces GROUP BY ALL") == [(truncated, 12)]
