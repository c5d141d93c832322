"""The moves that scans have recorded. Each end of a move is a row in the table `moves` of its own source.

So a label, a split, `forget` and a merge need no code for moves, and a move shows only to a reader of both ends.

A source's root needs no scan of its own: the scan that finds it elsewhere checks that its disk no longer has the old
path. `forget` removes a move with its names, and `merge` finds none between the archives that it joins.
"""

from typing import NamedTuple

from fsarchive import schema, sql
from fsarchive.tables.spans import EVERYTHING
from fsarchive.times import EARLIEST
from fsarchive.views import move_detection
from fsarchive.views.state import State

_ENDS = dict.fromkeys(("host", "source", "visibility"), "VARCHAR") | schema.MOVES


class Move(NamedTuple):
    host: str
    old_path: str
    path: str
    left_at: int  # the scan that found the old path gone
    came_at: int  # the scan that first saw the new path; either may be the earlier
    is_folder: bool
    evidence: str
    certain: bool
    old_source: str
    source: str
    inode: int | None  # at the old path, as is the birth time
    btime: int | None

    @property
    def scanned_at(self) -> int:
        return max(self.left_at, self.came_at)


def recorded(state: State) -> list[Move]:
    """The oldest first."""
    return list(map(Move._make, state.fetch(in_order(rows(state)))))


def in_order(moves: str) -> str:
    """The query whose rows are `Move`s."""
    columns = (
        f"epoch_us({name})" if name in ("left_at", "came_at", "btime") else name for name in Move._fields
    )
    return f"select {', '.join(columns)} from {moves} order by came_at, left_at, host, path, old_path"


def rows(state: State) -> str:
    """The topmost moves that were known at the state's time, with the fields of `Move`."""
    state = state.withheld_as_null()
    found = joined(ends(state))
    hosts = {source.host for source in state.sources if not source.has_moves}
    if any(source.entries.history for source in state.on(*hosts).sources):
        found = f"(from {found} union all from {unrecorded(state.on(*hosts).as_of(None), EARLIEST)})"
    if state.at is not None:
        found = f"(from {found} where greatest(left_at, came_at) <= {sql.timestamp(state.at)})"
    return found


def trails(starts: str, moves: str) -> str:
    """For rows of `host`, `id`, `path` and `time`, the same for each later stop, with its `step` and `certain`.

    What lies at a stop may still be another file.
    """
    return f"({sql.render('views/trails', starts=starts, moves=moves)})"


def ends(state: State) -> str:
    found = sql.union(state.selects("moves", EVERYTHING, EARLIEST), _ENDS)
    if not state.user:
        return found
    return f"({sql.render('views/shown_moves', ends=found, versions=state.stored(EVERYTHING, ever=True))})"


def joined(ends: str) -> str:
    return f"({sql.render('views/moves', ends=ends)})"


def unrecorded(
    state: State, since: int, is_new: str = "false", also_gone: str = "", also_come: str = ""
) -> str:
    """The moves after some time that have an end in a source from before format 3, or of which `is_new` holds."""
    older = sql.texts([source.id for source in state.sources if not source.has_moves])
    found = move_detection.detected(move_detection.ends_since(state, since, also_gone, also_come))
    wanted = (
        f"(from {found} where old_path <> path and ({is_new} or list_has_any({older}, [old_source, source])))"
    )
    stored = joined(ends(state))
    return f"(from {wanted} anti join {stored} using (host, old_path, path, came_at))"
