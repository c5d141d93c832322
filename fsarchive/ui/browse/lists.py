"""The lists that a browser pages through. Each is also a whole Result, for Python and for downloads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fsarchive import names, schema, sql
from fsarchive.copies import duplicates
from fsarchive.output.result import Result
from fsarchive.query import diff, find, overview, zips
from fsarchive.query.coverage import Coverage
from fsarchive.query.inside import container_notes
from fsarchive.query.patterns import Patterns
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.times import LATEST
from fsarchive.ui.browse.view import View
from fsarchive.units import first_few, lines
from fsarchive.views import members
from fsarchive.views.directories import folder_totals
from fsarchive.views.filter import Filter
from fsarchive.views.run_log import first_scan_times
from fsarchive.views.state import State
from fsarchive.views.sums import Sums
from fsarchive.views.terms import OWNER

PAGE_ROWS = 100
_HUGE = 200_000
Row = dict[str, Any]
_COUNTS = ("dirs", "files", "total_dirs", "total_files", "total_size", "total_allocated")


@dataclass(frozen=True)
class PagedList:
    state: State
    parts: tuple[str, ...]  # selects with the same columns
    order: str
    shown: tuple[str, ...]
    note: Callable[[], str] = str
    folder: Row | None = None  # the totals of what is listed
    count: Callable[[], int] | None = None  # a quicker way than counting the rows
    largest_first: str | None = None  # in a huge list, the column by which the order begins

    def result(self) -> Result:
        query = f"from {sql.union(self.parts, {})} order by {self.order}"
        result = Result.of(self.state, query, shown=self.shown, explain=lambda _: self.note())
        return replace(result, _count=self.count or self._count_rows)

    def page(self, offset: int) -> Row:
        """Some rows. The first page also tells about the whole list."""
        # Cutting each part short first lets DuckDB skip most of a huge folder.
        end = offset + PAGE_ROWS
        reach = self._reach(end)
        heads = (f"(from ({part}) where {reach} order by {self.order} limit {end})" for part in self.parts)
        rows = records(
            self.state, f"from {sql.union(heads, {})} order by {self.order} limit {PAGE_ROWS} offset {offset}"
        )
        if offset:
            return {"rows": rows}
        count = len(rows) if len(rows) < PAGE_ROWS else (self.count or self._count_rows)()
        return {"rows": rows, "count": count, "folder": self.folder, "note": self.note()}

    def _reach(self, rows: int) -> str:
        """A condition that the first rows meet. It takes one column to find, and spares reading most names."""
        if not (column := self.largest_first):
            return "true"
        largest = f"select {column} from ({self.parts[0]}) order by 1 desc nulls last limit {rows}"
        [(least, count)] = self.state.fetch(f"select min({column}), count({column}) from ({largest})")
        return f"{column} >= {least:d}" if count == rows else "true"

    def _count_rows(self) -> int:
        return int(self.state.fetch(f"select count(*) from {sql.union(self.parts, {})}")[0][0])


def records(state: State, query: str) -> list[Row]:
    return [row for (row,) in state.fetch(f"select _row from ({query}) _row")]


def with_nulls_for_secured(state: State, result: Result) -> str:
    """The query of a result that leaves such columns out."""
    absent = {name: kind for name, kind in schema.ENTRIES.items() if name in state.columns.withheld}
    return f"from ({result.query}) union all by name from {sql.rows(absent)}" if absent else result.query


def children(view: View) -> PagedList:
    """A folder's entries, or the hosts. When comparing, those whose totals changed."""
    parts: tuple[str, ...] = entries(
        view, spans.children(view.place.path) if view.place.host else spans.only("/")
    )
    folder = totals(view)
    remarks = (
        late_sources(view),
        *Coverage(view.state, view.place).notes_on_totals(folder["complete"]),
        "" if view.everywhere.sources else overview.why_empty(view.state),
        zips.note(view.everywhere, view.place),
    )
    note = "\n".join(filter(None, remarks))
    shown = ("kind", view.size_column, "total_files", "mtime", "owner", "name" if view.place.host else "host")
    if view.since is not None:
        order = order_of(view, "", {"change": "size_delta", "files": "files_delta", "": "-abs(size_delta)"})
        return PagedList(view.state, parts, order, ("trend", "size_delta", *shown), lambda: note, folder)
    parts += _zip_hosts(view)
    is_counted = view.place.host and not view.filters
    count = (lambda: (folder["dirs"] or 0) + (folder["files"] or 0)) if is_counted else None
    is_huge = view.place.host and (folder["files"] or 0) > _HUGE and view.sort in ("", "-size")
    largest_first = view.size_column if is_huge else None
    return PagedList(
        view.state, parts, order_of(view, "-size"), shown, lambda: note, folder, count, largest_first
    )


