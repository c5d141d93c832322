"""Turning a listing into the source's new tables, section by section, on threads or on a cluster's workers."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from fsarchive.history import totals
from fsarchive.history.changed import together
from fsarchive.progress import progress_bar
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.scan import changes
from fsarchive.scan.changes import Compared, Differences, Piece, Terms
from fsarchive.scan.cluster_tasks import ClusterTasks
from fsarchive.scan.job import Job
from fsarchive.scan.sorted_files import Listed
from fsarchive.scan.workers import Submit, on_cluster, on_threads
from fsarchive.storage.files import Files
from fsarchive.tables import parquet, spans
from fsarchive.tables.index import building
from fsarchive.tables.parquet import OnSaved, Tables
from fsarchive.tables.spool import Spooled

T = TypeVar("T")


class SectionWriter:
    def __init__(self, job: Job, tables: Tables, cluster: ClusterTasks | None, terms: Terms) -> None:
        self._job, self._tables, self._cluster, self._terms = job, tables, cluster, terms
        self.memory = job.query_memory()  # for DuckDB on a cluster's worker
        self._results: list[changes.Applied | Future[changes.Applied]] = []  # of each section so far

    def compare(self, pieces: list[Piece], unstored: Spooled) -> Compared:
        """`unstored` has the folders with a file that is hashed but not yet stored."""
        wanted = [piece for piece in pieces if piece.is_looked_at]
        results = self._run("Comparing", changes.compare, [(*piece, unstored) for piece in wanted])
        found = {piece.section.low: each for piece, each in zip(wanted, results, strict=True) if each}
        files = [file for differences in found.values() for file in differences.candidates.files]
        candidates = Listed(unstored.folder, files, changes.CANDIDATES)
        return Compared(candidates, {low: differences.rounds for low, differences in found.items()})

    def write(
        self, pieces: Iterable[Piece], read: Compared | None = None, on_saved: OnSaved | None = None
    ) -> None:
        """Write all sections, each as soon as it comes."""
        known, count = {}, None
        if isinstance(pieces, list):
            count = len(pieces)
        if read:
            lows = [piece.section.low for piece in pieces]
            known = {
                rows.low: Differences(rows, read.rounds.get(rows.low, []))
                for rows in read.candidates.cut(lows)
            }
        with self._workers("Writing", count, replace(self._tables, on_saved=on_saved)) as submit:
            for piece in pieces:
                section = piece.section
                may_differ = section.low in read.rounds if read else piece.is_looked_at
                if may_differ or section.shares_parts:
                    is_last = section.high == spans.LAST
                    self._results.append(submit(changes.apply, (*piece, known.get(section.low)), is_last))
                else:
                    self._results.append(changes.Applied(section.parts, (), Counter(), []))
                del piece  # its rows would stay in memory until the next one is listed
            self.written()

    def written(self) -> Files:
        """Wait for the parts of the sections so far."""
        return tuple(part for result in self._applied() for part in result.current)

    def finish(self, errors: Spooled, errors_changed: bool) -> tuple[Source, Counter[str]]:
        """The source with its new tables, and the number of entries with each outcome."""
        results = self._applied()
        entries = self._entries(results)
        source = self._indexed(self._job.source.with_tables(entries=entries))
        changed, job = together(result.changed for result in results), self._job
        if changed != [] or errors_changed or not source.has_newest:
            with_log = Catalog(
                job.catalog.id, sources=(job.source,), scans=job.catalog.scans, errors=job.catalog.errors
            )
            call = with_log, source, errors, self._terms.time, changed
            [source] = self._run("Adding up", totals.finish_scan_totals, [call])
            self._tables.writer.adopt(source.files())
        return source, sum((result.counts for result in results), Counter[str]())

    def _applied(self) -> list[changes.Applied]:
        return [each.result() if isinstance(each, Future) else each for each in self._results]

    def _indexed(self, source: Source) -> Source:
        source, batches = building.parts_to_index(
            self._job.catalog,
            source,
            self._job.options.indexed_parts,
            self._job.options.writers,
            self._job.parts_that_may_wait(source),
        )
        built = self._run("Indexing", building.build, [(self._terms.folder, parts) for parts in batches])
        self._tables.writer.adopt(file for index in built for file in index.files())
        return building.with_indexes(source, built)

    def _entries(self, results: list[changes.Applied]) -> Table:
        written = Table(self.written(), tuple(file for result in results for file in result.history))
        self._tables.writer.adopt(written.files())
        history = self._job.source.entries.history
        if written.history:
            call = f"{self._terms.folder}/history", history, written.history
            [history] = self._run("Writing", _extended, [call])
        return replace(self._job.source.entries, current=written.current, history=history)

    def _run(self, title: str, task: Callable[..., T], calls: Sequence[tuple[Any, ...]]) -> list[T]:
        if not calls:
            return []
        with self._workers(title, len(calls), self._tables) as submit:
            futures = [submit(task, call, call is calls[-1]) for call in calls]
            return [future.result() for future in futures]

    @contextmanager
    def _workers(self, title: str, count: int | None, tables: Tables) -> Iterator[Submit]:
        """Without a count there is no progress bar, as the listing has one."""
        options = self._job.options
        with progress_bar(title, " parts", count, shown=options.progress and count is not None) as advance:
            if self._cluster:
                yield on_cluster(self._cluster.writer(tables.writer.lease, self.memory), advance)
            else:
                with on_threads(tables, options.writers, advance) as submit:
                    yield submit


def _extended(tables: Tables, folder: str, history: Files, added: Files) -> Files:
    """The history with the sections' files. The small ones are joined, so that their number grows only slowly."""
    small = [file for file in added if file.rows < parquet.PART_ROWS // 4]
    joined = tables.append(
        folder, registry.ENTRY_HISTORY, history, tables.read(small, registry.ENTRY_HISTORY)
    )
    return (*joined, *(file for file in added if file not in small))
