"""What totals lack although no scan failed: the folders beyond the scans' limits, and those found gone since.

A scan counts only its own errors, so these are added to `total_errors` when the totals are read.
"""

from collections.abc import Iterable

from fsarchive import names, sql
from fsarchive.repository.catalog import Json, Source

_LIMITS = {
    "source": "VARCHAR",
    "root": "VARCHAR",
    "deepest": "INTEGER",
    "only_folders": "BOOLEAN",
    "mounts": "VARCHAR[]",
}


def limits_in(sources: Iterable[Source], top: str, at: int | None) -> list[Json]:
    """A row for each source whose limits may have cut something off in a folder."""
    rows = []
    for source in sources:
        limits = source.limits_at(at)
        if not limits or not names.overlap(source.root, top):
            continue
        mounts = [mount for mount in limits.mounts if names.within(mount, top)]
        if limits.deepest or limits.only_folders or mounts:
            values = (source.id, source.root, limits.deepest, limits.only_folders, mounts)
            rows.append(dict(zip(_LIMITS, values, strict=True)))
    return rows


def uncounted(limits: list[Json] | str, totals: str, open_errors: str) -> str:
    """Rows of `source`, `path` and `kind`. `totals` must have those of the sources with a depth limit."""
    rows = limits if isinstance(limits, str) else sql.rows(_LIMITS, limits)
    return f"({sql.render('views/uncounted', limits=rows, totals=totals, errors=open_errors)})"


def counted_in(totals: str, gaps: str) -> str:
    return f"({sql.render('views/with_gaps', totals=totals, gaps=gaps)})"
