"""One and ten million made-up entries, and imports of as many."""

from statistics import median

import fsarchive
from benchmarks import data
from benchmarks.browser import timings
from benchmarks.measure import (
    FSARCHIVE,
    MILLION,
    SYNTHETIC,
    WORK,
    Run,
    command,
    milliseconds,
    peak,
    race,
    require,
    row,
    shell,
    size_of,
    versus,
)


def scale() -> None:
    firsts = []
    for millions in (1, 10):
        archive = WORK / f"synthetic{millions}.fsa"
        ingest = f"{SYNTHETIC} {archive} {millions * MILLION}"
        runs = {
            "first ingest": Run(ingest, f"rm -rf {archive}"),
            "rescan with 1% changed": Run(f"{ingest} 1"),
            "diff": Run(command(archive, "diff --format csv")),
            "compact": Run(f"{FSARCHIVE} compact {archive} --min-count-to-join 1"),
        }
        first, *later = runs.values()
        race(first, rounds=1)
        each = size_of(archive) / (millions * MILLION)
        row(f"archive size, {millions} million made-up entries", f"{each:.1f} bytes an entry", each, 38)
        race(*later, rounds=1)
        firsts.append(first)
        for work, run in runs.items():
            peak(
                f"{work}, {millions} million made-up entries ({run.seconds:.1f} s)",
                run,
                1 if millions == 1 else 2,
            )
    versus("ten times the entries", firsts[1], "a million", firsts[0], 12)


def queries() -> None:
    """Needs the archive that `scale` leaves."""
    arc, folder = fsarchive.open(WORK / "synthetic10.fsa"), "/big/project077/share"
    for work, most, query in (
        ("`ls`", 10, lambda: arc.ls(folder)),
        ("`stat`", 10, lambda: arc.stat(f"{folder}/doc")),
        ("`du`", 20, lambda: arc.du(folder)),
        ("exact search, a rare name", 40, lambda: arc.find("project077")),
        ("exact search, a name in half of all copies", 40, lambda: arc.find("stdio.h")),
        ("prefix search", 40, lambda: arc.find("libz_1eef*")),
        ("prefix search, hits in all copies", 40, lambda: arc.find("stdlib*")),
        ("suffix search", 40, lambda: arc.find("*_1eef.so")),
        ("substring search", 250, lambda: arc.find("z_1eef", contains=True)),
        ("usage by owner", 250, lambda: arc.report("owners")),
    ):
        taken = milliseconds(lambda query=query: query().arrow())
        row(
            f"from Python, 10 million entries: {work} ({len(query()):,} rows)",
            f"{taken:.0f} ms",
            taken,
            most,
            " ms",
        )


def browser() -> None:
    """Needs the archive that `scale` leaves, and Chromium."""
    require("chromium")
    tree, archive = data.made(WORK / "wide", data.wide_folder), WORK / "wide.fsa"
    shell(f"rm -rf {archive} && {command(archive, f'ingest {tree}')}")
    for name, each in (
        ("10 million entries", WORK / "synthetic10.fsa"),
        ("a folder of a million files", archive),
    ):
        for (where, what), taken in timings(each).items():
            most = {"first paint": 1000, "opening a folder": 150}.get(what)
            row(f"browser, {name}, {where}: {what}", f"{median(taken):.0f} ms", median(taken), most, " ms")


def imports() -> None:
    runs = []
    for millions in (10, 100):
        listing, archive = (
            data.made(WORK / f"csv{millions}", data.table(millions * MILLION)),
            WORK / "imported.fsa",
        )
        runs.append(Run(command(archive, f"import {listing}/files.csv --host nas"), f"rm -rf {archive}"))
        race(runs[-1], rounds=1)
        row(
            f"import, {millions} million rows of CSV",
            f"{runs[-1].seconds:.1f} s",
            runs[-1].seconds,
            40 if millions == 10 else None,
            " s",
        )
        peak("the same", runs[-1], 2)
    versus("ten times the rows", runs[1], "10 million", runs[0], 12)
