"""Where a Parquet file's row groups lie. PyArrow could tell, but aborts the process on some damaged footers."""

from contextlib import suppress

from fsarchive.storage import thrift

_ROW_GROUPS, _OFFSET, _COMPRESSED_SIZE = 4, 5, 6  # fields of FileMetaData and RowGroup in parquet.thrift


def row_groups(tail: bytes, size: int) -> list[range]:
    """Parse the row groups from a file's last bytes.

    Returns none if the footer is longer than those, or cannot be read.
    """
    length = int.from_bytes(tail[-8:-4], "little")
    with suppress(StopIteration, LookupError, TypeError, ValueError, RecursionError):
        groups = thrift.struct(iter(tail[-8 - length : -8]))[_ROW_GROUPS] if length + 8 <= len(tail) else ()
        found = [range(group[_OFFSET], group[_OFFSET] + group[_COMPRESSED_SIZE]) for group in groups]
        if all(0 <= each.start < each.stop <= size for each in found):
            return found
    return []
