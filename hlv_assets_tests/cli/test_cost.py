"""What `hlv status` says of the cost and of what is missing, both where something is and where nothing is."""

import re

import pytest

from hlv_assets.cli.setup import preset_text
from hlv_assets.execution.needs import needs
from hlv_assets.planning.cost import Assumed, total_cost
from hlv_assets.planning.status import status
from hlv_assets.planning.tasks import Scope
from hlv_assets.work.models.identity import identify
from hlv_assets_tests.engine.server.stand_ins import Status

ASSUMED = Assumed(trace_tokens=100, writing_rate=10, reading_rate=50)


def cost_of(lab):
    return total_cost(status(lab.plan, Scope()), ASSUMED)


def test_assumptions_stand_in_for_caps_and_rates(lab):
    lab.set(cross_cot={"max_new_tokens": 1000})
    written, read = 2 * 3 * 100, 2 * 2 * 3 * (100 + 200)
    cost = cost_of(lab)
    assert (cost.tokens, cost.gpu_seconds) == (written + read, pytest.approx(written / 10 + read / 50))
    assert cost.assumed == set(Assumed._fields)
    lab.set(models={"a": lab.model("a", gpus=0), "b": lab.model("b", gpus=0)})
    assert (cost_of(lab).gpu_seconds, cost_of(lab).assumed) == (0, {"trace_tokens"})


def test_measured_figures_replace_them_and_count_every_gpu(built, cli):
    assert "The cost" not in cli("status", "--project", built.folder).out
    built.set(datasets={"demo": {"limit": 5}})
    one = cost_of(built)
    assert not one.assumed
    assert one.gpu_seconds == pytest.approx(sum(line.seconds or 0 for line in status(built.plan, Scope())))
    built.set(models={alias: built.model(alias, gpus=2) for alias in "ab"})
    assert cost_of(built).gpu_seconds == pytest.approx(2 * one.gpu_seconds)
    printed = cli("status", "--project", built.folder).out
    assert "GPU-hours" in printed and "assumes" not in printed and "Missing" not in printed


def test_flags_change_the_assumptions_and_a_missing_program_is_named(lab, cli):
    lab.set(
        models={"b": lab.model("b", server={"kind": "vllm", "launch": {"command": "no-vllm"}, "read_locally": True})}
    )
    lab.set(cross_cot={"max_new_tokens": 9000})
    flags = ["--trace-tokens", 3600, "--writing-rate", 2, "--reading-rate", 4]
    printed = cli("status", *flags, "--project", lab.folder).out
    assert "About 67,000 tokens, 6.2 GPU-hours" in printed
    assert re.search(r"Missing\nFor b: server\.launch\.command: there is no program 'no-vllm'", printed)


@pytest.mark.parametrize(("gpus", "is_enough"), [(1, False), (2, True)])
def test_weights_are_held_against_the_memory_of_the_models_gpus(lab, gpus, is_enough):
    lab.set(models={"a": lab.model("a", gpus=gpus)})
    memory = 0.6 * (lab.checkpoints["a"] / "model.safetensors").stat().st_size
    assert (needs(identify(lab.project, "a"), lab.folder, memory).missing == []) == is_enough


def test_the_hub_says_what_is_gated_and_how_large_the_rest_is(lab, serve, monkeypatch, tmp_path):
    found = {"X-Repo-Commit": "a" * 40, "ETag": "b" * 40}
    replies = {
        "gated/resolve/main/model.safetensors": Status(401, headers={"X-Error-Code": "GatedRepo"}),
        "small/resolve/main/model.safetensors": Status(200, "12345", found),
        "large/resolve/main/model.safetensors": Status(404, headers={"X-Error-Code": "EntryNotFound"}),
        "large/resolve/main/model.safetensors.index.json": Status(200, {"metadata": {"total_size": 9e10}}, found),
        "down/resolve/main/model.safetensors": Status(418),
    }
    url = serve({f"/lab/{path}": lambda _, reply=reply: reply for path, reply in replies.items()}).url
    monkeypatch.setattr(
        "huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    names = ["gated", "small", "large", "down"]
    lab.set(models={name: {"checkpoint": f"lab/{name}", "cache_dir": str(tmp_path / "hub")} for name in names})
    gated, small, large, down = (needs(identify(lab.project, name), lab.folder, 8e10) for name in names)
    assert "HF_TOKEN" in gated.missing[0]
    assert (small, down) == (([], 5), ([], None))
    assert large.download == 9e10 and "its weights are 90 GB, and 1 GPU(s) hold 80 GB" in large.missing[0]


@pytest.mark.parametrize("checkpoint", ["./absent", "~/absent", "/no/such/folder", "my model"])
def test_a_checkpoint_that_is_neither_a_folder_nor_a_hub_name_has_no_known_size(lab, checkpoint):
    lab.set(models={"a": {"checkpoint": checkpoint}})
    assert needs(identify(lab.project, "a"), lab.folder, 8e10) == ([], None)


def test_the_presets_variant_reads_as_the_released_code_does(lab):
    text = re.sub(r"^# (variants:|  released:)", r"\1", preset_text("paper"), flags=re.MULTILINE)
    (lab.folder / "hlv.yaml").write_text(text)
    study = lab.project.config.variant("released").cross_cot
    assert (study.protocol, study.reading, study.probability_mode) == ("cot-hlv", "first_token", "linear")
