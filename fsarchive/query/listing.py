"""`ls`, `stat`, `du`, `history` and the run log."""

from fsarchive import names, schema, sql
from fsarchive.errors import UsageError, option
from fsarchive.output.result import Result
from fsarchive.query.places import Place
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.units import counted
from fsarchive.views import script
from fsarchive.views.filter import Filter
from fsarchive.views.index.sums import Sums
from fsarchive.views.state import State

_LISTED = ("permissions", "owner", "kind", "total_size", "total_files", "mtime", "name")
INCOMPLETE = "Totals are incomplete: some paths could not be read. The view scan_errors lists them."


def why_incomplete(state: State) -> str:
    closed = "Totals leave out the folders that are closed to {}, and any that could not be read."
    return closed.format(names.printable(state.user.account.name)) if state.user else INCOMPLETE


def labels_left_out(state: State, place: Place, text: str = "") -> str:
    """A note that labelled sources were left out.

    It is given only to a process that could open them with other auths.
    """
    if count := sum(place.host in (None, s.host) and names.within(s.root, place.path) for s in state.hidden):
        text = text or "Totals leave out {}; " + f"{option('all_auths', True)} counts them."
        return text.format(counted(count, "labelled source"))
    return ""


def ls(state: State, place: Place) -> Result:
    span = spans.children(place.path) if place.kind == "dir" else spans.only(place.path)
    return _listing(state, place, span, _LISTED + ("closed",) * bool(state.user))


def stat(state: State, place: Place) -> Result:
    return _listing(state, place, spans.only(place.path), ())


def _listing(state: State, place: Place, span: Span, shown: tuple[str, ...]) -> Result:
    state = state.on(place.host)

    def explain(_: Result) -> str:
        folders = f"select 1 from {state.directories(span)} where not complete"
        itself = f" union all select 1 from {state.directories(spans.only(place.path))} where closed" * bool(
            state.user
        )
        return _notes(state, place, bool(state.fetch(f"{folders}{itself} limit 1")))

    return Result.of(state, described(state, span), shown=shown, explain=explain)


def described(state: State, span: Span) -> str:
    """The entries of one folder with their totals. Folders above a root have only totals."""
    rows = {"entries": state.entries(span), "directories": state.directories(span)}
    return state.columns.without_withheld(
        sql.render("query/described", **rows, hidden=f"{script.INTERNAL}, {script.VERSION_ONLY}")
    )


def du(state: State, place: Place, depth: int, kept: Filter) -> Result:
    if depth < 0:
        raise UsageError(f"{option('depth')} cannot be negative ({depth})")
    state, columns = (
        state.on(place.host),
        "total_size, total_allocated, total_files, total_dirs, complete" + ", closed" * bool(state.user),
    )
    rows = state.directories(spans.subtree(place.path, depth))
    if place.kind != "dir":
        rows = f"({described(state, spans.only(place.path))})"
    elif kept:
        sums = Sums(state.lenient("size", *kept.stored_columns), place.path, kept)
        # One level more tells what lies directly in the deepest folders.
        rows = sums.directories(state.directories(spans.subtree(place.path, depth + 1)), depth)
        rows = f"(from {rows} where has_kept)"
    query = (
        f"select host, path, depth, dirs, files, {columns} from {rows} order by total_size desc, host, path"
    )
    shown = [*columns.split(", "), *["host"] * (not place.host and len(state.hosts) > 1), "path"]
    return Result.of(
        state,
        state.columns.without_withheld(query),
        shown=shown,
        explain=lambda rows: _notes(state, place, bool(rows.where("not complete"))),
    )


def history(state: State, place: Place) -> Result:
    versions = state.on(place.host).versions(spans.only(place.path))
    query = sql.render("query/history", versions=versions, internal=script.INTERNAL, scans=state.scans())
    shown = ("scan", "valid_from", "valid_to", "ended", "kind", "size", "mtime", "owner", "permissions")
    flagged = state.fetch(f"select 1 from {versions} where content_flag in {schema.ROTTEN} limit 1")
    return Result.of(
        state, state.columns.without_withheld(query), shown=shown + ("content_flag",) * bool(flagged)
    )


def scans(state: State, place: Place, host: str | None) -> Result:
    """Any host may be named: one whose every scan failed has no source."""
    path = sql.literal(place.path)
    related = f"coalesce(host = {sql.literal(host or place.host)}, true) and coalesce(is_within(path, {path}) or is_within({path}, path), true)"
    query = f"select * exclude (inherited, volumes) from {state.scans()} where not inherited and status not in ('pruned', 'absent') and {related} order by started_at"
    shown = ("id", "scanned_at", "status", "entries", "added", "changed", "removed", "errors", "host", "path")
    return Result.of(state, query, shown=shown)


def configuration(state: State, host: str | None) -> Result:
    return Result.of(
        state, f"from {script.conf(state)} where coalesce(host = {sql.literal(host)}, true) order by all"
    )


def _notes(state: State, place: Place, is_incomplete: bool) -> str:
    return "\n".join(filter(None, (why_incomplete(state) * is_incomplete, labels_left_out(state, place))))
