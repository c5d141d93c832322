"""Reading an archive's files in few requests: tables through the cache, and packs with a read-ahead in memory."""

import hashlib
import io
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection
from concurrent.futures import Executor, Future
from threading import Lock
from typing import IO

from fsarchive.storage.bucket import footers
from fsarchive.storage.bucket.cache import Cache
from fsarchive.storage.bucket.objects import Objects
from fsarchive.storage.files import File

BLOCK = 256 << 10
PACK_BLOCK = 4 << 20
_MOST_AHEAD = 64  # blocks of a table
_LARGEST_ROW_GROUP = 2 << 20  # bytes, of one that is fetched whole
_PACK_BLOCKS_AHEAD, _PACK_BYTES_CACHED = 4, 320 << 20
_FOOTER, _WHOLE = -1, -2  # as numbers of a pack's blocks


class CachedFiles:
    """Blocks are numbered from a file's end, so that the first holds all of a small Parquet footer."""

    def __init__(self, objects: Objects, cache: Cache) -> None:
        self._objects, self._cache = objects, cache
        self._misses = Counter[str]()
        self._row_groups: dict[str, list[range]] = {}
        self._locks = defaultdict[str, Lock](Lock)
        self._last: dict[str, bytes] = {}  # the blocks of the last request, in case the cache takes none

    def whole(self, file: File) -> bytes:
        if (data := self._cache.get(_key(file.path, file.sha256))) is None:
            data = self._objects.get(file.path)
            if hashlib.sha256(data).hexdigest().startswith(file.sha256):
                self._cache.put(_key(file.path, file.sha256), data)
        return data

    def read(self, file: File, start: int, end: int) -> bytes:
        if file.bytes <= BLOCK:
            return self.whole(file)[start:end]
        numbers = _blocks(file.bytes, start, end)
        with self._locks[file.path]:
            blocks = {
                n: self._last.get(key := _key(file.path, file.sha256, n)) or self._cache.get(key)
                for n in numbers
            }
            if missing := [n for n in numbers if blocks[n] is None]:
                missing += self._rest_of_row_group(file, start)
                blocks |= self._fetched(file, max(missing), min(missing))
        offset = _start(file.bytes, numbers[0])
        return b"".join(blocks[n] or b"" for n in numbers)[start - offset : end - offset]

    def keep(self, path: str, stream: IO[bytes]) -> None:
        """Cache a file that this process has written."""
        size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        digest = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
        stream.seek(0)
        if size <= BLOCK or path.endswith(".json"):
            return self._cache.put(_key(path, digest), stream.read())
        for number in reversed(range(-(-size // BLOCK))):
            self._cache.put(_key(path, digest, number), stream.read(size - number * BLOCK - stream.tell()))
        return None

    def drop(self, file: File) -> None:
        self._last = {}
        for number in range(-(-file.bytes // BLOCK)):
            self._cache.drop(_key(file.path, file.sha256, number))

    def _rest_of_row_group(self, file: File, position: int) -> list[int]:
        """The row group's blocks that are not cached yet.

        DuckDB asks for a few columns at a time, which would each be a request.
        """
        if file.path not in self._row_groups and (tail := self._cache.get(_key(file.path, file.sha256, 0))):
            self._row_groups[file.path] = footers.row_groups(tail, file.bytes)
        return [
            number
            for group in self._row_groups.get(file.path, ())
            if position in group and len(group) <= _LARGEST_ROW_GROUP
            for number in _blocks(file.bytes, group.start, group.stop)
            if not self._cache.has(_key(file.path, file.sha256, number))
        ]

    def _fetched(self, file: File, first: int, last: int) -> dict[int, bytes]:
        """Fetch a range of blocks. The more cache misses a file has had, the further this reads ahead."""
        self._misses[file.path] += 1
        for _ in range(min(_MOST_AHEAD, 2 ** min(self._misses[file.path], 10) // 8)):
            last -= last > 0 and not self._cache.has(_key(file.path, file.sha256, last - 1))
        start, end = _start(file.bytes, first), file.bytes - last * BLOCK
        data = self._objects.get(file.path, start, end)
        blocks = {
            n: data[_start(file.bytes, n) - start : file.bytes - n * BLOCK - start]
            for n in range(last, first + 1)
        }
        if len(data) == end - start:
            self._last = {_key(file.path, file.sha256, n): block for n, block in blocks.items()}
            for key, block in self._last.items():
                self._cache.put(key, block)
        return blocks


class Packs:
    """Packs are large and seldom read twice, so they would only push the tables out of the cache."""

    def __init__(self, objects: Objects, pool: Executor) -> None:
        self._objects, self._pool, self._lock = objects, pool, Lock()
        self._blocks = OrderedDict[tuple[str, int], tuple[Future[memoryview], int]]()  # each with its length
        self._cached_bytes = 0
        self._row_groups: dict[str, list[range]] = {}

    def read(self, file: File, start: int, end: int) -> bytes:
        if (file.path, _WHOLE) in self._blocks:
            return bytes(self._block(file, _WHOLE).result()[start:end])
        if start >= (footer := _span(file, _FOOTER).start):
            return bytes(self._block(file, _FOOTER).result()[start - footer : end - footer])
        first, last = start // PACK_BLOCK, (end - 1) // PACK_BLOCK
        is_in_order = (file.path, first - 1) in self._blocks
        numbers = range(
            first, min(last + _PACK_BLOCKS_AHEAD * is_in_order, (file.bytes - 1) // PACK_BLOCK) + 1
        )
        blocks = [self._block(file, number) for number in numbers]
        return b"".join(
            block.result()[max(0, start - n * PACK_BLOCK) : end - n * PACK_BLOCK]
            for n, block in zip(range(first, last + 1), blocks, strict=False)
        )

    def read_ahead(self, file: File, row_groups: Collection[int] | None) -> int:
        if row_groups is None or (file.path, _WHOLE) in self._blocks:
            return self._begin(file, [_WHOLE])
        if file.path not in self._row_groups:
            tail = self._block(file, _FOOTER)
            if not row_groups:
                return 0
            self._row_groups[file.path] = footers.row_groups(bytes(tail.result()), file.bytes)
        numbers = {
            n
            for index, group in enumerate(self._row_groups[file.path])
            if index in row_groups and group.start < file.bytes - BLOCK  # else it came with the footer
            for n in range(group.start // PACK_BLOCK, group[-1] // PACK_BLOCK + 1)
        }
        return self._begin(file, sorted(numbers))

    def drop(self) -> None:
        with self._lock:
            self._blocks.clear()
            self._cached_bytes = 0

    def _begin(self, file: File, numbers: list[int]) -> int:
        new = sum(len(_span(file, number)) for number in numbers if (file.path, number) not in self._blocks)
        for number in numbers:
            self._block(file, number)
        return new

    def _block(self, file: File, number: int) -> Future[memoryview]:
        span = _span(file, number)
        with self._lock:
            block, length = self._blocks.pop((file.path, number), (None, 0))
            if not block or (block.done() and block.exception()):
                block = self._pool.submit(self._objects.view, file.path, span.start, span.stop)
            self._blocks[file.path, number] = block, len(span)
            self._cached_bytes += len(span) - length
            while self._cached_bytes > _PACK_BYTES_CACHED:
                self._cached_bytes -= self._blocks.popitem(last=False)[1][1]
        return block


def _span(pack: File, block: int) -> range:
    whole = range(pack.bytes)
    if block < 0:
        return whole if block == _WHOLE else whole[-BLOCK:]
    return whole[block * PACK_BLOCK : (block + 1) * PACK_BLOCK]


def _key(path: str, sha256: str, block: int | None = None) -> str:
    """The cache key includes the path, so that a cached spare does not hide damage.

    A document's name has only the start of its checksum.
    """
    return f"{path} {sha256[:32]} {block}"


def _start(size: int, block: int) -> int:
    return max(0, size - (block + 1) * BLOCK)


def _blocks(size: int, start: int, end: int) -> range:
    return range((size - 1 - start) // BLOCK, (size - end) // BLOCK - 1, -1)
