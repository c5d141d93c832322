"""Which folders a change makes us count again.

They are kept as ranges of paths, so that their description stays small however many they are. A range may take in
folders that have not changed. That costs little, since neighbouring folders have their entries in the same part.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from fsarchive import sql
from fsarchive.storage import duck
from fsarchive.storage.files import File, Files
from fsarchive.tables.spans import Range

_IN_A_PART = 16  # ranges; with more, one range over them all is quicker to read
_FAR_APART = 1024  # ranges, for folders that may lie in any parts


class Folders(NamedTuple):
    """All whose paths sort from the first to the last."""

    first: str
    last: str


def by_edits(db: duck.Connection, edits: str) -> list[Folders]:
    """The folders that the edits of about one part lie in, or are."""
    paths = f"(select parent as path from {edits} union select path_of(parent, name) from {edits} where kind = 'dir')"
    # The entries of a later folder may lie in any later part.
    return ranges(db, paths, f"path <= (select max(parent) from {edits})")


def ranges(db: duck.Connection, paths: str, is_near: str = "false") -> list[Folders]:
    """Ranges that take in each `path` of some rows. Those that are near have their entries in one part."""
    query = sql.render("history/ranges", paths=paths, is_near=is_near, near=_IN_A_PART, far=_FAR_APART)
    return list(map(Folders._make, db.execute(query).fetchall()))


def subtree(path: str) -> list[Folders]:
    stem = path.rstrip("/")
    return [Folders(path, path), Folders(f"{stem}/", f"{stem}0")]


def together(changes: Iterable[list[Folders] | None]) -> list[Folders] | None:
    """None stands for all folders."""
    found: list[Folders] = []
    for folders in changes:
        if folders is None:
            return None
        found += folders
    return found


@dataclass(frozen=True)
class Wanted:
    """The folders to count."""

    folders: list[Folders]  # disjoint, and in order
    table: str  # the same, for SQL

    def overlaps(self, part: File) -> bool:
        return bool(self._between(part.first[0], part.last[0]))

    def entries_in(self, keys: Range) -> Range:
        found = self._between(keys.low[0], keys.high[0])
        terms = (f"parent between {sql.literal(first)} and {sql.literal(last)}" for first, last in found)
        return keys._replace(condition=f"{keys.condition} and ({' or '.join(terms) or 'false'})")

    def marked(self, rows: str, path: str) -> str:
        """The query of some rows, each with whether its path `is_wanted`."""
        return (
            f"select * exclude (first, last), coalesce({path} <= last, false) as is_wanted "
            f"from {rows} asof left join {self.table} on {path} >= first"
        )

    def among(self, rows: str) -> str:
        """The rows whose `path` is wanted."""
        return f"(select * exclude (is_wanted) from ({self.marked(rows, 'path')}) where is_wanted)"

    def _between(self, low: str, high: str) -> list[Folders]:
        start = bisect_left(self.folders, low, key=lambda each: each.last)
        return self.folders[start : bisect_right(self.folders, high, key=lambda each: each.first)]


@contextmanager
def wanted(db: duck.Connection, changed: Iterable[Folders], parts: Files) -> Iterator[Wanted]:
    """These folders and all above them."""
    few = list(_few_in_each_part(_disjoint(changed), parts))
    above = {path for each in few for path in _above(each)}
    folders = _disjoint([*few, *(Folders(path, path) for path in above)])
    rows = sql.rows(dict.fromkeys(Folders._fields, "VARCHAR"), map(Folders._asdict, folders))
    with duck.named(db, f"from {rows}") as table:
        yield Wanted(folders, table)


def _few_in_each_part(ranges: list[Folders], parts: Files) -> Iterator[Folders]:
    starts = [part.first[0] for part in parts]
    for _, group in groupby(ranges, lambda each: bisect_right(starts, each.first)):
        found = list(group)
        yield from found if len(found) <= _IN_A_PART else [Folders(found[0].first, found[-1].last)]


def _above(folders: Folders) -> Iterator[str]:
    """What lies above a folder of the range, and before its first. As `/a-b` sorts before `/a/x`, that may be `/a`."""
    first, last = folders
    yield "/"
    yield from (first[:end] for end, after in enumerate(first) if after <= "/" and f"{first[:end]}/" <= last)


def _disjoint(ranges: Iterable[Folders]) -> list[Folders]:
    found: list[Folders] = []
    for each in sorted(ranges):
        if found and each.first <= found[-1].last:
            found[-1] = Folders(found[-1].first, max(found[-1].last, each.last))
        else:
            found.append(each)
    return found
