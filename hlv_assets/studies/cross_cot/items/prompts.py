"""The default prompts, and the filling of a template. None asks for an answer at once: sources reason first."""

import re
from functools import lru_cache

from hlv_assets.errors import suggestion
from hlv_assets.files.record import Record, as_prose
from hlv_assets.files.values import fold, shown
from hlv_assets.studies.cross_cot.items.config import template_parts
from hlv_assets.studies.cross_cot.options.names import Options

_PAIR = "Premise: {premise}\nHypothesis: {hypothesis}\n\nIf the premise is true, what follows for the hypothesis?\n"

NLI_PROMPT = (
    _PAIR + "A. It is true (entailment)\nB. It may or may not be true (neutral)\nC. It is false (contradiction)"
)
PAIR_PROMPT = _PAIR + "{options}"
ABDUCTIVE_PROMPT = (
    "A story begins: {obs1}\nIt ends: {obs2}\n\nWhich of these more likely happened in between?\n{options}"
)
QUESTION_PROMPT = "{question}\n{options}"
TEXT_QUESTION_PROMPT = "{text}\n\n" + QUESTION_PROMPT
TEXT_PROMPT = "Text: {text}\n\nWhich label fits the text best?\n{options}"
TASK_PROMPT = "Task: {annotation task}\n" + TEXT_PROMPT
CONVABUSE_TASK = "abusivness detection"
"""As LeWiDi 2023 spells it."""
LEWIDI_PROMPTS = {
    fold("sarcasm detection"): "Situation: {context}\nResponse: {response}\n\n"
    "How sarcastic is the response, from 1 (not at all) to 6 (completely)?\n{options}",
    fold("irony detection"): "Post: {post}\nReply: {reply}\n\nIs the reply ironic (1) or not (0)?\n{options}",
    fold(CONVABUSE_TASK): "Agent: {prev_agent}\nUser: {prev_user}\nAgent: {agent}\nUser: {user}\n\n"
    "Is the user's last message abusive (1) or not (0)?\n{options}",
    fold("paraphrase detection"): "First question: {Question1}\nSecond question: {Question2}\n\n"
    "How far do they ask the same, from -5 (not at all) to 5 (completely)?\n{options}",
}

_parts = lru_cache(maxsize=256)(template_parts)


def template_fields(template: str) -> list[str]:
    return [name for _, name in _parts(template) if name is not None and fold(name) != "options"]


def render(template: str, record: Record, options: Options | None = None, *, strip: bool = True) -> str:
    """Fill a template in one pass, so that braces in a record's text stay text."""
    pieces = []
    for literal, name in _parts(template):
        pieces.append(literal)
        if name is not None:
            text = options.lettered if options and fold(name) == "options" else _field(record, name)
            pieces.append(text.strip() if strip else text)
    return "".join(pieces)


def has_letters(prompt: str, letters: str) -> bool:
    """Whether a prompt offers each letter, as in `A.`, `(A)` or `A, B or C`."""
    if all(re.search(rf"(?<!\w){letter}\s?[.):\]=–-]", prompt) for letter in letters):
        return True
    return re.search(r"\b" + r"\W+(?:or |and )?".join(letters) + r"\b", prompt) is not None


def _field(record: Record, name: str) -> str:
    if not record.keys(name):
        hint = suggestion(name, record.values)
        raise record.error(f"the template asks for {{{name}}}, but the record has no field {shown(name)}. {hint}")
    return record.parse(as_prose, name)
