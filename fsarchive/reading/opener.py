"""Reading the contents of a batch."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsarchive.content_file import Readable
from fsarchive.contents.reader import ContentReader, Piece
from fsarchive.digests import Extents, aligned
from fsarchive.errors import DamagedError
from fsarchive.posix import lister
from fsarchive.reading.batch import Batch
from fsarchive.reading.containers import Containers
from fsarchive.reading.live import SMALL, Copy, LiveContent, Trees, Unread, Whole
from fsarchive.reading.members import Member, MemberContent, members_of, unpack
from fsarchive.sources.local import LocalTree
from fsarchive.sources.paged import PagedTree
from fsarchive.sources.tree import Skipped

_REQUESTS = 16  # to a server at once

Data = bytes | memoryview


class Opener:
    """Safe for several threads, and can be pickled for a cluster's worker."""

    def __init__(self, reader: ContentReader, trees: Trees, is_in_bucket: bool) -> None:
        self._reader, self._trees, self._is_in_bucket = reader, trees, is_in_bucket
        self.containers = Containers(self.open)

    def __reduce__(self) -> tuple[object, ...]:
        return Opener, (self._reader, self._trees, self._is_in_bucket)

    def small(self, batch: Batch) -> Iterator[Data | None]:
        """The whole bytes of each small content. None for the others, and for any that fails: `open` says why.

        Copy what you keep, since a view holds a whole row group in memory.
        """
        if batch.is_unpacked:
            return (data for (data,) in batch.values(["data"]))
        if batch.container:
            return self._small_members(batch)
        return self._small_stored(batch) if batch.is_stored else self._small_live(batch)

    def read_small(self, batch: Batch) -> pa.LargeBinaryArray:
        """The same as one array."""
        if batch.is_unpacked:
            return batch.rows["data"].combine_chunks()
        buffer = pa.allocate_buffer(sum(size for size in batch.sizes if size <= batch.largest_small))
        view, ends, is_read = memoryview(buffer).cast("B"), [end := 0], []
        for data, size in zip(self.small(batch), batch.sizes, strict=True):
            if data is not None:
                view[end : end + size] = data
                end += size
            ends.append(end)
            is_read.append(data is not None)
        parts = np.packbits(np.array(is_read, bool), bitorder="little"), np.array(ends, np.int64)
        return pa.Array.from_buffers(pa.large_binary(), len(batch), [*map(pa.py_buffer, parts), buffer])

    @contextmanager
    def open(self, batch: Batch, index: int) -> Iterator[Readable]:
        """Entering or reading raises Unread, or DamagedError for damage in the archive."""
        if batch.is_stored:
            yield _StoredContent(self._reader, _pieces(batch, batch.span(index)))
            return
        if batch.is_unpacked:
            [(data, reason)] = batch.values(("data", "reason"), batch.span(index))
            if data is None:
                raise Unread(reason)
            yield Whole(data)
            return
        if batch.container:
            with self.containers.of(batch) as container:
                container.check()
                yield MemberContent(container, Member(*next(batch.values(Member._fields, batch.span(index)))))
            return
        copies = list(map(Copy._make, batch.values(Copy._fields, batch.span(index))))
        with suppress(Skipped), LiveContent(self._trees, copies) as live:  # a failure to close harms no byte
            yield live

    def out_of_reach(self, batch: Batch) -> Iterator[str]:
        """The contents that cannot be opened now."""
        for index, data in enumerate(self.small(batch)):
            try:
                if data is None:
                    with self.open(batch, index):
                        pass
            except Unread:
                yield batch.contents[index]

    def _small_members(self, batch: Batch) -> Iterator[Data | None]:
        small = (member for member in members_of(batch) if member.size <= batch.largest_small)
        with self.containers.of(batch) as container:
            found = {member.content: data for member, data, _ in unpack(container, small)}
        return map(found.get, batch.contents)

    def _small_stored(self, batch: Batch) -> Iterator[Data | None]:
        pieces = _pieces(batch, slice(None))
        spans = list(zip(batch.contents, batch.sizes, pairwise(batch.starts), strict=True))
        if self._is_in_bucket:
            self._reader.read_ahead(p for _, size, (a, b) in spans if size <= SMALL for p in pieces[a:b])
        for digest, size, (start, end) in spans:
            try:
                yield self._reader.content(digest, pieces[start:end]) if size <= SMALL else None
            except DamagedError:
                yield None

    def _small_live(self, batch: Batch) -> Iterator[Data | None]:
        found: dict[int, Data | None] = {}
        sources = pc.unique(batch.firsts["source"]).to_pylist()
        trees = {source: self._trees[source] for source in sources}
        for source, tree in trees.items():
            if isinstance(tree, LocalTree):
                found.update(_read_plain(tree, batch.firsts, source))
        rest = [i for i, size in enumerate(batch.sizes) if i not in found and size <= SMALL]
        with ThreadPoolExecutor(_REQUESTS) as pool:
            each = pool.map if any(isinstance(tree, PagedTree) for tree in trees.values()) else map
            found.update(zip(rest, each(partial(self._whole, batch), rest), strict=True))
        return map(found.get, range(len(batch)))

    def _whole(self, batch: Batch, index: int) -> bytes | None:
        with suppress(Unread), self.open(batch, index) as file:
            return file.read(0, file.size) if file.size == batch.sizes[index] else None
        return None


def _read_plain(tree: LocalTree, copies: pa.Table, source: str) -> Iterator[tuple[int, Data]]:
    """Those of a source's small files that the C extension reads, and that match. This is only a fast path of `live`."""
    is_wanted = pc.and_(pc.equal(copies["source"], source), pc.less_equal(copies["size"], SMALL))
    indexes = pc.indices_nonzero(is_wanted)
    wanted = copies if len(indexes) == len(copies) else copies.take(indexes)
    asked = zip(*(wanted[column].to_pylist() for column in ("parent", "name", "size")), strict=True)
    raw, contents = tree.read_plain(asked)
    live = dict(
        zip(lister.FIELDS, np.frombuffer(raw.stats, np.int64).reshape(-1, len(lister.FIELDS)).T, strict=True)
    )
    record = wanted if len(contents) == len(wanted) else wanted.take(live["task"])

    def has_time(time: str) -> pa.Array:
        micros, rest = np.divmod(live[f"{time}_nanos"], 1000)
        return pc.and_(
            pc.equal(record[time], live[time] * 10**6 + micros), pc.equal(record[f"{time}_ns"], rest)
        )

    has_inode = pc.equal(record["inode"], live["inode"].astype(np.uint64))
    is_vouched_for = pc.and_(pc.and_(has_time("ctime"), has_inode), record["has_true_ctime"])
    facts = indexes.take(live["task"]), record["digest"], record["md5"], has_time("mtime"), is_vouched_for
    for data, index, digest, md5, looks_same, is_same in zip(
        contents.values(), *(f.to_pylist() for f in facts), strict=True
    ):
        if looks_same and (sha256(data).hexdigest() == digest if digest else is_same and not md5):
            yield index, data


def _pieces(batch: Batch, rows: slice) -> list[Piece]:
    return list(map(Piece._make, batch.values(Piece._fields, rows)))


class _StoredContent:
    def __init__(self, reader: ContentReader, pieces: list[Piece]) -> None:
        self.size, self._pieces = pieces[-1].start + pieces[-1].length, pieces
        self._file = reader.file(pieces, "")

    def extents(self) -> Extents:
        return aligned([(p.start, p.start + p.length) for p in self._pieces if p.pack], 1, self.size)

    def read(self, start: int, length: int) -> bytes:
        self._file.seek(start)
        return self._file.read(min(length, self.size))
