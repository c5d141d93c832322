"""Tables that an archive declares itself. A row says something of a content, and goes wherever that content goes."""

from dataclasses import replace

from fsarchive import sql
from fsarchive.repository.catalog import Catalog, DeclaredTable
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.registry import DECLARED
from fsarchive.tables.parquet import Tables
from fsarchive.views.unfiltered import unfiltered


def added(tables: Tables, catalog: Catalog, name: str, version: str, rows: str) -> Catalog:
    """With rows for contents that have none yet. Those of another version are dropped.

    Each row has a `content` and a `value`, whose type is the same throughout a version.
    """
    table = catalog.tables.get(name)
    files = table.files if table and table.version == version else ()
    new = f"(from {rows} anti join {tables.read(files, DECLARED)} using (content))"
    files = tables.append(_folder(catalog), DECLARED, files, new)
    return replace(catalog, tables=catalog.tables | {name: DeclaredTable(version, files)})


def brought_along(tables: Tables, origin: FileStore, old: Catalog, new: Catalog) -> Catalog:
    """The new catalog with the old one's rows for its contents. If their versions of a table differ, it keeps its own."""
    for name, table in old.tables.items():
        if new.tables.get(name, table).version == table.version:
            rows = _needed(tables, new, origin.read(table.files, DECLARED.columns))
            new = added(tables, new, name, table.version, rows) if tables.count(rows) else new
    return new


def without_unneeded(tables: Tables, catalog: Catalog) -> Catalog:
    kept = {}
    for name, table in catalog.tables.items():
        rows = _needed(tables, catalog, tables.read(table.files, DECLARED))
        if tables.count(rows) < sum(file.rows for file in table.files):
            table = replace(table, files=tables.write(_folder(catalog), DECLARED, rows))
        if table.files:
            kept[name] = table
    return replace(catalog, tables=kept)


def keys_of(versions: str) -> str:
    """For each version of a file, the one or two values of `content` that stand for it."""
    return f"({sql.render('contents/keys', versions=versions)})"


def _needed(tables: Tables, catalog: Catalog, rows: str) -> str:
    versions = unfiltered(tables.writer.store, (catalog,)).versions()
    return f"(from {rows} semi join {keys_of(versions)} using (content))"


def _folder(catalog: Catalog) -> str:
    return f"{catalog.id}/data/tables"
