"""A line that says what a list is of, for where it stands without the browser around it."""

from fsarchive import times
from fsarchive.ui.browse.lists import Row
from fsarchive.ui.browse.view import View

_SUBJECTS = {
    "tree": "{place}",
    "counts": "Files by {colour} in {place}",
    "search": "Matches of '{search}' in {place}",
    "deleted": "Deleted matches of '{search}' in {place}",
    "changes": "Changes in {place}",
    "cold": "Cold folders ({older_than}) in {place}",
    "duplicates": "Duplicates in {place}",
}


def caption(request: str, view: View, scans: list[Row]) -> str:
    """`scans` are those of the place, newest first."""
    place = str(view.place) if view.place.host else "all hosts"
    subject = _SUBJECTS[request].format(
        place=place, search=view.search, colour=view.colour, older_than=view.older_than
    )
    parts = [subject if view.place.host else subject[0].upper() + subject[1:]]
    if view.filters and request != "duplicates":
        parts.append(f"only {view.scope.filter}")
    parts.append(_when(view.state.at, scans))
    if view.since is not None and request in ("tree", "changes"):
        parts.append(f"compared with {times.format_time(view.since)}")
    return ", ".join(parts)


def _when(at: int | None, scans: list[Row]) -> str:
    for scan in scans:
        if at is None or times.from_datetime(scan["scanned_at"]) <= at:
            return f"as of {times.format_time(scan['scanned_at'])} (scan {scan['id']})"
    return "not scanned" if at is None else f"as of {times.format_time(at)}"
