"""Storing files' bytes in a compartment, each content and each chunk once."""

from pathlib import Path

import pyarrow as pa

from fsarchive import schema
from fsarchive.contents import repack
from fsarchive.contents.index import Index
from fsarchive.contents.packer import Load, Packer
from fsarchive.contents.packs import chunks_in, pack_name
from fsarchive.contents.reader import Piece
from fsarchive.digests import Digests
from fsarchive.errors import BusyError
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Contents
from fsarchive.storage import duck
from fsarchive.storage.files import File
from fsarchive.tables import parquet
from fsarchive.tables.parquet import Tables
from fsarchive.writing.writer import Writer


class ContentWriter(Packer):
    """A packer that commits. Its own methods are for the thread that owns `tables`."""

    def __init__(
        self,
        writer: Writer,
        db: duck.Connection,
        catalog: Catalog,
        chunk_size: int,
        scratch: Path,
        only: set[str] | None = None,
        *,
        holds_back: bool = False,
    ) -> None:
        """With `only`, it knows just of the stored chunks and contents with these digests. Others it may store again.

        One that `holds_back` commits nothing, and leaves that to the caller of `with_held_back`.
        """
        tables = Tables(writer, db)
        self._found = tables.writer.store.contents(catalog)
        pieces = tables.read(self._found.pieces, registry.PIECES)
        if only is not None:
            with duck.named(db, pa.table({"key": pa.array(only, pa.string())})) as asked:
                pieces = tables.saved(
                    f"from {pieces} where digest in (from {asked}) or chunk in (from {asked})"
                )
        index = Index.of(tables.connection, pieces, scratch / f"{tables.writer.lease}.sqlite")
        super().__init__(tables.writer, catalog.id, chunk_size, index)
        self.bytes_stored = 0
        self.held_back = Contents()
        self._committer, self._tables, self._holds_back = writer, tables, holds_back

    def commit(self) -> None:
        """Make all that was kept so far part of the archive."""
        with self._at_risk:  # after Ctrl-C it is called once more
            kept, packs = self._take()
            if not self._at_risk.has_failed:
                self._commit(kept, packs)

    def _commit(self, kept: list[tuple[Digests, list[Piece]]], packs: list[File]) -> None:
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
            with duck.named(self._tables.connection, rows) as new:
                if self._holds_back:
                    self.held_back = repack.added(self._tables, self.compartment, self.held_back, new, packs)
                else:
                    self._committer.commit(
                        lambda head: [self._with_added(head.catalog(self.compartment), new, packs)]
                    )
            self.bytes_stored += sum(pack.bytes for pack in packs)

    def with_held_back(self, catalog: Catalog) -> Catalog:
        if self.held_back == Contents():
            return catalog
        pieces = self._tables.saved(f"from {self._tables.read(self.held_back.pieces, registry.PIECES)}")
        return self._with_added(catalog, pieces, list(self.held_back.packs))

    def _with_added(self, catalog: Catalog, pieces: str, packs: list[File]) -> Catalog:
        """But for the contents that another writer has stored meanwhile."""
        store = self.writer.store
        check_nothing_removed(self._found, contents := store.contents(catalog))
        new = f"(from {pieces} anti join {store.read(contents.pieces, schema.PIECES)} using (digest))"
        return repack.with_contents(
            self._tables, catalog, repack.added(self._tables, catalog.id, contents, new, packs)
        )

    def share_index(self, path: Path) -> None:
        """Copy the index, for packers in other processes."""
        self._index.share(path)

    def adopt(self, load: Load) -> None:
        """Take over another packer's work. A pack with a chunk that was stored meanwhile is written again."""
        for pack in load.packs:
            name = pack_name(pack)
            chunks = [chunk for chunk in load.chunks if chunk[1] == name]
            repeated = [bool(self._index.where(digest)) for digest, *_ in chunks]
            if not any(repeated):
                for digest, _, slot in chunks:
                    self._index.add_chunk(digest, (name, slot))
                self.writer.adopt([pack])
                self._finished.append(pack)
                continue
            if not all(repeated):
                for digest, data in chunks_in(self.writer.store, pack):
                    self._place(digest, memoryview(data))
            self.writer.discard(pack.path)
        for found, pieces in load.contents:
            self.keep(
                found,
                [Piece(*piece[:3], *self._index.where(piece.chunk) or (None, None)) for piece in pieces],
            )


def check_nothing_removed(before: Contents, now: Contents) -> None:
    """A scan does not store again what it has found stored, so that must still be there when it commits."""
    if before.removals != now.removals:
        raise BusyError("another writer removed or moved stored contents during the scan; run it again")
