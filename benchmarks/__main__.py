"""`python -m benchmarks [PART…]`. Data goes to $BENCH_DIR and stays there; it takes about 30 GB."""

import compileall
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import fsarchive
from benchmarks import containers, data, inside, outputs
from benchmarks.browser import timings
from benchmarks.measure import FSARCHIVE, Run, milliseconds, peak, race, require, row, shell, size_of, versus

WORK = Path(os.environ.get("BENCH_DIR") or Path(tempfile.gettempdir(), "fsarchive-bench")).resolve()
MILLION = 10**6


def command(archive: Path, arguments: str) -> str:
    return f"{FSARCHIVE} -a {archive} {arguments}"


def warmed(folder: Path) -> str:
    return f"find {folder} -type f -exec cat {{}} +"


def crawl() -> None:
    require("duc", "du", "ncdu", "gdu", "updatedb", "plocate")
    tree, archive = data.made(WORK / "million", data.sparse_copies(MILLION)), WORK / "million.fsa"
    shell(f"du -s {tree}")
    first, again = (
        Run(command(archive, f"ingest {tree}"), f"rm -rf {archive}"),
        Run(command(archive, f"ingest {tree}")),
    )
    peers = {
        "duc index": Run(f"duc index -d {WORK}/duc.db {tree}", f"rm -f {WORK}/duc.db"),
        "du": Run(f"du -s {tree}"),
        "ncdu -o": Run(f"ncdu -0 -o {WORK}/ncdu.json {tree}"),
        "gdu -o": Run(f"gdu -p -o {WORK}/gdu.json {tree}"),
        "updatedb": Run(
            f"updatedb -l 0 --prunepaths '' -U {tree} -o {WORK}/plocate.db", f"rm -f {WORK}/plocate.db"
        ),
    }
    race(first, again, *peers.values())
    for name, peer in peers.items():
        versus("first ingest, a million entries", first, name, peer, 0.9 if name == "duc index" else None)
    versus("rescan, nothing changed", again, "first ingest", first, 0.9)
    # The files have no hashes, so the answer is not a yes.
    looking, trusting = (
        Run(command(archive, f"compare {tree}/copy001 {tree} -0 {flag} || test $? = 1"))
        for flag in ("", "--trust-record")
    )
    both = Run(command(archive, f"ingest {tree}/copy001 {tree}"))
    race(looking, trusting, both)
    added = looking.seconds - trusting.seconds
    row(
        "the look of `compare`",
        f"{added:.2f} s of {looking.seconds:.2f} s; rescan {both.seconds:.2f} s",
        added / both.seconds,
        1,
        "x",
    )
    fsarchive.open(archive).vacuum(grace="0")
    row("archive size", f"{size_of(archive) / MILLION:.1f} bytes an entry", size_of(archive) / MILLION, 30)
    peak("first ingest, a million entries", first, 1)
    peak("rescan, a million entries", again, 1)
    listing, bare = (
        Run(command(archive, f"ls {tree}/copy001/share")),
        Run(f"{sys.executable} -c 'import duckdb'"),
    )
    search, locate = (
        Run(command(archive, "find 'libz.so*'")),
        Run(f"plocate -d {WORK}/plocate.db -b 'libz.so*'"),
    )
    race(listing, bare, search, locate, rounds=15)
    versus("`fsarchive ls` as a command", listing, "import duckdb", bare, 2.5)
    versus("`fsarchive find` as a command", search, "plocate", locate)


def latency() -> None:
    require("gcc", "du")
    tree, archive = data.made(WORK / "slow", data.sparse_copies(200_000)), WORK / "slow.fsa"
    shell(f"gcc -O2 -shared -fPIC -o {WORK}/slow_stat.so {Path(__file__).with_name('slow_stat.c')}")
    preload = f"LD_PRELOAD={WORK}/slow_stat.so"
    ours, du = (
        Run(f"{preload} {command(archive, f'ingest {tree}')}", f"rm -rf {archive}"),
        Run(f"{preload} du -s {tree}"),
    )
    race(ours, du, rounds=1)
    versus("200,000 entries, 0.5 ms added to each stat", ours, "du", du, round(1 / 15, 3))


def contents() -> None:
    require("restic", "borg", "jdupes")
    _contents(data.made(WORK / "real", data.real_files), storing=0.75, restoring=1, comparing=1.5)
    _contents(data.made(WORK / "small", data.small_files), storing=0.6, restoring=0.8, comparing=4)


