"""Cutting a source's keys into sections of about one part each, which are compared and written side by side."""

from bisect import bisect_left
from collections import deque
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


class Sections:
    """Sections in order, which in the end cover all keys.

    They match the recorded parts, except that a part that has grown too large is split.
    """

    def __init__(self, parts: Files) -> None:
        groups = neighbours(parts, parquet.PART_ROWS) or [()]
        ends = [*(group[0].first for group in groups[1:]), spans.LAST]
        self._groups = deque(zip(groups, ends, strict=True))
        self.low = spans.FIRST  # where the next one begins
        self._is_split = False  # whether the first group has given a section already

    def before(self, reached: Key, marks: Sequence[Mark]) -> Iterator[Section]:
        """The next ones that end by a key. `marks` has the listed rows from `low` to there."""
        while self._groups:
            group, end = self._groups[0]
            inside = marks[bisect_left(marks, (self.low,)) : bisect_left(marks, (end,))]
            recorded = 0 if self._is_split else sum(part.rows for part in group)
            has_grown = sum(mark.rows for mark in inside) > _SPARE * recorded
            is_whole = end <= reached
            cuts = sorted(set(_cuts(inside, is_whole=is_whole)) - {self.low}) if has_grown else []
            self._is_split = self._is_split or bool(cuts)
            for high in [*cuts, end] if is_whole else cuts:
                yield Section(self.low, high, group, self._is_split)
                self.low = high
            if not is_whole:
                return
            self._groups.popleft()
            self._is_split = False


def _cuts(marks: Sequence[Mark], *, is_whole: bool) -> Iterator[Key]:
    """Keys that divide the rows into full parts if more may come. Otherwise evenly, unless they nearly fit into one."""
    shares = [max(mark.rows / parquet.PART_ROWS, mark.bytes / parquet.PART_BYTES) for mark in marks]
    total = sum(shares)
    if total <= (_SPARE if is_whole else 1):
        return
    each, filled = total / ceil(total) if is_whole else 1, 0.0
    for mark, share in zip(marks, shares, strict=True):
        if filled + (share / 2 if is_whole else share) > each:
            filled = filled - each if is_whole else 0
            yield mark.key
        filled += share
