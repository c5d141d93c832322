"""Timing whole commands and calls, and printing the figures beside their targets."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

FSARCHIVE = str(Path(sys.executable).with_name("fsarchive"))
WORK = Path(os.environ.get("BENCH_DIR") or Path(tempfile.gettempdir(), "fsarchive-bench")).resolve()
MILLION = 10**6
# With the allocator that the `fsarchive` command chooses.
SYNTHETIC = f"ARROW_DEFAULT_MEMORY_POOL=system {sys.executable} -m benchmarks.synthetic"
RUNS = int(os.environ.get("BENCH_RUNS", "3"))


@dataclass
class Run:
    command: str  # for the shell
    before: str = ""  # untimed, before each run
    seconds: float = 0
    peak_bytes: int = 0


def command(archive: Path, arguments: str) -> str:
    return f"{FSARCHIVE} -a {archive} {arguments}"


def warmed(folder: Path) -> str:
    return f"find {folder} -type f -exec cat {{}} +"


def shell(command: str) -> int:
    """Runs it, and returns the peak memory of its largest process. Only `derive` starts others: see `watched`."""
    with subprocess.Popen(command, shell=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}\n{errors.decode(errors='replace')}")
    return usage.ru_maxrss * 1024


def watched(*command: str | Path) -> Run:
    """With the peak of the memory that it and its workers hold together."""
    run, start = Run(""), time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                held = sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
                run.peak_bytes = max(run.peak_bytes, held)
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
    assert not process.returncode
    run.seconds = time.perf_counter() - start
    return run


def race(*runs: Run, rounds: int = RUNS) -> None:
    """Each in turn, round after round, so that a drift of the machine falls on all alike."""
    samples: list[list[float]] = [[] for _ in runs]
    for _ in range(rounds):
        for run, taken in zip(runs, samples, strict=True):
            shell(f"{run.before or 'true'} && sync")
            start = time.perf_counter()
            run.peak_bytes = max(run.peak_bytes, shell(run.command))
            taken.append(time.perf_counter() - start)
    for run, taken in zip(runs, samples, strict=True):
        run.seconds = statistics.median(taken)


def once(call: Callable[[], object]) -> float:
    """In milliseconds."""
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def milliseconds(call: Callable[[], object], rounds: int = 15) -> float:
    """The median, after one call that warms up."""
    call()
    return statistics.median(once(call) for _ in range(rounds))


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        sys.exit(
            f"not installed: {', '.join(missing)}. On Debian: apt install duc gdu ncdu plocate jdupes restic borgbackup gcc chromium"
        )


def row(
    work: str, figure: str, value: float | None = None, most: float | None = None, unit: str = ""
) -> None:
    verdict = "" if value is None or most is None else "met" if value <= most else "**missed**"
    print(f"| {work} | {figure} | {'' if most is None else f'{most:g}{unit}'} | {verdict} |", flush=True)


def versus(work: str, ours: Run, peer: str, theirs: Run, most: float | None = None) -> None:
    ratio = ours.seconds / theirs.seconds
    row(work, f"{ours.seconds:.2f} s; {peer} {theirs.seconds:.2f} s; {ratio:.2f}x", ratio, most, "x")


def peak(work: str, run: Run, most: float) -> None:
    row(f"peak memory, {work}", f"{run.peak_bytes / 1e9:.2f} GB", run.peak_bytes / 1e9, most, " GB")
