"""`derive members`, as a command. The containers are kept for later runs."""

import tarfile
import zipfile
from pathlib import Path

from benchmarks import data
from benchmarks.measure import FSARCHIVE, Run, peak, race, row, shell, versus, watched

MILLION = 10**6


def _scanned(folder: Path) -> Run:
    """Each run starts from an archive that has the containers, but not their members."""
    archive, fresh = folder.with_name(f"{folder.name}.fsa"), folder.with_name("fresh.fsa")
    shell(f"{FSARCHIVE} -a {archive} ingest {folder}")
    return Run(f"{FSARCHIVE} -a {fresh} derive members", f"rm -rf {fresh} && cp -a {archive} {fresh}")


def _on_one_core(run: Run) -> Run:
    return Run(f"taskset -c 0 sh -c '{run.command}'", run.before)


def unpacking(work: Path) -> None:
    for name, fill in (("real", data.real_files), ("small", data.small_files)):
        tree = data.made(work / name, fill)

        def pack(folder: Path, tree: Path = tree) -> None:
            shell(f"mkdir {folder}/one && tar czf {folder}/one/a.tar.gz -C {tree} .")
            shell(
                f"mkdir {folder}/four && for n in 1 2 3 4; do cp {folder}/one/a.tar.gz {folder}/four/$n.tar.gz; done"
            )

        folder = data.made(work / f"packed-{name}", pack)
        tarball = folder / "one/a.tar.gz"
        ours, theirs = map(_on_one_core, (_scanned(folder / "one"), Run(f"tar xzOf {tarball} | sha256sum")))
        race(ours, theirs)
        size = tarball.stat().st_size / 1e6
        versus(f"members of a tar.gz of {size:.0f} MB, one core", ours, "`tar xzOf | sha256sum`", theirs, 1.3)
        several = _scanned(folder / "four")
        race(several, alone := _on_one_core(several))
        versus("four of those, on all cores", several, "on one", alone, 0.65)


def _million(folder: Path) -> None:
    for kind in ("tar", "zip"):
        (folder / kind).mkdir()
    with (
        tarfile.open(f"{folder}/tar/a.tar.gz", "w|gz") as tar,
        zipfile.ZipFile(folder / "zip/a.zip", "w") as zipped,
    ):
        for number in range(MILLION):
            name, content = f"survey/plot-{number // 500:04}/reading-{number:07}.csv", b"%d\n" % number
            zipped.writestr(name, content)
            with zipped.open(name) as file:
                info = tarfile.TarInfo(name)
                info.size = len(content)
                tar.addfile(info, file)


def many(work: Path) -> None:
    folder = data.made(work / "packed-million", _million)
    for kind in ("tar", "zip"):
        run = _scanned(folder / kind)
        shell(run.before)
        done = watched(*run.command.split())
        row(f"a million members, {kind}", f"{done.seconds:.1f} s")
        peak("with workers", done, 1)
