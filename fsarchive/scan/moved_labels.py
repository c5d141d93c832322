"""Recognising a labelled folder after it was renamed or moved.

A label belongs to a path, so a move could expose the folder.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fsarchive import names, sql
from fsarchive.errors import ConfirmationError, option
from fsarchive.history.labelling import LIKENESS
from fsarchive.posix import birth
from fsarchive.scan.job import Job
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Task, Tree
from fsarchive.storage.duck import Connection
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.units import counted
from fsarchive.views.state import State


class LabelMoved(ConfirmationError):
    """The message goes into the run log of a source with the wrong label. So only `advice` names the folder."""

    def __init__(self, advice: str) -> None:
        super().__init__("a folder needs another label; nothing was recorded")
        self.advice = advice


class MovedFolder(NamedTuple):
    path: str
    was: str
    label: str
    source: str


def check(job: Job, tables: Tables, listing: str) -> None:
    """Refuse a listing with a folder that is recorded, now or in the past, under another label."""
    others = tuple(c for c in job.base.catalogs() if c.label not in ("", job.catalog.label))
    if job.options.yes:
        return
    found = search(tables.connection, job.state, job.tree, job.scope, listing, State(job.base.store, others))
    if job.options.label:  # a label given for this very folder is the user's decision
        found = [moved for moved in found if moved.path != job.source.root]
    if found:
        raise LabelMoved(_advice(job, found))


def search(
    db: Connection, own: State, tree: Tree, top: str, listing: str, labelled: State
) -> list[MovedFolder]:
    """The topmost labelled folders in a listing of `top`. `own` has just the source that was listed."""
    [source] = own.sources
    # This machine may have scanned the labelled folder under another host name.
    labelled = labelled.narrowed(
        lambda s: (
            s.host == source.host or (s.is_disk and isinstance(tree, LocalTree) and s.machine == tree.origin)
        )
    )
    if not labelled.sources:
        return []
    arrived = sql.render("scan/arrived", listing=listing, own=own.entries(spans.subtree(top)))
    db.execute(f"create temp table arrived as {arrived}")
    found = _Search(db, own, tree, labelled, listing).topmost()
    db.execute("drop table arrived")
    return found


def _advice(job: Job, found: list[MovedFolder]) -> str:
    first = max(found, key=lambda moved: names.depth(moved.path))  # labels are given from the inside out
    more = f" (and {counted(len(found) - 1, 'more folder')} like it)" if len(found) > 1 else ""
    landing = f"with the label '{job.catalog.label}'" if job.catalog.label else "open to all"
    return (
        f"{first.path} looks like the folder {first.was}, which is labelled '{first.label}'{more}; nothing was "
        f"recorded. To keep the label, first record the new path with {option('vis', first.label)}. "
        f"To record it {landing}, add {option('yes', True)}"
    )


class _Search:
    """It reads the table `arrived`."""

    def __init__(self, db: Connection, own: State, tree: Tree, labelled: State, listing: str) -> None:
        self._db, self._own, self._tree, self._labelled, self._listing = db, own, tree, labelled, listing
        self._sources = {source.id: source for source in labelled.sources}
        self._found: dict[tuple[str, str], MovedFolder] = {}

    def topmost(self) -> list[MovedFolder]:
        if self._db.execute("from arrived limit 1").fetchall() and self._narrow():
            for search in (self._by_inode(), self._by_files()):
                for moved in map(self._widened, search):
                    self._found[moved.path, moved.label] = moved
        return [moved for moved in self._found.values() if not self._is_in_found(moved, itself=False)]

    def _narrow(self) -> bool:
        """Keep the sources that share an inode or a file with what arrived. Returns whether there are any."""
        rows = {
            "listing": self._listing,
            "labelled": self._labelled.stored(spans.EVERYTHING, ever=True),
        }
        alike = {
            source
            for (source,) in self._db.execute(
                sql.render("scan/alike_sources", **rows, likeness=LIKENESS)
            ).fetchall()
        }
        self._labelled = self._labelled.narrowed(lambda source: source.id in alike)
        return bool(alike)

    def _by_inode(self) -> Iterator[MovedFolder]:
        for moved, (same_time, same_name, existed_at) in self._candidates("scan/moved_by_inode"):
            if same_time:
                yield moved
            elif not any(s.settings.ignore_inodes for s in (*self._own.sources, self._sources[moved.source])):
                # A folder that reuses an inode was born later, but its files may reuse names and inodes too.
                tree = self._tree
                born = (
                    birth.of_path(tree.real(moved.path))
                    if isinstance(tree, LocalTree) and existed_at
                    else None
                )
                if born <= existed_at if born else same_name:
                    yield moved

    def _by_files(self) -> Iterator[MovedFolder]:
        """Recognise a moved folder by its files.

        If they are still in the labelled folder, this one is a deliberate copy.
        """
        for moved, (witness,) in self._candidates("scan/moved_by_files"):
            if not self._holds(moved.was, witness):
                yield moved

    def _candidates(self, template: str) -> Iterator[tuple[MovedFolder, list[Any]]]:
        rows = {"labelled": self._labelled.versions(), "own": self._own.entries()}
        query = sql.render(template, **rows, listing=self._listing, likeness=LIKENESS)
        for path, was, label, source, *evidence in self._db.execute(query).fetchall():
            if not self._is_in_found(moved := MovedFolder(path, was, label, source), itself=True):
                yield moved, evidence

    def _is_in_found(self, moved: MovedFolder, *, itself: bool) -> bool:
        folders = names.ancestors(moved.path) + [moved.path] * itself
        return any((folder, moved.label) in self._found for folder in folders)

    def _widened(self, moved: MovedFolder) -> MovedFolder:
        """Go up to the folder that was moved, which may itself have no files to recognise it by."""
        while moved.was != self._sources[moved.source].root:
            (parent, name), (old_parent, old_name) = names.split(moved.path), names.split(moved.was)
            is_new = f"from arrived where is_new and path = {sql.literal(parent)}"
            if (
                name != old_name
                or self._tree.stat(old_parent).entries["kind"].to_pylist() == ["dir"]
                or not self._db.execute(is_new).fetchall()
            ):
                break
            moved = moved._replace(path=parent, was=old_parent)
        return moved

    def _holds(self, folder: str, name: str) -> bool:
        tasks = [Task(folder)]
        while tasks:
            listing = self._tree.list(tasks)
            if name in listing.entries["name"].to_pylist():
                return True
            tasks = listing.unfinished
        return False
