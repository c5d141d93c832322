"""Committing packs as they reach a bucket, so that a run that is cut short need not send them again.

A chunk whose content is not whole yet is recorded as a small content of its own. That is true of it, so readers,
`check` and `vacuum` need no special case. The next run finds it stored, and `prune` or `forget` drops it like any
content that no file has.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import pyarrow as pa

from fsarchive import schema
from fsarchive.contents.packs import pack_name
from fsarchive.contents.reader import Piece
from fsarchive.errors import ArchiveError
from fsarchive.repository.store import Store
from fsarchive.storage.files import File
from fsarchive.storage.uplink import POLL
from fsarchive.tables import parquet

Stored = tuple[str, int, list[Piece]]  # a content's digest, size and pieces
SHORTEST_PAUSE, _LONGEST_PAUSE = 2.0, 60.0  # seconds between commits


class Arrivals:
    """As a context, it commits what has arrived if the block fails."""

    def __init__(self, store: Store, commit: Callable[[list[File]], None]) -> None:
        """`commit` may be given a pack again, if it was interrupted."""
        self._backend, self._commit = store.backend, commit
        self._packs: list[File] = []  # closed, and not committed
        self._began = time.monotonic()
        self._due_at = self._began + SHORTEST_PAUSE

    def __enter__(self) -> "Arrivals":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind:
            with suppress(ArchiveError, OSError):  # the first failure is the one to report
                self._commit_arrived()

    def expect(self, pack: File) -> None:
        self._packs.append(pack)

    def commit_if_due(self) -> None:
        """Raises if an upload has failed."""
        self._backend.sync(pack.path for pack in self._ended())
        if (began := time.monotonic()) >= self._due_at and self._commit_arrived():
            now = time.monotonic()
            # A kill then loses at most a tenth of a long run. Commits use the line too, for at most a fifth of the time.
            pause = min(max(SHORTEST_PAUSE, (now - self._began) / 10), _LONGEST_PAUSE)
            self._due_at = now + max(pause, 4 * (now - began))

    def wait(self) -> list[File]:
        """Until all have arrived. Returns the last few, for the caller to commit."""
        while len(self._ended()) < len(self._packs):
            self.commit_if_due()
            time.sleep(POLL / 10)
        self._backend.sync(pack.path for pack in self._packs)
        return list(self._packs)

    def commit_all(self) -> None:
        self._commit(self.wait())
        self._packs.clear()

    def _ended(self) -> list[File]:
        return [pack for pack in list(self._packs) if not self._backend.is_pending(pack.path)]

    def _commit_arrived(self) -> bool:
        arrived = []
        for pack in self._ended():
            with suppress(OSError):
                self._backend.sync([pack.path])
                arrived.append(pack)
        if arrived:
            self._commit(arrived)
        for pack in arrived:
            self._packs.remove(pack)
        return bool(arrived)


def as_contents(pack: File, chunks: Iterable[tuple[str, int]]) -> list[Stored]:
    """Given the digest and length of each of a pack's chunks."""
    name = pack_name(pack)
    return [(chunk, size, [Piece(0, size, chunk, name, slot)]) for slot, (chunk, size) in enumerate(chunks)]


def as_pieces(contents: Iterable[Stored], chunk_size: int) -> pa.Table:
    rows = [
        (digest, start, length, size, chunk_size, None if chunk == digest else chunk, *at)
        for digest, size, pieces in contents
        for start, length, chunk, *at in pieces
    ]
    layout = parquet.arrow_schema(schema.PIECES)
    return pa.table(list(zip(*rows, strict=True)), schema=layout) if rows else layout.empty_table()
