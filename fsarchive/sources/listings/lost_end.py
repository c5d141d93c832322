"""Telling a listing that was cut at the end of a line from one whose files were deleted.

A cut loses only what would have come after the last line, and the listing's own order shows what that could be.
"""

from collections.abc import Sequence
from itertools import pairwise

import duckdb

from fsarchive import names, sql
from fsarchive.sources.listings.tree import ImportedTree

# By bytes, by folders, and each without letter case.
_ORDERS = [key for path in ("path", "lower(path)") for key in (path, f"replace({path}, '/', chr(1))")]
_SURE = 8  # rows, which are seldom in order by chance
_SHORT, _FEW = 100, 2  # files


def is_likely(db: duckdb.DuckDBPyConnection, tree: ImportedTree, recorded: str, is_cut: bool) -> bool:
    """`recorded` is SQL for the entries of the last import. With `is_cut`, the last line has no end."""

    listed, lacking = tree.tables.listed, f"{tree.tables.listed}_lacks"

    def count(rows: str, condition: str = "true") -> int:
        return int(db.execute(f"select count(*) from {rows} where {condition}").fetchall()[0][0])

    def has_news() -> bool:
        differ = " or ".join(["old.name is null", *(f"new.{c} <> old.{c}" for c in tree.compared)])
        pairs = f"{listed} new left join {recorded} old on hash(new.parent, new.name) = hash(old.parent, old.name)"
        return bool(
            db.execute(f"select 1 from {pairs} where new.kind <> 'dir' and ({differ}) limit 1").fetchall()
        )

    db.execute(
        f"create temp table {lacking} as select parent, path, kind from {recorded} old "
        f"anti join (select hash(parent, name) as hashed from {listed}) on hashed = hash(old.parent, old.name)"
    )
    if not count(lacking):
        return False
    before, now, lost = (count(rows, "kind <> 'dir'") for rows in (recorded, listed, lacking))
    # A short listing is written in one go, so a cut is unlikely. If it has other changes too, one or two
    # missing files were deleted.
    if not is_cut and before <= _SHORT and lost <= _FEW and has_news():
        return False
    sample = db.execute(f"select {', '.join(_ORDERS)} from {tree.sample} order by line").fetchall()
    shows_order = len(sample) >= _SURE or (len(sample) > 1 and 2 * now >= before)
    if not shows_order:
        return True
    later = [
        f"{order} > {sql.literal(keys[-1])}"
        for order, keys in zip(_ORDERS, zip(*sample, strict=True), strict=True)
        if all(one <= other for one, other in pairwise(keys))
    ]
    if later:
        return bool(count(lacking, " or ".join(later)))
    paths = [path for path, *_ in sample]
    unfinished = tree.tables.query(
        "sources/listings/unfinished",
        above=sql.texts(names.ancestors(paths[-1])),
        last=sql.literal(paths[-1]),
        is_cut=is_cut,
    )
    if count(lacking, f"parent in ({unfinished})"):
        return True
    # Without an order, any entry could have come later.
    return not _goes_folder_by_folder(paths) and (is_cut or now < 0.9 * before or not has_news())


def _goes_folder_by_folder(paths: Sequence[str]) -> bool:
    """Whether it never comes back to a folder that it has left."""
    left, inside = set[str](), set[str]()
    for path in paths:
        above = set(names.ancestors(path))
        if above & left:
            return False
        left |= inside - above
        inside = above
    return True
