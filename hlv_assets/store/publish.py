"""Brings the published database in line with the builds, without ever failing or blocking its readers."""

import fcntl
import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import duckdb

from hlv_assets.hashing import fingerprint
from hlv_assets.store.builds import SHARED_TABLES, Build, insert
from hlv_assets.store.database import attach, is_lock_conflict, unreadable
from hlv_assets.store.edits import differs, note_published, published_digests, set_aside, stamp, users_own
from hlv_assets.store.layout import FORMAT_VERSION, Layout
from hlv_assets.store.macros import macros_to_publish, publish_macros
from hlv_assets.store.schema import Table
from hlv_assets.store.sql import borrowed, connect, in_least_memory, literal
from hlv_assets.store.variants import outdated_views, publish_views, view_versions

log = logging.getLogger(__name__)

STORAGE_VERSION = "v1.0.0"
"""DuckDB's newer storage formats cannot be opened by its 1.x clients."""

_BOOKKEEPING = f"""
CREATE SCHEMA IF NOT EXISTS hlv;
CREATE OR REPLACE TABLE hlv.format AS SELECT {FORMAT_VERSION} AS format_version;
CREATE TABLE IF NOT EXISTS hlv.parts (table_name VARCHAR, part VARCHAR, version VARCHAR, condition VARCHAR);
"""

MANY_ROWS = 2_000_000
"""Only tables of numbers have more, and all cores fill those. In any other, each core would hold texts of its own."""

Entry = tuple[str, str, str, str]
"""A row of `hlv.parts`: one build's rows in one table, and the condition that selects them."""


@dataclass(frozen=True)
class Contents:
    """What the database should hold of ours. `variants` has each one's builds, and those of `base` come first."""

    tables: Mapping[str, Table]
    macros: Sequence[str]
    variants: Mapping[str, Sequence[Build]]

    @property
    def builds(self) -> Sequence[Build]:
        """The builds that fill `main`."""
        return next(iter(self.variants.values()))

    @cached_property
    def digests(self) -> dict[str, str]:
        """They spare a publication the queries on what it has not changed."""
        tables = self.tables.values()
        return {
            "schema": fingerprint(FORMAT_VERSION, repr(list(tables)), self.macros),
            "rows": fingerprint(sorted(_entries(self.builds)), view_versions(tables, self.variants)),
        }


def publish(layout: Layout, contents: Contents) -> bool:
    """Update a copy of the database and swap it in. False if a user's lock means that this has to wait.

    The caller holds the tables' lock.
    """
    if _publish(layout, contents):
        layout.unpublished.unlink(missing_ok=True)
        return True
    layout.tables.mkdir(parents=True, exist_ok=True)
    layout.unpublished.touch()
    log.warning(
        f"{layout.database.name} is open for writing in another program. The results are saved, and will be "
        "published once it is closed, by the next `hlv run` or by a running `hlv ui`."
    )
    return False


def edited_tables(layout: Layout, contents: Contents) -> list[str]:
    """Our tables that someone has changed in the database, as far as that can be seen at this moment."""
    with suppress(duckdb.Error), connect() as con:
        if layout.database.exists() and published_digests(layout) is None:
            attach(con, layout.database, read_only=True)
            remade = [table.name for table in _tables_to_create(con, contents)]
            return sorted({*_edited(con, contents), *({entry[0] for entry in _published(con)} & set(remade))})
    return []


def is_held(path: Path) -> bool:
    """Whether a writer has the database open."""
    with ExitStack() as stack:
        return path.exists() and not _share(stack.enter_context(path.open("rb")).fileno())


def _publish(layout: Layout, contents: Contents) -> bool:
    path = layout.database.resolve()
    wal = path.with_name(f"{path.name}.wal")
    try:
        if wal.exists() and path.exists():
            _replay(path)
        seen = stamp(path) if path.exists() else None
        known = _known(layout, contents) if seen else {}
        if known == contents.digests:
            return True
        if known is None and seen and in_least_memory(partial(_is_current, layout, contents)):
            note_published(layout, seen, contents.digests)
            return True
    except duckdb.Error as error:
        if is_lock_conflict(error):
            return False
        raise unreadable(path, error) from None
    copy = path.with_name(f".{path.name}.next")
    with ExitStack() as stack:
        stack.callback(_discard, copy)
        live = stack.enter_context(path.open("rb")) if path.exists() else None
        if live:
            # Closing any descriptor of a file drops this process's lock on it, so one descriptor serves throughout.
            if not _share(live.fileno()) or wal.exists():
                return False
            known = _known(layout, contents)
        elif wal.exists():
            raise unreadable(path, duckdb.IOException(f"it is missing, but {wal.name} is there"))

        def update_a_copy(memory: str) -> None:
            _discard(copy)
            if live:
                live.seek(0)
                with copy.open("wb") as target:
                    shutil.copyfileobj(live, target, 1 << 22)
                shutil.copymode(path, copy)
            _update(layout, copy, contents, known, memory)

        parallel = any(_is_long(name, contents.builds) for name in contents.tables)
        in_least_memory(update_a_copy, parallel=parallel)
        with copy.open("rb") as finished:
            os.fsync(finished.fileno())
        written = stamp(copy)
        copy.replace(path)
        note_published(layout, written, contents.digests)
    return True


def _known(layout: Layout, contents: Contents) -> dict[str, str] | None:
    """The digests of what the database holds, or None if its rows have to be checked.

    A release with other tables leaves the rows of those that it does not know, and drops them from `hlv.parts`.
    """
    known = published_digests(layout) or {}
    return known if known.get("schema") == contents.digests["schema"] else None


