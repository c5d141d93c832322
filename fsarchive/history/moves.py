"""Recording moves. A scan does it in its commit, for each move of which it has seen the second end."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from fsarchive import sql
from fsarchive.errors import DamagedError
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.times import EARLIEST
from fsarchive.views import move_detection, moves
from fsarchive.views.folder_ends import history_of
from fsarchive.views.move_detection import facts
from fsarchive.views.moves import Move
from fsarchive.views.state import State


class Scanned(NamedTuple):
    source: Source  # as it was before
    time: int
    has_folder: Callable[[str, int], bool]  # whether a path has the folder with some inode now


def with_moves(
    tables: Tables, catalogs: Sequence[Catalog], scan: Scanned
) -> tuple[list[Catalog], list[Move]]:
    """The catalogs, which have a scan already, with the moves that it completed; and those moves."""
    state = State(tables.writer.store, tuple(catalogs)).on(scan.source.host)
    try:
        with translated_errors(state.store):
            found = _found_by(tables, state, scan)
    except DamagedError:  # damage elsewhere must not stop a scan
        state = state.sound()
        found = _found_by(tables, state, scan)
    if not found:
        return _recorded(tables, catalogs, state, None), []
    of_scan = f"(from {found} where {_is_of(scan)})"
    completed = map(Move._make, tables.connection.execute(moves.in_order(of_scan)).fetchall())
    return _recorded(tables, catalogs, state, found), list(completed)


def with_older_moves(tables: Tables, catalogs: Sequence[Catalog]) -> list[Catalog]:
    """The catalogs with the moves in their history from before format 3, before some of it is removed."""
    state = State(tables.writer.store, tuple(catalogs))
    state = state.on(*{source.host for source in state.sources if not source.has_moves}).sound()
    if not any(source.entries.history for source in state.sources):
        return _recorded(tables, catalogs, state, None)
    return _recorded(tables, catalogs, state, _saved(tables, [moves.unrecorded(state, EARLIEST)]))


def _is_of(scan: Scanned) -> str:
    this = f"({sql.literal(scan.source.id)}, {sql.timestamp(scan.time)})"
    return f"((old_source, left_at) = {this} or (source, came_at) = {this})"


def _found_by(tables: Tables, state: State, scan: Scanned) -> str | None:
    """A table of new moves. The search is costly to plan, so it runs only if something has left its path."""
    if len(state.sources) == 1 and not state.sources[0].entries.history:
        return None
    since, db = _start(tables, state, scan), tables.connection
    ends = move_detection.ends_since(state, since)
    strays = sql.render(
        "history/strays",
        source=sql.literal(scan.source.id),
        time=sql.timestamp(scan.time),
        since=sql.timestamp(since),
    )
    [(has_gone, has_strays)] = db.execute(
        f"with {ends} select exists (from gone), exists ({strays})"
    ).fetchall()
    found = []
    if has_strays:
        # They were last seen longer ago, or are the roots of sources that no scan has found gone.
        roots = state.narrowed(lambda source: source.id != scan.source.id).stored(spans.ROOTS)
        older = f"(from {history_of(state).stored(spans.EVERYTHING, ever=True)} where ended = 'removed' union all by name from {roots})"
        query = sql.render("history/strays_before", ends=ends, strays=strays, older=facts(state, older))
        for source, root, inode, seen_at in db.execute(query).fetchall():
            if source is None:
                since, has_gone = min(since, seen_at), True
            elif not scan.has_folder(root, inode):
                found.append(_of_root(state, source, scan))
    if has_gone:
        found.append(moves.unrecorded(state, since, _is_of(scan)))
    return _saved(tables, found) if found else None


def _start(tables: Tables, state: State, scan: Scanned) -> int:
    """The time after which the other ends of this scan's moves were recorded, if they were moved directly."""
    if not all(source.has_moves for source in state.sources):
        return EARLIEST
    if not scan.source.head:
        return min(source.scanned_at for source in state.sources) - 1
    ended = history_of(state.only(scan.source)).stored(spans.EVERYTHING, ever=True, since=scan.time - 1)
    query = f"select epoch_us(min(checked_at)) from {ended} where valid_to = {sql.timestamp(scan.time)}"
    [(last_seen,)] = tables.connection.execute(query).fetchall()
    return min(scan.source.scanned_at, last_seen or scan.time)


def _of_root(state: State, moved: str, scan: Scanned) -> str:
    """The moves out of a source whose root this scan has found at another path."""
    time, old = sql.timestamp(scan.time), state.narrowed(lambda source: source.id == moved)
    gone = f"(select * replace ({time} as valid_to) from {old.stored(spans.EVERYTHING)})"
    come = f"(from {state.only(scan.source).stored(spans.EVERYTHING)} where valid_from = {time})"
    return moves.not_stored(state, move_detection.between(facts(state, gone), facts(state, come)))


def _saved(tables: Tables, found: list[str]) -> str:
    return tables.saved(
        f"select *, uuid()::varchar as move from {sql.union((f'from {f}' for f in found), {})}"
    )


def _recorded(
    tables: Tables, catalogs: Sequence[Catalog], searched: State, found: str | None
) -> list[Catalog]:
    """Each end of a move goes to its own source, so that a label on either hides the move."""
    ends, with_ends = f"({sql.render('history/move_ends', moves=found)})", set[str]()
    if found:
        with_ends = {
            source
            for (source,) in tables.connection.execute(f"select distinct source from {ends}").fetchall()
        }

    def extended(catalog: Catalog, source: Source) -> Source:
        if source.id in with_ends:
            its = f"(select * exclude (source) from {ends} where source = {sql.literal(source.id)})"
            source = with_ends_added(tables, catalog, source, its)
        return replace(source, has_moves=True)

    due = with_ends | {source.id for source in searched.sources if not source.has_moves}
    return [c.with_sources(*(extended(c, s) for s in c.sources if s.id in due)) for c in catalogs]


def with_ends_added(tables: Tables, catalog: Catalog, source: Source, ends: str) -> Source:
    files = tables.append(f"{catalog.folder(source)}/moves", registry.MOVES, source.moves.history, ends)
    return source.with_tables(moves=Table(history=files)) if files else source
