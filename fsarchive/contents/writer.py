"""Storing files' bytes in a compartment, each content and each chunk once."""

from functools import cached_property
from pathlib import Path

import pyarrow as pa

from fsarchive.contents import repack
from fsarchive.contents.arrivals import Arrivals, Stored, as_contents, as_pieces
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
from fsarchive.tables.parquet import Tables
from fsarchive.writing.writer import Writer


class ContentWriter(Packer):
    """A packer that commits. Its own methods are for the thread that owns `tables`."""

    def __init__(
        self,
        writer: Writer,
        db: duck.Connection,
        catalog: Catalog,
        place: tuple[str, str],
        chunk_size: int,
        scratch: Path,
        only: set[str] | None = None,
        *,
        holds_back: bool = False,
    ) -> None:
        """`place` is the host and the folder that are scanned, which its commits note as unfinished.

        With `only`, it knows just of the stored chunks and contents with these digests. Others it may store again.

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
        self.bytes_stored, self._scanned = 0, place
        self.held_back = Contents()
        self._committer, self._tables, self._holds_back = writer, tables, holds_back

    def commit(self) -> None:
        """Make all that was kept so far part of the archive."""
        with self._at_risk:  # after Ctrl-C it is called once more
            kept, packs = self._take()
            if not self._at_risk.has_failed:
                self._commit(kept, packs)

    def _commit(self, kept: list[tuple[Digests, list[Piece]]], packs: list[File]) -> None:
        self._record([(found.key, found.size, pieces) for found, pieces in kept], packs)

    def _record(self, contents: list[Stored], packs: list[File]) -> None:
        if contents or packs:
            rows = as_pieces(contents, self.chunk_size)
            with self._tables.on_new_cursor() as tables, duck.named(tables.connection, rows) as new:
                if self._holds_back:
                    self.held_back = repack.added(tables, self.compartment, self.held_back, new, packs)
                else:
                    self._committer.commit(
                        lambda head: [
                            self._with_added(
                                tables,
                                head.catalog(self.compartment).with_unfinished([self._scanned]),
                                new,
                                packs,
                            )
                        ]
                    )
            self.bytes_stored += sum(pack.bytes for pack in packs)

    def with_held_back(self, catalog: Catalog) -> Catalog:
        if self.held_back == Contents():
            return catalog
        pieces = self._tables.saved(f"from {self._tables.read(self.held_back.pieces, registry.PIECES)}")
        return self._with_added(self._tables, catalog, pieces, list(self.held_back.packs))

    def _with_added(self, tables: Tables, catalog: Catalog, pieces: str, packs: list[File]) -> Catalog:
        """But for the contents that another writer has stored meanwhile."""
        check_nothing_removed(self._found, self.writer.store.contents(catalog))
        return repack.with_added(tables, catalog, pieces, packs)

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
                self._on_finished(pack)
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


class BucketContentWriter(ContentWriter):
    """It commits the packs that have arrived, and the contents that lie wholly in committed packs."""

    @cached_property
    def arrivals(self) -> Arrivals:
        return Arrivals(self.writer.store, self._commit_arrived)

    def commit(self) -> None:
        """For when nothing more is being stored."""
        self._finish_lanes()
        self.arrivals.commit_all()

    def _on_finished(self, pack: File) -> None:
        self.arrivals.expect(pack)

    def _commit_arrived(self, packs: list[File]) -> None:
        with self._lock:
            kept, unsent = list(self._kept), self._chunks.keys() - set(map(pack_name, packs))
        whole = {
            found.key: (found.key, found.size, pieces)
            for found, pieces in kept
            if not any(piece.pack in unsent for piece in pieces)
        }
        known = {piece.chunk for _, _, pieces in whole.values() for piece in pieces} | whole.keys()
        chunks = (each for pack in packs for each in as_contents(pack, self._chunks.get(pack_name(pack), ())))
        self._record([*whole.values(), *(each for each in chunks if each[0] not in known)], packs)
        with self._lock:
            self._kept = [each for each in self._kept if each[0].key not in whole]
            for pack in packs:
                self._chunks.pop(pack_name(pack), None)


def check_nothing_removed(before: Contents, now: Contents) -> None:
    """A scan does not store again what it has found stored, so that must still be there when it commits."""
    if before.removals != now.removals:
        raise BusyError("another writer removed or moved stored contents during the scan; run it again")
