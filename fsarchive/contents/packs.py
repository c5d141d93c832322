"""Packs: Parquet files of chunks, in row groups small enough to read for one file."""

import hashlib
import zlib
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fsarchive import schema
from fsarchive.repository.new_files import NewFiles
from fsarchive.repository.store import Store
from fsarchive.storage.files import File, Footer
from fsarchive.tables.parquet import arrow_schema

ROW_GROUP_BYTES = 4 << 20
ROW_GROUP_CHUNKS = 65_536
PACK_BYTES = 256 << 20
_SCHEMA = arrow_schema(schema.PACKS)


def pack_name(file: File) -> str:
    return PurePath(file.path).stem


def chunks_in(store: Store, pack: File) -> Iterator[tuple[str, bytes]]:
    """Each chunk's digest and bytes, by slot. A pack that has no column for the digests gets them computed."""
    with store.open(store.verify(pack)) as file:
        reader = pq.ParquetFile(file)
        for group in range(reader.num_row_groups):
            for row in reader.read_row_group(group).to_pylist():
                yield row.get("chunk") or hashlib.sha256(row["data"]).hexdigest(), row["data"]


class PackWriter:
    """One pack. Not for several threads at once."""

    def __init__(self, writer: NewFiles, compartment: str, max_bytes: int | None = None) -> None:
        self._max_bytes = max_bytes or min(PACK_BYTES, writer.store.pack_bytes)
        self._path, file = writer.new_file(f"{compartment}/data/packs", "parquet")
        self.name = PurePath(self._path).stem
        self.slots, self._padded = 0, writer.store.backend.padded
        self._sink = _HashedFile(file)
        self._digests: list[str] = []
        self._buffer = bytearray()  # used again for each row group, since fresh memory is slow to touch
        self._ends = array("i", [0])
        self._parquet = pq.ParquetWriter(
            self._sink,
            _SCHEMA,
            compression=writer.compression,
            compression_level=2 if writer.compression == "zstd" else None,
            use_dictionary=["pack"],
            column_encoding={"slot": "DELTA_BINARY_PACKED", "chunk": "DELTA_LENGTH_BYTE_ARRAY"},
            write_statistics=["pack", "slot"],
            data_page_size=2 * ROW_GROUP_BYTES,
            store_schema=False,
        )

    @property
    def is_full(self) -> bool:
        return self._sink.size >= self._max_bytes

    def add(self, chunk: bytes | memoryview, digest: str) -> None:
        """Put a chunk in slot number `slots`."""
        start, end = self._ends[-1], self._ends[-1] + len(chunk)
        self._buffer[start:end] = chunk
        self._ends.append(end)
        self._digests.append(digest)
        self.slots += 1
        if end >= min(ROW_GROUP_BYTES, self._max_bytes) or len(self._ends) > ROW_GROUP_CHUNKS:
            self._flush()

    def finish(self) -> File:
        self._flush()
        ending = self._sink.held_back = bytearray()
        self._parquet.close()
        self._sink.held_back, size = None, self._sink.size + len(ending)
        self._sink.write(bytes(self._padded(size) - size))  # readers find the footer from the file's end
        footer = Footer(self._sink.size, zlib.crc32(ending))
        self._sink.write(ending)
        self._sink.file.close()
        sha256 = self._sink.hash.hexdigest()
        return File(self._path, self._sink.size, sha256, self.slots, width=len(schema.PACKS), footer=footer)

    def abandon(self) -> None:
        self._sink.abandoned = True
        self._parquet.close()
        with suppress(OSError):
            self._sink.file.close()

    def _flush(self) -> None:
        if count := len(self._ends) - 1:
            ends, self._ends = self._ends, array("i", [0])
            data = pa.Array.from_buffers(
                pa.binary(), count, [None, pa.py_buffer(ends), pa.py_buffer(self._buffer)]
            )
            slots = np.arange(self.slots - count, self.slots, dtype=np.int32)
            digests, self._digests = self._digests, []
            self._parquet.write_table(
                pa.table([pa.repeat(self.name, count), slots, data, digests], schema=_SCHEMA)
            )


class _HashedFile:
    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.hash, self.size, self.abandoned = file, hashlib.sha256(), 0, False
        self.held_back: bytearray | None = None  # while it is set, it takes what is written

    def write(self, data: bytes | bytearray) -> None:
        if self.held_back is not None:
            self.held_back += data
        elif not self.abandoned:
            self.file.write(data)
            self.hash.update(data)
            self.size += len(data)
