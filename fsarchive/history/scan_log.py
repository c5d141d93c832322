"""The run log. A scan is entered as running when it begins, so that even a killed one leaves its row."""

from dataclasses import replace

from fsarchive import names, schema, sql
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Json, Source
from fsarchive.repository.owners import Owners
from fsarchive.storage.files import Files
from fsarchive.tables.parquet import Tables
from fsarchive.views.open_errors import open_errors
from fsarchive.views.unfiltered import unfiltered_source


def read(tables: Tables, catalog: Catalog) -> tuple[str, str]:
    """The rows of its scans, and of their errors."""
    return tables.read(catalog.scans, registry.SCANS), tables.read(catalog.errors, registry.ERRORS)


def extended(tables: Tables, catalog: Catalog, *, scans: str = "", errors: str = "") -> Catalog:
    def log(name: str, layout: registry.Layout, files: Files, rows: str) -> Files:
        return tables.append(f"{catalog.id}/catalog/{name}", layout, files, rows) if rows else files

    return replace(
        catalog,
        scans=log("scans", registry.SCANS, catalog.scans, scans),
        errors=log("errors", registry.ERRORS, catalog.errors, errors),
    )


def rewritten(tables: Tables, catalog: Catalog, *, scans: str = "", errors: str = "") -> Catalog:
    """With these rows in place of the present ones."""
    emptied = replace(catalog, scans=() if scans else catalog.scans, errors=() if errors else catalog.errors)
    return extended(tables, emptied, scans=scans, errors=errors)


def begun(tables: Tables, catalog: Catalog, row: Json) -> Catalog:
    """Log the start of a scan. Also mark as ended the rows of runs that died."""
    alive = {lease: run for lease, run in catalog.running.items() if tables.writer.store.is_alive(lease)}
    dead = [run | {"status": "interrupted"} for lease, run in catalog.running.items() if lease not in alive]
    return replace(logged(tables, catalog, dead), running=alive | {tables.writer.lease: row})


def ended(tables: Tables, catalog: Catalog, row: Json) -> Catalog:
    running = {lease: run for lease, run in catalog.running.items() if lease != tables.writer.lease}
    return replace(logged(tables, catalog, [row]), running=running)


def logged(tables: Tables, catalog: Catalog, rows: list[Json]) -> Catalog:
    return extended(tables, catalog, scans=sql.rows(schema.SCANS, rows)) if rows else catalog


def with_doubt(
    tables: Tables,
    catalog: Catalog,
    source: Source,
    time: int,
    scan: str | None,
    path: str,
    kind: str,
    why: str,
) -> Catalog:
    row: Json = {
        "source": source.id,
        "scanned_at": time,
        "scan": scan,
        "path": path,
        "kind": kind,
        "message": why,
    }
    return extended(tables, catalog, errors=sql.rows(schema.ERRORS, [row]))


def with_cleared(errors: str, paths: str, scan: Json) -> str:
    """A scan from a list covers no folder in the log. So beside its errors, it notes which earlier ones it has ended."""
    ids = f"{sql.literal(scan['source'])} as source, {sql.literal(scan['id'])} as scan"
    cleared = f"select {ids}, {sql.timestamp(scan['scanned_at'])} as scanned_at, path, 'cleared' as kind from {paths}"
    return f"(from {errors} union all by name {cleared})"


def with_forgotten(tables: Tables, catalogs: list[Catalog], host: str, path: str) -> list[Catalog]:
    """The catalogs, with the folder that held a forgotten path marked as doubtful until it is scanned again."""
    folder = names.split(path)[0]
    owner = Owners(catalogs).of(host, folder) if folder else None
    if not owner:
        return catalogs
    home, source = owner
    noted = open_errors(unfiltered_source(tables.writer.store, home, source), with_doubts=True)
    if tables.count(f"{noted} where kind = 'forgotten' and path = {sql.literal(folder)}"):
        return catalogs
    doubt = (source.scanned_at, None, folder, "forgotten", "something in it was forgotten")
    return [with_doubt(tables, c, source, *doubt) if c is home else c for c in catalogs]


def scrubbed(tables: Tables, catalog: Catalog, host: str, path: str) -> Catalog:
    """The logs and the configuration, with every mention of a path removed."""
    kept = sql.literal([source.id for source in catalog.sources if source.host != host])
    there = f"is_within(path, {sql.literal(path)})"
    here = f"host = {sql.literal(host)} and coalesce({there}, is_within(root, {sql.literal(path)}))"
    scans, errors = read(tables, catalog)
    scans = f"({sql.render('history/scrubbed_scans', scans=scans, here=here, path=sql.literal(path))})"
    errors = f"(from {errors} where list_contains({kept}, source) or not {there})"

    def names_it(row: dict[str, str], column: str) -> bool:
        return row["host"] == host and names.within(row[column] or row["root"], path)

    return replace(
        rewritten(tables, catalog, scans=scans, errors=errors),
        conf=tuple(row for row in catalog.conf if not (row["key"] == "path" and names_it(row, "value"))),
        running={lease: row for lease, row in catalog.running.items() if not names_it(row, "path")},
    )
