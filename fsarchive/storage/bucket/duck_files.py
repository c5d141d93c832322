"""The file system through which DuckDB reads archives in buckets, with no extension."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, BinaryIO, ClassVar

from fsspec import AbstractFileSystem

from fsarchive.errors import AccessError, DamagedError, SystemFailure
from fsarchive.range_file import RangeFile
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import marked
from fsarchive.storage.files import File

_PROTOCOL = "fsarchive-bucket"


class DuckFiles:
    """The files of one archive that have been named in SQL."""

    every: ClassVar[dict[str, "DuckFiles"]] = {}

    def __init__(self, url: str, open_file: Callable[[File], BinaryIO]) -> None:
        self.url, self.open_file, self._id = url, open_file, os.urandom(4).hex()
        self.files: dict[str, File] = {}

    @staticmethod
    def of(url: str, open_file: Callable[[File], BinaryIO]) -> "DuckFiles":
        duck.FILE_SYSTEMS[_PROTOCOL] = _FileSystem()
        return DuckFiles(url, open_file)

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

    def _open(self, path: str, **_: object) -> RangeFile:
        archive, file = self._find(path)

        def fetch(start: int, end: int) -> bytes:
            with _marked(f"{archive.url}/{file.path}"), archive.open_file(file) as stream:
                stream.seek(start)
                if len(data := stream.read(end - start)) < end - start:
                    raise EOFError
                return data

        return RangeFile(file.bytes, fetch)

    def _find(self, path: str) -> tuple[DuckFiles, File]:
        archive, _, inside = self._strip_protocol(path).partition("/")
        try:
            return DuckFiles.every[archive], DuckFiles.every[archive].files[inside]
        except KeyError:
            raise FileNotFoundError(path) from None


@contextmanager
def _marked(url: str) -> Iterator[None]:
    """A failed request must not be taken for damage."""
    try:
        yield
    except FileNotFoundError:
        raise OSError(marked(DamagedError, f"{url} is missing")) from None
    except EOFError:
        raise OSError(marked(DamagedError, f"{url} is cut short")) from None
    except PermissionError as error:
        raise OSError(marked(AccessError, f"cannot read {url}: {error.strerror}")) from None
    except OSError as error:
        raise OSError(marked(SystemFailure, str(error))) from None
