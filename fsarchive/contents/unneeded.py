"""Dropping the stored bytes that no version needs. A cold pack can be deleted, but not written again without them."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from fsarchive.contents import declared, repack
from fsarchive.contents.packs import pack_name
from fsarchive.errors import ColdObject, ColdStorageError
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog
from fsarchive.tables.parquet import Tables
from fsarchive.views.run_log import storing_sources
from fsarchive.views.unfiltered import unfiltered


def _refuse(cold: Iterable[ColdObject]) -> None:
    raise ColdStorageError(cold)


def without_unneeded(
    tables: Tables, catalog: Catalog, on_cold: Callable[[Iterable[ColdObject]], None] = _refuse
) -> Catalog:
    """`on_cold` gets the cold packs of which only a part is needed. If it returns, they stay whole."""
    store, catalog = tables.writer.store, declared.without_unneeded(tables, catalog)
    if not catalog.contents:
        return catalog
    contents = store.contents(catalog)
    needed = f"select digest from {storing_sources(unfiltered(store, (catalog,))).versions()}"
    kept = f"{tables.read(contents.pieces, registry.PIECES)} where digest in ({needed})"
    used = dict(
        tables.connection.execute(f"select pack, count(distinct slot) from {kept} group by pack").fetchall()
    )
    outdated = [pack for pack in contents.packs if used.get(pack_name(pack)) != pack.rows]
    cold = store.cold([pack for pack in outdated if pack_name(pack) in used])
    if cold:
        on_cold(cold.values())
    else:
        catalog = replace(catalog, unfinished=())
    rewrite = set(outdated) - cold.keys()
    return repack.with_contents(
        tables, catalog, repack.retained(tables, catalog.id, contents, needed, rewrite, exact=False)
    )
