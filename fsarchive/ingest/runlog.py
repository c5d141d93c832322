"""The run log. A scan is entered as running when it begins, so that even a killed one leaves its row."""

from dataclasses import replace

from fsarchive import schema, sql
from fsarchive.store import parquet
from fsarchive.store.catalog import Catalog, Json
from fsarchive.store.parquet import Tables


def begun(tables: Tables, catalog: Catalog, row: Json) -> Catalog:
    """Also closes the rows of runs that died."""
    alive = {lease: run for lease, run in catalog.running.items() if tables.writer.store.is_alive(lease)}
    dead = [run | {"status": "interrupted"} for lease, run in catalog.running.items() if lease not in alive]
    return replace(logged(tables, catalog, dead), running=alive | {tables.writer.lease: row})


def ended(tables: Tables, catalog: Catalog, row: Json) -> Catalog:
    running = {lease: run for lease, run in catalog.running.items() if lease != tables.writer.lease}
    return replace(logged(tables, catalog, [row]), running=running)


def logged(tables: Tables, catalog: Catalog, rows: list[Json]) -> Catalog:
    if not rows:
        return catalog
    scans = tables.append(
        f"{catalog.id}/catalog/scans", parquet.SCANS, catalog.scans, sql.rows(schema.SCANS, rows)
    )
    return replace(catalog, scans=scans)


def with_errors(tables: Tables, catalog: Catalog, errors: str) -> Catalog:
    return replace(
        catalog, errors=tables.append(f"{catalog.id}/catalog/errors", parquet.ERRORS, catalog.errors, errors)
    )
