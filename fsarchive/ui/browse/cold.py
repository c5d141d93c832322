"""The list of folders that nobody uses, as `report cold` finds them."""

from fsarchive.reports.cold import cold_by
from fsarchive.ui.browse.lists import PagedList, order_of, totals
from fsarchive.ui.browse.view import View

_FOLDERS = 500


def folders(view: View) -> PagedList:
    """With filters, only folders in which they keep every file."""
    totals(view.unfiltered)  # which fails if the folder is not there
    report = cold_by(view.scope, view.measure, view.older_than, _FOLDERS, "go into a folder for more")
    query = (
        "select host, path, name_of(path) as name, 'dir' as kind, size as total_size, allocated as total_allocated, "
        f"files as total_files, last_used, owner from ({report.query})"
    )
    order = order_of(view, "-size", {"mtime": "last_used", "dirs": None})
    shown = (view.size_column, "total_files", "last_used", "owner", "host", "path")

    def note() -> str:
        whole = "Only folders in which the filters keep every file are listed." if view.filters else ""
        return "\n".join(filter(None, (whole, *report.notes(), *view.scope.notes())))

    return PagedList(view.state, (query,), order, shown, note)
