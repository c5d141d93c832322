"""The state that a mount shows for as long as it lasts."""

from fsarchive.errors import NotFoundError
from fsarchive.permissions.reader import Reader
from fsarchive.query.places import Place, concerned
from fsarchive.repository.store import Store
from fsarchive.views.run_log import retained_scans
from fsarchive.views.state import State


class Pinned:
    """A reader holds no lock, so a vacuum may delete the files of its commit. A later one has the same scans."""

    def __init__(self, store: Store, reader: Reader, place: Place, at: int | None) -> None:
        self._store, self._reader, self._place = store, reader, place
        self._head = store.head()
        self.state = self._seen(at)
        self._scans = self._last_scans(self.state)

    def move_on(self) -> bool:
        """Take the same scans from the latest commit. False if that is in use already."""
        head, before = self._store.head(), self._head
        if head.manifest == before.manifest:
            return False
        self._head = head
        state = self._seen(self.state.at)
        if self._last_scans(state) != self._scans:
            state = self._seen(max(self._scans.values(), default=0))
        if self._last_scans(state) != self._scans:
            self._head = before
            raise NotFoundError("the archive no longer has the scans that were mounted; mount it again")
        self.state = state
        return True

    def _seen(self, at: int | None) -> State:
        return self._reader.state(self._head).as_of(at).on(self._place.host).withheld_as_null("size")

    def _last_scans(self, state: State) -> dict[str, int]:
        scans = retained_scans(concerned(state, self._place, ever=True))
        return dict(state.fetch(f"select source, epoch_us(max(scanned_at)) from {scans} group by source"))
