"""The topmost folders in which no file was used for a long time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from fsarchive import names, sql, times
from fsarchive.copies import coverage
from fsarchive.errors import option
from fsarchive.options import Help
from fsarchive.output import charts
from fsarchive.query.ordering import check_limit
from fsarchive.reports.report import Report, Scope
from fsarchive.tables import spans
from fsarchive.units import counted, first_few
from fsarchive.views.index.sums import OF_FILE, OF_FOLDER
from fsarchive.views.state import State

_COLUMNS = {
    "host": "VARCHAR",
    "path": "VARCHAR",
    "size": "BIGINT",
    "allocated": "BIGINT",
    "files": "BIGINT",
    "last_used": "TIMESTAMPTZ",
}
TIMELESS = "Some files' times were not recorded, so it is not known whether their folders are in use."
_STEP = 1000  # by which the least size shrinks, while too few folders are found


Unused = Annotated[times.Moment, Help("unused since an age or a date (1y).", "TIME")]


def cold(scope: Scope, older_than: Unused = "1y", limit: int = 100) -> Report:
    """A folder that could not be read in full is never cold, nor is one that holds files that the filter leaves out."""
    found = cold_by(scope, "size", older_than, limit, f"{option('limit')} shows more")
    return replace(found, query=f"select * exclude (allocated) from ({found.query})")


def cold_by(scope: Scope, measure: str, older_than: times.Moment, limit: int, for_more: str) -> Report:
    """The folders with the most bytes by a measure."""
    check_limit(limit)
    state, place = scope.whole, scope.place
    since = times.parse_time(older_than, end_of_day=False, ages_from=state.at)
    fragments = {
        "folders": _folders(scope),
        "bytes": OF_FOLDER[measure],
        "allocated": "null" if "allocated" in state.columns.withheld else "total_allocated",
        "since": sql.timestamp(since),
        "limit": limit + 1,
        "unseen": _unseen(scope),
    }
    [(least,)] = state.fetch(
        f"select coalesce(max({OF_FOLDER[measure]}), 0) from {state.directories(spans.only(place.path))}"
    )
    # The folders above a large one are large too, so the small ones need no reading while there are enough.
    found, is_whole = list[tuple[Any, ...]](), False
    while len(found) <= limit and not is_whole:
        is_whole = bool(scope.filter) or not (least := least // _STEP)
        large = "true" if is_whole else f"{OF_FOLDER[measure]} >= {least}"
        found = state.fetch(sql.render("reports/cold", **fragments, large=large))
    rows = sql.rows(_COLUMNS, (dict(zip(_COLUMNS, row, strict=True)) for row in found[:limit]))
    paths = [path for _, path, *_ in found[:limit]]
    holding = state.lenient().holding(sorted(map(names.split, paths)))
    owners = f"select host, path, coalesce(owner, uid::varchar) as owner from {holding.entries(spans.among(paths or ['/']))} where kind = 'dir'"
    query = f"select size, allocated, files, last_used, owner, host, path from {rows} left join ({owners}) using (host, path) order by {OF_FILE[measure]} desc nulls last, host, path"

    def notes() -> Iterator[str]:
        if len(found) > limit:
            yield f"These are the largest {counted(limit, 'folder')}; {for_more}."
        yield stale_scans(state, since)
        if state.fetch(
            f"select 1 from {_folders(scope, 0)} where total_files > 0 and last_used is null limit 1"
        ):
            yield TIMELESS
        yield scope.excluded()
        yield scope.access_times()

    return Report(
        query,
        partial(charts.bars, f"Folders not used since {times.format_time(since)[:10]}", "path", "size"),
        notes,
    )


def stale_scans(state: State, since: int) -> str:
    stale = sorted(f"{s.host}:{s.root}" for s in state.sources if s.scanned_at < since)
    text = "Use after the last scan is not known, and that of {} is itself older than asked."
    return names.printable(text.format(first_few(stale, 1))) if stale else ""


def _is_computed(state: State) -> bool:
    """Whether the stored totals lack the newest times."""
    return not all(source.has_newest for source in state.sources) or bool(
        {"mtime", "atime"} & state.columns.secured
    )


def _folders(scope: Scope, levels: int | None = None) -> str:
    state, place = scope.whole, scope.place
    rows = state.directories(spans.subtree(place.path, levels))
    if scope.filter:
        rows = (
            f"(from {rows} semi join {scope.sums.directories(rows, levels)} using (host, path, total_files))"
        )
    if _is_computed(state):
        rows = f"({sql.render('reports/last_used', folders=rows, entries=state.stored(place.span))})"
    return rows


def _unseen(scope: Scope) -> str:
    """Paths of which the record lacks something, though no scan failed to read them."""
    state, place = scope.everywhere, scope.place
    labelled = [{"host": source.host, "path": source.root} for source in state.hidden]
    own = [
        {"host": host, "path": names.typed(state.store.path)}
        for host in state.hosts
        if not state.store.is_remote
    ]
    known = sql.rows({"host": "VARCHAR", "path": "VARCHAR"}, labelled + own)
    blind = f"select host, path from {coverage.blind_spots(state, place)}"
    return f"({blind} union all from {known} union all {_without_atimes(scope)})"


def _without_atimes(scope: Scope) -> str:
    """The folders of files whose access times are missing from a source that has them for other files."""
    state = scope.whole.lenient()
    with_atimes = f"select source from {state.totals(spans.ROOTS)} where newest_atime is not null"
    ids = {source for (source,) in state.fetch(with_atimes)} if state.sources else set()
    entries = state.narrowed(lambda source: source.id in ids).stored(scope.place.span)
    return f"select distinct host, parent from {entries} where kind = 'file' and atime is null"
