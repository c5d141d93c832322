"""The hunks of a unified diff, in bounded time.

difflib takes quadratic time or worse on repeated lines, as data files have them, and cannot be interrupted.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Lines = Sequence[bytes]

CONTEXT = 3
_STEPS = 1_000_000  # of Myers's search, besides a few for each line; about a second


class _Run(NamedTuple):
    """Lines that both sides have: where they start in each."""

    old: int
    new: int
    length: int


class _Edit(NamedTuple):
    old: range
    new: range


def hunks(old: Lines, new: Lines) -> Iterator[bytes]:
    """The diff's lines after its header. Each given line has its line feed, except perhaps the last."""
    group: list[_Edit] = []
    for edit in _edits(old, new):
        if group and edit.old.start - group[-1].old.stop > 2 * CONTEXT:
            yield from _hunk(old, new, group)
            group = []
        group.append(edit)
    if group:
        yield from _hunk(old, new, group)


def _hunk(old: Lines, new: Lines, edits: list[_Edit]) -> Iterator[bytes]:
    first, last = edits[0], edits[-1]
    before, after = min(CONTEXT, first.old.start), min(CONTEXT, len(old) - last.old.stop)
    position = first.old.start - before
    yield b"@@ -%b +%b @@\n" % (
        _numbers(position, last.old.stop + after),
        _numbers(first.new.start - before, last.new.stop + after),
    )
    for edit in edits:
        yield from _marked(b" ", old[position : edit.old.start])
        yield from _marked(b"-", old[edit.old.start : edit.old.stop])
        yield from _marked(b"+", new[edit.new.start : edit.new.stop])
        position = edit.old.stop
    yield from _marked(b" ", old[position : position + after])


def _numbers(start: int, stop: int) -> bytes:
    if stop == start:
        return b"%d,0" % start
    return b"%d" % stop if stop - start == 1 else b"%d,%d" % (start + 1, stop - start)


def _marked(mark: bytes, lines: Lines) -> Iterator[bytes]:
    for line in lines:
        yield mark + line if line.endswith(b"\n") else mark + line + b"\n\\ No newline at end of file\n"


def _edits(old: Lines, new: Lines) -> Iterator[_Edit]:
    x = y = 0
    for run in (*_common(old, new), _Run(len(old), len(new), 0)):
        if (run.old, run.new) != (x, y):
            yield _Edit(range(x, run.old), range(y, run.new))
        x, y = run.old + run.length, run.new + run.length


def _common(old: Lines, new: Lines) -> Iterator[_Run]:
    """The most lines in common, if they are found quickly; else the search goes on between unique lines."""
    if (runs := _Search(len(old) + len(new)).runs(old, new)) is not None:
        yield from runs
        return
    search, x, y = _Search(len(old) + len(new)), 0, 0
    for next_x, next_y in (*_anchors(old, new), (len(old), len(new))):
        if x < next_x and y < next_y:
            left, right = old[x:next_x], new[y:next_y]
            for run in search.runs(left, right) or _equal_ends(left, right):
                yield _Run(x + run.old, y + run.new, run.length)
        if next_x < len(old):
            yield _Run(next_x, next_y, 1)
        x, y = next_x + 1, next_y + 1


def _anchors(old: Lines, new: Lines) -> list[tuple[int, int]]:
    """The longest ascending series of the lines that each side has once, as in patience diff."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: y for y, line in enumerate(new) if in_new[line] == 1 and in_old.get(line) == 1}
    ends: list[int] = []  # for each length, the lowest last place of a series
    ranked = []
    for x, line in enumerate(old):
        if (y := places.get(line)) is not None:
            rank = bisect_left(ends, y)
            ends[rank : rank + 1] = [y]
            ranked.append((rank, x, y))
    series: list[tuple[int, int]] = []
    for rank, x, y in reversed(ranked):
        if rank == len(ends) - len(series) - 1:
            series.append((x, y))
    return series[::-1]


def _equal_ends(old: Lines, new: Lines) -> list[_Run]:
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    return [run for run in (_Run(0, 0, head), _Run(len(old) - tail, len(new) - tail, tail)) if run.length]


class _Search:
    """Myers's greedy algorithm, with one allowance of steps for all its calls."""

    def __init__(self, lines: int) -> None:
        self._steps = _STEPS + 2 * lines

    def runs(self, old: Lines, new: Lines) -> list[_Run] | None:
        """None if the steps are used up."""
        if set(old).isdisjoint(new):
            return []
        # After d edits, of which i remove a line, the search has reached the old line `reached[d][i]`.
        reached: list[list[int]] = []
        while self._steps > 0:
            edits, row = len(reached), list[int]()
            for removed in range(edits + 1):
                x = start = _step(reached[-1], removed)[1] if edits else 0
                y = x + edits - 2 * removed
                while x < len(old) and y < len(new) and old[x] == new[y]:
                    x, y = x + 1, y + 1
                row.append(x)
                if x >= len(old) and y >= len(new):
                    return _traced([*reached, row], removed)
                self._steps -= 1 + x - start
                if self._steps <= 0:
                    break
            reached.append(row)
        return None


def _step(before: list[int], removed: int) -> tuple[int, int]:
    """The better of adding and removing a line: how many were removed before it, and the old line after it."""
    if removed == 0 or (removed < len(before) and before[removed - 1] < before[removed]):
        return removed, before[removed]
    return removed - 1, before[removed - 1] + 1


def _traced(reached: list[list[int]], removed: int) -> list[_Run]:
    runs = []
    for edits in reversed(range(len(reached))):
        earlier, start = _step(reached[edits - 1], removed) if edits else (0, 0)
        if length := reached[edits][removed] - start:
            runs.append(_Run(start, start + edits - 2 * removed, length))
        removed = earlier
    return runs[::-1]
