"""What a browser tells about one entry: its attributes, its derived values, its growth, its copies and its first bytes."""

import base64
import codecs
import re
from contextlib import suppress
from datetime import datetime

from fsarchive import names, sql, units
from fsarchive.containers.naming import IS_NAMED_CONTAINER
from fsarchive.contents.unreadable import UnreadableMemberError
from fsarchive.copies import counts
from fsarchive.errors import NotFoundError, NotReadableError, NotStoredError
from fsarchive.output import column_units, display
from fsarchive.query import listing
from fsarchive.reports import standard
from fsarchive.reports.report import Scope
from fsarchive.tables import spans
from fsarchive.ui.browse import containers, versions
from fsarchive.ui.browse.lists import PAGE_ROWS, Row, entries, records
from fsarchive.ui.browse.view import View
from fsarchive.views import derived, file_values, member_rows, members
from fsarchive.views.file_values import STATUS, Status
from fsarchive.views.terms import DerivedColumn

_ATTRIBUTES = {
    "link_target": "Points to",
    "problem": "Problem",
    "mtime": "Modified",
    "atime": "Accessed",
    "ctime": "Changed",
    "owner": "Owner",
    "uid": "User id",
    "group_name": "Group",
    "permissions": "Permissions",
    "acl": "ACL",
    "xattrs": "Extended",
    "nlink": "Links",
    "inode": "Inode",
    "url": "URL",
    "expires_at": "Expires",
    "storage_class": "Storage class",
    "sha256": "SHA-256",
    "md5": "MD5",
    "content_flag": "Not read",
    "visibility": "Label",
    "indexed_at": "Recorded",
    "checked_at": "Last seen",
}
_VALUE_ROWS, _VALUE_COLUMNS, _VALUE_LETTERS = 10, 40, 300
_NO_VALUES = {Status.MISSING: "Not computed.", Status.CLOSED: "This file is not known to be open to you."}
_TEXT_BYTES, _IMAGE_BYTES = 32 << 10, 8 << 20
# Told by the bytes, not the name. SVG can hold scripts, so it is shown as text.
_IMAGES = {
    "png": rb"\x89PNG\r\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"(?s)RIFF.{4}WEBP",
}


def row(view: View) -> Row:
    """The entry as its folder lists it, if it does."""
    parts = [containers.row(view)] if view.member else entries(view, spans.only(view.place.path))
    return {"rows": records(view.state, f"from {sql.union(parts, {})}")}


def present(view: View) -> list[Row]:
    """In a bucket a folder may share a file's path. The file then comes first."""
    rows = listing.stat(view.state, view.located).query
    columns = f"*, {IS_NAMED_CONTAINER} as is_named_container"
    return records(view.state, f"select {columns} from ({rows}) order by kind = 'dir'")


def attributes(view: View) -> Row:
    """Those of the view's `version`. With none, those of what is at the path, or else of what last was."""
    found: list[Row] = []
    with suppress(NotFoundError):  # as for a member that its container lacks
        found = present(view)
    chosen = versions.chosen(view) if view.version else None
    kind = chosen["kind"] if chosen else None
    own = _of_kind(found, kind)
    gone = None if own else versions.how_it_went(view, kind)
    usual = versions.current(view, own[0]["kind"]) if own else gone and gone["version"]
    if other := chosen or gone:
        view = versions.at_time(view, other["at"])
        found = present(view)
        own = _of_kind(found, kind)
    if not own:
        raise view.missing()
    entry = own[0]
    totals = (
        "kind",
        "dirs",
        "files",
        "total_dirs",
        "total_files",
        "total_size",
        "total_allocated",
        "complete",
        "closed",
        "container",
        "path",
    )
    if view.member:
        entry["total_allocated"] = None
        may_hold = bool(view.member.format)
    else:
        may_hold = entry["kind"] == "file" and bool(view.container or entry["is_named_container"])
    texts = ((label, _shown(key, entry.get(key))) for key, label in _ATTRIBUTES.items())
    return {key: entry.get(key) for key in totals} | {
        "attributes": [(label, text) for label, text in texts if text not in ("", "{}")],
        "shares_path": len(found) > 1,
        "version": view.version or usual,
        "is_other_version": view.version not in ("", usual),
        "at": other and other["at"],
        "gone": gone,
        "has_tables": bool(_tables(view)),
        "may_hold_members": may_hold,
        "is_slow_to_read": containers.is_slow_to_read(view),
    }


def _of_kind(found: list[Row], kind: str | None) -> list[Row]:
    return [entry for entry in found if kind in (None, entry["kind"])]


def values(view: View) -> Row:
    """What each derived table says of a file."""
    return {"tables": [_values_in(view, name) for name in _tables(view)]}


