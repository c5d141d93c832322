"""Going through a file once: its blocks, its holes and its digests."""

import hashlib
import struct
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from fsarchive.content_file import Readable

BLOCK = 8 << 20
SAMPLE = 4096
# Holes are never read, but MD5 and SHA-256 must still be fed their zeros: most of an hour for a terabyte.
# So a file whose holes pass both limits gets a digest of its data and layout instead.
MAX_HASHED_HOLES = 4 << 30
MAX_HOLES_PER_DATA = 10
_ZEROS = memoryview(bytes(1 << 20))

Extents = list[tuple[int, int]]
Block = bytes | memoryview | int  # data, or the length of a hole
# MD5's state after the bytes that have a SHA-256. MD5 takes three times as long, so a copy is spared it.
Recent = dict[bytes, Any]
_RECENT_BLOCKS, _WORTH_NOTING = 100_000, 32 << 10


class Digests(NamedTuple):
    size: int
    md5: str | None = None
    sha256: str | None = None
    sparse_digest: str | None = None
    sample_digest: str | None = None

    @property
    def key(self) -> str:
        """What the content is stored under."""
        return self.sha256 or self.sparse_digest or ""


def blocks(file: Readable, extents: Extents) -> Iterator[Block]:
    """Ends early if the file has shrunk."""
    if not file.size:
        file.read(0, 0)  # which notices if it is not empty after all
    position = 0
    for start, end in (*extents, (file.size, file.size)):
        if start > position:
            yield start - position
        for offset in range(start, end, BLOCK):
            length = min(BLOCK, end - offset)
            data = file.read(offset, length)
            yield data
            if len(data) < length:
                return
        position = end


def aligned(extents: Extents, unit: int, size: int) -> Extents:
    """The extents widened to whole units, and joined where they then meet."""
    joined: Extents = []
    for start, end in extents:
        start, end = start // unit * unit, min(size, -(-end // unit) * unit)
        if joined and start <= joined[-1][1]:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def is_mostly_holes(extents: Extents, size: int) -> bool:
    data = sum(end - start for start, end in extents)
    return size - data > max(MAX_HASHED_HOLES, MAX_HOLES_PER_DATA * data)


class Hasher:
    """SHA-256, and MD5 if that is wanted."""

    def __init__(self, recent: Recent | None = None, *, md5: bool = True) -> None:
        self.size, self._recent = 0, recent
        self._md5, self._sha256 = _blank_md5().copy() if md5 else None, hashlib.sha256()

    def update(self, block: Block) -> None:
        for data in filled(block):
            self.add(data)

    def add(self, data: bytes | memoryview) -> "Hasher":
        self.size += len(data)
        self._sha256.update(data)
        if not self._md5:
            return self
        if self._recent is None or len(data) < _WORTH_NOTING:
            self._md5.update(data)
        elif known := self._recent.get(so_far := self._sha256.digest()):
            self._md5 = known.copy()
        else:
            self._md5.update(data)
            if len(self._recent) >= _RECENT_BLOCKS:
                self._recent.clear()
            self._recent[so_far] = self._md5.copy()
        return self

    def digests(self) -> Digests:
        return Digests(self.size, _hex(self._md5) if self._md5 else None, self._sha256.hexdigest())


@cache
def _blank_md5() -> Any:
    """cryptography brings a recent OpenSSL, whose MD5 takes a quarter less time on Arm than that of OpenSSL 3.0."""
    from cryptography.exceptions import InternalError, UnsupportedAlgorithm
    from cryptography.hazmat.primitives import hashes

    try:
        return hashes.Hash(hashes.MD5())
    except (InternalError, UnsupportedAlgorithm):  # in FIPS mode
        return hashlib.md5(usedforsecurity=False)


def _hex(md5: Any) -> str:
    return str(md5.hexdigest() if hasattr(md5, "hexdigest") else md5.copy().finalize().hex())


class SparseHasher:
    """BLAKE2b of each 4 KiB page that is not all zeros, after its offset; then of the size.

    So it depends on the bytes alone, not on where a file system happens to keep holes.
    """

    PAGE = 4096

    def __init__(self) -> None:
        self.size = 0
        self._hash = hashlib.blake2b(digest_size=32, person=b"fsarchive sparse")
        self._partial = b""

    def update(self, block: Block) -> None:
        if isinstance(block, int):
            filling = min(block, -self.size % self.PAGE)
            self.update(bytes(filling))
            self.size += block - filling
            if block > filling:
                self._partial = bytes(self.size % self.PAGE)
            return
        data, start = self._partial + block, self.size - len(self._partial)
        whole = len(data) - len(data) % self.PAGE
        for offset in range(0, whole, self.PAGE):
            self._add_page(start + offset, data[offset : offset + self.PAGE])
        self._partial, self.size = data[whole:], self.size + len(block)

    def _add_page(self, offset: int, page: bytes) -> None:
        if page.strip(b"\0"):
            self._hash.update(struct.pack(">Q", offset) + page)

    def digests(self) -> Digests:
        self._add_page(self.size - len(self._partial), self._partial)
        self._hash.update(struct.pack(">Q", self.size))
        return Digests(self.size, sparse_digest=self._hash.hexdigest())


def hasher_for(extents: Extents, size: int, recent: Recent, *, md5: bool = True) -> Hasher | SparseHasher:
    return SparseHasher() if is_mostly_holes(extents, size) else Hasher(recent, md5=md5)


def digest(found: Iterable[Block], hasher: Hasher | SparseHasher) -> Digests:
    for block in found:
        hasher.update(block)
    return hasher.digests()


def hash_file(file: Readable, recent: Recent, *, md5: bool = True) -> Digests:
    extents = file.extents()
    return digest(blocks(file, extents), hasher_for(extents, file.size, recent, md5=md5))


def hash_like(file: Readable, *, sparse: bool, md5: bool) -> Digests:
    """A live file's digests, of the kind that its record has."""
    return digest(blocks(file, file.extents()), SparseHasher() if sparse else Hasher(md5=md5))


def content_key(file: Readable, *, sparse: bool) -> str:
    return hash_like(file, sparse=sparse, md5=False).key


def filled(block: Block) -> Iterator[bytes | memoryview]:
    """A block as bytes; a hole as zeros, a little at a time."""
    if not isinstance(block, int):
        yield block
    else:
        yield from (_ZEROS[: block - done] for done in range(0, block, len(_ZEROS)))


def sample_file(file: Readable) -> Digests:
    """A digest of both ends: enough to tell most files of one size apart."""
    ends = file.read(0, SAMPLE) + file.read(max(0, file.size - SAMPLE), SAMPLE)
    return Digests(file.size, sample_digest=hashlib.sha256(ends).hexdigest()[:16])