def _zip_hosts(view: View) -> tuple[str, ...]:
    """At the top level they have no totals, but can be opened."""
    state = view.everywhere.on(*set(view.everywhere.hosts) - set(view.state.hosts))
    if view.place.host or view.filters or view.since is not None or not state.sources:
        return ()
    nulls = ", ".join(f"null::bigint as {name}" for name in _COUNTS if name.startswith("total_"))
    return (f"select * replace ({nulls}) from ({_folders(state, spans.only('/'))})",)


def totals(view: View) -> Row:
    """The folder's own totals, and when comparing its change."""
    span = spans.only(view.place.path)
    now = records(view.state, f"from {view.directories(span)}")
    before = (
        []
        if view.since is None
        else records(view.state, f"from {folder_totals(view.state.as_of(view.since), span)}")
    )
    if view.place.host and not now and not before:
        raise view.missing()
    folder = _summed(now) | {"complete": all(row["complete"] for row in (*now, *before))}
    if view.since is not None:
        folder["size_delta"] = (folder[view.size_column] or 0) - (_summed(before)[view.size_column] or 0)
    return folder


def hits(view: View) -> PagedList:
    state, pattern = _search(view)
    inside = bool(view.container) or (view.inside and members.exist(state))
    place = view.opened if view.container else view.place
    found = find.find(state, pattern, place, view.scope.filter, inside=inside)
    folders = folder_totals(state, view.place.span)
    rows = with_nulls_for_secured(state, found)
    if view.filters:
        rows = f"from ({rows}) where kind <> 'dir'"
    query = sql.render(
        "ui/browse/hits",
        found=rows,
        directories=folders,
        matches=pattern.condition(),
        is_real="container is null" if inside else "true",
        also=", container, format, problem" if inside else "",
    )
    shown = ("kind", view.size_column, "mtime", "owner", "host", "path")

    def note() -> str:
        said = container_notes(state, place, view.scope.filter) if inside else []
        hint = find.hint_on_start(pattern)
        return lines([hint if hint and not found else "", *said])

    count = None if view.filters else found.__len__
    return PagedList(state, (query,), order_of(view, "-size"), shown, note, count=count)


def deleted(view: View) -> PagedList:
    """The last version of each match that is gone, or gave way to another kind of entry. The most recent first."""
    state, pattern = _search(view)
    inside = view.inside and members.exist(state)
    found = find.find(state, pattern, view.place, Filter(), all_versions=True, inside=inside)
    last = sql.render(
        "ui/browse/deleted",
        last_versions=sql.render("ui/browse/last_versions", versions=with_nulls_for_secured(state, found)),
        at=sql.timestamp(state.at or LATEST),
        is_left_out=_is_left_out(state, view.place.span) if inside else "false",
    )
    kept = view.kept_files(f"({last})", view.place.span, ever=True, inside=inside)
    query = f"select host, path, parent, name, kind, total_size, total_allocated, mtime, {OWNER.of_entry} as owner, valid_to, version from {kept}"
    order = order_of(view, "-gone", {"gone": "valid_to", "files": None, "dirs": None})
    shown = ("kind", view.size_column, "valid_to", "owner", "host", "path")
    note = "What was moved or renamed is listed too, under its old path."
    return PagedList(state, (query,), order, shown, lambda: note)


def _is_left_out(state: State, span: Span) -> str:
    """For a member's last version: whether its container is still there, and is known not to hold it."""
    known = f"select (host, path) from {members.containers(state, span)} where is_computed"
    return f"(host, container) in ({known})"


def _search(view: View) -> tuple[State, Patterns]:
    """A bare word matches any part of a name, in any case; with a wildcard it is a pattern, as in `find`."""
    state = view.everywhere.on(view.place.host).narrowed(lambda _: bool(view.search))
    return state, Patterns((view.search or "*",), view.place.path, contains=not set(view.search) & set("*?"))


def changes(view: View) -> PagedList:
    """Path by path, as `diff` tells them."""
    found = diff.diff(view.everywhere, view.place, view.since, view.state.at)
    query, delta = found.query, "size_delta"
    if view.measure == "allocated" and view.since is not None:
        query, delta = _with_allocated_delta(view, view.since, query), "allocated_delta"
    columns = {"name": "name_of(path)", "size": "size", "change": delta, "": f"-abs({delta})"}
    absent = {key: None for key in ("size", "mtime", "owner") if key in view.state.columns.withheld}
    order = order_of(view, "", columns | {"files": None, "dirs": None} | absent)
    shown = tuple(delta if column == "size_delta" else column for column in found.shown)
    return PagedList(view.state, (query,), order, shown, lambda: found.note)


