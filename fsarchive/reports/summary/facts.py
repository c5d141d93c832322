"""The facts on a summary page. With a selection, they all come from the selected entries."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from fsarchive import names, sql, times
from fsarchive.copies.coverage import blind_spots
from fsarchive.copies.duplicates import duplicates
from fsarchive.output.result import Result
from fsarchive.query import ages, listing
from fsarchive.query.places import Place
from fsarchive.reports import forecast, standard
from fsarchive.reports.cold import TIMELESS, cold, stale_scans
from fsarchive.reports.report import Report, Scope
from fsarchive.reports.usage import usage
from fsarchive.tables import spans

SHOWN = 8
Row = dict[str, Any]
Sizes = list[tuple[str, int]]


@dataclass(frozen=True)
class Facts:
    scope: Scope
    size: int | None
    files: int
    trend: list[tuple[datetime, int]]
    compared_with: tuple[datetime, int] | None  # the scan about a month before the last, and its size
    top: str  # the folder that holds all that the page names; empty with several hosts
    folders: Sizes
    grown: Sizes
    largest: list[Row]
    owners: Sizes
    ages: Sizes
    cold_since: int
    cold: list[Row]
    stale_scans: str
    forecasts: list[Row]
    duplicates: (
        tuple[int, int, int] | None
    )  # groups, bytes that could be freed, and files of which that is not known
    unseen: list[str]
    unseen_count: int
    access_times: str
    knows_times: bool
    left_out: list[str]


def gather(scope: Scope, older_than: times.Moment) -> Facts:
    scope = scope.with_unchanging_tags()
    state = scope.whole

    def rows(report: Report) -> list[Row]:
        return list(Result.of(state, report.query))

    lenient = replace(
        scope, everywhere=scope.everywhere.lenient(*(c for pair in scope.selection.people() for c in pair))
    )
    trend = _over_hosts(rows(standard.growth(scope)))
    # A source's first scan is no growth.
    firsts = state.first_scans()
    start = times.to_datetime(max((firsts.get(source.id, 0) for source in state.sources), default=0))
    comparable = [point for point in trend[:-1] if point[0] >= start]
    earlier = [point for point in comparable if (trend[-1][0] - point[0]).days >= 28] or comparable[:1]
    top, folders, size, files = _folders(scope)
    grown: Sizes = []
    if earlier:
        then = replace(scope, everywhere=scope.everywhere.as_of(times.from_datetime(earlier[-1][0])))
        # Bytes may have left `top` since, or it may have had another name.
        while top.path != scope.place.path and sum(_children(then, top).values()) < earlier[-1][1]:
            top = top._replace(path=names.split(top.path)[0])
        changes = Counter(folders := _children(scope, top))
        changes.subtract(_children(then, top))
        grown = sorted(
            sorted(filter(lambda pair: pair[1], changes.items()), key=lambda pair: -abs(pair[1]))[:SHOWN],
            key=lambda pair: -pair[1],
        )
    by_age = {row["age"]: row["size"] for row in rows(usage(lenient, "age")) if row["size"]}
    cold_since = times.parse_time(older_than, end_of_day=False, ages_from=state.at)
    unused, (unseen_count, unseen) = cold(lenient, older_than, SHOWN), _unseen(scope)
    return Facts(
        scope=scope,
        size=size,
        files=files,
        trend=trend,
        compared_with=earlier[-1] if earlier else None,
        top=str(top) if top.host else "",
        folders=Counter(folders).most_common(SHOWN),
        grown=grown,
        largest=rows(standard.largest(scope, SHOWN)),
        owners=[(row["owner"] or "not known", row["size"]) for row in rows(usage(lenient)) if row["size"]],
        ages=[(age, by_age[age]) for age in (*ages.CLASSES, "unknown") if age in by_age],
        cold_since=cold_since,
        stale_scans=stale_scans(state, cold_since),
        cold=rows(unused),
        forecasts=[row for row in _forecasts(scope) if row.get("full_at") or row["kind"] == forecast.QUOTA][
            :SHOWN
        ],
        duplicates=_duplicates(scope),
        unseen=unseen,
        unseen_count=unseen_count,
        access_times=scope.access_times(),
        knows_times=TIMELESS not in unused.notes(),
        left_out=list(filter(None, [scope.unsized(), "" if scope.selection else scope.excluded()])),
    )


def _over_hosts(scans: list[Row]) -> list[tuple[datetime, int]]:
    """The total at each scan, counting the other hosts as of their latest scans then."""
    sizes, found = {}, {}
    for row in sorted(scans, key=lambda row: row["scanned_at"]):
        sizes[row["host"]] = row["total_size"]
        found[row["scanned_at"]] = sum(sizes.values())
    return list(found.items())


def _totals(scope: Scope, place: Place, depth: int) -> list[Row]:
    return list(listing.du(scope.state, place, depth))


def _children(scope: Scope, top: Place) -> dict[str, int]:
    """The bytes in each folder of `top`, or on each host; and in its own files."""
    rows = _totals(scope, top, 1 if top.host else 0)
    sizes = {f"{row['host']}:{row['path']}": row["total_size"] or 0 for row in rows}
    if top.host:
        whole = sizes.pop(str(top), 0)
        sizes[str(top)] = whole - sum(sizes.values())
    return {path: size for path, size in sizes.items() if size}


def _folders(scope: Scope) -> tuple[Place, dict[str, int], int | None, int]:
    """The topmost folder whose bytes are split among several children, and that split; also the size and
    number of all files.
    """
    tops = _totals(scope, scope.place, 0)
    size = None if any(row["total_size"] is None for row in tops) else sum(row["total_size"] for row in tops)
    top = Place(tops[0]["host"], scope.place.path) if len(tops) == 1 else scope.place
    while len(children := _children(scope, top)) == 1 and top.host and str(top) not in children:
        top = top._replace(path=next(iter(children))[len(top.host) + 1 :])
    return top, children, size, sum(row["total_files"] or 0 for row in tops)


def _forecasts(scope: Scope) -> list[Row]:
    """A quota's folder may hold other people's files, whose bytes a page for a selection must not reveal."""
    found = forecast.fillings(scope)
    if scope.selection:
        found = [
            each
            for each in found
            if _totals(scope, Place(each.host, each.path), 0)[0]["total_files"] == _all_files(scope, each)
        ]
    return sorted(map(forecast.row_of, found), key=lambda row: row.get("full_at", times.LATEST))


def _all_files(scope: Scope, folder: forecast.Filling) -> int:
    state = scope.whole.on(folder.host)
    return int(
        state.fetch(f"select sum(total_files) from {state.directories(spans.only(folder.path))}")[0][0] or 0
    )


def _duplicates(scope: Scope) -> tuple[int, int, int] | None:
    state = scope.state
    if (
        state.user
        or state.at is not None
        or state.columns.withheld
        or all(s.settings.content == "none" for s in state.sources)
    ):
        return None
    found = duplicates(state, scope.place, [], 1, folders=False)
    groups = 'select "group", any_value(reclaimable) as bytes, count(*) as paths from result group by 1'
    [counts] = found.then(
        f'select count("group"), coalesce(sum(bytes), 0), coalesce(sum(paths) filter ("group" is null), 0) from ({groups})'
    ).rows()
    return counts


def _unseen(scope: Scope) -> tuple[int, list[str]]:
    state = scope.whole
    tops = ((source.host, max(source.root, scope.place.path, key=len)) for source in state.sources)
    inside = (
        " or ".join(f"(host = {sql.literal(h)} and is_within(path, {sql.literal(top)}))" for h, top in tops)
        or "false"
    )
    query = f"select distinct host, path from {blind_spots(scope.everywhere, scope.place)} where ({inside})"
    if scope.selection:
        query += f" and (host, path) in (select (host, path) from {scope.entries})"
    found = state.fetch(
        f"select count(*) over (), host || ':' || path from ({query}) order by 2 limit {SHOWN}"
    )
    return (found[0][0] if found else 0), [names.printable(path) for _, path in found]
