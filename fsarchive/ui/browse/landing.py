"""Where an address leads whose path is not a folder's."""

from dataclasses import replace

from fsarchive import names
from fsarchive.errors import NotFoundError
from fsarchive.ui.browse import details, lists
from fsarchive.ui.browse.lists import Row
from fsarchive.ui.browse.view import View


def landing(view: View) -> Row:
    """A file, even a deleted one, is selected in the nearest folder above it. Any other path stays as it is."""
    if _opens(view) or not _is_file(view):
        return {}
    above = (view.place._replace(path=path) for path in reversed(names.ancestors(view.place.path)))
    folder = next((place for place in above if _opens(replace(view, place=place))), "")
    return {"path": str(folder), "selection": str(view.place)}


def _opens(view: View) -> bool:
    try:
        return bool(view.opened if view.container else lists.totals(view.unfiltered))
    except NotFoundError:
        return False


def _is_file(view: View) -> bool:
    try:
        return bool(details.attributes(view)["kind"] != "dir")
    except NotFoundError:
        return False
