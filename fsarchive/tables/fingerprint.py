"""A hash of what a listing gave for some entries. With it, a rescan need not read a part to see that it is unchanged."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import xxhash

from fsarchive import schema

# A row that the last scan did not see equals no listed one.
COLUMNS = schema.OBSERVED | {"last_seen": schema.ENTRIES["last_seen"]}


def fingerprint(rows: pa.Table) -> str:
    """It depends on the values and their order, and not on how Arrow holds them."""
    parts = [part for name in COLUMNS for part in (name.encode(), *_hashes(rows[name]))]
    return xxhash.xxh3_128_hexdigest(b"%d" % len(rows) + b"".join(parts))


def _hashes(column: pa.ChunkedArray) -> Iterator[bytes]:
    if column.null_count == len(column):
        return
    if column.null_count:
        yield xxhash.xxh3_128_digest(np.packbits(np.asarray(column.is_valid())).data)
        column = column.drop_null()
    if pa.types.is_map(column.type):
        yield xxhash.xxh3_128_digest(repr(column.to_pylist()).encode())
        return
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    lengths, values = xxhash.xxh3_128(), xxhash.xxh3_128()
    for chunk in filter(len, column.chunks):
        start, end = chunk.offset, chunk.offset + len(chunk)
        if pa.types.is_string(chunk.type):
            offsets = np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1, 4 * start)
            lengths.update(np.diff(offsets).data)
            start, end = offsets[0], offsets[-1]
        else:
            start, end = start * chunk.type.byte_width, end * chunk.type.byte_width
        values.update(chunk.buffers()[-1][start:end])
    yield lengths.digest() + values.digest()
