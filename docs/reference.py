"""Writes the two reference pages that follow from the code: run `make docs`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from hlv_assets.config.section import Section
from hlv_assets.extensions import Extensions
from hlv_assets.planning.graph import all_tables
from hlv_assets.studies.listed import ProjectConfig

FOLDER = Path(__file__).parent / "reference"
NOTE = "`make docs` writes this page from {}.\n"


def tables_page() -> str:
    tables = all_tables(Extensions())
    lines = [
        "# Tables\n",
        "These are the tables of `results.duckdb`, and `hlv sql` lists those that have rows in your project. "
        "[Query the results](../tasks/query.md) has ready queries. "
        "The tables show the results of the current settings, without any overlay. "
        "The schema `variants` has each again for [all variants](../methods/ablations.md#variants), "
        "with a leading column `variant`. "
        "Columns that end in `_lo` and `_hi` are the ends of a 95% interval. "
        "The schema `hlv` holds the format version and bookkeeping, and is private.\n",
        NOTE.format("the comments in the studies' `schema.sql` files, which the database carries too"),
        ", ".join(f"[{name}](#{name})" for name in tables),
    ]
    for table in tables.values():
        lines += [f"\n## {table.name}\n", f"{table.comment}\n", "| Column | Type | Meaning |", "|---|---|---|"]
        lines += [_row(f"`{column.name}`", column.type, column.comment) for column in table.columns]
    return "\n".join(lines) + "\n"


def settings_page() -> str:
    head = ["# Settings\n", "Every key of `hlv.yaml`. [Projects](commands.md) shows how they fit together.\n"]
    return "\n".join([*head, NOTE.format("the settings' definitions").strip(), *_sections("", ProjectConfig)]) + "\n"


def _sections(path: str, section: type[Section]) -> Iterator[str]:
    yield from (f"\n## {f'`{path}`' if path else 'Top level'}\n", "| Key | Default | Meaning |", "|---|---|---|")
    for name, field in section.model_fields.items():
        choices = [f"`{x}`" for part in _parts(field.annotation) if get_origin(part) is Literal for x in get_args(part)]
        yield _row(
            f"`{name}`",
            _default(field),
            f"{field.description}{(choices and ' Choices: ' + ', '.join(choices) + '.') or ''}",
        )
    for name, field in section.model_fields.items():
        for part in _parts(field.annotation):
            if isinstance(part, type) and issubclass(part, Section):
                named = ".<name>" if get_origin(field.annotation) is dict else ""
                yield from _sections(f"{path}.{name}{named}".lstrip("."), part)


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True, validated_data={})
    return "" if value in (None, {}, []) or isinstance(value, Section) else f"`{json.dumps(value)}`"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


PAGES = {"tables.md": tables_page, "settings.md": settings_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (FOLDER / name).write_text(page(), encoding="utf-8")
