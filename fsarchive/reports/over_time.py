"""A folder's bytes at each scan."""

from fsarchive import sql
from fsarchive.errors import UsageError
from fsarchive.reports.report import Scope
from fsarchive.tables import spans
from fsarchive.times import EARLIEST
from fsarchive.views.index.sums import OF_FOLDER
from fsarchive.views.terms import HOST

Series = dict[int, tuple[int, bool]]  # by time, the bytes and whether they are complete


def at_scans(scope: Scope, measure: str) -> str:
    """A row for each host and scan. The column `total_size` holds the `measure`."""
    state, place = scope.whole, scope.place
    if place.kind != "dir":
        raise UsageError(f"{place} is not a folder; `fsarchive history` shows how a file grew")
    tops = (
        f"from {state.only(source).total_versions(spans.only(max(source.root, place.path, key=len)))}"
        for source in state.sources
    )
    totals = sql.union(
        [f"from {state.narrowed(lambda _: False).total_versions(spans.EVERYTHING)}", *tops], {}
    )
    fragments = {"scans": state.scans(), "sources": state.source_rows(), "path": sql.literal(place.path)}
    query = sql.render("reports/growth", totals=totals, bytes=OF_FOLDER[measure], **fragments)
    if not scope.sums.is_stored(measure) or (measure != "size" and scope.sums.may_share_links()):
        held = scope.with_unchanging_tags().sums.by({"host": HOST}, "files", measure, since=EARLIEST)
        query = sql.render("reports/kept_growth", held=held, growth=query, measure=measure)
    change = "total_size - lag(total_size) over (partition by host order by scanned_at)"
    return f"select * exclude (complete), {change} as size_delta, complete from ({query}) order by host, scanned_at"


def over_hosts(scope: Scope, measure: str) -> Series:
    """The total at each scan, counting the other hosts as of their latest scans then."""
    query = f"select host, epoch_us(scanned_at), total_size, complete from ({at_scans(scope, measure)}) order by 2, 1"
    latest, series = dict[str, tuple[int, bool]](), Series()
    for host, time, size, is_complete in scope.whole.fetch(query):
        latest[host] = size, is_complete
        series[time] = sum(size for size, _ in latest.values()), all(each for _, each in latest.values())
    return series


def comparable_since(scope: Scope) -> int:
    """A source's first scan looks like growth, and is not."""
    firsts = scope.whole.first_scans()
    return max((firsts.get(source.id, 0) for source in scope.whole.sources), default=0)
