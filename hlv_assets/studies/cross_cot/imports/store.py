"""Imported traces and logits, as they are stored: one immutable file per import. Planning reads none of their texts."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from hlv_assets.store.imports import ImportFile
from hlv_assets.store.layout import Layout
from hlv_assets.studies.cross_cot.item import Item

SUFFIX = ".parquet"

IMPORT_SCHEMA = pa.schema(
    {
        "dataset": pa.string(),
        "uid": pa.string(),
        "replicate": pa.int32(),
        "cot_source": pa.string(),
        "model": pa.string(),
        "prompt": pa.string(),
        "options": pa.list_(pa.string()),
        "label_dist": pa.list_(pa.float64()),
        "label_origin": pa.string(),
        "digest": pa.string(),
        "n_words": pa.int32(),
        "reasoning": pa.large_string(),
        "logits": pa.list_(pa.list_(pa.float64())),
        "other_fields": pa.large_string(),
    }
)
"""A row is a trace, or with `model` a trace's logits. `digest` covers the reasoning or the logits."""

_INDEX_SCHEMA = pa.schema(field for field in IMPORT_SCHEMA if field.name not in ("reasoning", "logits", "other_fields"))

NO_TRACE = "none"
"""The source of a prediction, which has no reasoning to be read."""

LABEL_TOLERANCE = 0.011
"""Distributions that are rounded to two decimals still match."""

Slot = tuple[str, str, int]
"""A dataset, a uid and a replicate."""


class Imports:
    """All imports together. Where two have the same trace or reading, the later one counts."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    @cached_property
    def files(self) -> tuple[ImportFile, ...]:
        """Oldest first. Rows are numbered through all of them."""
        return ImportFile.all(self._layout, SUFFIX)

    @cached_property
    def index(self) -> pa.Table:
        """The rows without their texts and logits."""
        return pa.concat_tables(self._indexes)

    @cached_property
    def rows(self) -> dict[tuple[str | None, str], dict[Slot, int]]:
        """Row numbers by (model, source), where a trace has no model."""
        rows: dict[tuple[str | None, str], dict[Slot, int]] = defaultdict(dict)
        if not self.files:
            return {}
        columns = (self.index[name].to_pylist() for name in ("model", "cot_source", "dataset", "uid", "replicate"))
        for number, (model, source, dataset, uid, replicate) in enumerate(zip(*columns, strict=True)):
            rows[model, source][dataset, uid, replicate] = number
        return dict(rows)

    @cached_property
    def digests(self) -> list[str]:
        return self.index["digest"].to_pylist()

    @cached_property
    def n_words(self) -> list[int]:
        return self.index["n_words"].to_pylist()

    @cached_property
    def prompts(self) -> list[str | None]:
        encoded = self.index["prompt"].combine_chunks().dictionary_encode(null_encoding="encode")
        return list(map(encoded.dictionary.to_pylist().__getitem__, encoded.indices.to_pylist()))

    def origins(self, model: str | None, source: str) -> list[str]:
        """The checksums of the files that a source's traces, or a cell's logits, come from."""
        places = {bisect_right(self._starts, number) - 1 for number in self.rows.get((model, source), {}).values()}
        return [self.files[place].checksum for place in sorted(places)]

    def take(self, numbers: Sequence[int], *columns: str) -> pa.Table:
        """Columns of the index."""
        return self.index.select(columns).take(pa.array(numbers, pa.int64()))

    def read(self, numbers: Collection[int], column: str) -> Iterator[pa.Array]:
        """The values of any column in some rows, a few at a time, in the order of the rows' numbers."""
        ordered = sorted(numbers)
        for file, start, end in zip(self.files, self._starts, self._starts[1:], strict=False):
            if own := ordered[bisect_left(ordered, start) : bisect_left(ordered, end)]:
                yield from file.read([number - start for number in own], column)

    def texts(self, numbers: Collection[int], column: str) -> Iterator[tuple[int, str]]:
        """Each of some rows' numbers, with its text in a column."""
        values = (text for some in self.read(numbers, column) for text in some.to_pylist())
        return zip(sorted(numbers), values, strict=True)

    @cached_property
    def items(self) -> dict[str, list[Item]]:
        """The items that the records describe, for the datasets that `hlv.yaml` does not list.

        The first record with a prompt describes an item, unless a later one `replaces` it.
        """
        if not self.files:
            return {}
        numbered = self.index.append_column("row", pa.arange(0, len(self.index)))
        replacing, prompted = pc.field("replaces"), pc.field("prompt").is_valid()
        # The first choice sets the items' order, on which the `mismatched` control rests. Later ones overrule it.
        choices = [(replacing, "max"), (~replacing, "min"), (prompted, "min"), (prompted & replacing, "max")]
        chosen: dict[tuple[str, str], int] = {}
        for condition, which in choices:
            found = numbered.filter(condition).group_by(["dataset", "uid"]).aggregate([("row", which)])
            rows = found.sort_by(f"row_{which}").to_pylist()
            chosen |= {(row["dataset"], row["uid"]): row[f"row_{which}"] for row in rows}
        datasets = defaultdict(list)
        columns = ("dataset", "uid", "prompt", "options", "label_dist", "label_origin")
        for row in self.take(list(chosen.values()), *columns).to_pylist():
            row |= {"prompt": row["prompt"] or "", "options": tuple(row["options"])}
            datasets[row["dataset"]].append(Item(**row | {"label_dist": tuple(row["label_dist"])}))
        return dict(datasets)

    @cached_property
    def _indexes(self) -> list[pa.Table]:
        return _read_indexes(self._layout, self.files, tuple(file.path.stat().st_mtime_ns for file in self.files))

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(map(len, self._indexes), initial=0))


@lru_cache(maxsize=1)
def _read_indexes(layout: Layout, files: tuple[ImportFile, ...], _changed_at: tuple[int, ...]) -> list[pa.Table]:
    """Remembered, since the sensor plans every few seconds."""
    for file in files:
        file.verify(layout)
    return [file.columns(_INDEX_SCHEMA) for file in files]
