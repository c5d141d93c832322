"""Cutting a source's keys into sections of about one part each, which are compared and written side by side."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from fsarchive.scan.sorted_files import Mark
from fsarchive.storage.files import Files, Key
from fsarchive.tables import parquet, spans
from fsarchive.tables.versioned import neighbours

_SPARE = 1.25


class Section(NamedTuple):
    low: Key
    high: Key  # exclusive
    parts: Files  # the parts that hold its recorded rows
    shares_parts: bool  # it shares a part with other sections, so it is rewritten even if unchanged

    @property
    def condition(self) -> str:
        return spans.between(self.low, self.high).condition


def sections(parts: Files, marks: Sequence[Mark]) -> Iterator[Section]:
    """Sections in order, covering all keys.

    They match the recorded parts, except that a part that has grown too large is split.
    """
    groups = neighbours(parts, parquet.PART_ROWS) or [()]
    starts = [spans.FIRST, *(group[0].first for group in groups[1:])]
    for group, low, high in zip(groups, starts, [*starts[1:], spans.LAST], strict=True):
        inside = marks[bisect_left(marks, (low,)) : bisect_left(marks, (high,))]
        has_grown = sum(mark.rows for mark in inside) > _SPARE * sum(part.rows for part in group)
        cuts = sorted(set(_cuts(inside)) - {low}) if has_grown else []
        for start, end in zip([low, *cuts], [*cuts, high], strict=True):
            yield Section(start, end, group, bool(cuts))


def _cuts(marks: Sequence[Mark]) -> Iterator[Key]:
    """Keys that divide the rows evenly into parts, unless they nearly fit into one."""
    shares = [max(mark.rows / parquet.PART_ROWS, mark.bytes / parquet.PART_BYTES) for mark in marks]
    if (total := sum(shares)) > _SPARE:
        each, filled = total / ceil(total), 0.0
        for mark, share in zip(marks, shares, strict=True):
            if filled + share / 2 > each:
                filled -= each
                yield mark.key
            filled += share
