import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hlv_assets.engine.chat import ChatFormat, Reply
from hlv_assets.engine.checkpoint import Checkpoint
from hlv_assets.engine.markers import THINK
from hlv_assets.engine.presets import PRESETS
from hlv_assets.engine.protocol import Sampling
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets_tests.engine.families import CHATML, PLAIN, QWEN, small_chat, small_tokenizer

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
RELEASED_CUE = "Based on the reasoning so far, the Answer is:"


def saved(folder, **files):
    small_tokenizer(PLAIN, CHATML).save_pretrained(folder)
    for name, content in ({"config": {"model_type": "llama"}} | files).items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return str(folder)


def test_importing_the_engine_needs_no_model_library():
    code = (
        "import sys, hlv_assets.engine.model, hlv_assets.engine.presets, hlv_assets.engine.server;"
        "print([name for name in ('torch', 'transformers', 'pydantic', 'pandas') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("generation", "overrides", "expected"),
    [
        ({"temperature": 0.6}, {}, Sampling(0.0, top_k=50)),
        ({"do_sample": True}, {}, Sampling(1.0, top_k=50)),
        ({"do_sample": True, "temperature": 0.6, "top_k": 20, "top_p": 0.95}, {}, Sampling(0.6, 20, 0.95)),
        ({"repetition_penalty": 1.1}, {"temperature": 1, "top_k": 0.0}, Sampling(1.0, 0, repetition_penalty=1.1)),
    ],
)
def test_sampling_follows_the_generation_config_then_the_settings(tmp_path, generation, overrides, expected):
    chat = ChatFormat.load(ModelSpec(saved(tmp_path, generation_config=generation), sampling=overrides))
    assert repr(chat.sampling) == repr(expected)


def test_context_and_end_tokens_come_from_the_configs(tmp_path):
    config = {"model_type": "llama", "max_position_embeddings": 77}
    folder = saved(tmp_path, config=config, generation_config={"eos_token_id": [5, 6]})
    chat = ChatFormat.load(ModelSpec(folder))
    assert (chat.context_length, chat.decode(sorted(chat.eos_ids - {5, 6}))) == (77, "<|im_end|>")
    assert {5, 6} < chat.eos_ids
    assert ChatFormat.load(ModelSpec(folder, context_length=9)).context_length == 9


def test_a_checkpoint_that_cannot_be_loaded_is_named(tmp_path):
    with pytest.raises(HlvError, match="absent"):
        ChatFormat.load(ModelSpec(str(tmp_path / "absent")))
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(HlvError, match=tmp_path.name):
        ChatFormat.load(ModelSpec(str(tmp_path)))


def test_bad_settings_are_named():
    with pytest.raises(HlvError, match="Did you mean 'top_p'"):
        small_chat(sampling={"topp": 1})
    with pytest.raises(HlvError, match=r"no system.*system_prompt"):
        small_chat(source="{{ raise_exception('no system') }}").reasoning_prompt("Q")


def test_the_date_is_pinned_in_any_common_format():
    chat = small_chat(source="{{ strftime_now('%d %b %Y, %A, %B %-d, %H:%M') }}")
    assert chat.decode(chat.reasoning_prompt("Q")) == "01 Jan 2026, Thursday, January 1, 00:00"


def test_a_bos_that_only_the_tokenizer_adds_is_there_once():
    chat = small_chat(replace(PLAIN, special=f"<s> {PLAIN.special}", bos="<s>"))
    assert chat.decode(chat.reasoning_prompt("Q")).startswith("<s><|im_start|>user")
    assert chat.decode(chat.encode_text("x") + chat.closing("y")) == "x\n\ny"


def test_markers_seen_only_in_the_vocabulary_are_in_doubt():
    assert small_chat(QWEN).markers == THINK
    with pytest.raises(HlvError, match="template: plain"):
        small_chat(QWEN).check_markers()
    assert small_chat(QWEN, source=None).markers is None


