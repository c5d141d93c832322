"""Keeping a source's table of recursive counts and sizes in line with its entries."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from fsarchive import schema, sql
from fsarchive.errors import DamagedError
from fsarchive.history import changed, hard_links
from fsarchive.history.changed import Folders
from fsarchive.history.counting import Counted, count_with
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.groups import blanked
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.storage.files import Files
from fsarchive.tables import keyed, parquet, spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spool import Spooled
from fsarchive.tables.versioned import Versioned
from fsarchive.views import chains
from fsarchive.views.index import links
from fsarchive.views.open_errors import open_errors
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered_source


def update(
    tables: Tables,
    catalog: Catalog,
    source: Source,
    errors: str,
    time: int,
    *,
    folders: list[Folders] | None = None,
    before: State | None = None,
    at: int | None = None,
) -> Source:
    """The source with its totals recomputed from its entries and open errors, now or `at` a time.

    `folders` has every folder in which an entry or an error has changed since the stored totals, if that is known.
    A source with hard links then needs its state from `before`.
    """
    db, state = tables.connection, unfiltered_source(tables.writer.store, catalog, source).as_of(at)
    if not (source.totals.current and source.has_newest):
        folders = None
    with hard_links.found(db, state, None if folders is None else before) as found:
        folders = None if folders is None else folders + found.folders
        counted = count_with(db, state, errors, found.rows, folders)
        table = _updated(Versioned(tables, catalog.folder(source), "totals"), source.totals, counted, time)
    outdated_in = found.outdated_in if at is None else None
    return replace(source.with_tables(totals=table), has_newest=True, outdated_in=outdated_in)


def _updated(totals: Versioned, table: Table, counted: Iterable[Counted], time: int) -> Table:
    tables, db = totals.tables, totals.tables.connection
    if not table.current:
        return replace(table, current=_written(tables, totals.current_folder, counted, time))
    with duck.named(db, f"from {sql.rows(schema.TOTAL_HISTORY)}") as edits:
        for rows, stored in counted:
            with duck.named(db, rows) as new:
                db.execute(f"insert into {edits} by name {_changes(tables, new, stored, time)}")
        return totals.update(table, edits)


def _written(tables: Tables, folder: str, counted: Iterable[Counted], time: int) -> Files:
    """Stretches come from the last to the first, and are gathered until they fill a part."""
    parts: Files = ()
    gathered: list[pa.Table] = []

    def flushed() -> Files:
        rows = pa.concat_tables(reversed(gathered))
        gathered.clear()
        return tables.write_ordered(folder, registry.TOTALS, parquet.dated(rows, time))

    for rows, _ in counted:
        gathered.append(keyed.in_order(rows))
        if sum(map(len, gathered)) >= parquet.part_rows(registry.TOTALS) // 2:
            parts = flushed() + parts
    return flushed() + parts if gathered else parts


def _changes(tables: Tables, new: str, old: str, time: int) -> str:
    return sql.render(
        "history/total_changes",
        new=blanked(new, schema.TOTALS, tables.writer.groups),
        old=old,
        columns=sql.listed(column for column in schema.TOTALS if column != "valid_from"),
        time=sql.timestamp(time),
    )


def finish_scan_totals(
    tables: Tables,
    catalog: Catalog,
    source: Source,
    errors: Spooled,
    time: int,
    folders: list[Folders] | None,
) -> Source:
    """A scan's last task: the source with its totals up to date. `folders` has those with a changed entry.

    The catalog has the logs, and the source as it was before the scan.
    """
    store, before = tables.writer.store, catalog.source(source.id) or source
    try:
        with translated_errors(store):
            return _after_scan(tables, catalog, source, before, errors.rows(), time, folders)
    except DamagedError:  # it may be a summary, which only makes counting quicker
        source, before = (_without_damaged_indexes(store, each) for each in (source, before))
        return _after_scan(tables, catalog, source, before, errors.rows(), time, folders)


def _after_scan(
    tables: Tables,
    catalog: Catalog,
    source: Source,
    before: Source,
    errors: str,
    time: int,
    folders: list[Folders] | None,
) -> Source:
    old, new = (unfiltered_source(tables.writer.store, catalog, each) for each in (before, source))
    if not source.has_links:
        kept = {part.name for part in before.entries.current if folders is not None}
        rows = links.recorded(with_parts(new, lambda part: part.name not in kept), spans.EVERYTHING)
        source = replace(source, has_links=bool(tables.count(f"(from {rows} where nlink > 1 limit 1)")))
    if folders is not None:
        folders = folders + _differing(tables.connection, open_errors(old), errors)
    return update(tables, catalog, source, errors, time, folders=folders, before=old)


def _differing(db: duck.Connection, old_errors: str, errors: str) -> list[Folders]:
    with duck.named(db, f"select path from {old_errors}") as old:
        new = f"select path from {errors}"
        return changed.ranges(db, f"((from {old} except all {new}) union ({new} except all from {old}))")


def _without_damaged_indexes(store: FileStore, source: Source) -> Source:
    sound = (index for index in source.entries.indexes if not index.summary or store.is_intact(index.summary))
    return source.with_tables(entries=replace(source.entries, indexes=tuple(sound)))


def recompute_for_scans(tables: Tables, catalog: Catalog, source: Source, times: list[int]) -> Source:
    """The source with its totals computed for each of its later scans."""
    state = unfiltered_source(tables.writer.store, catalog, source)
    for time in times:
        errors = open_errors(state.as_of(time))
        source = update(tables, catalog, source, errors, time, at=None if time == times[-1] else time)
    return source


def rebuilt(tables: Tables, catalog: Catalog, source: Source) -> Source:
    """The source with the totals of all its scans computed afresh."""
    chain = chains.load(unfiltered_source(tables.writer.store, catalog, source))[source.id]
    times = [link.time for link in chain if link.is_retained] or [source.scanned_at]
    return recompute_for_scans(tables, catalog, source.with_tables(totals=Table()), times)
