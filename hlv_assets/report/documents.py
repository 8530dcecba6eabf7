"""What the page loads when a view needs it: a figure with its table, a catalogue's list, or one case."""

import base64
import gzip
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import median_low
from typing import Any, TypeAlias

from hlv_assets.files.write import csv_text
from hlv_assets.report import figures
from hlv_assets.report.elements import Catalogue, Chart, Section, Table
from hlv_assets.report.latex import to_latex

Document: TypeAlias = dict[str, Any]
Documents: TypeAlias = dict[str, Callable[[], Document]]

_LEAST_TRIED = 16
_ABOUT = ("variant", "dataset", "probability_mode", "budget_mode")
_FILTERS = {"model": "model", "cot_source": "source"}


def encoded(document: Document) -> bytes:
    return json.dumps(document, separators=(",", ":"), allow_nan=False).encode()


def packed(document: Document) -> str:
    """Compressed, in letters that mean nothing in HTML."""
    return base64.b64encode(gzip.compress(encoded(document), 6, mtime=0)).decode()


def topic_document(section: Section, elements: Sequence[Chart | Table]) -> Document:
    return {
        "text": section.text,
        "charts": [chart_document(each) for each in elements if isinstance(each, Chart)],
        "tables": [_table(each) for each in elements if isinstance(each, Table)],
    }


def list_document(catalogue: Catalogue, places: Sequence[int]) -> Document:
    entries = [catalogue.entries[place] | {"place": place} for place in places]
    return {"entries": entries, "total": len(catalogue.entries)} | catalogue.context(entries)


def whole_catalogue(name: str, catalogue: Catalogue) -> Documents:
    """Its list under `name`, and each case under `name-<place>`."""
    places = range(len(catalogue.entries))
    cases: Documents = {f"{name}-{place}": partial(_case, catalogue, place) for place in places}
    return cases | {name: partial(list_document, catalogue, places)}


def packed_catalogue(name: str, catalogue: Catalogue, room: int) -> dict[str, str]:
    """The list, and as many of the first cases as fit into `room` bytes. A case is whole or left out."""
    cases = dict(_fitting(catalogue, room))
    listed = {name: packed(list_document(catalogue, list(cases)))}
    return listed | {f"{name}-{place}": text for place, text in cases.items()}


def _fitting(catalogue: Catalogue, room: int) -> Iterator[tuple[int, str]]:
    entries, costs = catalogue.entries[: catalogue.most], []
    for place, (entry, details) in enumerate(zip(entries, catalogue.details(entries), strict=True)):
        text = packed(details)
        costs.append(len(text) + len(packed(entry)))
        if costs[-1] <= room:
            room -= costs[-1]
            yield place, text
        elif len(costs) >= _LEAST_TRIED and median_low(costs) > room:
            return


def _case(catalogue: Catalogue, place: int) -> Document:
    return next(catalogue.details([catalogue.entries[place]]))


def chart_document(chart: Chart) -> Document:
    return {"name": chart.name, "title": chart.title, "caption": chart.caption} | figures.document(chart)


def _table(table: Table) -> Document:
    names = {key: table.rows[column].tolist() for column, key in _FILTERS.items() if column in table.headings}
    rows: list[Document] = []
    for place, cells in enumerate(table.cells):
        keys = {key: values[place] for key, values in names.items()}
        # A row that names a model but no source is a yardstick, which no choice of models hides.
        rows.append({"cells": cells} | (keys if all(isinstance(name, str) for name in keys.values()) else {}))
    for row, metric in zip(rows, table.rows["metric"] if "metric" in table.headings else (), strict=False):
        row["metric"] = metric
    for column, address in table.links.items():
        for row, record in zip(rows, table.rows.to_dict("records"), strict=True):
            row["link"] = {"column": list(table.headings).index(column), "to": address(record)}
    return {
        "name": table.name,
        "title": table.title,
        "note": table.note,
        "about": ", ".join(
            f"{name.replace('_', ' ')} {table.context[name]}" for name in _ABOUT if table.context.get(name)
        ),
        "columns": list(table.headings),
        "headings": list(table.headings.values()),
        "numeric": table.numeric,
        "rows": rows,
        "csv": csv_text(*table.records()),
        "tex": to_latex(table),
    }
