"""SQL that puts the stored rows of the table `members` beneath each file that has their content."""

from collections.abc import Mapping

from fsarchive import schema, sql
from fsarchive.containers.naming import COMPRESSED_NAME
from fsarchive.repository.declared_table import DeclaredTable
from fsarchive.views.column_access import ColumnAccess
from fsarchive.views.content_keys import may_be_among

NAME = "members"
# What a member has besides the columns of `keyed_files`.
COLUMNS = ("container", "container_content", "position", "route", "format", "problem", "error")
VALUE = f"STRUCT({', '.join(f'{name} {kind}' for name, kind in schema.MEMBERS.items())})"
# Those of the view `derived.members`, between `path` and `error`.
SHOWN = (
    *("container", "name", "ext", "kind", "size", "mtime", "mode", "permissions", "uid", "gid", "owner"),
    *("group_name", "link_target", "sha256", "format", "problem"),
)

_INHERITED = (
    *("host", "source", "visibility", "volume", "content_flag"),
    *("valid_from", "valid_to", "ended", "last_seen", "checked_at"),
)
_OF_CONTAINER = sql.listed((*_INHERITED, "path", "name", "content", "value"))
_VALUES = tuple(name for name in schema.MEMBERS if name not in ("member", "replaced"))
_UNKNOWN = {
    name: kind
    for name, kind in schema.ENTRY_HISTORY.items()
    if name not in (*_INHERITED, *_VALUES, *schema.KEY, "allocated")
}


def is_table(table: DeclaredTable) -> bool:
    """A user's function of that name does not count."""
    return table.name == NAME and table.is_fixed


def flat(rows: str) -> str:
    """Stored rows with a column for each field, as the functions here take them.

    DuckDB reads only the fields that a query needs if they are taken apart before any union.
    """
    return f"(select *, {', '.join(f'value.{name}::{kind} as {name}' for name, kind in schema.MEMBERS.items())} from {rows})"


def may_be_opened(stored: str) -> str:
    """A `where` for `keyed_files`. It passes the containers, and the files that could not be looked into."""
    return may_be_among(f"(from {stored} where position = 0 or position is null and error is not null)")


def opened(files: str, stored: str, *, every: bool = False) -> str:
    """Rows of `keyed_files`, each with its own stored row, as in `derived.joined`. `value` has `key` and `format`."""
    columns = "visibility, content, position, {'key': content, 'format': format} as value, error"
    own = f"(select {columns} from {stored} where coalesce(position, 0) = 0)"
    return f"({sql.render('views/valued_files', files=files, stored=own, join='left join' if every else 'join')})"


def of(
    files: str, stored: str, masks: Mapping[str, str], *, replaced: bool = False, where: str = "true"
) -> str:
    """The members of those `files` that are containers. `masks` stand in for columns that the reader may not see.

    `where` picks stored names.
    """
    rows = sql.render(
        "views/members",
        containers=f"(select {_OF_CONTAINER} from {opened(files, stored)} where content is not null)",
        compressed_name=sql.literal(COMPRESSED_NAME),
        members=_with_suffixes(f"(from {stored} where {where})", replaced),
        inherited=sql.listed(_INHERITED, "c"),
        values=", ".join(f"{masks.get(name, f'm.{name}')} as {name}" for name in _VALUES),
        unknown=", ".join(f"null::{kind} as {name}" for name, kind in _UNKNOWN.items()),
    )
    also = f", null::varchar as identity, coalesce(sha256, sparse_digest) as content, {sql.listed(COLUMNS)}"
    entries = sql.render("views/entries", stored=f"({rows})", also=f"{also}, member_path")
    # So a query that needs only the path does not split it, and join it again.
    return f"(select * exclude (member_path) replace (member_path as path) from ({entries}))"


def as_files(members: str) -> str:
    """The members that are regular files, with just the columns of `keyed_files`."""
    return f"(select * exclude ({sql.listed(COLUMNS)}) from {members} where kind = 'file')"


def shown(files: str, stored: str, masks: Mapping[str, str]) -> str:
    """The rows of the view. A container of which no member could be read has one row, with its error."""
    failed = f"(from {stored} where error is not null)"
    empty = f"(from {failed} anti join (from {failed} where position > 0) using (visibility, content))"
    return f"""(select * exclude (position) from (
      select host, path, {sql.listed(SHOWN)}, error, position from {of(files, stored, masks)}
      union all by name
      select host, path || '/' as path, path as container, value.format as format, error
      from {opened(files, stored)} c semi join {empty} e on c.visibility = e.visibility and c.value.key = e.content
      order by container, host, position))"""


def masks(columns: ColumnAccess) -> dict[str, str]:
    """A member's column is as secret as an entry's of the same name."""
    dropped = {name: f"null::{schema.MEMBERS[name]}" for name in columns.dropped & schema.MEMBERS.keys()}
    return columns.stand_ins | dropped


def _with_suffixes(stored: str, replaced: bool) -> str:
    last = f"select *, '' as suffix from {stored} where position > 0 and replaced is not true"
    if not replaced:
        return f"({last})"
    return f"({last} union all ({sql.render('views/replaced_members', stored=stored)}))"
