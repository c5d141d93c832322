"""The topmost folders in which nothing was used for a long time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any

from fsarchive import names, sql, times
from fsarchive.errors import option
from fsarchive.options import Help
from fsarchive.output import charts
from fsarchive.query.ordering import check_limit
from fsarchive.reports import whole_folders
from fsarchive.reports.report import Report, Scope
from fsarchive.tables import spans
from fsarchive.units import counted
from fsarchive.views import terms
from fsarchive.views.directories import folder_totals
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State
from fsarchive.views.sums import OF_FILE, OF_FOLDER, Sums
from fsarchive.views.tags import FOREVER, Period, Tags

_COLUMNS = {
    "host": "VARCHAR",
    "path": "VARCHAR",
    "size": "BIGINT",
    "allocated": "BIGINT",
    "files": "BIGINT",
    "last_used": "TIMESTAMPTZ",
}
Row = tuple[Any, ...]
TIMELESS = "Some files' times were not recorded, or are placeholders such as 1970, so it is not known whether their folders are in use."
_MOST_OWNERS = 5  # that are named for a folder
_STEP = 1000  # by which the least size shrinks, while too few folders are found


Unused = Annotated[times.Moment, Help("unused since an age or a date (1y).", "TIME")]


def cold(scope: Scope, older_than: Unused = "1y", limit: int = 100) -> Report:
    """The largest folders that nobody has used for a time.

    A folder that could not be read in full is never cold, nor is one that holds files that the filter leaves out.
    """
    found = cold_by(scope, "size", older_than, limit, f"{option('limit')} shows more")
    return replace(found, query=f"select * exclude (allocated) from ({found.query})")


def cold_by(scope: Scope, measure: str, older_than: times.Moment, limit: int, for_more: str) -> Report:
    """The folders with the most bytes by a measure."""
    check_limit(limit)
    state = scope.whole
    since = times.parse_time(older_than, end_of_day=False, ages_from=state.at)
    search = _Search(scope, measure, limit + 1, _idle_since(scope, older_than))
    found = search.folders()
    rows = sql.rows(_COLUMNS, (dict(zip(_COLUMNS, row, strict=True)) for row in found[:limit]))
    owners = _owners(scope, [(host, path) for host, path, *_ in found[:limit]])
    query = f"select size, allocated, files, last_used, owner, host, path from {rows} left join ({owners}) using (host, path) order by {OF_FILE[measure]} desc nulls last, host, path"

    def notes() -> Iterator[str]:
        if len(found) > limit:
            yield f"These are the largest {counted(limit, 'folder')}; {for_more}."
        if state.fetch(
            f"select 1 from {_folders(scope, 0)} where total_files > 0 and last_used is null "
            f"union all select 1 from {search.placeholders()} limit 1"
        ):
            yield TIMELESS
        yield from scope.coverage.notes_on_use()

    return Report(
        query,
        partial(charts.bars, f"Folders not used since {times.format_time(since)[:10]}", "path", "size"),
        notes,
    )


def _owners(scope: Scope, folders: list[tuple[str, str]]) -> str:
    """For each `host` and `path`, the owners of its files as `owner`, the one with the most bytes first."""
    state = _holding(scope.whole, [path for _, path in folders])
    if not folders or {"owner", "uid"} & state.columns.withheld.keys():
        return f"from {sql.rows(whole_folders.PLACES | {'owner': 'VARCHAR'})}"
    # A tag is the quickest way to tell in which of many folders a file lies.
    marks = Tags(lambda: {"in": {place: [Period(times.EARLIEST, FOREVER, place[1])] for place in folders}})
    sums = Sums(state, names.common_folder(sorted(path for _, path in folders)), tags=marks)
    rows = sums.by({"host": terms.HOST, "path": "in", "owner": terms.OWNER}, "files", "size")
    return sql.render("reports/cold_owners", rows=rows, most=_MOST_OWNERS)


def _holding(state: State, folders: list[str]) -> State:
    subtrees = list(map(spans.subtree, folders))
    return with_parts(state, lambda part: any(span.overlaps(part) for span in subtrees))


def _idle_since(scope: Scope, older_than: times.Moment) -> dict[str, int]:
    """By source, the time from which a folder must have been unused.

    An age counts back from the source's last scan, as later use is not known. A scan from before a given date
    has seen nothing of the time in question, so it finds nothing.
    """
    coverage, idle = scope.coverage, {}
    for source in coverage.owners.sources:
        scanned = coverage.last_scanned.get(source.id)
        since = times.parse_time(older_than, end_of_day=False, ages_from=scanned)
        idle[source.id] = since if scanned and since <= scanned else times.EARLIEST
    return idle


@dataclass(frozen=True)
class _Search:
    scope: Scope
    measure: str
    limit: int
    idle_since: dict[str, int]

    @cached_property
    def _by_totals(self) -> tuple[list[Row], int]:
        """The folders that their totals show as cold, and the least size that was looked for."""
        state, place = self.scope.whole, self.scope.place
        tops = folder_totals(state, spans.only(place.path))
        [(least,)] = state.fetch(f"select coalesce(max({OF_FOLDER[self.measure]}), 0) from {tops}")
        # The folders above a large one are large too, so the small ones need no reading while there are enough.
        while True:
            least = 0 if self.scope.filter else least // _STEP
            found = self._largest(least, [])
            if len(found) == self.limit or not least:
                return found, least

    def placeholders(self) -> str:
        """Where a placeholder for a time keeps a folder from being listed."""
        tops = [path for _, path, *_ in self._by_totals[0]]
        return _with_placeholders(_holding(self.scope.coverage.owners, tops), self.scope)

    def folders(self) -> list[Row]:
        """The totals find the folders. What only entries show is looked for in those, and seldom elsewhere."""
        (found, least), place = self._by_totals, self.scope.place
        first = [path for _, path, *_ in found]
        if not self._is_any_in_use(first):
            return found
        found = self._largest(least, first)
        others = [path for _, path, *_ in found if not names.nearest(path, first)]
        if (len(found) == self.limit or not least) and not self._is_any_in_use(others):
            return found
        return self._largest(0, [place.path])

    def _largest(self, least: int, looked_in: list[str]) -> list[Row]:
        """Of the folders with at least so many bytes. Entries are read only for those in `looked_in`."""
        scope, size = self.scope, OF_FOLDER[self.measure]
        query = sql.render(
            "reports/cold",
            folders=_folders(scope),
            bytes=size,
            large=f"{size} >= {least}" if least else "true",
            allocated="null" if "allocated" in scope.whole.columns.withheld else "total_allocated",
            unused=self._unused,
            latest=sql.timestamp(max(self.idle_since.values(), default=None)),
            unseen=f"(from {self._unseen} union all from {self._maybe_in_use(looked_in)})",
            limit=self.limit,
        )
        return scope.whole.fetch(query)

    @cached_property
    def _unused(self) -> str:
        """Of the folders that are `old` by the latest source's time, those that are by their own."""
        if len(set(self.idle_since.values())) < 2:
            return "old"
        coverage = self.scope.coverage
        tops = [(source, coverage.top(source)) for source in coverage.owners.sources]
        sources = sql.rows(
            {"host": "VARCHAR", "top": "VARCHAR", "since": "TIMESTAMPTZ"},
            ({"host": source.host, "top": top, "since": self.idle_since[source.id]} for source, top in tops),
        )
        depths = sorted({names.depth(top) for _, top in tops})
        return f"({sql.render('reports/idle_by_source', sources=sources, depths=depths)})"

    @cached_property
    def _unseen(self) -> str:
        return whole_folders.unseen(self.scope)

    def _is_any_in_use(self, folders: list[str]) -> bool:
        inside = f"unnest({sql.texts(folders)}) folders(folder) on is_within(path, folder)"
        return bool(
            folders and self.scope.whole.fetch(f"from {self._maybe_in_use(folders)} join {inside} limit 1")
        )

    def _maybe_in_use(self, tops: list[str]) -> str:
        """Among others, the folders in `tops` whose files lack access times, or have a placeholder for their time."""
        if not tops:
            return sql.rows(whole_folders.PLACES)
        coverage = self.scope.coverage
        state = _holding(coverage.owners, tops)
        return (
            f"(from {coverage.without_atimes(state)} union all from {_with_placeholders(state, self.scope)})"
        )


def _with_placeholders(state: State, scope: Scope) -> str:
    """The `host` and `path` of the folders with such a file."""
    entries = state.stored(scope.place.span)
    first = sql.timestamp(times.FIRST_REAL)
    # Each condition begins with one column, which lets Parquet's statistics rule out most rows.
    selects = (
        f"select distinct host, parent as path from {entries} where {condition} and kind = 'file'"
        for condition in (f"atime < {first}", f"mtime < {first} and used < {first}")
    )
    return sql.union(selects, {})


def _folders(scope: Scope, levels: int | None = None) -> str:
    return whole_folders.wholly_kept(scope, whole_folders.folders(scope, levels))
