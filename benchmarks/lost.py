"""Makes an archive for `report lost`: `python -m benchmarks.lost ARCHIVE ENTRIES`.

It is the tree of `synthetic`, with made-up hashes. A second scan finds 100,000 files gone. Half of them have a copy,
and those are spread over the whole tree.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.synthetic import ROOT, Copies
from fsarchive.repository.store import Store
from fsarchive.scan.ingest import ingest
from fsarchive.scan.options import Options
from fsarchive.sources.tree import Listing, Task, Traits
from fsarchive.writing.creation import create_archive

DELETED = 100_000


class Hashed(Copies):
    traits = Traits(folder_times=False, digests=True)

    def __init__(self, entries: int) -> None:
        super().__init__(entries, 0)
        self.has_deleted = False
        self._files = pc.sum(pc.equal(self._system["kind"], "file")).as_py()
        self._emptied = -(-DELETED // self._files)  # the first copies of the tree, which lose their files

    def stat(self, path: str) -> Listing:
        return Listing(_with_hashes(super().stat(path).entries, _hashes(0, 1)))

    def list(self, tasks: Sequence[Task]) -> Listing:
        found = super().list(tasks)
        if not len(found.entries):
            found.entries = _with_hashes(found.entries, _hashes(0, 0))
        return found

    def _copy(self, number: int) -> pa.Table:
        rows = super()._copy(number)
        hashes, row = _hashes(number, len(rows)), np.arange(len(rows))
        for original in range(self._emptied):
            home = self._emptied + (row // 2 + original) % (self._copies - self._emptied)
            is_copy = (row % 2 == 0) & (home == number)
            hashes[is_copy] = _hashes(original, len(rows))[is_copy]
        is_file = pc.equal(rows["kind"], "file").to_numpy()
        is_gone = is_file & (number * self._files + is_file.cumsum() <= DELETED) & self.has_deleted
        return _with_hashes(rows, hashes).filter(~is_gone)


def _hashes(seed: int, count: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(0, 256, (count, 32), np.uint8)


def _with_hashes(rows: pa.Table, hashes: np.ndarray) -> pa.Table:
    for name, length in (("md5", 16), ("sha256", 32)):
        digits = pa.py_buffer(hashes[:, :length].tobytes().hex().encode())
        texts = pa.Array.from_buffers(pa.binary(2 * length), len(rows), [None, digits]).cast(pa.string())
        rows = rows.append_column(name, pc.if_else(pc.equal(rows["kind"], "file"), texts, None))
    return rows


if __name__ == "__main__":
    store, tree = Store(Path(sys.argv[1])), Hashed(int(sys.argv[2]))
    create_archive(store)
    for tree.has_deleted in (False, True):
        print(ingest(store, f"bench:{ROOT}", Options(open_tree=lambda _: tree)))
