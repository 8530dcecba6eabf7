"""Finds the item that a record of predictions is about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from hlv_assets.files.outputs import is_from_a_log
from hlv_assets.files.record import Record
from hlv_assets.files.values import shown
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.config import canonical_name

ID_FIELDS = ("uid", "id", "item_id", "question_id")


class Matcher:
    def __init__(self, items: Sequence[Item], id_fields: Sequence[str]) -> None:
        self._items, self._id_fields = items, (*id_fields, *ID_FIELDS)
        self._datasets = {item.dataset for item in items}
        self._by_id: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            self._by_id[item.uid].append(item)

    def item_of(self, record: Record) -> Item | None:
        found = self._in_a_log(record) if is_from_a_log(record) else self._with_id(record)
        if len(self._datasets) > 1 and (own := canonical_name(str(record.get("dataset")))) in self._datasets:
            found = [item for item in found if item.dataset == own]
        if len(found) > 1 and found[0].dataset != found[1].dataset:
            raise record.error(f"both {found[0].label} and {found[1].label} fit. Choose a dataset with --dataset.")
        return found[0] if len(found) == 1 else None

    def no_match(self, record: Record) -> Exception:
        """The error for a file that has none of the items."""
        item = self._items[0]
        if item.has_made_id and not is_from_a_log(record):
            return record.error("predictions are matched by id, and the dataset's file has none. Add a field `id`.")
        own = record.get(*self._id_fields)
        return record.error(
            f"none of the file's records is about one of the items. This one has the id {shown(own)}, and the items "
            f"have ids such as {shown(item.uid)}. If another field holds the id, name it with --id."
        )

    def _with_id(self, record: Record) -> list[Item]:
        if not record.keys(*self._id_fields):
            raise record.error(f"has no id among the fields {shown(list(record.values))}. Name its field with --id.")
        uid = record.text(*self._id_fields)
        # A table with a gap in its ids saves the others as 7.0.
        return self._by_id.get(uid) or self._by_id.get(uid.removesuffix(".0"), [])

    def _in_a_log(self, record: Record) -> list[Item]:
        """A harness numbers its samples itself, so a number is no id. Without one, it goes by the item's text."""
        document = Record(record.values["document"], record.where)
        uid = document.get(*self._id_fields)
        if isinstance(uid, str) and not uid.isdecimal() and uid in self._by_id:
            return self._by_id[uid]
        question = str(record.get("question"))
        texts = {*_texts([document.values, record.get("choices"), question]), question.partition("\nA. ")[0].strip()}
        fitting = [pair for text in texts for pair in self._by_longest_text.get(text, ())]
        most = max((len(own & texts) for _, own in fitting), default=0)
        found = [item for item, own in fitting if len(own & texts) == most]
        return [item for item in found if item.uid == str(uid)] or found

    @cached_property
    def _by_longest_text(self) -> dict[str, list[tuple[Item, set[str]]]]:
        """Each item with all of its texts, by the longest that is not an option."""
        found = defaultdict(list)
        for item in self._items:
            texts = set(_texts(dict(item.fields)))
            found[max(sorted(texts - {*item.options, item.uid}), key=len, default="")].append((item, texts))
        return found


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.strip():
        yield value.strip()
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
