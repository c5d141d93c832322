"""The parts of an export that must be rebuilt for a user's view, because the stored ones would reveal hidden
paths.
"""

from fsarchive import sql
from fsarchive.history import totals
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.views.state import State


def entries(tables: Tables, view: State, folder: str, part: Source) -> Table:
    rows = view.withheld_as_null().stored(spans.subtree(part.root), ever=True)
    return Table(
        tables.write(f"{folder}/current", registry.ENTRIES, f"(from {rows} where valid_to is null)"),
        tables.write(
            f"{folder}/history", registry.ENTRY_HISTORY, f"(from {rows} where valid_to is not null)"
        ),
    )


def errors_for_closed(view: State, part: Source) -> str:
    """Give each scan an error for each folder that it covered and that the user could not fully see."""
    assert view.user
    return sql.render(
        "transfer/closed_folders",
        source=sql.literal(part.id),
        scans=f"(from {view.scans()} where source = {sql.literal(view.sources[0].id)} and status in {sql.RETAINED})",
        root=sql.literal(part.root),
        closed=view.user.logs.closed_as_errors(view, ever=True),
    )


def with_totals(tables: Tables, catalog: Catalog) -> Catalog:
    for source in catalog.sources:
        if not source.totals.current:
            catalog = catalog.with_sources(totals.rebuilt(tables, catalog, source))
    return catalog
