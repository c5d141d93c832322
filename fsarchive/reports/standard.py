"""The short reports. Each is one SQL file, a few options and a chart."""

from functools import partial
from typing import Annotated

from fsarchive import sql, units
from fsarchive.copies import counts
from fsarchive.errors import UsageError, option
from fsarchive.options import Help
from fsarchive.output import charts
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.reports import over_time
from fsarchive.reports.report import Report, Scope


def sizes(scope: Scope) -> Report:
    """Files and bytes by class of size."""
    query = sql.render("reports/sizes", entries=scope.entries)
    return Report(query, partial(charts.size_classes, charts.total_of(scope.everywhere, query)))


def largest(scope: Scope, limit: int = 20) -> Report:
    """The largest files."""
    return Report(_top_files(scope, "size", limit), partial(charts.bars, "Largest files", "path", "size"))


def recent(scope: Scope, limit: int = 20) -> Report:
    """The files that were modified last."""
    return Report(_top_files(scope, "mtime", limit), charts.recent)


def small_files(
    scope: Scope,
    max_size: Annotated[int | str, Help("what counts as small (64K).", "SIZE")] = "64K",
    limit: int = 20,
) -> Report:
    """The folders with the most small files."""
    small = units.parse_size(max_size)
    title = f"Folders with most files of up to {units.format_size(small)}"
    scope = scope.withheld_as_null("size", "allocated")
    files = scope.sums.file_shares(scope.whole.entries(scope.place.span), "allocated")
    query = sql.render("reports/small_files", entries=files, small=small, limit=int(limit))
    return Report(query, partial(charts.bars, title, "path", "small_files"))


def growth(scope: Scope) -> Report:
    """Files and bytes at each scan."""
    query = (
        "select host, scan, scanned_at, coalesce(files, 0) as total_files, coalesce(bytes, 0) as total_size, "
        "total_size - lag(total_size) over (partition by host order by scanned_at) as size_delta, complete "
        f"from {over_time.at_scans(scope, 'size')} order by host, scanned_at"
    )
    return Report(query, charts.growth, partial(over_time.notes, scope))


def audit(scope: Scope) -> Report:
    """World-writable, set-uid and set-gid entries, and unknown owners."""
    return Report(sql.render("reports/audit", entries=scope.entries), charts.findings)


def copies(
    scope: Scope, min_copies: Annotated[int, Help("the volumes that each file should be on (2).", "N")] = 2
) -> Report:
    """Files that are on too few volumes."""
    if min_copies < 1:
        raise UsageError(f"{option('min_copies')} must be at least 1")
    among = f"(host, path) in (select (host, path) from {scope.entries})" if scope.filter else "true"
    query, advice = counts.too_few(scope.everywhere, scope.place, min_copies, among)
    holders = Coverage(scope.everywhere, Place(None, "/"))
    return Report(
        query, charts.copies, lambda: [advice(), holders.age("A copy may be gone since its last scan")]
    )


def _top_files(scope: Scope, order: str, limit: int) -> str:
    scope = scope.withheld_as_null(order)
    query = sql.render("reports/top_files", entries=scope.entries, order=order, limit=int(limit))
    return scope.whole.columns.without_withheld(query)
