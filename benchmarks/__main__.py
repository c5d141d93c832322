"""`python -m benchmarks [PART…]`. Data goes to $BENCH_DIR and stays there; it takes about 30 GB."""

import compileall
import sys
from pathlib import Path

import fsarchive
from benchmarks import containers, data, inside, outputs
from benchmarks.commands import every_command
from benchmarks.measure import (
    MILLION,
    WORK,
    Run,
    command,
    race,
    row,
    shell,
)
from benchmarks.millions import browser, imports, queries, scale
from benchmarks.mounting import mount
from benchmarks.scanning import cold, crawl, latency
from benchmarks.shapes import depth, labels, sources, years
from benchmarks.storing import contents


def hundred() -> None:
    from benchmarks import hundred_million

    archive = WORK / "synthetic100.fsa"
    hundred_million.ingest(archive, WORK / "synthetic10.fsa")
    hundred_million.answers(archive)
    hundred_million.refresh(archive, WORK / "small.fsa")
    hundred_million.reports(archive)


def billion() -> None:
    """It takes 40 GB, and runs only if it is named."""
    from benchmarks.commits import small_commits
    from benchmarks.growth import compare
    from benchmarks.hundred_million import first_ingest

    archive = WORK / "synthetic1000.fsa"
    first_ingest(archive, 1000 * MILLION)
    compare([archive])
    small_commits(archive, WORK / "small.fsa")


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
        cold,
        latency,
        contents,
        mount,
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
        every_command,
        billion,
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"no such part: {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    WORK.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(Path(fsarchive.__file__).parent, quiet=1)  # as pip does; Python may be told not to
    print("| work | median | target: at most | |\n|---|---|---|---|")
    for name in sys.argv[1:] or [name for name in PARTS if name != "billion"]:
        PARTS[name]()
