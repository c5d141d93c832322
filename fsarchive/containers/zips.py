"""Zip files, read by their central directory, a batch at a time. `zipfile` would hold all of it in memory."""

import stat
import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from isal.isal_zlib import crc32

from fsarchive.containers import limits, zip_names
from fsarchive.containers.limits import Budget, Damage, Refusal
from fsarchive.containers.streams import BLOCK, Entry, Slice, Source, Unpacked
from fsarchive.containers.zip_names import Record

_LOCAL, _CENTRAL, _END, _END64, _LOCATOR = b"PK\3\4", b"PK\1\2", b"PK\5\6", b"PK\6\6", b"PK\6\7"
_FIRST_PART, _ONLY_PART = b"PK\7\x08", b"PK00"
SIGNATURES = (_LOCAL, _END, _FIRST_PART + _LOCAL, _ONLY_PART + _LOCAL)
_LOCAL_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_CENTRAL_HEADER = struct.Struct("<4sBB2xHHIIIIHHH4xII")
_END_RECORD, _END64_RECORD = struct.Struct("<4xH4xHIIH"), struct.Struct("<4s12xI12xQQQ")
_TAIL = (64 << 10) + 128  # the longest comment, and the records before it
_BATCH = 4 << 20
_CODECS = {8: "deflate", 12: "bz2", 14: "lzma", 93: "zst", 95: "xz"}
_IS_ENCRYPTED, _HAS_DESCRIPTOR, _MAX_DESCRIPTOR = 1, 8, 24
_IN_ZIP64 = 0xFFFFFFFF
_ZIP64, _UNIX_TIMES, _UNIX_IDS, _UNIX = 1, 0x5455, 0x7875, 3
_BAD_DIRECTORY = "its list of members is damaged"
_BAD_MEMBER = "a member is damaged: its bytes do not match their CRC"


class Directory(NamedTuple):
    start: int
    end: int
    members: int
    shift: int  # the length of what was put before the zip file, if its offsets do not count that
    zip_end: int


def find_directory(source: Source) -> Directory | None:
    """None if the source does not end as a zip file does."""
    tail_start = max(0, source.size - _TAIL)
    tail = source.read(tail_start, _TAIL)
    at = max(0, len(tail) - _END_RECORD.size + len(_END))
    while (at := tail.rfind(_END, 0, at)) >= 0:  # a comment may hold the signature too
        disk, count, length, offset, comment = _END_RECORD.unpack_from(tail, at)
        end, zip_end = at, tail_start + at + _END_RECORD.size + comment
        if at >= 76 and tail.startswith(_LOCATOR, at - 20) and tail.startswith(_END64, at - 76):
            end = at - 76
            _, disk, count, length, offset = _END64_RECORD.unpack_from(tail, end)
        end += tail_start
        start = end - length
        if disk and zip_end == source.size:
            raise Damage(limits.SPLIT)
        if disk or start < offset:
            continue
        first = tail[start - tail_start :] if start >= tail_start else source.read(start, len(_CENTRAL))
        if first.startswith(_CENTRAL) if length else not start:
            return Directory(start, end, count, start - offset, zip_end)
    return None


def directory_of(source: Source) -> Directory:
    if directory := find_directory(source):
        return directory
    if source.read(0, len(_FIRST_PART)) == _FIRST_PART:
        raise Damage(limits.SPLIT)
    raise Damage("it is cut short, or is not a zip file: there is no list of members at its end")


def batches(source: Source, directory: Directory) -> Iterator[list[Record]]:
    position, count, data = directory.start, 0, b""
    while position < directory.end:
        length = min(_BATCH, directory.end - position)
        data, position = data + source.exactly(position, length), position + length
        try:
            batch, data = _records(data, directory.shift)
        except (ValueError, struct.error):
            raise Damage(_BAD_DIRECTORY) from None
        count += len(batch)
        yield batch
    if data or (count - directory.members) % (1 << 16):  # old programs let the count wrap around
        raise Damage(_BAD_DIRECTORY)


def _records(data: bytes, shift: int) -> tuple[list[Record], bytes]:
    """The whole ones, and the bytes that are left."""
    found, at = [], 0
    while (name := at + _CENTRAL_HEADER.size) <= len(data):
        magic, *facts, packed, size, n, m, comment, attributes, offset = _CENTRAL_HEADER.unpack_from(data, at)
        if magic != _CENTRAL:
            raise ValueError
        if name + n + m + comment > len(data):
            break
        extra = data[name + n : name + n + m]
        if _IN_ZIP64 in (size, packed, offset) and (wide := zip_names.extra_field(extra, _ZIP64)):
            numbers = list(struct.unpack_from(f"<{(size, packed, offset).count(_IN_ZIP64)}Q", wide))
            size, packed, offset = (numbers.pop(0) if x == _IN_ZIP64 else x for x in (size, packed, offset))
        found.append(
            Record._make((*facts, packed, size, attributes, offset + shift, data[name : name + n], extra))
        )
        at = name + n + m + comment
    return found, data[at:]


def entries(source: Source, budget: Budget) -> Iterator[Entry]:
    """Each batch comes in the order of its bytes, so that a zip file inside a stream is read forward."""
    directory = directory_of(source)
    first, covered, slack = directory.start, 0, 0
    for batch in batches(source, directory):
        offsets = sorted(record.offset for record in batch)
        next_after = dict(pairwise([*offsets, directory.start]))
        first = min([first, *offsets[:1]])
        for path, record in _in_order(batch):
            start = data_start(source, record)
            covered += start + record.packed - record.offset
            slack += _MAX_DESCRIPTOR if record.flags & _HAS_DESCRIPTOR else 0
            # Each record is taken once. The sum finds an overlap between batches.
            if start + record.packed > next_after.pop(record.offset, 0) or covered > directory.start:
                raise Damage("its members overlap: it is damaged, or is a zip bomb")
            if path not in (None, "/"):
                yield _entry(source, path, record, start, budget)
    if directory.zip_end > source.size:
        raise Damage(limits.CUT)
    if first > len(_ONLY_PART):
        raise Damage(f"its first {first:,} bytes belong to no member, as in a self-extracting zip file")
    if first + covered + slack < directory.start or not source.is_zeros_from(directory.zip_end):
        raise Damage("it also holds data that belongs to no member, as when several files are joined")


