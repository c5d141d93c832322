"""The folders in which a large share of the files was rewritten, renamed or removed at once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated

from fsarchive import names, sql, units
from fsarchive.errors import UsageError, option
from fsarchive.options import Help
from fsarchive.output import charts
from fsarchive.output.result import Result
from fsarchive.query import diff, moments
from fsarchive.query.diff import Points
from fsarchive.query.moments import When
from fsarchive.query.notes import nothing_has, unknown_tags
from fsarchive.reports.report import Scope
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.times import EARLIEST
from fsarchive.views import moves
from fsarchive.views.parts import with_parts
from fsarchive.views.sums import folders_above
from fsarchive.views.tags import FOREVER, Period, Periods, Tags

_SIGNS_OF_A_REWRITE = {"size", "mtime", "ctime"}
_FEW_FOLDERS = 500  # with more, it is quicker to read all totals than to look each up


def churn(
    scope: Scope,
    over: Annotated[
        str | float, Help("the share of a folder's files that may change (20%).", "SHARE")
    ] = "20%",
    min_files: Annotated[int, Help("only folders in which at least N files changed (10).", "N")] = 10,
    from_: Annotated[
        When | None, Help("compare with this time, and not with the last scans.", "TIME")
    ] = None,
) -> Result:
    """Folders in which many files changed at once."""
    share = units.parse_share(over)
    if min_files < 1:
        raise UsageError(f"{option('min_files')} must be 1 or more, not {min_files}")
    scope, since = scope.withheld_as_null(), moments.resolve(scope.everywhere, from_, scope.place)
    state, place = scope.whole, scope.place
    periods = _last_periods(scope) if since is None else [diff.compared_points(state, place, since)]
    changes = " union all ".join(f"from ({_changes(scope, points)})" for points in periods)
    with state.store.database.cursor() as cursor, duck.named(cursor, changes, shared=True) as changed:
        query = sql.render(
            "reports/churn",
            changed=changed,
            above=folders_above("parent", place.path),
            files_before=sql.union((_files_before(scope, points, changed) for points in periods), {}),
            sources=state.source_rows(),
            scans=state.scans(),
            over=f"{share:f}",
            min_files=f"{min_files:d}",
        )
        rows = Result.of(
            state,
            query,
            explain=lambda rows: units.lines(_notes(scope, periods, since, rows)),
            chart=partial(charts.titled, charts.churn, str(scope)),
        ).computed()
    return replace(rows, shown=[name for name in rows.columns if name not in ("before_at", "scanned_at")])


def _last_periods(scope: Scope) -> list[Points]:
    """Between each source's last two full scans, from there to its last scan, and between its last two scans.

    Without partial scans, that is one period. With them, no scan ends an alarm for what it did not look at.
    """
    state = scope.whole
    query = sql.render(
        "reports/churn_scans", scans=state.scans(), errors=state.errors(), place=sql.literal(scope.place.path)
    )
    wanted = {source.id for source in state.sources if not source.has_moved_away}
    if len(wanted) < len(
        state.sources
    ):  # the others get no later scan, so they count only while a diff shows them
        wanted |= diff.compared_points(state, scope.place, None).keys()
    periods: list[Points] = [{}, {}, {}]
    for source, full, last in state.fetch(query):
        if source not in wanted:
            continue
        since_full = [*full[-1:], last[-1]]
        pairs = dict.fromkeys(tuple(times) for times in (full, since_full, last) if len(set(times)) == 2)
        for points, pair in zip(periods, pairs, strict=False):
            points[source] = pair
    return list(filter(None, periods)) or [{}]


def _changes(scope: Scope, points: Points) -> str:
    """The numbers of files that have changed, and of those that have come, directly in each folder."""
    host, start = scope.everywhere.on(scope.place.host), diff.start_of(points)
    recorded = moves.rows(host)
    compared = scope.whole.narrowed(lambda source: source.id in points)
    newer = with_parts(host, lambda part: part.since is None or part.since > start)
    is_kept = "true"
    if scope.filter:
        is_kept = f"(source, old_path) in (select (source, path) from {_kept(scope, points)})"
    return sql.render(
        "reports/churn_changes",
        changes=diff.changes(compared, scope.place, points, recorded),
        points=diff.period_rows(points),
        trails=moves.trails("starts", recorded),
        arrivals=newer.versions(since=start),
        start=sql.timestamp(start),
        is_kept=is_kept,
    )


def _kept(scope: Scope, points: Points) -> str:
    """The files that the filter keeps, as they were at the start."""
    state, span = scope.whole, scope.place.span
    files = f"(from {_at_start(state.versions(span, diff.start_of(points)), points)} where kind <> 'dir')"
    return scope.filter.kept(files, state, span, _tags_at_start(scope, diff.start_of(points)), ever=True)


def _tags_at_start(scope: Scope, start: int) -> Tags:
    """Today's tags, also on the paths that their folders have left since."""

    def load() -> Periods:
        found = defaultdict[str, dict[tuple[str, str], list[Period]]](dict)
        for key, places in scope.with_unchanging_tags().tags.periods.items():
            for place, periods in places.items():
                if later := [period for period in periods if period.until > start]:
                    found[key][place] = [Period(EARLIEST, FOREVER, min(later).value)]
        return found

    return Tags(load)


def _files_before(scope: Scope, points: Points, changed: str) -> str:
    """How many `files` there were in and beneath each `folder` at the start, at least for the changed ones."""
    state, place = scope.whole, scope.place
    if scope.filter:
        direct = f"(select source, since, until, parent, count(*) as files from {_kept(scope, points)} group by all)"
        above = f"(select *, unnest({folders_above('parent', place.path)}) as folder from {direct})"
        return f"select source, since, until, folder, sum(files) as files from {above} group by all"
    parents = state.fetch(f"select distinct parent from {changed} limit {_FEW_FOLDERS + 1}")
    folders = {folder for (parent,) in parents for folder in (*names.ancestors(parent), parent)}
    span = spans.among({place.path, *folders}) if len(parents) <= _FEW_FOLDERS else place.span
    totals = _at_start(state.total_versions(span), points)
    return f"select source, since, until, path_of(parent, name) as folder, total_files as files from {totals}"


def _at_start(versions: str, points: Points) -> str:
    held = "valid_from <= since and coalesce(valid_to > since, true)"
    return f"(from {versions} join {diff.period_rows(points)} using (source) where {held})"


def _notes(scope: Scope, periods: list[Points], since: int | None, rows: Result) -> Iterator[str]:
    whole = {
        source: (start, max(points[source][1] for points in periods if source in points))
        for source, (start, _) in periods[0].items()
    }
    coverage = replace(scope.coverage, state=scope.whole, subject="The counts")
    yield from diff.notes(coverage, whole, since)
    yield coverage.age()
    yield from unknown_tags(scope.tags, scope.filter.tags)
    may_match_nothing = scope.filter and whole and not rows
    if may_match_nothing and not scope.whole.fetch(f"select 1 from {_kept(scope, whole)} limit 1"):
        yield nothing_has(scope.filter)
    if withheld := _SIGNS_OF_A_REWRITE & scope.whole.columns.withheld.keys():
        yield f"Without {' and '.join(sorted(withheld))}, which cannot be read here, a rewrite may go unseen."
    if rows:
        yield "If its contents were stored, `fsarchive restore HOST:PATH TARGET --at SCAN_BEFORE` gets a folder back."
