"""Following a path back through the moves, to where it and the things in it have been before."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.repository.catalog import Json
from fsarchive.tables import spans
from fsarchive.times import EARLIEST, LATEST
from fsarchive.views.moves import Move
from fsarchive.views.state import State
from fsarchive.views.stays import Stay


class _Version(NamedTuple):
    since: int
    until: int
    is_removed: bool
    inode: int | None
    btime: int | None


def earlier_stays(state: State, top: str, moves: Iterable[Move]) -> list[Stay]:
    """Outside `top`, on the state's one host. What only passed through `top` has none."""
    return _Trace(state, top, list(moves)).stays()


def during(stays: Iterable[Stay], ended_at: str = "valid_to") -> str:
    """SQL for whether a row with a `path` lies in one of the stays, given when it ended."""
    columns = {"_path": "VARCHAR", "_since": "BIGINT", "_until": "BIGINT"}
    files, folders = list[Json](), list[Json]()
    for stay in stays:
        (folders if stay.is_folder else files).append(dict(zip(columns, stay[:3], strict=True)))
    is_then = f"coalesce(epoch_us({ended_at}), {LATEST}) between _since + 1 and _until"
    return (
        f"(exists (from {sql.rows(columns, files)} where path = _path and {is_then}) "
        f"or exists (from {sql.rows(columns, folders)} where is_within(path, _path) and {is_then}))"
    )


def with_versions(state: State, stays: Sequence[Stay]) -> list[str]:
    """The paths of those stays of which the state has something."""
    if not stays:
        return []
    versions = state.versions(spans.among(stay.path for stay in stays))
    return sorted(
        path for (path,) in state.fetch(f"select distinct path from {versions} where {during(stays)}")
    )


class _Trace:
    def __init__(self, state: State, top: str, moves: list[Move]) -> None:
        self._state, self._top, self._moves = state, top, moves
        self._sources = {source.id: source for source in state.sources}
        self._arrivals = {(move.path, move.came_at) for move in moves}
        self._out_of = defaultdict[str, list[Move]](list)
        for move in moves:
            self._out_of[move.old_path].append(move)
        self._at, self._beneath = defaultdict[str, list[Stay]](list), defaultdict[str, list[Stay]](list)
        self._versions: dict[str, list[_Version]] = {}

    def stays(self) -> list[Stay]:
        self._add(Stay(self._top, EARLIEST, LATEST))
        found = []
        for time, of_scan in groupby(sorted(self._moves, key=lambda m: -m.came_at), lambda m: m.came_at):
            near = [move for move in of_scan if move.path in self._beneath or self._holding(move.path, time)]
            self._load(path for move in near for path in (move.old_path, move.path))
            for stay in [stay for move in near for stay in self._before(move)]:
                if not names.within(stay.path, self._top):
                    self._add(stay)
                    found.append(stay)
        return found

    def _add(self, stay: Stay) -> None:
        self._at[stay.path].append(stay)
        for folder in names.ancestors(stay.path):
            self._beneath[folder].append(stay)

    def _holding(self, path: str, time: int) -> list[Stay]:
        above = (stay for each in (*names.ancestors(path), path) for stay in self._at.get(each, ()))
        return [stay for stay in above if stay.since <= time < stay.until]

    def _before(self, move: Move) -> list[Stay]:
        """Where a move has brought something from: into one of the stays, or along with a folder above one."""
        time, found = move.came_at, []
        holding = self._holding(move.path, time)
        if holding and not self._escapes(move.path, time):
            is_certain = move.certain and any(stay.certain for stay in holding)
            return [Stay(move.old_path, *self._period(move), move.is_folder, is_certain)]
        for stay in self._beneath.get(move.path, ()):
            has_own_move = any((step, time) in self._arrivals for step in names.steps(move.path, stay.path))
            if stay.since <= time < stay.until and not has_own_move:
                path = names.rebased(stay.path, move.path, move.old_path)
                found.append(Stay(path, *self._period(move), stay.is_folder, move.certain and stay.certain))
        return found

    def _escapes(self, path: str, time: int) -> bool:
        """Whether what came to a path at some time was later moved out of all the stays."""
        steps = (path, *reversed(names.ancestors(path)))
        later = (
            move
            for step in steps
            for move in self._out_of.get(step, ())
            if min(move.left_at, move.came_at) > time
        )
        move = min(later, key=lambda move: move.left_at, default=None)
        if not move or not move.certain:
            return False
        self._load([path])
        snapped = self._sources[move.old_source].snapped
        if any(
            v.is_removed and time < v.until and snapped(v.until) < snapped(move.left_at)
            for v in self._versions[path]
        ):
            return False  # it was deleted before that
        path = names.rebased(path, move.old_path, move.path)
        return not self._holding(path, move.came_at) or self._escapes(path, move.came_at)

    def _period(self, move: Move) -> tuple[int, int]:
        """From when to when the thing that was moved had its old path. Prune may have dropped versions of it."""
        since, until = move.left_at, move.left_at
        snapped, is_last = self._sources[move.old_source].snapped, True
        for version in reversed([v for v in self._versions[move.old_path] if v.since < move.left_at]):
            is_reborn = None not in (version.btime, move.btime) and version.btime != move.btime
            if version.inode != move.inode or is_reborn or (version.is_removed and not is_last):
                return max(snapped(since), min(version.until, since)), until
            # A source's root may be known to have moved before a scan finds it gone.
            since, until, is_last = version.since, max(until, version.until), False
        return snapped(since), until

    def _load(self, paths: Iterable[str]) -> None:
        """The versions at these paths, the oldest first."""
        wanted = set(paths) - self._versions.keys()
        if not wanted:
            return
        self._versions |= {path: [] for path in wanted}
        until = f"coalesce(epoch_us(valid_to), {LATEST})"
        columns = (
            f"path_of(parent, name), epoch_us(valid_from), {until}, ended = 'removed', inode, epoch_us(btime)"
        )
        rows = self._state.stored(spans.among(wanted), ever=True)
        for path, *version in self._state.fetch(f"select {columns} from {rows} order by valid_from"):
            self._versions[path].append(_Version(*version))
