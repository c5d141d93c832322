"""The files that have left a place, each followed through its moves to its last version.

A move counts only if it is certain, or has the same hash at both ends.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from fsarchive import names, sql
from fsarchive.copies.evidence import HAS_NO_CONTENTS, Evidence
from fsarchive.query.places import Place, concerned
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.times import EARLIEST, LATEST
from fsarchive.views import members, moves
from fsarchive.views.checked import by_source
from fsarchive.views.content_keys import keyed_files
from fsarchive.views.filter import Filter
from fsarchive.views.folder_ends import history_of
from fsarchive.views.move_detection import changed_since
from fsarchive.views.open_errors import open_errors
from fsarchive.views.run_log import pruned_periods
from fsarchive.views.state import State

EVERYWHERE = Place(None, "/")


@contextmanager
def departures(
    db: duck.Connection, evidence: Evidence, place: Place, since: int | None, kept: Filter
) -> Iterator[str]:
    """A table with a row of `evidence` for each last version. It also has:

    | `id`, `old_host`, `old_path`, `old_size`, `left_at` | the file as it left |
    | `has_moved`, `was_edited` | whether that version is at the end of proven moves, and differs |
    | `is_there`, `move_doubt` | whether it has moved, and is still there beyond doubt; or else why not |
    | `unsure` | why its hashes may not be those of the last contents |
    | `may_be_at` | where a move that is not proven leads |
    | `ending` | of that version: `removed`, `excluded`, `unrecorded` if later ones are missing, or null |
    | `gone_at` | a copy that a scan has seen since then has outlived the file |
    """
    state, starts = evidence.state.on(place.host), "(select host, id, path, valid_from as time from {})"
    with (
        duck.named(db, _ended(evidence, place, EARLIEST if since is None else since, kept)) as ended,
        duck.named(db, f"from {moves.rows(state)}") as recorded,
        duck.named(db, f"from {moves.trails(starts.format(ended), recorded)}") as stops,
    ):
        wanted = (
            f"(select host, path, valid_to as time from {ended} where ended <> 'removed' "
            f"union all select host, path, time from {stops})"
        )
        [(first,)] = db.execute(f"select coalesce(epoch_us(min(time)), {LATEST}) from {wanted}").fetchall()
        later = changed_since(state, first - 1).versions(since=first)
        later = (
            f"(from {later} semi join {wanted} using (host, path) where valid_from >= {sql.timestamp(first)})"
        )
        query = sql.render(
            "copies/departures",
            ended=ended,
            later=evidence.files(EVERYWHERE, later),
            stops=stops,
            moves=recorded,
            history=history_of(state).versions(since=first - 1),
            pruned=pruned_periods(state),
            at=until(state),
            fleeting=evidence.fleeting(),
            is_view=bool(state.user),
        )
        with duck.named(db, query) as found:
            yield found


def until(state: State) -> str:
    """SQL for the time up to which the end of a row with a `source` is known to the state."""
    at = LATEST if state.at is None else state.at
    return by_source({source.id: source.last_kept_time(at) for source in state.sources}, at)


def emptied(state: State, place: Place, since: int) -> list[tuple[str, str, int]]:
    """The source, path and time of each folder that the last scan found gone or empty, and did not record so."""
    errors = open_errors(concerned(state, place), with_doubts=True)
    found = state.fetch(
        f"select source, path, epoch_us(max(scanned_at)) as time from {errors} "
        f"where kind in ('missing', 'unmounted') group by all having time > {since} order by all"
    )
    return [row for row in found if place.span.reaches(row[1])]


def _ended(evidence: Evidence, place: Place, since: int, kept: Filter) -> str:
    """The versions in the place that have ended, or that a scan did not find."""
    state, span = evidence.state.on(place.host), place.span
    is_over = f"valid_to > {sql.timestamp(since)} and valid_to <= {until(state)}"
    history = f"(from {history_of(state).versions(span, since)} where {is_over})"
    if since > EARLIEST:
        history = f"(from {history} union all from {_bereft(evidence.state, place, since, history)})"
    selects = [f"select *, valid_to as left_at from {evidence.files(place, history)}"]
    gone = emptied(state, place, since)
    for source in state.sources:
        times = {path: time for its, path, time in gone if its == source.id}
        for folder in names.topmost(times):
            rows = state.only(source).entries(spans.subtree(max(folder, place.path, key=len)))
            selects.append(f"select *, {sql.timestamp(times[folder])} from {evidence.files(place, rows)}")
    is_wanted = "true"
    if kept:
        chosen = kept.kept(state.versions(span), state, span, ever=True)
        is_wanted = f"(source, path, valid_from) in (select (source, path, valid_from) from {chosen})"
    rows = sql.union(selects, {})
    return f"select *, row_number() over () as id, {is_wanted} as is_wanted from {rows} where not {HAS_NO_CONTENTS}"


def _bereft(state: State, place: Place, since: int, recent: str) -> str:
    """The versions in the place that ended before `since`, if their contents, or a member's, have left a path after it.

    They may have lost their last copy. A content that the `recent` versions report anyway is left out.
    """
    past, start = history_of(state), sql.timestamp(since)
    digests = f"select digest from {past.versions(since=since)} where valid_to > {start}"
    earlier, is_concerned = past.on(place.host), "digest in (from digests)"
    if members.exist(state):
        containers = keyed_files(past, ever=True, where=f"valid_to > {start}")
        digests += f" union all select digest from {members.of(state, containers, replaced=True)}"
        inside = members.of(state, keyed_files(earlier, place.span, ever=True), replaced=True)
        is_concerned += (
            f" or digest in (select container_content from {inside} semi join digests using (digest))"
        )
    return (
        f"(with digests as materialized ({digests}) from {earlier.versions(place.span)} "
        f"anti join (from {recent} where ended = 'removed') using (digest) "
        f"where valid_to <= least({start}, {until(state)}) and ({is_concerned}))"
    )
