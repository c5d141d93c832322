"""Cutting files into chunks, and putting into packs those that are not stored yet."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from threading import Lock, local
from typing import Any, NamedTuple

from fsarchive.content import digests
from fsarchive.content.chunking import chunks
from fsarchive.content.digests import Block, Digests, Hasher, SparseHasher
from fsarchive.content.packs import PackWriter
from fsarchive.content.reader import Piece
from fsarchive.crawl.tree import Readable
from fsarchive.store.catalog import File
from fsarchive.store.writer import Writer


class Load(NamedTuple):
    """Finished packs, and the contents that they complete."""

    contents: list[tuple[Digests, list[Piece]]]
    packs: list[File]
    chunks: list[tuple[str, str, int]]  # digest, pack and slot


@dataclass
class _Lane:
    """A pack being filled. There are several, so that threads compress side by side."""

    lock: Lock = field(default_factory=Lock)
    pack: PackWriter | None = None


def new_index(path: Path | str) -> sqlite3.Connection:
    """What is stored, in a scratch database: it can be larger than memory, and is asked row by row."""
    index = sqlite3.connect(path, check_same_thread=False)
    index.executescript("""
        pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -32768;
        create table chunks (chunk text primary key, pack text, slot integer) without rowid;
        create table contents (digest text primary key, size integer) without rowid;
        create index sizes on contents (size);
    """)
    return index


class Packer:
    """`store` and `keep` may be called from many threads. It adds to the first index, and only asks the others."""

    def __init__(
        self, writer: Writer, compartment: str, chunk_size: int, indexes: list[sqlite3.Connection], lanes: int
    ) -> None:
        self.writer, self.compartment, self.chunk_size = writer, compartment, chunk_size
        self._indexes, self._index = indexes, indexes[0]
        self._lanes = [_Lane() for _ in range(lanes)]
        self._next_lane, self._thread = cycle(self._lanes), local()
        self._finished: list[File] = []
        self._kept: list[tuple[Digests, list[Piece]]] = []
        self._lock = Lock()  # for the indexes and the two lists

    def store(self, file: Readable) -> tuple[Digests, list[Piece]]:
        """Hash a file and store its chunks, unless its content is here already."""
        extents = file.extents()
        hasher = digests.hasher_for(extents, file.size)
        extents = digests.aligned(extents, self.chunk_size or 1, file.size)
        if file.size <= digests.BLOCK:
            blocks = list(digests.blocks(file, extents))
            found = digests.digest(blocks, hasher)
            return found, [] if self._holds("digest", found.key) else self._store_blocks(blocks, found)
        # Equal content may have been cut differently, and then only its digest shows that it is here.
        if self._holds("size", file.size) and self._holds("digest", (found := digests.hash_file(file)).key):
            return found, []
        pieces = self._store_blocks(_hashed(digests.blocks(file, extents), hasher))
        return hasher.digests(), pieces

    def keep(self, found: Digests, pieces: list[Piece]) -> None:
        """Record which pieces make up a content."""
        with self._lock:
            new = "insert or ignore into contents values (?, ?)"
            if pieces and self._index.execute(new, (found.key, found.size)).rowcount:
                self._kept.append((found, pieces))

    def unload(self) -> Load:
        """All its work, for the keeper of another process to adopt."""
        return Load(*self._take(), self._index.execute("select * from chunks order by pack, slot").fetchall())

    def close(self) -> None:
        for index in self._indexes:
            index.close()
        for lane in self._lanes:
            if lane.pack:
                lane.pack.abandon()

    def _take(self) -> tuple[list[tuple[Digests, list[Piece]]], list[File]]:
        with self._lock:
            kept, self._kept = self._kept, []
        for lane in self._lanes:  # after taking the pieces, so that each lies in a finished pack
            with lane.lock:
                self._finish(lane)
        with self._lock:
            packs, self._finished = self._finished, []
        return kept, packs

    def _ask(self, query: str, value: str | int | None) -> Any:
        for index in self._indexes:
            if row := index.execute(query, (value,)).fetchone():
                return row
        return None

    def _holds(self, column: str, value: str | int) -> bool:
        with self._lock:
            return bool(self._ask(f"select 1 from contents where {column} = ?", value))

    def _where(self, chunk: str | None) -> tuple[str, int] | None:
        found: tuple[str, int] | None = self._ask("select pack, slot from chunks where chunk = ?", chunk)
        return found

    def _store_blocks(self, blocks: Iterable[Block], whole: Digests | None = None) -> list[Piece]:
        pieces, start = [], 0
        for chunk in chunks(blocks, self.chunk_size):
            if isinstance(chunk, int):
                pieces.append(Piece(start, chunk))
            else:
                known = whole.sha256 if whole and whole.size == len(chunk) else None
                digest = known or hashlib.sha256(chunk).hexdigest()
                pieces.append(Piece(start, len(chunk), digest, *self._place(digest, chunk)))
            start += pieces[-1].length
        return pieces or [Piece(0, 0)]

    def _place(self, digest: str, chunk: memoryview) -> tuple[str, int]:
        if not hasattr(self._thread, "lane"):
            self._thread.lane = next(self._next_lane)
        lane: _Lane = self._thread.lane
        with lane.lock:
            with self._lock:
                if found := self._where(digest):
                    return found
                lane.pack = lane.pack or PackWriter(self.writer, self.compartment)
                place = lane.pack.name, lane.pack.slots
                self._index.execute("insert into chunks values (?, ?, ?)", (digest, *place))
            lane.pack.add(chunk)
            if lane.pack.is_full:
                self._finish(lane)
        return place

    def _finish(self, lane: _Lane) -> None:
        if lane.pack:
            file, lane.pack = lane.pack.finish(), None
            with self._lock:
                self._finished.append(file)


def _hashed(blocks: Iterable[Block], hasher: Hasher | SparseHasher) -> Iterator[Block]:
    for block in blocks:
        hasher.update(block)
        yield block
