"""One scan of one source, from its row in the run log to its commit."""

import logging
import os
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace

from fsarchive import names, schema, sql, times
from fsarchive.errors import ArchiveError, BusyError, system_errors
from fsarchive.ingest import changes, runlog, totals
from fsarchive.ingest.guards import Guards, Missing
from fsarchive.ingest.job import Job
from fsarchive.ingest.listing import Crawl
from fsarchive.ingest.outcome import SHOWN_PROBLEMS, Scan
from fsarchive.ingest.reading import Reading
from fsarchive.ingest.workspace import Workspace, workspace
from fsarchive.progress import progress_bar
from fsarchive.store import duck, spans
from fsarchive.store.catalog import Catalog, Json, Source
from fsarchive.store.folder import Snapshot
from fsarchive.store.groups import blanked
from fsarchive.store.parquet import Tables
from fsarchive.store.writer import Writer

log = logging.getLogger("fsarchive")


def scan(job: Job, writer: Writer, time: int) -> Scan:
    """`time` dates the scan, unless it resumes an earlier run or would not be later than the last."""
    with (
        workspace(job) as work,
        closing(duck.connect(work.scratch, job.options.query_memory(0))) as db,
    ):
        return _Run(job, work, Tables(writer, db), max(time, job.source.scanned_at + 1)).logged()


