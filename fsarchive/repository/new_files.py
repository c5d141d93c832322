"""The files that a writer makes under its lease. They count only once a commit names them."""

import hashlib
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

import msgspec

from fsarchive.repository.store import Store
from fsarchive.storage.files import File, spare_of


class NewFiles:
    def __init__(self, store: Store, lease: str) -> None:
        self.store, self.lease = store, lease
        self._began = store.head_and_newest()[0].manifest
        self.compression, self.groups = self._began.compression, self._began.groups
        self._numbers = count()
        self._uncommitted: set[str] = set()
        self._documents: set[str] = set()

    def new_file(self, folder: str, suffix: str) -> tuple[str, BinaryIO]:
        """Its path, and a stream to write and close."""
        path = f"{folder}/{self.lease}-{self._next_number()}.{suffix}"
        self._uncommitted.add(path)
        return path, self.store.backend.write(path)

    def write(self, folder: str, suffix: str, data: bytes | memoryview) -> File:
        path, stream = self.new_file(folder, suffix)
        with stream:
            stream.write(data)
        self._write_spare(path, data)
        return File(path, len(data), hashlib.sha256(data).hexdigest())

    def write_document(self, compartment: str, document: object, kept: Iterable[str] = ()) -> File:
        """It is named by its checksum. `kept` names documents of the head, of which an equal one serves instead."""
        checksum = self.store.backend.document_hash()
        checksum.update(data := msgspec.json.encode(document))
        digest = checksum.hexdigest()
        if name := next((name for name in kept if name.endswith(digest[:32])), None):
            return File(f"{compartment}/catalog/{name}.json", len(data), digest)
        path = f"{compartment}/catalog/{self.lease}-{digest[:32]}.json"
        if path not in self._documents:
            self._uncommitted.add(path)
            with self.store.backend.write(path) as stream:
                stream.write(data)
            self._write_spare(path, data)
            self._documents.add(path)
        return File(path, len(data), digest)

    def share(self, compartment: str, database: Path) -> str:
        """Put a working file where workers can download it. It is deleted when this writer ends."""
        path, stream = self.new_file(f"{compartment}/data", "sqlite")
        with stream, database.open("rb") as file:
            shutil.copyfileobj(file, stream)
        self.store.backend.sync([path])
        return path

    def adopt(self, files: Iterable[File]) -> None:
        """Take responsibility for files that another process wrote under this lease."""
        self._uncommitted.update(file.path for file in files if f"/{self.lease}-" in file.path)

    def discard(self, path: str) -> None:
        for copy in filter(None, (path, spare_of(path))):
            self.store.backend.delete(copy)
        self._uncommitted.discard(path)
        self._documents.discard(path)

    def discard_unused(self) -> None:
        with suppress(ConnectionError):  # a vacuum will delete them then
            self.store.each(self.discard, list(self._uncommitted))

    def _write_spare(self, path: str, data: bytes | memoryview) -> None:
        if spare := spare_of(path):
            with self.store.backend.write(spare) as stream:
                stream.write(data)

    def _next_number(self) -> int:
        return next(self._numbers)


class WorkersFiles(NewFiles):
    """Writes under another process's lease, and leaves the commit to it."""

    def sync(self) -> None:
        self.store.backend.sync(self._uncommitted)

    def _next_number(self) -> int:
        return secrets.randbits(80)  # a task may run twice
