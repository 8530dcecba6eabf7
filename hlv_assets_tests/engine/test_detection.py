"""Markers and doubts, for real templates that hold their reasoning in unusual ways."""

import re
from dataclasses import replace

import pytest
import yaml

from hlv_assets.engine.chat import ChatFormat, Reply
from hlv_assets.engine.markers import THINK
from hlv_assets.engine.spec import Markers, ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets_tests.cases import CASES
from hlv_assets_tests.engine.families import CHATML, FAMILIES, PLAIN, QWEN, Family, small_chat

GEMMA = Markers("<|channel>thought\n", "\n<channel|>")
APRIEL = Markers("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n")
UNUSUAL = {
    "gemma4": Family("<bos> <|turn> <turn|> <|channel> <channel|> <|think|>", "<turn|>", GEMMA, bos="<bos>"),
    "apriel1_6": Family("<s> <|end|>", "<|end|>", APRIEL, bos="<s>"),
    "lfm2_5_instruct": replace(PLAIN, special=f"<s> {PLAIN.special}", bos="<s>"),
    "granite3_3": Family("<|start_of_role|> <|end_of_role|> <|end_of_text|>", "<|end_of_text|>", None),
}
OFF = "thinking switched off"


@pytest.fixture(scope="module")
def chat_of(shared):
    def make(name, family=None, **settings):
        (path,) = shared.glob(f"data/chat_templates*/{name}.jinja")
        return small_chat(family or (FAMILIES | UNUSUAL)[name], path.read_text(), **settings)

    return make


def read(chat):
    return chat.decode(chat.injected("Q?", ["so"], "is:", "standard")[0])


def assert_doubts(chat, *phrases):
    assert len(chat.doubts) == len(phrases), chat.doubts
    assert all(phrase in doubt for phrase, doubt in zip(phrases, chat.doubts, strict=True)), chat.doubts


@pytest.mark.parametrize("name", FAMILIES)
def test_the_usual_templates_leave_no_doubt(chat_of, name):
    for settings in ({}, {"system_prompt": "Use [THINK] or <think>."}):
        chat = chat_of(name, **settings)
        assert (chat.markers, chat.doubts) == (FAMILIES[name].markers, ())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "markers"), [("SmolLM2-135M-Instruct", None), ("SmolLM3-3B", THINK)])
def test_smollm_leaves_no_doubt(name, markers):
    for system_prompt in (None, "Be brief."):
        chat = ChatFormat.load(ModelSpec(f"HuggingFaceTB/{name}", system_prompt=system_prompt))
        assert (chat.markers, chat.doubts) == (markers, ())


@pytest.mark.parametrize(
    ("name", "arguments", "markers", "doubts", "ending"),
    [
        ("gemma4", {"enable_thinking": True}, GEMMA, [], "model\n<|channel>thought\nso\n<channel|>is:"),
        ("gemma4", {}, GEMMA, ["{enable_thinking: true}"], "model\n<|channel>thought\nso\n<channel|>is:"),
        ("apriel1_6", {}, APRIEL, [], "|>\nHere are my reasoning steps:\nso\n[BEGIN FINAL RESPONSE]\nis:"),
        ("lfm2_5_instruct", {}, None, ["`template: think`"], "assistant\nso\n\nis:"),
        ("granite3_3", {}, None, ["{thinking: true}"], "assistant<|end_of_role|>so\n\nis:"),
        ("granite3_3", {"thinking": True}, THINK, [], "<|end_of_role|><think>\nso\n</think>\n\nis:"),
        ("qwen3", {"enable_thinking": False}, THINK, [OFF], "assistant\n<think>\nso\n</think>\n\nis:"),
        ("seed_oss", {"thinking_budget": 0}, FAMILIES["seed_oss"].markers, [OFF], "<seed:think>so</seed:think>is:"),
    ],
)
def test_markers_come_from_what_is_rendered(chat_of, name, arguments, markers, doubts, ending):
    chat = chat_of(name, template_args=arguments)
    assert chat.markers == markers
    assert read(chat).endswith(ending)
    assert_doubts(chat, *doubts)


@pytest.mark.parametrize("name", ["gemma4", "lfm2_5_instruct", "granite3_3"])
def test_each_setting_that_a_refusal_names_ends_the_doubts(chat_of, name):
    with pytest.raises(HlvError) as refusal:
        chat_of(name).check_markers()
    settings = re.findall(r"`(\w+: .*?)`", str(refusal.value))
    assert [chat_of(name, **yaml.safe_load(setting)).doubts for setting in settings] == [(), ()]


@pytest.mark.parametrize(("name", "closer"), [("gemma4", "<channel|>"), ("apriel1_6", "[BEGIN FINAL RESPONSE]")])
def test_a_rendered_closer_is_recognised_without_its_line_breaks(chat_of, name, closer):
    chat = chat_of(name)
    assert chat.split(chat._encode(f"so{closer}B")) == Reply("so", "B")
    assert chat.decode(chat.injected("Q?", [closer], "is:", "standard")[0]).count(closer) == read(chat).count(closer)
    assert chat.decode(chat.follow_up("Sure?", "I am")).endswith(chat.markers.open + chat.markers.close + "I am")


def test_a_template_that_only_strips_reasoning_leaves_it_to_the_vocabulary(chat_of):
    chat = chat_of("lfm2_5_instruct", replace(UNUSUAL["lfm2_5_instruct"], tags=QWEN.tags))
    assert chat.markers == THINK
    assert_doubts(chat, "in its vocabulary")


def test_an_opener_that_is_never_rendered_is_used_with_a_doubt(chat_of):
    chat = chat_of("granite3_3", system_prompt="Be brief.")
    assert chat.markers == THINK
    assert_doubts(chat, "in no prompt or reply")


def test_a_switch_without_any_markers_is_a_doubt():
    source = "{% if enable_thinking %}Think hard.{% endif %}" + CHATML
    assert_doubts(small_chat(source=source), "shows no markers")
    assert_doubts(small_chat(source=source, template="plain"))


def test_a_block_that_the_prompt_opens_is_closed_if_the_template_shows_how_and_else_is_refused():
    template = (CASES / "unlisted_opener.jinja").read_text()
    chat = small_chat(PLAIN, template)
    assert (chat.markers, chat.doubts) == (Markers("<mm:think>", "</mm:think>"), ())
    assert "<mm:think>so</mm:think>" in read(chat)
    for unknown in (template.replace("</mm:think>", "END"), template.replace("mm:think", "ponder")):
        with pytest.raises(HlvError, match=r"shows nothing that closes it.*`markers"):
            small_chat(PLAIN, unknown).check_markers()
