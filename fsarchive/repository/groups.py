"""Column groups: columns kept in files of their own, with their own Unix group and mode."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from fsarchive import sql
from fsarchive.errors import AccessError, DamagedError
from fsarchive.schema import ANY, NEWEST, Columns
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import marked
from fsarchive.storage.files import File

# Stored columns that would reveal another column, and so are secured along with it.
COMPANIONS = {
    "size": ("total_size",),
    "allocated": ("total_allocated",),
    "mtime": ("mtime_ns",),
    "ctime": ("ctime_ns", "btime"),
    "sha256": ("sparse_digest", "sample_digest"),
}
# Columns of the views that are secured under the name of another.
DERIVED = {"permissions": "mode", "executable": "mode", "btime": "ctime"}


@dataclass(frozen=True)
class Group:
    columns: tuple[str, ...]
    unix_group: str | None = None
    gid: int = 0
    mode: int = 0o600
    dropped: bool = False


Groups = Mapping[str, Group]


def dropped_columns(groups: Groups) -> set[str]:
    """If the files' times are secured, the folders' newest times are dropped too."""
    dropped = {column for group in groups.values() if group.dropped for column in group.columns}
    if any("ctime" in group.columns and "btime" not in group.columns for group in groups.values()):
        dropped.add("btime")  # the group is older than this column, which would be open to all
    return (
        dropped
        | {f"newest_{column}" for group in groups.values() for column in group.columns} & NEWEST.keys()
    )


def blanked(rows: str, columns: Columns, groups: Groups) -> str:
    """The rows with null in every dropped column."""
    nulls = [f"null::{columns[name]} as {name}" for name in sorted(dropped_columns(groups) & columns.keys())]
    return f"(select * replace ({', '.join(nulls)}) from {rows})" if nulls else rows


def read(
    locate: Callable[[File], str],
    files: Iterable[File],
    columns: Columns,
    withheld: Mapping[str, str],
    *,
    numbered: bool = False,
) -> str:
    """Files of one table, joined with their secured columns. `withheld` gives SQL to stand in for a column.

    With `numbered`, the column `file` tells a row's file, from 1.
    """
    listed: Sequence[File] = list(files)
    is_uneven = any(file.width != len(columns) or ANY in columns.values() for file in listed)
    main = duck.read_parquet(
        None,
        list(map(locate, listed)),
        columns,
        by_name=is_uneven,
        also=", file_index, file_row_number",
    )
    replaced, joins = list[str](), []
    for number, secured in enumerate(listed[0].secured if listed else ()):
        if withheld.keys() >= set(secured.columns):
            replaced += (f"{withheld[name]} as {name}" for name in secured.columns)
            continue
        side = duck.read_parquet(None, [locate(file.secured[number]) for file in listed], {})
        # Joined by position. The names are compared too, so that a filter on them skips row groups on both sides.
        same = " and ".join(
            f"m.{key} = g{number}.{key}" for key in ("parent", "name", "file_index", "file_row_number")
        )
        replaced += (f"g{number}.{name} as {name}" for name in map(sql.identifier, secured.columns))
        joins.append(f"join {side} g{number} on {same}")
    if not (replaced or is_uneven or numbered):
        return main
    values = "m.* exclude (file_index, file_row_number)" if is_uneven else "m.*"
    if replaced:
        values += f" replace ({', '.join(replaced)})"
    if numbered:
        values += ", m.file_index::integer + 1 as file"
    return f"(select {values} from {main} m {' '.join(joins)})"


def read_damaged(
    locate: Callable[[File], str],
    files: Sequence[File],
    columns: Columns,
    withheld: Mapping[str, str],
    faults: Mapping[str, str],
    *,
    numbered: bool,
) -> str:
    """Like `read`, with a row in place of each damaged file. It fails a query, unless a filter on `file` drops it."""
    selects, intact = [], {}
    for number, file in enumerate(files, 1):
        if fault := next((faults[each.path] for each in (file, *file.secured) if each.path in faults), None):
            message = marked(DamagedError, fault) + " run `fsarchive check`"
            selects.append(failing_row(columns, message, f", {number} as file"))
        else:
            intact[number] = file
    if intact:
        rows = read(locate, intact.values(), columns, withheld, numbered=True)
        selects.append(f"select {sql.listed(columns)}, {[*intact]}[file] as file from {rows}")
    return f"(select {'*' if numbered else '* exclude (file)'} from {sql.union(selects, columns)})"


def failing_row(columns: Columns, message: str, also: str = "") -> str:
    """A select that fails the queries that read it, and no others."""
    error = f"error({sql.literal(message)})"
    values = ", ".join(f"{error}::{kind} as {name}" for name, kind in columns.items())
    return f"select {values}{also} where {error}::boolean"


def opened(files: Iterable[File], withheld: Mapping[str, str]) -> list[File]:
    """The files, and those beside them that `read` joins."""
    return [
        each
        for file in files
        for each in (file, *(side for side in file.secured if not withheld.keys() >= set(side.columns)))
    ]


def refusals(closed: Groups, types: Columns, why: str = "", *, for_guest: bool = False) -> dict[str, str]:
    """SQL to stand in for each column of the groups."""
    return {
        column: f"{_refusal(name, group, why, for_guest)}::{types[column]}"
        for name, group in closed.items()
        for column in group.columns
        if not group.dropped
    }


def _refusal(name: str, group: Group, why: str, for_guest: bool) -> str:
    """SQL that fails only the queries that use its value."""
    right = f"the Unix group {group.unix_group}"
    if for_guest:
        right += f", and in a view needs the auth columns:{name}"
    message = marked(AccessError, f"the column group '{name}' is open only to {right}{why}")
    return f"error({sql.literal(message + ' with that right, `fsarchive views` prints views that read it')})"
