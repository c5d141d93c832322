"""Writing the pieces again from the packs and the recipes, as restic rebuilds its index."""

import pyarrow as pa

from fsarchive import schema, sql
from fsarchive.contents.packs import chunks_in, pack_name
from fsarchive.contents.repack import PLACES
from fsarchive.repository import registry
from fsarchive.repository.catalog import Contents
from fsarchive.tables import parquet
from fsarchive.tables.parquet import Tables

_CHUNKS = PLACES | {"length": "BIGINT"}


def missing_pieces(tables: Tables, intact: Contents, wanted: str) -> str:
    """The pieces that `intact` lacks of the contents whose digests the query `wanted` gives. It reads every pack."""
    chunks = tables.saved(f"from {sql.rows(_CHUNKS)}")
    for pack in intact.packs:
        rows = [
            {"chunk": digest, "pack": pack_name(pack), "slot": slot, "length": len(data)}
            for slot, (digest, data) in enumerate(chunks_in(tables.writer.store, pack))
        ]
        tables.connection.from_arrow(pa.Table.from_pylist(rows, parquet.arrow_schema(_CHUNKS))).insert_into(
            chunks
        )
    pieces = sql.render(
        "contents/rebuilt",
        chunks=chunks,
        recipes=tables.read(intact.recipes, registry.RECIPES),
        known=tables.read(intact.pieces, registry.PIECES),
        columns=", ".join(f"{name}::{kind} as {name}" for name, kind in schema.PIECES.items()),
    )
    return tables.saved(f"from ({pieces}) where digest in ({wanted})")
