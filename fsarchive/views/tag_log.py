"""The compartments' logs of taggings, and the periods for which their values hold.

Tags belong to a host's paths, and change between scans and in any copy of an archive. So no source can hold them.
"""

from collections.abc import Sequence
from functools import lru_cache

from fsarchive import schema, sql
from fsarchive.repository.catalog import Catalog, Source, Tagging
from fsarchive.repository.file_store import FileStore
from fsarchive.times import EARLIEST, LATEST

_SOURCES = {"host": "VARCHAR", "root": "VARCHAR", "pruned": "BIGINT[][]"}


@lru_cache(2)  # the browser asks for those of format 2 at each request
def as_rows(taggings: tuple[Tagging, ...]) -> str:
    return sql.rows(schema.TAGS, map(Tagging._asdict, taggings))


def rows(store: FileStore, catalog: Catalog, *, portable: bool = False) -> str:
    stored = store.read(map(store.verify, catalog.tags), schema.TAGS, portable=portable)
    return f"(from {stored} union all from {as_rows(catalog.new_tags)})" if catalog.new_tags else stored


def read(store: FileStore, catalog: Catalog) -> list[Tagging]:
    """A compartment's taggings, the oldest first."""
    return fetched(store, rows(store, catalog)) if catalog.has_tags else []


def fetched(store: FileStore, taggings: str) -> list[Tagging]:
    columns = "host, path, key, value, epoch_us(made_at), epoch_us(since), by_scan"
    with store.database.cursor() as cursor:
        found = cursor.execute(f"select {columns} from {taggings} order by made_at, value nulls first, since")
        return list(map(Tagging._make, found.fetchall()))


def history(taggings: str, sources: str, at: int | None = None) -> str:
    """The rows of the view `tag_history`. `sources` has each source's `host`, `root` and `pruned`."""
    periods = sql.render("views/tag_history", taggings=taggings, sources=sources, earliest=EARLIEST)
    time = sql.timestamp(LATEST if at is None else at)
    return (
        f"(select * replace (if(valid_to <= {time}, valid_to, null) as valid_to) "
        f"from ({periods}) where coalesce(valid_from <= {time}, true))"
    )


def pruned(sources: Sequence[Source]) -> str:
    """The `sources` for `history`."""
    if not any(source.pruned for source in sources):
        return sql.rows(_SOURCES)
    return sql.rows(_SOURCES, ({name: getattr(source, name) for name in _SOURCES} for source in sources))
