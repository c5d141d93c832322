"""Recursive counts and sizes for every folder of a source."""

from dataclasses import replace

from fsarchive import schema, sql
from fsarchive.store import parquet
from fsarchive.store.catalog import Catalog, Source, Table
from fsarchive.store.groups import blanked
from fsarchive.store.parquet import Tables
from fsarchive.store.state import State
from fsarchive.store.versioned import Versioned


def update(
    tables: Tables, catalog: Catalog, source: Source, errors: str, time: int, entries: str | None = None
) -> Table:
    """The source's totals, brought in line with its entries and the paths of its open errors."""
    entries = entries or tables.writer.store.read(source.entries.current, schema.ENTRIES)
    tables.connection.execute(sql.render("ingest/totals", entries=entries, errors=errors))
    tables.connection.execute(
        sql.render(
            "ingest/total_changes",
            new=blanked("totals", schema.TOTALS, tables.writer.groups),
            old=tables.read(source.totals.current, parquet.TOTALS),
            columns=sql.listed([*schema.KEY, *schema.COUNTS]),
            time=sql.timestamp(time),
        )
    )
    totals = Versioned.totals(tables, catalog.folder(source))
    return totals.update(source.totals, put="new_totals", drop="old_totals", superseded="old_totals")


def through(tables: Tables, catalog: Catalog, source: Source, times: list[int]) -> Table:
    """The source's totals, carried on through the times of its later scans by computing each anew."""
    state = State(tables.writer.store, (catalog.with_sources(source),)).narrowed(source.__eq__)
    for time in times:
        then = state.as_of(time)
        # In a past version, `last_seen` does not mean that a scan missed it.
        entries = (
            None if time == times[-1] else f"(select * replace (null as last_seen) from {then.entries()})"
        )
        source = replace(source, totals=update(tables, catalog, source, then.open_errors(), time, entries))
    return source.totals
