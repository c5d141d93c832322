"""Turning a listing into the source's new tables, section by section, on threads or on a cluster's workers."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from fsarchive import names
from fsarchive.history import totals
from fsarchive.progress import progress_bar
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.scan import changes
from fsarchive.scan.changes import Terms
from fsarchive.scan.cluster_tasks import ClusterTasks
from fsarchive.scan.job import Job
from fsarchive.scan.listing import Crawl
from fsarchive.scan.sections import sections
from fsarchive.scan.sorted_files import Listed, SortedFile
from fsarchive.scan.workspace import Workspace
from fsarchive.schema import IMPORTED
from fsarchive.storage.files import Files, Key
from fsarchive.tables import parquet, spans
from fsarchive.tables.index import building
from fsarchive.tables.parquet import Tables
from fsarchive.tasks import in_order

T = TypeVar("T")
_FEW_CHANGES = 64  # with changes in more places, all folders are added up again


class Differences(NamedTuple):
    candidates: list[SortedFile]
    buckets: dict[Key, changes.Buckets]  # for each section that differs, by its first key


class SectionWriter:
    def __init__(
        self,
        job: Job,
        work: Workspace,
        tables: Tables,
        cluster: ClusterTasks | None,
        crawl: Crawl,
        held: list[str],
    ) -> None:
        self._job, self._tables, self._cluster, self._gaps = job, tables, cluster, crawl.gaps
        self._listing, self._memory = crawl.entries.written(), crawl.query_memory()
        self._sections = list(sections(job.source.entries.current, self._listing))
        listed, starts = (
            Listed(work.folder, [run.file for run in self._listing], job.listed),
            [s.low for s in self._sections],
        )
        self._runs = dict(zip(starts, listed.by_range(starts), strict=True))
        scope = spans.subtree(job.scope)
        self._open = {s.low: s for s in self._sections if s.meets(scope)}  # those that may have changed
        self._terms = Terms(
            source=replace(job.source, tables={}),
            folder=job.catalog.folder(job.source),
            scope=job.scope,
            time=crawl.time,
            last_covered=job.state.checked.sql([job.source], spans.subtree(job.scope)),
            listed=job.listed,
            shared_paths=job.tree.traits.shared_paths,
            work=work.folder,
            held=held,
            gaps=crawl.gaps.written(),
            unstored=[],
        )

    def compare(self, unstored: list[str]) -> Differences:
        """What has to be read, and where the sections differ. `unstored` is a spool of folders."""
        calls = [(replace(self._terms, unstored=unstored), s, self._runs[s.low]) for s in self._open.values()]
        found = dict(zip(self._open, self._run("Comparing", changes.compare, calls), strict=True))
        candidates = [file for each in found.values() if each for file in each.candidates]
        return Differences(candidates, {low: each.buckets for low, each in found.items() if each})

    def write(
        self, read: Differences | None, errors: list[str], errors_changed: bool
    ) -> tuple[Source, Counter[str]]:
        """The source with its new tables, and the number of entries with each outcome.

        `errors` is a spool of paths.
        """
        source, writer = self._job.source, self._tables.writer
        entries, results = self._entries(read)
        counts = sum((result.counts for result in results), Counter[str]())
        source = self._indexed(source.with_tables(entries=entries))
        reach = [result.changed for result in results] + [[self._job.scope]] * errors_changed
        if reach.count([]) < len(reach) or not source.has_newest:
            changed = names.topmost(path for paths in reach for path in paths or ())
            is_narrow = None not in reach and len(changed) <= _FEW_CHANGES
            catalog, terms = Catalog(self._job.catalog.id), self._terms
            call = catalog, source, terms.work, errors, terms.time, changed if is_narrow else None
            [source] = self._run("Adding up", totals.finish_scan_totals, [call])
            writer.adopt(source.files())
        return source, counts

    def _indexed(self, source: Source) -> Source:
        """A damaged summary would stop the adding up, so its index is made again."""
        is_intact = self._tables.writer.store.is_intact
        sound = tuple(
            index for index in source.entries.indexes if not index.summary or is_intact(index.summary)
        )
        source = source.with_tables(entries=replace(source.entries, indexes=sound))
        source, batches = building.due(
            self._job.catalog, source, self._job.options.indexed_parts, self._job.options.writers
        )
        with_names = (
            self._job.tree.origin != IMPORTED
        )  # sorting them would take as long as all the rest of an import
        built = self._run(
            "Indexing", building.build, [(self._terms.folder, parts, with_names) for parts in batches]
        )
        self._tables.writer.adopt(file for index in built for file in index.files())
        return building.with_indexes(source, built)

    def _entries(self, read: Differences | None) -> tuple[Table, list[changes.Applied]]:
        terms, changed = replace(self._terms, gaps=self._gaps.written()), read.buckets if read else self._open
        due = [section for section in self._sections if section.low in changed or section.shares_parts]
        calls = [
            (
                terms,
                s,
                self._runs[s.low],
                read and s.among(read.candidates),
                read and read.buckets.get(s.low, {}),
            )
            for s in due
        ]
        results = self._run("Writing", changes.apply, calls)
        parts = {section.low: section.parts for section in self._sections}
        parts |= {section.low: result.current for section, result in zip(due, results, strict=True)}
        written = Table(tuple(chain(*parts.values())), tuple(chain(*(result.history for result in results))))
        self._tables.writer.adopt(written.files())
        history = self._job.source.entries.history
        if written.history:
            [history] = self._run(
                "Writing", _extended, [(f"{terms.folder}/history", history, written.history)]
            )
        return replace(self._job.source.entries, current=written.current, history=history), results

    def _run(self, title: str, task: Callable[..., T], calls: Sequence[tuple[Any, ...]]) -> list[T]:
        """The results of calling a task with `Tables` of its own, and then each of these arguments."""

        def here(arguments: tuple[Any, ...]) -> T:
            with self._tables.connection.cursor() as cursor:
                return task(Tables(self._tables.writer, cursor), *arguments)

        if not calls:
            return []
        threads = self._job.options.writers
        with (
            progress_bar(title, " parts", len(calls), shown=self._job.options.progress) as advance,
            ThreadPoolExecutor(threads, "fsarchive-write") as pool,
            closing(in_order(pool, here, calls, threads)) as on_threads,
        ):
            coming: Iterable[T] = on_threads
            if self._cluster:
                submit = self._cluster.writer(self._tables.writer.lease, self._memory)
                coming = map(Future.result, [submit(task, *arguments) for arguments in calls])
            elif len(calls) == 1:  # on this thread, which Ctrl-C stops at once
                coming = map(here, calls)
            results = []
            for result in coming:
                results.append(result)
                advance(1)
        return results


def _extended(tables: Tables, folder: str, history: Files, added: Files) -> Files:
    """The history with the sections' files. The small ones are joined, so that their number grows only slowly."""
    small = [file for file in added if file.rows < parquet.PART_ROWS // 4]
    joined = tables.append(
        folder, registry.ENTRY_HISTORY, history, tables.read(small, registry.ENTRY_HISTORY)
    )
    return (*joined, *(file for file in added if file not in small))
