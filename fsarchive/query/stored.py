"""Opening a file's stored bytes. The browser gives only these, as `serve` may run as root for others."""

import io

from fsarchive.contents.reader import ContentReader, Piece
from fsarchive.contents.unreadable import UnreadableMemberError, unreadable_member
from fsarchive.errors import NotReadableError, NotStoredError, UsageError
from fsarchive.query.places import Place, concerned
from fsarchive.tables import spans
from fsarchive.views import members
from fsarchive.views.state import State

SUSPECT = "these are bytes that verify found corrupt; `fsarchive history` shows when they were last good"
# SQL for what the names of a file that has several have in common; null for other entries.
LINKED_FILE = (
    "case when kind <> 'dir' and nlink > 1 and inode is not null then concat_ws(' ', inode, kind, "
    "[device::varchar, size::varchar, epoch_us(mtime)::varchar, digest]::varchar) end"
)
_WHY_UNREAD = {
    "unreadable": "it could not be read when it was scanned",
    "changing": "it was changing when it was scanned",
    "offline": "it was offline when it was scanned; `fsarchive ingest --recall` reads such files, "
    "and objects in an archive tier once they are restored",
}


def open_file(state: State, place: Place) -> io.BufferedReader:
    """A member also comes from its container, if that is stored. Nothing is unpacked until the file is read."""
    try:
        return open_own(state, place)
    except NotStoredError as error:
        if not place.container or isinstance(error, UnreadableMemberError):
            raise
    from fsarchive.reading.files import open_one

    return open_one(concerned(state, place), place.path, place.container, only_stored=True)


def open_own(state: State, place: Place) -> io.BufferedReader:
    """The bytes that are stored under the file's or the member's own hash."""
    state, span = state.on(place.host).withheld_as_null("sha256", "sparse_digest"), spans.only(place.path)
    entries = f"(select *, null as problem from {state.entries(span)})"
    if is_member := place.container is not None:
        entries = members.entries(state, span, replaced=True, container=place.container)
    rows = state.fetch(
        f"select kind, link_target, digest, content_flag, problem from {entries} where kind <> 'dir'"
    )
    kind, target, digest, flag, problem = rows[0] if rows else ("folder", None, None, None, None)
    if kind != "file":
        raise UsageError(f"{place} is a {kind}{f' to {target}' if target else ''}, not a file")
    if state.user and not digest and not is_member and not state.user.may_read(state, span):
        past = "" if state.at is None else ". A version that is no longer current goes only to its owner"
        raise NotReadableError(f"{state.user.name} may not read {place}{past}")
    reader = ContentReader.of(state)
    for (pieces,) in state.fetch(f"select pieces from {reader.recipes(digest)}") if digest else ():
        return reader.file(list(map(Piece._make, pieces)), place.path)
    if is_member and not digest:
        raise unreadable_member(str(place), problem)
    raise NotStoredError(f"the bytes of {place} are not in the archive", why_unstored(flag))


def why_unstored(content_flag: str | None) -> str:
    return _WHY_UNREAD.get(content_flag or "", "`fsarchive ingest --content store` stores files from then on")
