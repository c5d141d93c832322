"""Reading an archive's files in few requests: tables through the cache, and packs with a read-ahead in memory."""

import hashlib
import io
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import Executor, Future
from threading import Lock, RLock
from typing import IO

from fsarchive.storage.backend import Around
from fsarchive.storage.bucket.cache import Cache
from fsarchive.storage.bucket.objects import Objects
from fsarchive.storage.files import File

BLOCK = 256 << 10
PACK_BLOCK = 4 << 20
_MOST_AHEAD = 64  # blocks of a table
_PACK_BLOCKS_AHEAD, _PACK_BYTES_CACHED = 4, 320 << 20
_FOOTER, _HEADER, _WHOLE = -1, -2, -3  # as numbers of a pack's blocks
_HEADER_BYTES = 256


class CachedFiles:
    """Blocks are numbered from a file's end, so that the first holds all of a small Parquet footer."""

    def __init__(self, objects: Objects, cache: Cache) -> None:
        self._objects, self._cache = objects, cache
        self._misses = Counter[str]()
        self._locks = defaultdict[str, RLock](RLock)  # `around` may read the same file
        self._last: dict[str, bytes] = {}  # the blocks of the last request, in case the cache takes none

    def whole(self, file: File) -> bytes:
        if (data := self._cache.get(_key(file.path))) is None:
            data = self._objects.get(file.path)
            if hashlib.sha256(data).hexdigest().startswith(file.sha256):
                self._cache.put(_key(file.path), data)
        return data

    def read(self, file: File, start: int, end: int, around: Around | None) -> bytes:
        if file.bytes <= BLOCK:
            return self.whole(file)[start:end]
        numbers = _blocks(file.bytes, start, end)
        with self._locks[file.path]:
            blocks = {n: self._last.get(key := _key(file.path, n)) or self._cache.get(key) for n in numbers}
            if missing := [n for n in numbers if blocks[n] is None]:
                missing += self._uncached(file, around(start)) if around else []
                blocks |= self._fetched(file, max(missing), min(missing))
        offset = _start(file.bytes, numbers[0])
        return b"".join(blocks[n] or b"" for n in numbers)[start - offset : end - offset]

    def keep(self, path: str, stream: IO[bytes]) -> None:
        """Cache a file that this process has written."""
        size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        if size <= BLOCK or path.endswith(".json"):
            return self._cache.put(_key(path), stream.read())
        for number in reversed(range(-(-size // BLOCK))):
            self._cache.put(_key(path, number), stream.read(size - number * BLOCK - stream.tell()))
        return None

    def drop(self, file: File) -> None:
        self._last = {}
        for number in (None, *range(-(-file.bytes // BLOCK))):
            self._cache.drop(_key(file.path, number))

    def _uncached(self, file: File, span: range) -> list[int]:
        numbers = _blocks(file.bytes, span.start, span.stop) if span else ()
        return [number for number in numbers if not self._cache.has(_key(file.path, number))]

    def _fetched(self, file: File, first: int, last: int) -> dict[int, bytes]:
        """Fetch a range of blocks. The more cache misses a file has had, the further this reads ahead."""
        self._misses[file.path] += 1
        for _ in range(min(_MOST_AHEAD, 2 ** min(self._misses[file.path], 10) // 8)):
            last -= last > 0 and not self._cache.has(_key(file.path, last - 1))
        start, end = _start(file.bytes, first), file.bytes - last * BLOCK
        data = self._objects.get(file.path, start, end)
        blocks = {
            n: data[_start(file.bytes, n) - start : file.bytes - n * BLOCK - start]
            for n in range(last, first + 1)
        }
        if len(data) == end - start:
            self._last = {_key(file.path, n): block for n, block in blocks.items()}
            for key, block in self._last.items():
                self._cache.put(key, block)
        return blocks


class Packs:
    """Packs are large and seldom read twice, so they would only push the tables out of the cache."""

    def __init__(self, objects: Objects, pool: Executor) -> None:
        self._objects, self._pool, self._lock = objects, pool, Lock()
        self._blocks = OrderedDict[tuple[str, int], tuple[Future[memoryview], int]]()  # each with its length
        self._cached_bytes = 0

    def read(self, file: File, start: int, end: int) -> bytes:
        numbers = self._holding(file, range(start, end))
        spans = [_span(file, number) for number in numbers]
        blocks = [self._block(file, number) for number in numbers]
        if numbers[0] > 0 and (file.path, numbers[0] - 1) in self._blocks:  # it is being read in order
            following = range(numbers[-1] + 1, -(-file.bytes // PACK_BLOCK))
            self._begin(file, list(following[:_PACK_BLOCKS_AHEAD]))
        return b"".join(
            block.result()[max(0, start - span.start) : end - span.start]
            for span, block in zip(spans, blocks, strict=True)
        )

    def read_ahead(self, file: File, spans: Collection[range] | None) -> int:
        if spans is None:
            return self._begin(file, [_WHOLE])
        numbers = {number for span in (_span(file, _FOOTER), *spans) for number in self._holding(file, span)}
        return self._begin(file, sorted(numbers))

    def _holding(self, file: File, span: range) -> Sequence[int]:
        """The blocks from which some bytes are read."""
        if (file.path, _WHOLE) in self._blocks:
            return [_WHOLE]
        if span.start >= _span(file, _FOOTER).start:
            return [_FOOTER]
        if span.stop <= _HEADER_BYTES:
            return [_HEADER]
        return range(span.start // PACK_BLOCK, (span.stop - 1) // PACK_BLOCK + 1)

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
        return {_WHOLE: whole, _FOOTER: whole[-BLOCK:], _HEADER: whole[:_HEADER_BYTES]}[block]
    return whole[block * PACK_BLOCK : (block + 1) * PACK_BLOCK]


def _key(path: str, block: int | None = None) -> str:
    return f"{path} {block}"


def _start(size: int, block: int) -> int:
    return max(0, size - (block + 1) * BLOCK)


def _blocks(size: int, start: int, end: int) -> range:
    return range((size - 1 - start) // BLOCK, (size - end) // BLOCK - 1, -1)
