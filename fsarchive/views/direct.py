"""One folder's stored rows, read by PyArrow. DuckDB takes longer to plan such a query than PyArrow takes to answer it.

This is only a shortcut. Whatever is unusual or damaged raises `NeedsSqlError`, and the caller then asks DuckDB.
"""

from collections.abc import Collection
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from fsarchive import names, schema
from fsarchive.errors import DecryptionError
from fsarchive.repository import registry
from fsarchive.repository.catalog import Source
from fsarchive.storage import thrift
from fsarchive.storage.files import File
from fsarchive.tables import keyed
from fsarchive.tables.spans import Range, Span
from fsarchive.views.state import State

_MOST_GROUPS = 2  # of rows; DuckDB reads more of them side by side
# Parquet's numbers for them. A column that has none of these is PLAIN, which is 0.
_ENCODINGS = {
    "DELTA_BINARY_PACKED": 5,
    "DELTA_LENGTH_BYTE_ARRAY": 6,
    "DELTA_BYTE_ARRAY": 7,
    "RLE_DICTIONARY": 8,
}
_HEADER_END = b"\x15\x06\x15\x06\0\0"  # what follows the encoding in a sealed page's header
_LONGEST_HEADER = 32
_KEPT_FOOTERS = 32
_FOOTERS: dict[File, pq.FileMetaData] = {}


class NeedsSqlError(Exception):
    pass


class Origin(NamedTuple):
    label: str
    source: Source


def origin(state: State, span: Span) -> Origin:
    """The one source that has the span's rows, if the reader sees them just as they are stored."""
    if state.user or state.at is not None or state.columns.groups or state.store.is_remote:
        raise NeedsSqlError
    found = [Origin(c.label, s) for c in state.catalogs for s in c.sources if names.overlap(s.root, span.top)]
    if len(found) != 1 or not names.within(span.top, found[0].source.root):
        raise NeedsSqlError
    return found[0]


def rows(state: State, source: Source, table: str, span: Span, columns: Collection[str]) -> pa.Table:
    """The current rows of a span with one range, in key order. There must be at least one."""
    [keys] = span.ranges
    parts = list(filter(keys.overlaps, source.table(table).current))
    width = len(registry.SOURCE_TABLES[table].current.columns)
    if len(parts) > _MOST_GROUPS or any(part.width != width for part in parts):
        raise NeedsSqlError
    if state.store.plainly_damaged(parts):
        raise NeedsSqlError
    try:
        found = [each for part in parts for each in _read(state, part, keys, [*schema.KEY, *columns])]
    except (OSError, UnicodeError, pa.ArrowException, DecryptionError) as error:
        raise NeedsSqlError from error
    if not found:
        raise NeedsSqlError
    return pa.concat_tables(found)


def _read(state: State, part: File, keys: Range, columns: list[str]) -> list[pa.Table]:
    with state.store.open(part) as stream:
        file = pq.ParquetFile(stream, metadata=_FOOTERS.get(part), pre_buffer=False)
        if len(_FOOTERS) >= _KEPT_FOOTERS:
            _FOOTERS.clear()
        _FOOTERS[part] = footer = file.metadata
        groups = [n for n in range(footer.num_row_groups) if _may_hold(footer.row_group(n), keys)]
        if len(groups) > _MOST_GROUPS:
            raise NeedsSqlError
        if part.footer and not all(_has_true_encodings(stream, footer, n, columns) for n in groups):
            raise NeedsSqlError
        read = [file.read_row_group(n, columns, use_threads=False) for n in groups]
    # A damaged count in a page's header cuts its column short.
    if any(len(each) != footer.row_group(n).num_rows for n, each in zip(groups, read, strict=True)):
        raise NeedsSqlError
    return [found for each in read if len(found := keyed.between(each, keys.low, keys.high))]


def _has_true_encodings(stream: BinaryIO, footer: pq.FileMetaData, number: int, columns: list[str]) -> bool:
    """No checksum covers a page's header, and PyArrow would decode the page by whatever encoding that names."""
    group, layout = footer.row_group(number), footer.schema
    for position in range(group.num_columns):
        if layout.column(position).path.partition(".")[0] in columns:
            chunk = group.column(position)
            encoding = max(_ENCODINGS.get(name, 0) for name in chunk.encodings)
            stream.seek(chunk.data_page_offset)
            if b"\x15" + thrift.number(encoding) + _HEADER_END not in stream.read(_LONGEST_HEADER):
                return False
    return True


def _may_hold(group: pq.RowGroupMetaData, keys: Range) -> bool:
    """The key's columns come first. Very long values have no statistics."""
    parents, own_names = group.column(0).statistics, group.column(1).statistics
    if not (parents and own_names and parents.has_min_max and own_names.has_min_max):
        return True
    return bool((parents.min, own_names.min) < keys.high and (parents.max, own_names.max) >= keys.low)
