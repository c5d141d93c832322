"""Recursive counts and sizes for every folder of a source."""

from fsarchive import schema, sql
from fsarchive.store import parquet
from fsarchive.store.catalog import Catalog, Source, Table
from fsarchive.store.parquet import Tables
from fsarchive.store.versioned import Versioned


def compute(tables: Tables, entries: str, errors: str) -> None:
    """Make the table `totals` from one source's entries and the paths of its open errors."""
    tables.connection.execute(sql.render("ingest/totals", entries=entries, errors=errors))


def update(tables: Tables, catalog: Catalog, source: Source, errors: str, time: int) -> Table:
    """The source's totals, brought in line with its entries."""
    compute(tables, tables.writer.store.read(source.entries.current, schema.ENTRIES), errors)
    tables.connection.execute(
        sql.render(
            "ingest/total_changes",
            old=tables.read(source.totals.current, parquet.TOTALS),
            columns=sql.listed([*schema.KEY, *schema.COUNTS]),
            time=sql.timestamp(time),
        )
    )
    totals = Versioned.totals(tables, catalog.folder(source))
    return totals.update(source.totals, put="new_totals", drop="old_totals", superseded="old_totals")
