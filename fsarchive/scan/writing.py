"""Turning a listing into the source's new tables, section by section, on threads or on a cluster's workers."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

from fsarchive import names
from fsarchive.history import totals
from fsarchive.progress import progress_bar
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.scan import changes
from fsarchive.scan.changes import Compared, Differences, Terms
from fsarchive.scan.cluster_tasks import ClusterTasks
from fsarchive.scan.job import Job
from fsarchive.scan.sections import sections
from fsarchive.scan.sorted_files import Listed
from fsarchive.schema import IMPORTED
from fsarchive.storage.files import Files, Key
from fsarchive.tables import parquet
from fsarchive.tables.index import building
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spool import Spooled
from fsarchive.tasks import in_order

T = TypeVar("T")
_FEW_CHANGES = 64  # with changes in more places, all folders are added up again


class SectionWriter:
    def __init__(
        self, job: Job, tables: Tables, cluster: ClusterTasks | None, listed: Listed, terms: Terms
    ) -> None:
        self._job, self._tables, self._cluster = job, tables, cluster
        self._listed, self._terms = listed, terms
        self._sections = list(sections(job.source.entries.current, listed.marks))
        self._pieces = self._cut(listed)
        self._in_scope = {s.low: s for s in self._sections if terms.extent.meets(s.low, s.high)}

    def compare(self, unstored: Spooled) -> Compared:
        """`unstored` has the folders with a file that is hashed but not yet stored."""
        calls = [
            (self._terms, section, self._pieces[low], unstored) for low, section in self._in_scope.items()
        ]
        results = zip(self._in_scope, self._run("Comparing", changes.compare, calls), strict=True)
        found = {low: differences for low, differences in results if differences}
        files = [file for differences in found.values() for file in differences.candidates.files]
        candidates = Listed(self._listed.folder, files, changes.CANDIDATES)
        return Compared(candidates, {low: differences.rounds for low, differences in found.items()})

    def write(
        self, read: Compared | None, gaps: Spooled, errors: Spooled, errors_changed: bool
    ) -> tuple[Source, Counter[str]]:
        """The source with its new tables, and the number of entries with each outcome."""
        entries, results = self._entries(read, gaps)
        source = self._indexed(self._job.source.with_tables(entries=entries))
        changed = _changed_folders(results, [self._job.scope] if errors_changed else [])
        if changed != [] or not source.has_newest:
            with_log = Catalog(self._job.catalog.id, scans=self._job.catalog.scans)
            call = with_log, source, errors, self._terms.time, self._job.scope, changed
            [source] = self._run("Adding up", totals.finish_scan_totals, [call])
            self._tables.writer.adopt(source.files())
        return source, sum((result.counts for result in results), Counter[str]())

    def _cut(self, listed: Listed) -> dict[Key, Listed]:
        return {piece.low: piece for piece in listed.cut([section.low for section in self._sections])}

    def _indexed(self, source: Source) -> Source:
        """A damaged summary would stop the adding up, so its index is made again."""
        is_intact = self._tables.writer.store.is_intact
        sound = tuple(
            index for index in source.entries.indexes if not index.summary or is_intact(index.summary)
        )
        source = source.with_tables(entries=replace(source.entries, indexes=sound))
        source, batches = building.parts_to_index(
            self._job.catalog,
            source,
            self._job.options.indexed_parts,
            self._job.options.writers,
            self._job.parts_that_may_wait(source),
        )
        # Sorting an import's names would take as long as all the rest of it.
        with_names = self._job.tree.origin != IMPORTED
        built = self._run(
            "Indexing", building.build, [(self._terms.folder, parts, with_names) for parts in batches]
        )
        self._tables.writer.adopt(file for index in built for file in index.files())
        return building.with_indexes(source, built)

    def _entries(self, read: Compared | None, gaps: Spooled) -> tuple[Table, list[changes.Applied]]:
        terms, changed, known = replace(self._terms, gaps=gaps), read.rounds if read else self._in_scope, {}
        if read:
            pieces = self._cut(read.candidates)
            known = {low: Differences(piece, read.rounds.get(low, [])) for low, piece in pieces.items()}
        to_write = [section for section in self._sections if section.low in changed or section.shares_parts]
        calls = [(terms, section, self._pieces[section.low], known.get(section.low)) for section in to_write]
        results = self._run("Writing", changes.apply, calls)
        parts = {section.low: section.parts for section in self._sections}
        parts |= {section.low: result.current for section, result in zip(to_write, results, strict=True)}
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
                submit = self._cluster.writer(self._tables.writer.lease, self._job.query_memory(self._listed))
                coming = map(Future.result, [submit(task, *arguments) for arguments in calls])
            elif len(calls) == 1:  # on this thread, which Ctrl-C stops at once
                coming = map(here, calls)
            results = []
            for result in coming:
                results.append(result)
                advance(1)
        return results


def _changed_folders(results: list[changes.Applied], changed: list[str]) -> list[str] | None:
    """Folders that contain every change; None if all folders are to be added up again."""
    for result in results:
        if result.changed is None:
            return None
        changed = [*changed, *result.changed]
    tops = names.topmost(changed)
    return tops if len(tops) <= _FEW_CHANGES else None


def _extended(tables: Tables, folder: str, history: Files, added: Files) -> Files:
    """The history with the sections' files. The small ones are joined, so that their number grows only slowly."""
    small = [file for file in added if file.rows < parquet.PART_ROWS // 4]
    joined = tables.append(
        folder, registry.ENTRY_HISTORY, history, tables.read(small, registry.ENTRY_HISTORY)
    )
    return (*joined, *(file for file in added if file not in small))
