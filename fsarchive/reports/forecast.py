"""When each volume is full, and when each folder passes its tag `quota`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Annotated, NamedTuple

from fsarchive import names, sql, times, units
from fsarchive.amounts import QUOTA
from fsarchive.options import Help
from fsarchive.query.places import Place
from fsarchive.reports import forecast_chart, over_time
from fsarchive.reports.report import Report, Scope
from fsarchive.reports.trend import LEAST_SCANS, Point, Trend, daily, recent_trend, trend
from fsarchive.repository.catalog import Json
from fsarchive.tables import spans
from fsarchive.views import volumes
from fsarchive.views.state import State
from fsarchive.views.stays import stays
from fsarchive.views.sums import Sums

_COLUMNS = (
    {"kind": "VARCHAR"}
    | dict.fromkeys(("used", "capacity", "bytes_per_day"), "BIGINT")
    | dict.fromkeys(("full_at", "earliest", "latest"), "TIMESTAMPTZ")
    | dict.fromkeys(("reason", "host", "path"), "VARCHAR")
    | {"scanned_at": "TIMESTAMPTZ", "free_inodes": "BIGINT"}
    | dict.fromkeys(("free_bytes", "recent_bytes_per_day"), "BIGINT")
    | {"basis": "VARCHAR"}
)
_HORIZON = 36_500  # days
_TOO_FEW = f"too few scans: a trend takes {LEAST_SCANS} days' scans, besides any clean-up"


class Filling(NamedTuple):
    kind: str
    host: str
    path: str
    used: int
    capacity: int
    free_bytes: list[Point]  # oldest first
    free_inodes: Sequence[Point] = ()

    @property
    def taken(self) -> list[Point]:
        """What was not free of today's capacity. In a shared pool, that is more than the volume itself uses."""
        return [(time, self.capacity - free) for time, free in self.free_bytes]


class _Outlook(NamedTuple):
    basis: str
    free: int
    trend: Trend

    def days_left(self, rate: float) -> float:
        return min(self.free / rate, _HORIZON) if rate > 0 else _HORIZON


def forecast(
    scope: Scope,
    within: Annotated[
        str | timedelta | None, Help("only what is full within this time, such as 30d.", "AGE")
    ] = None,
) -> Report:
    """When each volume will be full."""
    found = fillings(scope)
    rows = list(map(row_of, found))
    unjudged = [f"{row['host']}:{row['path']}" for row in rows if row.get("reason") == _TOO_FEW]
    if within is not None:
        limit = (scope.whole.at or times.now()) + times.parse_duration(within)
        rows = [row for row in rows if row.get("full_at", times.LATEST) <= limit]
    query = f"from {sql.rows(_COLUMNS, rows)} order by full_at nulls last, host, path, kind"

    def notes() -> Iterator[str]:
        if not found:
            yield (
                "No scan here has recorded a writable volume's space, "
                "and no folder of known size has a tag such as quota=10T."
            )
        if unjudged and within is not None:
            yield names.printable(
                f"Not judged, as there are too few days of scans: {units.first_few(unjudged, 3)}."
            )

    return Report(
        query,
        partial(forecast_chart.draw, {(f.kind, f.host, f.path): daily(f.taken) for f in found}),
        notes,
    )


def fillings(scope: Scope) -> list[Filling]:
    return [*(() if scope.filter else _volumes(scope)), *_quotas(scope)]


