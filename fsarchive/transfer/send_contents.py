"""Sending a merge's contents to a bucket. Their packs are committed as they arrive, ahead of any record."""

from dataclasses import replace

from fsarchive import schema, sql
from fsarchive.contents import repack
from fsarchive.contents.arrivals import Arrivals, Stored, as_contents, as_pieces
from fsarchive.contents.reader import ContentReader
from fsarchive.progress import progress_bar
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.snapshot import Snapshot
from fsarchive.storage import duck
from fsarchive.storage.files import File
from fsarchive.transfer.align import Alignment
from fsarchive.writing.writer import Writer


def sent(
    writer: Writer,
    aligned: Alignment,
    catalog: Catalog,
    reader: ContentReader,
    pieces: str,
    *,
    progress: bool,
) -> Catalog:
    """The catalog with these contents added. `aligned.head` moves on with each commit."""
    tables, chunks = aligned.tables, dict[str, list[Stored]]()
    places = [
        (source.host, source.root) for theirs, source in aligned.theirs if theirs.label == catalog.label
    ]

    def own(head: Snapshot) -> Catalog:
        return replace(head.catalog(catalog.id), label=catalog.label)

    def commit(packs: list[File]) -> None:
        rows = as_pieces((chunk for pack in packs for chunk in chunks[pack.path]), 0)
        with tables.on_new_cursor() as fresh, duck.named(fresh.connection, rows) as arrived:
            placed = fresh.saved(sql.render("transfer/arrived_pieces", arrived=arrived, pieces=new))
            changed = repack.with_added(fresh, own(aligned.head).with_unfinished(places), placed, packs)
        aligned.head = writer.commit_on(aligned.head, [changed])
        for pack in packs:
            del chunks[pack.path]

    def expect(pack: File, its_chunks: list[tuple[str, int]]) -> None:
        chunks[pack.path] = as_contents(pack, its_chunks)
        arrivals.expect(pack)
        arrivals.commit_if_due()
        advance(sum(length for _, length in its_chunks))

    mine = tables.read(writer.store.contents(catalog).pieces, registry.PIECES)
    new = tables.saved(f"select {sql.listed(schema.PIECES)} from {pieces}")
    lacking = sql.render(
        "contents/to_move", pieces=new, places=f"({sql.render('contents/places', pieces=mine)})"
    )
    [(total,)] = tables.connection.execute(f"select sum(length) from ({lacking})").fetchall()
    with (
        progress_bar("Merging contents", "B", total, shown=progress, delay=1) as advance,
        Arrivals(writer.store, commit) as arrivals,
    ):
        placed, packs = repack.repack(tables, catalog.id, reader, new, mine, expect)
        arrivals.wait()
    return repack.with_added(tables, replace(catalog, contents=own(aligned.head).contents), placed, packs)
