"""What was found by looking at a list of changed paths. It takes the place of a scan's walk."""

from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from fsarchive import names
from fsarchive.scan.extent import Extent
from fsarchive.sources.tree import Gap, Listing
from fsarchive.tables.spool import Spooled


class Look(NamedTuple):
    extent: Extent
    entries: Spooled
    gaps: Spooled
    passed_over: Mapping[str, str]  # the listed paths that are `excluded`, or `unknown` now and before

    def listings(self, unmounted: Set[str]) -> Iterator[Listing]:
        """In no order, and without what lies at a mount point that has lost its disk."""
        ignored, listing = Extent.of(unmounted), None
        for rows in _tables(self.entries):
            if unmounted:
                paths = map(names.join, rows["parent"].to_pylist(), rows["name"].to_pylist())
                rows = rows.filter(pa.array([not ignored.covers(path) for path in paths]))
            yield (listing := Listing(rows))
        assert listing, "the root is always looked at"
        for rows in _tables(self.gaps):
            gaps = (Gap(**row) for row in rows.to_pylist() if not ignored.covers(row["path"]))
            yield Listing(listing.entries[:0], gaps=list(gaps))


def _tables(spooled: Spooled) -> Iterator[pa.Table]:
    for name in spooled.files:
        with (spooled.folder / name).open("rb") as file:
            yield pq.ParquetFile(file).read()
