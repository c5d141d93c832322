"""Bytes that can be read at any offset: a file, a part of one, and what one unpacks to."""

import bz2
import lzma
import math
import re
import sys
from collections.abc import Iterator
from threading import Lock
from typing import IO, Any, NamedTuple

from isal import igzip_lib

from fsarchive.containers import limits
from fsarchive.containers.limits import Budget, Damage
from fsarchive.digests import Extents

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK = 256 << 10  # stays in the processor's cache between unpacking and hashing
SMALL = 8 << 20  # a member up to this size is held in memory while it is looked into
_INPUT = 64 << 10
_MAX_PASSES = 6
_SIGNATURE = re.compile(
    rb"(?P<gz>\x1f\x8b\x08[\0-\x1f])|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zst>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"  # the second starts a frame to be skipped
)
_ERRORS: Any = (igzip_lib.IsalError, lzma.LZMAError, zstd.ZstdError, OSError)  # the last is bz2's
_TRAILING = "other data follows the end of its compressed data"


class Source:
    """A `Readable`, whose reads are short only at its end."""

    size: int
    layers = 0  # of compression, between these bytes and the outermost file

    def read(self, start: int, length: int) -> bytes:
        raise NotImplementedError

    def extents(self) -> Extents:
        return [(0, self.size)] if self.size else []

    def exactly(self, start: int, length: int) -> bytes:
        data = self.read(start, length)
        if len(data) < length:
            raise Damage(limits.CUT)
        return data

    def blocks(self, start: int = 0) -> Iterator[bytes]:
        while data := self.read(start, BLOCK):
            yield data
            start += len(data)

    def is_zeros_from(self, start: int) -> bool:
        return all(data == bytes(len(data)) for data in self.blocks(start))


class Entry(NamedTuple):
    """A member as its own container lists it."""

    name: str
    kind: str
    size: int | None
    attributes: tuple[
        int | None, int | None, int | None, int | None, str | None, str | None
    ]  # as in `Member`
    link_target: str | None
    route: str
    data: Source | None  # of a file, or of a link whose target is kept so
    problem: str | None = None


class File(Source):
    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self.size, self._lock = file, size, Lock()

    def read(self, start: int, length: int) -> bytes:
        if start >= self.size:
            return b""
        with self._lock:
            self._file.seek(start)
            return self._file.read(min(length, self.size - start))


class InMemory(Source):
    def __init__(self, data: bytes, layers: int) -> None:
        self._data, self.size, self.layers = data, len(data), layers

    def read(self, start: int, length: int) -> bytes:
        return self._data[start : start + length]


class Slice(Source):
    def __init__(self, source: Source, start: int, size: int) -> None:
        self._source, self._start, self.size, self.layers = source, start, size, source.layers

    def read(self, start: int, length: int) -> bytes:
        length = min(length, self.size - start)
        return self._source.exactly(self._start + start, length) if length > 0 else b""


def compression(head: bytes) -> str | None:
    found = _SIGNATURE.match(head)
    return found.lastgroup if found else None


class _Pass:
    """One run through compressed data, with the block that it has reached."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks, self.block, self.start, self.end = blocks, b"", 0, 0
        self.damage: Damage | None = None


class Unpacked(Source):
    """Its size is not known beforehand.

    Compressed data can only be read forward. To go back, it starts another pass and keeps the earlier ones. So
    looking into each large member after hashing it costs a few passes in all, not one for each member.
    """

    size = sys.maxsize

    def __init__(self, packed: Source, codec: str, budget: Budget | None = None) -> None:
        self._packed, self._codec, self._budget = packed, codec, budget or Budget(math.inf)
        self.layers = packed.layers + 1
        self._passes: list[_Pass] = []  # the last used comes last
        self._furthest = 0

    @property
    def has_failed(self) -> bool:
        return any(each.damage for each in self._passes)

    def read(self, start: int, length: int) -> bytes:
        if self._passes and (run := self._passes[-1]).start <= start and start + length <= run.end:
            return run.block[start - run.start : start - run.start + length]
        run, end, pieces = self._pass_before(start), start + length, []
        while True:
            if start < run.end:
                pieces.append(run.block[max(0, start - run.start) : end - run.start])
            if end <= run.end or not self._advance(run):
                return b"".join(pieces)

    def check_rest(self) -> None:
        self.read(self.size, 1)

    def _pass_before(self, start: int) -> _Pass:
        behind = [each for each in self._passes if each.start <= start]
        if behind:
            self._passes.remove(run := max(behind, key=lambda each: each.start))
        else:
            run = _Pass(_unpack(self._packed, self._codec, self._budget))
        self._passes = [*self._passes[1 - _MAX_PASSES :], run]
        return run

    def _advance(self, run: _Pass) -> bool:
        if run.damage:
            raise run.damage
        limits.checked_size(run.end)
        try:
            block = next(run.blocks, b"")
        except Damage as damage:
            run.damage = damage
            raise
        except BaseException:  # a read failed and ended the generator, which must not pass for the data's end
            self._passes.remove(run)
            raise
        if not block:
            return False
        is_repeated = run.end < self._furthest
        run.block, run.start, run.end = block, run.end, run.end + len(block)
        self._furthest = max(self._furthest, run.end)
        if self.layers > 1 or is_repeated:
            self._budget.spend(len(block))
        return True


def _unpack(packed: Source, codec: str, budget: Budget) -> Iterator[bytes]:
    """Every stream in turn, each to its checksum."""
    window = limits.MAX_INNER_WINDOW if packed.layers else limits.MAX_WINDOW
    data = packed.read(0, _INPUT)
    position, is_first = len(data), True
    while True:
        decoder, data = _decoder(codec, data, window)
        while not decoder.eof:
            is_starved = False
            if decoder.needs_input and not data:
                data = packed.read(position, _INPUT)
                position, is_starved = position + len(data), not data
            try:
                block, data = decoder.decompress(data, BLOCK), b""
            except _ERRORS:
                if is_first and codec in ("xz", "zst"):  # their errors do not tell the two apart
                    raise Damage(f"it is damaged, or needs a window above {window >> 20} MiB") from None
                raise Damage(limits.CORRUPT) from None
            if block:
                is_first = False
                yield block
            elif is_starved and not decoder.eof:
                raise Damage(limits.CUT)
        if codec in ("deflate", "lzma"):  # in a zip file, which has the checksum
            return
        data, is_padded = decoder.unused_data, False
        while True:
            is_padded |= data.startswith(b"\0")
            data = data.lstrip(b"\0")
            # isal needs all of a gzip header at once.
            if len(data) >= _INPUT or not (more := packed.read(position, _INPUT)):
                break
            data, position = data + more, position + len(more)
        if not data:
            return
        if compression(data) != codec or (is_padded and codec != "xz"):  # only xz reads on after padding
            raise Damage(_TRAILING)
        if packed.layers:  # a stream takes time even if it is empty
            budget.spend(limits.INNER_MEMBER_BYTES)


def _decoder(codec: str, data: bytes, window: int) -> tuple[Any, bytes]:
    """A decompressor for the stream that starts with `data`, and what to feed it first."""
    if codec == "deflate":
        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE), data
    if codec == "gz":
        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), data
    if codec == "bz2":
        return bz2.BZ2Decompressor(), data
    if codec == "zst":
        options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: window.bit_length() - 1}
        return zstd.ZstdDecompressor(options=options), data
    if codec == "lzma":  # a zip file's header for it becomes that of an .lzma file of unknown size
        data = data[4:9] + b"\xff" * 8 + data[9:]
    return lzma.LZMADecompressor(memlimit=window + (1 << 20)), data
