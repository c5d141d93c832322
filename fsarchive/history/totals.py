"""Keeping a source's table of recursive counts and sizes in line with its entries."""

from collections.abc import Collection
from dataclasses import replace

from fsarchive import schema, sql
from fsarchive.history.counting import count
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
from fsarchive.views.unfiltered import unfiltered_source


def update(
    tables: Tables,
    catalog: Catalog,
    source: Source,
    errors: str,
    time: int,
    *,
    changed: Collection[str] | None = None,
    at: int | None = None,
    refreshing: Collection[str] = (),
) -> Source:
    """The source with its totals recomputed from its entries and open errors, now or `at` a time.

    `changed` has paths that contain every change since the stored totals. It is left out if those are
    unknown, or a hard link changed.
    """
    db, table = tables.connection, source.totals
    state = unfiltered_source(tables.writer.store, catalog, source).as_of(at)
    counted = count(db, state, errors, changed if table.current and source.has_newest else None, refreshing)
    totals = Versioned(tables, catalog.folder(source), "totals")
    if table.current:
        with duck.named(db, f"from {sql.rows(schema.TOTAL_HISTORY)}") as edits:
            for rows, stored in counted:
                with duck.named(db, rows) as new:
                    db.execute(f"insert into {edits} by name {_changes(tables, new, stored, time)}")
            table = totals.update(table, edits)
    else:
        parts: Files = ()
        for rows, _ in counted:
            ordered = keyed.in_order(parquet.dated(rows, time))
            parts = tables.write_ordered(totals.current_folder, registry.TOTALS, ordered) + parts
        table = replace(table, current=parts)
    return replace(source.with_tables(totals=table), has_newest=True)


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
    changed: list[str] | None,
) -> Source:
    """A scan's last task: the source with its totals up to date."""
    if changed is None and not source.has_links:
        links = linked(unfiltered_source(tables.writer.store, catalog, source), spans.EVERYTHING)
        source = replace(source, has_links=bool(tables.count(f"(from {links} where nlink > 1 limit 1)")))
    return update(
        tables, catalog, source, errors.rows(), time, changed=changed, refreshing={scope} - {source.root}
    )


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
