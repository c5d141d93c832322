"""A read-only, seekable file over anything that can fetch a range of bytes."""

import io
from collections.abc import Callable
from typing import Any


class RangeFile(io.RawIOBase):
    """`fetch` takes a start and an end within the file. It may give fewer bytes, as a raw read may."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes | memoryview], name: str = "") -> None:
        self.size, self.name, self._fetch, self._position = size, name, fetch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0 and whence == io.SEEK_SET:
            raise ValueError(f"negative seek position {position}")
        self._position = max(0, position)  # as BytesIO does
        return self._position

    def read(self, size: int = -1) -> bytes:
        return bytes(self._next(self.size if size < 0 else size))

    def read_buffer(self, size: int) -> bytes | memoryview:
        """Like `read`, but without a copy. PyArrow looks for this name."""
        return self._next(size)

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        data = self._next(len(target))
        target[: len(data)] = data
        return len(data)

    def _next(self, length: int) -> bytes | memoryview:
        end = min(self.size, self._position + length)
        data = self._fetch(self._position, end) if end > self._position else b""
        self._position += len(data)
        return data
