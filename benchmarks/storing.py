"""Storing, restoring and finding duplicates, beside restic, borg and jdupes."""

from pathlib import Path

import fsarchive
from benchmarks import data
from benchmarks.measure import WORK, Run, command, peak, race, require, row, size_of, versus, warmed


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
