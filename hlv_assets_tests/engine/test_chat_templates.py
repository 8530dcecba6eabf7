"""Every real template, with a small tokenizer of its family."""

import re
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hlv_assets.engine.chat import Reply
from hlv_assets.engine.markers import GPT_OSS, closing_text
from hlv_assets.engine.spec import Markers
from hlv_assets_tests.engine.families import FAMILIES, small_chat, small_tokenizer

CUE = "The Answer is:"
REASONERS = [name for name, family in FAMILIES.items() if family.markers]
CONTROL = sorted(
    {word for family in FAMILIES.values() for word in f"{family.special} {family.tags}".split()}
    | {GPT_OSS.open, GPT_OSS.close, "[/THINK]"}
)
FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
READER_ENDINGS = {
    "qwen3": "Q?<|im_end|>\n<|im_start|>assistant\n<think>\nso\n</think>\n\n",
    "qwen3_thinking_2507": "Q?<|im_end|>\n<|im_start|>assistant\n<think>\nso\n</think>\n\n",
    "deepseek_r1_distill": "<｜User｜>Q?<｜Assistant｜><think>\nso\n</think>\n\n",
    "olmo3_think_v3": "Q?<|im_end|>\n<|im_start|>assistant\n<think>so\n</think>\n\n",
    "seed_oss": "Q?<seed:eos><seed:bos>assistant\n<seed:think>so</seed:think>",
    "gptoss": f"Q?<|end|><|start|>assistant<|channel|>analysis<|message|>so{FINAL}",
    "llama3_1": "Q?<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\nso\n\n",
}
QWEN_FOLLOW_UP = "<|im_end|>\n<|im_start|>user\nSure?<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
FOLLOW_UPS = {
    "qwen3": QWEN_FOLLOW_UP,
    "qwen3_thinking_2507": QWEN_FOLLOW_UP,
    "deepseek_r1_distill": "<｜end▁of▁sentence｜><｜User｜>Sure?<｜Assistant｜><think>\n\n</think>\n\n",
    "olmo3_think_v3": "<|im_end|>\n<|im_start|>user\nSure?<|im_end|>\n<|im_start|>assistant\n<think>\n</think>\n\n",
    "seed_oss": "<seed:eos><seed:bos>user\nSure?<seed:eos><seed:bos>assistant\n<seed:think></seed:think>",
    "gptoss": f"<|end|><|start|>user<|message|>Sure?<|end|><|start|>assistant<|channel|>analysis<|message|>{FINAL}",
    "llama3_1": "<|eot_id|><|start_header_id|>user<|end_header_id|>\n\nSure?<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\n",
}


@pytest.fixture(scope="module")
def templates(shared):
    return {path.stem: path.read_text() for path in (shared / "data" / "chat_templates").glob("*.jinja")}


@pytest.fixture(scope="module")
def chat_of(templates):
    return lambda name, **settings: small_chat(FAMILIES[name], templates[name], **settings)


@pytest.fixture(scope="module")
def raw_tokens(templates):
    """Encodes as a model writes: markers become their own tokens."""
    tokenizers = {name: small_tokenizer(FAMILIES[name], template) for name, template in templates.items()}
    return lambda name, text: tokenizers[name].encode(text, add_special_tokens=False)


def read(chat, prefix="so", user="Q?", protocol="standard"):
    return chat.decode(chat.injected(user, [prefix], CUE, protocol)[0])


def test_every_template_has_a_family(templates):
    assert set(templates) == set(FAMILIES)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_prefix_stands_in_exactly_one_block_after_one_bos(chat_of, name):
    family, chat = FAMILIES[name], chat_of(name)
    text = read(chat)
    assert chat.markers == family.markers
    assert text.endswith(READER_ENDINGS[name] + CUE)
    assert text.startswith(chat.decode(chat.reasoning_prompt("Q?")) + "so")
    assert chat.decode([*chat.reasoning_prompt("Q?"), *chat.encode_text("so"), *chat.closing(CUE)]) == text
    if family.markers:
        assert (text.count(family.markers.open), text.count(family.markers.close)) == (1, 1)
    if family.bos:
        assert text.startswith(family.bos) and text.count(family.bos) == 1


@pytest.mark.parametrize(
    ("name", "arguments"), [("qwen3", {"enable_thinking": False}), ("seed_oss", {"thinking_budget": 0})]
)
def test_a_block_that_the_template_closed_is_opened_again(chat_of, name, arguments):
    assert read(chat_of(name, template_args=arguments)).endswith(READER_ENDINGS[name] + CUE)


def test_markers_in_a_system_prompt_do_not_count_as_a_block(chat_of):
    text = read(chat_of("qwen3", system_prompt="Think in <think> and </think>"), user="")
    assert "Think in <think> and </think><|im_end|>" in text
    assert text.endswith(f"assistant\n<think>\nso\n</think>\n\n{CUE}")


