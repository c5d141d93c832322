"""Open containers. Their cursors stay where they last read, so that the next member costs no new pass."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from threading import Event, Lock, get_ident

from fsarchive import containers, content_file
from fsarchive.content_file import Readable
from fsarchive.digests import Extents
from fsarchive.reading.batch import Batch
from fsarchive.reading.live import Unread

_UNUSED_KEPT = 8


class Containers:
    """Safe for several threads."""

    def __init__(self, open_content: Callable[[Batch, int], AbstractContextManager[Readable]]) -> None:
        self._open_content, self._lock, self._stopped = open_content, Lock(), Event()
        self._open: dict[str, Container] = {}  # by content; the last used comes last
        self._kept = _UNUSED_KEPT

    @contextmanager
    def of(self, members: Batch) -> Iterator["Container"]:
        assert members.container
        [key], opening = members.container.contents, partial(self._open_content, members.container, 0)
        with self._lock:
            its = self._open.setdefault(key, Container(opening, self._stopped))
            its.users += 1
        try:
            yield its
        finally:
            with self._lock:
                its.users -= 1
                self._open[key] = self._open.pop(key)
            self.close_unused(self._kept)

    def close_unused(self, kept: int = 0) -> None:
        with self._lock:
            unused = [key for key, its in reversed(self._open.items()) if not its.users]
            closing = [self._open.pop(key) for key in unused[kept:]]
        for each in closing:
            each.close()

    def close(self) -> None:
        """A container with an open member lasts until that is closed."""
        self._kept = 0
        self.close_unused()

    def stop(self) -> None:
        """Every read now fails, so that an interrupt does not wait for a thread to reach a far member."""
        self._stopped.set()


class Container(ExitStack):
    """A Readable that its cursors share. Once it has failed it stays so, or each member would read it again."""

    def __init__(self, opening: Callable[[], AbstractContextManager[Readable]], stopped: Event) -> None:
        super().__init__()
        self.users, self.size = 0, 0
        self._opening, self._stopped = opening, stopped
        self._file: Readable | None = None
        self._problem: str | None = None
        self._reading, self._choosing = Lock(), Lock()
        self._idle: dict[int, containers.Cursor] = {}  # by the thread that last had it
        self.callback(self._idle.clear)

    def check(self) -> None:
        """Raises Unread unless a copy is as recorded."""
        if self._problem or not self._file:
            self.read(0, 0)

    def read(self, start: int, length: int) -> bytes:
        with self._reading:
            if self._problem or self._stopped.is_set():
                raise Unread(self._problem or "the run was stopped")
            try:
                self._file = self._file or self.enter_context(self._opening())
                self.size = self._file.size
                return self._file.read(start, length)
            except Unread as unread:
                self._problem = f"its container cannot be read, as {unread}"
                raise Unread(self._problem) from None

    def extents(self) -> Extents:
        return [(0, self.size)]

    @contextmanager
    def cursor(self) -> Iterator["containers.Cursor"]:
        """For the caller alone. A thread gets back its own, which is where it left off."""
        self.check()
        with self._choosing:
            cursor = self._idle.pop(get_ident(), None) or (self._idle.popitem()[1] if self._idle else None)
        cursor = cursor or containers.Cursor(content_file.of_readable(self))
        try:
            yield cursor
        except containers.Damage as damage:
            self._problem = f"its container is no longer as recorded ({damage})"
            raise Unread(self._problem) from None
        with self._choosing:
            self._idle[get_ident()] = cursor
