"""Looking inside files: `derive`, `grep` and `Result.open`. The archives that they read are kept for later runs."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import fsarchive
from benchmarks import data
from benchmarks.md5 import md5
from benchmarks.measure import FSARCHIVE, RUNS, Run, race, require, row, shell, size_of, versus, watched

FILES = int(os.environ.get("BENCH_FILES", "40000"))
DATACHAIN = os.environ.get("BENCH_DATACHAIN")  # the Python of an environment that has it
WORD = "password"


def prepared(work: Path, times: int = 1) -> Path:
    """A tree, beside which lie archives of it. Only the smaller tree is also stored."""

    def fill(folder: Path) -> None:
        data.few_kilobytes(folder / "tree", FILES, times)
        for content in ("none", "store") if times == 1 else ("none",):
            shell(f"{FSARCHIVE} -a {folder}/{content}.fsa ingest {folder}/tree --content {content}")

    return data.made(work / f"inside{FILES}x{times}", fill) / "tree"


def _fresh(tree: Path) -> Path:
    """An archive in which nothing is derived yet."""
    shell(f"cd {tree.parent} && rm -rf derived.fsa && cp -a none.fsa derived.fsa")
    return tree.with_name("derived.fsa")


def _timed(call: Callable[[], object], before: Callable[[], object] = lambda: None) -> Run:
    """The median, after one call that warms up."""
    samples = []
    for _ in range(1 + RUNS):
        before()
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return Run("", seconds=median(samples[1:]))


def _loop(tree: Path) -> dict[str, str]:
    digests = {}
    for folder, _, names in os.walk(tree):
        for name in names:
            with open(path := f"{folder}/{name}", "rb") as file:
                digests[path] = md5(file)
    return digests


def _datachain(tree: Path) -> Run:
    """Without its import and its listing, as our time is without the scan. It gets no network."""
    command = ["unshare", "-rn", DATACHAIN or "", Path(__file__).with_name("datachain_md5.py"), tree]
    environment = os.environ | {"DATACHAIN_ROOT_DIR": str(tree.with_name("datachain"))}
    done = subprocess.run(command, capture_output=True, env=environment, cwd=tree.parent)
    if done.returncode:
        sys.exit(f"DataChain failed:\n{done.stderr.decode()}")
    return Run("", seconds=float(done.stdout.split()[-2]))


def deriving(tree: Path) -> None:
    archive = _fresh(tree)
    ours = _timed(lambda: fsarchive.open(archive).derive("md5", md5), lambda: _fresh(tree))
    arc = fsarchive.open(archive)
    assert dict(arc.sql("select path, value from derived.md5").rows()) == _loop(tree)
    work = f"`derive` of an MD5, {FILES:,} files, {size_of(tree) / 1e6:.0f} MB"
    versus(work, ours, "a plain loop", _timed(lambda: _loop(tree)), 1.5)
    shutil.rmtree(tree.with_name("datachain"), ignore_errors=True)
    if DATACHAIN:
        versus("the same", ours, "DataChain", _datachain(tree), 0.33)
    (tree / "copy0").rename(tree / "renamed")
    try:
        arc.ingest(tree)
        computed = list[int]()
        again = _timed(lambda: computed.append(fsarchive.open(archive).derive("md5", md5).computed))
        peer = f"; DataChain {_datachain(tree).seconds:.2f} s" if DATACHAIN else ""
        row("the same, after a folder is renamed", f"{again.seconds:.2f} s{peer}", again.seconds, 1, " s")
        row("files computed again", f"{sum(computed)}", sum(computed), 0)
    finally:
        (tree / "renamed").rename(tree / "copy0")


def searching(tree: Path) -> None:
    require("rg")
    theirs = Run(f"rg --no-config -uuu --text -l {WORD} {tree}")
    expected = sorted(subprocess.check_output(theirs.command, shell=True, text=True).splitlines())
    for kind, content in (("live", "none"), ("stored", "store")):
        archive = tree.with_name(f"{content}.fsa")

        def files(archive: Path = archive) -> list[str]:
            return [row["path"] for row in fsarchive.open(archive).grep(WORD, files_with_matches=True)]

        assert sorted(files()) == expected
        race(ours := Run(f"{FSARCHIVE} -a {archive} grep -l {WORD}"), theirs)
        versus(f"`grep -l`, {kind}, in Python", _timed(files), "ripgrep", theirs, 3)
        versus("the same, as a command", ours, "ripgrep", theirs, 3)


def opening(tree: Path) -> None:
    arc, out = fsarchive.open(tree.with_name("store.fsa")), tree.with_name("restored")
    ours = _timed(lambda: sum(len(file.read()) for _, file in arc.find(kind="file").open()))
    restore = _timed(lambda: arc.restore(tree, out), lambda: shutil.rmtree(out, ignore_errors=True))
    shutil.rmtree(out)
    versus("`result.open()`, reading every stored file", ours, "`restore`", restore)


def growing(*trees: Path) -> None:
    runs: dict[str, list[Run]] = {"derive": [], "grep -l": []}
    for tree in trees:
        shell(f"rg -uuu --text -c {WORD} {tree}")  # into the cache
        ours: list[str | Path] = [FSARCHIVE, "-a", _fresh(tree)]
        runs["grep -l"].append(watched(*ours, "grep", "-l", WORD))
        runs["derive"].append(watched(*ours, "derive", "md5", "--function", "benchmarks.md5:md5"))
    for name, (few, many) in runs.items():
        versus(f"`{name}`, ten times the files", many, f"{FILES:,} files", few, 12)
        ratio = many.peak_bytes / few.peak_bytes
        figure = (
            f"{many.peak_bytes / 1e9:.2f} GB; {FILES:,} files {few.peak_bytes / 1e9:.2f} GB; {ratio:.2f}x"
        )
        row("its peak memory, with workers", figure, ratio, 1, "x")
