"""Storing files' bytes in a compartment, each content and each chunk once."""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fsarchive import schema
from fsarchive.content.packer import Load, Packer, new_index
from fsarchive.content.packs import pack_name
from fsarchive.content.reader import Piece
from fsarchive.store import parquet
from fsarchive.store.catalog import Catalog, Contents, File
from fsarchive.store.parquet import Tables


class Keeper(Packer):
    """A packer that commits. Its own methods are for the thread that owns `tables`."""

    def __init__(self, tables: Tables, catalog: Catalog, chunk_size: int, scratch: Path) -> None:
        index = _load_index(tables, catalog, scratch)
        super().__init__(tables.writer, catalog.id, chunk_size, [index], min(8, os.cpu_count() or 1))
        self.bytes_stored = 0
        self._tables = tables

    def commit(self) -> None:
        """Make all that was kept so far part of the archive."""
        kept, packs = self._take()
        pieces = [
            (
                found.key,
                start,
                length,
                found.size,
                self.chunk_size,
                None if chunk == found.key else chunk,
                *at,
            )
            for found, parts in kept
            for start, length, chunk, *at in parts
        ]
        if pieces or packs:
            layout = parquet.arrow_schema(schema.PIECES)
            rows = (
                pa.table(list(zip(*pieces, strict=True)), schema=layout) if pieces else layout.empty_table()
            )
            self._tables.connection.register("new_pieces", rows)
            self._tables.writer.commit(
                lambda head: [add_contents(self._tables, head.catalog(self.compartment), "new_pieces", packs)]
            )
            self.bytes_stored += sum(pack.bytes for pack in packs)

    def share_index(self, path: Path) -> None:
        """Copy the index, for packers in other processes."""
        self._index.commit()
        with closing(sqlite3.connect(path)) as copy:
            self._index.backup(copy)

    def adopt(self, load: Load) -> None:
        """Take over another packer's work. A pack with a chunk that was stored meanwhile is written again."""
        for pack in load.packs:
            name = pack_name(pack)
            chunks = [chunk for chunk in load.chunks if chunk[1] == name]
            repeated = [bool(self._where(digest)) for digest, *_ in chunks]
            if not any(repeated):
                self._index.executemany("insert into chunks values (?, ?, ?)", chunks)
                self._finished.append(pack)
                continue
            if not all(repeated):
                self._repack(pack, [digest for digest, *_ in chunks])
            (self.writer.store.path / pack.path).unlink()
        for found, pieces in load.contents:
            self.keep(
                found, [Piece(*piece[:3], *self._where(piece.chunk) or (None, None)) for piece in pieces]
            )

    def _repack(self, pack: File, digests: list[str]) -> None:
        self.writer.store.verify(pack)
        with (self.writer.store.path / pack.path).open("rb") as file:
            reader = pq.ParquetFile(file)
            groups = (reader.read_row_group(n, ["data"])["data"] for n in range(reader.num_row_groups))
            for digest, data in zip(digests, chain.from_iterable(groups), strict=True):
                self._place(digest, memoryview(data.as_py()))


def add_contents(tables: Tables, catalog: Catalog, pieces: str, packs: Iterable[File]) -> Catalog:
    """Add contents, but for those that another writer has stored meanwhile."""
    held = tables.writer.store.contents(catalog)
    old = tables.writer.store.read(held.pieces, schema.PIECES)
    new = f"(from {pieces} anti join {old} using (digest))"
    added = tables.append(f"{catalog.id}/data/pieces", parquet.PIECES, held.pieces, new)
    contents = Contents(added, (*held.packs, *packs))
    return replace(catalog, contents=tables.writer.write_document(catalog.id, contents))


def _load_index(tables: Tables, catalog: Catalog, scratch: Path) -> sqlite3.Connection:
    index = new_index(scratch / f"{tables.writer.lease}.sqlite")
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
