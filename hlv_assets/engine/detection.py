"""Finds a model's reasoning markers in what its chat template renders, and says where the result is unsure."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from hlv_assets.engine.markers import FAMILIES, THINK, choose_markers, end_of_reasoning, tag_pairs
from hlv_assets.engine.spec import Markers, ModelSpec
from hlv_assets.engine.template import ANSWER, QUESTION, ChatTemplate

SWITCHES = ("enable_thinking", "thinking", "enable_reasoning", "reasoning")
"""The template arguments that turn thinking on and off."""

_THOUGHT = "HLVTHOUGHTHLV"
_REASONING_FIELDS = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
_TOOL_CALL: dict[str, object] = {
    "tool_calls": [{"id": "hlvcall00", "type": "function", "function": {"name": "look", "arguments": {}}}]
}
_IF_IT_DOES_NOT = "If it does not reason, set `template: plain`."


@dataclass(frozen=True)
class Detection:
    """The markers that a checkpoint shows, and a sentence for each doubt that its settings leave open."""

    markers: Markers | None
    doubts: tuple[str, ...] = ()


def detect(spec: ModelSpec, template: ChatTemplate, added_tokens: Collection[str]) -> Detection:
    """The setting `template` settles every doubt, and `markers` all but a thinking switch that is off."""
    found = _find(template, added_tokens)
    if spec.template:
        return Detection(found.markers)
    doubts = [] if spec.markers else list(found.doubts)
    if (markers := choose_markers(spec, found.markers)) and (off := _thinking_is_off(template, markers)):
        doubts.append(off)
    return Detection(found.markers, tuple(f"{spec.checkpoint} {doubt}" for doubt in doubts))


def by_mention(template_source: str, added_tokens: Collection[str]) -> Markers | None:
    """The family that a template or vocabulary names anywhere. The first stores of format 1 were made under it."""
    return _mentioned(template_source) or _in_vocabulary(added_tokens)


def _find(template: ChatTemplate, added_tokens: Collection[str]) -> Detection:
    if markers := _in_reply(template, {}) or _in_reply(template, _TOOL_CALL):
        return Detection(markers)
    if markers := _in_prompts(template):
        return Detection(markers)
    if opener := _opened_by_the_prompt(template):
        own = [each for each in tag_pairs(opener) if each.close in template.source or each.close in added_tokens]
        doubt = (
            f"starts each reply with {opener!r}, and shows nothing that closes it. If that opens its reasoning, "
            "set `markers: {open: ..., close: ...}`. If not, set `template: plain`."
        )
        return Detection(own[-1]) if own else Detection(None, (doubt,))
    switch, mentioned = _switch(template), _mentioned(template.source)
    if switch and mentioned and mentioned.open in template.try_render(**{switch: True}):
        doubt = (
            f"is asked for {mentioned.open} only with its thinking switch on, so its markers are in doubt. "
            f"Set {_switching_on(switch)} to have it reason, or `template: plain` to leave it so."
        )
        return Detection(None, (doubt,))
    if mentioned and mentioned.open in template.source:
        doubt = f"has {mentioned.open} in its template, but in no prompt or reply that it renders."
        return Detection(mentioned, (f"{doubt} If it reasons, set {_setting(mentioned)}. {_IF_IT_DOES_NOT}",))
    if markers := _in_vocabulary(added_tokens):
        doubt = f"has {markers.open} in its vocabulary, but its template never writes it."
        return Detection(markers, (f"{doubt} If it reasons, set {_setting(markers)}. {_IF_IT_DOES_NOT}",))
    if mentioned:
        doubt = f"has a template that knows {mentioned.close}, but never writes it."
        return Detection(None, (f"{doubt} If it reasons, set {_setting(mentioned)}. {_IF_IT_DOES_NOT}",))
    if switch or _THOUGHT in template.try_render(_REASONING_FIELDS):
        doubt = "has a template that provides for reasoning, but shows no markers. If it has some, set `markers`."
        return Detection(None, (f"{doubt} If not, set `template: plain`.",))
    return Detection(None)


def _in_reply(template: ChatTemplate, fields: dict[str, object]) -> Markers | None:
    """What the template puts around a reply's reasoning. Some render it only in a reply that calls a tool."""
    before, found, after = _turn(template.try_render(fields | _REASONING_FIELDS)).partition(_THOUGHT)
    if not found:
        return None
    if known := next((f for f in FAMILIES if f.open in before and end_of_reasoning(f) in after), None):
        return known
    # The markers are what the reasoning adds to the same reply without it.
    header = _turn(template.try_render({})).partition(ANSWER)[0]
    rest = _turn(template.try_render(fields)).removeprefix(header)
    if not (before.startswith(header) and after.endswith(rest)):
        return None
    # A reply may start with its reasoning, and leave the opener to the generation prompt.
    prompt = _turn(template.try_render())
    opener = before.removeprefix(header) or (prompt.removeprefix(header) if prompt.startswith(header) else "")
    closer = after.removesuffix(rest)
    if not (opener.strip() and closer.strip()):
        return None
    return next((family for family in FAMILIES if family.close == closer.strip()), Markers(opener, closer))


