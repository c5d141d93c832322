"""Crawling a job's folder into spools, with checkpoints from which an interrupted run goes on."""

import json
import logging
from collections.abc import Generator, Set
from contextlib import closing
from dataclasses import asdict
from typing import NamedTuple

from fsarchive import names, times
from fsarchive.progress import progress_bar
from fsarchive.scan.cluster_tasks import ClusterTasks
from fsarchive.scan.job import Job
from fsarchive.scan.resume import resume
from fsarchive.scan.sorted_files import Listed, SortedFiles
from fsarchive.scan.workspace import Workspace
from fsarchive.sources.limits import Listable
from fsarchive.sources.tree import Listing, Task
from fsarchive.sources.walk import Walk
from fsarchive.storage.duck import Connection
from fsarchive.tables.spool import GAPS, Spool, Spooled
from fsarchive.version import __version__
from fsarchive.writing.private import RESUMABLE_FOR

log = logging.getLogger("fsarchive")


class Crawled(NamedTuple):
    entries: Listed
    gaps: Spooled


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
            and not job.look
            and saved.get("purpose") == self._purpose
            and -times.SKEW < job.options.clock() - saved["saved_at"] < RESUMABLE_FOR
        )
        self._saved = saved if usable else {}
        self.time: int = saved["time"] if usable else scan_time
        self._entries = SortedFiles(work.folder, job.listed)
        self._gaps = Spool(work.folder, GAPS)

    @property
    def resumed(self) -> bool:
        return bool(self._saved)

    def run(self, db: Connection, unmounted: Set[str], cluster: ClusterTasks | None) -> Crawled:
        with (
            closing(self._listings(db, unmounted, cluster)) as listings,
            progress_bar("Listing", " entries", shown=self._job.options.progress) as advance,
        ):
            for listing in listings:
                self._add(listing)
                advance(listing.spooled_rows or len(listing.entries))
        return Crawled(self._entries.finished(), self._gaps.finished())

    def _listings(
        self, db: Connection, unmounted: Set[str], cluster: ClusterTasks | None
    ) -> Generator[Listing, None, None]:
        job = self._job
        if job.scope in unmounted:
            return
        if job.look:
            yield from job.look.listings(unmounted)
            return
        limits = job.limits(unmounted, self._work.folder)
        top = job.tree.stat(job.scope)
        self._gaps.add_gaps(top.gaps)
        if top.entries["kind"].to_pylist() != ["dir"]:
            return
        self._entries.add(top.entries)
        if isinstance(job.tree, Listable):
            yield from job.tree.listings(job.scope, limits)
            return
        tasks = [Task(job.scope, top.entries["inode"][0].as_py())]
        if self.resumed:
            entries, gaps, tasks = resume(job, self._work.folder, self._saved, db, limits)
            self._entries.adopt(entries)
            self._gaps.adopt(list(gaps.files))
        if cluster:
            walk = Walk(job.tree, tasks, limits.apply, cluster.slots(), cluster.lister(limits))
        else:
            walk = Walk(job.tree, tasks, limits.apply, job.options.listers)
        is_resumable = job.tree.traits.folder_times
        for listing in walk:
            yield listing
            if is_resumable and self._work.checkpoint_due():
                self._checkpoint(walk.frontier)
        if is_resumable and self._work.worth_keeping():
            self._checkpoint([])

    def _add(self, listing: Listing) -> None:
        if listing.spooled:
            self._entries.adopt(listing.spooled)
        else:
            self._entries.add(listing.entries)
        self._gaps.add_gaps(listing.gaps)
        if log.isEnabledFor(logging.DEBUG):
            for folder in listing.entries["parent"].unique().to_pylist():
                log.debug("listed folder %s", names.printable(folder))

    def _checkpoint(self, frontier: list[Task]) -> None:
        checkpoint = {
            "purpose": self._purpose,
            "time": self.time,
            "saved_at": self._job.options.clock(),
            "spools": [[run.file for run in self._entries.sync()], self._gaps.sync()],
            "frontier": [(task.folder, task.inode, task.rest.hex()) for task in frontier],
        }
        self._work.save("listing", checkpoint)
