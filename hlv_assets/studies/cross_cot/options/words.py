"""An item for `answers: words`: its prompt names the options without their letters."""

import re
from dataclasses import replace

from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.prompts import has_letters
from hlv_assets.studies.cross_cot.options.reordering import option_spans

_LETTER_BEFORE = re.compile(r"\(?\b[A-Z][.):][ \t]+\Z")


def in_words(item: Item) -> Item:
    """A `ValueError` says why its prompt allows none.

    The names stand in one sentence, since a model that is shown bullets tends to answer with one. Lines are kept
    where they say more than the names, or where punctuation in a name would blur the sentence.
    """
    spans = option_spans(item)
    texts = [item.prompt[start:end] for start, end in spans]
    words = tuple(map(_on_one_line, texts if "".join(item.options) == item.letters else item.options))
    if len(set(words)) < len(words):
        raise ValueError("two of its options have the same name")
    letters = [_LETTER_BEFORE.search(item.prompt, 0, start) for start, _ in spans]
    if not (letters[0] and all(letters)):
        raise ValueError("its prompt has letters in running text. Use {options} in `prompt`")
    before, after = item.prompt[: letters[0].start()], item.prompt[spans[-1][1] :]
    if has_letters(before + after, item.letters):
        raise ValueError("its prompt asks for a letter. Set a `prompt` that does not")
    sentence = f"The options are: {', '.join(words)}."
    if tuple(map(_on_one_line, texts)) != words:
        lines = [*texts, sentence]
    else:
        lines = ["The options are:", *texts] if re.search("[,.]", "".join(words)) else [sentence]
    return replace(item, prompt=before + "\n".join(lines) + after, words=words, lettered=item.prompt)


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
