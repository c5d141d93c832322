"""Fetching packs from a bucket while earlier files are written. Otherwise all threads would wait at each new pack."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from itertools import accumulate

from fsarchive import sql
from fsarchive.contents.packs import ROW_GROUP_BYTES
from fsarchive.contents.reader import ContentReader
from fsarchive.restore.entries import Item
from fsarchive.storage import duck
from fsarchive.tasks import AHEAD

_BYTES_AHEAD = 128 << 20  # well within what a bucket's back end holds of packs
_FOOTERS_AHEAD, _WHOLE_PACKS_AHEAD = 8, 4
_SMALL_PACKS_AHEAD = 64 << 20  # bytes; an upload over a slow line leaves small packs

Fetched = Iterator[tuple[list[Item], int]]  # batches, each with the bytes of memory that its packs take


def fetched(db: duck.Connection, plan: str, reader: ContentReader, batches: Iterator[list[Item]]) -> Fetched:
    """Each batch once its packs are on their way. A pack that is mostly needed comes in one request."""
    needed = dict(db.execute(sql.render("restore/needed", plan=plan)).fetchall())
    packs = list(needed)
    turns = {pack: turn for turn, pack in enumerate(packs)}
    mostly = {pack for pack in packs if reader.is_worth_fetching_whole(pack, needed[pack])}
    for batch in batches:
        pieces = [piece for item in batch for piece in item.stored_pieces]
        needed_now, taken = {item.pieces[0][3] for item in batch if item.pieces}, Counter[str]()
        for piece in pieces:
            taken[piece.pack or ""] += piece.length
        if pieces and pieces[0].pack:
            coming = packs[turns[pieces[0].pack] :][:_FOOTERS_AHEAD]
            reader.read_footers_ahead(pack for pack in coming if pack not in mostly)
        # Out of its turn, a pack is not fetched for the few chunks that a file shares with another.
        whole = [
            pack
            for pack in taken
            if pack in mostly
            and (pack in needed_now or taken[pack] > min(ROW_GROUP_BYTES, needed[pack] // 2))
        ]
        small = sum(total <= _SMALL_PACKS_AHEAD for total in accumulate(needed[pack] for pack in whole))
        memory = sum(map(reader.read_pack_ahead, whole[: max(small, _WHOLE_PACKS_AHEAD)]))
        yield batch, memory + reader.read_ahead(piece for piece in pieces if piece.pack not in whole)


def place_all(pool: Executor, place: Callable[[list[Item]], None], batches: Fetched, threads: int) -> None:
    pending: dict[Future[None], int] = {}
    for batch, memory in batches:
        pending[pool.submit(place, batch)] = memory
        while len(pending) > threads and (
            len(pending) > AHEAD * threads or sum(pending.values()) > _BYTES_AHEAD
        ):
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                del pending[future]
                future.result()
    for future in pending:
        future.result()
