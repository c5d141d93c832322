"""The tasks that compare one section of a listing with what is recorded, and write what changed."""

from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsarchive import schema, sql
from fsarchive.history.changed import Folders, by_edits
from fsarchive.repository import registry
from fsarchive.repository.catalog import Source
from fsarchive.repository.groups import blanked, dropped_columns
from fsarchive.scan.extent import Extent
from fsarchive.scan.job import Job
from fsarchive.scan.sections import Section
from fsarchive.scan.sorted_files import Listed, SortedFiles
from fsarchive.schema import Columns
from fsarchive.sources.tree import Failed, LeftOut
from fsarchive.storage import duck
from fsarchive.storage.files import Files, Key
from fsarchive.tables import fingerprint, keyed, parquet, spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spool import Spooled
from fsarchive.tables.versioned import Versioned
from fsarchive.views.checked import of_version

FAILED, LEFT_OUT = sql.literal(get_args(Failed)), sql.literal(get_args(LeftOut))
CANDIDATES = schema.OBSERVED | schema.DIGESTS
ROUND_BYTES = 24 << 20
Rounds = list[list[int]]  # for each round, the buckets whose rows are compared one by one
_BUCKET = "(hash(parent, name) & 32767)"
_EDITS = schema.ENTRY_HISTORY | {"change": "VARCHAR"}

# A difference in these makes a new version. The other columns are only kept current.
_VERSIONED = ("kind", "size", "mtime", "mtime_ns", "mode", "uid", "gid", "link_target", "etag", "expires_at")
_UNSTABLE = ("inode", "ctime", "ctime_ns")


@dataclass(frozen=True)
class Terms:
    """What the tasks of one scan have in common."""

    source: Source  # without its tables
    folder: str  # the source's, in the archive
    extent: Extent
    time: int
    last_covered: str  # SQL for when an earlier scan last went over a recorded row
    listed: Columns
    shared_paths: bool
    gaps: Spooled
    unmounted: tuple[str, ...] = ()  # folders whose listing is ignored

    @staticmethod
    def of(job: Job, time: int, gaps: Spooled) -> "Terms":
        return Terms(
            source=replace(job.source, tables={}),
            folder=job.catalog.folder(job.source),
            extent=job.extent,
            time=time,
            last_covered=of_version(job.state.checked.sql([job.source], spans.subtree(job.scope))),
            listed=job.listed,
            shared_paths=job.tree.traits.shared_paths,
            gaps=gaps,
        )

    @property
    def same_entry(self) -> str:
        """Between rows `new` and `old`. On a disk, a folder that takes a file's place is that path's next version."""
        same_kind = " and (new.kind = 'dir') = (old.kind = 'dir')" if self.shared_paths else ""
        return f"(new.parent = old.parent and new.name = old.name{same_kind})"

    @property
    def new_version(self) -> str:
        """Between rows `new` and `old`. Attributes that were not recorded before are filled in, not changed."""
        columns = _VERSIONED + (() if self.source.settings.ignore_inodes else _UNSTABLE)
        columns += tuple(digest for digest in schema.DIGESTS if digest in self.listed)
        return sql.render("scan/new_version", differ=sql.differ(columns, "new", "old"))

    @property
    def same_content(self) -> str:
        """Between rows `new` and `old` of one entry: whether the digests carry over."""
        # A scan that reads no contents cannot tell that a corrupt file was repaired.
        is_read = self.source.settings.content != "none"
        return f"(not {self.new_version} or {'false' if is_read else sql.render('scan/still_corrupt')})"


class Piece(NamedTuple):
    """A section whose listing is complete."""

    terms: Terms
    section: Section
    listed: Listed

    @property
    def is_looked_at(self) -> bool:
        return self.terms.extent.meets(self.section.low, self.section.high)


class Applied(NamedTuple):
    current: Files
    history: Files
    counts: Counter[str]
    changed: list[Folders] | None  # None if any folder's totals may have changed


class Differences(NamedTuple):
    """Of one section."""

    candidates: Listed  # the listed entries that differ from the record, or lack their content
    rounds: Rounds


