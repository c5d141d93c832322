"""SQL that puts the stored rows of the table `members` beneath each file that has their content."""

from collections.abc import Mapping

from fsarchive import schema, sql
from fsarchive.views.column_access import ColumnAccess

NAME = "members"
# What a member has besides the columns of `keyed_files`.
COLUMNS = ("container", "container_content", "position", "route", "format", "problem", "error")

_INHERITED = (
    *("host", "source", "visibility", "volume", "content_flag"),
    *("valid_from", "valid_to", "ended", "last_seen", "checked_at"),
)
_VALUES = tuple(name for name in schema.MEMBERS if name not in ("member", "replaced"))
_UNKNOWN = {
    name: kind
    for name, kind in schema.ENTRY_HISTORY.items()
    if name not in (*_INHERITED, *_VALUES, *schema.KEY, "allocated")
}


def opened(files: str, stored: str, *, every: bool = False) -> str:
    """Rows of `keyed_files`, each with its own stored row, as in `derived.joined`. `value` has `key` and `format`."""
    value = "{'key': content, 'format': value.format::varchar}"
    own = f"(select * replace ({value} as value) from {stored} where coalesce(position, 0) = 0)"
    return f"({sql.render('views/valued_files', files=files, stored=own, join='left join' if every else 'join')})"


def of(files: str, stored: str, masks: Mapping[str, str], *, replaced: bool = False) -> str:
    """The members of those `files` that are containers. `masks` stand in for columns that the reader may not see."""
    rows = sql.render(
        "views/members",
        containers=f"(from {opened(files, stored)} where content is not null)",
        members=_flat(stored, replaced),
        inherited=sql.listed(_INHERITED, "c"),
        values=", ".join(f"{masks.get(name, f'm.{name}')} as {name}" for name in _VALUES),
        unknown=", ".join(f"null::{kind} as {name}" for name, kind in _UNKNOWN.items()),
    )
    also = f", null::varchar as identity, coalesce(sha256, sparse_digest) as content, {sql.listed(COLUMNS)}"
    entries = sql.render("views/entries", stored=f"({rows})", also=f"{also}, member_path")
    # So a query that needs only the path does not split it, and join it again.
    return f"(select * exclude (member_path) replace (member_path as path) from ({entries}))"


def masks(columns: ColumnAccess) -> dict[str, str]:
    """A member's column is as secret as an entry's of the same name."""
    dropped = {name: f"null::{schema.MEMBERS[name]}" for name in columns.dropped & schema.MEMBERS.keys()}
    return columns.stand_ins | dropped


def _flat(stored: str, replaced: bool) -> str:
    fields = ", ".join(f"value.{name}::{kind} as {name}" for name, kind in schema.MEMBERS.items())
    rows = f"(select * exclude (value), {fields} from {stored} where position > 0)"
    last = f"select *, '' as suffix from {rows} where replaced is not true"
    if not replaced:
        return f"({last})"
    number = "row_number() over (partition by visibility, content, member order by position)"
    return f"({last} union all select *, '.~' || {number} || '~' from {rows} where replaced)"