def row_of(filling: Filling) -> Json:
    time, free = filling.free_bytes[-1]
    free_inodes = filling.free_inodes[-1][1] if filling.free_inodes else None
    outlooks = list(_outlooks(filling))
    rates = {each.basis: round(each.trend.rate) for each in outlooks}
    row = filling._asdict() | {
        "scanned_at": time,
        "free_bytes": free,
        "free_inodes": free_inodes,
        "bytes_per_day": rates.get("bytes"),
        "recent_bytes_per_day": rates.get("recent bytes"),
    }
    if free <= 0 or free_inodes == 0:
        reason = "full already" if free <= 0 else "no free inodes"
        return row | dict.fromkeys(("full_at", "earliest", "latest"), time) | {"reason": reason}
    if not outlooks:
        return row | {"reason": _TOO_FEW}
    # In whole days, since ZFS derives its free inodes from its free bytes.
    first = min(outlooks, key=lambda each: each.days_left(each.trend.rate) // 1)

    def full_at(rate: float) -> int | None:
        days = first.days_left(rate)
        return time + round(days * times.DAY) if days < _HORIZON else None

    rate, low, high = first.trend
    if not (when := full_at(rate)):
        return row | {"reason": "no growth" if rate <= 0 else "no growth to speak of: not full in 100 years"}
    return row | {"full_at": when, "earliest": full_at(high), "latest": full_at(low), "basis": first.basis}


def _outlooks(filling: Filling) -> Iterator[_Outlook]:
    """Each way in which it may fill up."""
    for name, points in (("bytes", filling.free_bytes), ("inodes", filling.free_inodes)):
        taken = [(time, -free) for time, free in points]
        for basis, found in ((name, trend(taken)), (f"recent {name}", recent_trend(taken))):
            if found:
                yield _Outlook(basis, points[-1][1], found)


def _volumes(scope: Scope) -> Iterator[Filling]:
    """Every scan of any folder on a volume records that volume's space."""
    state, path = scope.everywhere.on(scope.place.host), scope.place.path
    wanted = {
        (source.host, point, volume)
        for source in scope.whole.sources
        for point, volume in source.mounts.items()
        if names.within(point, path) or point == names.nearest(path, source.mounts)
    }
    query = sql.render(
        "reports/filling_volumes", volumes=volumes.rows(state.scans(), volumes.mounts_of(state.sources))
    )
    for host, point, volume, used, capacity, free_bytes, free_inodes in state.fetch(query):
        if (host, point, volume) in wanted:
            yield Filling("volume", host, point, used, capacity, free_bytes, free_inodes or ())


def _quotas(scope: Scope) -> Iterator[Filling]:
    state, top = scope.whole, scope.place.path
    quotas = {
        (host, path): value
        for host, values in scope.tags.values(QUOTA, state.at).items()
        for path, value in values.items()
        if host in state.hosts and names.within(path, top)
    }
    if scope.filter and quotas:
        span = spans.among(path for _, path in quotas)
        entries = scope.filter.kept(state.entries(span), state, span, scope.tags)
        chosen = state.fetch(f"select host, path from {entries}")
        quotas = {place: quotas[place] for place in chosen if place in quotas}
    lives = stays(scope.everywhere.on(scope.place.host), quotas)
    sizes = _sizes(
        scope.counting.on(scope.place.host),
        {(host, path) for (host, _), life in lives.items() for path, *_ in life},
    )
    for (host, path), life in lives.items():
        points = [
            (t, size)
            for old, since, until, *_ in life[::-1]
            for t, size in sizes[host, old]
            if since <= t < until
        ]
        if not points or points[-1][1] is None:
            continue
        if capacity := units.parse_size(quotas[host, path]):  # 0 is no limit
            free = [(time, capacity - size) for time, size in points if size is not None]
            yield Filling(QUOTA, host, path, points[-1][1], capacity, free)


def _sizes(state: State, folders: set[tuple[str, str]]) -> dict[tuple[str, str], list[Point]]:
    """Each folder's bytes on disk at each scan that covered any of it; None while it was not there."""
    counted = []  # those for which the stored totals are not enough
    if folders and not Sums(state, "/").is_sum_of_sources("space"):
        scopes = (Scope(state, Place(*folder)) for folder in folders)
        counted = [scope for scope in scopes if not scope.sums.is_sum_of_sources("space")]
    plain = folders - {scope.place[:2] for scope in counted}
    selects = [over_time.at_scans(scope, "space") for scope in counted]
    selects += [over_time.stored(state, plain, "space")] if plain else []
    points = (
        "select host, folder, list((epoch_us(scanned_at), bytes) order by scanned_at) from {} group by all"
    )
    found = (row for rows in selects for row in state.fetch(points.format(rows)))
    return defaultdict(list, {(host, folder): its for host, folder, its in found})
