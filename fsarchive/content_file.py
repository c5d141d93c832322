"""The binary file through which users read a content. Workers import this, so it needs no other library."""

import errno
import io
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, Protocol

from fsarchive.errors import SystemFailure, UsageError
from fsarchive.posix.scratch import scratch
from fsarchive.range_file import RangeFile
from fsarchive.units import format_size

_FIRST_READ = 64 << 10
LARGEST_READ = 4 << 20
_REMEDY = "for a path, use its local_path()"


class Readable(Protocol):
    size: int

    def read(self, start: int, length: int) -> bytes: ...

    def extents(self) -> list[tuple[int, int]]:
        """The (start, end) ranges that are not holes."""


class ContentFile(io.BufferedReader):
    """A read-only, seekable file of `size` bytes. It has no name, as a content may have many."""

    size: int
    # Why `local_path` could make no copy. That says nothing of the content, even if the caller carries on.
    copy_failure: SystemFailure | None = None
    _source: bytes | Readable
    _folder: tempfile.TemporaryDirectory[str] | None = None

    @property
    def name(self) -> NoReturn:
        raise AttributeError(f"the file has no name, as its copies may have many; {_REMEDY}")

    def fileno(self) -> NoReturn:
        raise io.UnsupportedOperation(f"the file has no descriptor; {_REMEDY}")

    def local_path(self, suffix: str = "") -> str:
        """The path of a private copy whose name ends in `suffix`. It is removed when this file is closed."""
        if self.closed:
            raise ValueError("I/O operation on closed file")
        if "/" in suffix or len(os.fsencode(suffix)) > 200:
            raise UsageError(f"a suffix is the end of a file's name, such as '.h5', not {suffix!r}")
        try:
            return self._copy(suffix)
        except OSError as error:
            if error.errno is None:  # from the source, which has its own words
                raise
            self.copy_failure = SystemFailure(
                f"cannot make a temporary copy of {format_size(self.size)} ({error.strerror}); "
                "set TMPDIR to a folder with room"
            )
            raise self.copy_failure from error

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
        super().close()

    def _copy(self, suffix: str) -> str:
        self._folder = self._folder or tempfile.TemporaryDirectory(dir=scratch())
        path = os.path.join(self._folder.name, "content" + suffix)
        if os.path.exists(path):
            return path
        try:
            with open(path, "xb") as copy:
                if isinstance(self._source, bytes):
                    copy.write(self._source)
                else:
                    _write_extents(self._source, copy)
        except BaseException:
            with suppress(FileNotFoundError):
                os.unlink(path)
            raise
        return path


# `open(file)` and the like tell only the type's name. With `__fspath__`, libraries would take every file for a path.
ContentFile.__name__ = f"ContentFile ({_REMEDY})"


def of_bytes(data: bytes) -> ContentFile:
    file = ContentFile(io.BytesIO(data))
    file.size, file._source = len(data), data
    return file


def of_readable(readable: Readable, on_close: Callable[[], object] = bool) -> ContentFile:
    """Nothing is read until the file is. What `readable` raises then reaches the caller as it is."""
    file = ContentFile(_ReadAhead(readable, on_close))
    file.size, file._source = readable.size, readable
    return file


class _ReadAhead(RangeFile):
    """Reads little after a seek, and twice as much each time that reading goes straight on."""

    def __init__(self, readable: Readable, on_close: Callable[[], object]) -> None:
        super().__init__(readable.size, self._from_block)
        del self.name
        self._readable, self._start, self._block = readable, 0, memoryview(b"")
        self._on_close = on_close

    def close(self) -> None:
        super().close()
        self._on_close()

    def readall(self) -> bytes:
        whole = io.BytesIO()
        shutil.copyfileobj(self, whole, LARGEST_READ)
        return whole.getvalue()

    def _from_block(self, start: int, end: int) -> memoryview:
        block_end = self._start + len(self._block)
        if not self._start <= start < block_end:
            ahead = 2 * len(self._block) if start == block_end else 0
            length = max(end - start, ahead, _FIRST_READ)
            self._start, self._block = start, memoryview(_read(self._readable, start, start + length))
        return self._block[start - self._start : end - self._start]


def _read(readable: Readable, start: int, end: int) -> bytes:
    """At least one byte, and at most `LARGEST_READ`."""
    data = readable.read(start, min(end, readable.size, start + LARGEST_READ) - start)
    if not data:
        raise SystemFailure("the file is shorter than its record")
    return data


def _write_extents(readable: Readable, copy: io.BufferedWriter) -> None:
    extents = readable.extents()
    # Refuse at once, rather than fill a disk that others need.
    if sum(end - start for start, end in extents) > shutil.disk_usage(copy.name).free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    copy.truncate(readable.size)
    for start, end in extents:
        copy.seek(start)
        while copy.tell() < end:
            copy.write(_read(readable, copy.tell(), end))
