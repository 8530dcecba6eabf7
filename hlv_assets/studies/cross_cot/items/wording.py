"""Whether a prompt says what its labels mean. A fault raises ValueError with the setting that settles it."""

import json
import re
from collections.abc import Sequence

from hlv_assets.files.record import Record
from hlv_assets.files.values import shown
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.formats import Entry
from hlv_assets.studies.cross_cot.items.prompts import PAIR_PROMPT, TASK_PROMPT, TEXT_PROMPT
from hlv_assets.studies.cross_cot.options.names import Options, as_setting, label_key, listed_in, paired
from hlv_assets.studies.cross_cot.options.prompt_order import Order, completed, order_in
from hlv_assets.studies.running_text import unshown_field


def order_of_letters(prompt: str, template: str | None, options: Options) -> Order:
    """The option behind each of the prompt's letters, as far as it tells. Options may be worded as their letters."""
    if sorted(options.names) == list(options.letters):
        return tuple(map(options.names.index, options.letters))
    pairs = zip(options.letters, map(re.escape, options.names), strict=True)
    if options.lettered in prompt or all(
        re.search(rf"(?m)\b{letter}[.):] *{name} *$", prompt) for letter, name in pairs
    ):
        return tuple(range(len(options)))
    # The template is free of the items' own text, in which "vitamin C." could pass for an option.
    order = order_in(template if template and not options.per_item else prompt, options.names)
    return order_in(prompt, options.names) if set(order) == {None} and listed_in(prompt) else order


def whole_order(order: Order, prompt: str, options: Options) -> tuple[int, ...]:
    """Labels never go to a prompt's options by position."""
    if whole := completed(order):
        return whole
    labels, lines = options.labels or options.names, listed_in(prompt)
    pairs = paired(labels, lines if len(lines) == len(options) and not options.per_item else options.letters)
    raise ValueError(
        f"the prompt does not name each of the options {', '.join(map(shown, options.names))} after its letter. "
        f"Give each label's wording in the prompt, or its letter, as in {as_setting(pairs)}, and check each pair"
    )


def refuse_bare_numbers(prompt: str, template: str | None, options: Options) -> None:
    """Numbers can be an answer to a question, but 0 and 1 are codes unless the prompt explains them."""
    numbers = set(map(label_key, options.names))
    if options.per_item or not all(isinstance(number, float) for number in numbers):
        return
    asks_nothing = template is not None and template.endswith((TASK_PROMPT, TEXT_PROMPT, PAIR_PROMPT))
    if asks_nothing or (numbers == {0, 1} and not re.search(r"\b[01]\b", prompt.replace(options.lettered, ""))):
        setting = as_setting(dict.fromkeys(options.labels or options.names, "..."))
        raise ValueError(
            f"the prompt does not say what the labels {', '.join(options.names)} mean. "
            f"Word them in {setting}, or explain them in `prompt`"
        )


def refuse_blind_default(built: Sequence[tuple[Entry, Item]], used: Sequence[str]) -> None:
    """A default prompt must show all that an item's labels may rest on. The setting `prompt` may show what it likes."""
    records, (first, item) = [entry.record for entry, _ in built], built[0]
    is_own = first.record.keys("prompt")
    template = ("{prompt}" + "\n{options}" * (item.prompt != first.record.text("prompt"))) if is_own else first.prompt
    setting = f"`prompt: {json.dumps(template, ensure_ascii=False)}`"
    if field := unshown_field(records, [item.prompt for _, item in built], used):
        raise first.record.error(
            f"the field '{field}' holds running text that no model would see. "
            f"Set {setting} to leave it out, or add {{{field}}} to that."
        )
    seen: dict[str, tuple[Record, Item]] = {}
    for entry, item in (each for each in built if each[1].label_dist):
        record, other = seen.setdefault(item.prompt, (entry.record, item))
        if other.label_dist != item.label_dist:
            raise entry.record.error(
                f"has the same prompt as the item at {record.where}, but other labels. "
                f"Set {setting} to keep both, and add to it any field that tells them apart."
            )
