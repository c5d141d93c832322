"""The stored bytes of a mount's files. A live file is never read in their place."""

from collections.abc import Iterable
from functools import lru_cache
from io import BufferedReader

from fsarchive.contents.reader import ContentReader, Piece
from fsarchive.errors import DamagedError, NotReadableError, NotStoredError
from fsarchive.mount.folders import Batch, Node
from fsarchive.query.stored import why_unstored
from fsarchive.views.state import State

_SMALL = 128 << 10  # the most that the kernel asks for at once, by default
_LARGEST_IN_BATCH = 8 << 20  # a larger file has many pieces, and takes longer to read than to look up
_KEPT_FILES = 16
_SINGLE_LOOKUPS = 2  # after these, a program is taken to be reading the whole batch


class Files:
    def __init__(self, state: State) -> None:
        self._state, self._reader = state, ContentReader.of(state)
        self._of_large = lru_cache(_KEPT_FILES)(lambda digest: self._look_up([digest])[digest])
        self._opened: dict[str, BufferedReader] = {}  # by digest, the last used last; each keeps one chunk

    def pieces(self, node: Node, batch: Batch) -> list[Piece]:
        """Raises unless the reader can have all its bytes."""
        if not node.may_read:
            raise NotReadableError("the user whose view this is may not read it")
        if node.size == 0 and node.kind == "file":
            return []
        pieces = self._known(node.digest, node.size or 0, batch) if node.digest else []
        if not pieces:
            raise NotStoredError("its bytes are not in the archive", why_unstored(node.content_flag))
        if pieces[-1].start + pieces[-1].length != node.size:
            raise DamagedError("its stored bytes do not have its recorded size")
        return pieces

    def read(self, node: Node, batch: Batch, start: int, length: int) -> bytes:
        pieces = self.pieces(node, batch)
        if not (pieces and node.digest):
            return b""
        if (node.size or 0) <= _SMALL:
            return bytes(self._reader.content(node.digest, pieces)[start : start + length])
        file = self._opened.pop(node.digest, None) or self._reader.file(pieces, "")
        self._opened[node.digest] = file
        if len(self._opened) > _KEPT_FILES:
            del self._opened[next(iter(self._opened))]
        file.seek(start)
        return file.read(length)

    def _known(self, digest: str, size: int, batch: Batch) -> list[Piece]:
        if size > _LARGEST_IN_BATCH:
            return self._of_large(digest)
        if digest not in batch.pieces:
            batch.lookups += 1
            others = batch.nodes() if batch.lookups == _SINGLE_LOOKUPS + 1 else ()
            small = (each.digest for each in others if each.digest and (each.size or 0) <= _LARGEST_IN_BATCH)
            batch.pieces |= self._look_up([digest, *small])
        return batch.pieces[digest]

    def _look_up(self, digests: Iterable[str]) -> dict[str, list[Piece]]:
        found = {digest: list[Piece]() for digest in digests}
        rows = self._state.fetch(f"select digest, pieces from {self._reader.recipes(*found)}")
        return found | {digest: list(map(Piece._make, pieces)) for digest, pieces in rows}
