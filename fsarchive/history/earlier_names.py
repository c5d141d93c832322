"""Following a path back through the moves, to where it and the things in it have been before."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.repository.catalog import Json
from fsarchive.tables import spans
from fsarchive.times import EARLIEST, LATEST
from fsarchive.views import moves
from fsarchive.views.moves import Move
from fsarchive.views.state import State
from fsarchive.views.stays import Stay

# As `valid_to` for a version: an end at which something arrived belongs to the stay that begins then.
END_TIME = "valid_from + to_microseconds((not is_old)::integer)"


class _Version(NamedTuple):
    since: int
    until: int
    is_removed: bool
    is_folder: bool
    inode: int | None
    btime: int | None


def _is_same(one: _Version | Move, other: _Version | Move) -> bool:
    return one.inode == other.inode and (one.btime == other.btime or None in (one.btime, other.btime))


def earlier_stays(state: State, top: str) -> list[Stay]:
    """Outside `top`, on the state's one host. What only passed through `top` has none."""
    return _Trace(state, top).stays()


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


def recorded_paths(state: State, stays: Sequence[Stay]) -> list[str]:
    """The paths of those stays of which the state has a version, or after a prune just the end of a move."""
    if not stays:
        return []
    paths = {stay.path for stay in stays}
    ends = f"(select *, path_of(parent, name) as path from {moves.ends(state)})"
    found = state.fetch(
        f"select path from {state.versions(spans.among(paths))} where {during(stays)} "
        f"union select path from {ends} where {during(stays, END_TIME)}"
    )
    return sorted({max(paths.intersection([*names.ancestors(path), path]), key=len) for (path,) in found})


class _Trace:
    def __init__(self, state: State, top: str) -> None:
        self._state, self._top, self._moves = state, top, moves.recorded(state)
        self._sources = {source.id: source for source in state.sources}
        self._into, self._out_of = defaultdict[str, list[Move]](list), defaultdict[str, list[Move]](list)
        for move in self._moves:
            self._into[move.path].append(move)
            self._out_of[move.old_path].append(move)
        self._at, self._beneath = defaultdict[str, list[Stay]](list), defaultdict[str, list[Stay]](list)
        self._versions: dict[str, list[_Version]] = {}

    def stays(self) -> list[Stay]:
        self._add(Stay(self._top, EARLIEST, LATEST))
        found = []
        for time, of_scan in groupby(reversed(self._moves), lambda move: move.came_at):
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
        time = move.came_at
        holding = self._holding(move.path, time)
        if holding and not self._escapes(move.path, time, surely=True):
            has_stayed = not self._escapes(move.path, time, surely=False)
            is_certain = move.certain and has_stayed and any(stay.certain for stay in holding)
            return [Stay(move.old_path, *self._period(move), move.is_folder, is_certain)]
        carried = {}
        for stay in self._beneath.get(move.path, ()):
            own = (each for step in names.steps(move.path, stay.path) for each in self._into.get(step, ()))
            if stay.since <= time < stay.until and all(each.came_at != time for each in own):
                carried[stay] = names.rebased(stay.path, move.path, move.old_path)
        self._load([*carried.values(), *(stay.path for stay in carried)])
        return list(filter(None, (self._carried(move, stay, path) for stay, path in carried.items())))

    def _period(self, move: Move) -> tuple[int, int]:
        """From when to when the thing that was moved had its old path."""
        versions = [version for version in self._versions[move.old_path] if version.since < move.left_at]
        others = [v for v in versions if not _is_same(v, move) or (v.is_removed and v is not versions[-1])]
        own = versions[versions.index(others[-1]) + 1 :] if others else versions
        starts = [self._earliest(move, own[0].since if own else move.left_at)]
        starts += (min(version.until, move.left_at) for version in others)
        for arrival in self._into.get(move.old_path, ()):
            if arrival.came_at < move.left_at:
                is_another = arrival.certain and not _is_same(arrival, move)
                starts.append(arrival.came_at + 1 if is_another else arrival.came_at)
        # A source's root may be known to have moved before a scan finds it gone.
        return max(starts), max([move.left_at, *(version.until for version in own)])

    def _carried(self, move: Move, stay: Stay, path: str) -> Stay | None:
        """The stay at a path in a moved folder, if something was there when the folder left."""
        (since, until), is_certain = self._period(move), stay.certain and move.certain
        versions = [v for v in self._versions[path] if v.since < move.left_at and v.until > since]
        if not versions:
            is_pruned = self._earliest(move, move.left_at) < move.left_at - 1
            return Stay(path, since, until, stay.is_folder, is_certain) if is_pruned else None
        first, last = versions[0], versions[-1]
        if last.until <= self._earliest(move, move.left_at):
            return None
        for version, later in pairwise(versions):
            # A file that an editor has replaced is still the same document.
            if version.is_removed or (version.is_folder and not _is_same(version, later)):
                since, first = version.until, later
        arrived = [v for v in self._versions[stay.path] if v.since <= move.came_at < v.until]
        since, until = max(since, self._earliest(move, first.since)), max(move.left_at, last.until)
        return Stay(
            path, since, until, last.is_folder, is_certain and all(_is_same(last, v) for v in arrived)
        )

    def _escapes(self, path: str, time: int, *, surely: bool) -> bool:
        """Whether what came to a path at some time was later moved out of all the stays."""
        leaving = (
            move for step in (path, *reversed(names.ancestors(path))) for move in self._out_of.get(step, ())
        )
        later = (move for move in leaving if min(move.left_at, move.came_at) > time)
        move = min(later, key=lambda move: move.left_at, default=None)
        if not move or (surely and not move.certain):
            return False
        self._load([path])
        if any(
            v.is_removed and time < v.until <= self._earliest(move, move.left_at)
            for v in self._versions[path]
        ):
            return False  # it was deleted before that
        path = names.rebased(path, move.old_path, move.path)
        return not self._holding(path, move.came_at) or self._escapes(path, move.came_at, surely=surely)

    def _earliest(self, move: Move, time: int) -> int:
        """What a scan of a move's old source shows may date from any time after this, as prune drops versions."""
        return self._sources[move.old_source].last_kept_time(time - 1)

    def _load(self, paths: Iterable[str]) -> None:
        """The versions at these paths, the oldest first."""
        wanted = set(paths) - self._versions.keys()
        if not wanted:
            return
        self._versions |= {path: [] for path in wanted}
        until = f"coalesce(epoch_us(valid_to), {LATEST})"
        columns = f"path_of(parent, name), epoch_us(valid_from), {until}, ended = 'removed', kind = 'dir', inode, epoch_us(btime)"
        rows = self._state.stored(spans.among(wanted), ever=True)
        for path, *version in self._state.fetch(f"select {columns} from {rows} order by valid_from"):
            self._versions[path].append(_Version(*version))
