"""Recognising a labelled folder after it was renamed or moved.

A label belongs to a path, so a move could expose the folder.
"""

from typing import NamedTuple

from fsarchive import names, schema, sql
from fsarchive.errors import ConfirmationError, option
from fsarchive.repository.catalog import Source
from fsarchive.scan.extent import Extent
from fsarchive.scan.job import Job
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Task, Tree
from fsarchive.storage.duck import Connection
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.times import LATEST
from fsarchive.units import counted
from fsarchive.views.move_detection import between, facts_on_any_host
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered

_NOW = sql.timestamp(LATEST)
_COLUMNS = schema.ENTRY_HISTORY | {"host": "VARCHAR", "checked_at": "TIMESTAMPTZ"}


class LabelMoved(ConfirmationError):
    """The message goes into the run log of a source with the wrong label. So only `advice` names the folder."""

    def __init__(self, advice: str) -> None:
        super().__init__("a folder needs another label; nothing was recorded")
        self.advice = advice


class MovedFolder(NamedTuple):
    path: str
    was: str
    label: str


def is_needed(job: Job) -> bool:
    """Whether a folder of the listing could have another label. Nothing may then be written before `check`."""
    return not job.options.yes and bool(_within_reach(_labelled(job), job.source, job.tree).sources)


def check(job: Job, tables: Tables, listing: str) -> None:
    """Refuse a listing with a folder that is recorded, now or in the past, under another label."""
    if not is_needed(job):
        return
    found = search(tables.connection, job.state, job.tree, job.extent, listing, _labelled(job))
    if job.options.label:  # a label given for this very folder is the user's decision
        found = [moved for moved in found if moved.path != job.source.root]
    if found:
        raise LabelMoved(_advice(job, found))


def search(
    db: Connection, own: State, tree: Tree, extent: Extent, listing: str, labelled: State
) -> list[MovedFolder]:
    """The topmost labelled folders in a listing. `own` has just the source that was listed."""
    [source] = own.sources
    labelled = _within_reach(labelled, source, tree)
    if not labelled.sources:
        return []
    listed = facts_on_any_host(own, _as_versions(listing, source))
    recorded = facts_on_any_host(own, extent.recorded(own))
    arrived = f"({sql.render('scan/arrived', listed=listed, own=recorded)})"
    if not db.execute(f"select 1 from {arrived} where kind = 'dir' limit 1").fetchall():
        return []
    query = sql.render("scan/alike_sources", labelled=_facts(labelled), arrived=arrived)
    alike, found = {source for (source,) in db.execute(query).fetchall()}, set[MovedFolder]()
    for label, other in ((c.label, s) for c in labelled.catalogs for s in c.sources if s.id in alike):
        state = labelled.only(other)
        known = facts_on_any_host(own, own.stored(spans.EVERYTHING))
        gone = sql.render("scan/maybe_gone", labelled=_facts(state), own=known, now=_NOW)
        query = f"select old_path, path, evidence from {between(f'({gone})', arrived)} where is_folder"
        for was, path, evidence in db.execute(query).fetchall():
            if evidence != "contents" or _has_left(db, tree, state, listing, was, path):
                found.add(MovedFolder(path, was, label))
    tops = {(moved.path, moved.label) for moved in found}
    return sorted(m for m in found if tops.isdisjoint((above, m.label) for above in names.ancestors(m.path)))


def _labelled(job: Job) -> State:
    others = tuple(c for c in job.base.catalogs() if c.label not in ("", job.catalog.label))
    return unfiltered(job.base.store, others)


def _within_reach(labelled: State, source: Source, tree: Tree) -> State:
    """This machine may have scanned a labelled folder under another host name."""
    return labelled.narrowed(
        lambda s: (
            s.host == source.host or (s.is_disk and isinstance(tree, LocalTree) and s.machine == tree.origin)
        )
    )


def _facts(labelled: State) -> str:
    return facts_on_any_host(labelled, labelled.stored(spans.EVERYTHING, ever=True))


def _as_versions(listing: str, source: Source) -> str:
    listed = f"select *, {sql.literal(source.id)} as source, {_NOW} as valid_from from {listing}"
    return f"({listed} union all by name from {sql.rows(_COLUMNS)})"


def _has_left(db: Connection, tree: Tree, labelled: State, listing: str, was: str, path: str) -> bool:
    """Whether a file that both folders have is gone from the old one. If not, the new one is a deliberate copy."""
    old, new = labelled.stored(spans.beneath(was), ever=True), spans.beneath(path).condition
    folder = f"{sql.literal(was.rstrip('/'))} || parent[{len(path.rstrip('/')) + 1}:]"
    shared = f"{old} semi join (select {folder} as parent, name, size from {listing} where {new}) using (parent, name, size)"
    query = f"select parent, name from {shared} where kind <> 'dir' order by checked_at desc, parent, name limit 1"
    for parent, name in db.execute(query).fetchall():
        tasks = [Task(parent)]
        while tasks:
            found = tree.list(tasks)
            if name in found.entries["name"].to_pylist():
                return False
            tasks = found.unfinished
    return True


def _advice(job: Job, found: list[MovedFolder]) -> str:
    first = max(found, key=lambda moved: names.depth(moved.path))  # labels are given from the inside out
    more = f" (and {counted(len(found) - 1, 'more folder')} like it)" if len(found) > 1 else ""
    landing = f"with the label '{job.catalog.label}'" if job.catalog.label else "open to all"
    return (
        f"{first.path} looks like the folder {first.was}, which is labelled '{first.label}'{more}; nothing was "
        f"recorded. To keep the label, first record the new path with {option('vis', first.label)}. "
        f"To record it {landing}, add {option('yes', True)}"
    )
