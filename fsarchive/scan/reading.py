"""Finding the files that lack the hashes or stored bytes that the content level requires, and filling those in."""

from contextlib import ExitStack
from typing import NamedTuple

from fsarchive import schema, sql
from fsarchive.contents.writer import ContentWriter
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.groups import blanked
from fsarchive.scan.changes import CANDIDATES, Compared, lacks_md5
from fsarchive.scan.job import Job
from fsarchive.scan.read_files import Hashes
from fsarchive.scan.readers import Readers
from fsarchive.scan.sorted_files import SortedFiles
from fsarchive.scan.workspace import Workspace
from fsarchive.storage import duck
from fsarchive.storage.files import Files
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spool import PATHS, Spooled
from fsarchive.views.unfiltered import unfiltered

# What `verify` flagged is read again. It keeps its hashes until that succeeds, and so its stored bytes.
_IN_DOUBT = "content_flag is not null"
_SAMPLED_ABOVE = 64 << 10  # a smaller file costs no more to read whole


class Read(NamedTuple):
    gaps: Spooled
    compared: Compared | None = (
        None  # its candidates are as they were while read, without those that have gone
    )
    bytes_read: int = 0
    corrupt: int = 0
    stored: ContentWriter | None = None

    def with_held_back(self, catalog: Catalog) -> Catalog:
        return self.stored.with_held_back(catalog) if self.stored else catalog


def unstored_folders(job: Job, tables: Tables, work: Workspace) -> Spooled:
    """The folders with a file that has a digest, though its bytes are still to be stored."""
    if job.source.settings.content != "store":
        return Spooled(work.folder, PATHS)
    rows = f"{_recorded(job, tables)} where digest is not null and {_lacking(job, tables)}"
    return Spooled.of(tables.connection, f"select distinct parent as path from {rows}", work.folder, PATHS)


def read_contents(job: Job, tables: Tables, readers: Readers, compared: Compared, listing: str) -> Read:
    """Give the candidates their digests. `listing` has all listed entries."""
    db, candidates = tables.connection, compared.candidates
    read, corrupt = SortedFiles(candidates.folder, CANDIDATES), 0
    if candidates.files:
        with (
            readers,
            duck.named(db, candidates) as stream,
            duck.named(db, f"from {stream}") as table,
            _Candidates(job, tables, readers, table) as rows,
        ):
            rows.fill_in_digests(listing)
            corrupt = rows.mark_suspect()
            read.add_query(db, f"from {rows.all} where content_flag is distinct from 'gone'")
    compared = compared._replace(candidates=read.finished())
    return Read(readers.gaps.finished(), compared, readers.bytes_read, corrupt, readers.content_writer)


def _recorded(job: Job, tables: Tables) -> str:
    extent = job.extent
    stored = tables.read(filter(extent.overlaps, job.source.entries.current), registry.ENTRIES)
    return f"(select *, coalesce(sha256, sparse_digest) as digest from {stored} where {extent.condition()})"


def _lacking(job: Job, tables: Tables, uncommitted: Files = ()) -> str:
    """SQL for whether a row's content is still to be read."""
    digest = "coalesce(sha256, sparse_digest)"
    unhashed = f"{digest} is null or {lacks_md5(tables, job.source)}"
    if job.source.settings.content != "store":
        return f"({unhashed})"
    store = tables.writer.store
    committed = store.contents(store.head().catalog(job.catalog.id)).pieces
    pieces = store.read((*committed, *uncommitted), schema.PIECES)
    return f"({unhashed} or {digest} not in (select digest from {pieces} where start = 0))"


