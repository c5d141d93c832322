"""A hundred million made-up entries: the first ingest, the answers, and a refresh."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from threading import Event, Thread

import pandas

import fsarchive
from benchmarks.browser import timings
from benchmarks.measure import SYNTHETIC, Run, milliseconds, peak, race, row, size_of, versus
from benchmarks.synthetic import ROOT, SMALL_FOLDER, made_up_year
from fsarchive import times

ENTRIES = 10**8


def ingest(archive: Path, tenth: Path) -> None:
    small = first_ingest(tenth, ENTRIES // 10)
    versus("first ingest", first_ingest(archive, ENTRIES), "10 million", small, 11)


def first_ingest(archive: Path, entries: int) -> Run:
    run = Run(f"{SYNTHETIC} {archive} {entries}", f"rm -rf {archive}")
    done, work = Event(), [0]

    def watch() -> None:
        while not done.wait(5):
            with suppress(FileNotFoundError):
                work.append(_own_size(archive / "public/work"))

    Thread(target=watch, daemon=True).start()
    race(run, rounds=1)
    done.set()
    peak(f"first ingest of {entries:,} entries ({run.seconds:.0f} s)", run, 2)
    for what, size, most in (("work files", max(work), 5), ("archive size", size_of(archive), 38)):
        row(what, f"{size / entries:.1f} bytes an entry", size / entries, most)
    return run


def _own_size(folder: Path) -> int:
    """A finished part has a second name in the work folder, which takes no room."""
    statuses = (path.stat() for path in folder.rglob("*"))
    return sum(status.st_size for status in statuses if status.st_nlink == 1)


def answers(archive: Path) -> None:
    arc, project = fsarchive.open(archive), f"{ROOT}/project077"
    for name in ("owners", "age", "types"):
        for place in (None, project, f"{project}/share/doc/bash"):
            _timed(
                f"report {name} of {place or 'the archive'}",
                200,
                lambda n=name, p=place: arc.report(n, p).arrow(),
            )

    def paths(pattern: str) -> object:
        found = arc.find(pattern)
        return found.select("path").arrow() if len(found) else ()

    for pattern, most in {
        **dict.fromkeys(("stdio.h", "stdio.*", "*tdio.h"), 100),
        **dict.fromkeys(("project077", "project077*", "*oject077"), 40),
        **dict.fromkeys(("*z_1eef*", "*dio_lim.*"), 300),
    }.items():
        _timed(f"the count and paths of `{pattern}`", most, lambda p=pattern: paths(p))
    found = arc.find("stdio.h")
    _timed("its first 100 hits with every column", 150, lambda: found.head(100).arrow())
    for (where, what), taken in timings(archive, 3).items():
        most = {"treemap": 1000, "opening a folder": 150}.get(what)
        row(f"browser, {where}: {what}", f"{median(taken):.0f} ms", median(taken), most, " ms")


def refresh(archive: Path, small: Path) -> None:
    """Each run changes a folder of 1,000 entries."""
    first = Run(
        f"{SYNTHETIC} {small} 1 && {SYNTHETIC} {small} folder && {SYNTHETIC} {archive} folder",
        f"rm -rf {small}",
    )
    race(first, rounds=1)
    runs = [Run(f"{SYNTHETIC} {each} folder") for each in (archive, small)]
    race(*runs, rounds=5)
    versus("refreshing a changed folder", runs[0], "in a small archive", runs[1], 1.5)
    arc = fsarchive.open(archive)
    before = list(arc.scans())[-2]["id"]
    for where, options in (("the folder", {"place": SMALL_FOLDER}), ("the archive", {"from_": before})):
        for summary in (False, True):
            _timed(
                f"`diff{' --summary' * summary}` of {where}",
                300,
                lambda o=options, s=summary: arc.diff(summary=s, **o).arrow(),
            )


def reports(archive: Path) -> None:
    arc, numbers = fsarchive.open(archive), range(1000)
    table = {
        "path": [f"{ROOT}/project{n:03}" for n in numbers],
        "project": [f"p{n % 400}" for n in numbers],
        "quota": "10G",
    }
    arc.tag("import", pandas.DataFrame(table))
    start = time.perf_counter()
    since, until = map(times.to_datetime, made_up_year(archive))
    row("365 daily scans", f"{time.perf_counter() - start:.0f} s")
    for most, name, options in (
        (1000, "usage", {"by": "tag:project"}),
        (1000, "usage", {"by": "tag:project,owner"}),
        (1000, "usage", {"by": "tag:project,age"}),
        (1000, "cold", {}),
        (1000, "forecast", {}),
        (5000, "bill", {"by": "tag:project", "from_": since, "to": until}),
    ):
        _timed(
            f"report {name} {options.get('by', '')}",
            most,
            lambda n=name, o=options: arc.report(n, **o).arrow(),
            3,
        )


def _timed(work: str, most: int, call: Callable[[], object], rounds: int = 7) -> None:
    taken = milliseconds(call, rounds)
    row(f"{work} ({len(call()):,} rows)", f"{taken:.0f} ms", taken, most, " ms")
