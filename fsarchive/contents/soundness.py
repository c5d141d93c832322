"""Reading stored contents through, to find those that do not match their digests."""

from collections import deque
from collections.abc import Iterator, Set
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fsarchive.contents.reader import ContentReader, Piece
from fsarchive.errors import DamagedError
from fsarchive.progress import progress_bar
from fsarchive.storage import duck
from fsarchive.tasks import batched, in_order, worker_count


def unsound(
    db: duck.Connection, reader: ContentReader, wanted: str, *, progress: bool, cold: Set[str] = frozenset()
) -> Iterator[str]:
    """`wanted` has the columns `digest`, `size` and `is_sparse`. Chunks in the `cold` packs are taken as sound."""
    [(size,)] = db.execute(f"select sum(size) from {wanted}").fetchall()
    if size is None:
        return

    def read_through(digest: str, pieces: list[Piece], is_sparse: bool) -> None:
        if cold.isdisjoint(piece.pack for piece in pieces):
            deque(reader.blocks(digest, pieces, sparse=is_sparse), maxlen=0)
            return
        for piece in pieces:
            if piece.pack and piece.pack not in cold:
                reader.chunk(piece)

    def read(batch: list[tuple[Any, ...]]) -> list[str]:
        bad = []
        for digest, size, is_sparse, pieces in batch:
            try:
                read_through(digest, list(map(Piece._make, pieces)), is_sparse)
            except DamagedError:
                bad.append(digest)
            advance(size)
        return bad

    query = f"select digest, size, is_sparse, pieces from {wanted} join {reader.recipes()} using (digest)"
    rows, threads = duck.stream(db, f"{query} order by pieces[1][4], pieces[1][5]"), worker_count(None)
    with progress_bar("Reading", "B", size, shown=progress) as advance, ThreadPoolExecutor(threads) as pool:
        for bad in in_order(pool, read, batched(rows, lambda row: row[1]), threads):
            yield from bad
