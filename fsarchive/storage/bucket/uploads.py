"""Sending files in the background, each once it is closed."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from functools import partial
from tempfile import SpooledTemporaryFile
from threading import BoundedSemaphore
from typing import IO, BinaryIO, cast

from fsarchive.storage.bucket.objects import Objects

_LARGE = 256 << 10


class Uploads:
    def __init__(self, objects: Objects, pool: Executor, on_sent: Callable[[str, IO[bytes]], None]) -> None:
        self._objects, self._pool, self._on_sent = objects, pool, on_sent
        self._running: dict[str, Future[None]] = {}
        self._large = BoundedSemaphore(4)

    def new(self, path: str) -> BinaryIO:
        return cast(BinaryIO, _Upload(partial(self._begin, path)))

    def wait_for(self, paths: Iterable[str]) -> None:
        for path in list(paths):
            if upload := self._running.get(path):
                upload.result()
                self._running.pop(path, None)

    def abandon(self, path: str) -> None:
        if upload := self._running.pop(path, None):
            upload.exception()

    def _begin(self, path: str, stream: "_Upload") -> None:
        """Waits while several large files are on their way, so that they do not pile up."""

        def send() -> None:
            try:
                self._objects.put(path, stream.spool)
                self._on_sent(path, stream.spool)
            finally:
                stream.spool.close()
                if is_large:
                    self._large.release()

        if is_large := stream.spool.seek(0, os.SEEK_END) > _LARGE:
            self._large.acquire()
        self._running[path] = self._pool.submit(send)


class _Upload:
    """A file that is handed on when it is closed."""

    def __init__(self, hand_on: Callable[["_Upload"], None]) -> None:
        self.spool = SpooledTemporaryFile(8 << 20)  # noqa: SIM115
        self.write, self._hand_on = self.spool.write, [hand_on]

    def close(self) -> None:
        while self._hand_on:
            self._hand_on.pop()(self)

    def __enter__(self) -> "_Upload":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
