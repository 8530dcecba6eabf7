"""What the Cross-CoT study needs under the current settings."""

from collections.abc import Callable
from functools import cache, cached_property

import pyarrow as pa

from hlv_assets.config.cross_cot import CrossCotConfig
from hlv_assets.cross_cot.datasets import load_items
from hlv_assets.cross_cot.items import Item
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.hashing import fingerprint
from hlv_assets.pipeline.graph import WHOLE, Asset, Partition
from hlv_assets.pipeline.identity import Identity
from hlv_assets.pipeline.imports import Imports
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.sources import ControlSource, ImportedSource, ModelSource, Source, TraceRef, base_name
from hlv_assets.pipeline.units import Work, growth
from hlv_assets.store.rows import as_table
from hlv_assets.store.shelf import Shelf


class CrossCotPlan:
    def __init__(self, project: Project, config: CrossCotConfig, identity: Callable[[str], Identity]) -> None:
        self.project, self.config, self._identity = project, config, identity
        self.imports = Imports(project.layout)
        self.readings, self._keys_to_read = cache(self._readings), cache(self._reading_keys)

    @cached_property
    def datasets(self) -> dict[str, list[Item]]:
        root = self.project.layout.root
        listed = {name: load_items(name, config, root) for name, config in self.project.config.datasets.items()}
        return listed | {name: items for name, items in self.imports.items.items() if name not in listed}

    @cached_property
    def items(self) -> list[Item]:
        return [item for items in self.datasets.values() for item in items]

    @cached_property
    def item_table(self) -> pa.Table:
        return as_table("items", (vars(item) | {"prompt": item.prompt or None} for item in self.items))

    @cached_property
    def sources(self) -> dict[str, Source]:
        """Each source that is read, followed by its controls, and then those known only from imported logits."""
        sources: dict[str, Source] = {}
        for name in self._bases:
            base = self._model_source(name) if name in self.project.config.models else self._imported_source(name)
            sources |= {s.name: s for s in (base, *(ControlSource(base, control) for control in self.config.controls))}
        unread = (cell.source for cell in self._imported_cells if cell.source and cell.source not in sources)
        return sources | {name: self._imported_source(name) for name in unread}

    def partitions(self, asset: Asset) -> list[Partition]:
        if asset.axis == "none":
            return [WHOLE]
        if asset.axis == "source":
            return [Partition(source=name) for name in self.sources]
        read = [name for name in self.sources if base_name(name) in self._bases]
        return [Partition(model, source) for model in self.reader_shelves for source in read] + self._imported_cells

    def work(self, asset: str, partition: Partition) -> list[Work]:
        source = self.sources.get(partition.source or "")
        if asset == "traces" and isinstance(source, ModelSource):
            return [source.work]
        if asset == "logits" and source and partition.model in self.reader_shelves:
            keys = self._keys_to_read(source.name)
            return [Work(self._identity(partition.model), self.reader_shelves[partition.model], keys, source.awaited)]
        return []

    def basis(self, asset: str, partition: Partition) -> list[str]:
        """The facts that a partition's own rows assume."""
        config, bootstrap = self.config, self.project.config.bootstrap.model_dump()
        own = {
            "items": [self.project.config.model_dump(mode="json", include={"datasets", "cross_cot"}), bootstrap],
            "prefixes": [config.num_chunks, config.method],
            "metrics": [config.protocol, bootstrap],
            "step_calibration": [config.ece_bins, bootstrap],
            "anova": [bootstrap],
        }
        facts = [fingerprint(asset, own.get(asset)), *(chain[-1] for chain in self._growths)]
        if partition.source:
            facts.append(self.sources[partition.source].fact)
        if partition.model in self.reader_shelves:
            facts.append(fingerprint(partition, self.reader_shelves[partition.model].fingerprint))
        elif partition.model and partition.source:
            facts.append(fingerprint(partition, max(self.imports.rows[partition.model, partition.source].values())))
        return facts

    def state(self, asset: str, partition: Partition) -> list[str]:
        """Stands for the stored work that a partition's rows are made from."""
        source = self.sources.get(partition.source or "")
        if asset == "traces" and isinstance(source, ControlSource):
            partition = Partition(source=source.base.name)
        return [work.state for work in self.work(asset, partition)]

    @property
    def earlier_facts(self) -> set[str]:
        """The facts of any smaller `limit` or `replicates`, whose rows are still right."""
        return {fact for chain in self._growths for fact in chain}

    @cached_property
    def reader_shelves(self) -> dict[str, Shelf]:
        settings = self.config.model_dump(include={"num_chunks", "method", "protocol", "cue"})
        return {
            alias: Shelf(self.project.layout.shards, "logits", self._identity(alias).settings({"sampling"}) | settings)
            for alias in self.project.config.readers
        }

    def item_key(self, item: Item) -> str:
        """The key of an item's step 0."""
        return self._item_keys[item.dataset, item.uid]

    def _readings(self, source: str) -> dict[str, list[TraceRef]]:
        """A source's traces by the key of their reading, which equal traces of equal prompts share."""
        readings: dict[str, list[TraceRef]] = {}
        for trace in self.sources[source].traces:
            if trace.item.prompt:
                readings.setdefault(fingerprint(self.item_key(trace.item), trace.digest), []).append(trace)
        return readings

    def _reading_keys(self, source: str) -> list[str]:
        readings = self.readings(source)
        return [*dict.fromkeys(self.item_key(same[0].item) for same in readings.values()), *readings]

    @cached_property
    def _item_keys(self) -> dict[tuple[str, str], str]:
        return {(item.dataset, item.uid): fingerprint(item.prompt, len(item.options)) for item in self.items}

    @cached_property
    def _growths(self) -> list[list[str]]:
        def content(item: Item) -> object:
            return item.uid, item.prompt, item.options, item.label_dist, item.label_counts, item.label_origin

        datasets = [growth(f"items of {name}", map(content, items)) for name, items in self.datasets.items()]
        return [*datasets, growth("replicates", range(self.config.replicates))]

    @cached_property
    def _slots(self) -> dict[str, tuple[Item, int]]:
        items = (item for name in self.project.config.datasets for item in self.datasets[name])
        replicates = range(self.config.replicates)
        return {fingerprint(item.dataset, item.uid, item.prompt, n): (item, n) for item in items for n in replicates}

    @cached_property
    def _bases(self) -> list[str]:
        config, path = self.project.config, self.project.layout.config
        for name in {name for pair in self.imports.rows for name in pair if name} & config.models.keys():
            raise HlvError(f"{path}: models.{name}: imported data already has this name. Choose another alias.")
        imported = [source for model, source in self.imports.rows if model is None]
        if not self.items:
            raise HlvError(f"{path}: `cross_cot` has no items. List some under `datasets`, or use `hlv import`.")
        if self.config.sources is None:
            return [*(config.models if config.datasets else ()), *imported]
        for name in self.config.sources:
            if name not in (known := [*config.models, *imported]):
                raise HlvError(
                    f"{path}: cross_cot.sources: no model or import is named '{name}'. {suggestion(name, known)}"
                )
        return self.config.sources

    @cached_property
    def _imported_cells(self) -> list[Partition]:
        return [Partition(model, source) for model, source in self.imports.rows if model]

    def _model_source(self, alias: str) -> ModelSource:
        model = self._identity(alias)
        settings = self.config.model_dump(include={"max_new_tokens", "seed", "reason_first"})
        shelf = Shelf(self.project.layout.shards, "traces", model.settings({"option_token_ids"}) | settings)
        return ModelSource(alias, Work(model, shelf, list(self._slots)), self._slots)

    def _imported_source(self, name: str) -> ImportedSource:
        return ImportedSource(name, self.imports, self.items)
