"""What the Cross-CoT study needs under the current settings: its items, sources, readers and cells."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.extensions import Extensions
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.identity import identify
from hlv_assets.planning.work import Work, running_digests
from hlv_assets.store.rows import as_table
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.studies.base import Assumptions, FormerDefault, Partition, Stage, StudyPlan
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.config import CrossCotSettings
from hlv_assets.studies.cross_cot.datasets import load_items
from hlv_assets.studies.cross_cot.estimators.units import Query, placement, queries
from hlv_assets.studies.cross_cot.former_defaults import former_defaults
from hlv_assets.studies.cross_cot.import_store import Imports
from hlv_assets.studies.cross_cot.inside.rollout_units import rolled_out_sources, rollouts_of
from hlv_assets.studies.cross_cot.items import Item
from hlv_assets.studies.cross_cot.metrics import Metric, all_metrics
from hlv_assets.studies.cross_cot.orders.config import Order
from hlv_assets.studies.cross_cot.orders.prompts import orders_for, other_orders
from hlv_assets.studies.cross_cot.sensitivity import detectable_changes
from hlv_assets.studies.cross_cot.sources import (
    BaseSource,
    ControlSource,
    ExplanationSource,
    ImportedSource,
    ModelSource,
    Source,
    TraceRef,
    as_given,
    base_name,
)
from hlv_assets.studies.cross_cot.unspaced import stored_counts

if TYPE_CHECKING:
    from hlv_assets.planning.project import Project

WRITE = Stage("write_traces", "Has a source write its traces, and cuts them into prefixes.", sources="hlv_sources")
READ = Stage(
    "read_traces",
    "Has a model read the prefixes of some sources' traces, and scores its readings.",
    models="hlv_readers",
    sources="hlv_sources",
)
ROLL_OUT = Stage("roll_out_traces", "Has a source finish its traces again from some cuts.", sources="hlv_sources")
COMPARE = Stage("compare_answers", "Compares a reader's answers across steps and controls.", models="hlv_readers")

MOST_TRACES = 5_000_000

_NAMES_IN_QUERIES = ("p", "q", "position", "repeat", "mode", "last_step", "label_dist", "label_counts", "scale_order")


def metrics_of(extensions: Extensions) -> tuple[Metric, ...]:
    """Our metrics and a project's own, whose names must leave the columns beside theirs alone."""
    tables = (sql.tables()[name] for name in ("item_metrics", "metrics", "yardsticks", "estimates", "estimate_metrics"))
    return all_metrics(extensions, [*_NAMES_IN_QUERIES, *(column.name for table in tables for column in table.columns)])


