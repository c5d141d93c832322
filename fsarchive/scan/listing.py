"""Crawling a job's folder, and handing over each section as soon as all its rows are listed."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace

from fsarchive import names
from fsarchive.progress import progress_bar
from fsarchive.scan.changes import Piece, Terms
from fsarchive.scan.checkpoints import Checkpoint, Checkpoints
from fsarchive.scan.cluster_tasks import ClusterTasks
from fsarchive.scan.guards import Guards
from fsarchive.scan.job import Job
from fsarchive.scan.ordering import Ordering
from fsarchive.scan.resume import resume
from fsarchive.scan.sections import Sections
from fsarchive.scan.sorted_files import Listed
from fsarchive.scan.workspace import Workspace
from fsarchive.sources.limits import Listable
from fsarchive.sources.tree import Listing, Task
from fsarchive.sources.walk import Walk
from fsarchive.storage.duck import Connection
from fsarchive.storage.files import Files, Key
from fsarchive.tables import spans
from fsarchive.tables.spool import GapSpool

log = logging.getLogger("fsarchive")


class Crawl:
    def __init__(
        self,
        job: Job,
        work: Workspace,
        checkpoints: Checkpoints,
        db: Connection,
        guards: Guards,
        cluster: ClusterTasks | None,
    ) -> None:
        self._checkpoints = checkpoints
        self._job, self._work, self._db, self._guards, self._cluster = job, work, db, guards, cluster
        self._entries = Ordering(work.folder, job.listed)
        self._sections = Sections(job.source.entries.current)
        self.gaps = GapSpool(work.folder)
        self.gaps.add_gaps(list(guards.unmounted.values()))
        self._walk: Walk | None = None

    @property
    def count(self) -> int:
        """Of the listed entries that are not handed over yet."""
        return sum(mark.rows for mark in self._entries.marks)

    def whole(self) -> Listed:
        """List all before any section is handed over."""
        for _ in self._steps(tuple):
            pass
        if self._cluster:
            self._entries.spill()
        self._entries.advance(spans.LAST)
        return self._entries.passed()

    def pieces(self, terms: Terms, written: Callable[[], Files]) -> Generator[Piece, None, None]:
        """All sections, in order. `written` waits for the parts of those so far."""
        if self._entries.reached == spans.LAST:  # after `whole`
            yield from self._passed(terms)
            return
        with closing(self._steps(written)) as steps:
            for reached in steps:
                self._entries.advance(reached)
                yield from self._passed(terms)

    def _passed(self, terms: Terms) -> Iterator[Piece]:
        reached = self._entries.reached
        sections = list(self._sections.before(reached, self._entries.marks))
        if not sections:
            return
        low, high = sections[0].low, sections[-1].high
        self.gaps.add_gaps(self._guards.check_emptied(low, high, reached))
        terms = replace(terms, gaps=self.gaps.from_key(low), unmounted=tuple(self._guards.unmounted))
        listed = self._entries.take([section.low for section in sections], high)
        for section, rows in zip(sections, listed, strict=True):
            yield Piece(terms, section, rows)

    def _steps(self, written: Callable[[], Files]) -> Generator[Key, None, None]:
        """Lists all. Now and then it gives the key before which all is listed."""
        with (
            closing(self._listings()) as listings,
            progress_bar("Listing", " entries", shown=self._job.options.progress) as advance,
        ):
            for listing in listings:
                self._add(listing)
                advance(listing.spooled_rows or len(listing.entries))
                if self._walk and self._entries.has_a_step:
                    yield _reached(self._walk)
                if self._is_resumable and self._work.checkpoint_due(self._entries.rows_in_memory):
                    self._checkpoint(written())
        yield spans.LAST
        if self._is_resumable and self._work.worth_keeping():
            self._checkpoint(written())

    @property
    def _is_resumable(self) -> bool:
        job = self._job
        return bool(self._walk) and job.is_resumable and job.scope not in self._guards.unmounted

    def _listings(self) -> Generator[Listing, None, None]:
        job, cluster = self._job, self._cluster
        if job.scope in self._guards.unmounted:
            return
        if job.look:
            yield from job.look.listings(set(self._guards.unmounted))
            return
        limits = job.limits(set(self._guards.unmounted), self._work.folder)
        top = job.tree.stat(job.scope)
        self.gaps.add_gaps(top.gaps)
        self._guards.note(top)
        if top.entries["kind"].to_pylist() != ["dir"]:
            return
        self._entries.add(top.entries)
        if isinstance(job.tree, Listable):
            yield from job.tree.listings(job.scope, limits)
            return
        tasks = [Task(job.scope, top.entries["inode"][0].as_py())]
        if self._checkpoints.resumed:
            entries, gaps, tasks = resume(job, self._work.folder, self._checkpoints, self._db, limits)
            self._entries.adopt(entries)
            self.gaps.adopt(list(gaps.files))
        if cluster:
            self._walk = Walk(job.tree, tasks, limits.apply, cluster.slots(), cluster.lister(limits))
        else:
            self._walk = Walk(job.tree, tasks, limits.apply, job.options.listers)
        yield from self._walk

    def _add(self, listing: Listing) -> None:
        if listing.spooled:
            self._entries.adopt(listing.spooled)
        else:
            self._entries.add(listing.entries)
        self.gaps.add_gaps(listing.gaps)
        self._guards.note(listing)
        if log.isEnabledFor(logging.DEBUG):
            for folder in listing.entries["parent"].unique().to_pylist():
                log.debug("listed folder %s", names.printable(folder))

    def _checkpoint(self, parts: Files) -> None:
        assert self._walk
        files, copies = self._entries.save()
        checkpoint = Checkpoint(parts, self._sections.low, files, self.gaps.sync(), self._walk.frontier)
        self._checkpoints.save(checkpoint, copies)


def _reached(walk: Walk) -> Key:
    folder = walk.next_folder
    return spans.LAST if folder is None else (folder, "")
