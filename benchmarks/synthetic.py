"""Ingests a made-up tree of any size: `python -m benchmarks.synthetic ARCHIVE ENTRIES [EDITION]`.

It is copies of the system's tree, each with its own names, times and owner, listed from memory. So it
measures all of an ingest but the file system. A later edition changes one file in a hundred.
With `folder` for ENTRIES, it refreshes just one folder, in which 1,000 files have changed.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.data import SYSTEM
from fsarchive import times, units
from fsarchive.repository.store import Store
from fsarchive.sample.memory import MemoryTree
from fsarchive.scan.ingest import ingest
from fsarchive.scan.options import Options
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Listing, Task, Traits
from fsarchive.sources.walk import Walk
from fsarchive.writing.creation import create_archive

ROOT = "/big"
SMALL_FOLDER = f"{ROOT}/project000/results"
USERS = 300
MEMORY = units.parse_size(os.environ.get("BENCH_MEMORY_LIMIT", "0")) or None


def account(user: int) -> str:
    return f"{1000 + user}:{2000 + user // 10}"


class Copies:
    origin = None
    traits = Traits(folder_times=False)

    def __init__(self, entries: int, edition: int) -> None:
        local = LocalTree()

        def subfolders(listing: Listing) -> list[Task]:
            rows = (
                listing.entries.filter(pc.field("kind") == "dir")
                .select(["parent", "name", "inode"])
                .to_pylist()
            )
            return [Task(f"{row['parent']}/{row['name']}", row["inode"]) for row in rows]

        rows = pa.concat_tables(listing.entries for listing in Walk(local, [Task(SYSTEM)], subfolders, 1))
        self._system = rows.sort_by([("parent", "ascending"), ("name", "ascending")]).combine_chunks()
        self._top, self._edition = local.stat(SYSTEM).entries, edition
        self._copies = -(-entries // len(rows))

    def mounts(self, root: str, expected: Iterable[str] = ()) -> dict[str, str | None]:
        return {ROOT: "synthetic"}

    def pseudo_mounts(self) -> set[str]:
        return set()

    def stat(self, path: str) -> Listing:
        return Listing(_with(self._top, name=pa.array([ROOT[1:]])))

    def list(self, tasks: Sequence[Task]) -> Listing:
        """A whole copy at a time; its folders are then empty when their turn comes."""
        first, *later = tasks
        left = [task for task in later if task.folder.count("/") <= 2]
        if first.folder == ROOT:
            rows = pa.concat_tables(map(self._project, range(self._copies))).combine_chunks()
        elif first.folder.count("/") == 2:
            rows = self._copy(int(first.folder.removeprefix(f"{ROOT}/project")))
        else:
            rows = self._system[:0]
        return Listing(rows, left, waits=0)

    def _copy(self, number: int) -> pa.Table:
        rows, random = self._system, np.random.default_rng(number)
        folder, is_dir = f"{ROOT}/project{number:03}", pc.equal(rows["kind"], "dir")
        # Every other file name gets a tag before its first dot, so that names differ between the copies.
        tagged = pc.replace_substring_regex(
            rows["name"], r"^([^.]*)", rf"\1_{number * 7919 % 46656:x}", max_replacements=1
        )
        keep_name = pc.or_(is_dir, pa.array(random.random(len(rows)) < 0.5))
        edited = self._edition * ((np.arange(len(rows)) + number) % 100 == 0)
        later = pa.array(
            random.integers(0, 10**9, len(rows)).cumsum() // 10**4 + edited * 10**9, pa.duration("us")
        )
        return _with(
            rows,
            parent=pc.utf8_replace_slice(rows["parent"], 0, len(SYSTEM), folder),
            name=pc.if_else(keep_name, rows["name"], tagged),
            size=pc.add(rows["size"], pa.array(random.integers(0, 64, len(rows)) + edited)),
            inode=pc.add(rows["inode"], pa.scalar(number << 32, pa.uint64())),
            mtime=pc.add(rows["mtime"], later),
            ctime=pc.add(rows["ctime"], later),
            atime=pc.add(rows["mtime"], later),
            uid=pa.repeat(1000 + number % USERS, len(rows)),
            owner=pa.repeat(f"user{number % USERS}", len(rows)),
        )

    def _project(self, number: int) -> pa.Table:
        # One project in ten is open to all, three to a group of ten users, and the rest to their owner.
        return _with(
            self._top,
            parent=pa.array([ROOT]),
            name=pa.array([f"project{number:03}"]),
            uid=pa.array([1000 + number % USERS]),
            owner=pa.array([f"user{number % USERS}"]),
            gid=pa.array([2000 + number % USERS // 10]),
            mode=pa.array([(0o755, *[0o750] * 3, *[0o700] * 6)[number % 10]]),
        )

    def folder(self, path: str) -> NoReturn:
        raise TypeError("a made-up tree has no contents")

    describe = folder


class Results(MemoryTree):
    """A folder in which every file has just changed."""

    def __init__(self, folder: str, files: int, time: int) -> None:
        super().__init__("synthetic", {"user0": (1000, "lab")}, {"lab": 2000})
        for number in range(files):
            self.put(f"{folder}/{number}.dat", time // times.SECOND % 10**6 + number, "user0", time)

    def mounts(self, root: str, expected: Iterable[str] = ()) -> dict[str, str | None]:
        return {root: "synthetic"}


def refresh(store: Store, folder: str, files: int, time: int, host: str = "bench") -> None:
    tree = Results(folder, files, time)
    ingest(store, f"{host}:{folder}", Options(open_tree=lambda _: tree, clock=lambda: time))


def made_up_year(archive: Path) -> tuple[int, int]:
    """A second source, scanned on each of the last 365 days.

    It has its own host. Else each backdated scan would take all of the first source for new, and search it for moves.
    """
    store, now = Store(archive), times.now()
    for day in range(-365, 0):
        refresh(store, "/daily", 3000, now + day * times.DAY, "daily")
    return now - 365 * times.DAY, now


def _with(rows: pa.Table, **columns: pa.Array) -> pa.Table:
    return pa.table({name: columns.get(name, rows[name]) for name in rows.column_names}, schema=rows.schema)


if __name__ == "__main__" and sys.argv[2] == "folder":
    refresh(Store(Path(sys.argv[1])), SMALL_FOLDER, 1000, times.now())
elif __name__ == "__main__":
    store, tree = Store(Path(sys.argv[1])), Copies(int(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 0)
    create_archive(store)
    print(ingest(store, f"bench:{ROOT}", Options(open_tree=lambda _: tree, memory_limit=MEMORY)))
