"""An item with its options under other letters. The rest of its prompt stays word for word."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.options.names import LETTERED_LINE, Options
from hlv_assets.studies.cross_cot.options.orders import Order, orders_of
from hlv_assets.studies.cross_cot.options.prompt_order import order_in
from hlv_assets.studies.cross_cot.options.references import fixed_options

T = TypeVar("T")

Span = tuple[int, int]

_JOINING = r"(?:[^\w\n]|\b(?:for|if|means|or|and|option)\b)*"
_ADVICE = "Put each option on a line of its own, such as `A. yes`, or use {options} in `prompt`"


def other_orders(items: Sequence[Item], setting: str | Sequence[str]) -> list[Item]:
    """The items under each order that the setting calls for, but their own. A `ValueError` names what is in the way."""
    sizes, found = {len(item.options) for item in items}, []
    for order in () if isinstance(setting, str) else setting:
        if len(order) not in sizes:
            raise ValueError(f"{order} has {len(order)} options, and no item of `datasets` has")
        if sum(len(other) == len(order) for other in setting) == 1:
            raise ValueError(f"{order} is the only order of {len(order)} options. Add another to compare it with")
    for item in items:
        try:
            found += reordered(item, [order for order in orders_for(item, setting) if list(order) != sorted(order)])
        except ValueError as error:
            raise ValueError(f"the item '{item.uid}' of {item.dataset} cannot be reordered: {error}") from None
    if items and setting != "as_given" and not found:
        raise ValueError("no item can be reordered, since their texts point at their options. Remove this setting")
    return found


def orders_for(item: Item, setting: str | Sequence[str]) -> list[Order]:
    """The orders to average over. Options that the text points at stay, and the others follow the setting's orders."""
    if not (orders := orders_of(setting, len(item.options))):
        return []
    spans = option_spans(item := with_letters(item))
    fixed = fixed_options(item, [item.prompt[start:end] for start, end in spans], _around(item, spans))

    def keeping_fixed(order: Order) -> Order:
        moving = (option for option in order if option not in fixed)
        return tuple(place if place in fixed else next(moving) for place in range(len(order)))

    distinct = list(dict.fromkeys(map(keeping_fixed, orders)))
    return distinct if len(distinct) > 1 else []


def reordered(item: Item, orders: Sequence[Order]) -> list[Item]:
    """The item under each of some orders. A `ValueError` says why its prompt allows none."""
    spans = option_spans(item) if orders else []
    texts = [item.prompt[start:end] for start, end in spans]
    edges = [0, *(edge for span in spans for edge in span), len(item.prompt)]
    between = [item.prompt[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return [
        replace(
            item,
            order=order,
            prompt=between[0] + "".join(map(str.__add__, _in(order, texts), between[1:])),
            options=_in(order, item.options),
            label_dist=_in(order, item.label_dist),
            label_counts=item.label_counts and _in(order, item.label_counts),
            scale_order=item.scale_order and tuple(order.index(place - 1) + 1 for place in item.scale_order),
        )
        for order in orders
    ]


def _in(order: Order, values: Sequence[T]) -> tuple[T, ...]:
    return tuple(values[option] for option in order)


def option_spans(item: Item) -> list[Span]:
    """Where the text of each letter's option stands in the prompt."""
    spans = _as_rendered(item) or _on_lines(item) or _in_running_text(item)
    if not spans:
        raise ValueError(f"its prompt does not show where each option's text begins and ends. {_ADVICE}")
    rest = LETTERED_LINE.sub("", f"{item.prompt[: spans[0][0]]}…{item.prompt[spans[-1][1] :]}")
    if "".join(item.options) != item.letters and sum(n is not None for n in order_in(rest, item.options)) > 1:
        raise ValueError(
            "its prompt says twice what the letters stand for, and only one place would change. Remove one"
        )
    return spans


def _around(item: Item, spans: Sequence[Span]) -> str:
    """The prompt without its list of options. A letter stands before each option's text, or after it."""
    before, after = item.prompt[: spans[0][0]], item.prompt[spans[-1][1] :]
    before, letters_lead = re.subn(rf"\bA\b{_JOINING}\Z", "", before)
    after = after if letters_lead else re.sub(rf"\A{_JOINING}{item.letters[-1]}\b", "", after)
    return f"{before}…{after}"


def _as_rendered(item: Item) -> list[Span]:
    """Options laid out as `{options}` puts them, where an option may have several lines."""
    start, spans = item.prompt.rfind(block := Options(item.options).lettered), []
    if start < 0 or item.prompt[start + len(block) :].partition("\n")[0].strip():
        return []
    for name in item.options:
        start += len("A. ")
        spans.append((start, start + len(name)))
        start += len(name) + len("\n")
    return spans


def _on_lines(item: Item) -> list[Span]:
    """The last run of lines `A. ...`, `B. ...`, with no other text between them."""
    lines = list(LETTERED_LINE.finditer(item.prompt))
    first = "".join(line[1] for line in lines).rfind(item.letters)
    run = lines[first : first + len(item.letters)] if first >= 0 else []
    if any(item.prompt[above.end() : below.start()].strip() for above, below in pairwise(run)):
        return []
    return [(line.start(2), line.start(2) + len(line[2].rstrip())) for line in run]


def _in_running_text(item: Item) -> list[Span]:
    """As in `A for yes, or B for no`, or `yes (A) or no (B)`. Any other word could belong to one option."""
    pairs = [
        (rf"\b{letter}\b", rf"\b((?i:{re.escape(name)}))(?!\w)")
        for letter, name in zip(item.letters, item.options, strict=True)
    ]
    for letter_first in (True, False):
        pattern = _JOINING.join(_JOINING.join(pair if letter_first else pair[::-1]) for pair in pairs)
        if found := list(re.finditer(pattern, item.prompt)):
            return [found[-1].span(number + 1) for number in range(len(pairs))]
    return []


def with_letters(item: Item) -> Item:
    """The item as it was before `answers: words`."""
    return replace(item, prompt=item.lettered, words=(), lettered="") if item.words else item
