"""Having files read, on threads or on a cluster, with checkpoints from which an interrupted run goes on."""

import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, nullcontext
from operator import attrgetter

from fsarchive.contents.chunking import AVERAGE_CHUNK
from fsarchive.contents.packer import Survey
from fsarchive.contents.writer import BucketContentWriter, ContentWriter
from fsarchive.errors import SystemFailure
from fsarchive.posix import lister
from fsarchive.progress import Advance, progress_bar
from fsarchive.repository.catalog import Catalog
from fsarchive.scan.changes import CANDIDATES
from fsarchive.scan.cluster_tasks import ClusterTasks
from fsarchive.scan.job import Job
from fsarchive.scan.read_files import Batch, FileReader, Hashes, Wanted
from fsarchive.scan.workspace import Workspace
from fsarchive.schema import is_disk
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Tree
from fsarchive.storage import duck
from fsarchive.storage.uplink import POLL
from fsarchive.tables.spool import Spool, Spooled
from fsarchive.tasks import AHEAD, BATCH, Amount, FilePool, batched, in_order
from fsarchive.writing.writer import Writer

_CLUSTER_BATCH = 8192, 256 << 20  # each makes a pack of its own, which counts only once the batch has ended
# Listing one stored chunk takes about as long as hashing this many bytes, or a tenth as long as opening a file.
_BYTES_FOR_A_CHUNK, _CHUNKS_FOR_A_FILE = 1500, 10
_FEW_CHUNKS, _MOST_SURVEYED = 20_000, 200_000


class Readers(ExitStack):
    def __init__(
        self,
        job: Job,
        work: Workspace,
        writer: Writer,
        db: duck.Connection,
        cluster: ClusterTasks | None,
        gaps: Spooled,
    ) -> None:
        super().__init__()
        self._job, self._work, self._writer, self._db, self._cluster = job, work, writer, db, cluster
        self.gaps, self.bytes_read = gaps.continued(), 0
        self.content_writer: ContentWriter | None = None
        # Each row says what a file contained when it had these times. So it stays true even if the listing is
        # redone.
        saved = work.load("reads")
        self._journal: list[str] = saved["spools"][0] if saved else []
        self.read_earlier = Spooled(work.folder, CANDIDATES, tuple(self._journal))

    def read(self, title: str, files: str, hashes: Hashes) -> Spooled | None:
        """The entries of some files as they were while read; None if there are no files.

        `files` has their `parent`, `name` and `size`, and other cursors can read it.
        """
        [(count, size)] = self._db.execute(f"select count(*), sum(size) from {files}").fetchall()
        if not count:
            return None
        reads = Spool(self._work.folder, CANDIDATES)
        with progress_bar(title, "B", size, shown=self._job.options.progress) as advance:
            try:
                self._open_content_writer(files, (count, size))
                self._read_all(files, reads, advance, (count, size), hashes)
            except sqlite3.Error as error:
                raise SystemFailure(
                    f"cannot keep the list of chunks in {self._work.scratch}: {error}"
                ) from error
        return reads.finished()

    def _open_content_writer(self, files: str, total: Amount) -> None:
        job = self._job
        if job.source.settings.content == "store" and not self.content_writer:
            catalog = self._writer.store.head().catalog(job.catalog.id)
            kind = BucketContentWriter if self._writer.store.is_remote else ContentWriter
            self.content_writer = kind(
                self._writer,
                self._db.cursor(),  # commits go on while the files' rows stream
                catalog,
                (job.source.host, job.scope),
                job.source.settings.chunk_size,
                self._work.scratch,
                self._surveyed(catalog, files, total),
                holds_back=job.is_held_back,
            )
            self.callback(self.content_writer.close)

    def _surveyed(self, catalog: Catalog, files: str, total: Amount) -> set[str] | None:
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
            closing(Survey(self._writer, chunk_size)) as survey,
            _pool(job.tree, threads) as pool,
            FileReader(job.tree, survey, int, "all") as reader,
        ):
            deque(in_order(pool, reader.read, self._batches(files, BATCH), threads), maxlen=0)
        return survey.digests

    def _batches(self, files: str, limit: Amount) -> Iterator[list[Wanted]]:
        """Large files come first, lest one of them keep a single thread busy at the end."""
        order = f"size < {BATCH[1]}, parent, name"
        rows = duck.stream(self._db, f"select parent, name, size from {files} order by {order}")
        return batched(map(Wanted._make, rows), attrgetter("size"), limit)

    def _read_all(self, files: str, reads: Spool, advance: Advance, total: Amount, hashes: Hashes) -> None:
        pending = deque[Future[Batch]]()
        arrivals = (
            self.content_writer.arrivals if isinstance(self.content_writer, BucketContentWriter) else None
        )

        def checkpoint() -> None:
            if self.content_writer and not arrivals:
                self.content_writer.commit()
            self._save(reads)

        def collect(limit: int) -> None:
            while len(pending) > limit:
                if arrivals:  # also in the middle of a large file
                    arrivals.commit_if_due()
                    if not pending[0].done():
                        wait([pending[0]], POLL)
                        continue
                batch = pending.popleft().result()
                if batch.load and self.content_writer:
                    self.content_writer.adopt(batch.load)
                if self._cluster:
                    advance(batch.bytes_read)
                reads.add(batch.entries)
                self.gaps.add_gaps(batch.gaps)
                self.bytes_read += batch.bytes_read
                if self._work.checkpoint_due():
                    checkpoint()

        with arrivals or nullcontext():
            try:
                with self._readers(advance, total, hashes) as (submit, ahead, limit):
                    for wanted in self._batches(files, limit):
                        pending.append(submit(wanted))
                        collect(ahead)
                    collect(0)
            except KeyboardInterrupt:
                checkpoint()
                raise
            if self.content_writer:
                self.content_writer.commit()
            self._save(reads)

    @contextmanager
    def _readers(
        self, advance: Advance, total: Amount, hashes: Hashes
    ) -> Iterator[tuple[Callable[[list[Wanted]], Future[Batch]], int, Amount]]:
        """How to have a batch read, how many may be under way, and how large one is."""
        job, options = self._job, self._job.options
        if self._cluster:
            slots, submit = self._cluster.slots(), self._cluster.reader(self.content_writer, hashes)
            yield submit, 4 * slots, _share(total, slots, _CLUSTER_BATCH)
            return
        reader = FileReader(job.tree, self.content_writer, advance, hashes)
        threads = options.readers(on_disk := is_disk(job.tree.origin))
        limit = BATCH if on_disk else _share(total, threads, BATCH)
        with _pool(job.tree, threads) as pool, reader:
            yield lambda wanted: pool.submit(reader.read, wanted), AHEAD * threads, limit

    def _save(self, reads: Spool) -> None:
        """A file whose content was not committed is read again, whatever this says of it."""
        self._journal = list(dict.fromkeys(self._journal + reads.sync()))
        self._work.save("reads", {"spools": [self._journal]})


def _pool(tree: Tree, threads: int) -> Executor:
    """Threads that hand over the GIL at each system call lose more than they gain, unless they wait for a server."""
    if lister.NATIVE and isinstance(tree, LocalTree):  # which reads small files without the GIL
        return ThreadPoolExecutor(threads, "fsarchive-files")
    return FilePool[Wanted](threads, attrgetter("size"), on_disk=is_disk(tree.origin))


def _share(total: Amount, workers: int, most: Amount) -> Amount:
    """A batch small enough to give every worker some."""
    return min(most[0], 1 + total[0] // workers), min(most[1], max(1 << 20, total[1] // workers))
