"""Finding a member's bytes again by its route."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Self

from fsarchive.containers import limits, tars, zips
from fsarchive.containers.limits import Damage
from fsarchive.containers.streams import SMALL, File, InMemory, Slice, Source, Unpacked, compression
from fsarchive.content_file import ContentFile, Readable

# A tar header's offset; the size of a compressed file's content; or the arguments of `zips.Data`.
_STEP = re.compile(r"[tc]\d{1,19}|z\d{1,19}\.(0|8|12|14|93|95)(\.\d{1,19}){3}")
_NOT_THERE = "the member is not where it was recorded, or cannot be unpacked"


class Cursor:
    """Members that are opened in the order of `walk` cost one pass in all. It is for one thread."""

    def __init__(self, file: ContentFile) -> None:
        self._chain = [_Container("", File(file, file.size))]  # those around the last member

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        del self._chain[:]

    @contextmanager
    def open(self, route: str) -> Iterator[Readable]:
        *outer, last = route.split("/")
        if len(outer) >= limits.MAX_NESTING:
            raise Damage(_NOT_THERE)
        for nesting, step in enumerate(outer, 1):
            if nesting >= len(self._chain) or self._chain[nesting].step != step:
                self._chain[nesting:] = [_Container(step, self._chain[nesting - 1].member(step))]
        yield self._chain[len(outer)].member(last)


class _Container:
    def __init__(self, step: str, source: Source) -> None:
        self.step, self._source = step, source
        self._last: tuple[str, Source] | None = None  # an inner container is opened after its members

    def member(self, step: str) -> Source:
        """A small one is held in memory, so that going back in it costs nothing."""
        if not self._last or self._last[0] != step:
            data = self._find(step)
            if data.size <= SMALL and data.layers and not isinstance(data, tars.Sparse):
                data = InMemory(data.read(0, SMALL), data.layers)
            self._last = step, data
        return self._last[1]

    def _find(self, step: str) -> Source:
        if not _STEP.fullmatch(step):
            raise Damage(_NOT_THERE)
        if step[0] == "z":
            start, method, packed, size, crc = map(int, step[1:].split("."))
            return zips.Data(self._source, start, method, packed, size, crc)
        if step[0] == "c":
            return Slice(self._unpacked, 0, int(step[1:]))
        entry, _ = tars.entry_at(self._unpacked, int(step[1:]), {})
        if not entry or not entry.data:
            raise Damage(_NOT_THERE)
        return entry.data

    @cached_property
    def _unpacked(self) -> Source:
        head = self._source.read(0, tars.RECORD)
        codec = None if tars.is_tar(head) else compression(head)
        return Unpacked(self._source, codec) if codec else self._source
