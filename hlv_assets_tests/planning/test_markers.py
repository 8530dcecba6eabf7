"""Markers that are in doubt get no work, and stored work is stale exactly when its markers have changed."""

import shutil

import pytest

from hlv_assets import load_model
from hlv_assets.engine import detection
from hlv_assets.engine.markers import THINK
from hlv_assets.errors import HlvError
from hlv_assets.store.shards import open_shard, write_shard
from hlv_assets.work.models import markers
from hlv_assets_tests.engine.families import CHATML

UNSURE = "{# <think> #}" + CHATML
RENDERED = CHATML.replace("{{ m.content }}", "{% if m.reasoning %}<r>{{ m.reasoning }}</r>{% endif %}{{ m.content }}")


def use(lab, source=CHATML, **settings):
    folder = shutil.copytree(lab.checkpoints["a"], lab.folder / "own", dirs_exist_ok=True)
    (folder / "chat_template.jinja").write_text(source)
    lab.set(models={"a": {"checkpoint": "own", "dtype": "float32", **settings}, "b": None})


def is_current(lab):
    plan = lab.plan
    return not any(plan.needs_model(*each) for each in plan.everything())


def as_an_earlier_release(lab, monkeypatch):
    """It only warned of doubts, and kept no notes."""
    with monkeypatch.context() as patch:
        patch.setattr("hlv_assets.engine.chat.ChatFormat.check_markers", lambda _: None)
        lab.build("traces", "logits")
    shutil.rmtree(lab.folder / "store/markers")


def test_new_work_waits_for_the_setting_that_settles_a_doubt(lab, loads, cli):
    use(lab, UNSURE)
    for work in (lambda: lab.build("traces"), lambda: load_model(lab.folder / "own")):
        with pytest.raises(HlvError, match=r"If it reasons, set `template: think`"):
            work()
    assert not lab.shards()
    assert "given no work" in cli("inspect", "a", "--project", lab.folder).err
    use(lab, UNSURE, template="think")
    lab.build("traces")
    assert lab.count("traces") == 3


def test_settling_a_doubt_keeps_the_work_that_had_those_markers(lab, loads, monkeypatch):
    use(lab, UNSURE)
    as_an_earlier_release(lab, monkeypatch)
    assert is_current(lab)
    for settings, keeps in [
        ({"template": "think"}, True),
        ({"markers": vars(THINK)}, True),
        ({"template": "plain"}, False),
    ]:
        use(lab, UNSURE, **settings)
        assert is_current(lab) == keeps


@pytest.mark.parametrize("finds", [None, THINK])
def test_another_detector_makes_work_stale_only_if_it_finds_other_markers(lab, loads, cli, monkeypatch, finds):
    use(lab)
    lab.build("traces", "logits")
    monkeypatch.setattr(markers, "_detector_version", lambda: "next")
    monkeypatch.setattr(detection, "_find", lambda *_: detection.Detection(finds))
    assert ("changed: detected_markers" in cli("status", "--project", lab.folder).out) == bool(finds)
    assert is_current(lab) == (not finds)
    lab.build("traces", "logits")
    assert is_current(lab)


@pytest.mark.parametrize("by_mention", [True, False])
def test_work_from_before_markers_were_read_off_the_rendered_reply_is_stale(lab, loads, monkeypatch, by_mention):
    use(lab, RENDERED)
    as_an_earlier_release(lab, monkeypatch)
    for path in list(lab.folder.glob("store/shards/logits/*/*.parquet")) * by_mention:
        file, notes = open_shard(path)
        write_shard(path.parent, file.read().drop_columns("top_tokens"), notes)
        path.unlink()
    assert is_current(lab) == (not by_mention)
