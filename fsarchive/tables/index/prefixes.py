"""A Bloom filter of how an index's keys begin, so that a search for a rare name opens few of the indexes.

It has the first 8 and the first 16 bytes of each key of `names` and of `endings`, padded with zeros.
It is no Parquet file, as DuckDB takes ten times as long to open one as it takes to read a page of this.
"""

import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

from fsarchive.storage.files import File

if TYPE_CHECKING:
    import pyarrow as pa

_PAGE, _WORDS = 4096, 511  # a page has that many words of 8 bytes, and then its checksum
_BYTES_PER_NAME = 2.5  # about one index in thirty is then opened in vain
_ALL = (1 << 64) - 1
_ORDERS = {"names": 1, "endings": 2}


class Builder:
    def __init__(self, distinct_names: int) -> None:
        import numpy as np

        self._words = np.zeros((int(distinct_names * _BYTES_PER_NAME) // _PAGE + 1) * _WORDS, "<u8")

    def add(self, order: str, keys: "pa.StringArray") -> None:
        import numpy as np

        offsets = np.frombuffer(keys.buffers()[1], np.int32)[keys.offset : keys.offset + len(keys) + 1]
        data = keys.buffers()[2][offsets[0] : offsets[-1]].to_pybytes() + bytes(16)
        word_at = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
        masks = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
        starts, lengths = offsets[:-1] - offsets[0], np.diff(offsets)
        first, second = (word_at[starts + skip] & masks[np.clip(lengths - skip, 0, 8)] for skip in (0, 8))
        for rest in (0, second):
            numbers, bits = _place(order, first, rest, len(self._words))
            np.bitwise_or.at(self._words, numbers.astype(np.intp), bits)

    def pages(self, names: File) -> Iterator[bytes]:
        for number, words in enumerate(self._words.reshape(-1, _WORDS)):
            yield words.tobytes() + _checksum(words.tobytes(), names, number)


def probe(text: str, *, is_whole: bool) -> bytes | None:
    """What to look up for the keys that are, or begin with, a text. None if it is too short."""
    data = text.encode()
    if is_whole or len(data) >= 16:
        return data[:16]
    return data[:8] if len(data) >= 8 else None


def may_have(stream: BinaryIO, prefixes: File, names: File, order: str, wanted: bytes) -> bool:
    """False only if an intact page says so."""
    first, second = int.from_bytes(wanted[:8], "little"), int.from_bytes(wanted[8:], "little")
    number, bits = _place(order, first, second, prefixes.bytes // _PAGE * _WORDS)
    stream.seek(number // _WORDS * _PAGE)
    page, start = stream.read(_PAGE), number % _WORDS * 8
    if page[-8:] != _checksum(page[:-8], names, number // _WORDS):
        return True
    return bool(int.from_bytes(page[start : start + 8], "little") & bits == bits)


def _place(order: str, first: Any, second: Any, words: int) -> tuple[Any, Any]:
    """The number of a word and four of its bits, for two numbers or two NumPy arrays."""
    hashed = _mixed(_mixed(first ^ _ORDERS[order]) ^ second)
    bits = 1 << (hashed & 63) | 1 << (hashed >> 6 & 63) | 1 << (hashed >> 12 & 63) | 1 << (hashed >> 18 & 63)
    return (hashed >> 32) * words >> 32, bits


def _mixed(value: Any) -> Any:
    for _ in range(2):
        value = (value ^ value >> 32) * 0x9E3779B97F4A7C15 & _ALL
    return value ^ value >> 32


def _checksum(words: bytes, names: File, page: int) -> bytes:
    """It also ties the page to its place, and to its index."""
    return zlib.crc32(words, zlib.crc32(f"{names.sha256} {page}".encode())).to_bytes(8, "little")
