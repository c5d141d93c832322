"""Tar files, read as GNU tar reads them: v7, ustar, GNU and pax.

`tarfile` takes a cut or a bad header for the end, keeps every member, and is several times slower.
"""

import re
import struct
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from fsarchive import names
from fsarchive.containers import limits
from fsarchive.containers.limits import Damage, Refusal
from fsarchive.containers.streams import Entry, Slice, Source
from fsarchive.digests import Extents

RECORD = 512
_END = bytes(RECORD)
_HEADER = struct.Struct("100s24s12s12s8xc100s6s2x64s16x155s12x")
_KINDS = {b"1": "hardlink", b"2": "symlink", b"3": "device", b"4": "device", b"5": "dir", b"6": "fifo"}
_LONG = {b"L": b"path", b"K": b"linkpath"}
_EXTENSIONS = (b"x", b"X", b"g", b"V", *_LONG)
_SPARSE, _MAP = b"GNU.sparse.", b"GNU.sparse.map"
_CONTINUED = b"GNU.volume.filename"
_GLOBAL = (_CONTINUED, b"path", b"linkpath", b"mtime", b"uid", b"gid", b"uname", b"gname")
_PAX_RECORD = re.compile(rb" *(\d{1,9}) +([^=]*)=")
_PAX_TIME = re.compile(rb"(-?\d{1,20})(?:\.(\d*))?")
_TIMES = range(-62135596800 * 10**6, 253402300800 * 10**6)  # the years 1 to 9999
_NAMELESS = names.encode(b"\xff")

Pax = dict[bytes, bytes]


def is_tar(head: bytes) -> bool:
    """Also if the first header is damaged or cut, as long as it has its magic."""
    return head[257:265] in (b"ustar\x0000", b"ustar  \0") or _is_header(head)


def entries(source: Source) -> Iterator[Entry]:
    position = 0
    shared: Pax = {}
    while True:
        entry, position = entry_at(source, position, shared)
        if not entry:
            break
        if entry.name:  # else it is `./`, the container itself
            yield entry
    if not source.is_zeros_from(position):
        raise Damage(
            "other data follows the end of the tar, as when several are joined; tar does not unpack it"
        )


def entry_at(source: Source, start: int, shared: Pax) -> tuple[Entry | None, int]:
    """The member whose first header is at `start`, or None at the end; and where the next one starts."""
    try:
        return _entry_at(source, start, shared)
    except ValueError:
        raise Damage(f"the tar header at byte {start:,} is damaged") from None


def _entry_at(source: Source, start: int, shared: Pax) -> tuple[Entry | None, int]:
    position = start
    pax: Pax = {}
    while True:
        header = source.exactly(position, RECORD)
        position += RECORD
        if header == _END and not pax:
            return None, position
        if not _is_header(header):
            raise ValueError
        name, ids, length, time, flag, link, magic, owners, prefix = _HEADER.unpack(header)
        size = _size(_number(length))
        if flag not in _EXTENSIONS:
            break
        _check_header_size(position + size - start)
        data = source.exactly(position, size)
        position += size + -size % RECORD
        if flag in _LONG:
            pax.setdefault(_LONG[flag], data)
        elif flag == b"g":
            shared |= {key: value for key, value in _pax(data).items() if key in _GLOBAL}
        elif flag != b"V":  # a volume's label
            pax |= _pax(data)
    if flag == b"M" or _CONTINUED in shared:
        raise Damage(limits.SPLIT)

    if prefix[0] and magic == b"ustar\0":
        name = _text(prefix) + b"/" + name
    mode, uid, gid, owner, group = _ownership(ids, owners)
    mtime = _number(time) * 10**6
    if pax or shared:
        pax = shared | pax
        name, link = pax.get(_SPARSE + b"name") or pax.get(b"path") or name, pax.get(b"linkpath", link)
        size = _size(int(pax.get(b"size", size)))
        uid, gid = _id(int(pax.get(b"uid") or uid or 0)), _id(int(pax.get(b"gid") or gid or 0))
        owner, group = _label(pax.get(b"uname", b"")) or owner, _label(pax.get(b"gname", b"")) or group
        mtime = _pax_time(pax[b"mtime"]) if pax.get(b"mtime") else mtime
    attributes = (mtime if mtime in _TIMES else None, mode, uid, gid, owner, group)
    name, route = _text(name), f"t{start}"

    if kind := _KINDS.get(flag):
        target = None
        if kind == "hardlink":
            target = _path(_text(link))
        elif kind == "symlink":
            target = names.encode(_text(link))
        size = len(_text(link)) if kind == "symlink" else 0
        path = _path(name) if kind == "dir" else _path(name) or _NAMELESS
        return Entry(path, kind, size, attributes, target, route, None), position

    runs = None
    if flag == b"S":
        runs, position = _old_map(source, header, position)
    end = position + size + -size % RECORD
    if flag == b"D" or (name.endswith(b"/") and not size):  # a folder with a list of its names; one of v7
        return Entry(_path(name), "dir", 0, attributes, None, route, None), end
    content: Source = _Data(source, position, size)
    if runs is not None:
        content = Sparse(content, runs, _number(header[483:495]))
    elif pax and (whole := pax.get(_SPARSE + b"realsize") or pax.get(_SPARSE + b"size")):
        if pax.get(_SPARSE + b"major") == b"1":
            runs, skipped = _leading_map(content)
            content = _Data(source, position + skipped, size - skipped)
        else:
            runs = [int(number) for number in pax.get(_MAP, b"").split(b",")]
        content = Sparse(content, runs, int(whole))
    if name.endswith(b"/"):
        path = _path(name + b"\xff")
        return Entry(path, "file", content.size, attributes, None, route, None, limits.FULL_FOLDER), end
    return Entry(_path(name) or _NAMELESS, "file", content.size, attributes, None, route, content), end


