"""Crawling a job's folder into spools, with checkpoints from which an interrupted run goes on."""

import json
import logging
from collections.abc import Iterable, Set
from dataclasses import asdict

from fsarchive import names, times
from fsarchive.progress import progress_bar
from fsarchive.scan.cluster_tasks import ClusterTasks
from fsarchive.scan.job import Job
from fsarchive.scan.resume import resume
from fsarchive.scan.sorted_files import SortedFiles
from fsarchive.scan.workspace import Workspace
from fsarchive.sources.limits import Listable
from fsarchive.sources.tree import Listing, Task
from fsarchive.sources.walk import Walk
from fsarchive.storage.duck import Connection
from fsarchive.tables.spool import GAPS, Spool
from fsarchive.version import __version__
from fsarchive.writing.private import RESUMABLE_FOR

log = logging.getLogger("fsarchive")


class Crawl:
    def __init__(self, job: Job, work: Workspace, scan_time: int) -> None:
        self._job, self._work = job, work
        saved = work.load("listing")
        # A saved listing can be reused only with the same settings, neighbouring sources, previous scan and
        # release.
        inner = sorted(job.limits().elsewhere)
        self._purpose = json.dumps([asdict(job.source.settings), job.source.head, inner, __version__])
        usable = (
            job.tree.traits.folder_times
            and saved.get("purpose") == self._purpose
            and -times.SKEW < job.options.clock() - saved["saved_at"] < RESUMABLE_FOR
        )
        self._saved = saved if usable else {}
        self.time: int = saved["time"] if usable else scan_time
        self.entries = SortedFiles(work.folder, job.listed)
        self.gaps = Spool(work.folder, GAPS)

    @property
    def resumed(self) -> bool:
        return bool(self._saved)

    def query_memory(self) -> int:
        """DuckDB's share for this tree, as listed so far or as recorded."""
        listed = sum(mark.rows for run in self.entries.written() for mark in run.marks)
        recorded = sum(part.rows for part in self._job.source.entries.current)
        return self._job.options.query_memory(
            max(listed, recorded) * (self._job.source.settings.content != "none")
        )

    def run(self, connection: Connection, held: Set[str], cluster: ClusterTasks | None) -> None:
        job = self._job
        if job.scope in held:
            return
        limits = job.limits(held, self._work.folder)
        top = job.tree.stat(job.scope)
        self.gaps.add_gaps(top.gaps)
        if top.entries["kind"].to_pylist() != ["dir"]:
            return
        self.entries.add(top.entries)
        if isinstance(job.tree, Listable):
            self._take(job.tree.listings(job.scope, limits))
            return
        tasks = [Task(job.scope, top.entries["inode"][0].as_py())]
        if self.resumed:
            tasks = resume(job, self._work, self._saved, connection, limits, into=(self.entries, self.gaps))
        resumable, submit = (
            job.tree.traits.folder_times,
            cluster.lister(limits) if cluster else None,
        )
        walk = Walk(
            job.tree,
            tasks,
            limits.apply,
            cluster.slots() if cluster else job.options.listers,
            submit,
        )
        with progress_bar("Listing", " entries", shown=job.options.progress) as advance:
            for listing in walk:
                self._add(listing)
                advance(listing.spooled_rows or len(listing.entries))
                if resumable and self._work.checkpoint_due():
                    self._checkpoint(walk.frontier)
        if resumable and self._work.worth_keeping():
            self._checkpoint([])

    def _take(self, listings: Iterable[Listing]) -> None:
        with progress_bar("Listing", " entries", shown=self._job.options.progress) as advance:
            for listing in listings:
                self._add(listing)
                advance(len(listing.entries))

    def _add(self, listing: Listing) -> None:
        if listing.spooled:
            self.entries.adopt(listing.spooled)
        else:
            self.entries.add(listing.entries)
        self.gaps.add_gaps(listing.gaps)
        if log.isEnabledFor(logging.DEBUG):
            for folder in listing.entries["parent"].unique().to_pylist():
                log.debug("listed folder %s", names.printable(folder))

    def _checkpoint(self, frontier: list[Task]) -> None:
        checkpoint = {
            "purpose": self._purpose,
            "time": self.time,
            "saved_at": self._job.options.clock(),
            "spools": [[run.file for run in self.entries.sync()], self.gaps.sync()],
            "frontier": [(task.folder, task.inode, task.rest.hex()) for task in frontier],
        }
        self._work.save("listing", checkpoint)
