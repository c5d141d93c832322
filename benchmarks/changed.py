"""Scans from a list of 1,000 changed files in ten folders, on the made-up entries of `synthetic`.

`python -m benchmarks.changed ARCHIVE` makes one such scan, of the paths on standard input.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

import fsarchive
from benchmarks.measure import FSARCHIVE, Run, once, race, row, shell
from benchmarks.synthetic import ROOT
from fsarchive import names, schema, sql, times
from fsarchive.repository.store import Store
from fsarchive.scan import change_list
from fsarchive.scan.extent import Extent
from fsarchive.scan.ingest import ingest
from fsarchive.scan.options import Options
from fsarchive.sources.tree import Listing, Task, Traits
from fsarchive.views.unfiltered import unfiltered

RUNS = int(os.environ.get("BENCH_CHANGED_RUNS", "1000"))
FOLDERS, FILES = 10, 100


class Edited:
    """The recorded entries on the way to some files, which have just been written again."""

    origin = None
    traits = Traits(folder_times=False)

    def __init__(self, rows: pa.Table) -> None:
        is_file, now = pc.equal(rows["kind"], "file"), pa.scalar(times.now(), rows["mtime"].type)
        edits = {"size": pc.add(rows["size"], 1), "mtime": now, "ctime": now}
        for name, values in edits.items():
            rows = rows.set_column(
                rows.column_names.index(name), name, pc.if_else(is_file, values, rows[name])
            )
        self._rows = rows

    def mounts(self, root: str, expected: Iterable[str] = ()) -> dict[str, str | None]:
        return {ROOT: "synthetic"}

    def pseudo_mounts(self) -> set[str]:
        return set()

    def stat(self, path: str) -> Listing:
        parent, name = names.split(path)
        rows = self.list([Task(parent)]).entries
        return Listing(rows.filter(pc.equal(rows["name"], name)))

    def list(self, tasks: Sequence[Task]) -> Listing:
        return Listing(self._rows.filter(pc.is_in(self._rows["parent"], pa.array([t.folder for t in tasks]))))

    def folder(self, path: str) -> NoReturn:
        raise TypeError("a made-up tree has no contents")

    describe = folder


def scan(store: Store, paths: tuple[str, ...]) -> None:
    """Making up the tree takes one query, which a real scan would spend on 1,000 calls of `stat`."""
    state = unfiltered(store, tuple(store.head().catalogs()))
    recorded = Extent.of((), {step for path in paths for step in names.steps("/", path)}).recorded(state)
    with store.database.cursor() as cursor:
        tree = Edited(cursor.sql(f"select {sql.listed(schema.OBSERVED)} from {recorded}").to_arrow_table())
    done = ingest(store, f"bench:{ROOT}", Options(open_tree=lambda _: tree, changed=paths))
    assert (done.from_list, done.changed, done.removed) == (True, len(paths), 0), done


def files_in(arc: fsarchive.Archive, projects: Sequence[str], folders: int) -> list[str]:
    """Of so many of the larger folders of each project."""
    found = []
    for project in projects:
        files = arc.find(under=project).where("kind = 'file' and nlink = 1").select("parent", "path")
        query = f"select min(path, {FILES}) from result group by parent having count(*) >= {FILES}"
        found += [
            path
            for (paths,) in files.then(f"{query} order by hash(parent) limit {folders}").rows()
            for path in paths
        ]
    assert len(found) == FOLDERS * FILES
    return found


def run(original: Path) -> None:
    archive, listed = original.with_name("changed.fsa"), original.with_name("changed.txt")
    shutil.rmtree(archive, ignore_errors=True)
    shutil.copytree(original, archive, copy_function=os.link, ignore=shutil.ignore_patterns("locks"))
    before = fsarchive.open(original)
    projects = [
        path for (path,) in before.ls(ROOT).where("starts_with(name, 'project')").select("path").rows()
    ]
    command = f"{sys.executable} -m benchmarks.changed {archive} < {listed}"
    for where, paths in (
        ("ten projects", files_in(before, projects[:: len(projects) // FOLDERS][:FOLDERS], 1)),
        ("one project", files_in(before, projects[:1], FOLDERS)),
    ):
        listed.write_bytes(b"\0".join(map(names.decode, paths)))
        race(first := Run(command))
        row(
            f"`--changed`, 1,000 paths in ten folders of {where}",
            f"{first.seconds:.2f} s",
            first.seconds,
            5,
            " s",
        )

    for _ in range(RUNS):  # in one project, as what they replace stays on the disk until it is vacuumed
        scan(Store(archive), tuple(paths))
        fsarchive.open(archive).vacuum(grace="0s")
    race(last := Run(command))
    row(f"the same after {RUNS:,} runs", f"{last.seconds:.2f} s", last.seconds, 5, " s")

    folder, both = names.split(paths[0])[0], (fsarchive.open(archive), before)
    turns = [[once(lambda a=arc: a.ls(folder).arrow()) for arc in both] for _ in range(31)]
    now, then = map(median, zip(*turns, strict=True))
    row("`ls` after them, from Python", f"{now:.1f} ms; before {then:.1f} ms", now / then, 1.1, "x")
    race(
        *(runs := [Run(f"{FSARCHIVE} -a {each} ls bench:{folder}") for each in (archive, original)]), rounds=7
    )
    now, then = (each.seconds for each in runs)
    row("`ls` after them, as a command", f"{now:.2f} s; before {then:.2f} s", now / then, 1.1, "x")
    shell(f"rm -r {archive} {listed}")


if __name__ == "__main__":
    scan(Store(Path(sys.argv[1])), change_list.read("-"))