class _Candidates(ExitStack):
    """Entries that are changed in place as their digests become known.

    Each round of reading moves its files to a new table, since DuckDB is slow to insert into an old one.
    """

    def __init__(self, job: Job, tables: Tables, readers: Readers, table: str) -> None:
        super().__init__()
        self._parts = [table]
        self._job, self._tables, self._readers, self._db = job, tables, readers, tables.connection
        ignoring = sql.literal(job.source.settings.ignore_inodes)
        self._fragments = {
            "host": sql.literal(job.source.host),
            "c_identity": sql.render("scan/identity", e="c", ignore_inodes=ignoring),
            "r_identity": sql.render("scan/identity", e="r", ignore_inodes=ignoring),
        }

    @property
    def all(self) -> str:
        return f"({' union all by name '.join(f'from {part}' for part in self._parts)})"

    def fill_in_digests(self, listing: str) -> None:
        for known in (_recorded(self._job, self._tables), self._readers.read_earlier.rows()):
            self._learn(f"(from {known} where content_flag is null)")
        level = self._job.source.settings.content
        if level == "duplicates":
            self._hash_twins(listing)
        else:
            self._read("Storing" if level == "store" else "Hashing", "true", "all", also=_IN_DOUBT)

    def mark_suspect(self) -> int:
        """Returns how many files are still corrupt."""
        state, is_rotten = self._job.state, f"content_flag in {schema.ROTTEN}"
        recorded = f"(from {state.entries()} where {is_rotten})"
        if not self._tables.count(f"(from {recorded} limit 1)"):
            return 0
        still_corrupt = sql.render("scan/still_corrupt")
        self._change(
            "scan/mark_suspect", recorded=recorded, versions=state.versions(), still_corrupt=still_corrupt
        )
        return self._tables.count(f"{self.all} where {is_rotten}")

    def _hash_twins(self, listing: str) -> None:
        """Hash only the files that have the size of another, and then its sample too."""
        self._read_once("Hashing", _IN_DOUBT, "sha256", one_name=False)
        with duck.named(self._db, self._rivals(listing)) as rivals:
            with duck.named(
                self._db, self._sql("scan/twins", rivals=rivals, sizes=f"size > {_SAMPLED_ABOVE}")
            ) as twins:
                sizes = f"select size from {twins} where not must_hash"
                self._read("Sampling", f"size in ({sizes})", "sample")
            with duck.named(self._db, self._sql("scan/twins", rivals=rivals, sizes="true")) as twins:
                sizes = f"select size from {twins} where must_hash or size <= {_SAMPLED_ABOVE}"
                sample = "size || ' ' || sample_digest"
                samples = f"select {sample} from {twins} where files > 1"
                self._read("Hashing", f"size in ({sizes}) or {sample} in ({samples})", "sha256")

    def _rivals(self, listing: str) -> str:
        job = self._job
        # Look only under the same label or none. Otherwise the fact that a file was hashed would hint at a
        # hidden file.
        state = unfiltered(
            job.base.store, tuple(c for c in job.base.catalogs() if c.label in ("", job.catalog.label))
        )
        in_scope = f"source = {sql.literal(job.source.id)} and {job.extent.condition()}"
        others = f"(from {state.entries()} where not ({in_scope}))"
        return self._sql("scan/rivals", recorded=_recorded(job, self._tables), others=others, listing=listing)

    def _read(self, title: str, condition: str, hashes: Hashes, also: str = "false") -> None:
        # An unsettled file may have been only sampled. Where a server tells no times, every file is unsettled.
        wanted = f"coalesce(content_flag, 'unsettled') = 'unsettled' and ({condition})"
        if hashes == "sample":
            wanted += " and sample_digest is null"
        # Read one name of each hard-linked file first. Its other names then reuse the result, unless it
        # changed or could not be read.
        if self._read_once(title, f"({self._lacking()} and {wanted} or {also})", hashes, one_name=True):
            self._read_once(title, f"({self._lacking()} and {wanted})", hashes, one_name=False)

    def _lacking(self) -> str:
        writer = self._readers.content_writer
        return _lacking(self._job, self._tables, writer.held_back.pieces if writer else ())

    def _read_once(self, title: str, wanted: str, hashes: Hashes, *, one_name: bool) -> bool:
        """Returns whether any file was wanted."""
        with duck.named(
            self._db, self._sql("scan/unread", wanted=wanted, one_name=one_name), shared=True
        ) as files:
            if reads := self._readers.read(title, files, hashes):
                rows = blanked(reads.rows(), CANDIDATES, self._tables.writer.groups)
                read = self.enter_context(duck.named(self._db, self._sql("scan/as_read", reads=rows)))
                self._change("scan/drop_read", read=read)
                self._parts.append(read)
                if (gaps := self._readers.gaps.finished()).files:
                    self._change("scan/flag_unread", files=files, gaps=gaps.rows())
                self._learn(f"(from {rows} where content_flag is null and nlink > 1)")
        return reads is not None

    def _learn(self, known: str) -> None:
        """Copy digests from rows that describe the same physical file."""
        if self._tables.count(f"(from {known} limit 1)"):  # the update is slow to plan, even for no rows
            self._change("scan/learn", known=known)

    def _change(self, template: str, **fragments: object) -> None:
        for part in self._parts:
            self._db.execute(sql.render(template, candidates=part, **self._fragments, **fragments))

    def _sql(self, template: str, **fragments: object) -> str:
        return sql.render(template, candidates=self.all, **self._fragments, **fragments)
