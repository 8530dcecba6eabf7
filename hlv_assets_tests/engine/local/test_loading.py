import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.local.placement import warn_of_fallbacks
from hlv_assets.engine.protocol import GenerateRequest, ReadRequest
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError

from .tiny import (
    Tokens,
    assert_plain_readings,
    build_model,
    generate,
    item_group,
    plain_greedy,
    random_tokens,
    tiny_engine,
)


@pytest.fixture
def folder(tmp_path):
    build_model("llama").save_pretrained(tmp_path)
    return tmp_path


def test_a_folder_loads_in_silence_with_its_settings(folder, capfd, caplog):
    capfd.readouterr()
    engine = LocalEngine.load(ModelSpec(str(folder), dtype="bfloat16", batch_tokens=11, batch_size=3), Tokens())
    assert (engine.model.dtype, engine.limits.batch_tokens, engine.limits.batch_size) == (torch.bfloat16, 11, 3)
    assert capfd.readouterr() == ("", "")
    assert caplog.text == ""
    assert engine.placement == f"{engine.model.device} in bfloat16"


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA works here")
def test_a_gpu_that_torch_cannot_use_is_refused_unless_the_cpu_is_asked_for(folder, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    with pytest.raises(HlvError, match=r"was given GPU 3, but .*`gpus: 0`"):
        LocalEngine.load(ModelSpec(str(folder)), Tokens())
    assert LocalEngine.load(ModelSpec(str(folder), device_map="cpu"), Tokens()).placement.startswith("cpu in")


@pytest.mark.parametrize(
    ("devices", "offloaded"), [([0, "cpu"], "cpu"), (["cpu", "disk"], "disk"), ([0, 1], None), (["cpu"], None)]
)
def test_offloaded_weights_get_a_warning(devices, offloaded, caplog):
    model = build_model("llama")
    model.hf_device_map = dict(enumerate(devices))
    warn_of_fallbacks(ModelSpec("lab/large"), model, None)
    assert (f"offloaded to {offloaded}," in caplog.text) if offloaded else caplog.text == ""


def quantize(folder, **settings):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": settings}))


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU may run it as it is")
def test_a_dequantized_checkpoint_gets_a_warning_that_names_what_it_needs(folder, caplog):
    quantize(folder, quant_method="fp8")
    LocalEngine.load(ModelSpec(str(folder)), Tokens())
    assert "was dequantized" in caplog.text
    assert "kernels-community/finegrained-fp8" in caplog.text


def test_mxfp4_weights_are_widened_where_their_kernel_cannot_be_fetched(tmp_path, monkeypatch, caplog):
    model = build_model("gpt_oss", intermediate_size=32)
    model.save_pretrained(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    for name, weight in model.named_parameters():
        if name.endswith(("experts.gate_up_proj", "experts.down_proj")):
            # A byte holds two numbers, the code 2 stands for 1, and a block's scale is 2 to the power of it less 127.
            codes = 2 * torch.randint(2, weight.mT.shape, dtype=torch.uint8)
            weight.data = codes.mT / 2 / 8
            weights[f"{name}_blocks"] = (codes[..., ::2] | codes[..., 1::2] << 4)[:, :, None].contiguous()
            weights[f"{name}_scales"] = torch.full((*codes.shape[:2], 1), 124, dtype=torch.uint8)
            del weights[name]
    save_file(weights, tmp_path / "packed", metadata={"format": "pt"})
    (tmp_path / "packed").replace(tmp_path / "model.safetensors")
    quantize(tmp_path, quant_method="mxfp4")

    def offline(quantizer, *_, **__):
        """Where the package `kernels` is installed, transformers asks the hub for a kernel."""
        if not quantizer.quantization_config.dequantize:
            asked.append(True)
            raise OSError("the hub cannot be reached")

    asked = []
    monkeypatch.setattr("transformers.quantizers.quantizer_mxfp4.Mxfp4HfQuantizer.validate_environment", offline)
    engine = LocalEngine.load(ModelSpec(str(tmp_path), dtype="bfloat16"), Tokens())
    assert asked and engine.fallback_reason is None
    assert "was dequantized" in caplog.text
    for name, weight in engine.model.named_parameters():
        assert torch.equal(weight.cpu(), model.get_parameter(name).to(weight.dtype)), name


def test_a_quantized_checkpoint_that_cannot_load_names_its_method(folder):
    quantize(folder, quant_method="gptq", bits=4)
    with pytest.raises(HlvError, match="Weights in gptq need"):
        LocalEngine.load(ModelSpec(str(folder)), Tokens())


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.2)])
def test_a_model_spread_by_a_device_map_takes_the_packed_path(folder, dtype, tolerance):
    main = 0 if torch.cuda.is_available() else "cpu"
    device_map = {"model.embed_tokens": main, "model.rotary_emb": main, "model.layers.0": main}
    device_map |= {"model.layers.1": "disk", "model.layers.2": "cpu", "model.norm": "cpu", "lm_head": "disk"}
    engine = LocalEngine.load(ModelSpec(str(folder), dtype=dtype, device_map=device_map), Tokens())
    assert engine.fallback_reason is None
    requests = item_group()
    assert_plain_readings(build_model("llama"), requests, next(engine.read([requests])), tolerance)


def test_a_folder_without_weights_is_a_clear_error(folder):
    (folder / "model.safetensors").unlink()
    with pytest.raises(HlvError, match=f"Cannot load the model '{folder}'"):
        LocalEngine.load(ModelSpec(str(folder)), Tokens())


def test_missing_weights_are_refused_and_not_made_up(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["model.layers.1.mlp.up_proj.weight"]
    save_file(weights, folder / "partial", metadata={"format": "pt"})
    (folder / "partial").replace(folder / "model.safetensors")
    with pytest.raises(HlvError, match=r"lacks 1 .* model\.layers\.1\.mlp\.up_proj"):
        LocalEngine.load(ModelSpec(str(folder)), Tokens())


def test_a_batch_of_nothing_is_refused():
    with pytest.raises(HlvError, match="batch_size is 0"):
        tiny_engine(batch_size=0)


@pytest.mark.slow
def test_distilgpt2_gives_a_short_and_a_long_prompt_in_one_batch_their_logits_alone():
    engine = LocalEngine.load(ModelSpec("distilbert/distilgpt2", dtype="float32"), Tokens())
    assert engine.fallback_reason is None
    prompts = [random_tokens(3, 0), random_tokens(30, 1)]
    requests = [ReadRequest(prompt, [317, 347, 327]) for prompt in prompts]
    assert_plain_readings(engine.model, requests, next(engine.read([requests])), tolerance=1e-3)
    generations = generate(engine, [GenerateRequest(prompt, 3) for prompt in prompts])
    assert [each.tokens for each in generations] == [plain_greedy(engine.model, prompt, 3) for prompt in prompts]
