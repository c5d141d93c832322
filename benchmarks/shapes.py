"""Archives of awkward shapes: many scans, sources or labels, and deep trees."""

import time
from collections.abc import Callable
from statistics import median

import fsarchive
from benchmarks import data
from benchmarks.measure import WORK, Run, command, milliseconds, race, row, shell, size_of, versus


def years() -> None:
    tree, archive = WORK / "changing", WORK / "years.fsa"
    shell(f"rm -rf {tree} {archive} && cp -r {data.SYSTEM}/include {tree}")
    arc, taken = fsarchive.open(archive, create=True), []
    for scan in range(1000):
        for number in range(20):
            (tree / f"file{(scan * 7 + number) % 300}").write_text(str(scan))
        arc.ingest(tree)
        if scan in (0, 999):
            taken.append(milliseconds(lambda: fsarchive.open(archive).ls(tree).arrow()))
    row(
        "opening and `ls` after 1,000 scans",
        f"{taken[1]:.0f} ms; after one {taken[0]:.0f} ms",
        taken[1] / taken[0],
        2,
        "x",
    )


def sources() -> None:
    _many("sources", 3000, lambda _: None)


def labels() -> None:
    _many("labels", 300, "L{}".format)


def _many(kind: str, count: int, label: Callable[[int], str | None]) -> None:
    tree, archive = WORK / kind, WORK / f"{kind}.fsa"
    shell(f"rm -rf {tree} {archive}")
    auths, taken, written = list(filter(None, map(label, range(count)))), [], []
    arc = fsarchive.open(archive, create=True, auths=auths)
    for number in range(count):
        (folder := tree / str(number)).mkdir(parents=True)
        (folder / "f").write_text(str(number))
        is_last = number >= count - 7
        before, start = size_of(archive) if is_last else 0, time.perf_counter()
        arc.ingest(folder, vis=label(number), quiet=True)
        taken.append(1000 * (time.perf_counter() - start))
        written += [(size_of(archive) - before) / 1000] if is_last else []
    early, late, name = median(taken[7:14]), median(taken[-7:]), f"{count:,} {kind}"
    row(f"{name}: one more scan", f"{late:.0f} ms; with 10, {early:.0f} ms", late / early, 2, "x")
    row(f"{name}: what it writes", f"{median(written):.0f} KB", median(written), 100, " KB")
    for work, most, query in (
        ("`ls` of their parent", 300, lambda: arc.ls(tree).arrow()),
        ("opening, and that `ls`", None, lambda: fsarchive.open(archive, auths=auths).ls(tree).arrow()),
        (
            "the first `sql`",
            2000,
            lambda: fsarchive.open(archive, auths=auths).sql("select count(*) from files").arrow(),
        ),
    ):
        row(f"{name}: {work}", f"{(each := milliseconds(query, 5)):.0f} ms", each, most, " ms")


def depth() -> None:
    """Two equal chains of folders, with a file in each. Ten times the depth has 100 times the bytes of paths."""
    runs = []
    for levels in (100, 1000):
        tree, archive = WORK / f"deep{levels}", WORK / f"deep{levels}.fsa"
        shell(f"rm -rf {tree} {archive}")
        for folder in (tree / "a", tree / "b"):
            for level in range(levels):
                folder.joinpath(*"d" * level).mkdir(parents=True)
                folder.joinpath(*"d" * level, "f").write_text(str(level))
        shell(command(archive, f"ingest {tree} --content store"))
        restore = Run(command(archive, f"restore {tree} {WORK}/restored"), f"rm -rf {WORK}/restored")
        runs.append((Run(command(archive, f"duplicates {tree} --folders -0")), restore))
        race(*runs[-1])
    for work, shallow, deep in zip(("`duplicates --folders -0`", "`restore`"), *runs, strict=True):
        versus(f"{work}, 1,000 folders deep", deep, "100 deep", shallow, 100)
