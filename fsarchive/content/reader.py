"""Reading stored contents back. Every chunk is checked against its digest before it is handed out."""

import hashlib
import io
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from fsarchive import schema
from fsarchive.content.packs import pack_name
from fsarchive.errors import AccessError, DamagedError
from fsarchive.store import duck
from fsarchive.store.catalog import Catalog
from fsarchive.store.folder import Store

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class Piece(NamedTuple):
    """A chunk's place in a content. Without a pack it is a hole."""

    start: int
    length: int
    chunk: str | None = None
    pack: str | None = None
    slot: int | None = None


class ContentReader:
    """The contents of one compartment. Safe for several threads."""

    def __init__(self, store: Store, catalog: Catalog) -> None:
        contents = store.contents(catalog)
        self._store, self._pieces = store, contents.pieces
        self._packs = {pack_name(file): store.path / file.path for file in contents.packs}
        self._layout = lru_cache(64)(self._read_layout)
        self._row_group = lru_cache(8)(self._read_row_group)

    def recipes(self, digests: Iterable[str]) -> dict[str, list[Piece]]:
        """The pieces of those contents that are stored."""
        wanted = sorted(set(digests))
        files = [f for f in self._pieces if wanted and f.first[0] <= wanted[-1] and f.last[0] >= wanted[0]]
        for file in files:
            self._store.verify(file)
        query = (
            "select digest, start, length, coalesce(chunk, digest), pack, slot "
            f"from {self._store.read(files, schema.PIECES)} where digest in (select unnest(?::varchar[])) order by all"
        )
        with duck.translated_errors(), self._store.engine.cursor() as cursor:
            rows = cursor.execute(query, [wanted]).fetchall()
        return {
            digest: [Piece(*row[1:]) for row in group] for digest, group in groupby(rows, lambda row: row[0])
        }

    def chunk(self, piece: Piece) -> bytes:
        assert piece.pack is not None and piece.slot is not None
        try:
            starts = self._layout(piece.pack)[1]
            group = bisect_right(starts, piece.slot) - 1
            data: bytes = self._row_group(piece.pack, group)[piece.slot - starts[group]].as_py()
        except PermissionError as error:
            raise AccessError(f"cannot read {self._packs[piece.pack]}: Permission denied") from error
        except (OSError, LookupError, ValueError, pa.ArrowException) as error:
            raise self._damage(piece.pack) from error
        if data is None or len(data) != piece.length or hashlib.sha256(data).hexdigest() != piece.chunk:
            raise self._damage(piece.pack)
        return data

    def blocks(self, pieces: Iterable[Piece]) -> Iterator[bytes | int]:
        """Each piece's bytes, or for a hole its length."""
        return (self.chunk(piece) if piece.pack else piece.length for piece in pieces)

    def _damage(self, pack: str) -> DamagedError:
        return DamagedError(
            f"stored bytes in {self._packs.get(pack, pack)} are damaged; run `fsarchive check`"
        )

    def _read_layout(self, pack: str) -> tuple[pq.FileMetaData, list[int]]:
        with self._packs[pack].open("rb") as file:
            metadata = pq.read_metadata(file)
        sizes = (metadata.row_group(number).num_rows for number in range(metadata.num_row_groups))
        return metadata, [0, *accumulate(sizes)]

    def _read_row_group(self, pack: str, group: int) -> pa.ChunkedArray:
        with self._packs[pack].open("rb") as file:
            parquet = pq.ParquetFile(file, metadata=self._layout(pack)[0])
            return parquet.read_row_group(group, ["data"], use_threads=False)["data"]


class StoredFile(io.RawIOBase):
    """One content as a seekable binary file."""

    def __init__(self, reader: ContentReader, pieces: list[Piece], name: str) -> None:
        self.name, self.size = name, pieces[-1].start + pieces[-1].length
        self._pieces, self._position = pieces, 0
        self._chunk = lru_cache(1)(reader.chunk)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise ValueError(f"negative seek position {position}")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self._position >= self.size:
            return 0
        target = memoryview(buffer).cast("B")
        piece = self._pieces[bisect_right(self._pieces, self._position, key=lambda piece: piece.start) - 1]
        skip = self._position - piece.start
        count = min(len(target), piece.length - skip)
        target[:count] = memoryview(self._chunk(piece))[skip : skip + count] if piece.pack else bytes(count)
        self._position += count
        return count
