"""How the prompt of an imported record compares with its item's. Results under unlike prompts are not comparable."""

from collections.abc import Iterator, Sequence

from hlv_assets.studies.cross_cot.datasets.options import NLI, listed_in
from hlv_assets.studies.cross_cot.datasets.prompt_order import Order, completed, is_reordered, order_in
from hlv_assets.studies.cross_cot.items import Item


def is_other_prompt(prompt: str | None, item: Item) -> bool:
    """Whether both prompts are known, and differ in more than their spacing."""
    return bool(prompt and item.prompt) and prompt != item.prompt and (prompt or "").split() != item.prompt.split()


def has_other_order(prompt: str | None, options: Sequence[str], item: Item) -> bool:
    """Whether its letters stand for other ones of the item's options. `options` were the item's at the import."""
    if len(options) != len(item.options):
        return True
    if not prompt:
        return tuple(options) != item.options and sorted(options) == sorted(item.options)
    return is_other_prompt(prompt, item) and any(map(is_reordered, _orders(prompt, item)))


def has_other_options(prompt: str | None, item: Item) -> bool:
    """Whether a prompt offers other options than the item's, or the same in another order."""
    if not prompt or not is_other_prompt(prompt, item):
        return False
    orders, listed = list(_orders(prompt, item)), listed_in(prompt)
    if any(map(is_reordered, orders)):
        return True
    return bool(listed) and (len(listed) != len(item.options) or (bool(orders) and not any(map(completed, orders))))


def _orders(prompt: str, item: Item) -> Iterator[Order]:
    """The prompt's order of the item's options, under each set of names that they have."""
    if "".join(item.options) != item.letters:
        yield order_in(prompt, item.options)
    elif len(item.options) == len(NLI) and (order := completed(order_in(item.prompt, NLI))):
        yield order_in(prompt, tuple(NLI[n] for n in order))
    if len(listed := listed_in(item.prompt)) == len(item.options):
        yield order_in(prompt, tuple(listed))
