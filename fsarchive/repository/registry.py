"""The archive's tables. To add one, or a column, add it here or in `schema`: older files read as null there.

Every table of a source is versioned, and keyed by `(parent, name)`. That is all that upkeep needs to know:

| step                    | a recorded table                    | a derived table                 |
|-------------------------|-------------------------------------|---------------------------------|
| merge                   | takes the other's later versions    | the same, or is computed again  |
| export, relabel, secure | is copied                           | the same                        |
| split, forget           | loses the rows of the folder        | the same, and is corrected      |
| prune, compact          | has its history thinned, or joined  | the same                        |
| check                   | is verified; a copy can replace it  | is also computed again          |

A log is a recorded table that has only a history. `prune` keeps all of it.
"""

from dataclasses import dataclass

from fsarchive import schema, sql
from fsarchive.schema import Columns


@dataclass(frozen=True)
class Layout:
    columns: Columns
    key: tuple[str, ...]  # text columns, whose first and last values each file's record keeps
    then_by: tuple[str, ...] = ()
    keeps_first_row: bool = (
        False  # in each file's record, so that listing many sources opens none of their files
    )
    joined_below: int = 16_384  # rows; a file this small is written again with the rows that are appended
    part_share: float = 1  # of the usual number of rows in a part

    @property
    def has_groups(self) -> bool:
        return "parent" in self.columns

    @property
    def order(self) -> str:
        return sql.listed(self.key + self.then_by)


@dataclass(frozen=True)
class SourceTable:
    name: str
    current: Layout
    history: Layout
    folders: tuple[str, str]  # for each of the two, in the source's folder
    is_derived: bool = False
    is_log: bool = False


_KEY = tuple(schema.KEY)

ENTRIES = Layout(schema.ENTRIES, _KEY, keeps_first_row=True)
ENTRY_HISTORY = Layout(schema.ENTRY_HISTORY, _KEY, ("valid_from",))
# Any change rewrites the part of each folder above it, so these are small.
TOTALS = Layout(schema.TOTALS, _KEY, keeps_first_row=True, part_share=0.5)
TOTAL_HISTORY = Layout(schema.TOTAL_HISTORY, _KEY, ("valid_from",))
MOVES = Layout(schema.MOVES, _KEY, ("valid_from",))
NAMES = Layout(schema.NAMES, ("key",))
TRIGRAMS = Layout(schema.TRIGRAMS, ("trigram",))
SUMMARY = Layout(schema.SUMMARY, ("detail", "anchor"))
SCANS = Layout(schema.SCANS, ("host", "root"), ("started_at",), joined_below=64)
ERRORS = Layout(schema.ERRORS, ("source",), ("scanned_at", "path"), joined_below=64)
TAGS = Layout(schema.TAGS, ("host",), ("path", "made_at"), joined_below=1024)
PIECES = Layout(schema.PIECES, ("digest",), ("start",))
RECIPES = Layout(schema.RECIPES, ("digest",), ("start",))
DECLARED = Layout(schema.DECLARED, ("content",), ("position",), part_share=0.5)

SOURCE_TABLES = {
    table.name: table
    for table in (
        SourceTable("entries", ENTRIES, ENTRY_HISTORY, ("current", "history")),
        SourceTable("totals", TOTALS, TOTAL_HISTORY, ("totals", "totals"), is_derived=True),
        SourceTable("moves", Layout(schema.MOVES, _KEY), MOVES, ("moves", "moves"), is_log=True),
    )
}


def column_count() -> int:
    """Columns are only ever added. So a release that knows fewer than an archive has must not write to it."""
    layouts = (*(table.history for table in SOURCE_TABLES.values()), SCANS, ERRORS, TAGS, PIECES, RECIPES)
    return sum(len(layout.columns) for layout in layouts) + len(schema.PACKS)
