"""Telling the open widgets that their archive has a new commit."""

import threading
from collections.abc import Callable
from contextlib import suppress

from fsarchive.errors import ArchiveError
from fsarchive.repository.commits import Commits
from fsarchive.repository.store import Store
from fsarchive.views.union import UnionStore

_PAUSE = 1.0  # seconds


class _Watcher:
    """Looks at a folder every second. A request to a bucket has a price, so there it looks only with a reason."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._is_free = not (store.is_remote or isinstance(store, UnionStore))  # a union may hold buckets
        self.listeners: set[Callable[[], None]] = set()
        self.is_wanted = threading.Event()
        threading.Thread(target=self._run, name="fsarchive-watcher", daemon=True).start()

    def _run(self) -> None:
        seen, made = None, None
        while True:
            if self.is_wanted.wait(_PAUSE) or made != Commits.made or self._is_free:
                self.is_wanted.clear()
                made = Commits.made
                with suppress(ArchiveError, OSError):  # the widgets' own requests report those
                    if (head := self._store.head()) is not seen:
                        seen = head
                        for listener in list(self.listeners):
                            listener()


_watchers: dict[Store, _Watcher] = {}


def watch(store: Store, listener: Callable[[], None], *, look_now: bool) -> None:
    if store not in _watchers:
        _watchers[store] = _Watcher(store)
    _watchers[store].listeners.add(listener)
    if look_now:
        _watchers[store].is_wanted.set()
