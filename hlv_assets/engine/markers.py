"""Reasoning markers as text: the known ones, splitting a reply at them, and keeping them out of plain text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hlv_assets.engine.spec import Markers, ModelSpec

THINK = Markers("<think>", "</think>")
GPT_OSS = Markers("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>")
FAMILIES = (
    GPT_OSS,
    Markers("<seed:think>", "</seed:think>"),
    Markers("[THINK]", "[/THINK]"),
    Markers("<|START_THINKING|>", "<|END_THINKING|>"),
    Markers("◁think▷", "◁/think▷"),
    Markers("<thought>", "</thought>"),
    THINK,
)
_ONLY_IN_REPLIES = (
    Markers("<|channel>thought", "<channel|>"),
    Markers("analysis", "assistantfinal"),  # gpt-oss, decoded without its special tokens.
    Markers("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
)
_THINKING_TAG = re.compile(r"(?i)([<\[])/?([\w:-]{0,20}?(?:think|thought|reason|scratch)\w{0,10})([>\]])")
_TEMPLATES = {"think": THINK, "gpt-oss": GPT_OSS, "plain": None}

TAG = re.compile(r"[<\[].+[>\]]")


@dataclass(frozen=True)
class Reply:
    """A reply's two parts. `answer` is None where no closing marker says that the reasoning ended."""

    reasoning: str
    answer: str | None


def choose_markers(spec: ModelSpec, detected: Markers | None) -> Markers | None:
    """The setting `markers` wins over the setting `template`, and both over what was detected."""
    return spec.markers or (_TEMPLATES[spec.template] if spec.template else detected)


def opening_text(markers: Markers) -> str:
    """The opener as models write it: only `<think>` stands on a line of its own."""
    return markers.open + "\n" if markers == THINK else markers.open


def closing_text(markers: Markers | None) -> str:
    """All that stands between the reasoning and the answer."""
    if markers is None:
        return "\n\n"
    return f"\n{markers.close}\n\n" if markers == THINK else markers.close


def end_of_reasoning(markers: Markers) -> str:
    """The text at which reasoning ends. gpt-oss leaves it at `<|end|>`, whichever channel it opens next."""
    return "<|end|>" if markers == GPT_OSS else _closer(markers)


def _closer(markers: Markers) -> str:
    """A tag closes the reasoning with or without the whitespace that a template puts around it."""
    return markers.close.strip() if TAG.fullmatch(markers.close.strip()) else markers.close


def open_block(turn_start: str, markers: Markers) -> str:
    """The start of an assistant's turn with one open block, whether it had none, an open one or a closed one."""
    if _closer(markers) in turn_start:
        turn_start = turn_start.partition(_closer(markers))[0].partition(markers.open)[0]
    return turn_start if markers.open in turn_start else turn_start + opening_text(markers)


def split_reply(text: str, markers: Markers | None) -> Reply:
    """Split the text that a model wrote inside an open block. It may have repeated the opener."""
    if markers is None:
        return Reply(text.strip(), None)
    reasoning = text.partition(end_of_reasoning(markers))[0].strip().removeprefix(markers.open)
    _, closed, answer = text.partition(_closer(markers))
    return Reply(reasoning.strip(), answer.strip() if closed else None)


def tag_pairs(text: str) -> list[Markers]:
    """The markers for each tag in a text that is named after thinking, as `<mm:think>` and `</reasoning>` are."""
    tags = _THINKING_TAG.findall(text)
    return [Markers(f"{start}{name}{end}", f"{start}/{name}{end}") for start, name, end in dict.fromkeys(tags)]


def markers_in_reply(text: str) -> Markers | None:
    """The markers that a reply uses, for a model whose template cannot be seen."""
    for markers in _candidates(text):
        if markers.close in text or (text.lstrip().startswith(markers.open) and _is_plainly_a_marker(markers)):
            return markers
    return None


def without_reasoning(reply: str) -> str:
    """A reply outside its reasoning. A block's opener may have been in the prompt, and its closer cut off."""
    for markers in _candidates(reply):
        if markers.close in reply or (markers.open in reply and _is_plainly_a_marker(markers)):
            block = rf"(?s){re.escape(markers.open)}.*?(?:{re.escape(markers.close)}|\Z)"
            outside = reply if markers.open[0].isalpha() else re.sub(block, "\n", reply)
            reply = outside.rpartition(markers.close)[2]
    return reply


def _candidates(text: str) -> list[Markers]:
    return [*FAMILIES, *_ONLY_IN_REPLIES, *tag_pairs(text)]


def _is_plainly_a_marker(markers: Markers) -> bool:
    """An opener that could be a word or a heading counts only with its closer."""
    return markers in FAMILIES or markers.open.startswith("<")


class Defuser:
    """Breaks control text with a space, so that `</think>` in a trace reaches the reader as `< /think>`.

    Encoding it as ordinary tokens would not do: some models' markers are ordinary tokens.
    """

    def __init__(self, control_tokens: Iterable[str], markers: Markers | None) -> None:
        families = [*FAMILIES, markers] if markers else FAMILIES
        words = {*control_tokens, *(text for family in families for text in (family.open, family.close))}
        words = {word.strip() for word in words} - {""}
        self._pattern = re.compile("|".join(map(re.escape, sorted(words))))

    def __call__(self, text: str) -> str:
        # One pass leaves a match that begins inside another, such as `<|message|>` in gpt-oss's markers.
        while self._pattern.search(text):
            text = self._pattern.sub(_break_word, text)
        return text


def _break_word(match: re.Match[str]) -> str:
    word = match[0]
    return f"{word[0]} {word[1:]}" if len(word) > 1 else "\N{REPLACEMENT CHARACTER}"
