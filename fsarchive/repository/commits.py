"""Which commits an archive has, found with few calls to its back end."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count, takewhile

from fsarchive.repository import manifest
from fsarchive.storage.backend import Backend, side_by_side
from fsarchive.storage.files import KEY_NAME, MANIFEST_NAME, MANIFESTS, SPARE_MANIFESTS, spare_of

_JUST_NOW = 0.25  # seconds


class Commits:
    made = 0  # by this process, in any archive

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._listed: list[int] | None = None  # of a remote archive, as last seen
        self._refreshes = self._steady_blocks = 0
        self.has_keys = False  # as last listed
        self._opened, self._spares = (0.0, 0), set[str]()

    def numbers(self, since: int = -1) -> list[int]:
        """The commits' numbers.

        With `since`, earlier ones may be left out, but only if that commit still exists.
        """
        if (listed := self._listed) is not None and (self._steady_blocks or self._was_just_opened()):
            return list(listed)
        if since >= 0 and not self._backend.is_remote:
            later = list(takewhile(self.has, count(since + 1)))
            if self.has(since):  # vacuum takes the oldest first
                return [since, *later]
        refreshes = self._refreshes
        found = side_by_side(self._backend, self._backend.names, (MANIFESTS, SPARE_MANIFESTS))
        listed = sorted(int(name[:-5]) for name in set(chain(*found)) if MANIFEST_NAME.fullmatch(name))
        self.has_keys = any(map(KEY_NAME.fullmatch, chain(*found)))
        if self._backend.is_remote and refreshes == self._refreshes:
            self._listed, self._spares = listed, set(found[1])
        return list(listed)

    def has(self, number: int) -> bool:
        path = manifest.path_of(number)
        return any(self._backend.size(copy) is not None for copy in (path, spare_of(path) or ""))

    def has_spare(self, number: int) -> bool:
        spare = spare_of(manifest.path_of(number)) or ""
        return spare.rpartition("/")[2] in self._spares or self._backend.size(spare) is not None

    @contextmanager
    def steady(self) -> Iterator[None]:
        """In this block, a remote archive is asked for new commits only after `refresh`.

        That saves a writer many requests, and is safe: a commit that builds on an old head fails, and is tried again.
        """
        if not self._steady_blocks and not self._was_just_opened():
            self.refresh()
        self._steady_blocks += 1
        try:
            yield
        finally:
            self._steady_blocks -= 1

    def refresh(self) -> None:
        self._listed, self._refreshes = None, self._refreshes + 1

    def note_opened(self) -> None:
        """Note that the archive was just opened, so that a query right afterwards can reuse the listing of
        commits.
        """
        self._opened = time.monotonic(), Commits.made

    def note_made(self, number: int) -> None:
        Commits.made += 1
        listed = self._listed
        self.refresh()
        self._listed = None if listed is None else sorted({*listed, number})

    def _was_just_opened(self) -> bool:
        (when, made), self._opened = self._opened, (0.0, 0)
        return time.monotonic() - when < _JUST_NOW and made == Commits.made
