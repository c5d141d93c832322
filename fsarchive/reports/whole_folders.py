"""For the reports that name folders to delete. Such a folder must be known in full, and be all that was asked about."""

from fsarchive import names, sql
from fsarchive.reports.report import Scope
from fsarchive.tables import spans
from fsarchive.views.directories import folder_totals

PLACES = {"host": "VARCHAR", "path": "VARCHAR"}


def folders(scope: Scope, levels: int | None = None) -> str:
    """The place's `folder_totals`, with `last_used` even where the stored totals lack it."""
    state, place = scope.whole, scope.place
    rows = folder_totals(state, spans.subtree(place.path, levels))
    if all(source.has_newest for source in state.sources) and not {"mtime", "atime"} & state.columns.secured:
        return rows
    return f"({sql.render('reports/last_used', folders=rows, entries=state.stored(place.span))})"


def wholly_kept(scope: Scope, rows: str) -> str:
    """Those of some `folders` of which the filter leaves no file out."""
    if not scope.filter:
        return rows
    return f"(from {rows} semi join {scope.sums.directories(rows)} using (host, path, total_files))"


def unseen(scope: Scope) -> str:
    """The gaps, the labelled folders, those in which something was forgotten, and the archive itself."""
    state, coverage = scope.everywhere, scope.coverage
    paths = [(source.host, source.root) for source in coverage.hidden]
    if not state.store.is_remote:
        paths += ((host, names.typed(state.store.path)) for host in state.hosts)
    known = sql.rows(PLACES, ({"host": host, "path": path} for host, path in paths))
    gaps = (f"select host, path from {rows}" for rows in (coverage.unread(), coverage.forgotten(), known))
    return sql.union(gaps, PLACES)