def _in_order(batch: list[Record]) -> Iterator[tuple[str | None, Record]]:
    """By offset, except that of two with one path the later stays later."""
    paths, keys = zip_names.paths(batch), []
    furthest: dict[str | None, int] = {}
    for path, record in zip(paths, batch, strict=True):
        furthest[path] = max(record.offset, furthest.get(path, 0))
        keys.append(furthest[path])
    return ((paths[index], batch[index]) for index in sorted(range(len(batch)), key=keys.__getitem__))


def _entry(source: Source, path: str, record: Record, start: int, budget: Budget) -> Entry:
    mode = unix_mode(record)
    attributes = (modified(record), stat.S_IMODE(mode) if mode else None, *_ids(record), None, None)
    route = f"z{start}.{record.method}.{record.packed}.{record.size}.{record.crc}"
    if path.endswith("/"):
        return Entry(path[1:-1], "dir", 0, attributes, None, route, None)
    limits.checked_size(record.size)
    kind = "symlink" if stat.S_ISLNK(mode) and 0 < record.size <= limits.MAX_NAME else "file"
    problem = why_unreadable(record) or (limits.FULL_FOLDER if record.name.endswith(b"/") else None)
    data = (
        None
        if problem
        else Data(source, start, record.method, record.packed, record.size, record.crc, budget)
    )
    return Entry(path[1:], kind, record.size, attributes, None, route, data, problem)


def why_unreadable(record: Record) -> str | None:
    if record.flags & _IS_ENCRYPTED:
        return "it is encrypted"
    if record.method and record.method not in _CODECS:
        method = "Deflate64" if record.method == 9 else f"method {record.method}"
        return f"it is compressed with {method}, which fsarchive cannot unpack"
    return None


def data_start(source: Source, record: Record) -> int:
    """`unzip` goes by the header before the data, so that must agree with the directory."""
    header = source.read(record.offset, _LOCAL_HEADER.size + len(record.name))
    if len(header) >= _LOCAL_HEADER.size:
        magic, flags, method, crc, packed, size, name, extra = _LOCAL_HEADER.unpack_from(header)
        sizes_agree = packed in (record.packed, _IN_ZIP64) and size in (record.size, _IN_ZIP64)
        if (
            (magic, method, name) == (_LOCAL, record.method, len(record.name))
            and header[_LOCAL_HEADER.size :] == record.name
            and flags & _IS_ENCRYPTED == record.flags & _IS_ENCRYPTED
            and (flags & _HAS_DESCRIPTOR or (crc == record.crc and sizes_agree))
        ):
            return record.offset + len(header) + int(extra)
    raise Damage("a member's header is damaged, or differs from the list of members")


class Data(Source):
    """A member's bytes. Reading the last of them checks them all."""

    def __init__(
        self,
        source: Source,
        start: int,
        method: int,
        packed: int,
        size: int,
        crc: int,
        budget: Budget | None = None,
    ) -> None:
        self._data: Source = Slice(source, start, packed)
        if method and (packed or size):
            self._data = Unpacked(self._data, _CODECS[method], budget)
        self.size, self.layers, self._expected = size, self._data.layers, crc
        self._checked = self._crc = 0
        self._is_open_ended = method == 14  # LZMA need not mark its end

    def read(self, start: int, length: int) -> bytes:
        end = min(start + length, self.size)
        if end == self.size:
            while self._checked < min(start, end):
                self._read(self._checked, min(self._checked + BLOCK, start, end))
        data = self._read(start, end) if start < end else b""
        if end == self.size and self._crc != self._expected:
            raise Damage(_BAD_MEMBER)
        return data

    def _read(self, start: int, end: int) -> bytes:
        try:  # a byte more than there should be, to see that the data ends
            data = self._data.read(start, end - start + (end == self.size and not self._is_open_ended))
        except Refusal:
            raise
        except Damage:
            raise Damage(_BAD_MEMBER) from None
        if len(data) != end - start:
            raise Damage(_BAD_MEMBER)
        if start <= self._checked < end:
            self._crc, self._checked = crc32(data[self._checked - start :], self._crc), end
        return data


def unix_mode(record: Record) -> int:
    return record.attributes >> 16 if record.system == _UNIX else 0


def modified(record: Record) -> int | None:
    """The exact time if the member has one. Its plain time has no zone, and is taken as UTC."""
    times = zip_names.extra_field(record.extra, _UNIX_TIMES)
    if len(times) >= 5 and times[0] & 1:
        return int.from_bytes(times[1:5], "little", signed=True) * 10**6
    day, time = divmod(record.time, 1 << 16)
    try:
        date = 1980 + (day >> 9), day >> 5 & 15, day & 31
        return (
            int(datetime(*date, time >> 11, time >> 5 & 63, (time & 31) * 2, tzinfo=UTC).timestamp()) * 10**6
        )
    except ValueError:
        return None


def _ids(record: Record) -> tuple[int | None, int | None]:
    ids = zip_names.extra_field(record.extra, _UNIX_IDS)
    if len(ids) != 11 or ids[:2] != b"\1\4":
        return None, None
    return int.from_bytes(ids[2:6], "little"), int.from_bytes(ids[7:], "little")
