"""The bytes of a member, held to its hash."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from fsarchive import containers
from fsarchive.digests import Extents, Hasher, SparseHasher
from fsarchive.reading.batch import WHOLE, Batch
from fsarchive.reading.containers import Container
from fsarchive.reading.live import Unread

_BLOCK, _BLOCKS_KEPT = 1 << 20, 32  # of a member that is too large to hold whole
_ROWS = 8192
_DIFFERS = "its bytes in the container are no longer those that were recorded"


class Member(NamedTuple):
    content: str  # its digest
    size: int
    is_sparse: bool
    route: str


def members_of(batch: Batch) -> Iterator[Member]:
    for start in range(0, len(batch), _ROWS):
        yield from map(Member._make, batch.values(Member._fields, slice(start, start + _ROWS)))


def unpack(
    container: Container, members: Iterator[Member]
) -> Iterator[tuple[Member, bytes | None, str | None]]:
    """Each with all its bytes, or with the reason why not."""
    member = next(members, None)
    try:
        with container.cursor() as cursor:
            while member:
                data = _whole(cursor, member)
                yield member, data, _DIFFERS if data is None else None
                member = next(members, None)
    except Unread as unread:
        while member:
            yield member, None, str(unread)
            member = next(members, None)


def _whole(cursor: "containers.Cursor", member: Member) -> bytes | None:
    with cursor.open(member.route) as file:
        data = file.read(0, member.size)
    return data if len(data) == member.size and sha256(data).hexdigest() == member.content else None


class MemberContent:
    """A Readable, which unpacks nothing until it is read. The read that completes a large member checks its hash."""

    def __init__(self, container: Container, member: Member) -> None:
        self.size, self._container, self._member = member.size, container, member
        self._blocks: dict[int, bytes] = {}  # the last used comes last
        self._hasher = SparseHasher() if member.is_sparse else Hasher(md5=False)
        self._is_sound: bool | None = None

    def extents(self) -> Extents:
        return [(0, self.size)] if self.size <= WHOLE else self._extents

    def read(self, start: int, length: int) -> bytes:
        if self.size <= WHOLE:
            return self._whole[start : start + length]
        end, parts = min(self.size, start + length), []
        for offset in range(start - start % _BLOCK, end, _BLOCK):
            parts.append(self._block(offset)[max(0, start - offset) : end - offset])
        return b"".join(parts)

    @cached_property
    def _whole(self) -> bytes:
        [(_, data, reason)] = unpack(self._container, iter([self._member]))
        if data is None:
            raise Unread(reason)
        return data

    @cached_property
    def _extents(self) -> Extents:
        with self._container.cursor() as cursor, cursor.open(self._member.route) as file:
            return file.extents()

    def _block(self, offset: int) -> bytes:
        self._blocks[offset] = data = self._blocks.pop(offset, None) or self._unpack(offset)
        self._hash_on()
        if self._is_sound is False:
            raise Unread(_DIFFERS)
        if len(self._blocks) > _BLOCKS_KEPT:
            del self._blocks[next(iter(self._blocks))]
        return data

    def _unpack(self, offset: int) -> bytes:
        length = min(_BLOCK, self.size - offset)
        with self._container.cursor() as cursor, cursor.open(self._member.route) as file:
            data = file.read(offset, length)
        if len(data) != length:
            raise Unread(_DIFFERS)
        return data

    def _hash_on(self) -> None:
        """As far as blocks are at hand, and over the holes, which readers may skip."""
        while (done := self._hasher.size) < self.size:
            following = bisect_right(self._extents, done, key=lambda extent: extent[1])
            start = self._extents[following][0] if following < len(self._extents) else self.size
            if start > done:
                self._hasher.update(start - done)
            elif block := self._blocks.get(done - done % _BLOCK):
                self._hasher.update(block[done % _BLOCK :])
            else:
                return
        if self._is_sound is None:
            self._is_sound = self._hasher.digests().key == self._member.content
