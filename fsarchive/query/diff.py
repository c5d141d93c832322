"""What changed between two points in time, path by path or summed up."""

from functools import cache, partial

from fsarchive import names, sql
from fsarchive.errors import UsageError, option
from fsarchive.output.result import Result
from fsarchive.query import diff_summary, keys, zips
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.repository.catalog import Source
from fsarchive.tables import spans
from fsarchive.times import EARLIEST, LATEST, format_time
from fsarchive.units import lines
from fsarchive.views import moves, people
from fsarchive.views.parts import with_parts
from fsarchive.views.run_log import PERIODS, first_scan_times, pruned_at_start
from fsarchive.views.state import State

Points = dict[str, tuple[int, int]]  # for each source, from when to when


def diff(
    state: State,
    place: Place,
    since: int | None,
    until: int | None,
    summary: keys.By | None = None,
    depth: int = 1,
) -> Result:
    if depth < 0:
        raise UsageError(f"{option('depth')} cannot be negative ({depth})")
    by, tags = [] if summary is None else keys.parse(summary, "folder"), state.on(place.host).tags
    if column := next((key.derived for key in by if key.derived), None):
        raise UsageError(
            f"{option('summary')} cannot go by {column}, as an edit may change a file's value; "
            f"compare `fsarchive report usage --by {column}` at the two times"
        )
    if summary is not None:
        state = zips.counting(state, place)
    recorded = moves.rows(state.on(place.host).as_of(until))  # a move may lead through other sources
    state = state.on(place.host).narrowed(lambda source: place.span.reaches(source.root)).as_of(until)
    state = state.withheld_as_null("size", *(column for key in by if key.term for column in key.term.columns))
    points = _with_moved_roots(state, compared_points(state, place, since), recorded)
    rows = changes(state, place, points, recorded)

    def explain(_: Result) -> str:
        return lines(notes(Coverage(state, place), points, since))

    if summary is None:
        columns = "host, path, change, old_path, size_delta, kind, size, old_size, owner, mtime"
        host = ["host"] if len(state.hosts) > 1 else []
        shown = ["change", "size_delta", *host, "path", "old_path"]
        return Result.of(
            state,
            state.columns.without_withheld(f"select {columns} from ({rows}) order by host, path, change"),
            shown=shown,
            explain=explain,
        )
    rows = _with_names(rows, state, place, by, start_of(points))
    query, chart = diff_summary.summary(state, rows, by, place, depth, tags, (start_of(points), until))
    return Result.of(state, query, explain=explain, chart=chart)


def _with_names(rows: str, state: State, place: Place, by: list[keys.Key], since: int) -> str:
    """Only after the comparison, for which a name that a uid has gained is a change."""
    for column in sorted(
        {"owner", "group_name"} & {name for key in by if key.term for name in key.term.columns}
    ):
        if known := people.known_names(state, place.path, column, since):
            named = {
                each: f"coalesce({people.name_for(each, known)}, {each})"
                for each in (column, f"old_{column}")
            }
            rows = f"from {people.named(f'({rows})', named)}"
    return rows


def changes(state: State, place: Place, points: Points, recorded: str) -> str:
    """The query for each path that differs between the points. `recorded` has the moves."""
    periods, start = period_rows(points), start_of(points)
    dated = "(from {} e semi join {} p on e.source = p.source and e.scanned_at <= p.until)"
    errors = sql.render(
        "views/open_errors",
        errors=dated.format(state.errors(), periods),
        scans=dated.format(state.scans(), periods),
    )
    return sql.render(
        "query/diff",
        points=periods,
        versions=_may_differ(state, start, errors).versions(place.span, start),
        open_errors=errors,
        trails=moves.trails("starts", recorded),
        age=keys.TERMS["age"].over({}),
        compared=_compared(state, points),
    )


def period_rows(points: Points) -> str:
    return sql.rows(
        PERIODS, ({"source": source, "since": a, "until": b} for source, (a, b) in points.items())
    )


def start_of(points: Points) -> int:
    return min((start for start, _ in points.values()), default=EARLIEST)


def _compared(state: State, points: Points) -> str:
    """SQL for the source whose scan times a row is compared by.

    A file that replaces a root is new, even in a first scan.
    """
    sources = {(source.host, source.root): source for source in state.sources}
    cases: list[str] = []
    for inner in (source for source in state.sources if source.id in points and not source.entries.current):
        around = (sources.get((inner.host, above)) for above in names.ancestors(inner.root))
        cases += (
            f"when source = {sql.literal(outer.id)} and path = {sql.literal(inner.root)} then {sql.literal(inner.id)}"
            for outer in filter(None, around)
            if points.get(outer.id, (LATEST,))[0] > points[inner.id][0]
        )
    return f"case {' '.join(cases)} else source end" if cases else "source"


