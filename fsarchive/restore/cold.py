"""What a restore has to leave until packs are thawed."""

from pathlib import PurePosixPath
from threading import Lock

from fsarchive.contents.packs import pack_name
from fsarchive.contents.reader import Piece
from fsarchive.errors import ColdObject, ColdStorageError
from fsarchive.views.state import State


class Postponed:
    """Safe for several threads."""

    def __init__(self) -> None:
        self.files = 0
        self._needed: set[str | None] = set()  # all the packs of those files
        self._cold: dict[str | None, ColdObject] = {}  # the packs that the store has refused
        self._lock = Lock()

    def add(self, pieces: list[Piece], error: ColdStorageError) -> None:
        with self._lock:
            self.files += 1
            self._needed.update(piece.pack for piece in pieces)
            self._cold.update((PurePosixPath(each.url).stem, each) for each in error.objects)

    def require_readable(self, pieces: list[Piece]) -> None:
        """Spares the store a request for each file of a pack that it has refused already."""
        for piece in pieces if self._cold else ():
            if piece.pack in self._cold:
                raise ColdStorageError([self._cold[piece.pack]])

    def objects(self, state: State) -> list[ColdObject]:
        """All that the files wait for. Reading a file stopped at its first cold pack, so the others are tried now."""
        untried = self._needed - self._cold.keys()
        packs = [p for c in state.catalogs for p in state.store.contents(c).packs if pack_name(p) in untried]
        return sorted([*self._cold.values(), *state.store.cold(packs).values()])
