"""Storing files' bytes in a compartment, each content and each chunk once."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import cycle
from pathlib import Path
from threading import Lock, local

import pyarrow as pa

from fsarchive import schema
from fsarchive.content import digests
from fsarchive.content.chunking import chunks
from fsarchive.content.digests import Block, Digests, Hasher, SparseHasher
from fsarchive.content.packs import PackWriter
from fsarchive.content.reader import Piece
from fsarchive.crawl.tree import Readable
from fsarchive.store import parquet
from fsarchive.store.catalog import Catalog, Contents, File
from fsarchive.store.parquet import Tables


@dataclass
class _Lane:
    """A pack being filled. There are several, so that threads compress side by side."""

    lock: Lock = field(default_factory=Lock)
    pack: PackWriter | None = None


class Keeper:
    """`store` and `keep` may be called from many threads; `commit` from the one that owns `tables`."""

    def __init__(self, tables: Tables, catalog: Catalog, chunk_size: int, scratch: Path) -> None:
        self.bytes_stored = 0
        self._tables, self._compartment, self._chunk_size = tables, catalog.id, chunk_size
        self._lanes = [_Lane() for _ in range(min(8, os.cpu_count() or 1))]
        self._next_lane, self._thread = cycle(self._lanes), local()
        self._finished: list[File] = []
        self._pieces: list[tuple[object, ...]] = []
        self._lock = Lock()  # for the index and the two lists
        self._index = _load_index(tables, catalog, scratch)

    def store(self, file: Readable) -> tuple[Digests, list[Piece]]:
        """Hash a file and store its chunks, unless its content is here already."""
        extents = file.extents()
        hasher = digests.hasher_for(extents, file.size)
        extents = digests.aligned(extents, self._chunk_size or 1, file.size)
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
                self._pieces += (
                    (
                        found.key,
                        start,
                        length,
                        found.size,
                        self._chunk_size,
                        None if chunk == found.key else chunk,
                        *at,
                    )
                    for start, length, chunk, *at in pieces
                )

    def commit(self) -> None:
        """Make all that was kept so far part of the archive."""
        with self._lock:
            pieces, self._pieces = self._pieces, []
        for lane in self._lanes:  # after taking the pieces, so that each lies in a finished pack
            with lane.lock:
                self._finish(lane)
        with self._lock:
            packs, self._finished = self._finished, []
        if pieces or packs:
            layout = parquet.arrow_schema(schema.PIECES)
            rows = (
                pa.table(list(zip(*pieces, strict=True)), schema=layout) if pieces else layout.empty_table()
            )
            self._tables.connection.register("new_pieces", rows)
            self._tables.writer.commit(
                lambda head: [
                    add_contents(self._tables, head.catalog(self._compartment), "new_pieces", packs)
                ]
            )
            self.bytes_stored += sum(pack.bytes for pack in packs)

    def close(self) -> None:
        self._index.close()
        for lane in self._lanes:
            if lane.pack:
                lane.pack.abandon()

    def _holds(self, column: str, value: str | int) -> bool:
        with self._lock:
            return bool(
                self._index.execute(f"select 1 from contents where {column} = ?", (value,)).fetchone()
            )

    def _store_blocks(self, blocks: Iterable[Block], whole: Digests | None = None) -> list[Piece]:
        pieces, start = [], 0
        for chunk in chunks(blocks, self._chunk_size):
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
                if found := self._index.execute(
                    "select pack, slot from chunks where chunk = ?", (digest,)
                ).fetchone():
                    return found[0], found[1]
                lane.pack = lane.pack or PackWriter(self._tables.writer, self._compartment)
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


def add_contents(tables: Tables, catalog: Catalog, pieces: str, packs: Iterable[File]) -> Catalog:
    """Add contents, but for those that another writer has stored meanwhile."""
    held = tables.writer.store.contents(catalog)
    old = tables.writer.store.read(held.pieces, schema.PIECES)
    new = f"(from {pieces} anti join {old} using (digest))"
    added = tables.append(f"{catalog.id}/data/pieces", parquet.PIECES, held.pieces, new)
    contents = Contents(added, (*held.packs, *packs))
    return replace(catalog, contents=tables.writer.write_document(catalog.id, contents))


def _hashed(blocks: Iterable[Block], hasher: Hasher | SparseHasher) -> Iterator[Block]:
    for block in blocks:
        hasher.update(block)
        yield block


def _load_index(tables: Tables, catalog: Catalog, scratch: Path) -> sqlite3.Connection:
    """What is stored already, in a scratch database: it can be larger than memory, and is asked row by row."""
    index = sqlite3.connect(scratch / f"{tables.writer.lease}.sqlite", check_same_thread=False)
    index.executescript("""
        pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -32768;
        create table chunks (chunk text primary key, pack text, slot integer) without rowid;
        create table contents (digest text primary key, size integer) without rowid;
        create index sizes on contents (size);
    """)
    pieces = tables.read(tables.writer.store.contents(catalog).pieces, parquet.PIECES)
    for insert, query in (
        (
            "chunks values (?, ?, ?)",
            f"select coalesce(chunk, digest), pack, slot from {pieces} where pack is not null",
        ),
        ("contents values (?, ?)", f"select digest, size from {pieces} where start = 0"),
    ):
        rows = tables.connection.execute(f"{query} order by 1")
        while batch := rows.fetchmany(65_536):
            index.executemany(f"insert or ignore into {insert}", batch)
    return index