class Compared(NamedTuple):
    """Of all sections."""

    candidates: Listed  # the listed entries that differ from the record, or lack their content
    rounds: dict[Key, Rounds]  # for each section that differs, by its first key


class _Round(NamedTuple):
    """The rows in some buckets."""

    buckets: list[int]
    listed: str
    recorded: str


def compare(
    tables: Tables, terms: Terms, section: Section, listed: Listed, unstored: Spooled
) -> Differences | None:
    """What must be read of a section; None if nothing has changed.

    `unstored` has the folders with a file that is hashed but not yet stored.
    """
    found, rounds = SortedFiles(listed.folder, CANDIDATES), []
    if not section.parts:
        dropped = dropped_columns(tables.writer.groups) & terms.listed.keys()
        found.add(_to_record(terms, listed).drop_columns(dropped))
        return Differences(found.finished(), [])
    unhashed = f"old.digest is null or {lacks_md5(tables, terms.source, 'old.')}"
    lacking = f"(old.content_flag is not null or {unhashed} or old.parent in (from {unstored.rows()}))"
    for rows in _rounds(tables, terms, section, listed, lacking):
        found.add_query(tables.connection, _candidates(terms, rows, lacking))
        rounds.append(rows.buckets)
    return Differences(found.finished(), rounds) if rounds else None


def apply(
    tables: Tables, terms: Terms, section: Section, listed: Listed, read: Differences | None
) -> Applied:
    """Write a section's parts and history. If files are read, `compare` has found the differences already."""
    if not section.parts:
        return _first_written(tables, terms, read.candidates.table() if read else _to_record(terms, listed))
    if not read and _is_as_recorded(terms, section, listed):
        return Applied(section.parts, (), Counter(), [])
    db, entries = tables.connection, Versioned(tables, terms.folder, "entries")
    with duck.named(db, f"from {sql.rows(_EDITS)}") as edits:
        for query in _edits(tables, terms, section, listed, read):
            db.execute(f"insert into {edits} by name {query}")
        tally = f"select change, count(*) from {edits} where change is not null group by all"
        counts = Counter(dict(db.execute(tally).fetchall()))
        if not counts and not section.shares_parts:
            return Applied(section.parts, (), counts, [])
        stored, ended = _stored(tables, section), f"(from {edits} where valid_to is not null)"
        history = tables.write(entries.history_folder, entries.history_layout, ended)
        changed = by_edits(db, edits)
        patched = db.sql(f"from {entries.patched(stored, edits)}").to_arrow_table()
    current = tables.write_ordered(entries.current_folder, registry.ENTRIES, keyed.in_order(patched))
    return Applied(current, history, counts, changed)


def _to_record(terms: Terms, listed: Listed) -> pa.Table:
    rows = listed.table()
    if terms.source.settings.only != "files":
        return rows
    # Folders keep only their place in the tree.
    bare = rows.take(pc.if_else(pc.equal(rows["kind"], "dir"), pa.NULL, np.arange(len(rows))))
    kept = ("parent", "name", "kind", "url")
    return pa.table({name: (rows if name in kept else bare)[name] for name in rows.column_names})


def _is_as_recorded(terms: Terms, section: Section, listed: Listed) -> bool:
    """Whether the parts' fingerprints show that nothing has changed. If not, their rows must tell."""
    if section.shares_parts or not terms.listed.keys() <= fingerprint.COLUMNS.keys():
        return False
    if Extent.of(terms.unmounted).meets(section.low, section.high):
        return False
    rows = _to_record(terms, listed)
    if len(rows) != sum(part.rows for part in section.parts):
        return False
    rows = parquet.conformed(keyed.in_order(rows), fingerprint.COLUMNS)
    for part in section.parts:
        if not part.fingerprint or part.fingerprint != fingerprint.fingerprint(rows[: part.rows]):
            return False
        rows = rows[part.rows :]
    return True


def _first_written(tables: Tables, terms: Terms, rows: pa.Table) -> Applied:
    """With nothing recorded, there is nothing to compare."""
    rows = parquet.dated(keyed.in_order(rows), terms.time)
    files = tables.write_ordered(f"{terms.folder}/current", registry.ENTRIES, rows)
    return Applied(files, (), Counter(added=len(rows)), None)


