"""Writing the names of some parts in order, forwards and backwards, each with its folder."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fsarchive import sql
from fsarchive.repository import registry
from fsarchive.storage import duck
from fsarchive.storage.files import File, Files
from fsarchive.tables import parquet
from fsarchive.tables.index import prefixes, trigrams
from fsarchive.tables.parquet import Tables

Numbers = NDArray[np.int32]


def write(tables: Tables, folder: str, parts: Files) -> tuple[File, File, File, File]:
    """The names, their endings, the trigrams of each block of the names, and the prefixes of both."""
    names, parents = _read(tables, parts)
    distinct = pa.table(
        {"name": names.dictionary, "number": np.arange(len(names.dictionary), dtype=np.int32)}
    )
    present: list[NDArray[np.bool_]] = []
    seen = prefixes.Builder(len(distinct))

    def blocks(key: str, *, with_trigrams: bool) -> Iterator[pa.Table]:
        pa.default_memory_pool().release_unused()  # DuckDB's sort cannot use what Arrow has freed
        with tables.connection.cursor() as cursor, duck.named(cursor, distinct) as table:
            keys = (
                cursor.sql(sql.render("tables/index/keys", names=table, key=key))
                .to_arrow_table()
                .combine_chunks()
            )
        ranks, rows = _in_order(np.asarray(keys["number"]), np.asarray(names.indices))
        step = (
            2 * parquet.ROW_GROUP
        )  # a search for one name spends most of its time on the list of row groups
        for block, start in enumerate(range(0, len(rows), step)):
            its = slice(start, start + step)
            its_keys = keys["key"].chunk(0)[ranks[its][0] : ranks[its][-1] + 1]
            seen.add("names" if with_trigrams else "endings", its_keys)
            if with_trigrams:
                present.append(_trigrams(its_keys))
            its_parents = parents.dictionary.take(parents.indices.take(rows[its]))
            numbers = pa.repeat(block, len(its_parents))
            yield keys.take(ranks[its]).append_column("parent", its_parents).append_column("block", numbers)

    forwards = tables.write_whole(folder, registry.NAMES, blocks("stem", with_trigrams=True))
    backwards = tables.write_whole(folder, registry.NAMES, blocks("reversed(stem)", with_trigrams=False))
    bloom = tables.writer.write(folder, "bloom", b"".join(seen.pages(forwards)))
    return forwards, backwards, tables.write_whole(folder, registry.TRIGRAMS, _by_trigram(present)), bloom


def _read(tables: Tables, parts: Files) -> tuple[pa.DictionaryArray, pa.DictionaryArray]:
    """Each row's name and parent. Sorting their numbers is several times quicker than sorting text."""
    names, parents = [], []
    for part in parts:
        query = f"select name, parent from {tables.read([replace(part, secured=())], registry.ENTRIES)}"
        rows = tables.connection.sql(query).to_arrow_table(part.rows)
        names += rows["name"].chunks
        parents += pc.dictionary_encode(rows["parent"]).chunks
    return pc.dictionary_encode(pa.chunked_array(names)).combine_chunks(), pa.concat_arrays(parents)


def _in_order(by_rank: Numbers, names: Numbers) -> tuple[Numbers, Numbers]:
    """The rank of each row's name and the row's number, sorted by both."""
    rank_of = np.empty(len(by_rank), np.int64)
    rank_of[by_rank] = np.arange(len(by_rank))
    both = rank_of[names] << 32 | np.arange(len(names))
    both.sort()
    return (both >> 32).astype(np.int32), both.astype(np.int32)


def _trigrams(keys: pa.StringArray) -> NDArray[np.bool_]:
    offsets = np.frombuffer(keys.buffers()[1], np.int32)[keys.offset : keys.offset + len(keys) + 1]
    data = np.frombuffer(keys.buffers()[2], np.uint8)[offsets[0] : offsets[-1]].astype(np.uint32)
    in_one_name = np.ones(len(data) + 2, bool)  # by its first byte, plus two
    in_one_name[offsets - offsets[0]] = in_one_name[offsets - offsets[0] + 1] = False
    present = np.zeros(trigrams.COUNT, bool)
    present[trigrams.hashed(data[:-2], data[1:-1], data[2:])[in_one_name[2:-2]]] = True
    return present


def _by_trigram(present: list[NDArray[np.bool_]]) -> Iterator[pa.Table]:
    bits = np.zeros((-(-len(present) // 8), trigrams.COUNT), np.uint8)
    for block, has in enumerate(present):
        bits[block // 8] |= has.view(np.uint8) << block % 8
    bits = bits.T
    used = np.flatnonzero(bits.any(axis=1))
    rows = pa.table({"trigram": used, "blocks": pa.array(map(bytes, bits[used]), pa.binary())})
    yield from (rows[start : start + 4096] for start in range(0, len(rows), 4096))