def _with_allocated_delta(view: View, since: int, changes: str) -> str:
    """As in `diff`, the changes of a source that was first scanned in the period count from that scan."""
    state, span = view.state, view.place.span
    late = {source: first for source, first in first_scan_times(state).items() if first > since}
    firsts: list[Row] = [{"source": source, "first_scan": first} for source, first in late.items()]
    return sql.render(
        "ui/browse/allocated_changes",
        changes=changes,
        now=_on_disk(view, state, span),
        before=_on_disk(view, state.as_of(since), span),
        late=state.narrowed(lambda source: source.id in late).versions(span),
        firsts=sql.rows({"source": "VARCHAR", "first_scan": "BIGINT"}, firsts),
    )


def twins(view: View) -> PagedList:
    """As `duplicates` tells them: group by group, then the files for which that is unknown."""
    found = duplicates.duplicates(
        view.everywhere, view.place, [], 1, folders=False, remember=bool(view.offset)
    )
    order = '"group" nulls last, not keep, size desc, host, path'
    sources = view.everywhere.sources
    is_all = all(view.place.host in (None, s.host) and names.within(s.root, view.place.path) for s in sources)
    scope = (
        f"Only files in {names.printable(str(view.place))} were compared; they may have copies elsewhere.\n"
    )
    return PagedList(
        view.state,
        (found.query,),
        order,
        tuple(found.shown),
        lambda: found.note if is_all else (scope + found.note).strip(),
    )


def entries(view: View, span: Span) -> tuple[str, str]:
    """Selects of the files and of the folders in a span, each with its totals."""
    state = view.state
    if view.filters:
        # What could not be read may hold such files too, and an empty folder may be kept itself.
        empty = f"select (host, path) from {folder_totals(state, span)} where total_files = 0"
        listed = f"total_files > 0 or not complete or (has_kept and (host, path) in ({empty}))"
        folders = _folders(state, span, f"(from {view.directories(span)} where {listed})", "left")
        return _files(view.kept_files(state.entries(span), span)), folders
    if view.since is None:
        return _files(state.entries(span)), _folders(state, span)
    before = state.as_of(view.since)
    # A version that holds at both times cannot differ, so only the others are joined.
    begun = f"(from {_on_disk(view, state, span)} where valid_from > {sql.timestamp(view.since)})"
    ended = f"(from {_on_disk(view, before, span)} where valid_to <= {sql.timestamp(state.at or LATEST)})"

    def compared(new: str, old: str) -> str:
        return sql.render("ui/browse/compared", new=new, old=old, size=view.size_column)

    return compared(_files(begun), _files(ended)), compared(_folders(state, span), _folders(before, span))


def late_sources(view: View) -> str:
    """What was first scanned during a comparison looks like growth, and is not."""
    if view.since is None:
        return ""
    state = view.state.narrowed(lambda source: view.place.span.reaches(source.root))
    late = {source for source, first in first_scan_times(state).items() if first > view.since}
    roots = [names.printable(f"{s.host}:{s.root}") for s in state.sources if s.id in late]
    listed = first_few(roots, 3)
    return f"First scanned in this period, so the folders show all of it as new: {listed}." if roots else ""


def _on_disk(view: View, state: State, span: Span) -> str:
    """The files to compare. On disk, only a file's first name has its bytes, so a new link is no growth."""
    if view.measure == "size":
        return state.entries(span)
    files = Sums(state, view.place.path).file_shares(state.entries(span), "allocated")
    return f"(select * replace (bytes as allocated) from {files})"


def _files(rows: str) -> str:
    return sql.render("ui/browse/files", entries=rows)


def _folders(state: State, span: Span, totals: str = "", join: str = "full") -> str:
    return sql.render(
        "ui/browse/folders",
        entries=state.entries(span),
        directories=totals or folder_totals(state, span),
        join=join,
    )


def _summed(folders: list[Row]) -> Row:
    """One row for a folder on several hosts. A sum of which a part is unknown is unknown."""
    columns = {key: [row[key] for row in folders] for key in _COUNTS}
    return {key: None if None in values else sum(values) for key, values in columns.items()}


def order_of(view: View, default: str, special: Mapping[str, str | None] | None = None) -> str:
    """The view's sort, if this list has that column."""
    columns = {
        "name": "lower(case when path = '/' then host else name end)",
        "path": "host || path",
        "size": view.size_column,
        "files": "total_files",
        "dirs": "total_dirs",
        "mtime": "mtime",
        "owner": "owner",
        **(special or {}),
    }
    sort = view.sort if columns.get(view.sort.lstrip("-")) else default
    return (
        f"{columns[sort.lstrip('-')]}{' desc' if sort.startswith('-') else ''} nulls last, host, path, kind"
    )
