"""Looking at just the paths that a list of changes names, and at the folders above them.

The list is a hint: only what the tree shows is recorded. A folder is passed through only if it is still the one
that was recorded, with the same permissions. Any other is listed in full. So if a folder is moved
away, edited and moved back, only its own entry is seen to have changed.
"""

import os
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa
import pyarrow.compute as pc

from fsarchive import names
from fsarchive.posix.opening import closing, open_folder
from fsarchive.progress import Advance, progress_bar
from fsarchive.repository.groups import dropped_columns
from fsarchive.scan.extent import Extent
from fsarchive.scan.job import Job
from fsarchive.scan.look import Look
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import LeftOut, Listing, Task
from fsarchive.sources.walk import Walk
from fsarchive.tables import spans
from fsarchive.tables.spool import GAPS, Spool
from fsarchive.times import LATEST
from fsarchive.views.open_errors import open_errors
from fsarchive.views.parts import with_parts

Row = dict[str, Any]
_IDENTITY = ("volume", "inode", "btime")
# A folder that was opened to more people must not show them what was removed from it while it was closed.
_ACCESS = ("mode", "uid", "gid", "has_acl", "acl")
_COMPARED = (*_IDENTITY, *_ACCESS, "ctime", "ctime_ns")
_TIMES = ("btime", "ctime")
NEW_SETTINGS = "its settings have changed"


def why_in_full(job: Job) -> str | None:
    """Why the source's record cannot be brought up to date from a list, if so."""
    before = job.catalog.source(job.source.id)
    if not before or not before.entries.current:
        return "it had no record yet"
    # After a split, the record is still that of the outer source's settings.
    is_split = before.excludes_since == LATEST or before.limits_at(None) != before.limits
    if is_split or before.settings != job.source.settings:
        return NEW_SETTINGS
    if before.is_imported:
        return "its record is another tool's listing"
    return "it is a zip file" if before.is_zip else None


def look(job: Job, paths: Set[str], folder: Path) -> Look | None:
    """None if the root itself has to be listed in full. The rows are kept in `folder`."""
    with progress_bar("Listing", " entries", shown=job.options.progress) as advance:
        looker = _Looker(job, paths, folder, advance)
        if not looker.enter_root():
            return None
        looker.visit(paths)
        looker.visit(looker.affected())
        return looker.result()


