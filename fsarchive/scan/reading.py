"""Reading the files that still lack the hashes or stored bytes that the source's content level requires."""

import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from operator import attrgetter

from fsarchive import schema, sql
from fsarchive.contents.chunking import AVERAGE_CHUNK
from fsarchive.contents.packer import Survey
from fsarchive.contents.writer import ContentWriter
from fsarchive.errors import SystemFailure
from fsarchive.posix import lister
from fsarchive.progress import Advance, progress_bar
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.groups import blanked
from fsarchive.scan.changes import CANDIDATES, lacks_md5
from fsarchive.scan.cluster_tasks import ClusterTasks
from fsarchive.scan.job import Job
from fsarchive.scan.read_files import Batch, FileReader, Hashes, Wanted
from fsarchive.scan.sorted_files import Listed, SortedFile, SortedFiles
from fsarchive.scan.workspace import Workspace
from fsarchive.schema import is_disk
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Tree
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spool import PATHS, Spool
from fsarchive.tasks import AHEAD, BATCH, Amount, FilePool, batched, in_order
from fsarchive.views.state import State
from fsarchive.writing.writer import Writer

# What `verify` flagged is read again. It keeps its hashes until that succeeds, and so its stored bytes.
_IN_DOUBT = "content_flag is not null"
_CLUSTER_BATCH = 8192, 256 << 20  # each makes a pack of its own
_SAMPLED_ABOVE = 64 << 10  # a smaller file costs no more to read whole
# Listing one stored chunk takes about as long as hashing this many bytes, or a tenth as long as opening a file.
_BYTES_FOR_A_CHUNK, _CHUNKS_FOR_A_FILE = 1500, 10
_FEW_CHUNKS, _MOST_SURVEYED = 20_000, 200_000


