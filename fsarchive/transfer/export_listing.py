"""Writing what an archive knows of a folder as ncdu, md5sum or sha256sum would have."""

import json
import re
import stat
from collections.abc import Iterator
from itertools import chain, islice
from json.encoder import encode_basestring
from typing import Any

from fsarchive import names, sql
from fsarchive.errors import NotStoredError, UsageError
from fsarchive.query.coverage import Coverage
from fsarchive.query.gaps import UNLISTED
from fsarchive.query.places import Place
from fsarchive.storage import duck
from fsarchive.tables.index.summary_columns import MAY_BE_LINK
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
        query = sql.render(
            "transfer/ncdu",
            entries=entries,
            gaps=gaps,
            top=sql.literal(top),
            file_types=" ".join(f"when '{kind}' then {bits}" for kind, bits in _TYPES.items()),
            may_be_link=MAY_BE_LINK,
        )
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
    about = {"progname": "fsarchive", "progver": __version__, "timestamp": made}
    pieces = chain(["[1,2,", json.dumps(about, separators=(",", ":"))], _nested(top, rows), ["]\n"])
    while text := "".join(islice(pieces, 2048)):
        # ncdu wants a name's own bytes, UTF-8 or not, and refuses a bare DEL.
        yield names.decode(text.replace("\x7f", "\\u007f"))


def _nested(top: str, rows: Iterator[tuple[Any, ...]]) -> Iterator[str]:
    """A folder is a list of its own object, then its entries."""
    opened: list[str] = []
    for parent, name, is_dir, rest in rows:
        if not opened or parent != opened[-1]:
            while opened and not names.within(parent, opened[-1]):
                opened.pop()
                yield "]"
            if names.join(parent, name) != top:  # the folders above a source's root have no entries
                for folder in names.steps(opened[-1], parent) if opened else [top, *names.steps(top, parent)]:
                    yield f',\n[{{"name":{encode_basestring(names.split(folder)[1] if opened else top)}}}'
                    opened.append(folder)
        if is_dir:
            yield f',\n[{{"name":{encode_basestring(name if opened else top)}{rest}}}'
            opened.append(names.join(parent, name))
        else:
            yield f',\n{{"name":{encode_basestring(name)}{rest}}}'
    yield "]" * len(opened)