class _Run:
    def __init__(self, job: Job, work: Workspace, tables: Tables, time: int) -> None:
        self.job, self.work, self.tables, self.db = job, work, tables, tables.connection
        self.crawl = Crawl(job, work, time)
        self.time, self.id, source = self.crawl.time, os.urandom(8).hex(), job.source
        self.row: Json = {
            "id": self.id,
            "host": source.host,
            "root": source.root,
            "path": job.scope,
            "status": "running",
            "scanned_at": self.time,
            "started_at": max(time, job.options.clock()),
            "inherited": False,
            "content": source.settings.content,
            "source": source.id,
            "previous": source.head,
        }

    def logged(self) -> Scan:
        place = names.printable(f"{self.job.source.host}:{self.job.scope}")
        log.info("scan %s of %s %s", self.id, place, "resumed" if self.crawl.resumed else "started")
        self.tables.writer.commit(lambda head: [runlog.begun(self.tables, self._catalog(head), self.row)])
        try:
            with system_errors(f"write to the archive {self.job.base.store.path}"), duck.translated_errors():
                result = self._scan()
        except BaseException as error:
            status = "failed" if isinstance(error, Exception) else "interrupted"
            log.error("scan %s of %s ended: %s. %s", self.id, place, status, names.printable(str(error)))
            self._log_failure(status, names.typed(str(error)) or None, missing=isinstance(error, Missing))
            raise
        counts = f"{result.added} added, {result.changed} changed, {result.removed} removed, {result.errors} errors"
        log.info("scan %s of %s ended: %s, %s", self.id, place, result.status, counts)
        return result

    def _scan(self) -> Scan:
        job, guards = self.job, Guards(self.job)
        guards.check_before()
        self.crawl.run(self.db, set(guards.held))
        self._define_listing([])
        entries = max(
            self.tables.count(self.crawl.entries.rows()),
            sum(part.rows for part in job.source.entries.current),
        )
        duck.limit_memory(self.db, job.options.query_memory(entries))
        guards.check_after(self.db)
        self.crawl.gaps.add_gaps(list(guards.held.values()))
        self._define_listing(list(guards.held))

        with Reading(job, self.work, self.tables, self.crawl.gaps) as reading:
            changes.find_candidates(job, self.tables, reading.lacking("old"))
            reading.run()
        if job.source.settings.content != "none":
            self._define_listing(list(guards.held))
            self.db.execute("delete from candidates where content_flag = 'gone'")

        with progress_bar("Writing", " steps", 2, shown=job.options.progress) as advance:
            source = replace(job.source, entries=changes.apply(job, self.tables, self.time))
            advance(1)
            source = self._with_totals(source)
        source = replace(
            source,
            machine=job.source.machine if job.scope in guards.held else job.tree.machine,
            mounts=guards.mounts(),
            head=self.id,
            checked={p: t for p, t in source.checked.items() if not names.within(p, job.scope)}
            | {job.scope: self.time},
        )
        result = replace(
            self._outcome(source), bytes_read=reading.bytes_read, bytes_stored=reading.bytes_stored
        )
        self.tables.writer.commit(lambda head: [self._committed(head, source, result)])
        return result

    def _define_listing(self, held: list[str]) -> None:
        spools = {"entries": self.crawl.entries.rows(), "gaps": self.crawl.gaps.rows()}
        if self.job.source.settings.only == "files":
            spools["entries"] = sql.render("ingest/bare_folders", entries=spools["entries"])
        spools["entries"] = blanked(spools["entries"], self.job.listed, self.tables.writer.groups)
        outside = " and ".join(f"not {spans.subtree(path).condition}" for path in held) or "true"
        self.db.execute(sql.render("ingest/listing", **spools, outside_held=outside))

    def _with_totals(self, source: Source) -> Source:
        """Also makes the table `errors`."""
        job = self.job
        self.db.execute(
            sql.render(
                "ingest/errors",
                source=sql.literal(source.id),
                scan=sql.literal(self.id),
                time=sql.timestamp(self.time),
                failed=changes.FAILED,
            )
        )
        before, scope = job.state.open_errors(), sql.literal(job.scope)
        errors = f"(select path from {before} where not is_within(path, {scope}) union all select path from errors)"
        differing = f"((select path from {before} except from {errors}) union (from {errors} except select path from {before}))"
        if source.entries == job.source.entries and not self.tables.count(differing):
            return source
        if not source.has_links:
            stored = job.base.store.read(source.entries.current, schema.ENTRIES)
            linked = self.tables.count(f"(from {stored} where nlink > 1 and kind <> 'dir' limit 1)")
            source = replace(source, has_links=bool(linked))
        return replace(source, totals=totals.update(self.tables, job.catalog, source, errors, self.time))

    def _outcome(self, source: Source) -> Scan:
        def tally(query: str) -> Counter[str]:
            return Counter(dict(self.db.execute(query).fetchall()))

        changed = Counter(added=sum(part.rows for part in source.entries.current))
        if self.job.source.entries.current:
            changed = tally(
                "select change, count(*) from outcome group by all union all select fate, count(*) from missing group by all"
            )
        skipped = tally(
            f"select kind, count(*) from gaps where list_contains({changes.LEFT_OUT}, kind) or kind = 'offline' group by all"
        )
        stored = self.job.base.store.read(source.totals.current, schema.TOTALS)
        top = f"select 1 + total_dirs, total_files, total_size from {stored} where {spans.only(self.job.scope).condition}"
        folders, files, size = next(iter(self.db.execute(top).fetchall()), (0, 0, 0))
        problems, errors = self._log_errors()
        return Scan(
            id=self.id,
            host=source.host,
            path=self.job.scope,
            status="partial" if errors else "ok",
            archive=str(self.job.base.store.path),
            content="listed" if self.job.tree.traits.digests else source.settings.content,
            visibility=self.job.catalog.label,
            scanned_at=times.to_datetime(self.time),
            resumed=self.crawl.resumed,
            entries=folders + files,
            files=files,
            size=size,
            added=changed["added"],
            changed=changed["changed"],
            removed=changed["removed"],
            errors=errors,
            skipped=skipped,
            problems=problems,
        )

    def _log_errors(self) -> tuple[tuple[str, ...], int]:
        first, count = list[str](), 0
        rows = self.db.execute(
            "select path || ': ' || message from errors order by kind <> 'unmounted', path"
        )
        while batch := rows.fetchmany(4096):
            first += [problem for (problem,) in batch[: SHOWN_PROBLEMS - len(first)]]
            count += len(batch)
            for (problem,) in batch:
                log.warning("could not read %s", names.printable(problem))
        return tuple(first), count

    def _committed(self, head: Snapshot, source: Source, result: Scan) -> Catalog:
        catalog = self._catalog(head)
        if catalog.source(source.id) != self.job.catalog.source(source.id):
            raise BusyError(
                f"another writer changed {source.host}:{source.root} during the scan; run it again"
            )
        counts = {name: getattr(result, name) for name, kind in schema.SCANS.items() if kind == "BIGINT"}
        row = self._finished(result.status, result.left_out and f"left out: {result.left_out}") | counts
        return runlog.ended(
            self.tables, runlog.with_errors(self.tables, catalog.with_sources(source), "errors"), row
        )

    def _log_failure(self, status: str, message: str | None, *, missing: bool) -> None:
        def change(head: Snapshot) -> list[Catalog]:
            catalog = self._catalog(head)
            if missing:
                doubt = (self.time, self.id, self.job.scope, "missing", "it was gone when last looked for")
                catalog = runlog.with_doubt(self.tables, catalog, self.job.source, *doubt)
            still_running = self.tables.writer.lease in catalog.running
            return (
                [runlog.ended(self.tables, catalog, self._finished(status, message))] if still_running else []
            )

        # On a full disk even this may fail. The row then stays `running`, which reads as interrupted.
        with suppress(ArchiveError, OSError), duck.translated_errors():
            self.tables.writer.discard_unused()
            self.tables.writer.commit(change)

    def _finished(self, status: str, message: str | None) -> Json:
        finished_at = max(self.row["started_at"], self.job.options.clock())
        return self.row | {"status": status, "message": message or None, "finished_at": finished_at}

    def _catalog(self, head: Snapshot) -> Catalog:
        return head.catalog(self.job.catalog.id)
