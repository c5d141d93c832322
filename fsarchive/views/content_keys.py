"""What stands for a file's content: its digest or, if it was never hashed, its identity and version."""

from collections.abc import Mapping, Set

from fsarchive import schema, sql
from fsarchive.tables.spans import EVERYTHING, Span
from fsarchive.views.state import State

# The columns that an identity is made of, unless they are secured: it could be searched for their values.
# So with `inode` or `ctime` secured, a renamed folder gets new keys. With both times secured, each scan gives new ones.
_PARTS = ("volume", "device", "inode", "size", "mtime", "mtime_ns", "ctime", "ctime_ns", "etag")


def keyed_files(state: State, span: Span = EVERYTHING, *, ever: bool = False, where: str = "true") -> str:
    """The regular files, or with `ever` all their versions, with the columns of `versions` and two more.

    `identity` stands for this version of this file, and `content` is its digest or else that.
    Both are null if the reader may not read the file. `where` picks files before they are keyed.
    """
    rows = state.stored(span, ever=ever, with_rights=True)
    ignoring = sql.texts([source.id for source in state.sources if source.settings.ignore_inodes])
    return keyed(rows if state.user else with_all_rights(rows), ignoring, _open_parts(state), where)


def keyed(stored: str, ignoring: str, masks: Mapping[str, str], where: str) -> str:
    """`ignoring` is SQL for a list of the sources that ignore inodes, and `masks` stand in for secured columns."""
    rows = f"({sql.render('views/entries', stored=stored, also=', may_read, first_seen')})"
    parts = {column: masks.get(column, column) for column in _PARTS}
    return f"({sql.render('views/keyed_files', rows=rows, ignoring=ignoring, wanted=where, **parts)})"


def with_all_rights(stored: str) -> str:
    return f"(select *, true as may_read, valid_from as first_seen from {stored})"


def nulls_for(secured: Set[str]) -> dict[str, str]:
    return {column: f"null::{schema.ENTRIES[column]}" for column in _PARTS if column in secured}


def may_be_among(rows: str) -> str:
    """A `where` that passes every file with a key among the rows' `content`, and few others. It hashes nothing."""
    stamps = f"select try_cast(split_part(content, ':', 2) as bigint) from {rows} where content ^@ 'file:'"
    return f"(digest in (select content from {rows}) or stamp in ({stamps}))"


def _open_parts(state: State) -> dict[str, str]:
    """In a union, each archive has its own groups. Their names begin with its number, as those of its catalogs do."""
    masks = {}
    for column, null in nulls_for(state.columns.secured).items():
        archives = {
            name.rpartition("/")[0] for name, group in state.columns.groups.items() if column in group.columns
        }
        others = [s.id for c in state.catalogs if c.id.rpartition("/")[0] not in archives for s in c.sources]
        masks[column] = (
            f"if(list_contains({sql.texts(others)}, source), {column}, {null})" if others else null
        )
    return masks
