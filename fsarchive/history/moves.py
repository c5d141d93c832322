"""Recording moves. A scan does it in its commit, for each move of which it has seen the second end."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.errors import DamagedError
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spans import EVERYTHING, ROOTS, among, subtree
from fsarchive.times import EARLIEST
from fsarchive.views import move_detection, moves
from fsarchive.views.folder_ends import history_of
from fsarchive.views.move_detection import facts
from fsarchive.views.moves import Move
from fsarchive.views.parts import without_damaged_sources
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered


class Scanned(NamedTuple):
    source: Source  # as it was before
    time: int
    has_left: Callable[
        [str, int, int | None], bool
    ]  # whether a folder is gone, by its path, inode and device


def with_moves(
    tables: Tables, catalogs: Sequence[Catalog], scan: Scanned
) -> tuple[list[Catalog], list[Move]]:
    """The catalogs, which have a scan already, with the moves that it completed; and those moves."""
    state = unfiltered(tables.writer.store, tuple(catalogs)).on(scan.source.host)
    try:
        with translated_errors(state.store):
            return _recorded(tables, catalogs, state, _search(state, scan), _is_of(scan))
    except DamagedError:  # damage elsewhere must not stop a scan
        sound = without_damaged_sources(state)
        return _recorded(tables, catalogs, sound, _search(sound, scan), _is_of(scan))


def with_older_moves(tables: Tables, catalogs: Sequence[Catalog]) -> list[Catalog]:
    """The catalogs with the moves in their history from before format 3, before some of it is removed."""
    state = unfiltered(tables.writer.store, tuple(catalogs))
    state = without_damaged_sources(
        state.on(*{source.host for source in state.sources if not source.has_moves})
    )
    search = moves.unrecorded(state, EARLIEST) if _has_history(state, EARLIEST) else None
    return _recorded(tables, catalogs, state, search, "false")[0]


def with_ends_added(tables: Tables, catalog: Catalog, source: Source, ends: str) -> Source:
    files = tables.append(f"{catalog.folder(source)}/moves", registry.MOVES, source.moves.history, ends)
    return source.with_tables(moves=Table(history=files)) if files else source


def has_later_ends(source: Source) -> bool:
    """Whether another source's scan has recorded a move of this one's since its last scan."""
    return any((file.until or 0) > source.scanned_at for file in source.moves.history)


def _is_of(scan: Scanned) -> str:
    this = f"({sql.literal(scan.source.id)}, {sql.timestamp(scan.time)})"
    return f"((old_source, left_at) = {this} or (source, came_at) = {this})"


def _has_history(state: State, since: int) -> bool:
    return any((file.until or 0) > since for source in state.sources for file in source.entries.history)


def _search(state: State, scan: Scanned) -> str | None:
    """The query of the new moves. The detector is slow to plan, so cheaper queries first tell where it can find any."""
    if len(state.sources) == 1 and not _has_history(state, EARLIEST):
        return None
    # A folder can go and come back between two scans of its source, which then has no version to show for it.
    returned = _left_unseen(state, scan)
    since, left = _traces(state, scan, returned)
    others = state.narrowed(lambda source: source.id != scan.source.id)
    also_gone = _dated(others, left, "valid_to", scan.time)
    also_come = _dated(state.only(scan.source), returned, "valid_from", scan.time)
    if not all(source.has_moves for source in state.sources):
        since = EARLIEST
    elif _has_history(state, since) and not (left or returned):
        query = sql.render(
            "history/sharing_keys",
            ends=move_detection.ends_since(state, since),
            source=sql.literal(scan.source.id),
            time=sql.timestamp(scan.time),
        )
        involved = {source for (source,) in state.fetch(query)}
        state = state.narrowed(lambda source: source.id in involved)
    if not (left or _has_history(state, since)):
        return None
    return moves.unrecorded(state, since, _is_of(scan), also_gone, also_come)


def _dated(state: State, folders: list[str], column: str, time: int) -> str:
    """The query of all that some folders hold, as if it had ended or begun at some time."""
    return " union all ".join(
        f"select * replace ({sql.timestamp(time)} as {column}) from {state.stored(subtree(folder))}"
        for folder in names.topmost(folders)
    )


def _left_unseen(state: State, scan: Scanned) -> list[str]:
    """The source's folders that the scans of others have found elsewhere since its last scan."""
    if not has_later_ends(scan.source):
        return []
    ends, since = moves.ends(state.only(scan.source)), sql.timestamp(scan.source.scanned_at)
    query = f"select path_of(parent, name) from {ends} where is_old and is_folder and valid_from > {since}"
    return [path for (path,) in state.fetch(query)]


def _traces(state: State, scan: Scanned, returned: list[str]) -> tuple[int, list[str]]:
    """The time after which the other ends of a scan's moves lie; and the folders that it has found elsewhere,
    although their own sources still have them.
    """
    own, time = state.only(scan.source), sql.timestamp(scan.time)
    ended = (
        f"(from {history_of(own).stored(EVERYTHING, ever=True, since=scan.time - 1)} where valid_to = {time})"
    )
    changed = move_detection.changed_since(own, scan.time - 1).stored(EVERYTHING)
    # A new hard link does not come from one that was deleted long ago.
    begun = f"(from {changed} where valid_from = {time} and (kind = 'dir' or coalesce(nlink = 1, true)))"
    since = scan.source.scanned_at if scan.source.head else min(s.scanned_at for s in state.sources) - 1
    strays = sql.render(
        "history/strays",
        begun=facts(own, begun),
        ended=facts(own, ended),
        since=sql.timestamp(since),
    )
    if returned:
        strays = f"({strays}) union from {facts(own, own.stored(among(returned)))}"
    [(last_seen, has_strays)] = state.fetch(
        f"select epoch_us(min(checked_at)), exists ({strays}) from {ended}"
    )
    since = min(since, last_seen or since)
    if not has_strays:
        return since, []
    # A source inside this one will be found gone by its own scan.
    outside = state.narrowed(lambda source: not names.within(source.root, scan.source.root))
    folders = f"{outside.stored(EVERYTHING if returned else ROOTS)} where kind = 'dir'"
    removed = f"from {history_of(state).stored(EVERYTHING, ever=True)} where ended = 'removed'"
    older = facts(state, f"({removed} union all by name from {folders})")
    [(last_seen, found)] = state.fetch(sql.render("history/strays_before", strays=strays, older=older))
    left = [path for path, inode, device in found or () if scan.has_left(path, inode, device)]
    return min(since, last_seen or since), left


def _recorded(
    tables: Tables, catalogs: Sequence[Catalog], searched: State, search: str | None, is_wanted: str
) -> tuple[list[Catalog], list[Move]]:
    """Each end of a move goes to its own source, so that a label on either hides the move."""
    changed = {source.id: replace(source, has_moves=True) for source in searched.sources}
    db, wanted = tables.connection, list[Move]()
    if search:
        with duck.named(db, f"select *, uuid()::varchar as move from {search}") as found:
            ends = f"({sql.render('history/move_ends', moves=found)})"
            homes = {source.id: catalog for catalog in catalogs for source in catalog.sources}
            for (source,) in db.execute(f"select distinct source from {ends}").fetchall():
                its = f"(select * exclude (source) from {ends} where source = {sql.literal(source)})"
                changed[source] = with_ends_added(tables, homes[source], changed[source], its)
            wanted += map(
                Move._make, db.execute(moves.in_order(f"(from {found} where {is_wanted})")).fetchall()
            )
    return [c.with_sources(*(changed.get(s.id, s) for s in c.sources)) for c in catalogs], wanted
