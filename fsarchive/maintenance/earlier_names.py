"""Where the files and folders that are being forgotten have been before, and where their bytes remain."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.mounted import Disks
from fsarchive.posix import birth
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.times import EARLIEST, LATEST
from fsarchive.views.moves import Move, moves_in
from fsarchive.views.state import State


class Name(NamedTuple):
    source: str
    path: str
    inode: int


class FolderStay(NamedTuple):
    """The time that a folder spent at a path. All that was in it then belongs to its history."""

    source: str
    path: str
    since: int
    until: int


class Earlier(NamedTuple):
    files: list[Name]
    folders: list[FolderStay]

    @property
    def sources(self) -> set[str]:
        return {name.source for name in self.files} | {stay.source for stay in self.folders}

    @property
    def paths(self) -> set[str]:
        return {name.path for name in self.files} | {stay.path for stay in self.folders}

    @property
    def condition(self) -> str:
        """SQL for whether a version is one of those under these names."""
        columns = {"source": "VARCHAR", "path": "VARCHAR", "inode": "UBIGINT"}
        rows = sql.rows(columns, (name._asdict() for name in self.files))
        of_file = f"kind <> 'dir' and (source, path, inode) in (select (source, path, inode) from {rows})"
        of_folders = (
            f"source = {sql.literal(source)} and is_within(path, {sql.literal(path)}) and epoch_us(valid_to) between {since + 1} and {until}"
            for source, path, since, until in self.folders
        )
        return f"(valid_to is not null and list_bool_or([{', '.join([of_file, *of_folders])}]))"

    def span(self, source: str) -> Span:
        """It holds those versions of one source."""
        if any(stay.source == source for stay in self.folders):
            return spans.EVERYTHING
        return spans.among(name.path for name in self.files if name.source == source)


def earlier_names(state: State, top: str, goes: str) -> Earlier:
    """The paths that `top` and the things in it had before they were moved. `goes` is true of their versions there.

    A rename keeps the inode, size and mtime; a new file on a reused inode does not.
    """
    moves = _moves(state.narrowed(lambda s: not s.settings.ignore_inodes and names.within(top, s.root)), top)
    folders = [
        stay
        for source, its in moves.items()
        for stay in _stays(state, source, top, its)
        if state.fetch(f"select 1 from {state.stored(spans.only(stay.path), ever=True)} limit 1")
    ]
    found = Earlier(_names_before_edits(state, goes), folders)
    while more := state.fetch(
        sql.render(
            "maintenance/earlier_names", versions=state.versions(), goes=f"({goes} or {found.condition})"
        )
    ):
        found.files.extend(map(Name._make, more))
    return found


def _moves(state: State, top: str) -> dict[str, list[Move]]:
    """Newest first. If all in a moved folder has changed, only its birth time tells it from a new one on its inode."""
    found, disks = (
        defaultdict(set, {source: set(its) for source, its in moves_in(state).items()}),
        Disks(state),
    )
    sources = {source.id: source for source in state.sources}
    query = sql.render("maintenance/possible_moves", versions=state.versions(), top=sql.literal(top))
    for source, was, path, time, inode, changed_at, now in state.fetch(query):
        is_known = not found[source].isdisjoint(_with_parents(Move(was, path, time)))
        if not is_known and _was_born(disks.real_path(sources[source], now), inode, by=changed_at):
            found[source].add(Move(was, path, time))
    return {source: sorted(moves, key=lambda move: (-move.time, move)) for source, moves in found.items()}


def _with_parents(move: Move) -> Iterator[Move]:
    """A move, and those of the folders above that would bring it about."""
    yield move
    while (old := names.split(move.was))[1] == (new := names.split(move.path))[1] and old[0]:
        yield (move := Move(old[0], new[0], move.time))


def _was_born(real: str | None, inode: int, *, by: int) -> bool:
    return bool(real and (born := birth.of_path(names.decode(real), inode)) and born <= by)


def _stays(state: State, source: str, top: str, moves: list[Move]) -> Iterator[FolderStay]:
    known, left = (
        [FolderStay(source, top, EARLIEST, LATEST)],
        dict[str, int](),
    )  # `left`: when others left a path
    for was, path, time in moves:
        then = [stay.path for stay in known if stay.since <= time < stay.until]
        earlier = [was for later in then if names.within(path, later)][:1] or [
            names.rebased(later, path, was) for later in then if names.within(later, path)
        ]
        # A folder that only passed through keeps its history.
        if not earlier or any(left.get(each, EARLIEST) > time for each in (*names.ancestors(path), path)):
            left.setdefault(was, time)
            continue
        for folder in (folder for folder in earlier if not names.within(folder, top)):
            known.append(FolderStay(source, folder, _arrival(state, source, was, time), time))
            yield known[-1]


def _arrival(state: State, source: str, folder: str, left_at: int) -> int:
    """When the folder that left a path at some time had come there."""
    rows = state.narrowed(lambda each: each.id == source).stored(spans.only(folder), ever=True)
    versions = state.fetch(
        f"select epoch_us(valid_from), epoch_us(valid_to), inode from {rows} where epoch_us(valid_to) <= {left_at} order by 1 desc"
    )
    came = left_at
    for since, until, inode in versions:
        came = since if until == came and inode == versions[0][2] else came
    return came


def _names_before_edits(state: State, goes: str) -> list[Name]:
    """Earlier names of files that were also edited, which changes size and mtime.

    If the inode's birth time is before a record of it, that record is of the same file.
    """
    sources = {source.id: source for source in state.sources if not source.settings.ignore_inodes}
    rows = state.narrowed(lambda source: source.id in sources).versions()
    disks, found = Disks(state), set[Name]()
    for source, path, inode, changed_at, its_source, its_path in state.fetch(
        sql.render("maintenance/edited_names", versions=rows, goes=goes)
    ):
        if _was_born(disks.real_path(sources[its_source], its_path), inode, by=changed_at):
            found.add(Name(source, path, inode))
    return sorted(found)


def possible_names(state: State, goes: str) -> list[str]:
    """Paths that may have been one of these files before an edit, or else another file."""
    found = state.fetch(sql.render("maintenance/possible_names", versions=state.versions(), goes=goes))
    return [f"{host}:{path}" for host, path in found]


def same_bytes(state: State, goes: str) -> list[str]:
    judged = f"select host, path, size, digest, coalesce({goes}, false) as goes from {state.versions()} v"
    query = f"with judged as ({judged}) select distinct host, path from judged where not goes and size > 0 and digest in (select digest from judged where goes)"
    return [names.printable(f"{host}:{path}") for host, path in state.fetch(f"{query} order by all")]
