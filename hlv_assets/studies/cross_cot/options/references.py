"""The options that must keep their letters, since an item's text points at them by letter or by place."""

import re
from collections.abc import Sequence

from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.multiple_choice import BY_PLACE

_NLI_FIELDS = ("premise", "hypothesis", "obs1", "obs2", "hyp1", "hyp2")
"""Their authors knew nothing of any letters."""

_LETTER = re.compile(r"(?<![A-Za-z0-9°_])(?<![A-Za-z0-9][.&'’-])([A-Z])(?![A-Za-z0-9_]|[.&'’-][A-Za-z0-9])")
_NO_LETTER = re.compile(
    r"""(?:^|[.!?:]\s|["“(]) *A (?!(?:is|was|seems|and|or|nor|only)\b)(?=\w)|\bI (?=[a-z])|^ *[A-Z]:""", re.MULTILINE
)
"""The article at a sentence's start, the pronoun, and a speaker's label."""

_SMALL_LETTERS = re.compile(r"(?<!\w)\(?[a-z]\)?(?:(?:,|,? (?:and|n?or|&)) \(?[a-z]\)?)+(?!\w)")


def fixed_options(item: Item, texts: Sequence[str], rest: str) -> set[int]:
    """Their positions. `texts` are the options as the prompt words them, and `rest` is the prompt around them.

    Keeping an option in its place changes no meaning, so a letter that may be no more than "vitamin C" counts too.
    """
    own = [str(text).strip() for name, text in item.fields.items() if name.lower() in _NLI_FIELDS]
    for text in filter(None, own):
        rest = rest.replace(text, "…")
    fixed = _named_in(_without_the_whole_list(rest, item.letters), item.letters)
    for place, text in enumerate(texts):
        if text.strip() in own or text.strip() == item.letters[place]:
            continue
        if BY_PLACE.search(text):  # No option may cross it.
            fixed |= set(range(place, len(texts)))
        if named := _named_in(_SMALL_LETTERS.sub(lambda found: found[0].upper(), text), item.letters):
            fixed |= {place, *named}
    return fixed


def _named_in(text: str, letters: str) -> set[int]:
    return {letters.index(letter) for letter in _LETTER.findall(_NO_LETTER.sub(" ", text)) if letter in letters}


def _without_the_whole_list(text: str, letters: str) -> str:
    """`A, B or C` and `A to C` single out no option."""
    listed = r"\W+(?:(?:or|and)\W+)?".join(letters)
    return re.sub(rf"\b(?:{listed}|A ?(?:[-–]|to|through) ?{letters[-1]})\b", " ", text)
