"""Tables as the schema files define them. Their comments become SQL comments and the manual."""

import re
from dataclasses import dataclass
from pathlib import Path

import duckdb

from hlv_assets.store.sql import literal

_TABLE = re.compile(r"((?:^-- .*\n)+)CREATE TABLE (\w+) \(\n((?:.+\n)+?)\);", re.MULTILINE)
_COLUMN = re.compile(r'\s+"?([\w{}]+)"? +(.+?),? +-- (.+)')


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    comment: str


@dataclass(frozen=True)
class Table:
    name: str
    comment: str
    columns: tuple[Column, ...]

    def create(self, con: duckdb.DuckDBPyConnection) -> None:
        """Create the table, empty, with its comments."""
        columns = ", ".join(f'"{column.name}" {column.type}' for column in self.columns)
        comments = "".join(
            f'COMMENT ON COLUMN {self.name}."{column.name}" IS {literal(column.comment)};' for column in self.columns
        )
        con.execute(
            f"CREATE TABLE {self.name} ({columns}); COMMENT ON TABLE {self.name} IS {literal(self.comment)}; {comments}"
        )

    def conform(self, rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
        """Rows with exactly this table's columns and types."""
        return rows.select(", ".join(f'CAST("{c.name}" AS {c.type}) AS "{c.name}"' for c in self.columns))


def read_tables(schema: str) -> dict[str, Table]:
    """The tables of a schema file, in order. Each has a comment above it, and one after each column."""
    found = {}
    for comment, name, body in _TABLE.findall(schema):
        columns = tuple(_column(name, line) for line in body.splitlines())
        found[name] = Table(name, " ".join(line[3:] for line in comment.splitlines()), columns)
    return found


def tables_in(folder: Path) -> dict[str, Table]:
    """The tables of the files `schema.sql` in a study's folders."""
    return read_tables("\n".join(file.read_text(encoding="utf-8") for file in sorted(folder.glob("*/schema.sql"))))


def _column(table: str, line: str) -> Column:
    if not (match := _COLUMN.fullmatch(line)):
        raise ValueError(f"table {table}: expected 'name TYPE, -- comment', got {line!r}")
    return Column(*match.groups())
