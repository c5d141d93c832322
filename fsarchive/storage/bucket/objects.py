"""The requests to a store."""

import errno
import io
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple, TypeVar

import obstore

from fsarchive import times
from fsarchive.errors import ArchiveError, SystemFailure, UsageError
from fsarchive.storage.bucket.clients import Client
from fsarchive.storage.bucket.connection import connect
from fsarchive.storage.bucket.failures import Unreachable, explained, translated
from fsarchive.storage.bucket.sender import Sender
from fsarchive.storage.location import BucketUrl
from fsarchive.storage.uplink import UPLINK

T = TypeVar("T")
SMALL = 64 << 10  # bytes that any line sends within the time limit of a request
_TRIES = 4  # for failures that the client does not try again itself


class Object(NamedTuple):
    size: int
    modified: int  # by the server's clock
    etag: str


class Objects:
    def __init__(self, url: BucketUrl) -> None:
        self.url = url
        self.latest_time = 0  # a lower bound on the server's clock
        self._honours_conditions = False
        try:
            self._connection = connect(url)
        except ArchiveError:
            raise
        except Exception as error:
            raise UsageError(f"cannot use {url}: {explained(error)}") from None
        self._sender = Sender(url, self._connection.send, self._retried)

    def get(self, path: str, start: int = 0, end: int | None = None) -> bytes:
        """Less than was asked for if the object ends sooner."""
        return bytes(self.view(path, start, end))

    def view(self, path: str, start: int = 0, end: int | None = None) -> memoryview:
        """Like `get`, but without copying the bytes, which would hold the GIL."""
        span = (start, end) if end is not None else {"offset": start} if start else None
        options: Any = {"range": span} if span else None
        try:
            return memoryview(self._asked(lambda client: obstore.get(client, path, options=options).bytes()))
        except SystemFailure as error:
            is_refused = isinstance(error, Unreachable) and not error.was_retried
            if span and is_refused and (found := self.head(path)) and found.size <= start:
                return memoryview(b"")
            raise

    def head(self, path: str) -> Object | None:
        with suppress(FileNotFoundError):
            return self._object(self._asked(lambda client: obstore.head(client, path)))
        return None

    def list(self, folder: str) -> dict[str, Object]:
        """All that lies beneath a folder, by its path."""
        found = self._asked(lambda client: obstore.list(client, folder or None, chunk_size=1000).collect())
        return {each["path"]: self._object(each) for each in self._files(found, folder)}

    def first_paths(self, folder: str | None = None) -> set[str]:
        found = self._asked(lambda client: next(iter(obstore.list(client, folder, chunk_size=1000)), ()))
        return {each["path"] for each in self._files(found, folder)}

    def put(self, path: str, data: bytes | IO[bytes], is_unwanted: Callable[[], bool] = bool) -> None:
        """A large object takes as long as it needs. It stops at Ctrl-C, when it stalls, or once it `is_unwanted`."""
        file = io.BytesIO(data) if isinstance(data, bytes) else data
        if (size := file.seek(0, os.SEEK_END)) <= SMALL:
            if file is data:  # leases and manifests do not wait for the limit
                UPLINK.admit(size)
            file.seek(0)
            body = file.read()
            self._asked(lambda client: obstore.put(client, path, body, use_multipart=False))
        else:
            self._sender.send(path, file, is_unwanted)

    def create(self, path: str, data: bytes) -> str | None:
        """Create an object, and return its ETag if a reply came.

        If it exists with exactly these bytes, it is our own write, whose reply was lost.
        """
        self._test_conditions()
        for pause in range(_TRIES):
            with suppress(FileExistsError, ConnectionError):
                return self._put_if_absent(path, data)
            with suppress(FileNotFoundError):  # it was not written, or another write of it was under way
                if self.get(path) == data:
                    return None
                raise FileExistsError(errno.EEXIST, f"{self.url / path} exists")
            time.sleep(pause / 5)
        return self._put_if_absent(path, data)

    def rename(self, path: str, target: str) -> None:
        self._asked(lambda client: obstore.copy(client, path, target))
        self.delete(path)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._asked(lambda client: obstore.delete(client, path))

    def _asked(self, request: Callable[[Client], T]) -> T:
        return UPLINK.asked(lambda: self._retried(partial(self._connection.send, request)))

    def _retried(self, request: Callable[[], T]) -> T:
        """Retry a request that is safe to repeat.

        The client itself does not retry a broken reply or a lost POST.
        """
        for _ in range(_TRIES):
            try:
                with translated(self.url):
                    return request()
            except Unreachable as error:
                if error.was_retried:
                    raise
        with translated(self.url):
            return request()

    def _test_conditions(self) -> None:
        """Test that conditional writes work.

        Some servers ignore the condition, and commits would then overwrite each other.
        """
        for tries_left in reversed(range(_TRIES)):
            try:
                try:
                    for _ in range(0 if self._honours_conditions else 2):
                        self._put_if_absent("locks/test", b"")
                except FileExistsError:
                    self._honours_conditions = True
                if self._honours_conditions:
                    return
                raise SystemFailure(
                    f"the server of {self.url} ignores conditional writes (If-None-Match), so writers could undo "
                    "each other's commits; nothing was committed. Use a server that honours them"
                )
            except ConnectionError:
                if not tries_left:
                    raise

    def _put_if_absent(self, path: str, data: bytes) -> str | None:
        def put() -> str | None:
            with translated(self.url):
                reply = self._connection.send(lambda client: obstore.put(client, path, data, mode="create"))
            return reply["e_tag"]

        return UPLINK.asked(put)

    def _files(
        self, found: Iterable["obstore.ObjectMeta"], folder: str | None
    ) -> Iterable["obstore.ObjectMeta"]:
        """Without the empty objects that stand for folders."""
        return (each for each in found if each["size"] or not self._is_folder(each["path"], folder or ""))

    def _is_folder(self, path: str, listed: str) -> bool:
        """obstore lists `a/` as `a`, so no object has the listed name. Azure's tools mark a folder instead."""
        if path == listed:
            return True
        if path.startswith(("locks/", "leases/")):  # ours, and listed often
            return False
        with suppress(FileNotFoundError):
            marks = self._asked(lambda client: obstore.get(client, path, options={"head": True}).attributes)
            return marks.get("hdi_isfolder") == "true"
        return True

    def _object(self, found: "obstore.ObjectMeta") -> Object:
        modified = times.from_datetime(found["last_modified"])
        self.latest_time = max(self.latest_time, modified)
        return Object(found["size"], modified, (found["e_tag"] or "").strip('"'))