def _contents(tree: Path, storing: float, restoring: float, comparing: float) -> None:
    """The numbers are the targets, against restic and jdupes."""
    archive, out = tree.with_suffix(".fsa"), WORK / "restored"
    restic = f"RESTIC_PASSWORD=x RESTIC_CACHE_DIR={WORK}/restic-cache restic -q -r {WORK}/restic"
    borg = f"BORG_BASE_DIR={WORK}/borg-home borg"
    ours = Run(command(archive, f"ingest {tree} --content store"), f"rm -rf {archive}")
    theirs = Run(f"{restic} backup {tree}", f"rm -rf {WORK}/restic {WORK}/restic-cache && {restic} init")
    borgs = Run(
        f"{borg} create -C zstd {WORK}/borg::a {tree}",
        f"rm -rf {WORK}/borg {WORK}/borg-home && {borg} init -e none {WORK}/borg",
    )
    for run in (ours, theirs, borgs):  # borg drops what it has read from the cache
        run.before += f" && {warmed(tree)}"
    race(ours, theirs, borgs)
    versus(f"`--content store`, {size_of(tree) / 1e9:.1f} GB", ours, "restic", theirs, storing)
    versus("the same", ours, "borg (zstd)", borgs)
    fsarchive.open(archive).vacuum(grace="0")
    sizes = [size_of(folder) / 1e6 for folder in (archive, WORK / "restic", WORK / "borg")]
    row(
        "its size",
        "{:.0f} MB; restic {:.0f} MB; borg {:.0f} MB".format(*sizes),
        sizes[0] / sizes[1],
        1,
        "x restic",
    )
    peak("`--content store`", ours, 1)
    for work, most, pair in (
        ("its rescan, nothing changed", 0.5, (Run(ours.command), Run(theirs.command))),
        (
            "`restore`",
            restoring,
            (
                Run(command(archive, f"restore {tree} {out}"), f"rm -rf {out} && {warmed(archive)}"),
                Run(f"{restic} restore latest -t {out}", f"rm -rf {out} && {warmed(WORK / 'restic')}"),
            ),
        ),
    ):
        race(*pair)
        versus(work, pair[0], "restic", pair[1], most)
    twins = Run(
        f"{command(archive, f'ingest {tree} --content duplicates')} && {command(archive, 'duplicates')}",
        f"rm -rf {archive} {out} && {warmed(tree)}",
    )
    race(twins, jdupes := Run(f"jdupes -r -q {tree}"))
    versus("`--content duplicates`, then `duplicates`", twins, "jdupes", jdupes, comparing)


def scale() -> None:
    firsts = []
    for millions in (1, 10):
        archive = WORK / f"synthetic{millions}.fsa"
        ingest = f"{sys.executable} -m benchmarks.synthetic {archive} {millions * MILLION}"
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


def hundred() -> None:
    from benchmarks import hundred_million

    archive = WORK / "synthetic100.fsa"
    hundred_million.ingest(archive, WORK / "synthetic10.fsa")
    hundred_million.answers(archive)
    hundred_million.refresh(archive, WORK / "small.fsa")
    hundred_million.reports(archive)


def growth() -> None:
    """Needs the archives that `scale` and `hundred` leave."""
    from benchmarks.growth import compare

    compare(sorted(WORK.glob("synthetic1*0.fsa"), key=lambda path: len(path.name)))


def commits() -> None:
    """Needs the archive that `hundred` leaves."""
    from benchmarks.commits import small_commits

    small_commits(WORK / "synthetic100.fsa", WORK / "small.fsa")


def changed() -> None:
    """Needs the archive that `hundred` leaves."""
    from benchmarks.changed import run

    run(WORK / "synthetic100.fsa")


def queries() -> None:
    """Needs the archive that `scale` leaves."""
    arc, folder = fsarchive.open(WORK / "synthetic10.fsa"), "/big/project077/share"
    for work, most, query in (
        ("`ls`", 20, lambda: arc.ls(folder)),
        ("`stat`", 20, lambda: arc.stat(f"{folder}/doc")),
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
            30 if millions == 10 else None,
            " s",
        )
        peak("the same", runs[-1], 1.5 if millions == 10 else 2)
    versus("ten times the rows", runs[1], "10 million", runs[0], 12)


def buckets() -> None:
    """Needs the archive that `scale` leaves."""
    from benchmarks.buckets import measure

    fsarchive.open(WORK / "synthetic10.fsa").vacuum(grace="0")
    measure(WORK, WORK / "synthetic10.fsa", data.made(WORK / "real", data.real_files))


def encrypted_queries() -> None:
    """Needs the archive that `scale` leaves."""
    from benchmarks import encrypted

    encrypted.queries(WORK / "synthetic10.fsa")


def encrypted_contents() -> None:
    from benchmarks import encrypted

    encrypted.contents(WORK, data.made(WORK / "real", data.real_files))


def users() -> None:
    """Needs the archive that `scale` leaves."""
    from benchmarks import views

    views.queries(WORK / "synthetic10.fsa")
    views.browsing(WORK / "synthetic10.fsa")
    views.recording_acls(data.made(WORK / "million", data.sparse_copies(MILLION)), WORK / "million.fsa")


def derive() -> None:
    """For DataChain's times too, $BENCH_DATACHAIN names the Python of an environment that has it."""
    inside.deriving(inside.prepared(WORK))


def grep() -> None:
    inside.searching(inside.prepared(WORK))


def reading() -> None:
    inside.opening(inside.prepared(WORK))


def tenfold() -> None:
    inside.growing(inside.prepared(WORK), inside.prepared(WORK, 10))


def members() -> None:
    containers.unpacking(WORK)
    containers.many(WORK)


def output() -> None:
    outputs.measure(WORK)


def lost() -> None:
    archive = WORK / "lost.fsa"
    shell(f"rm -rf {archive} && {sys.executable} -m benchmarks.lost {archive} {10 * MILLION}")
    run = Run(command(archive, "report lost /big"))
    race(run)
    figure = f"{run.seconds:.1f} s, {run.peak_bytes / 1e9:.2f} GB"
    row("`report lost` of 100,000 files among ten million", figure, run.seconds, 5, " s")


PARTS = {
    part.__name__: part
    for part in (
        crawl,
        latency,
        contents,
        scale,
        hundred,
        commits,
        queries,
        growth,
        browser,
        years,
        sources,
        labels,
        depth,
        output,
        imports,
        buckets,
        encrypted_queries,
        encrypted_contents,
        users,
        derive,
        grep,
        reading,
        tenfold,
        lost,
        members,
        changed,
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"no such part: {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    WORK.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(Path(fsarchive.__file__).parent, quiet=1)  # as pip does; Python may be told not to
    print("| work | median | target: at most | |\n|---|---|---|---|")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
