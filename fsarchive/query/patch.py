"""A unified diff of two stored versions of a file."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from fsarchive import names, sql
from fsarchive.errors import NotFoundError, NotStoredError, UsageError, option
from fsarchive.query import diff
from fsarchive.query.hunks import hunks
from fsarchive.query.moments import retained_scans
from fsarchive.query.places import Place
from fsarchive.tables import spans
from fsarchive.times import LATEST, as_shown, format_time
from fsarchive.units import format_size, lines
from fsarchive.views import moves
from fsarchive.views.run_log import went_over
from fsarchive.views.state import State

LARGEST, MOST_LINES = 16 << 20, 500_000  # of each version
_UTF_16 = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_NEEDS_QUOTES = re.compile(rb'[\x00-\x20"\\\x7f]')


class Patch(str):
    """A unified diff, empty if the contents are equal. `bytes(patch)` is exact in any encoding; see also `.note`."""

    note: str
    _data: bytes

    @staticmethod
    def of(data: bytes, *notes: str) -> "Patch":
        made = Patch(data.decode(errors="replace"))
        made._data, made.note = data, lines(notes)
        return made

    def __bytes__(self) -> bytes:
        return self._data

    def printable(self) -> str:
        """With control characters and invalid bytes spelt out, except tabs and line feeds."""
        parts = re.split("([\t\n])", names.encode(self._data))
        return "".join(part if part in "\t\n" else names.printable(part) for part in parts)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.printable() + self.note)


class _Version(NamedTuple):
    path: str
    start: int
    end: int
    ended: str | None
    size: int | None
    digest: str | None
    flag: str | None

    def has_contents_of(self, other: "_Version | None") -> bool:
        if other is None:
            return False
        return self == other or self.size == other.size == 0 or self.digest == (other.digest or "")


def patch(state: State, place: Place, since: int | None = None) -> Patch:
    """How a file's contents changed from `since` to the state's time; by default, their last change by then.

    A path is compared with itself. Where it had no file at one of the times, its moves are followed.
    """
    if since is not None:
        diff.refuse_reversed(state, since)
    state = _on_host(state, place)
    last = next(iter(_versions(state, place.path)), None)
    if last is None:
        raise UsageError(f"{option('patch', True)} compares the versions of one file, and {place} is no file")
    new = _followed(state, last)
    if new is None and last.ended == "excluded":
        when = format_time(last.end)
        raise NotFoundError(
            f"scans have excluded {place} since {when}; give an earlier time as {option('to')}"
        )
    if since is None:
        old, remark = _last_other(state, new, last)
    else:
        old, remark = _at(state, new if new and last.end <= since else last, since)
    if old is None and new is None:
        return Patch.of(b"", f"{names.printable(str(place))} was there at neither time.")
    if new and new.has_contents_of(old):
        seen = format_time(_last_scan(state, new))
        return Patch.of(b"", remark, f"The contents are the same, as of the scan of {seen}.")
    return _compared(state, old, new, remark)


def of_versions(state: State, place: Place, version: str, earlier: str | None = None) -> Patch:
    """From one version of a file to another. Each is named by the microsecond at which it began.

    By default the earlier is the one before it at the path; for the first, the one that was moved there.
    """
    state = _on_host(state.as_of(None), place)
    every = _versions(state, place.path)
    new = _named(every, version, place)
    if earlier:
        old: _Version | None = _named(every, earlier, place)
    else:
        old = next((each for each in every if each.start < new.start), None) or _before_move(state, new)
    remark = ""
    if old and old.path != new.path:
        remark = f"The file was moved here from {names.printable(old.path)}."
    if new.has_contents_of(old):
        return Patch.of(b"", remark, "The contents are the same.")
    return _compared(state, old, new, remark)


def has_moved_here(state: State, place: Place) -> bool:
    """Whether the first file at a path came from another."""
    state = state.as_of(None).on(place.host).withheld_as_null()
    every = _versions(state, place.path)
    return bool(every and _before_move(state, every[-1]))


def _on_host(state: State, place: Place) -> State:
    """Of the secured columns, a comparison needs only the hashes."""
    return state.on(place.host).withheld_as_null("sha256", "sparse_digest")


def _named(versions: list[_Version], name: str, place: Place) -> _Version:
    for version in versions:
        if str(version.start) == name:
            return version
    raise NotFoundError(f"{place} has no such version; it may have been pruned or forgotten")


def _before_move(state: State, first: _Version) -> _Version | None:
    """For the first version at a path."""
    if first.start <= _first_scan(state, first):  # spares the search for moves
        return None
    return next(islice(_lineage(state, first), 1, None), None)


def _versions(state: State, path: str) -> list[_Version]:
    """The newest first."""
    times = f"epoch_us(valid_from), coalesce(epoch_us(valid_to), {LATEST})"
    rows = state.fetch(
        f"select path, {times}, ended, size, digest, content_flag "
        f"from {state.versions(spans.only(path))} where kind = 'file' order by valid_from desc"
    )
    return list(map(_Version._make, rows))


def _is_current(state: State, version: _Version) -> bool:
    return version.end == LATEST or (state.at is not None and version.end > state.at)


def _followed(state: State, last: _Version) -> _Version | None:
    """The version that the path has at the state's time, or that its last file has where it moved to."""
    if _is_current(state, last):
        return last
    start = f"(select {sql.literal(state.hosts[0])} as host, 0 as id, {sql.literal(last.path)} as path, {sql.timestamp(last.start)} as time)"
    stops = moves.trails(start, moves.rows(state))
    for (path,) in state.fetch(f"select path from {stops} order by step desc limit 1"):
        return next((each for each in _versions(state, path) if _is_current(state, each)), None)
    return None


