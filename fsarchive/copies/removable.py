"""The duplicates that may be handed to `rm`. Each has just been read, and so has the copy that stays."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby
from threading import Lock
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.copies import containers, protected
from fsarchive.copies.duplicates import PARTLY_SEEN, PAST
from fsarchive.copies.evidence import STALE
from fsarchive.digests import content_key
from fsarchive.errors import UsageError, option
from fsarchive.mounted import Disks
from fsarchive.output.result import Result
from fsarchive.reading.reach import Reach
from fsarchive.repository.catalog import Source
from fsarchive.repository.owners import Owners
from fsarchive.sources.local_files import LocalFile
from fsarchive.sources.tree import Folder, Skipped, Task, Tree
from fsarchive.tasks import FilePool, batched, in_order, worker_count
from fsarchive.units import counted
from fsarchive.views.state import State

_CHANGED = "is not as it was scanned"

Identity = tuple[int, int]  # device and inode


class Entry(NamedTuple):
    """One of the entries that a copy consists of, as recorded."""

    relative: str  # empty for the copy itself
    kind: str
    size: int | None
    link_target: str | None
    digest: str | None
    is_sparse: bool


class Twins(NamedTuple):
    kept: tuple[str, str]  # host and path
    others: list[tuple[str, str, str | None]]  # with the doubt that is left to settle
    entries: list[Entry]

    @property
    def size(self) -> int:
        return (1 + len(self.others)) * sum(entry.size or 0 for entry in self.entries)


class Withheld(NamedTuple):
    reason: str
    path: str = ""  # without a path, the reason is reported once for all


class _Unfit(Exception):
    pass


def removable(
    state: State, duplicates: Result, warn: Callable[[str], None], *, folders: bool, trust_record: bool
) -> Iterator[bytes]:
    """Each path's bytes, where it is now. What is withheld is explained to `warn`."""
    duplicates = duplicates.computed()
    if duplicates.where(f"reason = {sql.literal(PAST)}"):
        raise UsageError(f"nothing may be removed on the word of a past state; leave out {option('at')}")
    return _removable(state, duplicates, warn, folders, trust_record)


def _removable(
    state: State, duplicates: Result, warn: Callable[[str], None], folders: bool, trust_record: bool
) -> Iterator[bytes]:
    threads, told_once = worker_count(None), Counter[str]()
    with Reach(Disks(state)) as reach, FilePool[Twins](threads, lambda group: group.size) as pool:
        checker = _Checker(state, reach, trust_record)
        batches = batched(_groups(state, duplicates, folders), lambda group: group.size)
        for outcomes in in_order(pool, checker.check, batches, 1):
            for outcome in outcomes:
                if isinstance(outcome, bytes):
                    yield outcome
                elif outcome.path:
                    warn(names.printable(f"Passed over {outcome.path}: {outcome.reason}."))
                else:
                    told_once[outcome.reason] += 1
    for reason, count in told_once.items():
        warn(names.printable(f"Passed over {counted(count, 'path')}: {reason}."))


def _groups(state: State, duplicates: Result, folders: bool) -> Iterator[Twins]:
    query = sql.render(
        "copies/removable",
        entries=state.entries(),
        # Listing a folder in full, and reading the copy to keep, settle these two doubts.
        wanted=f"redundant or reason in {sql.literal([PARTLY_SEEN, STALE])}",
        tops="folders_at(path, depths)" if folders else "[path]",
    )
    for host, path, others, entries in duplicates.then(query).rows():
        yield Twins((host, path), others, list(map(Entry._make, entries or ())))


