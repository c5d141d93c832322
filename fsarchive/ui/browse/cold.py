"""The list of folders that nobody uses, as `report cold` finds them."""

from fsarchive import sql
from fsarchive.reports.cold import cold_among
from fsarchive.reports.report import Scope
from fsarchive.ui.browse import filtered
from fsarchive.ui.browse.lists import PagedList, order_of, totals
from fsarchive.ui.browse.view import View
from fsarchive.views.selection import Selection

_FOLDERS = 500


def folders(view: View) -> PagedList:
    """With filters, only folders in which they keep every file."""
    totals(view.unfiltered)  # which fails if the folder is not there
    scope, among = Scope(view.everywhere, view.place, Selection.of()), None
    if view.filters:
        files = f"(select host, parent, 1 as weight from {view.state.entries(view.place.span)} where {filtered.condition(view)})"
        kept = sql.render("ui/browse/weighed_folders", leaves=files, top=sql.literal(view.place.path))
        among = f"(select host, path, weight as total_files from ({kept}))"
    report = cold_among(scope, view.older_than, _FOLDERS, among, "go into a folder for more")
    query = (
        "select host, path, name_of(path) as name, 'dir' as kind, size as total_size, files as total_files, "
        f"last_used, owner from ({report.query})"
    )
    order = order_of(view, "-size", {"size": "total_size", "mtime": "last_used", "dirs": None})
    shown = ("total_size", "total_files", "last_used", "owner", "host", "path")

    def note() -> str:
        whole = "Only folders in which the filters keep every file are listed." * bool(view.filters)
        return "\n".join(filter(None, (whole, *report.notes(), *scope.notes())))

    return PagedList(view.state, (query,), order, shown, note)
