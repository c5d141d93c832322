"""An archive in moto's S3, behind a proxy that adds 30 ms to each request."""

import os
from collections.abc import Callable
from pathlib import Path

import fsarchive
from benchmarks.measure import FSARCHIVE, RUNS, Run, race, require, row, shell, versus
from tests.sources import servers
from tests.storage.bucket.stores import Bucket


def measure(work: Path, large: Path, real: Path) -> None:
    """`large` is an archive of ten million entries, and `real` a tree of real files."""
    require("restic")
    with servers.moto(work) as options:
        bucket, cache = Bucket("s3", options), work / "cache"
        os.environ.update(bucket.environment, FSARCHIVE_CACHE=str(cache), AWS_EC2_METADATA_DISABLED="true")
        for path in filter(Path.is_file, large.rglob("*")):
            bucket.put(f"large.fsa/{path.relative_to(large)}", path.read_bytes())
        bucket.proxy.delay = 0.03

        def counted(name: str, step: Callable[[], object], most: int, megabytes: int | None = None) -> None:
            bucket.proxy.reset()
            step()
            row(f"bucket: {name}", f"{(count := len(bucket.proxy.requests))} requests", count, most)
            if megabytes:
                row("the same", f"{(size := bucket.proxy.bytes_down / 1e6):.1f} MB", size, megabytes, " MB")

        listing = f"{FSARCHIVE} -a {bucket.top}/large.fsa ls /big/project077/share"
        shell(f"rm -rf {cache}")
        counted("`ls` at 10 million entries, empty cache", lambda: shell(listing), 12, 3)
        counted("the same, warm cache", lambda: shell(listing), 2)

        ours, out = f"{FSARCHIVE} -a {bucket.url}", work / "restored"
        repository = f"s3:{bucket.environment['AWS_ENDPOINT_URL']}/{bucket.top.removeprefix('s3://')}/restic"
        restic = f"RESTIC_PASSWORD=x RESTIC_CACHE_DIR={cache}/restic restic -q -r {repository}"
        warmed = f"find {real} -type f -exec cat {{}} +"
        for name, rounds, pair in (
            (
                "`--content store`",
                1,
                (
                    Run(f"{ours} ingest {real} --content store", warmed),
                    Run(f"{restic} backup {real}", f"{restic} init"),
                ),
            ),
            (
                "`restore`",
                RUNS,
                (
                    Run(f"{ours} restore {real} {out}", f"rm -rf {out}"),
                    Run(f"{restic} restore latest -t {out}", f"rm -rf {out}"),
                ),
            ),
        ):
            race(*pair, rounds=rounds)
            versus(f"bucket: {name}", pair[0], "restic", pair[1], 1)
        counted("a rescan, nothing changed", lambda: shell(f"{ours} ingest {real}"), 25)
        assert not fsarchive.open(bucket.url).check()
