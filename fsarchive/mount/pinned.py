"""The state that a mount shows for as long as it lasts."""

import time

from fsarchive.errors import NotFoundError
from fsarchive.permissions.reader import Reader
from fsarchive.query.moments import retained_scans
from fsarchive.query.places import Place
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.views.state import State

_PAUSE = 1.0  # seconds between looks for a new commit


class Pinned:
    """The same scans, as the latest commit has them. So what is forgotten or closed leaves the mount too."""

    def __init__(self, store: Store, reader: Reader, place: Place, at: int | None) -> None:
        self._store, self._reader, self._place = store, reader, place
        self._head = store.head()
        self.state = self._seen(self._head, at)
        self._scans = self._last_scans(self.state)
        self._next_look = 0.0

    def keep_up(self) -> None:
        if time.monotonic() > self._next_look:
            self.move_on()
            self._next_look = time.monotonic() + _PAUSE

    def move_on(self) -> bool:
        """Take the same scans from the latest commit. False if that is in use already."""
        head = self._store.head()
        if head.manifest == self._head.manifest:
            return False
        state = self._seen(head, self.state.at)
        if self._last_scans(state) != self._scans:
            state = self._seen(head, max(self._scans.values(), default=0))
        if self._last_scans(state) != self._scans:
            raise NotFoundError("the archive no longer has the scans that were mounted; mount it again")
        self._head, self.state = head, state
        return True

    def _seen(self, head: Snapshot, at: int | None) -> State:
        return self._reader.state(head).as_of(at).on(self._place.host).withheld_as_null("size")

    def _last_scans(self, state: State) -> dict[str, int]:
        scans = retained_scans(state, self._place)
        return dict(state.fetch(f"select source, epoch_us(max(scanned_at)) from {scans} group by source"))