class _Data(Slice):
    def read(self, start: int, length: int) -> bytes:
        """The end comes only with its padding, as tar gives nothing of a record that is cut."""
        if start >= self.size:
            return b""
        if start + length < self.size:
            return self._source.exactly(self._start + start, length)
        rest = self.size - start
        return self._source.exactly(self._start + start, rest + -self.size % RECORD)[:rest]


class Sparse(Source):
    def __init__(self, data: Source, runs: list[int], size: int) -> None:
        """`runs` has the offset and then the length of each piece of `data`."""
        self._data, self.size, self.layers = data, size, data.layers
        self._extents: Extents = []
        end = 0
        for start, length in zip(runs[::2], runs[1::2], strict=True):
            if start < end or length < 0:
                raise ValueError
            end = start + length
            if length:
                self._extents.append((start, end))
        self._offsets = [0, *accumulate(end - start for start, end in self._extents)]
        if not end <= size < 1 << 63 or self._offsets[-1] != data.size:
            raise ValueError

    def extents(self) -> Extents:
        return self._extents

    def read(self, start: int, length: int) -> bytes:
        result = bytearray(max(0, min(length, self.size - start)))
        end = start + len(result)
        for index in range(bisect_right(self._extents, start, key=lambda run: run[1]), len(self._extents)):
            first, last = self._extents[index]
            if first >= end:
                break
            low, high = max(first, start), min(last, end)
            result[low - start : high - start] = self._data.read(
                self._offsets[index] + low - first, high - low
            )
        return bytes(result)


def _old_map(source: Source, header: bytes, start: int) -> tuple[list[int], int]:
    """GNU's first form: four runs in the header, and more in records after it."""
    runs: list[int] = []
    fields, goes_on, position = header[386:482], header[482], start
    while True:
        runs += (_number(fields[at : at + 12]) for at in range(0, len(fields), 12) if fields[at])
        if not goes_on:
            return runs, position
        _check_header_size(position - start)
        record = source.exactly(position, RECORD)
        fields, goes_on, position = record[:504], record[504], position + RECORD


def _leading_map(data: Source) -> tuple[list[int], int]:
    """GNU's form 1.0: a count and the runs, a number on each line, in records before the data."""
    numbers: list[int] = []
    position, rest = 0, b""
    while not numbers or len(numbers) <= 2 * numbers[0]:
        _check_header_size(position)
        *lines, rest = (rest + data.exactly(position, RECORD)).split(b"\n")
        if not lines:
            raise ValueError
        numbers += map(int, lines)
        position += RECORD
    return numbers[1 : 1 + 2 * numbers[0]], position


def _pax(data: bytes) -> Pax:
    found: Pax = {}
    runs, position = [], 0
    while position < len(data) and data[position]:
        record = _PAX_RECORD.match(data, position)
        if not record:
            raise ValueError
        position += int(record[1])
        if position <= record.end() or data[position - 1 : position] != b"\n":
            raise ValueError
        found[record[2]] = data[record.end() : position - 1]
        if record[2] in (_SPARSE + b"offset", _SPARSE + b"numbytes"):  # form 0.0 repeats these
            runs.append(found[record[2]])
    return found | {_MAP: b",".join(runs)} if runs else found


def _pax_time(text: bytes) -> int:
    time = _PAX_TIME.fullmatch(text)
    if not time:
        raise ValueError
    return int(time[1] + (time[2] or b"")[:9].ljust(9, b"0")) // 1000


def _is_header(header: bytes) -> bool:
    field = header[148:156]
    digits = field.strip(b" \0")
    if len(header) < RECORD or not digits or digits.strip(b"01234567"):
        return False
    expected = int(digits, 8) - 8 * ord(" ") + sum(field)
    # Adler-32's low half is the sum of the bytes, if there are few, and is much quicker than `sum`.
    total = (zlib.adler32(header[:256], 0) & 0xFFFF) + (zlib.adler32(header[256:RECORD], 0) & 0xFFFF)
    return expected == total or expected == sum(struct.unpack_from("512b", header))  # as Sun's tar added


def _number(field: bytes) -> int:
    if field[0] == 0x80:
        return int.from_bytes(field[1:])
    if field[0] == 0xFF:
        return int.from_bytes(field, signed=True)
    return int(field.partition(b"\0")[0].strip() or b"0", 8)


def _size(size: int) -> int:
    if size < 0:
        raise ValueError
    return limits.checked_size(size)


def _check_header_size(size: int) -> None:
    if size > limits.MAX_HEADER:
        raise Refusal(f"a member's headers take more than {limits.MAX_HEADER >> 20} MiB")


@lru_cache(256)
def _ownership(ids: bytes, owners: bytes) -> tuple[int, int | None, int | None, str | None, str | None]:
    uid, gid = _id(_number(ids[8:16])), _id(_number(ids[16:]))
    return _number(ids[:8]) & 0o7777, uid, gid, _label(owners[:32]), _label(owners[32:])


def _id(number: int) -> int | None:
    return number if 0 <= number < 1 << 63 else None


def _label(field: bytes) -> str | None:
    return names.encode(_text(field)) or None


def _text(field: bytes) -> bytes:
    text = field.partition(b"\0")[0]
    if len(text) > limits.MAX_NAME:
        raise Refusal(limits.LONG_NAME)
    return text


def _path(name: bytes) -> str:
    """Tar refuses to unpack a name with `..`, so that gets a name which cannot replace another member."""
    parts = name.split(b"/")
    if b"" in parts or b"." in parts or b".." in parts:
        name = b"/".join(b"\xff.." if part == b".." else part for part in parts if part not in (b"", b"."))
    return name.decode() if name.isascii() else names.encode(name)