def test_without_markers_the_whole_reply_is_the_reasoning():
    chat = small_chat()
    tokens = chat.encode_text(" so\n\nAnswer: A ")
    assert chat.split(tokens) == Reply("so\n\nAnswer: A", None)
    assert chat.reasoning_length(tokens) == len(tokens)


def test_appended_text_gains_no_space_from_sentencepiece():
    chat = ChatFormat(ModelSpec("lab/small"), Checkpoint(small_tokenizer(PLAIN, CHATML, sentencepiece=True)))
    tokens = chat.reasoning_prompt("Q") + chat.encode_text("so") + chat.closing("is:")
    assert chat.decode(tokens).endswith("assistant\nso\n\nis:")


@pytest.mark.parametrize(
    ("cue", "letter"),
    [("is:", " A"), ("is: ", " A"), ("**is:**", " A"), ("is: (", "A"), ("is: **", "A"), ("is:\n", "A")],
)
def test_the_option_token_is_what_the_letter_becomes_after_the_cue(cue, letter):
    chat = small_chat()
    prompt = chat.injected("Q", ["so"], cue, "standard")[0]
    assert chat.decode(prompt + chat.option_ids("A", cue, "standard")).endswith(cue.rstrip(" ") + letter)
    assert chat.decode(chat.option_ids("A", cue, "standard")) == letter


def test_configured_option_ids_are_cut_to_the_letters_and_checked():
    assert small_chat(option_token_ids=(7, 8, 9)).option_ids("AB", "is:", "standard") == [7, 8]
    for ids, message in [((7,), "1 ids for 2 options"), ((7, 7), "share a token"), ((7, 9999), "has 9999")]:
        with pytest.raises(HlvError, match=message):
            small_chat(option_token_ids=ids).option_ids("AB", "is:", "standard")
    with pytest.raises(HlvError, match=r"'Z' is not one token.*option_token_ids"):
        small_chat().option_ids("AZ", "is:", "standard")


@pytest.mark.slow
def test_smollm_options_come_from_context():
    chat = ChatFormat.load(ModelSpec(SMOLLM))
    assert chat.option_ids("A", RELEASED_CUE, "standard") == [330]
    assert chat.option_ids("A", RELEASED_CUE, "cot-hlv") == [49]


@pytest.mark.slow
def test_a_model_without_a_template_gets_a_plain_prompt():
    chat = ChatFormat.load(ModelSpec("distilbert/distilgpt2"))
    assert chat.decode(chat.injected("Q?", ["so"], "is:", "standard")[0]) == "User:\nQ?\n\nAssistant:\nso\n\nis:"
    assert (chat.context_length, chat.eos_ids) == (1024, {50256})


@pytest.mark.slow
@pytest.mark.parametrize("template", ["think", "plain"])
def test_cot_hlv_prompts_give_the_released_logits(shared, template):
    import torch
    from transformers import AutoModelForCausalLM

    record, expected = (
        json.loads((shared / "expected" / name).read_text().splitlines()[0])
        for name in ("chunks.jsonl", f"logits_{template}.jsonl")
    )
    chat = ChatFormat.load(ModelSpec(SMOLLM, template=template))
    model = AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    prompts = chat.injected(record["InputQ"], record["chunks"], RELEASED_CUE, "cot-hlv")
    for step in (0, 10):
        with torch.inference_mode():
            logits = model(torch.tensor([prompts[step]]), logits_to_keep=1).logits[0, -1]
        options = logits[chat.option_ids("ABC", RELEASED_CUE, "cot-hlv")].tolist()
        assert options == pytest.approx(expected["logits"][step], abs=1e-3)


def test_the_manual_lists_each_preset_as_it_is():
    manual = (Path(__file__).parents[2] / "docs/tasks/reproduce.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\S+)` \| (\S+/\S+) \| (\d+) \|", manual, re.MULTILINE)
    assert rows == [(alias, preset["checkpoint"], str(preset["gpus"])) for alias, preset in PRESETS.items()]
