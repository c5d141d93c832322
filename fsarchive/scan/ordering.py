"""Putting a listing in the order of its keys while it comes in.

A walk is only a little ahead of the key that it has reached, so its rows pass through memory. Whatever gets
far ahead goes to sorted files: that is all of a listing that comes in no order.
"""

from bisect import bisect_left
from heapq import heappop, heappush
from pathlib import Path

import pyarrow as pa

from fsarchive.scan.sorted_files import Listed, Mark, SortedFile, SortedFiles, marks_of
from fsarchive.schema import Columns
from fsarchive.storage.files import Key
from fsarchive.tables import keyed, parquet, spans
from fsarchive.tables.spool import memory_of

MOST_AHEAD = 64 << 20  # bytes
_STEPS_IN_A_PART = 4  # rows are merged in steps that fit the processor's cache


class Ordering:
    def __init__(self, folder: Path, columns: Columns) -> None:
        self._folder, self._columns = folder, columns
        self.reached = spans.FIRST  # all rows before this key are known
        self.marks: list[Mark] = []  # of those that are not taken yet, in order
        self._passed = parquet.arrow_schema(columns).empty_table()  # and the ones of them in memory
        self._arrived: list[pa.Table] = []
        self._arrived_rows = 0
        self._ahead: list[tuple[Key, pa.Table]] = []  # each in order, with its first key
        self._bytes = 0  # of those two
        self._files = SortedFiles(folder, columns)
        self._known_files = 0
        self._marks_ahead: list[Mark] = []  # a heap
        self._files_ahead: list[tuple[Key, SortedFile]] = []  # a heap
        self._open_files: list[SortedFile] = []

    @property
    def has_a_step(self) -> bool:
        """Whether enough has come for `advance` to be worth its cost."""
        return self._arrived_rows * _STEPS_IN_A_PART >= parquet.PART_ROWS

    @property
    def rows_in_memory(self) -> int:
        return len(self._passed) + sum(map(len, self._not_passed()))

    def add(self, rows: pa.Table) -> None:
        if not len(rows):
            return
        self._arrived.append(rows)
        self._arrived_rows += len(rows)
        self._bytes += memory_of(rows)
        if self._bytes > MOST_AHEAD:
            self.spill()

    def adopt(self, files: list[SortedFile]) -> None:
        """Take over what a task has written in the same folder."""
        self._files.adopt(files)

    def spill(self) -> None:
        for rows in self._not_passed():
            self._files.add(rows)
        self._files.written()
        self._arrived, self._ahead, self._bytes = [], [], 0

    def advance(self, reached: Key) -> None:
        """Tell it that no more rows will come before a key."""
        if reached == self.reached:
            return
        marks = self._pass_files(reached)
        if passing := self._pass_rows(reached):
            rows = keyed.in_order(pa.concat_tables(passing, promote_options="default"))
            marks += marks_of(rows)
            self._passed = pa.concat_tables([self._passed, parquet.conformed(rows, self._columns)])
        self.marks += sorted(marks)
        self.reached, self._arrived_rows = reached, 0

    def passed(self) -> Listed:
        """The rows before `reached` that are not taken yet."""
        files = [file.file for file in self._open_files]
        return Listed(self._folder, files, self._columns, self._passed, high=self.reached)

    def take(self, starts: list[Key], end: Key) -> list[Listed]:
        """The rows from each start to the next. It forgets all those before the end."""
        pieces = self.passed().cut(starts, end)
        self._passed = keyed.between(self._passed, end, spans.LAST)
        self._open_files = [file for file in self._open_files if file.last >= end]
        del self.marks[: bisect_left(self.marks, (end,))]
        return pieces

    def save(self) -> tuple[list[str], list[str]]:
        """Make all rows durable that are not taken yet. Returns its own files, and copies of what is in memory."""
        copies = SortedFiles(self._folder, self._columns)
        for rows in (self._passed, *self._not_passed()):
            copies.add(rows)
        return [file.file for file in self._files.sync()], [file.file for file in copies.sync()]

    def _not_passed(self) -> list[pa.Table]:
        return [*(rows for _, rows in self._ahead), *self._arrived]

    def _pass_rows(self, reached: Key) -> list[pa.Table]:
        arrived = [(keyed.key_at(rows, 0), rows) for rows in map(keyed.in_order, self._arrived)]
        self._check_order([first for first, _ in arrived])
        passing, ahead = [], []
        for first, rows in (*self._ahead, *arrived):
            if first >= reached:
                ahead.append((first, rows))
                continue
            count = keyed.count_before(rows, reached)
            passing.append(rows[:count])
            if count < len(rows):
                ahead.append((keyed.key_at(rows, count), rows[count:]))
        self._arrived, self._ahead = [], ahead
        self._bytes = sum(memory_of(rows) for _, rows in ahead)
        return passing

    def _pass_files(self, reached: Key) -> list[Mark]:
        new = self._files.written()[self._known_files :]
        self._known_files += len(new)
        self._check_order([file.marks[0].key for file in new])
        for file in new:
            heappush(self._files_ahead, (file.marks[0].key, file))
            for mark in file.marks:
                heappush(self._marks_ahead, mark)
        while self._files_ahead and self._files_ahead[0][0] < reached:
            self._open_files.append(heappop(self._files_ahead)[1])
        marks = []
        while self._marks_ahead and self._marks_ahead[0].key < reached:
            marks.append(heappop(self._marks_ahead))
        return marks

    def _check_order(self, firsts: list[Key]) -> None:
        """A row that came too late would be recorded as deleted."""
        if firsts and min(firsts) < self.reached:
            raise AssertionError(f"{min(firsts)} was listed after the walk had reached {self.reached}")