def _share(descriptor: int) -> bool:
    """Take the lock that DuckDB's readers take, which keeps its writers out."""
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _discard(copy: Path) -> None:
    for path in (copy, copy.with_name(f"{copy.name}.wal")):
        path.unlink(missing_ok=True)


def _replay(path: Path) -> None:
    """Fold in the log that a crashed writer left: under a swapped file it would not open."""
    with connect() as con:
        attach(con, path, read_only=False)
        con.execute("CHECKPOINT")


def _is_current(layout: Layout, contents: Contents, memory: str) -> bool:
    with borrowed(layout.scratch / "publishing", memory) as con:
        attach(con, layout.database.resolve(), read_only=True)
        if _published(con) != set(_entries(contents.builds)):
            return False
        if _tables_to_create(con, contents) or macros_to_publish(con, contents.macros):
            return False
        if outdated_views(con, contents.tables.values(), contents.variants, touched=True):
            return False
        return not (_users_own(con, contents) or _edited(con, contents))


def _update(layout: Layout, copy: Path, contents: Contents, known: Mapping[str, str] | None, memory: str) -> None:
    """`known` has the digests of what the database holds. If others have touched it, no table is taken on trust."""
    touched, has_schema = known is None, bool(known)
    with borrowed(layout.scratch / "publishing", memory) as con:
        has_pieces = any(build.pieces for builds in contents.variants.values() for build in builds)
        con.execute(f"SET threads = 1; SET max_vacuum_tasks = {0 if has_pieces else 100}")  # These would join them.
        con.execute(f"ATTACH {literal(str(copy))} AS results (STORAGE_VERSION '{STORAGE_VERSION}'); USE results")
        if not has_schema:
            for name, kind in _users_own(con, contents):
                set_aside(con, name, kind)
        if edited := _edited(con, contents) if touched else []:
            log.warning(f"{layout.database.name}: restoring {', '.join(edited)}, which another program changed.")
        unknown = _outdated(con, contents) if touched else set()
        absent = set() if has_schema else {table.name for table in _tables_to_create(con, contents)}
        con.execute(f"BEGIN; {_BOOKKEEPING}")
        for name in sorted({*absent, *edited, *unknown}):
            con.execute(f"DROP TABLE IF EXISTS {name}; DELETE FROM hlv.parts WHERE table_name = '{name}'")
            contents.tables[name].create(con)
        if not has_schema:
            publish_macros(con, contents.macros)
        wanted, published = _entries(contents.builds), _published(con)
        for name in sorted(_outdated(con, contents)):
            whole = name in SHARED_TABLES
            old = [entry[3] for entry in published - set(wanted) if entry[0] == name]
            new = [build for entry, build in wanted.items() if entry[0] == name and (whole or entry not in published)]
            if old or whole:
                con.execute(f"DELETE FROM {name} WHERE {'true' if whole else ' OR '.join(old)}")
            con.execute("RESET threads" if _is_long(name, new) else "SET threads = 1")
            insert(con, name, name, new)
        values = ", ".join(f"({', '.join(map(literal, entry))})" for entry in wanted)
        con.execute("DELETE FROM hlv.parts" + (f"; INSERT INTO hlv.parts VALUES {values}" if values else ""))
        con.execute("SET threads = 1")
        if views := outdated_views(con, contents.tables.values(), contents.variants, touched=touched):
            publish_views(con, views, touched=touched)
        con.execute("COMMIT; CHECKPOINT")


def _is_long(table: str, builds: Sequence[Build]) -> bool:
    return sum(build.rows.get(table, 0) for build in builds) > MANY_ROWS


def _entries(builds: Sequence[Build]) -> dict[Entry, Build]:
    return {(table, build.name, build.version, build.condition): build for build in builds for table in build.rows}


def _published(con: duckdb.DuckDBPyConnection) -> set[Entry]:
    try:
        return set(con.execute("FROM hlv.parts").fetchall())
    except duckdb.CatalogException:
        return set()


def _outdated(con: duckdb.DuckDBPyConnection, contents: Contents) -> set[str]:
    """Our tables that were filled from other builds than the current ones."""
    return {entry[0] for entry in _published(con) ^ set(_entries(contents.builds))} & contents.tables.keys()


def _edited(con: duckdb.DuckDBPyConnection, contents: Contents) -> list[str]:
    """Our tables that were filled from the current builds, but hold other rows."""
    others = _outdated(con, contents) | {table.name for table in _tables_to_create(con, contents)}
    return [t.name for t in contents.tables.values() if t.name not in others and differs(con, t, contents.builds)]


def _users_own(con: duckdb.DuckDBPyConnection, contents: Contents) -> list[tuple[str, str]]:
    return users_own(con, contents.tables.values(), {entry[0] for entry in _published(con)})


def _tables_to_create(con: duckdb.DuckDBPyConnection, contents: Contents) -> list[Table]:
    """Our tables that are absent, or that have other columns than they should."""
    query = """
        SELECT table_name, list((column_name, data_type) ORDER BY column_index) FROM duckdb_columns()
        WHERE database_name = 'results' AND schema_name = 'main' GROUP BY ALL
    """
    present = dict(con.execute(query).fetchall())
    types = {column.type for table in contents.tables.values() for column in table.columns}
    spelled = {name: str(con.sqltype(name)) for name in types}
    wanted = {t.name: [(c.name, spelled[c.type]) for c in t.columns] for t in contents.tables.values()}
    return [table for table in contents.tables.values() if present.get(table.name) != wanted[table.name]]
