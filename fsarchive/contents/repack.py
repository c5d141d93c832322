"""Adding stored contents to a compartment, and moving them: into another, and out of packs that are to go."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import pyarrow as pa

from fsarchive import schema, sql
from fsarchive.contents.packs import PackWriter, pack_name
from fsarchive.contents.reader import ContentReader, Piece
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Contents
from fsarchive.repository.file_store import FileStore
from fsarchive.storage.files import File
from fsarchive.tables import parquet
from fsarchive.tables.parquet import Tables, recipes_of
from fsarchive.views.run_log import storing_sources
from fsarchive.views.unfiltered import unfiltered

PLACES = {"chunk": "VARCHAR", "pack": "VARCHAR", "slot": "INTEGER"}


def added(
    tables: Tables, compartment: str, contents: Contents, pieces: str, packs: Iterable[File]
) -> Contents:
    return replace(
        contents,
        pieces=tables.append(f"{compartment}/data/pieces", registry.PIECES, contents.pieces, pieces),
        recipes=tables.append(
            f"{compartment}/data/recipes", registry.RECIPES, contents.recipes, recipes_of(pieces)
        ),
        packs=(*contents.packs, *packs),
    )


def with_added(tables: Tables, catalog: Catalog, pieces: str, packs: Iterable[File]) -> Catalog:
    """But for the contents and packs that the catalog has already."""
    store = tables.writer.store
    contents = store.contents(catalog)
    new = f"(from {pieces} anti join {store.read(contents.pieces, schema.PIECES)} using (digest))"
    listed = {pack.path for pack in contents.packs}
    packs = (pack for pack in packs if pack.path not in listed)
    return with_contents(tables, catalog, added(tables, catalog.id, contents, new, packs))


def repack(
    tables: Tables,
    compartment: str,
    reader: ContentReader,
    pieces: str,
    staying: str,
    on_finished: Callable[[File, list[tuple[str, int]]], None] = lambda *_: None,
) -> tuple[str, list[File]]:
    """The pieces, each at the place of its chunk among `staying` or else in a new pack; and those packs.

    `on_finished` is given each new pack, and the digests and lengths of its chunks.
    """
    db, packs, pack, chunks = tables.connection, list[File](), None, []
    places = tables.saved(sql.render("contents/places", pieces=staying))
    rows = db.cursor().execute(sql.render("contents/to_move", pieces=pieces, places=places))
    try:
        while batch := rows.fetchmany(16_384):
            moved = []
            for piece in map(Piece._make, batch):
                pack = pack or PackWriter(tables.writer, compartment, tables.max_bytes)
                moved.append({"chunk": piece.chunk, "pack": pack.name, "slot": pack.slots})
                pack.add(reader.chunk(piece), piece.chunk or "")
                chunks.append((piece.chunk or "", piece.length))
                if pack.is_full:
                    packs, pack = [*packs, pack.finish()], None
                    on_finished(packs[-1], chunks)
                    chunks = []
            db.from_arrow(pa.Table.from_pylist(moved, parquet.arrow_schema(PLACES))).insert_into(places)
        if pack:
            packs, pack = [*packs, pack.finish()], None
            on_finished(packs[-1], chunks)
    finally:
        if pack:
            pack.abandon()
    return tables.saved(sql.render("contents/placed", pieces=pieces, places=places)), packs


def retained(
    tables: Tables,
    compartment: str,
    contents: Contents,
    wanted: str,
    rewrite: Iterable[File] = (),
    *,
    exact: bool = True,
) -> Contents:
    """Only the contents whose digests the query `wanted` gives. The packs in `rewrite` are written again.

    If `exact`, so is every pack with a chunk that is no longer needed, and not a byte of one remains.
    """
    kept = tables.saved(f"from {tables.read(contents.pieces, registry.PIECES)} where digest in ({wanted})")
    used = dict(
        tables.connection.execute(f"select pack, count(distinct slot) from {kept} group by pack").fetchall()
    )
    whole = tuple(
        p for p in contents.packs if p not in rewrite and (not exact or used.get(pack_name(p)) == p.rows)
    )
    if whole == contents.packs and tables.count(kept) == sum(file.rows for file in contents.pieces):
        return contents
    staying = f"(from {kept} where pack in (select unnest({sql.texts([pack_name(p) for p in whole])})))"
    pieces, packs = repack(tables, compartment, ContentReader(tables.writer.store, [contents]), kept, staying)
    return added(tables, compartment, Contents(packs=whole, removals=contents.removals + 1), pieces, packs)


def copied(
    tables: Tables, compartment: str, contents: Contents, reader: ContentReader, pieces: str
) -> Contents:
    """The compartment's contents with others added. Chunks that it has already are not copied."""
    mine = tables.read(contents.pieces, registry.PIECES)
    new = tables.saved(f"select {sql.listed(schema.PIECES)} from {pieces} anti join {mine} using (digest)")
    return added(tables, compartment, contents, *repack(tables, compartment, reader, new, mine))


def with_contents(tables: Tables, catalog: Catalog, contents: Contents) -> Catalog:
    if contents == tables.writer.store.contents(catalog):
        return catalog
    return replace(catalog, contents=tables.writer.write_document(catalog.id, contents))


def brought_along(tables: Tables, origin: FileStore, old: Catalog, new: Catalog) -> Catalog:
    """The new catalog with the contents of the old one that its versions have."""
    store, offered = tables.writer.store, origin.contents(old)
    pieces = replace(tables, origin=origin).read(offered.pieces, registry.PIECES)
    versions = storing_sources(unfiltered(store, (new,))).versions()
    wanted = f"(from {pieces} where digest in (select digest from {versions}))"
    return with_contents(
        tables, new, copied(tables, new.id, store.contents(new), ContentReader(origin, [offered]), wanted)
    )
