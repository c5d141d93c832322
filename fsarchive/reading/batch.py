"""Some contents, each with all that is needed to read it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsarchive.reading.live import SMALL
from fsarchive.tasks import Amount, batched

WHOLE = 16 << 20  # such a member is unpacked into memory at once
_ROW_BYTES = 512
_COPIES_KEPT = 1000


class Batch:
    """Each content's `rows` lie together. A batch has one of four kinds:

    the pieces of stored contents; the live copies of others; the members of a `container`, which is a batch of one
    content; or members that are unpacked already, with their `data` or a `reason`.
    """

    def __init__(self, rows: pa.Table, container: "Batch | None" = None) -> None:
        self.rows, self.container = rows, container
        self.firsts = rows if pc.all(rows["is_first"]).as_py() else rows.filter(rows["is_first"])
        self.is_stored = "pack" in rows.column_names
        self.is_unpacked = "data" in rows.column_names
        self.largest_small = WHOLE if self.is_unpacked or container else SMALL

    def __reduce__(self) -> tuple[object, ...]:
        return Batch, (self[:].rows, self.container)  # a slice would bring all that it was cut from

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, part: slice) -> "Batch":
        return self.take(range(len(self))[part])

    @cached_property
    def contents(self) -> list[str]:
        return list(self.firsts["content"].to_pylist())

    @cached_property
    def sizes(self) -> list[int]:
        """0 where the size is not known."""
        return [size or 0 for size in self.firsts["size"].to_pylist()]

    @cached_property
    def starts(self) -> list[int]:
        """Each content's first row, and then the end."""
        return [*pc.indices_nonzero(self.rows["is_first"]).to_pylist(), len(self.rows)]

    def span(self, index: int) -> slice:
        """Which rows are those of one content."""
        return slice(self.starts[index], self.starts[index + 1])

    def values(self, columns: Sequence[str], rows: slice = slice(None)) -> Iterator[tuple[Any, ...]]:
        chosen = self.rows[rows]
        return zip(*(chosen[column].to_pylist() for column in columns), strict=True)

    def take(self, indexes: Iterable[int]) -> "Batch":
        starts = self.starts
        rows = [row for index in indexes for row in range(starts[index], starts[index + 1])]
        return Batch(self.rows.take(pa.array(rows, pa.int64())), self.container)


def cut(stream: Iterable[pa.RecordBatch], limit: Amount) -> Iterator[Batch]:
    """No content is split between two batches. Of one with thousands of live copies, only some are kept."""
    rest: list[pa.Table] = []
    for rows in filter(len, stream):
        whole = Batch(pa.concat_tables([*rest, pa.table(rows)]))
        starts = whole.starts
        weights = (whole.sizes + _ROW_BYTES * np.diff(starts)).tolist()
        *done, last = batched(range(len(whole)), weights.__getitem__, limit)
        for numbers in done:
            yield Batch(whole.rows[starts[numbers[0]] : starts[numbers[-1] + 1]])
        # The last content may go on in the next rows.
        rest = [whole.rows[starts[last[0]] : None if whole.is_stored else starts[-2] + _COPIES_KEPT]]
    yield from map(Batch, rest)