def _lineage(state: State, newest: _Version) -> Iterator[_Version]:
    """A version and those before it, back through the moves that brought the file to its path."""
    earlier = [each for each in _versions(state, newest.path) if each.start <= newest.start]
    while earlier:
        version, *earlier = earlier
        yield version
        if earlier and earlier[0].end == version.start:
            continue
        here = f"came_at = {sql.timestamp(version.start)} and is_within({sql.literal(version.path)}, path)"
        found = map(moves.Move._make, state.fetch(moves.in_order(f"(from {moves.rows(state)} where {here})")))
        for move in found:
            before = _versions(state, names.rebased(version.path, move.path, move.old_path))
            earlier = [each for each in before if each.start < min(move.left_at, move.came_at)] or earlier


def _first_scan(state: State, version: _Version) -> int:
    """Before this, nothing is known of the version's path."""
    scans = retained_scans(state, Place(state.hosts[0], version.path))
    [(first,)] = state.fetch(f"select epoch_us(min(scanned_at)) from {scans}")
    return version.start if first is None else int(first)


def _last_scan(state: State, version: _Version) -> int:
    """After this, nothing is known of the version's path."""
    scans = retained_scans(state, Place(state.hosts[0], version.path))
    [(last,)] = state.fetch(f"select epoch_us(max(scanned_at)) from {scans} where {went_over(version.path)}")
    return version.start if last is None else int(last)


def _continues(earlier: _Version, later: _Version) -> bool:
    """Otherwise the file was deleted between the two. A move's ends may be seen by different scans."""
    return earlier.end >= later.start or earlier.path != later.path or earlier.ended == "excluded"


def _last_other(state: State, new: _Version | None, last: _Version) -> tuple[_Version | None, str]:
    """What there was before the contents last changed, and a remark."""
    if new is None:
        return last, f"The scan of {format_time(last.end)} found the file deleted."
    if new.path != last.path:
        return last, f"The file has moved to {names.printable(new.path)}."
    first = new
    for version in _lineage(state, new):
        if not _continues(version, first):
            break
        if not new.has_contents_of(version):
            return version, f"This is the last change, which the scan of {format_time(first.start)} found."
        first = version
    if first.start <= _first_scan(state, first):
        return first, f"No change is recorded since the first scan, of {format_time(first.start)}."
    return None, f"The scan of {format_time(first.start)} found the file new."


