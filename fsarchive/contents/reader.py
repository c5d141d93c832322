"""Reading stored contents back. Nothing counts as read before it has matched its digest."""

import hashlib
import io
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from threading import Lock
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from fsarchive import schema, sql
from fsarchive.contents.packs import pack_name
from fsarchive.digests import Block, SparseHasher, filled
from fsarchive.errors import AccessError, DamagedError, SystemFailure
from fsarchive.range_file import RangeFile
from fsarchive.repository.catalog import Contents
from fsarchive.repository.file_store import FileStore
from fsarchive.views.state import State

_BYTES_AHEAD, _PACKS_AHEAD = 32 << 20, 8  # in one call
_LARGEST_FETCHED_WHOLE = 48 << 20  # a pack that was written to a bucket is smaller
_UNREADABLE = (OSError, LookupError, ValueError, DamagedError, pa.ArrowException)


class Piece(NamedTuple):
    """A chunk's place in a content. Without a pack it is a hole."""

    start: int
    length: int
    chunk: str | None = None
    pack: str | None = None
    slot: int | None = None


class ContentReader:
    """The contents of some compartments. Safe for several threads."""

    def __init__(self, store: FileStore, contents: Iterable[Contents]) -> None:
        self._store, self._contents = store, list(contents)
        self._packs = {pack_name(file): file for contents in self._contents for file in contents.packs}
        self._layout = lru_cache(64)(self._read_layout)
        self._row_group = lru_cache(16)(self._read_row_group)
        self._reading = lru_cache(256)(lambda *_: Lock())  # so that threads do not all decode one row group

    @staticmethod
    def of(state: State) -> "ContentReader":
        return ContentReader(state.store, map(state.store.contents, state.catalogs))

    def __reduce__(self) -> tuple[object, ...]:
        """A cluster's worker starts with empty caches."""
        return ContentReader, (self._store, self._contents)

    def pieces(self, *digests: str) -> str:
        """SQL for the pieces with their `compartment`'s number. Given digests, others may be left out."""
        selects, wanted = [], sorted(digests)
        for number, contents in enumerate(self._contents):
            files = [
                file
                for file in contents.pieces
                if not wanted or bisect_left(wanted, file.first[0]) < bisect_right(wanted, file.last[0])
            ]
            selects.append(f"select {number} as compartment, * from {self._store.read(files, schema.PIECES)}")
        return sql.union(selects, {"compartment": "INTEGER"} | schema.PIECES)

    def recipes(self, *digests: str) -> str:
        """SQL for the stored contents, or just some: `digest`, and `pieces` as a list of Piece's fields."""
        wanted = "true"
        if len(digests) == 1:
            wanted = f"digest = {sql.literal(digests[0])}"
        elif digests:
            wanted = f"digest in (select unnest({sql.texts(digests)}))"
        return f"({sql.render('contents/recipes', pieces=self.pieces(*digests), wanted=wanted)})"

    def chunk(self, piece: Piece) -> memoryview:
        data = self._unchecked(piece)
        if hashlib.sha256(data).hexdigest() != piece.chunk:
            raise self._damage(piece.pack)
        return data

    def content(self, digest: str, pieces: Sequence[Piece]) -> bytes | memoryview:
        """All of a small one."""
        if len(pieces) == 1 and pieces[0].pack and pieces[0].chunk == digest:
            return self.chunk(pieces[0])
        found = self.blocks(digest, pieces, sparse=False, draft=True)
        return b"".join(data for block in found for data in filled(block))

    def file(self, pieces: Sequence[Piece], name: str) -> io.BufferedReader:
        """One content as a seekable binary file."""
        chunk = lru_cache(1)(self.chunk)

        def fetch(start: int, end: int) -> bytes | memoryview:
            piece = pieces[bisect_right(pieces, start, key=lambda piece: piece.start) - 1]
            first, last = start - piece.start, min(end - piece.start, piece.length)
            return chunk(piece)[first:last] if piece.pack else bytes(last - first)

        return io.BufferedReader(RangeFile(pieces[-1].start + pieces[-1].length, fetch, name), 1 << 16)

    def blocks(
        self, digest: str, pieces: Sequence[Piece], *, sparse: bool, draft: bool = False
    ) -> Iterator[Block]:
        """Each piece's bytes, or for a hole its length. Raises at the end unless they add up to the digest.

        That is check enough for a `draft`, which is then thrown away; otherwise each chunk is checked too.
        """
        if len(pieces) == 1 and pieces[0].pack and pieces[0].chunk == digest:
            yield self.chunk(pieces[0])  # one hash serves for both
            return
        read = self._unchecked if draft else self.chunk
        layout, whole = SparseHasher(), hashlib.sha256()
        for piece in pieces:
            block = read(piece) if piece.pack else piece.length
            if sparse:
                layout.update(block)
            else:
                for data in filled(block):
                    whole.update(data)
            yield block
        if (layout.digests().key if sparse else whole.hexdigest()) != digest:
            for piece in (piece for piece in pieces if piece.pack):
                self.chunk(piece)  # names the pack
            raise DamagedError(
                f"the stored chunks of {digest} do not add up to it; run `fsarchive check --read-data`"
            )

    def is_worth_fetching_whole(self, pack: str, needed_bytes: int) -> bool:
        return pack in self._packs and self._packs[pack].bytes <= min(
            2 * needed_bytes, _LARGEST_FETCHED_WHOLE
        )

    def read_pack_ahead(self, pack: str) -> int:
        return self._store.read_ahead(self._packs[pack], None)

    def read_footers_ahead(self, packs: Iterable[str]) -> None:
        for pack in filter(self._packs.__contains__, packs):
            self._store.read_ahead(self._packs[pack], ())

    def read_ahead(self, pieces: Iterable[Piece]) -> int:
        """Begin to fetch the first of these from a remote archive. Returns the bytes of memory that this takes."""
        slots, length = defaultdict[str, set[int]](set), 0
        for piece in pieces:
            if length > _BYTES_AHEAD or len(slots) == _PACKS_AHEAD:
                break
            if piece.pack and piece.slot is not None:
                slots[piece.pack].add(piece.slot)
                length += piece.length

        def begin(pack: str) -> int:
            try:
                self._store.read_ahead(self._packs[pack], ())
                metadata, starts = self._layout(pack)
                groups = {bisect_right(starts, slot) - 1 for slot in slots[pack]}
                spans = [_span_of_data(metadata.row_group(group)) for group in groups]
                return self._store.read_ahead(self._packs[pack], spans)
            except ConnectionError:
                raise
            except _UNREADABLE:
                return 0  # reading it will name the damage

        return sum(self._store.each(begin, slots))

    def _unchecked(self, piece: Piece) -> memoryview:
        assert piece.pack is not None and piece.slot is not None
        try:
            starts = self._layout(piece.pack)[1]
            group = bisect_right(starts, piece.slot) - 1
            with self._reading(piece.pack, group):
                chunks, offsets = self._row_group(piece.pack, group)
            row = piece.slot - starts[group]
            data = chunks[offsets[row] : offsets[row + 1]]
        except PermissionError as error:
            raise AccessError(f"cannot read {self._name(piece.pack)}: {error.strerror or error}") from error
        except SystemFailure:
            raise
        except _UNREADABLE as error:
            raise self._damage(piece.pack) from error
        if len(data) != piece.length:
            raise self._damage(piece.pack)
        return data

    def _damage(self, pack: str | None) -> DamagedError:
        return DamagedError(
            f"stored bytes in {self._name(pack or '')} are damaged; `fsarchive check` tells the way out"
        )

    def _name(self, pack: str) -> str:
        return self._store.name_of(self._packs[pack]) if pack in self._packs else pack

    def _read_layout(self, pack: str) -> tuple[pq.FileMetaData, list[int]]:
        with self._store.open(self._packs[pack]) as file:
            metadata = pq.read_metadata(file)
        sizes = (metadata.row_group(number).num_rows for number in range(metadata.num_row_groups))
        return metadata, [0, *accumulate(sizes)]

    def _read_row_group(self, pack: str, group: int) -> tuple[memoryview, memoryview]:
        """Its chunks end to end, and their offsets."""
        with self._store.open(self._packs[pack]) as file:
            parquet = pq.ParquetFile(file, metadata=self._layout(pack)[0], pre_buffer=False)
            [chunks] = (
                parquet.read_row_group(group, ["data"], use_threads=False)["data"].cast(pa.binary()).chunks
            )
        _, offsets, data = chunks.buffers()
        return memoryview(data or b"").cast("B"), memoryview(offsets).cast("B").cast("i")


def _span_of_data(group: pq.RowGroupMetaData) -> range:
    [data] = (c for c in map(group.column, range(group.num_columns)) if c.path_in_schema == "data")
    return range(data.data_page_offset, data.data_page_offset + data.total_compressed_size)
