"""Scans of real trees, beside the tools that only list."""

import sys
from pathlib import Path

import fsarchive
from benchmarks import data
from benchmarks.measure import MILLION, WORK, Run, command, peak, race, require, row, shell, size_of, versus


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
        versus("first ingest, a million entries", first, name, peer, 0.8 if name == "duc index" else None)
    versus("rescan, nothing changed", again, "duc index", peers["duc index"], 0.7)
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
    peak("first ingest, a million entries", first, 0.35)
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


def cold() -> None:
    """Needs root. Python's own files are read again, as a nightly job's would be."""
    require("duc", "du")
    tree, archive = data.made(WORK / "million", data.sparse_copies(MILLION)), WORK / "million.fsa"
    forget = "sync && echo 3 > /proc/sys/vm/drop_caches"
    ours = Run(command(archive, f"ingest {tree}"), f"rm -rf {archive} && {forget}")
    duc = Run(f"duc index -d {WORK}/duc.db {tree}", f"rm -f {WORK}/duc.db && {forget}")
    race(ours, duc, du := Run(f"du -s {tree}", forget))
    versus("first ingest, with the kernel's caches dropped", ours, "duc index", duc, 0.7)
    versus("the same", ours, "du", du)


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
