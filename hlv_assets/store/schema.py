"""Tables as the schema files define them. Their comments become SQL comments and the manual.

`WITH interval` after a type adds the columns `_lo` and `_hi`, and `WITH spread` the column `_std`.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import duckdb

from hlv_assets.store.sql import literal

_TABLE = re.compile(r"((?:^-- .*\n)+)CREATE TABLE (\w+) \(\n((?:.+\n)+?)\);", re.MULTILINE)
_COLUMN = re.compile(r'\s+"?([\w{}]+)"? +(.+?)(?: WITH (.+?))?,? +-- (.+)')
_COMPANIONS = {"spread": {"_std": "Its sample standard deviation over seeds."}} | {
    f"{kind}interval": {"_lo": f"Lower end of its {kind}95% interval.", "_hi": f"Upper end of its {kind}95% interval."}
    for kind in ("", "cautious ")
}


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
    found: dict[str, Table] = {}
    for comment, name, body in _TABLE.findall(schema):
        like = found.get(body.strip().removeprefix("LIKE "))
        columns = like.columns if like else tuple(each for line in body.splitlines() for each in _columns(name, line))
        found[name] = Table(name, " ".join(line[3:] for line in comment.splitlines()), columns)
    return found


def tables_in(folder: Path) -> dict[str, Table]:
    """The tables of the files `schema.sql` in a study's folders."""
    return read_tables("\n".join(file.read_text(encoding="utf-8") for file in sorted(folder.glob("*/schema.sql"))))


def _columns(table: str, line: str) -> list[Column]:
    if not (match := _COLUMN.fullmatch(line)):
        raise ValueError(f"table {table}: expected 'name TYPE, -- comment', got {line!r}")
    name, kind, extras, comment = match.groups("")
    companions = (pair for extra in filter(None, extras.split(" AND ")) for pair in _COMPANIONS[extra].items())
    return [Column(name, kind, comment), *(Column(name + end, kind, text) for end, text in companions)]
