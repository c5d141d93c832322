"""One worker's job: read a batch of files, and describe them as they were while read."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from threading import Event
from typing import Literal, NamedTuple

import pyarrow as pa

from fsarchive import digests, names, schema
from fsarchive.contents.packer import Load, Packer
from fsarchive.digests import Digests
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Folder, Gap, OpenFile, Skipped, Tree

_ATTEMPTS = 3
_RETRIED_BELOW = 1 << 30
_READ_WHOLE_UP_TO = 256 << 10

Hashes = Literal["sample", "sha256", "all"]


class Wanted(NamedTuple):
    parent: str
    name: str
    size: int


class Batch(NamedTuple):
    entries: pa.Table
    gaps: list[Gap]
    bytes_read: int
    load: Load | None = None  # what a cluster's worker has stored


class _Read(NamedTuple):
    file: OpenFile
    digests: Digests
    flag: str | None


class FileReader(ExitStack):
    """Leaving its `with` block stops the reads that are under way."""

    def __init__(
        self, tree: Tree, packer: Packer | None, advance: Callable[[int], object], hashes: Hashes
    ) -> None:
        super().__init__()
        self._tree, self._packer, self._advance, self._hashes = tree, packer, advance, hashes
        self._stopped, self._recent = Event(), digests.Recent()
        self.callback(self._stopped.set)

    def read(self, wanted: list[Wanted]) -> Batch:
        reads, gaps, meter = list[_Read](), [], _Meter(self._stopped, self._advance)
        small, wanted = self._read_small(wanted, meter)
        for parent, files in groupby(wanted, lambda file: file.parent):
            with self._tree.folder(parent) as folder:
                for _, name, size in files:
                    try:
                        reads.append(self._read(folder, name, meter))
                        if reads[-1].flag == "changing":
                            raise Skipped("changing", "kept changing while it was read")
                    except Skipped as skipped:
                        gaps.append(Gap(names.join(parent, name), skipped.kind, skipped.message))
                    meter.finish(size)
        if small and not reads:
            return Batch(small[0], gaps, meter.total)
        entries = self._tree.describe([read.file for read in reads])
        entries = _with_digests(entries, [read.digests for read in reads], [read.flag for read in reads])
        return Batch(pa.concat_tables([*small, entries]), gaps, meter.total)

    def _read_small(self, wanted: list[Wanted], meter: "_Meter") -> tuple[list[pa.Table], list[Wanted]]:
        """Read the small files in one call, during which other threads can run.

        Returns their entries, and the files that are left.
        """
        small = [file for file in wanted if file.size <= _READ_WHOLE_UP_TO]
        if not small or self._hashes == "sample" or not isinstance(self._tree, LocalTree):
            return [], wanted
        meter.count(0)
        entries, contents = self._tree.read_whole(small)
        found, md5 = [], self._hashes == "all"
        for data in contents.values():
            found.append(digests.Hasher(self._recent, md5=md5).add(data).digests())
            if self._packer:
                self._packer.store_whole(data, found[-1])
        meter.total += (size := sum(map(len, contents.values())))
        meter.finish(size)
        declined = {file for number, file in enumerate(small) if number not in contents}
        left = [file for file in wanted if file.size > _READ_WHOLE_UP_TO or (declined and file in declined)]
        return [_with_digests(entries, found, [None] * len(found))], left

    def _read(self, folder: Folder, name: str, meter: "_Meter", attempt: int = 1) -> _Read:
        with folder.open(name) as file:
            settled, metered = file.settle(), _Metered(file, meter)
            if self._packer:
                found, pieces = self._packer.store(metered, self._recent)
            elif self._hashes == "sample":
                found, pieces = digests.sample_file(metered), []
            else:
                found, pieces = digests.hash_file(metered, self._recent, md5=self._hashes == "all"), []
            changed = found.size != file.size or file.has_changed()
        if changed and attempt < _ATTEMPTS and file.size < _RETRIED_BELOW:
            return self._read(folder, name, meter, attempt + 1)
        if self._packer:
            self._packer.keep(found, pieces)
        return _Read(file, found, "changing" if changed else None if settled else "unsettled")


def _with_digests(entries: pa.Table, found: list[Digests], flags: list[str | None]) -> pa.Table:
    sizes = pa.array([each.size for each in found], pa.int64())
    entries = entries.drop_columns("size").append_column("size", sizes)
    for column in schema.DIGESTS:
        values = flags if column == "content_flag" else list(map(attrgetter(column), found))
        entries = entries.append_column(column, pa.array(values, pa.string()))
    return entries


@dataclass
class _Meter:
    stopped: Event
    advance: Callable[[int], object]
    total: int = 0
    shown: int = 0  # of the present file

    def count(self, length: int) -> None:
        if self.stopped.is_set():
            raise InterruptedError
        self.total += length
        if length == digests.BLOCK:
            self.shown += length
            self.advance(length)

    def finish(self, size: int) -> None:
        self.count(0)
        self.advance(size - self.shown)
        self.shown = 0


class _Metered:
    def __init__(self, file: OpenFile, meter: _Meter) -> None:
        self.size, self._file, self._meter = file.size, file, meter

    def extents(self) -> digests.Extents:
        return self._file.extents()

    def read(self, start: int, length: int) -> bytes:
        data = self._file.read(start, length)
        self._meter.count(len(data))
        return data
