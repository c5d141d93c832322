"""Folders' bytes at each scan."""

from collections.abc import Collection, Iterator

from fsarchive import names, sql
from fsarchive.errors import UsageError
from fsarchive.query.notes import on_filtered_values
from fsarchive.reports.report import Scope
from fsarchive.tables import spans
from fsarchive.times import EARLIEST
from fsarchive.views.run_log import first_scan_times
from fsarchive.views.state import State
from fsarchive.views.sums import OF_FOLDER
from fsarchive.views.terms import HOST

Series = dict[int, tuple[int, bool]]  # by time, the bytes and whether they are complete


def stored(state: State, folders: Collection[tuple[str, str]], measure: str) -> str:
    """For each `host`, `folder` and `scan`, the `files` and `bytes` by the sources' own totals; null if it was not there."""
    paths = {path for _, path in folders} or {"/"}
    top = names.common_folder(sorted(paths))
    span = spans.only(top) if len(paths) == 1 else spans.among(paths)._replace(top=top)
    nested = state.narrowed(lambda source: not paths.isdisjoint(names.ancestors(source.root)))
    query = sql.render(
        "reports/folder_sizes",
        folders=sql.rows(
            {"host": "VARCHAR", "folder": "VARCHAR"}, ({"host": h, "folder": p} for h, p in folders)
        ),
        own=state.total_versions(span),
        roots=nested.total_versions(spans.ROOTS),
        bytes=OF_FOLDER[measure],
        scans=state.scans(),
    )
    return f"({query})"


def at_scans(scope: Scope, measure: str) -> str:
    """The rows of `stored` for a scope, with just what it keeps."""
    state, place = scope.whole, scope.place
    if place.kind != "dir":
        raise UsageError(f"{place} is not a folder; `fsarchive history` shows how a file grew")
    rows = stored(state, [(host, place.path) for host in state.hosts], measure)
    if cut := [
        f"(host = {sql.literal(host)} and epoch_us(scanned_at) between {start} and {end - 1})"
        for host, start, end in scope.coverage.limited_periods()
    ]:
        rows = f"(select * replace (complete and not ({' or '.join(cut)}) as complete) from {rows})"
    if scope.sums.is_sum_of_sources(measure):
        return rows
    unchanged = scope.with_unchanging_tags().sums.by({"host": HOST}, "files", measure, since=EARLIEST)
    return f"({sql.render('reports/kept_growth', unchanged=unchanged, growth=rows, measure=measure)})"


def notes(scope: Scope) -> Iterator[str]:
    """On the rows of `at_scans`."""
    coverage, place = scope.coverage, sql.literal(scope.place.path)
    related = f"status in {sql.CHAINED} and (is_within(path, {place}) or is_within({place}, path))"
    scans = scope.whole.fetch(
        f"select distinct host, path, status in {sql.RETAINED} from {scope.whole.scans()} where {related}"
    )
    tops = {(source.host, coverage.top(source)) for source in coverage.owners.sources}
    if any(
        is_kept and host == its_host and not names.within(top, path)
        for host, path, is_kept in scans
        for its_host, top in tops
    ):
        yield "Some rows are from scans of only a part; the rest counts as it was last scanned."
        yield coverage.age("Changes after the last full scan are not known")
    if not all(is_kept for *_, is_kept in scans):
        yield "Scans that were pruned have no row."
    yield from on_filtered_values(scope.whole, scope.place, scope.filter, scope.tags, EARLIEST)


def over_hosts(scope: Scope, measure: str) -> Series:
    """The total at each scan, counting the other hosts as of their latest scans then."""
    query = f"select host, epoch_us(scanned_at), coalesce(bytes, 0), complete from {at_scans(scope, measure)} order by 2, 1"
    latest, series = dict[str, tuple[int, bool]](), Series()
    for host, time, size, is_complete in scope.whole.fetch(query):
        latest[host] = size, is_complete
        series[time] = sum(size for size, _ in latest.values()), all(each for _, each in latest.values())
    return series


def comparable_since(scope: Scope) -> int:
    """A source's first scan looks like growth, and is not."""
    return max(first_scan_times(scope.whole).values(), default=0)
