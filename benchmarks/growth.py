"""Answers that should take about as long in any archive: `python -m benchmarks.growth ARCHIVE…`.

The archives are those of `benchmarks.synthetic`. Each figure stands beside that of the first, the smallest.
"""

import sys
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path

import fsarchive
from benchmarks.measure import milliseconds, row
from benchmarks.synthetic import ROOT
from fsarchive.ui.browse import shares
from fsarchive.ui.browse.view import View

_BILLION = 5 * 10**8  # from here on, the targets are those for a billion entries


def compare(archives: list[Path]) -> None:
    first: dict[str, float] = {}
    for path in archives:
        arc = fsarchive.open(path)
        entries = sum(part.rows for source in arc._state().sources for part in source.entries.current)
        for work, most, call in _answers(arc, is_billion=entries > _BILLION):
            taken = milliseconds(call, 7)
            figure = (
                f"{taken:.1f} ms; {taken / first.setdefault(work, taken):.1f} times the smallest archive's"
            )
            row(f"{entries / 1e6:,.0f} million entries: {work}", figure, taken, most, " ms")


def _answers(arc: fsarchive.Archive, *, is_billion: bool) -> Iterator[tuple[str, int, Callable[[], object]]]:
    # Another folder each time, so that no cache answers.
    folders = cycle(f"{ROOT}/project{number:03}/share" for number in range(0, 128, 8))
    yield "`ls`", 25 if is_billion else 10, lambda: arc.ls(next(folders)).arrow()
    yield "`stat`", 25 if is_billion else 10, lambda: arc.stat(next(folders)).arrow()
    for pattern in ("project077", "*oject077"):
        yield f"search for `{pattern}`", 100, lambda pattern=pattern: arc.find(pattern).arrow()
    yield "report by owner", 300, lambda: arc.report("owners").arrow()
    for measure in ("size", "allocated"):
        asked = {"place": f"bench:{ROOT}", "measure": measure}
        yield (
            f"the top folder's tiles, by {measure}",
            300,
            lambda asked=asked: shares.tiles(View.of(arc._state(), asked)),
        )


if __name__ == "__main__":
    compare(list(map(Path, sys.argv[1:])))
