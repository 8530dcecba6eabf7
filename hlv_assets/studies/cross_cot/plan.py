"""What the Cross-CoT study needs under the current settings: its items, sources and cells."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, cast, runtime_checkable

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.extensions import Extensions
from hlv_assets.hashing import running_digests
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.choices import resolved
from hlv_assets.studies.cross_cot.config import CrossCotConfig, CrossCotSettings
from hlv_assets.studies.cross_cot.imports.store import NO_TRACE, Imports
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.ids import has_work_on
from hlv_assets.studies.cross_cot.items.load import load_items
from hlv_assets.studies.cross_cot.metrics import Metric
from hlv_assets.studies.cross_cot.options.reordering import other_orders, with_letters
from hlv_assets.studies.cross_cot.options.words import in_words
from hlv_assets.studies.cross_cot.sensitivity import detectable_changes
from hlv_assets.studies.cross_cot.sources.explanations import ExplanationSource
from hlv_assets.studies.cross_cot.sources.imported import ImportedSource
from hlv_assets.studies.cross_cot.sources.source import Source, base_name
from hlv_assets.studies.cross_cot.text.unspaced import stored_counts
from hlv_assets.work.partitions import Partition, Stage
from hlv_assets.work.study_plan import Assumptions, StudyPlan

WRITE = Stage("write_traces", "Has a source write its traces, and cuts them into prefixes.", sources="hlv_sources")
READ = Stage(
    "read_traces",
    "Has a model read the prefixes of some sources' traces, and scores its readings.",
    models="hlv_readers",
    sources="hlv_sources",
)


@runtime_checkable
class WritesTraces(Protocol):
    """A kind of model work that gives the study sources of traces."""

    def source(self, name: str) -> Source | None: ...


@runtime_checkable
class DerivesSources(Protocol):
    """A kind of model work that makes controls from a source. Each is named `<source>:<control>`."""

    def derived_from(self, base: Source) -> Iterable[Source]: ...


class CrossCotPlan(StudyPlan):
    config: CrossCotConfig

    @property
    def settings(self) -> CrossCotSettings:
        """All of the project's settings."""
        return cast(CrossCotSettings, self.project.config)

    @cached_property
    def imports(self) -> Imports:
        return Imports(self.project.layout)

    @cached_property
    def extensions(self) -> Extensions:
        return self.project.extensions()

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        return sql.metrics_of(self.extensions)

    @cached_property
    def datasets(self) -> dict[str, list[Item]]:
        layout = self.project.layout
        if isinstance(self.base, CrossCotPlan):
            _ = self.base.datasets  # A file without ids gets them under the first prompt that it is read with.
        listed = {name: self._worded(load_items(name, own, layout)) for name, own in self.settings.datasets.items()}
        return listed | {name: items for name, items in self.imports.items.items() if name not in listed}

    @cached_property
    def items(self) -> list[Item]:
        return [item for items in self.datasets.values() for item in items]

    @cached_property
    def listed_items(self) -> list[Item]:
        """The items of the datasets in `hlv.yaml`. Others are known only from imports."""
        return [item for name in self.settings.datasets for item in self.datasets[name]]

    @cached_property
    def reordered(self) -> list[Item]:
        """The labelled items of the listed datasets under each order but their own."""
        try:
            labelled = [with_letters(item) for item in self.listed_items if item.label_dist]
            return self._worded(other_orders(labelled, self.config.option_orders))
        except ValueError as error:
            raise HlvError(f"{self.project.layout.config}: cross_cot.option_orders: {error}.") from None

    @cached_property
    def sources(self) -> dict[str, Source]:
        """Each source that is read, followed by its controls, and then those known only from imported logits."""
        sources: dict[str, Source] = {}
        for base in map(self._base_source, self._base_sources):
            kinds = () if self.is_without_reasoning(base.name) else self.kinds.values()
            controls = (each for kind in kinds if isinstance(kind, DerivesSources) for each in kind.derived_from(base))
            sources |= {source.name: source for source in (base, *controls)}
        unread = (cell.source for cell in self._imported_cells if cell.source and cell.source not in sources)
        return sources | {name: self._imported_source(name) for name in unread}

    @cached_property
    def readers(self) -> list[str]:
        """The models whose logits are read."""
        return self.settings.readers

    def source_of(self, partition: Partition) -> Source:
        return self.sources[partition.source or ""]

    def is_without_reasoning(self, source: str | None) -> bool:
        """Whether a source stands for `max_new_tokens: 0`. It has no traces, and its readers have step 0 alone."""
        return source == NO_TRACE and not self.config.max_new_tokens

    def has_logits(self, cell: Partition) -> bool:
        """Whether a cell has logits, read or imported. That of a hosted model has none."""
        return cell.model in self.readers or cell.model not in self.settings.models

    def has_orders(self, cell: Partition) -> bool:
        return self.config.option_orders != "as_given" and cell.model in self.readers

    def partitions(self, stage: Stage) -> list[Partition]:
        if not stage.models:
            return [Partition(source=name) for name in self.sources]
        if not stage.sources:
            return list(dict.fromkeys(Partition(cell.model) for cell in self._cells_with_logits))
        read = [name for name in self.sources if base_name(name) in self._base_sources]
        read_by = (Partition(model, source) for model in self.readers for source in read)
        hosted = (model for model in self.settings.chosen_readers if model not in self.readers)
        asked = (Partition(model, source) for model in hosted for source in read if source == base_name(source))
        return [*read_by, *(asked if self.config.asks_for_replies else ()), *self._imported_cells]

    @property
    def trace_cap(self) -> int:
        return self.config.max_new_tokens

    def examples(self) -> Iterable[tuple[str, str]]:
        for name, config in self.settings.datasets.items():
            if (config.path or config.prompt) and not has_work_on(self.project.layout, self.datasets[name]):
                item = self.datasets[name][0]
                labels = zip(item.words or item.letters, item.label_counts or item.label_dist, strict=True)
                yield item.label, f"{item.prompt}\n\nLabels: {', '.join(f'{a} {n:.4g}' for a, n in labels)}"

    def obstacle(self, partition: Partition) -> str | None:
        source = self.sources.get(partition.source or "")
        if source and not source.traces and source.unwritten:
            return "the source has no traces yet. Materialize its `traces` first."
        return None

    def origin(self, partition: Partition) -> Partition:
        """A control comes from the source whose traces it alters."""
        return partition._replace(source=partition.source and base_name(partition.source))

    def assumptions(self, partition: Partition) -> Assumptions:
        found, source = self.item_digests(), partition.source
        if source:
            found |= {"cross_cot.replicates": self.config.replicates, f"source {source}": self.sources[source].settings}
        if source and self.config.option_orders != "as_given":
            found["cross_cot.option_orders"] = self.config.option_orders
        return found

    def earlier_assumptions(self) -> Iterable[tuple[str, Any]]:
        """The assumptions of any smaller `limit` or `replicates`."""
        yield from ((name, digest) for name, digests in self._running_digests.items() for digest in digests)
        yield from (("cross_cot.replicates", fewer) for fewer in range(1, self.config.replicates))

    def item_digests(self) -> Assumptions:
        """A digest of each dataset's items."""
        return {name: digests[-1] for name, digests in self._running_digests.items()}

    def added_metrics(self, partition: Partition) -> Assumptions:
        """A digest of the code of each metric that an extension adds."""
        return {"metrics of extensions": {each.value.name: each.digest for each in self.extensions.find(Metric)}}

    def word_counting(self, partition: Partition) -> Assumptions:
        """How words are counted, where they are the units. The readers' fingerprints do not tell."""
        is_cut = not partition.model or partition.model in self.settings.models
        has_words = self.config.method in ("token", "whitespace")
        return {"words": resolved(self.config.method, self.config.protocol)} if is_cut and has_words else {}

    def add_views(self, con: DuckDBPyConnection) -> None:
        """`items` are the current ones, whether or not that asset has been materialized."""
        con.execute("DROP VIEW IF EXISTS items")
        con.register("items", self._item_table)

    def add_check_views(self, con: DuckDBPyConnection) -> None:
        """`planned_traces` has each model source with each of its datasets, and `planned_cells` each cell."""
        writers = [name for name, source in self.sources.items() if source.kind == "model"]
        traces = [{"cot_source": name, "dataset": dataset} for name in writers for dataset in self.settings.datasets]
        cells = [cell.where for cell in self._cells_with_logits]
        for name, rows, other in (("planned_traces", traces, "dataset"), ("planned_cells", cells, "model")):
            con.register(name, pa.Table.from_pylist(rows, pa.schema({"cot_source": pa.string(), other: pa.string()})))

    def remarks(self) -> list[str]:
        hosted = (alias for alias, model in self.settings.models.items() if model.hosted)
        can = "write traces and reply" if self.config.asks_for_replies else "write traces"
        unlabelled = Counter(item.dataset for item in self.items if not item.label_dist)
        return [
            *(f"{alias} is a hosted chat API: it can {can}, but it reads no prefixes." for alias in hosted),
            *(
                f"{name} has {n:,} item(s) without labels. They are read, and enter no score."
                for name, n in unlabelled.items()
            ),
        ]

    def sensitivity(self) -> list[str]:
        n_cells = sum(cell == self.origin(cell) and cell.source != NO_TRACE for cell in self._cells_with_logits)
        sizes = {name: sum(bool(item.label_dist) for item in items) for name, items in self.datasets.items()}
        return list(detectable_changes(sizes, n_cells)) if n_cells else []

    def metadata(self) -> dict[str, str]:
        labelled = [name for name, items in self.datasets.items() if items[0].label_origin == "model"]
        return {"model-labelled datasets": ", ".join(labelled)} if labelled else {}

    def unspaced_counts(self, paths: Iterable[Path]) -> Mapping[str, int]:
        return stored_counts(self.project.layout, paths) if self.config.splits_unspaced_text else {}

    @cached_property
    def _cells_with_logits(self) -> list[Partition]:
        return list(filter(self.has_logits, self.partitions(READ)))

    @cached_property
    def _item_table(self) -> pa.Table:
        return sql.item_table(self.items)

    @cached_property
    def _running_digests(self) -> dict[str, list[str]]:
        def content(item: Item) -> object:
            labels = item.label_dist, item.label_counts, item.label_origin
            return item.uid, item.prompt, item.options, *labels, item.scale_order

        return {f"items of {name}": running_digests(map(content, items)) for name, items in self.datasets.items()}

    @cached_property
    def _base_sources(self) -> list[str]:
        """The sources that are read, without their controls."""
        settings, path = self.settings, self.project.layout.config
        if taken := {name for pair in self.imports.rows for name in pair if name} & settings.models.keys():
            raise HlvError(f"{path}: models.{min(taken)}: imported data already has this name. Choose another alias.")
        imported = [source for model, source in self.imports.rows if model is None]
        if (explanations := self.config.explanations) and explanations.name in {s for _, s in self.imports.rows}:
            raise HlvError(f"{path}: cross_cot.explanations.name: imported data already has this name. Choose another.")
        imported += [explanations.name] if explanations else []
        if not self.items:
            raise HlvError(f"{path}: `cross_cot` has no items. List some under `datasets`, or use `hlv import`.")
        for name in self.config.sources or ():
            if name not in (known := [*settings.models, *imported]) and not self.is_without_reasoning(name):
                raise HlvError(
                    f"{path}: cross_cot.sources: no model or import is named '{name}'. {suggestion(name, known)}"
                )
        default = [*(settings.models if settings.datasets else ()), *imported]
        chosen = default if self.config.sources is None else self.config.sources
        if self.config.max_new_tokens:
            return chosen
        if NO_TRACE in (*settings.models, *imported):
            raise HlvError(f"{path}: `max_new_tokens: 0` needs the name '{NO_TRACE}', which a model or an import has.")
        return [*([NO_TRACE] if settings.datasets else ()), *(name for name in chosen if name in imported)]

    @cached_property
    def _imported_cells(self) -> list[Partition]:
        return [Partition(model, source) for model, source in self.imports.rows if model]

    def _worded(self, items: list[Item]) -> list[Item]:
        if self.config.answers == "letters":
            return items
        found = []
        for item in items:
            try:
                found.append(in_words(item))
            except ValueError as error:
                path = self.project.layout.config
                raise HlvError(f"{path}: cross_cot.answers: {item.label} cannot be asked in words: {error}.") from None
        return found

    def _base_source(self, name: str) -> Source:
        for kind in self.kinds.values():
            if isinstance(kind, WritesTraces) and (written := kind.source(name)):
                return written
        if not (explanations := self.config.explanations) or explanations.name != name:
            return self._imported_source(name)
        source = ExplanationSource(explanations, [*self.items, *self.reordered], self.config.splits_unspaced_text)
        if not source.traces:
            raise HlvError(
                f"{self.project.layout.config}: cross_cot.explanations: no item has any. List a file in VariErr's "
                "format under `datasets`."
            )
        return source

    def _imported_source(self, name: str) -> ImportedSource:
        return ImportedSource(name, self.imports, self.items, self.unspaced_counts)