class Reading(ExitStack):
    def __init__(
        self,
        job: Job,
        work: Workspace,
        writer: Writer,
        tables: Tables,
        gaps: Spool,
        cluster: ClusterTasks | None,
    ) -> None:
        super().__init__()
        self._writer = writer
        self.bytes_read = self.corrupt = 0
        self._job, self._work, self._tables, self._gaps = job, work, tables, gaps
        self._cluster = cluster
        self._db, self._level = tables.connection, job.source.settings.content
        self._content_writer: ContentWriter | None = None
        # Each row says what a file contained when it had these times. So it stays true even if the listing is
        # redone.
        saved = work.load("reads")
        self._journal: list[str] = saved["spools"][0] if saved else []

    @property
    def bytes_stored(self) -> int:
        return self._content_writer.bytes_stored if self._content_writer else 0

    def with_held_back(self, catalog: Catalog) -> Catalog:
        return self._content_writer.with_held_back(catalog) if self._content_writer else catalog

    def unstored_folders(self) -> list[str]:
        """A spool of the folders with a file that has a digest, though its bytes are still to be stored."""
        spool = Spool(self._work.folder, PATHS)
        if self._level == "store":
            rows = f"{self._recorded} where digest is not null and {self._lacking}"
            spool.add_query(self._db, f"select distinct parent as path from {rows}")
        return spool.written()

    @property
    def _recorded(self) -> str:
        span = spans.subtree(self._job.scope)
        stored = self._tables.read(filter(span.overlaps, self._job.source.entries.current), registry.ENTRIES)
        return f"(select *, coalesce(sha256, sparse_digest) as digest from {stored} where {span.condition})"

    @property
    def _lacking(self) -> str:
        """SQL for whether a row's content is still to be read."""
        digest = "coalesce(sha256, sparse_digest)"
        unhashed = f"{digest} is null or {lacks_md5(self._tables, self._job.source)}"
        if self._level != "store":
            return f"({unhashed})"
        store = self._tables.writer.store
        committed = store.contents(store.head().catalog(self._job.catalog.id)).pieces
        held_back = self._content_writer.held_back.pieces if self._content_writer else ()
        pieces = store.read((*committed, *held_back), schema.PIECES)
        return f"({unhashed} or {digest} not in (select digest from {pieces} where start = 0))"

    def with_digests(self, candidates: list[SortedFile], listing: str) -> list[SortedFile]:
        """The candidates as they were when they were read, without those that have gone."""
        read = SortedFiles(self._work.folder, CANDIDATES)
        if candidates:
            self._db.register(
                "unread_candidates", Listed(self._work.folder, [c.file for c in candidates], CANDIDATES)
            )
            self._db.execute("create table candidates as from unread_candidates")
            self._fill_in_digests(listing)
            read.add_query(self._db, "from candidates where content_flag is distinct from 'gone'")
            self._db.execute("drop table candidates")
        return read.written()

    def _fill_in_digests(self, listing: str) -> None:
        self._db.execute(f"create view recorded as from {self._recorded}")
        ignoring = sql.literal(self._job.source.settings.ignore_inodes)
        self._db.execute(sql.render("scan/identity", ignore_inodes=ignoring))
        self._learn("(from recorded where content_flag is null)")
        self._learn(
            f"(from {Spool(self._work.folder, CANDIDATES, list(self._journal)).rows()} where content_flag is null)"
        )
        if self._level == "duplicates":
            self._read_once("Hashing", _IN_DOUBT, "sha256", one_name=False)
            self._find_rivals(listing)
            self._db.execute(twins := sql.render("scan/twins", host=sql.literal(self._job.source.host)))
            self._read("Sampling", f"size > {_SAMPLED_ABOVE} and size in (from sizes_to_sample)", "sample")
            self._db.execute(twins)
            self._read("Hashing", sql.render("scan/has_twin", small=_SAMPLED_ABOVE), "sha256")
        else:
            self._read("Storing" if self._level == "store" else "Hashing", "true", "all", also=_IN_DOUBT)
        self._mark_suspect()

    def _mark_suspect(self) -> None:
        state, is_rotten = self._job.state, f"content_flag in {schema.ROTTEN}"
        recorded = f"(from {state.entries()} where {is_rotten})"
        if not self._tables.count(f"(from {recorded} limit 1)"):
            return
        still_corrupt = sql.render("scan/still_corrupt")
        self._db.execute(
            sql.render(
                "scan/mark_suspect", recorded=recorded, versions=state.versions(), still_corrupt=still_corrupt
            )
        )
        self.corrupt = self._tables.count(f"candidates where {is_rotten}")

    def _find_rivals(self, listing: str) -> None:
        job = self._job
        # Look only under the same label or none. Otherwise the fact that a file was hashed would hint at a
        # hidden file.
        others = State(
            job.base.store, tuple(c for c in job.base.catalogs() if c.label in ("", job.catalog.label))
        )
        outside = f"not (source = {sql.literal(job.source.id)} and {spans.subtree(job.scope).condition})"
        host = sql.literal(job.source.host)
        self._db.execute(
            sql.render(
                "scan/rivals", others=f"(from {others.entries()} where {outside})", host=host, listing=listing
            )
        )

    def _read(self, title: str, condition: str, hashes: Hashes, also: str = "false") -> None:
        # An unsettled file may have been only sampled. Where a server tells no times, every file is unsettled.
        wanted = f"coalesce(content_flag, 'unsettled') = 'unsettled' and ({condition})"
        wanted += " and sample_digest is null" if hashes == "sample" else ""
        # Read one name of each hard-linked file first. Its other names then reuse the result, unless it
        # changed or could not be read.
        for one_name in (True, False):
            unread = f"({self._lacking} and {wanted} or {also if one_name else 'false'})"
            if not self._read_once(title, unread, hashes, one_name=one_name):
                return

    def _read_once(self, title: str, wanted: str, hashes: Hashes, *, one_name: bool) -> bool:
        """Returns whether any file was wanted."""
        self._db.execute(sql.render("scan/unread", wanted=wanted, one_name=one_name))
        [(count, size)] = self._db.execute("select count(*), sum(size) from unread").fetchall()
        if not count:
            return False
        reads = Spool(self._work.folder, CANDIDATES)
        with progress_bar(title, "B", size, shown=self._job.options.progress) as advance:
            try:
                self._open_content_writer((count, size))
                self._read_all(reads, advance, (count, size), hashes)
            except sqlite3.Error as error:
                raise SystemFailure(
                    f"cannot keep the list of chunks in {self._work.scratch}: {error}"
                ) from error
        rows = blanked(reads.rows(), CANDIDATES, self._tables.writer.groups)
        self._db.execute(sql.render("scan/apply_reads", reads=rows, gaps=self._gaps.rows()))
        self._learn(f"(from {rows} where content_flag is null and nlink > 1)")
        return True

    def _open_content_writer(self, total: Amount) -> None:
        job = self._job
        if self._level == "store" and not self._content_writer:
            catalog = self._tables.writer.store.head().catalog(job.catalog.id)
            self._content_writer = ContentWriter(
                self._writer,
                self._db.cursor(),  # commits go on while `unread` streams
                catalog,
                job.source.settings.chunk_size,
                self._work.scratch,
                self._surveyed(catalog, total),
                holds_back=job.is_held_back,
            )
            self.callback(self._content_writer.close)

    def _surveyed(self, catalog: Catalog, total: Amount) -> set[str] | None:
        """Hash the files first, to learn which digests storing will look up.

        Done only if reading them twice is quicker than listing all stored chunks.
        """
        job, (count, size) = self._job, total
        chunk_size = job.source.settings.chunk_size
        stored = sum(file.rows for file in job.base.store.contents(catalog).pieces)
        is_quicker = _FEW_CHUNKS + count * _CHUNKS_FOR_A_FILE + size // _BYTES_FOR_A_CHUNK < stored
        is_small = count + size // (chunk_size or AVERAGE_CHUNK) < min(stored, _MOST_SURVEYED)
        if self._cluster or not (is_quicker and is_small and is_disk(job.tree.origin)):
            return None
        threads = job.options.readers(on_disk=True)
        with (
            closing(Survey(self._tables.writer, chunk_size)) as survey,
            _pool(job.tree, threads) as pool,
            FileReader(job.tree, survey, int, "all") as reader,
        ):
            deque(in_order(pool, reader.read, self._unread(BATCH), threads), maxlen=0)
        return survey.digests

    def _unread(self, limit: Amount) -> Iterator[list[Wanted]]:
        """Large files come first, lest one of them keep a single thread busy at the end."""
        order = f"size < {BATCH[1]}, parent, name"
        files = duck.stream(self._db, f"select parent, name, size from unread order by {order}")
        return batched(map(Wanted._make, files), attrgetter("size"), limit)

    def _read_all(self, reads: Spool, advance: Advance, total: Amount, hashes: Hashes) -> None:
        pending = deque[Future[Batch]]()

        def collect(limit: int) -> None:
            while len(pending) > limit:
                batch = pending.popleft().result()
                if batch.load and self._content_writer:
                    self._content_writer.adopt(batch.load)
                if self._cluster:
                    advance(batch.bytes_read)
                reads.add(batch.entries)
                self._gaps.add_gaps(batch.gaps)
                self.bytes_read += batch.bytes_read
                if self._work.checkpoint_due():
                    self._checkpoint(reads)

        try:
            with self._readers(advance, total, hashes) as (submit, ahead, limit):
                for wanted in self._unread(limit):
                    pending.append(submit(wanted))
                    collect(ahead)
                collect(0)
        except KeyboardInterrupt:
            self._checkpoint(reads)
            raise
        self._checkpoint(reads)

    @contextmanager
    def _readers(
        self, advance: Advance, total: Amount, hashes: Hashes
    ) -> Iterator[tuple[Callable[[list[Wanted]], Future[Batch]], int, Amount]]:
        """How to have a batch read, how many may be under way, and how large one is."""
        job, options = self._job, self._job.options
        if self._cluster:
            slots, submit = self._cluster.slots(), self._cluster.reader(self._content_writer, hashes)
            yield submit, 4 * slots, _share(total, slots, _CLUSTER_BATCH)
            return
        reader = FileReader(job.tree, self._content_writer, advance, hashes)
        threads = options.readers(on_disk := is_disk(job.tree.origin))
        limit = BATCH if on_disk else _share(total, threads, BATCH)
        with _pool(job.tree, threads) as pool, reader:
            yield lambda wanted: pool.submit(reader.read, wanted), AHEAD * threads, limit

    def _checkpoint(self, reads: Spool) -> None:
        if self._content_writer:
            self._content_writer.commit()
        self._journal = list(dict.fromkeys(self._journal + reads.sync()))
        self._work.save("reads", {"spools": [self._journal]})

    def _learn(self, known: str) -> None:
        """Copy digests to the candidates from rows that describe the same physical file."""
        self._db.execute(sql.render("scan/learn", known=known))


def _pool(tree: Tree, threads: int) -> Executor:
    if lister.NATIVE and isinstance(tree, LocalTree):  # which reads small files without the GIL
        return ThreadPoolExecutor(threads, "fsarchive-files")
    return FilePool[Wanted](threads, attrgetter("size"), on_disk=is_disk(tree.origin))


def _share(total: Amount, workers: int, most: Amount) -> Amount:
    """A batch small enough to give every worker some."""
    return min(most[0], 1 + total[0] // workers), min(most[1], max(1 << 20, total[1] // workers))
