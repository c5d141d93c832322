"""Where did my data go? What has become of the files that left a place, as of the last scans."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from fsarchive import names, sql, times
from fsarchive.copies import departures
from fsarchive.copies.departures import EVERYWHERE
from fsarchive.copies.evidence import Evidence, advice
from fsarchive.copies.survivors import EXCLUDED, Search
from fsarchive.errors import option
from fsarchive.output.result import Result
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.storage import duck
from fsarchive.units import format_size, lines
from fsarchive.views import derived, members
from fsarchive.views.filter import Filter
from fsarchive.views.state import State

_WORRYING = ("lost", "unknown")
STATUSES = (*_WORRYING, "moved", "elsewhere", "packed", "stored")
_ORDER = "status <> 'lost', status <> 'unknown', size desc, host, path, left_at"
# For `Result.then`: the lost and unknown files, each under the last name that it had in the place.
PROBLEMS = f"from result where is_last_name and status in {_WORRYING} order by {_ORDER}"


def departed(
    state: State, place: Place, since: int | None = None, kept: Filter | None = None, *, every: bool = True
) -> Result:
    """A row for each time that a file left a path in the place; without `every`, only the `PROBLEMS`."""
    state = state.withheld_as_errors()
    evidence = Evidence(state)
    with state.store.database.cursor() as db, duck.within_deadline(db), ExitStack() as tables:
        left = tables.enter_context(departures.departures(db, evidence, place, since, kept or Filter()))
        search = Search(evidence, left, db, lambda query: tables.enter_context(duck.named(db, query)))
        query = sql.render(
            "copies/lost",
            departures=left,
            sought=search.sought,
            copies=search.copies,
            rivalled=search.rivalled,
            stored=search.stored,
            excluded=EXCLUDED,
            since=sql.timestamp(times.EARLIEST if since is None else since),
            no_hash=sql.literal("this view has no hash of it" if state.user else "it has no hash"),
            worrying=_WORRYING,
        )
        rows = search.table(query)
        counts = search.fetch(
            f"select status, count(*), sum(size) from {rows} where is_last_name group by status"
        )
        unhashed = [
            source for (source,) in search.fetch(f"select distinct source from {search.rivalled}") if source
        ]
        lacks_hashes = bool(search.fetch(f"from {search.sought} where coalesce(digest, md5) is null limit 1"))
        listed = f"from result order by {_ORDER}" if every else PROBLEMS
        found = db.sql(f"with result as (from {rows}) {listed}").to_arrow_table()
    shown = ["status", "size", *(["host"] if len(state.hosts) > 1 else []), "path", "left_at"]
    shown += ["copy_host"] if len(state.hosts) > 1 else []
    shown += ["copy", *(["copy_volume", "copy_checked_at"] if every else []), "reason"]
    totals = {status: (count, size) for status, count, size in counts}

    def explain(_: Result) -> str:
        notes = [*_notes(Coverage(state, place), since, totals, unhashed, every)]
        if lacks_hashes and not state.user:
            notes.append(
                "Copies are found by hash. `fsarchive ingest --content hash` records them from now on."
            )
        if kept:
            notes.append(names.printable(f"Only files with the {kept} count."))
        return lines(notes)

    return replace(Result.holding(found, shown=shown), _explain=explain)


def _notes(
    coverage: Coverage,
    since: int | None,
    totals: dict[str, tuple[int, int | None]],
    unhashed: list[str],
    every: bool,
) -> Iterator[str]:
    state, start = coverage.state, times.EARLIEST if since is None else since
    counts = [
        f"{totals[status][0]:,} {status} ({format_size(totals[status][1] or 0)})"
        for status in STATUSES
        if status in totals
    ]
    when = "" if since is None else f" since {times.format_time(since)}"
    if not totals:
        yield names.printable(f"The scans show no file that has left {coverage.place}{when}.")
    else:
        left = "left" if since is None else f"left, or lost their last copy,{when}"
        way_back = (
            f" To get a stored one back, give `cat` its copy, and its copy_checked_at as {option('at')}."
        )
        yield f"Files that {left}: {', '.join(counts)}.{way_back if 'stored' in totals else ''}"
    if not every and totals.keys() - _WORRYING:
        yield f"{option('all', True)} shows where the others are."
    sources = {source.id: source for source in state.sources}
    emptied = [
        (sources[source], path) for source, path, _ in departures.emptied(state, coverage.place, start)
    ]
    yield advice(state, f"select unnest({sql.texts(unhashed)})", "hash", () if state.user else emptied)
    if any(
        start < until and begin < (state.at or times.LATEST)
        for s in coverage.owners.sources
        for begin, until in s.pruned
    ):
        yield "Some scans were pruned. Files that only they saw are not listed."
    yield from replace(coverage, subject="The rows").notes()
    everywhere = Coverage(state, EVERYWHERE)
    if totals.keys() & _WORRYING:
        yield from _where_else(everywhere)
    if totals.keys() & {"moved", "elsewhere", "packed"}:
        yield everywhere.age("A copy may be gone since its last scan")
    yield coverage.age()


def _where_else(everywhere: Coverage) -> Iterator[str]:
    """Where a copy may be that the search could not find."""
    state = everywhere.state
    yield everywhere.labelled(f"Copies were not sought in {{}}; {option('all_auths', True)} does that.")
    if state.user:
        yield names.printable(f"Copies were sought only in what {state.user.name} may read.")
        return
    # Counting them would take longer than the search.
    containers = f"select 1 from {members.containers(state)}"
    if state.fetch(f"{containers} where not is_computed limit 1"):
        yield f"Copies may lie in containers that were not looked into; run: {members.command(None, state.at)}"
    damaged = f"select 1 from {derived.stored_members(state)} where error is not null limit 1"
    if (
        members.exist(state)
        and state.fetch(damaged)
        and state.fetch(f"{containers} where error is not null limit 1")
    ):
        yield "Copies may lie in containers that could not be read to the end; `fsarchive find --inside` names them."
