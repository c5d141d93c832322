"""The space on its volumes, as each scan found it."""

import hashlib
import json
from collections.abc import Mapping

from fsarchive import sql
from fsarchive.posix.mounts import Space
from fsarchive.repository.catalog import Source

MOUNTS = dict.fromkeys(("source", "mount_point", "volume"), "VARCHAR")


def logged(spaces: Mapping[str, Space], mounts: Mapping[str, str | None]) -> str | None:
    """For the run log. Mounts are named by hashes, so that the log keeps no path that is forgotten or hidden later."""

    def key(point: str) -> str:
        return hashlib.sha256(f"{point} {mounts[point] or ''}".encode()).hexdigest()[:8]

    return (
        json.dumps([{"mount": key(point), **space._asdict()} for point, space in spaces.items()])
        if spaces
        else None
    )


def mounts_of(sources: list[Source]) -> str:
    rows = ((source.id, *mount) for source in sources for mount in source.mounts.items())
    return sql.rows(MOUNTS, (dict(zip(MOUNTS, row, strict=True)) for row in rows))


def rows(scans: str, mounts: str) -> str:
    return f"({sql.render('views/volumes', scans=scans, mounts=mounts)})"