def _at(state: State, newest: _Version, since: int) -> tuple[_Version | None, str]:
    """What there was at a time, and a remark."""
    for version in _versions(state, newest.path):
        if version.start <= since < version.end:
            return version, ""
    later = newest
    for version in _lineage(state, newest):
        if version.start <= since:
            was_there = since < version.end or (version != later and _continues(version, later))
            return version if was_there else None, ""
        later = version
    if later.start <= _first_scan(state, later):
        return (
            later,
            f"This starts at the first scan, of {format_time(later.start)}; nothing earlier is known.",
        )
    return None, ""


def _compared(state: State, old: _Version | None, new: _Version | None, remark: str) -> Patch:
    from fsarchive.query.stored import SUSPECT

    for version in (old, new):
        if version and (version.size or 0) > LARGEST:
            raise _too_large(version, format_size(LARGEST))
    notes, texts = [remark], []
    for version in (old, new):
        data = _read(state, version) if version else b""
        if version and version.flag == "suspect":
            notes.append(f"Warning about {_described(version)}: {SUSPECT}.")
        if version and (text := _from_utf_16(data)) is not None:
            notes.append(f"{_described(version)} is UTF-16, shown as UTF-8, so `patch` cannot apply this.")
            data = text
        texts.append(data)
    if any(b"\0" in text for text in texts):
        return Patch.of(b"Binary files %b and %b differ\n" % (_name(old), _name(new)), *notes)
    for version, text in zip((old, new), texts, strict=True):
        if version and text.count(b"\n") > MOST_LINES:
            raise _too_large(version, f"{MOST_LINES:,} lines")
    body = b"".join(hunks(*(io.BytesIO(text).readlines() for text in texts)))
    if not body:
        return Patch.of(b"", *notes, "No line differs.")
    return Patch.of(b"--- %b\n+++ %b\n%b" % (_header(old), _header(new), body), *notes)


def _read(state: State, version: _Version) -> bytes:
    from fsarchive.query.stored import open_own  # slow to import

    if version.size == 0:
        return b""
    # A user may read the present version of a file without the right to its past.
    then = state.as_of(None if version.end == LATEST else version.end - 1)
    try:
        with open_own(then, Place(state.hosts[0], version.path, "file")) as file:
            return file.read()
    except NotStoredError as error:
        raise NotStoredError(
            f"the bytes of {_described(version)} are not in the archive", error.reason
        ) from None


def _from_utf_16(data: bytes) -> bytes | None:
    try:
        return data.decode("utf-16").encode() if data.startswith(_UTF_16) else None
    except UnicodeDecodeError:
        return None


def _too_large(version: _Version, limit: str) -> UsageError:
    return UsageError(
        f"{_described(version)} is over the limit of {limit} for a patch; "
        "get both versions with `fsarchive cat FILE --at TIME`, and compare them with diff"
    )


def _described(version: _Version) -> str:
    return f"{names.printable(version.path)} as of {format_time(version.start)}"


def _name(version: _Version | None) -> bytes:
    """Quoted as GNU patch reads it."""
    name = names.decode(version.path) if version else b"/dev/null"
    if not _NEEDS_QUOTES.search(name):
        return name
    return b'"%b"' % _NEEDS_QUOTES.sub(lambda m: m[0] if m[0] == b" " else b"\\%03o" % m[0][0], name)


def _header(version: _Version | None) -> bytes:
    """With the time of the scan that first saw the version."""
    if version is None:
        return _name(None)
    time = as_shown(version.start).strftime("%Y-%m-%d %H:%M:%S.%f %z")
    return b"%b\t%b" % (_name(version), time.encode())
