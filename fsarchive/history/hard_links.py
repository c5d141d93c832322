"""The names of hard-linked files, for counting. Only a changed link makes us search the whole source.

A name is *outdated* if it was recorded with the link count 1, and a later scan saw a link to it.
"""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from fsarchive import sql
from fsarchive.history import changed
from fsarchive.history.changed import Folders
from fsarchive.repository.catalog import Source
from fsarchive.storage import duck
from fsarchive.tables.spans import EVERYTHING
from fsarchive.views.index import links
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State


class Links(NamedTuple):
    rows: str
    outdated_in: tuple[str, ...]  # the names of the parts that may have outdated names
    folders: list[
        Folders
    ]  # those with a name that has not changed, but may have begun or ceased to be outdated


@contextmanager
def found(db: duck.Connection, state: State, before: State | None = None) -> Iterator[Links]:
    """Those of the state's one source. `before` has that source as it was when it was last counted."""
    [source], recorded = state.sources, links.recorded(state, EVERYTHING)
    if not source.has_links:
        yield Links(recorded, (), [])
        return
    with duck.named(db, f"from {recorded} limit 0") as outdated:
        folders = []
        if before:
            folders = _add_since(db, outdated, state, before)
        else:
            _add(db, outdated, state, recorded)
        parts = _parts_with(source, changed.ranges(db, f"(select parent as path from {outdated})"))
        yield Links(f"(from {recorded} union all select distinct * from {outdated})", parts, folders)


def _add_since(db: duck.Connection, outdated: str, state: State, before: State) -> list[Folders]:
    """A folder counts each file once, whatever names it has elsewhere.

    So a change to one name affects no other name's folder, unless it decides whether that name is outdated.
    """
    recorded, known = links.recorded(state, EVERYTHING), before.sources[0].parts_with_outdated_names
    new, replaced = _parts(state) - _parts(before), _parts(before) - _parts(state)
    came = links.recorded(_only(state, new), EVERYTHING)
    went = links.recorded(_only(before, replaced), EVERYTHING)
    edits = f"((from {came} except from {went}) union all (from {went} except from {came}))"
    searched = state if known is None else _only(state, new | known)
    alone = links.alone(searched, EVERYTHING)
    with duck.named(db, f"select distinct inode from {edits}") as edited:
        if known is None:
            _add(db, outdated, state, recorded)
            unsure = f"select parent from {outdated}"
        else:
            with (
                duck.named(db, f"select inode from {recorded}") as inodes,
                _shared(db, alone, inodes) as shared,
            ):
                _add(db, outdated, searched, among(db, recorded, shared))
            _add(db, outdated, state, among(db, recorded, edited))
            unsure = f"select parent from {among(db, outdated, edited)}"
        return changed.ranges(db, f"({unsure} union select parent from {among(db, alone, edited)}) _(path)")


def among(db: duck.Connection, rows: str, inodes: str) -> str:
    """The rows that have one of a table's inodes. Mostly it has none, and then they are not read."""
    [(low, high)] = db.execute(f"select min(inode), max(inode) from {inodes}").fetchall()
    if low is None:
        return f"(from {rows} where false)"
    # As a plain semi join, DuckDB may hash the rows instead of the inodes: it guesses their number from the first file.
    is_listed = f"(inode in (select inode from {inodes})) is true"
    return f"(from {rows} where inode between {low:d} and {high:d} and {is_listed})"


def _add(db: duck.Connection, outdated: str, searched: State, recorded: str) -> None:
    with duck.named(db, f"from {links.lacking(recorded)}") as lacking:
        if not db.execute(f"from {lacking} limit 1").fetchall():
            return  # even naming the parts would check each one's footer
        alone = links.alone(searched, EVERYTHING)
        with (
            _shared(db, alone, lacking) as shared,
            duck.named(db, f"select {sql.listed(links.OWN)} from {among(db, alone, shared)}") as candidates,
        ):
            db.execute(f"insert into {outdated} {links.outdated(candidates, lacking)}")


def _shared(db: duck.Connection, rows: str, inodes: str) -> AbstractContextManager[str]:
    """Those of a table's inodes that the rows have. Reading only this column first is several times quicker."""
    return duck.named(db, f"select distinct inode from {among(db, rows, inodes)}")


def _parts(state: State) -> set[str]:
    return {part.name for part in state.sources[0].entries.current}


def _only(state: State, parts: Collection[str]) -> State:
    return with_parts(state, lambda part: part.name in parts)


def _parts_with(source: Source, folders: list[Folders]) -> tuple[str, ...]:
    return tuple(
        part.name
        for part in source.entries.current
        if any(first <= part.last[0] and last >= part.first[0] for first, last in folders)
    )
