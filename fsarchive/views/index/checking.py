"""Whether an index agrees with the entries, by sums of hashes, which need no memory."""

from collections.abc import Iterator
from dataclasses import replace

from fsarchive import sql
from fsarchive.repository.catalog import PartsIndex
from fsarchive.storage import duck
from fsarchive.storage.files import File
from fsarchive.tables.index.summary_columns import DETAILS
from fsarchive.tables.spans import EVERYTHING
from fsarchive.views.index import search, summaries
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered_source


def index_faults(db: duck.Connection, state: State, index: PartsIndex) -> Iterator[File]:
    """The state has just the index's source."""
    covered = {part.name for part in index.parts}
    [source] = with_parts(state, lambda part: part.name in covered).sources
    source = source.with_tables(entries=replace(source.entries, indexes=(index,)))
    state = unfiltered_source(state.store, state.catalogs[0], source)
    entries = state.stored(EVERYTHING)

    def hashed(rows: str, *columns: str) -> object:
        return db.execute(f"select sum(hash({sql.listed(columns)})) from {rows}").fetchall()

    names = hashed(entries, "parent", "name")
    for order in ("names", "endings") if index.names else ():
        if hashed(search.every_name(state, order), "parent", "name") != names:
            yield getattr(index, order)
    if index.summary:
        sums = (
            "select uid, kind, sum(count)::bigint as count, sum(size)::hugeint as size from {} group by all"
        )
        wanted = hashed(
            f"({sums.format(f'(select *, 1 as count from {entries})')})", "uid", "kind", "count", "size"
        )
        parts = summaries.summarised(state, EVERYTHING)
        counted = (f"({sums.format(summaries.rows(state, parts, detail))})" for detail in DETAILS)
        if any(hashed(rows, "uid", "kind", "count", "size") != wanted for rows in counted):
            yield index.summary