def _stored(tables: Tables, section: Section) -> str:
    rows = tables.read(section.parts, registry.ENTRIES)
    return f"(from {rows} where {section.condition})" if section.shares_parts else rows


def _rounds(
    tables: Tables,
    terms: Terms,
    section: Section,
    listed: Listed,
    lacking: str = "false",
    known: Rounds | None = None,
) -> Iterator[_Round]:
    """The listed and the recorded rows in the buckets that differ, or that have a row `old` which is `lacking`."""
    db = tables.connection
    in_scope = f"{_stored(tables, section)} where {terms.extent.condition(section.low, section.high)}"
    old = f"(select *, coalesce(sha256, sparse_digest) as digest from {in_scope})"
    with duck.named(db, _to_record(terms, listed)) as entries:
        new = sql.render(
            "scan/listed",
            entries=blanked(entries, terms.listed, tables.writer.groups),
            gaps=terms.gaps.rows(),
            is_mounted=" and ".join(f"not {spans.subtree(p).condition}" for p in terms.unmounted) or "true",
        )
        if known is None:
            query = sql.render(
                "scan/changed_buckets",
                new=new,
                old=old,
                bucket=_BUCKET,
                listed=sql.listed(terms.listed),
                lacking=lacking,
                round_bytes=ROUND_BYTES,
            )
            known = [buckets for (buckets,) in db.execute(query).fetchall()]
        for buckets in known:
            with duck.named(db, _in(buckets, new)) as new_rows, duck.named(db, _in(buckets, old)) as old_rows:
                yield _Round(buckets, new_rows, old_rows)


def _in(buckets: list[int], rows: str) -> str:
    return f"from {rows} where {_BUCKET} in (select unnest('{buckets}'::ubigint[]))"


def lacks_md5(tables: Tables, source: Source, row: str = "") -> str:
    """SQL for whether a row was hashed at the level `duplicates`, which leaves out the MD5 that is wanted now."""
    is_wanted = source.settings.content in ("hash", "store") and "md5" not in dropped_columns(
        tables.writer.groups
    )
    return f"({row}md5 is null and {row}sha256 is not null)" if is_wanted else "false"


def _candidates(terms: Terms, rows: _Round, lacking: str = "false") -> str:
    reading = terms.source.settings.content != "none"
    # A file that an earlier read flagged is read again. If this scan reads nothing, it keeps its flag.
    sound = "coalesce(old.content_flag not in ('unsettled', 'changing'), true)" if reading else "true"
    carried = (
        f"case when same and {sound} then old.{column} end as {column}"
        for column in schema.DIGESTS
        if column != "content_flag" and column not in terms.listed
    )
    flag = (
        f"if({sound} and old.digest is not null, old.content_flag, null)" if reading else "old.content_flag"
    )
    return sql.render(
        "scan/candidates",
        listed=rows.listed,
        recorded=rows.recorded,
        same_entry=terms.same_entry,
        same_content=terms.same_content,
        observed=sql.listed(terms.listed, "new"),
        carried=", ".join(carried),
        flag=flag,
        differ=sql.differ(terms.listed, "new", "old"),
        lacking=lacking,
    )


def _edits(
    tables: Tables, terms: Terms, section: Section, listed: Listed, read: Differences | None
) -> Iterator[str]:
    """For each round, a query of the versions that begin, end or are brought up to date."""
    db = tables.connection
    with duck.named(db, read.candidates.table()) if read else nullcontext("") as with_digests:
        for rows in _rounds(tables, terms, section, listed, known=read.rounds if read else None):
            found = _in(rows.buckets, with_digests) if read else _candidates(terms, rows)
            with duck.named(db, found) as candidates:
                yield sql.render(
                    "scan/edits",
                    candidates=candidates,
                    listed=rows.listed,
                    recorded=rows.recorded,
                    gaps=terms.gaps.rows(),
                    time=sql.timestamp(terms.time),
                    same_entry=terms.same_entry,
                    new_version=terms.new_version,
                    differ=sql.differ(CANDIDATES, "new", "old"),
                    left_out=LEFT_OUT,
                    last_covered=terms.last_covered,
                    ignore_inodes=terms.source.settings.ignore_inodes,
                )