class _Looker:
    def __init__(self, job: Job, paths: Set[str], folder: Path, advance: Advance) -> None:
        self._job, self._state, self._folder, self._advance = job, job.state, folder, advance
        self._limits = job.limits(work=folder)
        self._entries, self._gaps = Spool(folder, job.listed), Spool(folder, GAPS)
        self._listed = {*paths}
        self._steps = {job.source.root}  # the listed paths, and the folders on the way to them
        self._looked = set[str]()  # those of them whose folder was asked
        self._known = set[str]()  # those that exist, or did
        self._left_out = set[str]()
        self._trees = set[str]()
        self._entered = dict[str, Task]()
        self._recorded_folders = dict[str, Row]()
        self._refilled = list[str]()  # listed folders whose names have changed, and are still to be compared

    def enter_root(self) -> bool:
        root = self._job.source.root
        self._read_record({root})
        top = self._job.tree.stat(root)
        now = _folders(top.entries).get(root)
        if top.gaps or not now or not self._is_as_recorded(root, now):
            return False
        self._looked.add(root)
        self._keep(top)
        self._enter(Task(root, now["inode"]), now)
        return True

    def visit(self, paths: Iterable[str]) -> None:
        """From the top down, so that no path is reached through a link, or a folder that scans leave out."""
        steps = self._new_steps(paths)
        while steps or self._refilled:
            self._read_record(steps)
            levels = defaultdict[int, dict[str, set[str]]](lambda: defaultdict(set))
            for parent, name in map(names.split, steps):
                levels[names.depth(parent)][parent].add(name)
            for _, wanted in sorted(levels.items()):
                self._level({folder: its for folder, its in wanted.items() if folder in self._entered})
            steps = self._new_steps(self._children_of_refilled())

    def affected(self) -> list[str]:
        """The files that a change concerns although no list would name them: the other names of a hard link,
        and where only possible twins are hashed, the files of the same size.

        Finding those names reads the inodes of the whole source. A listed name that is excluded, or that lies
        in another source, does not lead to them.
        """
        listed, rows = self._entries.rows(), self._state.stored(spans.EVERYTHING)
        seen = f"select kind, inode, nlink from {listed}"
        if self._job.source.has_links:
            seen += f" union all select kind, inode, nlink from {self._extent().recorded(self._state)}"
        linked = f"select inode from ({seen}) where kind <> 'dir' and nlink > 1"
        terms = [f"inode in ({linked})"] if self._state.fetch(f"{linked} limit 1") else []
        if self._job.source.settings.content == "duplicates":
            terms.append(f"sha256 is null and size in (select size from {listed} where kind = 'file')")
        query = " union ".join(
            f"select path_of(parent, name) from {rows} where kind <> 'dir' and {term}" for term in terms
        )
        return [path for (path,) in self._state.fetch(query)] if terms else []

    def result(self) -> Look:
        extent, left_out = self._extent(), Extent.of(self._left_out)
        passed_over = {}
        for path in self._listed - self._known:
            if left_out.covers(path):
                passed_over[path] = "excluded"
            elif not extent.covers(path):
                passed_over[path] = "unknown"
        return Look(extent, self._entries.finished(), self._gaps.finished(), passed_over)

    def _extent(self) -> Extent:
        return Extent.of(self._trees, self._looked).kept_in(self._folder)

    def _new_steps(self, paths: Iterable[str]) -> set[str]:
        steps = set[str]()
        for path in paths:
            while path not in self._steps:
                self._steps.add(path)
                steps.add(path)
                path = names.split(path)[0]
        return steps

    def _read_record(self, paths: Set[str]) -> None:
        if not paths:
            return
        values = ", ".join(f"{c}: epoch_us({c})" if c in _TIMES else f"{c}: {c}" for c in _COMPARED)
        folder = f"case when kind = 'dir' then {{{values}, is_unseen: last_seen is not null}} end"
        rows = Extent.of((), paths).kept_in(self._folder).recorded(self._state)
        for path, row in self._state.fetch(f"select path_of(parent, name), {folder} from {rows}"):
            self._known.add(path)
            if row:
                self._recorded_folders[path] = row

    def _level(self, wanted: Mapping[str, Set[str]]) -> None:
        """Look at some names in some folders, and list in full what cannot be passed through."""
        paths = {names.join(folder, name) for folder, its in wanted.items() for name in its}
        self._looked |= paths
        new, stayed = [], set[str]()
        for listing in self._one_level(self._tasks(wanted)):
            rows = listing.entries
            listing.entries = rows.filter(pa.array([path in paths for path in _paths(rows)], pa.bool_()))
            listing.gaps = [gap for gap in listing.gaps if gap.path in paths or gap.path in wanted]
            subfolders = {task.folder: task for task in self._limits.apply(listing)}
            self._trees.update(gap.path for gap in listing.gaps if gap.kind in ("unlisted", "vanished"))
            self._keep(listing)
            for path, now in _folders(listing.entries).items():
                task = subfolders.get(path)
                if not self._is_as_recorded(path, now):
                    self._trees.add(path)
                    new += [task] if task else []
                    continue
                stayed.add(path)
                if task:
                    self._enter(task, now)
        # All that a folder held goes with it.
        self._trees.update(filter(self._recorded_folders.__contains__, paths - stayed))
        for listing in Walk(self._job.tree, new, self._limits.apply, self._job.options.listers):
            self._keep(listing)

    def _tasks(self, wanted: Mapping[str, Set[str]]) -> list[Task]:
        """A disk is asked about just the wanted names. A server lists the whole folder."""
        tree, tasks = self._job.tree, [self._entered[folder] for folder in wanted]
        if not isinstance(tree, LocalTree):
            return tasks

        def narrowed(task: Task) -> Task | None:
            # A disk that ignores case would also answer for a spelling that no file has.
            present = _names_in(tree, task.folder)
            if not present:  # the lister tells an empty folder from one that cannot be listed
                return task
            rest = b"".join(
                name + b"\0" for name in map(names.decode, wanted[task.folder]) if name in present
            )
            return task._replace(rest=rest) if rest else None

        threads = max(1, min(self._job.options.listers, len(tasks)))
        with ThreadPoolExecutor(threads, "fsarchive-list") as pool:
            shares = pool.map(lambda start: list(map(narrowed, tasks[start::threads])), range(threads))
            return [task for share in shares for task in share if task]

    def _one_level(self, tasks: list[Task]) -> Iterable[Listing]:
        return Walk(self._job.tree, tasks, lambda _: [], self._job.options.listers)

    def _keep(self, listing: Listing) -> None:
        self._entries.add(listing.entries)
        self._gaps.add_gaps(listing.gaps)
        self._known.update(filter(self._steps.__contains__, _paths(listing.entries)))
        left_out = (gap.path for gap in listing.gaps if gap.kind in get_args(LeftOut))
        self._left_out.update(filter(self._steps.__contains__, left_out))
        self._advance(len(listing.entries))

    def _is_as_recorded(self, path: str, now: Row) -> bool:
        """Whether a folder is the recorded one, the last scan saw into it, and the same people can enter it."""
        old = self._recorded_folders.get(path)
        if not old or old["is_unseen"] or path in self._unread:
            return False
        is_identified = old["inode"] is not None and not self._job.source.settings.ignore_inodes
        if path in self._listed and not is_identified:
            return False
        compared = {*_ACCESS, *(_IDENTITY if is_identified else ())} - self._dropped
        return all(old[column] in (None, now[column]) for column in compared)

    def _enter(self, task: Task, now: Row) -> None:
        self._entered[task.folder] = task
        old = self._recorded_folders[task.folder]
        is_untouched = old["ctime"] is not None and all(old[c] == now[c] for c in ("ctime", "ctime_ns"))
        if task.folder in self._listed and not is_untouched:
            self._refilled.append(task.folder)

    def _children_of_refilled(self) -> set[str]:
        """Those that are gone, which `find` and its like cannot name.

        Without a birth time, a new folder may have the old one's inode. Then all its children count.
        """
        folders, self._refilled = sorted(self._refilled), []
        if not folders:
            return set()
        keys = spans.children_of(folders)
        state = with_parts(
            self._state,
            lambda part: bisect_left(folders, part.first[0]) < bisect_right(folders, part.last[0]),
        )
        query = f"select path_of(parent, name) from {state.stored(spans.Span('/', (keys,)))}"
        recorded, present = {path for (path,) in self._state.fetch(query)}, set[str]()
        for listing in self._one_level([self._entered[folder] for folder in folders]):
            present.update(_paths(listing.entries), (gap.path for gap in listing.gaps))
        unsure = {folder for folder in folders if self._recorded_folders[folder]["btime"] is None}
        children = recorded - present
        children.update(path for path in present if names.split(path)[0] in unsure)
        self._listed |= children
        return children

    @cached_property
    def _unread(self) -> set[str]:
        if not self._job.catalog.errors:
            return set()
        return {path for (path,) in self._state.fetch(f"select path from {open_errors(self._state)}")}

    @cached_property
    def _dropped(self) -> Set[str]:
        return dropped_columns(self._job.base.manifest.groups)


def _names_in(tree: LocalTree, folder: str) -> set[bytes]:
    try:
        with closing(open_folder(tree.real(folder))) as descriptor:
            return set(map(os.fsencode, os.listdir(descriptor)))
    except OSError:
        return set()


def _paths(entries: pa.Table) -> Iterator[str]:
    return map(names.join, entries["parent"].to_pylist(), entries["name"].to_pylist())


def _folders(entries: pa.Table) -> dict[str, Row]:
    """By path, the compared columns. One that the tree lacks is None."""
    rows = entries.filter(pc.equal(entries["kind"], "dir"))
    columns = {c: rows[c] if c in rows.column_names else pa.nulls(len(rows)) for c in _COMPARED}
    columns |= {column: columns[column].cast(pa.int64()) for column in _TIMES}
    return dict(zip(_paths(rows), pa.table(columns).to_pylist(), strict=True))