def _tables(view: View) -> list[str]:
    """Members have a card of their own."""
    return [name for name in derived.tables(view.everywhere) if name != member_rows.NAME]


def _values_in(view: View, name: str) -> Row:
    """Its first rows, each as pairs of a column and a text."""
    table = derived.table(view.everywhere, name)
    columns = ["error", *table.columns][: _VALUE_COLUMNS + 1]
    status, *cells = (file_values.value(view.state, DerivedColumn(name, each)) for each in (STATUS, *columns))
    texts = ", ".join(f"left(({cell})::varchar, {_VALUE_LETTERS + 1})" for cell in cells)
    rows_of = file_values.of_members if view.member else file_values.rows
    rows = rows_of(view.state, name, spans.only(view.place.path), every=True)
    found = view.state.fetch(
        f"select {status}, count(*) over (), [{texts}] from {rows} order by position limit {_VALUE_ROWS}"
    )
    if not found:
        raise view.missing()
    status, count, _ = found[0]
    pairs = (
        [(_cut(c), _cut(text)) for c, text in zip(columns, row, strict=True) if text] for *_, row in found
    )
    shown = list(filter(None, pairs))
    notes = [
        "" if shown else _NO_VALUES.get(status, "None."),
        f"The first {len(found)} of {count:,} rows." if count > len(found) else "",
        f"The first {_VALUE_COLUMNS} columns." if shown and len(table.columns) > _VALUE_COLUMNS else "",
    ]
    return {"name": names.printable(name), "rows": shown, "note": " ".join(filter(None, notes))}


def _cut(text: str) -> str:
    return names.printable(text[:_VALUE_LETTERS] + "…" if len(text) > _VALUE_LETTERS else text)


def growth(view: View) -> Row:
    """A folder's size at each scan. Newest first."""
    sizes = standard.growth(Scope(view.everywhere.as_of(None), view.place)).query
    query = f"select *, count(*) over () as count from ({sizes}) order by scanned_at desc limit {PAGE_ROWS}"
    return {"rows": records(view.state, query)}


def copies(view: View) -> Row:
    """Other paths with this content, and how many files of its size could not be compared."""
    span = spans.only(view.place.path)
    own = members.entries(view.state, span, replaced=True) if view.member else view.state.entries(span)
    found = view.state.fetch(f"select size, digest from {own} where kind = 'file'")
    if found and found[0][0] is None:
        return {"rows": [], "note": "Not known: this file's size was not recorded."}
    if not found or found[0][1] is None:
        why = "this view has no hash of this file" if view.state.user else "this file was not hashed"
        return {"rows": [], "note": f"Not known: {why}."}
    query, unhashed = counts.others(view.everywhere, view.place, *found[0])
    note = f"Not hashed, so not compared: {units.counted(unhashed, 'file')} of this size."
    return {"rows": records(view.state, f"{query} limit {PAGE_ROWS}"), "note": note if unhashed else ""}


def preview(view: View) -> Row:
    from fsarchive.query import stored

    view = versions.pinned(view)
    try:
        file = stored.open_file(view.everywhere, view.located)
    except UnreadableMemberError as error:
        return {"stored": False, "note": f"It cannot be unpacked: {error.reason}."}
    except NotStoredError as error:
        return {"stored": False, "note": f"Not stored: {error.reason}."}
    except NotReadableError:
        return {"stored": False, "note": "You may not read this file."}
    with file:
        start = file.read(_TEXT_BYTES)
        size = file.seek(0, 2)
        image = next((kind for kind, magic in _IMAGES.items() if re.match(magic, start)), None)
        if image and size <= _IMAGE_BYTES:
            file.seek(0)
            return {
                "stored": True,
                "image": f"data:image/{image};base64,{base64.b64encode(file.read()).decode()}",
            }
    if image or (text := _as_text(start)) is None:
        return {"stored": True, "note": "Too large to show." if image else "Neither text nor an image."}
    note = f"The first {units.format_size(len(start))} of {units.format_size(size)}."
    return {"stored": True, "text": text, "note": note if size > len(start) else ""}


def _shown(column: str, value: object) -> str | datetime:
    """Times are left to the browser, which knows the user's time zone."""
    return (
        value if isinstance(value, datetime) else display.cell(column_units.of_ours([column])[column], value)
    )


def _as_text(data: bytes) -> str | None:
    """UTF-8 with at most a few moved bytes. A character that is cut off at the end is left out."""
    text = codecs.getincrementaldecoder("utf-8-sig")("replace").decode(data)
    return None if "\0" in text or text.count("\ufffd") > 1 + len(text) // 10 else text
