"""Keeping a source's table of recursive counts and sizes in line with its entries."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import pyarrow as pa

from fsarchive import schema, sql
from fsarchive.history import changed
from fsarchive.history.changed import Changed
from fsarchive.history.counting import Counted, Since, count, links_of
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.repository.groups import blanked
from fsarchive.storage import duck
from fsarchive.storage.files import Files
from fsarchive.tables import keyed, parquet, spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spool import Spooled
from fsarchive.tables.versioned import Versioned
from fsarchive.views import chains
from fsarchive.views.index.links import linked
from fsarchive.views.open_errors import open_errors
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered_source


def update(
    tables: Tables,
    catalog: Catalog,
    source: Source,
    errors: str,
    time: int,
    *,
    since: Since | None = None,
    at: int | None = None,
    refreshing: Collection[str] = (),
) -> Source:
    """The source with its totals recomputed from its entries and open errors, now or `at` a time.

    With `since`, only the totals that may differ from the stored ones are counted.
    """
    db, table = tables.connection, source.totals
    state = unfiltered_source(tables.writer.store, catalog, source).as_of(at)
    counted = count(db, state, errors, since if table.current and source.has_newest else None, refreshing)
    totals = Versioned(tables, catalog.folder(source), "totals")
    if table.current:
        with duck.named(db, f"from {sql.rows(schema.TOTAL_HISTORY)}") as edits:
            for rows, stored in counted:
                with duck.named(db, rows) as new:
                    db.execute(f"insert into {edits} by name {_changes(tables, new, stored, time)}")
            table = totals.update(table, edits)
    else:
        table = replace(table, current=_written(tables, totals.current_folder, counted, time))
    return replace(source.with_tables(totals=table), has_newest=True)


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
    scope: str,
    changes: Changed | None,
) -> Source:
    """A scan's last task: the source with its totals up to date.

    The catalog has the logs, and the source as it was before the scan.
    """
    store = tables.writer.store
    if not source.has_links and (changes is None or changes.has_links):
        links = linked(unfiltered_source(store, catalog, source), spans.EVERYTHING)
        source = replace(source, has_links=bool(tables.count(f"(from {links} where nlink > 1 limit 1)")))
    since = None
    if changes is not None and (before := catalog.source(source.id)):
        # The scan has replaced any damaged index.
        before = before.with_tables(entries=replace(before.entries, indexes=source.entries.indexes))
        since = _since(tables.connection, unfiltered_source(store, catalog, before), changes, errors.rows())
    return update(
        tables, catalog, source, errors.rows(), time, since=since, refreshing={scope} - {source.root}
    )


def _since(db: duck.Connection, before: State, changes: Changed, errors: str) -> Since:
    old_errors = open_errors(before)
    with duck.named(db, f"select path from {old_errors}") as old:
        new = f"select path from {errors}"
        differing = changed.ranges(db, f"((from {old} except all {new}) union ({new} except all from {old}))")
    # What could not be read may have outdated names of hard links.
    has_links = changes.has_links or (differing and before.sources[0].has_links)
    return Since([*changes.folders, *differing], links_of(db, before, old_errors) if has_links else None)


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
