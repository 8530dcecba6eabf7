"""Projects as releases stored them. Every later release must open them, with the steps of `CHANGELOG.md`.

`format_1.zip` is from commit acd15a2. `release_6e519f4.zip` has all eight kinds of shard, from tiny random models whose
weights are gone, a file without ids, a file with its own prompts, and an imported trace in Chinese.
"""

import re
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
import yaml

from hlv_assets.errors import HlvError
from hlv_assets.execution.materialize import materialize
from hlv_assets.execution.tables import refresh
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.tasks import Scope, has_work
from hlv_assets.store.database import open_database
from hlv_assets.store.shards import open_shard, write_shard
from hlv_assets.work.partitions import WHOLE
from hlv_assets_tests.projects import assert_same_tables, holding

KEPT = (
    "SELECT dataset, uid, cot_source, replicate, reasoning, finish_reason, fingerprint FROM traces",
    "SELECT dataset, uid, model, cot_source, replicate, step, logits, option_mass FROM logits",
    "SELECT dataset, model, cot_source, step, probability_mode, n, round(jsd, 9) FROM metrics"
    " WHERE probability_mode <> 'tempered'",
    "SELECT model, budget_mode, budget, seed, question_id, answer, reasoning FROM responses",
    "FROM my_notes",
)


def kept_rows(project):
    with open_database(project.layout.database) as con:
        return [con.sql(f"{query} ORDER BY ALL").fetchall() for query in KEPT]


def remedies(cli, folder):
    return re.findall(r"stored work stale\. (`.*?`|Removing)", cli("status", "--project", folder).out)


def edit(folder, change):
    change(settings := yaml.safe_load((folder / "hlv.yaml").read_text()))
    (folder / "hlv.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))


def upgrade(settings):
    del settings["datasets"]["own"]["prompt"]
    settings["cross_cot"].update(reading="first_token", method="whitespace")
    settings["variants"]["bold"]["cross_cot"]["reading"] = "through_formatting_1"


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "fixtures/release_6e519f4.zip", tmp_path)
    return tmp_path


def test_a_project_with_every_kind_of_shard_opens_whole_and_needs_no_model(released, cli):
    released_columns = {}

    def tables():
        """With the columns that the release had."""
        with open_database(released / "results.duckdb") as con:
            names = {name for (name,) in con.sql("SHOW TABLES").fetchall()} - {"settings", "yardsticks"}
            columns = {
                name: ", ".join(f'"{c}"' for c in sorted(con.table(f"variants.{name}").columns)) for name in names
            }
            columns = released_columns.setdefault("all", columns)
            return {n: con.sql(f"SELECT {columns[n]} FROM variants.{n} ORDER BY ALL").fetchall() for n in columns}

    before = tables()
    assert len({path.name for path in released.glob("store/shards/*")}) == 8
    steps = ["Removing", "`reading: first_token`", "`method: whitespace`", "`reading: through_formatting_1`"]
    assert remedies(cli, released) == steps
    edit(released, upgrade)
    assert remedies(cli, released) == []
    refresh(project := Project.open(released))
    assert not has_work(Plan(project), Scope())
    assert_same_tables(tables(), before, 1e-9)


def test_only_the_traces_that_are_cut_in_other_places_are_read_again(released):
    edit(released, upgrade)
    edit(released, lambda settings: settings["cross_cot"].update(method="token", sources=["elsewhere"], controls=[]))
    plan = Plan(Project.open(released))
    missing = {
        asset: sum(len(w.missing) for p in plan.partitions(asset) for w in plan.work(asset, p)) for asset in ASSETS
    }
    assert {asset: n for asset, n in missing.items() if n} == {"logits": 1, "estimates": 1}


def test_stored_work_keeps_its_ids_under_a_new_wording_and_takes_no_reading_that_was_wrong(released, cli):
    def uids():
        return {item.uid for item in Plan(Project.open(released)).study("items").datasets["messages"]}

    with open_database(released / "results.duckdb") as con:
        stored = {uid for (uid,) in con.sql("SELECT uid FROM items WHERE dataset = 'messages'").fetchall()}
    assert uids() == stored
    edit(released, lambda settings: settings["datasets"]["messages"].update(prompt="Is it kind? {text}\n{options}"))
    assert uids() == stored

    project = Project.open(released).choosing(["bold"])
    edit(released, upgrade)
    edit(released, lambda settings: settings["cross_cot"].update(cue="So:"))
    with pytest.raises(HlvError, match="only opens what was stored under it"):
        materialize(project.reopened(), "logits", Plan(project).partitions("logits"))


def test_a_project_of_format_1_opens_whole_and_needs_no_model(tmp_path, cli):
    shutil.unpack_archive(Path(__file__).parent / "fixtures/format_1.zip", tmp_path)
    assert remedies(cli, tmp_path) == ["`reading: first_token`", "`redaction: 1`"]
    edit(tmp_path, lambda settings: settings["cross_cot"].update(reading="first_token", redaction=1))
    project = Project.open(tmp_path)
    before, plan = kept_rows(project), Plan(project)
    assert all(before)
    assert "`hlv run` brings them up to date" in cli("sql", "11_confident_traps", "--project", tmp_path, status=1).err
    assert not any(plan.needs_model(asset, partition) for asset in ASSETS for partition in plan.partitions(asset))
    materialize(project, "questions", [WHOLE])  # One study's first step must not empty the other's tables.
    assert kept_rows(project) == before
    refresh(project)
    assert kept_rows(project) == before
    assert not has_work(Plan(project), Scope())
    assert "traps" in cli("sql", "11_confident_traps", "--project", tmp_path).out
    with open_database(project.layout.database) as con:
        assert not [name for (name,) in con.sql("SHOW TABLES").fetchall() if "_yours" in name]


def test_a_newer_store_database_or_shard_is_refused_by_name(lab, monkeypatch, tmp_path):
    lab.build("items")
    with holding(lab.folder / "results.duckdb", read_only=False, sql="UPDATE hlv.format SET format_version = 99"):
        pass
    for use in (lambda: lab.sql("SELECT 1"), lambda: lab.build("items")):
        with pytest.raises(HlvError, match=r"results\.duckdb: has format version 99"):
            use()
    (lab.folder / "store/format.json").write_text('{"format_version": 99}')
    with pytest.raises(HlvError, match=r"format\.json: has format version 99"):
        Project.open(lab.folder)
    monkeypatch.setattr("hlv_assets.store.shards.FORMAT_VERSION", 99)
    with pytest.raises(HlvError, match=r"\.parquet: has format version 99"):
        open_shard(write_shard(tmp_path, pa.table({"key": ["k"]}), {}))