@pytest.mark.parametrize("name", FAMILIES)
def test_control_text_in_a_trace_or_an_item_controls_nothing(chat_of, name):
    chat, family = chat_of(name), FAMILIES[name]
    clean = read(chat)
    words = [*family.special.split(), *family.tags.split(), "<think>", "</think>", "</seed:think>", "[/THINK]", FINAL]

    @settings(max_examples=40, deadline=None, derandomize=True)
    @given(st.lists(st.sampled_from([*CONTROL, "<", "</", "think>", "|>", " ", "x"]), max_size=8).map("".join))
    def check(text):
        prompt = read(chat, prefix=text, user=text)
        assert [prompt.count(word) for word in words] == [clean.count(word) for word in words]
        assert text.replace(" ", "") in prompt.replace(" ", "")
        assert not any(word in chat.decode(chat.encode_text(text)) for word in words)

    check()


@pytest.mark.parametrize("name", REASONERS)
def test_extraction_returns_just_the_reasoning(chat_of, raw_tokens, name):
    chat, family = chat_of(name), FAMILIES[name]
    opener, closer = family.markers.open, family.markers.close

    def split(text):
        return chat.split(raw_tokens(name, text))

    assert split(f"x{closer}B") == Reply("x", "B")
    assert split(f"{opener}maybe B") == Reply("maybe B", None)
    assert split(f"one\n\nAnswer: A\ntwo{closing_text(family.markers)}B{family.eos}") == Reply(
        "one\n\nAnswer: A\ntwo", "B"
    )
    assert split(closer) == Reply("", "")


def test_gpt_oss_cut_inside_its_closer_keeps_no_part_of_it(chat_of, raw_tokens):
    assert chat_of("gptoss").split(raw_tokens("gptoss", "x<|end|><|start|>assistant")) == Reply("x", None)


@pytest.mark.parametrize("name", REASONERS)
def test_reasoning_length_counts_the_tokens_before_the_closer(chat_of, raw_tokens, name):
    chat = chat_of(name)
    reasoning = raw_tokens(name, "the 日本 thinking")
    closer = raw_tokens(name, chat.markers.close)
    assert chat.reasoning_length(reasoning) == len(reasoning)
    assert chat.reasoning_length(reasoning + closer) == len(reasoning)
    assert chat.reasoning_length(reasoning + closer + reasoning + closer) == len(reasoning)
    assert chat.reasoning_length(closer) == 0


def test_a_token_that_holds_part_of_a_text_marker_is_not_reasoning(chat_of, raw_tokens):
    chat, tokens = chat_of("olmo3_think_v3"), raw_tokens("olmo3_think_v3", "so.</think>B")
    assert chat.decode(tokens[: chat.reasoning_length(tokens)]) == "so"


@pytest.mark.parametrize("name", FAMILIES)
def test_a_follow_up_opens_the_next_answer(chat_of, name):
    chat = chat_of(name, system_prompt="Be brief.")
    assert chat.decode(chat.follow_up("Sure?", "I am")) == FOLLOW_UPS[name] + "I am"


@pytest.mark.parametrize("name", FAMILIES)
def test_the_turn_ends_at_the_declared_token_and_the_templates(chat_of, name):
    chat, family = chat_of(name), FAMILIES[name]
    assert {chat.decode([token]) for token in chat.eos_ids} == {family.eos, family.turn_end or family.eos}


def test_gpt_oss_has_the_same_prompt_on_two_dates(chat_of, monkeypatch):
    prompts = []
    for year in (2030, 2031):
        clock = type("Clock", (), {"now": staticmethod(lambda year=year: datetime(year, 5, 5))})
        monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", clock)
        prompts.append(read(chat_of("gptoss", template_args={"reasoning_effort": "high"})))
    assert prompts[0] == prompts[1]
    assert "Current date: 2026-01-01\n\nReasoning: high" in prompts[0]


@pytest.mark.parametrize("name", FAMILIES)
def test_cot_hlv_builds_the_released_prompt(chat_of, templates, name):
    tokenizer = small_tokenizer(FAMILIES[name], templates[name])
    base = tokenizer.apply_chat_template(
        [{"role": "user", "content": "Q?"}],
        tokenize=False,
        add_generation_prompt=True,
    )
    base = re.sub(r"(?<=Current date: )\S+", "2026-01-01", base)
    prefix = "so </think> the"
    after = {
        "think": f"{prefix}\n</think>\n\n",
        "plain": f"{prefix}\n\n",
        "gpt-oss": f"<|channel|>analysis<|message|>{prefix}\n{FINAL}\n\n",
    }
    after[None] = after[{"gptoss": "gpt-oss", "llama3_1": "plain"}.get(name, "think")]
    for template, text in after.items():
        prompts = chat_of(name, template=template).injected("Q?", [prefix], CUE, "cot-hlv")
        assert prompts == [tokenizer.encode(base + text + CUE)]


def test_markers_win_over_template_and_template_over_detection(chat_of):
    own = Markers("<plan>", "</plan>")
    assert chat_of("qwen3", template="plain").markers is None
    assert read(chat_of("llama3_1", template="think")).endswith(f"\n\n<think>\nso\n</think>\n\n{CUE}")
    assert read(chat_of("qwen3", template="plain", markers=own), "a</plan>").endswith(f"<plan>a< /plan></plan>{CUE}")
