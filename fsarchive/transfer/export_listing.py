"""Writing what an archive knows of a folder as ncdu, md5sum or sha256sum would have."""

import json
import re
import stat
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from fsarchive import names, sql
from fsarchive.errors import NotStoredError, UsageError
from fsarchive.query.coverage import Coverage
from fsarchive.query.gaps import UNLISTED
from fsarchive.query.places import Place
from fsarchive.storage import duck
from fsarchive.units import counted
from fsarchive.version import __version__
from fsarchive.views.state import State

FORMATS = ("ncdu", "md5sum", "sha256sum")
_TYPES = {
    "file": stat.S_IFREG,
    "dir": stat.S_IFDIR,
    "symlink": stat.S_IFLNK,
    "fifo": stat.S_IFIFO,
    "socket": stat.S_IFSOCK,
    "device": stat.S_IFCHR,
}
_ESCAPES = {b"\\": b"\\\\", b"\n": b"\\n", b"\r": b"\\r"}
_NUMBERS = ("asize", "dsize", "uid", "gid", "mode", "mtime", "dev", "ino", "nlink")


def export_listing(state: State, place: Place, format: str) -> Iterator[bytes]:
    """Any refusal comes at once, before the first byte is written."""
    if format not in FORMATS:
        raise UsageError(f"'{format}' is not a listing's format; choose from {', '.join(FORMATS)}")
    state = state.on(place.host).narrowed(lambda source: place.span.reaches(source.root))
    if len(state.hosts) != 1:
        raise UsageError(
            f"a listing is of one host; name a place on one ({', '.join(state.hosts) or 'there is none'})"
        )
    top = place.path if place.kind == "dir" else names.split(place.path)[0]
    # In a bucket, a file that has the folder's path is not in the folder.
    entries = f"(from {state.entries(place.span)} where path <> {sql.literal(top)} or kind = 'dir')"
    coverage = Coverage(state, place)
    if format == "ncdu":
        _refuse(
            state,
            f"{entries} where kind = 'file' and size is null",
            "file",
            "of unknown size",
            "ncdu needs sizes",
        )
        cut = f"(kind in {UNLISTED} or kind = 'restricted') and kind <> 'unscanned'"
        gaps = f"(from {coverage.unread()} where {cut} union all from {coverage.forgotten()})"
        query = sql.render("transfer/ncdu", entries=entries, gaps=gaps, top=sql.literal(top))
        rows = _rows(state, query)
        first = list(islice(rows, 1))  # runs the query, which fails if a column is denied
        return _ncdu(state, top, entries, chain(first, rows))
    column, files = format.removesuffix("sum"), f"(from {entries} where kind = 'file')"
    unlisted = f"{coverage.unread()} where kind in ('unlisted', 'unmounted', 'restricted')"
    _refuse(
        state, unlisted, "path", "that the last scan could not list", "scan again, or export another folder"
    )
    unhashed = f"{files} where {column} is null or content_flag in ('changing', 'outdated', 'suspect')"
    _refuse(
        state, unhashed, "file", f"with no current {column}", "`fsarchive ingest --content hash` records them"
    )
    if not state.fetch(f"select 1 from {files} limit 1"):
        raise NotStoredError(f"{place} holds no files, and {format} takes no empty list")
    return (
        _checksum_line(digest, names.relative(path, top))
        for path, digest in _rows(state, f"select path, {column} from {files} order by path")
    )


def _refuse(state: State, rows: str, noun: str, trouble: str, advice: str) -> None:
    [(count, first)] = state.fetch(f"select count(*), min(path) from {rows}")
    if count:
        raise NotStoredError(
            f"the listing would lack {counted(count, noun)} {trouble}, such as {first}; {advice}"
        )


def _rows(state: State, query: str) -> Iterator[tuple[Any, ...]]:
    with state.store.database.cursor() as cursor:
        yield from duck.stream(cursor, query)


def _checksum_line(digest: str, path: str) -> bytes:
    raw = b"./-" if path == "-" else names.decode(path)  # else it would mean standard input
    escaped = re.sub(rb"[\\\n\r]", lambda match: _ESCAPES[match[0]], raw)
    return (b"" if escaped == raw else b"\\") + digest.encode() + b"  " + escaped + b"\n"


def _ncdu(state: State, top: str, entries: str, rows: Iterator[tuple[Any, ...]]) -> Iterator[bytes]:
    [(checked,)] = state.fetch(f"select epoch_us(max(checked_at)) // 1000000 from {entries}")
    made = state.at // 1_000_000 if state.at is not None else checked
    yield b"[1,2," + _json({"progname": "fsarchive", "progver": __version__, "timestamp": made})
    opened: list[str] = []
    for path, kind, failed, *numbers in rows:
        parent = names.split(path)[0]
        while opened and not names.within(parent, opened[-1]):
            opened.pop()
            yield b"]"
        if path != top:  # the folders above a source's root have no entries
            for folder in names.steps(opened[-1], parent) if opened else [top, *names.steps(top, parent)]:
                opened.append(folder)
                yield b",\n[" + _json({"name": _name(folder, top)})
        info = {key: value for key, value in zip(_NUMBERS, numbers, strict=True) if value is not None}
        if "mode" in info:
            info["mode"] |= _TYPES.get(kind, 0)
        flags = {"hlnkc": "ino" in info, "notreg": kind not in ("file", "dir"), "read_error": failed}
        info |= {flag: True for flag, is_set in flags.items() if is_set}
        yield (b",\n[" if kind == "dir" else b",\n") + _json({"name": _name(path, top), **info})
        if kind == "dir":
            opened.append(path)
    yield b"]" * len(opened) + b"]\n"


def _name(path: str, top: str) -> str:
    return names.decode(path if path == top else names.split(path)[1]).decode(errors="surrogateescape")


def _json(info: dict[str, object]) -> bytes:
    """ncdu wants a name's own bytes, UTF-8 or not, and refuses a bare DEL."""
    text = json.dumps(info, ensure_ascii=False, separators=(",", ":"))
    return text.replace("\x7f", "\\u007f").encode(errors="surrogateescape")
