"""Taking over an interrupted run's listing. Folders whose names have changed since are listed again."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from fsarchive import names, schema, sql
from fsarchive.scan.checkpoints import Checkpoints
from fsarchive.scan.job import Job
from fsarchive.scan.sorted_files import Listed, SortedFile, SortedFiles
from fsarchive.sources.limits import ScanLimits
from fsarchive.sources.tree import Listing, Task
from fsarchive.sources.walk import Walk
from fsarchive.storage import duck
from fsarchive.storage.duck import Connection
from fsarchive.tables.spool import GAPS, Spool, Spooled

_UNCHANGED = "parent, name, inode, mtime, mtime_ns, ctime, ctime_ns"


def resume(
    job: Job, work: Path, checkpoints: Checkpoints, db: Connection, limits: ScanLimits
) -> tuple[list[SortedFile], Spooled, list[Task]]:
    """The entries and gaps that are known, and what is still to be listed."""
    saved = checkpoints.last()
    old_gaps = Spooled(work, GAPS, tuple(saved.gaps)).rows()
    with ExitStack() as stack:

        def table(rows: str | Listed) -> str:
            return stack.enter_context(duck.named(db, rows))

        unwritten = table(Listed(work, saved.entries, schema.OBSERVED, low=saved.low))
        old = f"(from {checkpoints.rows_in(saved.parts)} union all from {unwritten})"
        folders = table(f"select path_of(parent, name) as path, {_UNCHANGED} from {old} where kind = 'dir'")
        known = {"folders": folders, "gaps": old_gaps}
        restated = _restated(job, work, db, folders)
        stale = table(sql.render("scan/resume_stale", **known, restated=restated, unchanged=_UNCHANGED))

        again = _paths(db, f"from {stale}")
        relisted, new_gaps, subfolders = Spool(work, schema.OBSERVED), Spool(work, GAPS), []
        for listing in _one_level(job, [Task(path) for path in again]):
            subfolders += limits.apply(listing)
            relisted.add(listing.entries)
            new_gaps.add_gaps(listing.gaps)
        in_stale = f"(from {folders} where parent in (from {stale}))"
        still_there = f"(from {relisted.rows()} where kind = 'dir')"
        vanished = table(f"select path from {in_stale} anti join {still_there} using (parent, name)")

        known |= {"stale": stale, "vanished": vanished, "scope": sql.literal(job.scope)}
        entries = SortedFiles(work, job.listed)
        entries.add_query(db, sql.render("scan/resume_entries", **known, old=old, new=relisted.rows()))
        gaps = Spooled.of(db, sql.render("scan/resume_gaps", **known, new=new_gaps.rows()), work, GAPS)
        seen, gone = _paths(db, f"select path from {in_stale}"), _paths(db, f"from {vanished}")

    left = [task for task in saved.frontier if task.folder not in again]
    left += [task for task in subfolders if task.folder not in seen]
    left = [task for task in left if gone.isdisjoint([*names.ancestors(task.folder), task.folder])]
    return entries.written(), gaps, left


def _restated(job: Job, work: Path, db: Connection, folders: str) -> str:
    """The folders' entries as they are now."""
    restated = Spool(work, schema.OBSERVED)
    restated.add(job.tree.stat(job.scope).entries)
    rows = db.execute(
        "select p.path, p.inode, string_agg(f.name || chr(0), '') "
        f"from {folders} f join {folders} p on f.parent = p.path group by all"
    )
    while siblings := rows.fetchmany(65_536):
        for listing in _one_level(
            job, [Task(path, inode, names.decode(inside)) for path, inode, inside in siblings]
        ):
            restated.add(listing.entries)
    return restated.rows()


def _one_level(job: Job, tasks: list[Task]) -> Iterable[Listing]:
    return Walk(job.tree, tasks, lambda _: [], job.options.listers)


def _paths(db: Connection, query: str) -> set[str]:
    return {path for (path,) in db.execute(query).fetchall()}
