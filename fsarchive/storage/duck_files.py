"""The file system through which DuckDB reads archives that are in buckets or encrypted, with no extension."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from threading import get_ident
from typing import Any, BinaryIO, ClassVar

from fsspec import AbstractFileSystem

from fsarchive.errors import AccessError, DamagedError, SystemFailure
from fsarchive.storage import duck, footers
from fsarchive.storage.backend import Backend
from fsarchive.storage.duck_errors import marked
from fsarchive.storage.files import File

_PROTOCOL = "fsarchive-file"
_LARGEST_ROW_GROUP = 2 << 20  # bytes, of one that is fetched whole
_LONGEST_FOOTER = 256 << 10


class DuckFiles:
    """The files of one archive that have been named in SQL."""

    every: ClassVar[dict[str, "DuckFiles"]] = {}

    def __init__(self, location: str, backend: Backend) -> None:
        duck.FILE_SYSTEMS[_PROTOCOL] = _FileSystem()
        self.location, self._backend, self._id = location, backend, os.urandom(4).hex()
        self.files: dict[str, File] = {}
        self._row_groups: dict[str, list[range]] = {}

    def open(self, file: File) -> BinaryIO:
        return self._backend.open_file(file, partial(self._row_group_at, file))

    def _row_group_at(self, file: File, position: int) -> range:
        """DuckDB asks for a few columns at a time, which would each be a request."""
        if file.path not in self._row_groups:
            with self._backend.open_file(file) as stream:
                stream.seek(file.footer.start if file.footer else max(0, file.bytes - _LONGEST_FOOTER))
                self._row_groups[file.path] = footers.row_groups(stream.read(), file.bytes)
        small = (group for group in self._row_groups[file.path] if len(group) <= _LARGEST_ROW_GROUP)
        return next((group for group in small if position in group), range(0))

    def name_of(self, file: File) -> str:
        self.every[self._id], self.files[file.path] = self, file
        return f"{_PROTOCOL}://{self._id}/{file.path}"


class _FileSystem(AbstractFileSystem):  # type: ignore[misc]
    protocol = _PROTOCOL

    def info(self, path: str, **_: object) -> dict[str, Any]:
        return {"name": self._strip_protocol(path), "size": self._find(path)[1].bytes, "type": "file"}

    def glob(self, path: str, **_: object) -> list[str]:
        return [self._strip_protocol(path)]

    def modified(self, path: str) -> datetime:
        return datetime(2000, 1, 1, tzinfo=UTC)  # the files never change

    def _open(self, path: str, **_: object) -> "_Stream":
        return _Stream(*self._find(path))

    def _find(self, path: str) -> tuple[DuckFiles, File]:
        archive, _, inside = self._strip_protocol(path).partition("/")
        try:
            return DuckFiles.every[archive], DuckFiles.every[archive].files[inside]
        except KeyError:
            raise FileNotFoundError(path) from None


class _Stream:
    """As much of a file as DuckDB uses. Its threads share one, and each seeks and then reads, so each has its own position."""

    def __init__(self, archive: DuckFiles, file: File) -> None:
        self._archive, self._file, self._name = archive, file, f"{archive.location}/{file.path}"
        self._by_thread: dict[int, BinaryIO] = {}

    def seek(self, position: int) -> int:
        return self._own().seek(position)

    def tell(self) -> int:
        return self._own().tell()

    def read(self, length: int) -> bytes:
        stream = self._own()
        with _marked(self._name):
            expected = min(length, self._file.bytes - stream.tell())
            if len(data := stream.read(length)) < expected:
                raise EOFError
            return data

    def close(self) -> None:
        while self._by_thread:
            self._by_thread.popitem()[1].close()

    def _own(self) -> BinaryIO:
        if (thread := get_ident()) not in self._by_thread:
            with _marked(self._name):
                self._by_thread[thread] = self._archive.open(self._file)
        return self._by_thread[thread]


@contextmanager
def _marked(url: str) -> Iterator[None]:
    """A failed request must not be taken for damage."""
    try:
        yield
    except FileNotFoundError:
        raise OSError(marked(DamagedError, f"{url} is missing")) from None
    except EOFError:
        raise OSError(marked(DamagedError, f"{url} is cut short")) from None
    except DamagedError as error:
        raise OSError(marked(DamagedError, str(error))) from None
    except PermissionError as error:
        raise OSError(marked(AccessError, f"cannot read {url}: {error.strerror}")) from None
    except OSError as error:
        raise OSError(marked(SystemFailure, str(error))) from None
