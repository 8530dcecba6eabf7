import json

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.work.models.identity import pin


def test_a_hub_models_revision_and_dtype_are_locked_at_first_use(lab, monkeypatch):
    upstream = {"commit": "first", "dtype": "float32"}
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: f"/cache/{upstream['commit']}/config.json")
    monkeypatch.setattr("hlv_assets.work.models.identity.default_dtype", lambda **_: upstream["dtype"])
    lab.set(models={"a": {"checkpoint": "lab/model"}})
    first = pin(lab.project, "a")
    upstream.update(commit="second", dtype="bfloat16")
    assert pin(lab.project, "a") == first
    assert json.loads((lab.folder / "hlv.lock").read_text()) == {"lab/model": {"revision": "first", "dtype": "float32"}}
    lab.set(models={"a": {"checkpoint": "lab/model", "revision": "v2"}})
    assert pin(lab.project, "a").revision == "second"


def test_a_missing_folder_or_key_is_named(lab, monkeypatch):
    monkeypatch.delenv("NO_SUCH_KEY", raising=False)
    server = {"kind": "openai", "url": "http://127.0.0.1:9", "api_key_env": "NO_SUCH_KEY"}
    lab.set(models={"a": {"checkpoint": "./gone"}, "b": {"checkpoint": "m", "server": server}})
    with pytest.raises(HlvError, match=r"models\.a\.checkpoint: .*gone is not a folder"):
        pin(lab.project, "a")
    with pytest.raises(HlvError, match=r"models\.b\.server\.api_key_env: the environment has no NO_SUCH_KEY"):
        pin(lab.project, "b")
