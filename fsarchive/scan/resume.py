"""Taking over an interrupted run's listing. Folders whose names have changed since are listed again."""

from collections.abc import Iterable
from typing import Any

from fsarchive import names, schema, sql
from fsarchive.scan.job import Job
from fsarchive.scan.sorted_files import Listed, SortedFiles
from fsarchive.scan.workspace import Workspace
from fsarchive.sources.limits import ScanLimits
from fsarchive.sources.tree import Listing, Task
from fsarchive.sources.walk import Walk
from fsarchive.storage.duck import Connection
from fsarchive.tables.spool import GAPS, Spool


def resume(
    job: Job,
    work: Workspace,
    saved: dict[str, Any],
    db: Connection,
    limits: ScanLimits,
    *,
    into: tuple[SortedFiles, Spool],
) -> list[Task]:
    """Fill the spools of entries and gaps, and return what is still to be listed."""
    db.register("saved_entries", Listed(work.folder, saved["spools"][0], schema.OBSERVED))
    gaps = Spool(work.folder, GAPS, saved["spools"][1]).rows()
    db.execute(sql.render("scan/resume_folders"))
    db.execute(sql.render("scan/resume_stale", restated=_restat_folders(job, work, db), gaps=gaps))

    stale = _paths(db, "from stale")
    relisted, new_gaps, subfolders = Spool(work.folder, schema.OBSERVED), Spool(work.folder, GAPS), []
    for listing in _one_level(job, [Task(path) for path in stale]):
        subfolders += limits.apply(listing)
        relisted.add(listing.entries)
        new_gaps.add_gaps(listing.gaps)
    spools = {"relisted": relisted.rows(), "gaps": gaps, "new_gaps": new_gaps.rows()}
    db.execute(sql.render("scan/resume_merge", **spools, scope=sql.literal(job.scope)))
    into[0].add_query(db, "from resumed_entries")
    into[1].add_query(db, "from resumed_gaps")

    known = _paths(db, "select path from saved_folders where parent in (from stale)")
    frontier = (Task(path, inode, bytes.fromhex(rest)) for path, inode, rest in saved["frontier"])
    left = [task for task in frontier if task.folder not in stale]
    left += [task for task in subfolders if task.folder not in known]
    gone = _paths(db, "from vanished")
    db.execute("drop table saved_folders")
    return [task for task in left if gone.isdisjoint([*names.ancestors(task.folder), task.folder])]


def _restat_folders(job: Job, work: Workspace, db: Connection) -> str:
    restated = Spool(work.folder, schema.OBSERVED)
    restated.add(job.tree.stat(job.scope).entries)
    rows = db.execute(
        "select p.path, p.inode, string_agg(f.name || chr(0), '') "
        "from saved_folders f join saved_folders p on f.parent = p.path group by all"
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