def _in_prompts(template: ChatTemplate) -> Markers | None:
    """The family that the prompt names, or whose block it opens or closes at either position of the switch."""
    switch = _switch(template)
    turns = [_turn(template.try_render(**{switch: on})) for on in (True, False)] if switch else []
    texts = [template.try_render(), *turns]
    # A marker that only the user's system prompt names is not the template's.
    own = (family for family in FAMILIES if family.open in template.source or family.close in template.source)
    return next((f for f in own if any(f.open in text or f.close in text for text in texts)), None)


def _opened_by_the_prompt(template: ChatTemplate) -> str:
    """What the generation prompt has beyond the start of a finished reply, or else a thinking tag at its end."""
    prompt, (header, is_rendered, _) = _turn(template.try_render()), _turn(template.try_render({})).partition(ANSWER)
    if is_rendered and prompt.startswith(header) and (more := prompt.removeprefix(header).strip()):
        return more
    return next((each.open for each in tag_pairs(prompt) if prompt.rstrip().endswith(each.open)), "")


def _switch(template: ChatTemplate) -> str | None:
    named = (name for name in SWITCHES if name in template.source)
    return next((n for n in named if template.try_render(**{n: True}) != template.try_render(**{n: False})), None)


def _thinking_is_off(template: ChatTemplate, markers: Markers) -> str | None:
    switch, prompt = _switch(template), template.try_render()
    is_off = switch and prompt == template.try_render(**{switch: False})
    if not is_off and end_of_reasoning(markers) not in _turn(prompt).partition(markers.open.strip())[2]:
        return None
    remedy = f"Set {_switching_on(switch)}" if switch else "Change its `template_args` or `system_prompt`"
    return (
        f"has its thinking switched off. {remedy} to have it reason as it was trained to, or set `template: plain` "
        "to run it without a reasoning block."
    )


def _mentioned(source: str) -> Markers | None:
    return next((family for family in FAMILIES if family.open in source or family.close in source), None)


def _in_vocabulary(added_tokens: Collection[str]) -> Markers | None:
    return next((family for family in FAMILIES if {family.open, family.close} <= set(added_tokens)), None)


def _turn(text: str) -> str:
    """All that follows the user's question."""
    return text.rpartition(QUESTION)[2]


def _switching_on(switch: str) -> str:
    return f"`template_args: {{{switch}: true}}`"


def _setting(markers: Markers | None) -> str:
    """The line of hlv.yaml that chooses these markers."""
    if markers is None or markers == THINK:
        return f"`template: {'think' if markers else 'plain'}`"
    opener, closer = (json.dumps(text, ensure_ascii=False) for text in (markers.open, markers.close))
    return f"`markers: {{open: {opener}, close: {closer}}}`"
