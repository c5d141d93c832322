"""An archive in a local or mounted folder."""

import os
import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fsarchive.errors import DamagedError
from fsarchive.posix import durable, identity
from fsarchive.posix.durable import Access
from fsarchive.storage import duck, leases
from fsarchive.storage.backend import Around, Backend
from fsarchive.storage.files import PUBLIC, File


class LocalBackend(Backend):
    is_remote, workers, pack_bytes = False, 1, 256 << 20

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._disguised: Callable[[str], str] = str

    @property
    def work_folder(self) -> Path:
        return self.folder

    @property
    def machine(self) -> str:
        return self._disguised(identity.machine_id() or socket.gethostname())

    def disguise_machine(self, disguised: Callable[[str], str]) -> None:
        self._disguised = disguised

    def locate(self, file: File, *, portable: bool = False) -> str:
        is_relative = portable and not duck.is_plain(self.folder)
        return file.path if is_relative else f"{duck.plain_path(self.folder)}/{file.path}"

    def open_file(self, file: File, around: Around | None = None) -> BinaryIO:
        return self.open(file.path)

    def read(self, path: str, start: int = 0, length: int = -1) -> bytes:
        with self.open(path) as file:
            file.seek(start)
            return file.read(length)

    def open(self, path: str) -> BinaryIO:
        return open(f"{self.folder}/{path}", "rb")

    def size(self, path: str) -> int | None:
        try:
            return os.stat(f"{self.folder}/{path}").st_size
        except (FileNotFoundError, NotADirectoryError):
            return None

    def stamp(self, path: str) -> str | None:
        with suppress(OSError):  # reading it will report the error
            status = os.lstat(f"{self.folder}/{path}")
            return f"{status.st_ino} {status.st_mtime_ns}"
        return None

    def write(self, path: str) -> BinaryIO:
        return durable.create(self._in_made_folder(path), inherit=False)

    def open_to_readers(self, path: str, access: Access | None) -> None:
        if access := access or durable.inherited(self.folder / path):
            durable.grant(self.folder / path, access)

    def sync(self, paths: Iterable[str]) -> None:
        files = [self.folder / path for path in paths]
        for path in files:
            with path.open("rb") as file:
                durable.sync(file)
        for folder in {path.parent for path in files}:
            durable.sync_folder(folder)

    def create(self, path: str, data: bytes) -> None:
        durable.publish(self._in_made_folder(path), data, replace=False)

    def replace(self, path: str, data: bytes) -> None:
        durable.publish(self._in_made_folder(path), data, replace=True)

    def move(self, path: str, target: str) -> None:
        os.replace(self.folder / path, self._in_made_folder(target))
        durable.sync_folder((self.folder / target).parent)

    def delete(self, path: str) -> None:
        (self.folder / path).unlink(missing_ok=True)

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(self.folder / folder)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def walk(self, folder: str = "") -> Iterator[str]:
        start = len(str(self.folder)) + 1
        for parent, _, found in os.walk(self.folder / folder):
            yield from (f"{parent}/{name}"[start:] for name in found)

    @contextmanager
    def claim(self, keys: Sequence[str], *, wait: bool) -> Iterator[None]:
        """Locks are taken in the order of the keys, so none can deadlock."""
        with ExitStack() as locks:
            for key in keys:
                locks.enter_context(self.lock(f"locks/{key}", shared=key != keys[-1], wait=wait))
            yield

    def commit_lock(self) -> AbstractContextManager[None]:
        return self.lock("locks/commit")

    def lease(self, base: int) -> AbstractContextManager[leases.FileLease]:
        return leases.taken(self, base)

    def leases(self) -> list[leases.FileLease]:
        return leases.listed(self)

    def is_alive(self, lease: str) -> bool:
        return leases.is_alive(self, lease)

    def lock(self, path: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[None]:
        os.stat(self.folder)  # if its disk has gone since it was opened, make no folders in its place
        return durable.lock(self.folder / path, shared=shared, wait=wait)

    def is_locked(self, path: str) -> bool:
        return durable.is_locked(self.folder / path)

    def _in_made_folder(self, path: str) -> Path:
        """In a shared archive, only folders for unlabelled data are opened to the group."""
        durable.make_folder((self.folder / path).parent, inherit=path.startswith(f"{PUBLIC}/"))
        return self.folder / path


class UntrustedFolder(LocalBackend):
    """Someone else's archive.

    Every file is verified before it is read, so links that lead out of it are refused here.
    """

    def open(self, path: str) -> BinaryIO:
        file = self.folder / path
        if file.resolve() != file or (file.exists() and not file.is_file()):
            raise DamagedError(f"{file} is not a plain file inside its archive")
        return super().open(path)
