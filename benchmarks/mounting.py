"""`diff -r` of a tree with its mounted copy, beside `restic mount`."""

import signal
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import psutil

from benchmarks import data
from benchmarks.measure import RUNS, WORK, Run, command, require, shell, versus, warmed

FILES = 40_000


def mount() -> None:
    """Each run has a new mount, so nothing of it is cached. Its start is timed too."""
    require("restic", "fusermount3")
    tree = data.made(WORK / "mounted", partial(data.few_kilobytes, files=FILES, copies=1))
    archive, repository, point = tree.with_suffix(".fsa"), WORK / "mounted-restic", WORK / "mount-point"
    restic = f"env RESTIC_PASSWORD=x RESTIC_CACHE_DIR={repository}-cache restic -q -r {repository}"
    shell(f"rm -rf {archive} {repository} {repository}-cache && mkdir -p {point}")
    shell(command(archive, f"ingest {tree} --content store"))
    shell(f"{restic} init && {restic} backup {tree}")
    mounts = (
        (command(archive, f"mount {tree} {point}"), point / "copy0"),
        (f"{restic} mount {point}", Path(f"{point}/snapshots/latest{tree}/copy0")),
    )
    shell(" && ".join(map(warmed, (tree, archive, repository))))
    rounds = [[_compared(*each, tree / "copy0") for each in mounts] for _ in range(RUNS)]
    ours, theirs = (
        [Run("", seconds=statistics.median(figures)) for figures in zip(*its, strict=True)]
        for its in zip(*rounds, strict=True)
    )
    count = sum(path.is_file() for path in tree.rglob("*"))
    versus(f"`diff -r` of {count:,} files through `mount`", ours[1], "restic", theirs[1], 1)
    versus("the time to mount", ours[0], "restic", theirs[0])
    versus("the mount's processor time in all", ours[2], "restic", theirs[2])


def _compared(mounting: str, copy: Path, tree: Path) -> tuple[float, float, float]:
    """The seconds to mount, those of `diff`, and the processor time of the mount's processes."""
    start = time.perf_counter()
    with psutil.Popen(
        f"exec {mounting}", shell=True, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    ) as process:
        try:
            while not copy.exists():
                assert process.poll() is None, f"failed: {mounting}"
                time.sleep(0.01)
            mounted = time.perf_counter()
            shell(f"diff -r {tree} {copy}")
            done = time.perf_counter()
            used = sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))
        finally:
            process.send_signal(signal.SIGINT)
    return mounted - start, done - mounted, used
