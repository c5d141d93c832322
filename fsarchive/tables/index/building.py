"""Which parts get an index, and when."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from fsarchive.repository.catalog import Catalog, Covered, PartsIndex, Source
from fsarchive.storage.files import Files
from fsarchive.tables import parquet
from fsarchive.tables.parquet import Tables
from fsarchive.tables.versioned import neighbours

LAG = 10  # full parts in a compartment that may go without; reading so few is as quick as an index
_MOST_PARTS = 32


def parts_to_index(
    catalog: Catalog, source: Source, most_parts: int = _MOST_PARTS, threads: int = 1, spare: int = 0
) -> tuple[Source, list[Files]]:
    """The source without the indexes that need replacing, and the parts that each new index will cover."""
    table = source.entries.with_only_name_indexes()
    others = (s.entries for s in catalog.sources if s.id != source.id)
    table = replace(table, indexes=tuple(index for index, _ in table.indexed))
    lagging = sum(part.rows for each in (table, *others) for part in each.unindexed)
    if not table.unindexed or lagging <= (LAG + spare) * parquet.PART_ROWS:
        return source.with_tables(entries=table), []
    most = min(_MOST_PARTS, most_parts)
    # Small indexes, and those whose parts were mostly replaced, are joined with the new ones.
    table = replace(table, indexes=tuple(index for index, parts in table.indexed if 2 * len(parts) >= most))
    return source.with_tables(entries=table), list(_batches(table.unindexed, most, threads))


def build(tables: Tables, folder: str, parts: Files) -> PartsIndex:
    """`folder` is the source's."""
    from fsarchive.tables.index import name_files, summary_file

    folder = f"{folder}/index"
    covered = tuple(Covered(part.name, part.first, part.last) for part in parts)
    names = name_files.write(tables, folder, parts)
    return PartsIndex(covered, summary_file.write(tables, folder, parts), *names)


def with_indexes(source: Source, built: list[PartsIndex]) -> Source:
    return source.with_tables(entries=replace(source.entries, indexes=(*source.entries.indexes, *built)))


def indexed(tables: Tables, catalog: Catalog) -> Catalog:
    """With the indexes that are due for all its sources, the largest first."""
    for source in sorted(catalog.sources, key=lambda s: -_rows_without_names(s)):
        if not is_lagging(catalog):
            break
        source, batches = parts_to_index(catalog, source)
        if all(map(tables.writer.store.is_intact, (part for parts in batches for part in parts))):
            built = [build(tables, catalog.folder(source), parts) for parts in batches]
            catalog = catalog.with_sources(with_indexes(source, built))
    return catalog


def is_lagging(catalog: Catalog) -> bool:
    return sum(map(_rows_without_names, catalog.sources)) > LAG * parquet.PART_ROWS


def _rows_without_names(source: Source) -> int:
    return sum(part.rows for part in source.entries.with_only_name_indexes().unindexed)


def _batches(parts: Files, most: int, threads: int) -> Iterator[Files]:
    """Split the parts into batches of about equal length. Parts that share a key stay together."""
    runs = neighbours(parts, 0)
    count = ceil(len(runs) / most)
    size = ceil(
        len(runs) / (count + (-count % threads if count > threads else 0))
    )  # so that no thread is left idle
    return (
        tuple(part for run in runs[start : start + size] for part in run)
        for start in range(0, len(runs), size)
    )
