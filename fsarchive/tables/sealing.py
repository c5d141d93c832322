"""Sealing a Parquet file, so that any reader notices a flipped bit in the pages that it reads.

Checking whole files would read all of an archive for one column, and checking in a Python file system made such a
query 17% slower. So DuckDB reads the pages itself, and in a sealed file:

- Each page is of version 1, and is one zstd frame with its checksum. DuckDB, PyArrow and Polars verify that checksum,
  but only PyArrow can verify Parquet's CRC. Version 2 leaves the nulls outside the frame.
- A page's header has no statistics, since DuckDB would skip pages by them.
- A column chunk has one data page, and a zero byte follows the chunk. A damaged type or count in the header then leads
  the reader to that byte, and not to another page.
- A dictionary of n values has unused zeros or empty texts after them, as many as the next power of two above n.

PyArrow cannot write such a file, so its pages are patched and laid out again.
"""

import tempfile
import zlib
from functools import cache
from operator import length_hint
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from fsarchive import sql
from fsarchive.posix.scratch import scratch, scratch_errors
from fsarchive.storage import duck, thrift
from fsarchive.storage.files import Footer
from fsarchive.storage.thrift import number

# Fields in parquet.thrift: of PageHeader, and of the headers within it.
_TYPE, _SIZE, _COMPRESSED_SIZE, _DATA_HEADER, _DICTIONARY_HEADER, _COUNT = 1, 2, 3, 5, 7, 1
_HAS_CHECKSUM = 4  # a flag in the fifth byte of a zstd frame
_WIDTHS = {"INT32": 4, "INT64": 8, "BYTE_ARRAY": 4}  # of a zero or an empty text in a dictionary
_NO_PAGE = b"\0"  # a reader that a damaged header leads past its column fails here
_QUICK_TO_HASH = 512 << 10  # a stock DuckDB checks a smaller file whole as quickly as its footer


def seal(written: pa.Buffer) -> bytes:
    """Seal a zstd file that has one data page, of version 1, in each column chunk."""
    data, metadata = memoryview(written).cast("B"), pq.read_metadata(pa.BufferReader(written))
    sealed, footer = bytearray(b"PAR1"), _FooterEditor(bytes(data[-8 - metadata.serialized_size : -8]))
    position = len(sealed)
    sealed_pages = cache(_sealed_pages)  # a column with one value has the same bytes in each row group
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        old_start, new_start = position, len(sealed)
        for column in map(group.column, range(group.num_columns)):
            size, start = column.total_compressed_size, len(sealed)
            dictionary, values = sealed_pages(bytes(data[position : position + size]), column.physical_type)
            sealed += dictionary + values + _NO_PAGE
            footer.skip_to(b"\x26" + number(column.file_offset) + b"\x1c")
            footer.replace(
                _chunk_place(size, column.data_page_offset, column.dictionary_page_offset),
                _chunk_place(
                    len(dictionary + values), start + len(dictionary), start if dictionary else None
                ),
            )
            position += size
        footer.skip_to(b"\0\0\x16" + number(group.total_byte_size))
        footer.replace(
            _group_place(old_start, position - old_start), _group_place(new_start, len(sealed) - new_start)
        )
    return b"".join((sealed, footer.ending()))


def footer_of(sealed: bytes, connection: duck.Connection) -> Footer:
    start = len(sealed) - 8 - int.from_bytes(sealed[-8:-4], "little")
    if len(sealed) < _QUICK_TO_HASH:
        return Footer(start, zlib.crc32(sealed[start:]))
    with scratch_errors(), tempfile.NamedTemporaryFile(dir=scratch()) as file, connection.cursor() as cursor:
        file.write(b"PAR1" + sealed[start:])
        file.flush()
        query = sql.render("tables/footer_digests", paths=sql.literal(file.name))
        [(_, digest)] = cursor.execute(query).fetchall()
    return Footer(start, zlib.crc32(sealed[start:]), digest)


class _FooterEditor:
    """Edits a footer from front to back, which is many times quicker than decoding and encoding it."""

    def __init__(self, old: bytes) -> None:
        self._old, self._new, self._position = old, bytearray(), 0

    def skip_to(self, mark: bytes) -> None:
        """The marks hold a zero byte, so that no file name in a column's statistics is taken for one."""
        found = self._old.index(mark, self._position)
        self._new += self._old[self._position : found]
        self._position = found

    def replace(self, old: bytes, new: bytes) -> None:
        self.skip_to(old)
        self._new += new
        self._position += len(old)

    def ending(self) -> bytes:
        footer = bytes(self._new) + self._old[self._position :]
        return footer + len(footer).to_bytes(4, "little") + b"PAR1"


def _chunk_place(size: int, values: int, dictionary: int | None) -> bytes:
    place = b"\x16" + number(size) + b"\x26" + number(values)
    return place if dictionary is None else place + b"\x26" + number(dictionary)


def _group_place(start: int, size: int) -> bytes:
    return b"\x26" + number(start) + b"\x16" + number(size)


def _sealed_pages(chunk: bytes, kind: str) -> tuple[bytes, bytes]:
    """A column chunk's dictionary page, which may be absent, and its data page."""
    dictionary, values, rest, zstd = b"", b"", chunk, pa.Codec("zstd")
    while rest:
        header = thrift.struct(unread := iter(rest))
        start = len(rest) - length_hint(unread)
        end = start + header[_COMPRESSED_SIZE]
        frame, rest = rest[start:end], rest[end:]
        content = zstd.decompress(frame, header[_SIZE], asbytes=True)
        if _DATA_HEADER in header:
            values += _page(header, content, frame, b"\x2c" + _numbers(header[_DATA_HEADER], 4))
            continue
        # With too low a count, DuckDB would skip the rows that a filter wants. So the dictionary gets unused
        # values, until its count is still high enough after losing any one bit.
        if count := header[_DICTIONARY_HEADER][_COUNT]:
            unused = 1 << count.bit_length()
            header[_DICTIONARY_HEADER][_COUNT] += unused
            content += bytes(unused * _WIDTHS[kind])
            frame = zstd.compress(content, asbytes=True)
        dictionary = _page(header, content, frame, b"\x4c" + _numbers(header[_DICTIONARY_HEADER], 2))
    return dictionary, values


def _page(header: dict[int, Any], content: bytes, frame: bytes, inner_header: bytes) -> bytes:
    """The page with zstd's checksum, and without statistics, which nothing would check."""
    checksum = xxhash.xxh64_intdigest(content).to_bytes(8, "little")[:4]
    frame = frame[:4] + bytes([frame[4] | _HAS_CHECKSUM]) + frame[5:] + checksum
    sizes = {_TYPE: header[_TYPE], _SIZE: len(content), _COMPRESSED_SIZE: len(frame)}
    return _numbers(sizes, 3) + inner_header + b"\0\0" + frame


def _numbers(struct: dict[int, Any], count: int) -> bytes:
    """Encode a struct's first fields, which are the ones that Parquet requires."""
    return b"".join([b"\x15" + number(struct[field]) for field in range(1, count + 1)])