class _Checker:
    def __init__(self, state: State, reach: Reach, trust_record: bool) -> None:
        self._reach, self._disks, self._trust_record = reach, reach.disks, trust_record
        self._owners = Owners(state.catalogs)
        self._linked = _linked_through_unrecorded_links(state)
        self._lock = Lock()

    def check(self, groups: list[Twins]) -> list[bytes | Withheld]:
        return [outcome for group in groups for outcome in self._check(group)]

    def _check(self, group: Twins) -> Iterator[bytes | Withheld]:
        keeper = self._owners.source(*group.kept)
        place, is_offline = ":".join(group.kept), not keeper or self._is_offline(keeper, group.kept[1])
        here = []
        for host, path, doubt in group.others:
            source = self._owners.source(host, path)
            if is_offline and doubt == STALE:
                yield Withheld(STALE)
            elif source and (real := self._disks.real_path(source, path)):
                here.append((source, path, real))
            else:
                yield Withheld(f"the disk of {host}:{source.root if source else '/'} is not mounted here")
        if not here:
            return
        if is_offline and not self._trust_record:
            reason = (
                f"the copy to keep is on {group.kept[0]}, which is out of reach; "
                f"{option('trust_record', True)} accepts its record"
            )
            yield from [Withheld(reason)] * len(here)
            return
        try:
            kept = (
                self._read(keeper, group.kept[1], group.entries)
                if keeper and not is_offline
                else _files_at(group)
            )
        except _Unfit as error:
            yield from (Withheld(f"the copy to keep, {place}, {error}", real) for *_, real in here)
            return
        for source, path, real in here:
            try:
                if real in self._linked:
                    raise _Unfit("is the target of a link")
                if not kept.isdisjoint(self._read(source, path, group.entries)):
                    raise _Unfit("is the copy to keep, under another name")
                self._refuse_additions(source, path, group.entries)
                yield names.decode(real)
            except _Unfit as error:
                yield Withheld(f"it {error}", real)

    def _tree(self, source: Source) -> Tree | None:
        with self._lock:
            return None if source.is_imported else self._reach.tree(source)

    def _is_offline(self, source: Source, path: str) -> bool:
        """A folder that is missing from a disk that is here is gone, not offline."""
        is_here = self._disks.real_path(source, path) if self._disks.find(source) else self._tree(source)
        return not (is_here or self._disks.has_volume(source, path))

    def _read(self, source: Source, top: str, entries: list[Entry]) -> set[Identity]:
        """Check that a copy has the recorded links and bytes. Returns which files it consists of."""
        tree, real = self._tree(source), self._disks.real_path(source, top)
        found: set[Identity] = set()
        if (
            not (tree and entries)
            or (self._disks.find(source) and not real)
            or (real and containers.is_on_deleted_image(self._disks, real))
        ):
            raise _Unfit("is gone")
        paths = ((*names.split(_path_in(top, entry)), entry) for entry in entries if entry.kind != "dir")
        for parent, siblings in groupby(paths, lambda each: each[0]):
            with tree.folder(parent) as folder:
                for _, name, entry in siblings:
                    if entry.kind != "file":
                        links = tree.stat(names.join(parent, name)).entries.select(["kind", "link_target"])
                        if links.to_pylist() != [{"kind": entry.kind, "link_target": entry.link_target}]:
                            raise _Unfit(_CHANGED)
                        continue
                    if real and not self._disks.real_path(source, names.join(parent, name)):
                        raise _Unfit("has another disk mounted in it")
                    found |= _read_file(folder, name, entry)
        return found

    def _refuse_additions(self, source: Source, top: str, entries: list[Entry]) -> None:
        """A folder must hold nothing but what was compared."""
        tree, recorded = self._tree(source), {(_path_in(top, entry), entry.kind) for entry in entries}
        tasks = [Task(path) for path, kind in recorded if kind == "dir"]
        while tree and tasks:
            listing = tree.list(tasks)
            if listing.gaps:
                raise _Unfit(f"cannot be listed in full: {listing.gaps[0].message}")
            for parent, name, kind in zip(
                *listing.entries.select(["parent", "name", "kind"]).to_pydict().values(), strict=True
            ):
                if (names.join(parent, name), kind) not in recorded:
                    raise _Unfit(
                        f"holds {names.relative(names.join(parent, name), top)}, which was not compared"
                    )
            tasks = listing.unfinished


def _read_file(folder: Folder, name: str, entry: Entry) -> set[Identity]:
    try:
        with folder.open(name) as file:
            is_equal = (
                file.size == 0
                if entry.size == 0
                else content_key(file, sparse=entry.is_sparse) == entry.digest
            )
            if not is_equal or file.has_changed():
                raise _Unfit(_CHANGED)
            return {(file.status.st_dev, file.status.st_ino)} if isinstance(file, LocalFile) else set()
    except Skipped as skipped:
        raise _Unfit(
            "is gone" if skipped.kind == "gone" else f"cannot be read ({skipped.message or skipped.kind})"
        ) from None


def _files_at(group: Twins) -> set[Identity]:
    """The local files at the paths of a copy that is trusted unread.

    They may be the very file that would be deleted.
    """
    found = set()
    for entry in group.entries:
        with suppress(OSError):
            status = os.stat(names.decode(_path_in(group.kept[1], entry)))
            found.add((status.st_dev, status.st_ino))
    return found


def _path_in(top: str, entry: Entry) -> str:
    return names.join(top, entry.relative) if entry.relative else top


def _linked_through_unrecorded_links(state: State) -> set[str]:
    """A recorded link may lead through one that lies outside every source, such as /home on some systems."""
    targets = f"select distinct target as path from {protected.link_targets(state)} where is_last"
    found = set[str]()
    for (path,) in state.fetch(f"from ({targets}) anti join {state.entries()} using (path)"):
        real = names.encode(os.path.realpath(names.decode(path)))
        found.update([*names.ancestors(real), real] if real != path else ())
    return found
