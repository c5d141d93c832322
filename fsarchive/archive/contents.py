"""Files' contents."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

from fsarchive.archive.base import Base
from fsarchive.query.moments import When
from fsarchive.query.places import Typed

if TYPE_CHECKING:
    pass


class Contents(Base):
    def open_file(self, place: Typed, *, at: When | None = None) -> io.BufferedReader:
        """A stored file, binary and seekable."""
        from fsarchive.query import stored

        return stored.open_file(*self._at(place, at))

    def cat(self, place: Typed, *, at: When | None = None) -> bytes:
        """A stored file's bytes, all at once."""
        with self.open_file(place, at=at) as file:
            return file.read()
