"""The paths of a zip file's members, as Info-ZIP's `unzip` makes them."""

import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from fsarchive import names

_FAT, _HPFS, _NTFS = 0, 6, 11  # where a member was made
_UNICODE_PATH, _VOLUME_LABEL = 0x7075, 0x08
_ODD = ("", ".", "..")
MARK = names.encode(b"\xff")  # before an odd part of a name that is kept as it is


class Record(NamedTuple):
    """A member, as the central directory has it."""

    version: int
    system: int
    flags: int
    method: int
    time: int
    crc: int
    packed: int
    size: int
    attributes: int
    offset: int
    name: bytes
    extra: bytes


def paths(records: Sequence[Record]) -> list[str | None]:
    """Each starts with a slash, and a folder's ends in one. A volume's label has none.

    If `unzip` would merge two different names, such as `d//x` and `d/x`, the odd one keeps its own name.
    """
    named = [(name_of(record), record) for record in records]
    unpacked = [None if _is_label(record) else _unpacked(name, record) for name, record in named]
    holders = {path: name for path, (name, _) in zip(unpacked, named, strict=True) if path == f"/{name}"}
    for index, (path, (name, record)) in enumerate(zip(unpacked, named, strict=True)):
        if path and (record.size if path.endswith("/") else holders.setdefault(path, name) != name):
            unpacked[index] = "".join(
                f"/{MARK}{part}" if part in _ODD else f"/{part}" for part in name.split("/")
            )
    return unpacked


def extra_field(extra: bytes, wanted: int) -> bytes:
    at = 0
    while at + 4 <= len(extra):
        tag, length = struct.unpack_from("<HH", extra, at)
        if tag == wanted:
            return extra[at + 4 : at + 4 + length]
        at += 4 + length
    return b""


def _is_label(record: Record) -> bool:
    return record.system == _FAT and bool(record.attributes & _VOLUME_LABEL)


def name_of(record: Record) -> str:
    """As stored text."""
    raw = record.name.partition(b"\0")[0]
    unicode = extra_field(record.extra, _UNICODE_PATH)
    if unicode[5:] and unicode[:5] == struct.pack("<BI", 1, zlib.crc32(raw)):  # else it was renamed since
        return names.encode(unicode[5:].partition(b"\0")[0])
    with suppress(UnicodeDecodeError):
        return names.typed(raw.decode())
    return raw.decode("cp850") if _has_dos_letters(record) else names.encode(raw)


def _has_dos_letters(record: Record) -> bool:
    if record.system == _FAT:  # which some releases of PKZIP for Unix claim too
        return not (record.version in (25, 26, 40) and record.attributes >> 16)
    return record.system == _HPFS or (record.system, record.version) == (_NTFS, 50)


def _unpacked(name: str, record: Record) -> str:
    if record.system == _FAT and "/" not in name:
        name = name.replace("\\", "/")
    *folders, last = name.split("/")
    last = "_" * len(last) if last in _ODD else last
    return "/".join(["", *(folder for folder in folders if folder not in _ODD), last])
