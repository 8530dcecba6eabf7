"""Keys in a model's settings reach no archive, table, log or command line."""

import json
import logging
import shutil
import zipfile

import pytest

from hlv_assets.config.secrets import masked, masked_command
from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import refresh
from hlv_assets.planning.tasks import Scope, has_work
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.work.models.identity import pin
from hlv_assets_tests.execution.test_launch import launching, started
from hlv_assets_tests.projects import Lab

ARGS = "--hf-token SECRET1 --seed 3 --otlp-token=SECRET2"


def leaks(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in ("hlv.yaml", "started.json"))
    return [path.name for path in files if b"SECRET" in path.read_bytes()]


@pytest.mark.parametrize(
    "value",
    [
        {"api_key": "SECRET"},
        {"provider": {"accessToken": ["SECRET"]}},
        {"extra_headers": {"X-Anything": "SECRET"}},
        {"user": "sk-SECRET0123456789abcdefghij"},
        {"proxy": "https://me:SECRET@host/"},
        {"options": '{"aws_secret": "SECRET"}'},
    ],
)
def test_a_key_is_known_by_its_name_or_its_look_and_still_tells_settings_apart(value):
    assert "SECRET" not in str(masked(value))
    assert masked(masked(value)) == masked(value) != masked(json.loads(json.dumps(value).replace("SECRET", "SECRET2")))


def test_ordinary_settings_stay_as_they_are():
    body = {"temperature": None, "max_thinking_tokens": 9, "reasoning": {"effort": "high"}, "stop": ["</s>"]}
    args = ["--max-num-batched-tokens", "8192", "--tokenizer=lab/other", "--code-revision", "0123456789abcdef0123" * 2]
    assert (masked(body), masked_command(args)) == (body, args)


def test_an_archive_has_no_key_and_needs_no_model(lab, loads, cli, caplog, tmp_path):
    launching(lab, args=ARGS)
    with caplog.at_level(logging.INFO):
        lab.build()
    assert "--seed 3" in caplog.text and "SECRET" not in caplog.text
    assert started(lab)["hub"] == "SECRET1" and "SECRET1" not in started(lab)["arguments"]
    assert not leaks(lab.folder) and "SECRET" not in str(lab.tables())

    hosted = {"kind": "openai", "url": "http://127.0.0.1:9/v1?key=SECRET3", "extra_body": {"api_key": "SECRET4"}}
    overlay = {"a": {"server": {"launch": {"args": ARGS.replace("SECRET1", "SECRET5").split()}}}}
    lab.set(models={"h": {"checkpoint": "big", "server": hosted}}, cross_cot={"sources": ["a"]})
    lab.set(variants={"v": {"models": overlay}})
    (lab.folder / "hlv.yaml").write_text("# SECRET6\n" + (lab.folder / "hlv.yaml").read_text())
    cli("report", "--project", lab.folder)
    assert not leaks(lab.folder)
    cli("export", "--archive", tmp_path / "a.zip", "--project", lab.folder)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert not [name for name in archive.namelist() if b"SECRET" in archive.read(name)]

    copy = Lab(tmp_path / "copy", lab.checkpoints)
    shutil.unpack_archive(tmp_path / "a.zip", copy.folder)
    refresh(copy.project)
    assert not has_work(copy.plan, Scope())
    with pytest.raises(HlvError, match="put your own in place of"):
        pin(copy.project, "h")


def test_work_that_was_stored_under_a_key_stays_current_and_loses_it(lab, loads):
    launching(lab, args=ARGS)
    lab.build("traces")
    (shards,) = ShardSet.all(lab.folder / "store/shards")
    as_written = {**shards.settings, "server.launch.args": [*ARGS.split(), "--kv-cache-memory-bytes", "9"]}
    shards.move_all(ShardSet(lab.folder / "store/shards", "traces", as_written))
    (lab.folder / "store/upgrades.json").unlink()
    assert leaks(lab.folder) == ["settings.json"]
    assert not any(lab.plan.needs_model("traces", each) for each in lab.plan.partitions("traces"))
    assert not leaks(lab.folder)
