"""What a small commit costs in a large archive, beside the same commit in a small one.

`python -m benchmarks.commits ARCHIVE` refreshes a folder with the two names of a file that has just changed.
"""

import sys
from pathlib import Path

from benchmarks.measure import SYNTHETIC, Run, race, row, size_of, versus
from benchmarks.synthetic import ROOT, SMALL_FOLDER, Results
from fsarchive import times
from fsarchive.repository.store import Store
from fsarchive.sample.memory import Node
from fsarchive.scan.ingest import ingest
from fsarchive.scan.options import Options

LINKED = f"{ROOT}/project000/linked"


class Linked(Results):
    """All its files are names of one."""

    def __init__(self, time: int) -> None:
        super().__init__(LINKED, 0, time)
        for folder in ("one", "other"):
            self.put(f"{LINKED}/{folder}/name", time % 10**6, "user0", time)

    def _row(self, node: Node) -> dict[str, object]:
        return super()._row(node) | ({"inode": 1, "nlink": 2} if node.kind == "file" else {})


def small_commits(archive: Path, small: Path) -> None:
    race(Run(f"{SYNTHETIC} {small} 1", f"rm -rf {small}"), rounds=1)
    for work, command in (
        (f"refreshing {SMALL_FOLDER}", f"{SYNTHETIC} {{}} folder"),
        ("a changed hard link", f"{sys.executable} -m benchmarks.commits {{}}"),
    ):
        runs = [Run(command.format(each)) for each in (archive, small)]
        race(*runs, rounds=1)  # it makes the folder
        race(*runs)
        versus(work, runs[0], "in a small archive", runs[1])
        row(f"{work}, in seconds", f"{runs[0].seconds:.2f} s", runs[0].seconds, 3, " s")
    before = size_of(archive / "public/catalog")
    race(Run(f"{SYNTHETIC} {archive} folder"), rounds=1)
    row(
        "documents and logs that a refresh writes",
        f"{(size_of(archive / 'public/catalog') - before) / 1e3:.0f} kB",
    )


if __name__ == "__main__":
    tree = Linked(times.now())
    ingest(Store(Path(sys.argv[1])), f"bench:{LINKED}", Options(open_tree=lambda _: tree))
