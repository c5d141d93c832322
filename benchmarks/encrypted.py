"""Encrypted archives: queries beside a plain archive's, and contents beside restic, which also encrypts."""

import os
from collections.abc import Callable
from pathlib import Path
from statistics import median

import fsarchive
from benchmarks.measure import (
    FSARCHIVE,
    RUNS,
    Run,
    milliseconds,
    once,
    race,
    require,
    row,
    shell,
    versus,
)
from fsarchive.storage.encryption.keys import Key, MasterKey
from tests.sources import servers
from tests.storage.bucket.stores import Bucket

PASSPHRASE = "for the benchmark"
_OURS = f"FSARCHIVE_PASSPHRASE='{PASSPHRASE}' {FSARCHIVE}"
_FOLDER = "/big/project077/share"
_QUERIES: dict[str, Callable[[fsarchive.Archive], fsarchive.Result]] = {
    "`ls`": lambda arc: arc.ls(_FOLDER),
    "`du`": lambda arc: arc.du(_FOLDER),
    "exact search, one hit": lambda arc: arc.find("project077"),
    "exact search, hits all over": lambda arc: arc.find("stdio.h"),
    "substring search": lambda arc: arc.find("z_1eef", contains=True),
    "usage by owner": lambda arc: arc.report("owners"),
    "usage by age": lambda arc: arc.report("age"),
    "`sql` over every entry": lambda arc: arc.sql(
        "select ext, sum(size), max(mtime) from files group by all"
    ),
}


def queries(plain: Path) -> None:
    """`plain` has ten million entries."""
    copy = plain.with_name("encrypted10.fsa")
    shell(f"rm -rf {copy} && {_OURS} -a {copy} key create && {_OURS} -a {copy} merge {plain}")
    key = Key.wrapping(MasterKey(), b"x")
    row(
        "deriving a key",
        f"{(taken := milliseconds(lambda: key.unwrapped(b'x'), 5)):.0f} ms",
        taken,
        1000,
        " ms",
    )
    for work, query in _QUERIES.items():
        first: list[list[float]] = [[], []]
        again: list[list[float]] = [[], []]
        for _ in range(5):
            opened = fsarchive.open(copy, passphrase=PASSPHRASE), fsarchive.open(plain)
            for arc, firsts, agains in zip(opened, first, again, strict=True):
                firsts.append(once(lambda arc=arc, query=query: query(arc).arrow()))
                agains.append(milliseconds(lambda arc=arc, query=query: query(arc).arrow(), 3))
        for when, samples in (("newly opened", first), ("again", again)):
            ours, theirs = map(median, samples)
            figure = f"{ours:.0f} ms; plain {theirs:.0f} ms; {ours / theirs:.2f}x"
            row(f"encrypted, {when}: {work}", figure, ours / theirs, 1.4, "x")


def contents(work: Path, tree: Path) -> None:
    """The bucket is moto's S3, behind a proxy that adds 30 ms to each request."""
    require("restic")
    os.environ.update(
        FSARCHIVE_CACHE=f"{work}/cache", RESTIC_CACHE_DIR=f"{work}/cache/restic", RESTIC_PASSWORD="x"
    )
    shell(f"rm -rf {work}/encrypted && mkdir {work}/encrypted")
    _store_and_restore("on a disk", tree, f"{work}/encrypted", f"{work}/encrypted")
    with servers.moto(work) as options:
        bucket = Bucket("s3", options)
        os.environ.update(bucket.environment, AWS_EC2_METADATA_DISABLED="true")
        bucket.proxy.delay = 0.03
        as_restic_names_it = f"s3:{bucket.environment['AWS_ENDPOINT_URL']}/{bucket.top.removeprefix('s3://')}"
        _store_and_restore("in a bucket", tree, bucket.top, as_restic_names_it)


def _store_and_restore(where: str, tree: Path, our_place: str, their_place: str) -> None:
    """Each round stores into a new archive."""
    warmed, out, rounds = f"find {tree} -type f -exec cat {{}} +", tree.with_name("restored"), []
    for number in range(RUNS):
        ours, restic = f"{_OURS} -a {our_place}/{number}.fsa", f"restic -q -r {their_place}/{number}.restic"
        runs = (
            Run(f"{ours} ingest {tree} --content store", f"{ours} key create && {warmed}"),
            Run(f"{restic} backup {tree}", f"{restic} init && {warmed}"),
            Run(f"{ours} restore {tree} {out}", f"rm -rf {out}"),
            Run(f"{restic} restore latest -t {out}", f"rm -rf {out}"),
        )
        race(*runs, rounds=1)
        rounds.append(runs)
    medians = [sorted(runs, key=lambda run: run.seconds)[RUNS // 2] for runs in zip(*rounds, strict=True)]
    for work, (run, peer) in (("`--content store`", medians[:2]), ("`restore`", medians[2:])):
        versus(f"encrypted, {where}: {work}", run, "restic", peer, 0.8)
