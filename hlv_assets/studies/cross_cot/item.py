"""An item: a prompt with lettered options, and the distribution of its labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_uppercase
from typing import Any, Literal, NamedTuple

from hlv_assets.hashing import fingerprint


class Vote(NamedTuple):
    """What one annotator gave each of an item's options. `groups` has their group by each attribute, or ""."""

    annotator: str | None
    groups: tuple[str, ...]
    counts: tuple[int, ...]


@dataclass(frozen=True)
class Item:
    """`fields` holds the record's own values, which the file commands pass on.

    `options` and the labels are in the order of the prompt's letters. `file_options` has the file's, if that differs.
    `scale_order`, for ordinal options, has their positions from one end of the scale to the other, counted from 1.
    `order` is set on a copy whose options are in another order: it has their positions in the item as given, from 0.
    `has_made_id` says that its file has no ids. `file_places` has the position here of each of the file's options, if
    that differs, and `file_labels` the file's own words for the options, in its order, if it has any.
    `label_dist` is empty if it has no labels, and `votes` has them one by one if its dataset has `groups`.
    Under `answers: words`, `words` has what a reader answers for each option, and `lettered` the prompt as it was.
    """

    dataset: str
    uid: str
    prompt: str
    options: tuple[str, ...]
    label_dist: tuple[float, ...]
    label_counts: tuple[int, ...] | None = None
    label_origin: Literal["human", "model"] = "human"
    fields: Mapping[str, Any] = field(default_factory=dict, compare=False)
    file_options: tuple[str, ...] | None = None
    scale_order: tuple[int, ...] | None = None
    order: tuple[int, ...] | None = None
    has_made_id: bool = field(default=False, compare=False)
    file_places: tuple[int, ...] | None = field(default=None, compare=False)
    file_labels: tuple[str, ...] = field(default=(), compare=False)
    votes: tuple[Vote, ...] = field(default=(), compare=False)
    words: tuple[str, ...] = ()
    lettered: str = field(default="", compare=False)

    def trace_key(self, replicate: int) -> str:
        """The key under which a source's trace for it is stored."""
        return fingerprint(self.dataset, self.uid, self.prompt, replicate, *filter(None, [self.order]))

    @cached_property
    def prompt_key(self) -> str:
        """Stands for all that a reader is given of it. Items with equal prompts share their readings."""
        return fingerprint(self.prompt, len(self.options))

    @cached_property
    def label(self) -> str:
        """What a message calls it."""
        order = "".join(ascii_uppercase[option] for option in self.order or ())
        return f"item {self.uid} of {self.dataset}" + (order and f" in the order {order}")

    @property
    def letters(self) -> str:
        return ascii_uppercase[: len(self.options)]