class CrossCotPlan(StudyPlan):
    """`identity` gives a model as it reads, and `writer` as it writes. They differ under `server.read_locally`."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        assert isinstance(project.config, CrossCotSettings) and project.config.cross_cot
        self.settings, self.config, self.bootstrap = project.config, project.config.cross_cot, project.config.bootstrap
        self.writer, self.identity = self.identity, cache(partial(identify, project, reading=True))
        self.imports = Imports(project.layout)
        self.readings, self.keys_to_read = cache(self._readings), cache(self._keys_to_read)
        self.readings_as_given, self.rollouts = cache(self._readings_as_given), cache(partial(rollouts_of, self))
        self._queries = cache(lambda source, trace_in: queries(self, self.sources[source], trace_in))
        self.item_of_query = cache(lambda cell: {q.key: self.item_key(q.trace.item) for q in self.queries(cell)})

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        return metrics_of(self._extensions)

    @cached_property
    def datasets(self) -> dict[str, list[Item]]:
        layout = self.project.layout
        if isinstance(self.base, CrossCotPlan):
            _ = self.base.datasets  # A file without ids gets them under the first prompt that it is read with.
        listed = {name: load_items(name, config, layout) for name, config in self.settings.datasets.items()}
        return listed | {name: items for name, items in self.imports.items.items() if name not in listed}

    @cached_property
    def items(self) -> list[Item]:
        return [item for items in self.datasets.values() for item in items]

    @cached_property
    def reordered(self) -> list[Item]:
        """The items of the listed datasets under each order but their own."""
        listed = [item for name in self.settings.datasets for item in self.datasets[name]]
        try:
            return other_orders(listed, self.config.option_orders)
        except ValueError as error:
            raise HlvError(f"{self.project.layout.config}: cross_cot.option_orders: {error}.") from None

    @cached_property
    def slots(self) -> dict[str, tuple[Item, int]]:
        """The item and the replicate of each trace that a model has to write, by the trace's key."""
        items = [item for name in self.settings.datasets for item in self.datasets[name]] + self.reordered
        replicates = range(self.config.replicates)
        if len(replicates) > 1 and (total := len(items) * len(replicates)) > MOST_TRACES:
            raise HlvError(
                f"{self.project.layout.config}: cross_cot.replicates: asks each source for {total:,} traces, and the "
                f"limit is {MOST_TRACES:,}. Lower it, or set a `limit` on the datasets."
            )
        return {item.trace_key(n): (item, n) for item in items for n in replicates}

    @cached_property
    def sources(self) -> dict[str, Source]:
        """Each source that is read, followed by its controls, and then those known only from imported logits."""
        sources: dict[str, Source] = {}
        for base in self._bases:
            controls = (
                ControlSource(base, each, self.config.redaction, self.config.seed) for each in self.config.controls
            )
            sources |= {source.name: source for source in (base, *controls)}
        unread = (cell.source for cell in self._imported_cells if cell.source and cell.source not in sources)
        return sources | {name: self._imported_source(name) for name in unread}

    @cached_property
    def reader_shards(self) -> dict[str, ShardSet]:
        settings, folder = self.config.reading_settings(), self.project.layout.shards
        return {
            alias: ShardSet(folder, "logits", self._as_reader(alias, {"sampling"}) | settings)
            for alias in self.settings.readers
        }

    @cached_property
    def sentence_shards(self) -> dict[str, ShardSet]:
        """Steps do not matter here, and `method` only where the protocol has it rewrite a prefix."""
        own = self.config.sentences.model_dump() if self.config.sentences else {}
        unused = {"num_chunks", "method"} if self.config.protocol == "standard" else {"num_chunks"}
        return {
            alias: ShardSet(
                self.project.layout.shards,
                "sentences",
                {name: value for name, value in shards.settings.items() if name not in unused} | own,
            )
            for alias, shards in self.reader_shards.items()
        }

    @cached_property
    def reply_shards(self) -> dict[str, ShardSet]:
        """What an estimator asks is in its units' keys. Only a hosted API goes by the model's own `sampling`."""
        settings = self.config.model_dump(include={"method", "protocol", "seed"})
        settings["method"] = self.config.stored_method
        found = {}
        for model in map(self.identity, self.settings.asked_models):
            unused = {"option_token_ids"} if model.config.hosted else {"option_token_ids", "sampling"}
            own = self._as_reader(model.alias, unused) | settings
            found[model.alias] = ShardSet(self.project.layout.shards, "replies", own)
        return found

    @cached_property
    def cells(self) -> list[Partition]:
        """Those that have logits."""
        return list(filter(self.has_logits, self.partitions(READ)))

    def queries(self, cell: Partition) -> list[Query]:
        """What the estimators ask a cell's model."""
        return self._queries(cell.source, trace_in) if (trace_in := placement(self, cell)) else []

    def has_logits(self, cell: Partition) -> bool:
        return cell.model in self.reader_shards or cell.model not in self.reply_shards

    def has_orders(self, cell: Partition) -> bool:
        return self.config.option_orders != "as_given" and cell.model in self.reader_shards

    def has_estimates(self, cell: Partition) -> bool:
        return bool(self.config.estimators.listed) or self.has_orders(cell)

    def has_sentences(self, cell: Partition) -> bool:
        """A control's cell has an empty partition, so that one run can take all of a reader's sources."""
        return self.config.sentences is not None and cell.model in self.reader_shards

    def has_reader_pairs(self, _: Partition) -> bool:
        return self.config.sentences is not None and len(self.reader_shards) > 1

    def has_rollouts(self, source: Partition) -> bool:
        return source.owner in rolled_out_sources(self)

    def has_faithfulness(self, _: Partition) -> bool:
        return self.config.faithfulness is not None or not {"filler", "shuffled"}.isdisjoint(self.config.controls)

    def item_key(self, item: Item) -> str:
        """The key of an item's step 0."""
        return self._item_keys[item.dataset, item.uid, item.order]

    def partitions(self, stage: Stage) -> list[Partition]:
        if stage in (WRITE, ROLL_OUT):
            return [Partition(source=name) for name in self.sources]
        if stage == COMPARE:
            return list(dict.fromkeys(Partition(cell.model) for cell in self.cells))
        read = [name for name in self.sources if base_name(name) in self._base_sources]
        read_by = (Partition(model, source) for model in self.reader_shards for source in read)
        hosted = (model for model in self.reply_shards if model not in self.reader_shards)
        asked = (Partition(model, source) for model in hosted for source in read if source == base_name(source))
        return [*read_by, *asked, *self._imported_cells]

    def origin(self, partition: Partition) -> Partition:
        """A control comes from the source whose traces it alters."""
        return partition._replace(source=partition.source and base_name(partition.source))

    def assumptions(self, partition: Partition) -> Assumptions:
        model, source = partition
        found = self.item_digests()
        if source:
            found |= {"cross_cot.replicates": self.config.replicates, f"source {source}": self.sources[source].settings}
        if source and self.config.option_orders != "as_given":
            found["cross_cot.option_orders"] = self.config.option_orders
        if model in self.reader_shards:
            found[f"reader {model}"] = dict(self.reader_shards[model].settings)
        elif model and source and model not in self.reply_shards:
            found[f"imported logits of {partition.key}"] = self.imports.origins(model, source)
        return found

    def earlier_assumptions(self) -> Iterable[tuple[str, Any]]:
        """Those of any smaller `limit` or `replicates`."""
        yield from ((name, digest) for name, digests in self._running_digests.items() for digest in digests)
        yield from (("cross_cot.replicates", fewer) for fewer in range(1, self.config.replicates))

    def item_digests(self) -> Assumptions:
        """A digest of each dataset's items."""
        return {name: digests[-1] for name, digests in self._running_digests.items()}

    def added_metrics(self, partition: Partition) -> Assumptions:
        """A digest of the code of each metric that an extension adds."""
        return {"metrics of extensions": {each.value.name: each.digest for each in self._extensions.find(Metric)}}

    def estimator_settings(self, cell: Partition) -> Assumptions:
        """What a cell's estimates rest on, besides its readings."""
        found = self.added_metrics(cell)
        if shards := self.reply_shards.get(cell.owner):
            more = {"num_chunks", "method", *(() if self.has_logits(cell) else ("max_new_tokens",))}
            found[f"replies of {cell.owner}"] = dict(shards.settings) | self.config.model_dump(include=more)
        return found

    def sentence_settings(self, cell: Partition) -> Assumptions:
        return {f"sentences read by {cell.owner}": dict(self.sentence_shards[cell.owner].settings)}

    def add_views(self, con: DuckDBPyConnection) -> None:
        """`items` are the current ones, whether or not that asset has been materialized."""
        con.execute("DROP VIEW IF EXISTS items")
        con.register("items", self._item_table)

    def add_check_views(self, con: DuckDBPyConnection) -> None:
        """`planned_traces` has each model source with each of its datasets, and `planned_cells` each cell."""
        writers = [name for name, source in self.sources.items() if source.kind == "model"]
        traces = [{"cot_source": name, "dataset": dataset} for name in writers for dataset in self.settings.datasets]
        cells = [cell.where for cell in self.cells]
        for name, rows, other in (("planned_traces", traces, "dataset"), ("planned_cells", cells, "model")):
            con.register(name, pa.Table.from_pylist(rows, pa.schema({"cot_source": pa.string(), other: pa.string()})))

    def remarks(self) -> list[str]:
        hosted = (alias for alias, model in self.settings.models.items() if model.hosted)
        can = "write traces and answer the estimators" if self.config.estimators.asked else "write traces"
        remarks = [f"{alias} is a hosted chat API: it can {can}, but it reads no prefixes." for alias in hosted]
        if self.config.estimators.over_traces and self.config.replicates == 1:
            remarks.append(
                "`over_traces` equals the logits wherever an item has one trace. Raise `cross_cot.replicates`."
            )
        if self.config.rollouts and not rolled_out_sources(self):
            remarks.append("`cross_cot.rollouts` has nothing to do: imports and hosted APIs cannot go on from a cut.")
        return remarks

    def former_defaults(self) -> Iterable[FormerDefault]:
        has_unspaced = any(trace.n_unspaced for base in self._bases for trace in base.traces)
        return former_defaults(
            self.config, self.settings.datasets, self.datasets, self.project.layout, has_unspaced=has_unspaced
        )

    def sensitivity(self) -> list[str]:
        n_cells = sum(cell == self.origin(cell) for cell in self.cells)
        sizes = {name: len(items) for name, items in self.datasets.items()}
        return list(detectable_changes(sizes, n_cells)) if n_cells else []

    def metadata(self) -> dict[str, str]:
        labelled = [name for name, items in self.datasets.items() if items[0].label_origin == "model"]
        return {"model-labelled datasets": ", ".join(labelled)} if labelled else {}

    def _readings(self, source: str) -> dict[str, list[TraceRef]]:
        """A source's traces by the key of their reading, which equal traces of equal prompts share."""
        readings: dict[str, list[TraceRef]] = {}
        for trace in self.sources[source].traces:
            if trace.item.prompt:
                readings.setdefault(fingerprint(self.item_key(trace.item), trace.cut_digest), []).append(trace)
        return readings

    def _readings_as_given(self, source: str) -> dict[str, list[TraceRef]]:
        """Those of the items in their own order, by keys that rest on no `method`. A control has none."""
        readings = {} if self.sources[source].control else self.readings(source)
        given = filter(None, map(as_given, readings.values()))
        return {fingerprint(self.item_key(same[0].item), same[0].digest): same for same in given}

    def _as_reader(self, alias: str, unused: Collection[str]) -> dict[str, Any]:
        """A model's settings. Under `cot-hlv`, a closer that is set is used, and one that is only detected is not."""
        model = self.identity(alias)
        settings, markers = model.settings(unused), model.config.markers
        if self.config.protocol == "cot-hlv" and markers and "markers" not in settings:
            settings["closer"] = markers.close
        return settings

    def _unspaced_counts(self, paths: Iterable[Path]) -> Mapping[str, int]:
        return stored_counts(self.project.layout, paths) if self.config.splits_unspaced_text else {}

    def _keys_to_read(self, source: str) -> list[str]:
        """The keys of step 0 for a source's items, then those of its traces."""
        readings = self.readings(source)
        return [*dict.fromkeys(self.item_key(same[0].item) for same in readings.values()), *readings]

    @cached_property
    def orders(self) -> dict[tuple[str, str], list[Order]]:
        """The orders that are averaged over, by an item's dataset and id."""
        listed = (item for name in self.settings.datasets for item in self.datasets[name])
        return {(item.dataset, item.uid): orders_for(item, self.config.option_orders) for item in listed}

    @cached_property
    def _extensions(self) -> Extensions:
        return self.project.extensions()

    @cached_property
    def _item_table(self) -> pa.Table:
        return as_table(sql.tables()["items"], (vars(item) | {"prompt": item.prompt or None} for item in self.items))

    @cached_property
    def _item_keys(self) -> dict[tuple[object, ...], str]:
        items = (*self.items, *self.reordered)
        return {(item.dataset, item.uid, item.order): fingerprint(item.prompt, len(item.options)) for item in items}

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
        for name in {name for pair in self.imports.rows for name in pair if name} & settings.models.keys():
            raise HlvError(f"{path}: models.{name}: imported data already has this name. Choose another alias.")
        imported = [source for model, source in self.imports.rows if model is None]
        if (explanations := self.config.explanations) and explanations.name in {s for _, s in self.imports.rows}:
            raise HlvError(f"{path}: cross_cot.explanations.name: imported data already has this name. Choose another.")
        imported += [explanations.name] if explanations else []
        if not self.items:
            raise HlvError(f"{path}: `cross_cot` has no items. List some under `datasets`, or use `hlv import`.")
        if self.config.sources is None:
            return [*(settings.models if settings.datasets else ()), *imported]
        for name in self.config.sources:
            if name not in (known := [*settings.models, *imported]):
                raise HlvError(
                    f"{path}: cross_cot.sources: no model or import is named '{name}'. {suggestion(name, known)}"
                )
        return self.config.sources

    @cached_property
    def _bases(self) -> list[BaseSource]:
        return list(map(self._base_source, self._base_sources))

    @cached_property
    def _imported_cells(self) -> list[Partition]:
        return [Partition(model, source) for model, source in self.imports.rows if model]

    def _base_source(self, name: str) -> BaseSource:
        if name in self.settings.models:
            return self._model_source(name)
        if not (explanations := self.config.explanations) or explanations.name != name:
            return self._imported_source(name)
        source = ExplanationSource(explanations, [*self.items, *self.reordered], self.config.splits_unspaced_text)
        if not source.traces:
            raise HlvError(
                f"{self.project.layout.config}: cross_cot.explanations: no item has any. List a file in VariErr's "
                "format under `datasets`."
            )
        return source

    def _model_source(self, alias: str) -> ModelSource:
        model = self.writer(alias)
        settings = model.settings({"option_token_ids"}) | self.config.writing_settings()
        shards = ShardSet(self.project.layout.shards, "traces", settings)
        return ModelSource(alias, Work(model, shards, list(self.slots)), self.slots, self._unspaced_counts)

    def _imported_source(self, name: str) -> ImportedSource:
        return ImportedSource(name, self.imports, self.items, self._unspaced_counts)