def _may_differ(state: State, start: int, errors: str) -> State:
    """Leave out the parts that have not changed since the start, unless something in them could not be listed."""
    unlisted = state.fetch(
        f"select distinct path from ({errors}) where kind in ('unlisted', 'unmounted') limit 1001"
    )
    if len(unlisted) > 1000:
        return state
    doubtful = [spans.subtree(path) for (path,) in unlisted]
    return with_parts(
        state,
        lambda part: (
            part.since is None or part.since > start or any(span.overlaps(part) for span in doubtful)
        ),
    )


def compared_points(state: State, place: Place, since: int | None) -> Points:
    """With no `since`, each source's last two scans that cover the place, or are from a list."""
    if since is not None:
        refuse_reversed(state, since)
        until = LATEST if state.at is None else state.at
        # What a source held before its first scan is not known, so its changes count from then.
        firsts = first_scan_times(state)
        return {
            source.id: (max(source.last_kept_time(since), firsts[source.id]), source.last_kept_time(until))
            for source in state.sources
            if source.id in firsts
        }
    covering = f"status in {sql.RETAINED} and (is_within({sql.literal(place.path)}, path) or path = root or from_list)"
    latest = state.fetch(
        f"select source, max(epoch_us(scanned_at), 2) from {state.scans()} where {covering} group by all"
    )
    # A source whose folder has moved away is never scanned again, so its last change would show up in every diff.
    newest = max((two[0] for _, two in latest), default=EARLIEST)
    wanted = {
        source.id for source in state.sources if not source.has_moved_away or source.scanned_at >= newest
    }
    return {source: (two[1], two[0]) for source, two in latest if source in wanted and len(two) == 2}


def refuse_reversed(state: State, since: int) -> None:
    if state.at is not None and since > state.at:
        raise UsageError(
            f"{option('from_')} ({format_time(since)}) is later than the end ({format_time(state.at)})"
        )


def _with_moved_roots(state: State, points: Points, recorded: str) -> Points:
    """A new source is compared from before its first scan, if its root left another path in the period."""
    sources, points = {source.id: source for source in state.sources}, dict(points)
    if len(sources) == 1 or not points:
        return points
    start = start_of(points)
    firsts = {
        source: first
        for source, first in first_scan_times(state).items()
        if start < first and points.get(source, (first,))[0] == first
    }
    roots = (
        f"(from {recorded} where list_contains({sql.texts([sources[each].root for each in firsts])}, path))"
    )
    for move in map(moves.Move._make, state.fetch(moves.in_order(roots)) if firsts else ()):
        if move.old_source not in points or firsts.get(move.source) != move.came_at:
            continue
        old, (since, until) = sources[move.old_source], points[move.old_source]
        # A root that has moved still counts until a scan finds it gone.
        is_gone = move.old_path != old.root or (not old.entries.current and old.scanned_at <= until)
        if is_gone and since < move.left_at and min(move.left_at, old.scanned_at) <= until:
            _, end = points.get(move.source, (since, move.came_at))
            points[move.source] = min(since, move.came_at - 1), end
    return points


def notes(coverage: Coverage, points: Points, asked: int | None) -> list[str]:
    pruned = cache(partial(pruned_at_start, coverage.state))

    def line(source: Source) -> str:
        place = names.printable(f"{source.host}:{source.root}")
        if source.id not in points:
            text = f"{place} has {'only one scan' if asked is None else 'no scan by then'} that covers this, so there is nothing to compare it with."
            return f"{text} Earlier ones were pruned." if source.id in pruned() else text
        since, until = points[source.id]
        start = format_time(since)
        if asked is not None and since > asked:
            is_pruned = source.id in pruned()
            start += (
                " (earlier scans were pruned)" if is_pruned else " (its first scan; nothing earlier is known)"
            )
        return f"{place}: from {start} to {'its last scan' if until == LATEST else format_time(until)}"

    sources = sorted(coverage.state.sources, key=lambda source: (source.host, source.root))
    found = [*map(line, sources), *coverage.notes(), "" if asked is None else coverage.age()]
    if points:
        starts, ends = zip(*points.values(), strict=True)
        found += coverage.notes_on_period(min(starts), max(ends))
    return found
