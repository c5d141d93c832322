"""`ls`, `stat`, `du`, `history` and the run log."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fsarchive import schema, sql
from fsarchive.errors import UsageError, option
from fsarchive.output.result import Result
from fsarchive.query import inside, notes, zips
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.units import lines
from fsarchive.views import script
from fsarchive.views.directories import folder_totals
from fsarchive.views.filter import Filter
from fsarchive.views.run_log import went_over
from fsarchive.views.state import State
from fsarchive.views.sums import Sums

if TYPE_CHECKING:
    import pyarrow

_LISTED = ("permissions", "owner", "kind", "total_size", "total_files", "mtime", "name")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Listing(Result):
    _state: State
    _span: Span
    _plain: Result

    def arrow(self) -> "pyarrow.Table":
        from fsarchive.query import direct_listing

        return direct_listing.table(self._state, self._span, self._plain)


def ls(state: State, place: Place) -> Result:
    if place.container:
        return inside.listing(state, place, of_children=place.kind == "dir", shown=_LISTED)
    span = spans.children(place.path) if place.kind == "dir" else spans.only(place.path)
    return _listing(state, place, span, (*_LISTED, "closed") if state.user else _LISTED)


def stat(state: State, place: Place) -> Result:
    if place.container:
        return inside.listing(state, place, of_children=False, shown=())
    return _listing(state, place, spans.only(place.path), ())


def _listing(state: State, place: Place, span: Span, shown: tuple[str, ...]) -> Result:
    state = state.on(place.host)

    def explain(_: Result) -> str:
        return lines([*Coverage(state, place).notes_on_totals(), notes.unsized(state, place, Filter())])

    plain = Result.of(state, described(state, span), shown=shown, explain=explain)
    return _Listing(**vars(plain), _span=span, _plain=plain)


def described(state: State, span: Span) -> str:
    """The entries of one folder with their totals. Folders above a root have only totals."""
    rows = {"entries": state.entries(span), "directories": folder_totals(state, span)}
    return state.columns.without_withheld(
        sql.render("query/described", **rows, hidden=f"{script.INTERNAL}, {script.VERSION_ONLY}")
    )


def du(state: State, place: Place, depth: int, kept: Filter) -> Result:
    if depth < 0:
        raise UsageError(f"{option('depth')} cannot be negative ({depth})")
    uncounted, state = zips.note(state, place), zips.counting(state, place).on(place.host)
    columns = ["total_size", "total_allocated", "total_files", "total_dirs", "complete"]
    if state.user:
        columns.append("closed")
    rows = folder_totals(state, spans.subtree(place.path, depth))
    if place.kind != "dir":
        own = spans.only(place.path)
        rows = f"(from ({described(state, own)}) semi join {kept.kept(state.entries(own), state, own)} using (path, kind))"
    elif kept:
        sums = Sums(state.withheld_as_null("size", *kept.stored_columns), place.path, kept)
        rows = f"(from {sums.directories(rows, depth)} where has_kept)"
    query = f"select host, path, depth, dirs, files, {sql.listed(columns)} from {rows} order by total_size desc, host, path"
    shown = [*columns, "path"] if place.host or len(state.hosts) < 2 else [*columns, "host", "path"]

    def explain(_: Result) -> str:
        return lines([*notes.on_kept(Coverage(state, place), kept, state.tags), uncounted])

    return Result.of(state, state.columns.without_withheld(query), shown=shown, explain=explain)


def history(state: State, place: Place) -> Result:
    versions = state.on(place.host).versions(spans.only(place.path))
    query = sql.render("query/history", versions=versions, internal=script.INTERNAL, scans=state.scans())
    shown = ("scan", "valid_from", "valid_to", "ended", "kind", "size", "mtime", "owner", "permissions")
    flagged = state.fetch(f"select 1 from {versions} where content_flag in {schema.ROTTEN} limit 1")
    return Result.of(
        state, state.columns.without_withheld(query), shown=(*shown, "content_flag") if flagged else shown
    )


def scans(state: State, place: Place, host: str | None) -> Result:
    """Any host may be named: one whose every scan failed has no source."""
    related = f"coalesce(host = {sql.literal(host or place.host)}, true) and {went_over(place.path)}"
    query = f"select * exclude (inherited, volumes) from {state.run_log()} where not inherited and status not in ('pruned', 'absent') and {related} order by started_at"
    shown = ("id", "scanned_at", "status", "entries", "added", "changed", "removed", "errors", "host", "path")
    of_lists = ("root", "from_list") if any(source.listed_at for source in state.sources) else ()
    return Result.of(state, query, shown=(*shown, *of_lists))


def configuration(state: State, host: str | None) -> Result:
    return Result.of(
        state, f"from {script.conf(state)} where coalesce(host = {sql.literal(host)}, true) order by all"
    )
