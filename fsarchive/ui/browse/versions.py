"""The versions of one path. Each is named by the microsecond at which it was first recorded."""

from dataclasses import replace
from datetime import datetime, timedelta

from fsarchive import sql, times
from fsarchive.errors import NotFoundError
from fsarchive.query import listing, moments, patch
from fsarchive.tables import spans
from fsarchive.ui.browse.lists import PAGE_ROWS, Row, records, with_nulls_for_secured
from fsarchive.ui.browse.view import View
from fsarchive.views import members


def listed(view: View) -> Row:
    """At every time, newest first. Each has the `at` with which the other requests tell about it.

    `has_moved_here` says that the first of them has a predecessor at another path.
    """
    history = with_nulls_for_secured(view.state, listing.history(view.everywhere.as_of(None), view.place))
    columns = "scan, valid_from, valid_to, ended, kind, size"
    query = f"select {columns}, count(*) over () as count from ({history}) order by valid_from desc"
    rows = list(map(_named, records(view.state, f"{query} limit {PAGE_ROWS}")))
    return {"rows": rows, "has_moved_here": patch.has_moved_here(view.everywhere, view.place)}


def current(view: View, kind: str) -> str | None:
    """The name of the version that holds at the view's time. It comes from the history, as a user's may have gaps."""
    query = f"select max(valid_from) from ({_so_far(view)}) where kind = {sql.literal(kind)}"
    [(began,)] = view.state.fetch(query)
    return _name_of(began) if began else None


def chosen(view: View) -> Row:
    """The view's `version`, which may be of any time."""
    began = f"epoch_us(valid_from)::varchar = {sql.literal(view.version)}"
    query = f"from ({_so_far(at_time(view, ''))}) where {began} order by kind = 'dir'"
    for row in records(view.state, query):
        return _named(row)
    raise NotFoundError(f"{view.place} has no such version; it may have been pruned or forgotten")


def pinned(view: View) -> View:
    """At a time when its `version` held, whatever was scanned since that was named."""
    return at_time(view, chosen(view)["at"]) if view.version else view


def how_it_went(view: View, kind: str | None = None) -> Row | None:
    """For a path that is not there, or not as that kind of entry. None if it never was."""
    last = sql.render("ui/browse/last_versions", versions=_so_far(view))
    of_kind = f"coalesce(kind = {sql.literal(kind)}, true)"
    query = f"from ({last}) where {of_kind} order by valid_to desc nulls first limit 1"
    for row in map(_named, records(view.state, query)):
        if row["ended"] in ("removed", "excluded"):
            return {
                "ended": row["ended"],
                "since": row["valid_to"],
                "at": row["at"],
                "version": row["version"],
            }
    return None


def at_time(view: View, at: str) -> View:
    return replace(view, everywhere=moments.travel(view.everywhere.as_of(None), at or None))


def _name_of(valid_from: datetime) -> str:
    return str(times.from_datetime(valid_from))


def _so_far(view: View) -> str:
    state, span, columns = view.state, spans.only(view.place.path), "host, path, kind, valid_from, valid_to"
    rows = f"select {columns}, ended from {state.versions(span)}"
    if not members.exist(state):
        return rows
    # If its container was looked into, and lacks it, then it was removed from that.
    ended = "'removed'" if view.container else "ended"
    inner = members.entries(state, span, ever=True, replaced=True)
    return f"{rows} union all select {columns}, {ended} from {inner}"


def _named(row: Row) -> Row:
    return row | {"version": _name_of(row["valid_from"]), "at": _last_moment(row["valid_to"])}


def _last_moment(valid_to: datetime | None) -> str:
    """When a version still held. Its first moment would not do: that scan may have been pruned."""
    return (valid_to - timedelta(microseconds=1)).isoformat(" ", "microseconds") if valid_to else ""
