"""The setting `cross_cot.option_orders`, and the orders that it stands for."""

from collections.abc import Sequence
from itertools import permutations
from string import ascii_uppercase
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator

from hlv_assets.config.section import distinct
from hlv_assets.errors import suggestion
from hlv_assets.studies.cross_cot.item import Item

Order = tuple[int, ...]
"""For each letter, the position that its option has in the item as given, from 0."""

Named = Literal["as_given", "rotations", "all"]

MOST_OPTIONS_FOR_ALL = 5
"""They have 120 orders, and one more would have 720."""


def _checked(setting: Any) -> Any:
    if isinstance(setting, list) and len(setting) > 1:
        return distinct([_as_letters(order) for order in setting])
    if setting not in get_args(Named):
        hint = suggestion(setting, get_args(Named)) if isinstance(setting, str) else ""
        raise ValueError(f"takes as_given, rotations, all, or two or more orders such as [ABC, CBA]. {hint}".strip())
    return setting


def _as_letters(order: Any) -> str:
    """`BCA`, from that, from `[B, C, A]`, or from positions that count from 0 or from 1."""
    parts: list[Any] = list(order) if isinstance(order, str | list) else []
    if parts and all(type(part) is int and 0 <= part <= len(parts) <= len(ascii_uppercase) for part in parts):
        parts = [chr(ord("A") + part - (0 not in parts)) for part in parts]
    letters = "".join(map(str, parts)).upper()
    if len(parts) < 2 or sorted(letters) != list(ascii_uppercase[: len(parts)]):
        raise ValueError(f"{order!r} is no order. Name each option once by its usual letter, as in BCA")
    return letters


OptionOrders = Annotated[Named | list[str], BeforeValidator(_checked)]


def orders_of(setting: str | Sequence[str], n_options: int) -> list[Order]:
    """The orders to average over for an item. A listed one is for the items that have as many options as it has."""
    usual = tuple(range(n_options))
    if setting == "as_given":
        return []
    if setting == "rotations":
        return [usual[first:] + usual[:first] for first in usual]
    if setting == "all":
        if n_options > MOST_OPTIONS_FOR_ALL:
            raise ValueError(f"it has {n_options} options, and `all` takes up to {MOST_OPTIONS_FOR_ALL}. Use rotations")
        return list(permutations(usual))
    return [tuple(map(ascii_uppercase.index, order)) for order in setting if len(order) == n_options]


def spelled(order: Order) -> str:
    return "".join(ascii_uppercase[option] for option in order)


def order_of(item: Item) -> str:
    """An item's order, as the tables spell it."""
    return spelled(item.order) if item.order else item.letters
