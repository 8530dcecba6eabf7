"""The exports of annotation and survey tools, brought into the wide or the long form."""

from collections import defaultdict
from typing import Any

from hlv_assets.files.record import Record
from hlv_assets.files.values import is_blank, parse_nested, shown
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.labels import matching_columns
from hlv_assets.studies.file_settings import as_list

Table = tuple[list[Record], DatasetConfig]
"""Records, and the settings under which to read them."""


def as_table(records: list[Record], config: DatasetConfig) -> Table:
    """Any other file is returned as it is."""
    if config.item_columns or _qualtrics_ids(records):
        return _from_survey(records, config)
    if isinstance(records[0].get("data"), dict) and any(map(_results, records)):
        return _from_label_studio(records, config)
    return records, config


def _from_survey(records: list[Record], config: DatasetConfig) -> Table:
    """A column's header is its question. Qualtrics has the questions in a second row, and its own ids in a third."""
    ids = _qualtrics_ids(records)
    if not config.item_columns:
        asked = [column for column, own in ids.items() if own.startswith("QID") and not own.endswith("_TEXT")]
        raise records[0].error(
            f"this survey has a column for each question. Set `item_columns: [{', '.join(asked)}]`, or some of them."
        )
    questions, people = (records[0].values, records[2:]) if ids else ({}, records)
    columns = matching_columns(records[0], as_list(config.item_columns))
    answers = [
        Record(
            {"id": column, "question": questions.get(column, column), "label": person.values.get(column)}
            | {name: person.get(name) for name in config.groups if person.keys(name)}
            | ({"annotator": person.where} if config.groups else {}),
            f"{person.where} (column {column})",
            person.decimal,
        )
        for column in columns
        for person in people
        if person.get("DistributionChannel") != "preview"
    ]
    if not answers:
        raise records[0].error("nobody has answered this survey.")
    return answers, config.model_copy(update={"label": "label"})


def _qualtrics_ids(records: list[Record]) -> dict[str, str]:
    cells = {name: parse_nested(cell) for record in records[1:2] for name, cell in record.values.items()}
    return {name: cell["ImportId"] for name, cell in cells.items() if isinstance(cell, dict) and "ImportId" in cell}


def _from_label_studio(records: list[Record], config: DatasetConfig) -> Table:
    """The setting `annotations` names one of the project's controls. A task's `data` become its own fields."""
    given = list(map(_results, records))
    controls = sorted({control for task in given for control in task})
    named = [name for name in as_list(config.annotations) if name != "annotations"] or controls
    if len(named) != 1 or named[0] not in controls:
        raise records[0].error(f"name the question to use in `annotations`: one of {', '.join(map(shown, controls))}.")
    tasks = []
    for record, labels in zip(records, given, strict=True):
        data, own = record.get("data"), {name: record.get(name) for name in ("id", "data") if record.has(name)}
        if not isinstance(data, dict):
            raise record.missing("data")
        tasks.append(Record(data | own | {"annotations": labels[named[0]]}, record.where))
    return tasks, config.model_copy(update={"annotations": "annotations"})


def _results(task: Record) -> dict[str, list[Any]]:
    """Each annotator's choices or rating, by the name of the control. A cancelled annotation is a skipped task."""
    found = defaultdict(list)
    for annotation in _objects(task.get("annotations")):
        for result in _objects(None if annotation.get("was_cancelled") else annotation.get("result")):
            value = result.get("value")
            if isinstance(value, dict) and not is_blank(label := value.get("choices", value.get("rating"))):
                found[str(result.get("from_name"))].append(label)
    return found


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
