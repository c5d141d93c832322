"""Reading stored contents through, to find those that do not match their digests."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fsarchive.contents.reader import ContentReader, Piece
from fsarchive.errors import DamagedError
from fsarchive.progress import progress_bar
from fsarchive.storage import duck
from fsarchive.tasks import batched, in_order, worker_count


def unsound(db: duck.Connection, reader: ContentReader, wanted: str, *, progress: bool) -> Iterator[str]:
    """`wanted` has the columns `digest`, `size` and `is_sparse`."""
    [(size,)] = db.execute(f"select sum(size) from {wanted}").fetchall()
    if size is None:
        return

    def read(batch: list[tuple[Any, ...]]) -> list[str]:
        bad = []
        for digest, size, is_sparse, pieces in batch:
            try:
                deque(reader.blocks(digest, list(map(Piece._make, pieces)), sparse=is_sparse), maxlen=0)
            except DamagedError:
                bad.append(digest)
            advance(size)
        return bad

    query = f"select digest, size, is_sparse, pieces from {wanted} join {reader.recipes()} using (digest)"
    rows, threads = duck.stream(db, f"{query} order by pieces[1][4], pieces[1][5]"), worker_count(None)
    with progress_bar("Reading", "B", size, shown=progress) as advance, ThreadPoolExecutor(threads) as pool:
        for bad in in_order(pool, read, batched(rows, lambda row: row[1]), threads):
            yield from bad
