"""The tasks that compare one section of a listing with what is recorded, and write what changed.

A task has a cursor of its own, and its temporary tables end with it.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsarchive import names, schema, sql
from fsarchive.repository import registry
from fsarchive.repository.catalog import Source
from fsarchive.repository.groups import blanked, dropped_columns
from fsarchive.scan.sections import Section
from fsarchive.scan.sorted_files import Listed, SortedFile, SortedFiles
from fsarchive.schema import Columns
from fsarchive.sources.tree import Failed, LeftOut
from fsarchive.storage import duck
from fsarchive.storage.files import Files
from fsarchive.tables import keyed, parquet, spans
from fsarchive.tables.index.summary_columns import MAY_BE_LINK
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spool import GAPS, PATHS, Spool
from fsarchive.tables.versioned import Versioned

FAILED, LEFT_OUT = sql.literal(get_args(Failed)), sql.literal(get_args(LeftOut))
CANDIDATES = schema.OBSERVED | schema.DIGESTS
ROUND_BYTES = 24 << 20
Buckets = dict[int, list[int]]  # for each round, the buckets whose rows are compared one by one

# A difference in these makes a new version. The other columns are only kept current.
_VERSIONED = ("kind", "size", "mtime", "mtime_ns", "mode", "uid", "gid", "link_target", "etag", "expires_at")
_UNSTABLE = ("inode", "ctime", "ctime_ns")


@dataclass(frozen=True)
class Terms:
    """What the tasks of one scan have in common."""

    source: Source  # without its tables
    folder: str  # the source's, in the archive
    scope: str
    time: int
    last_covered: str  # SQL for when an earlier scan last went over a recorded row
    listed: Columns
    shared_paths: bool
    work: Path
    held: list[str]  # folders whose listing is ignored
    gaps: list[str]  # a spool
    unstored: list[str]  # a spool of the folders with a file that is hashed but not yet stored

    @property
    def same_entry(self) -> str:
        """Between rows `new` and `old`. On a disk, a folder that takes a file's place is that path's next version."""
        same_kind = " and (new.kind = 'dir') = (old.kind = 'dir')" * self.shared_paths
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


class Applied(NamedTuple):
    current: Files
    history: Files
    counts: Counter[str]
    # Paths that contain all its changes; None if any folder's totals may have changed.
    changed: list[str] | None


class Compared(NamedTuple):
    candidates: list[SortedFile]  # the listed entries that differ from the record, or lack their content
    buckets: Buckets


def compare(tables: Tables, terms: Terms, section: Section, listing: list[str]) -> Compared | None:
    """Compare one section with the record. Returns None if nothing has changed."""
    found = SortedFiles(terms.work, CANDIDATES)
    if not section.parts:
        dropped = dropped_columns(tables.writer.groups) & terms.listed.keys()
        found.add(_listed(terms, section, listing).drop_columns(dropped))
        return Compared(found.written(), {})
    for buckets in (rounds := _prepared(tables, terms, section, listing, None)).values():
        tables.connection.execute(sql.render("scan/round", buckets=buckets))
        _find_candidates(tables, terms)
        found.add_query(tables.connection, "from candidates")
    return Compared(found.written(), rounds) if rounds else None


def apply(
    tables: Tables,
    terms: Terms,
    section: Section,
    listing: list[str],
    candidates: list[str] | None,
    known: Buckets | None,
) -> Applied:
    """Write a section's parts and history. If files are read, `compare` has given the candidates and the buckets."""
    read = Listed(terms.work, candidates or (), CANDIDATES).between(section.low, section.high)
    if not section.parts:
        return _first_written(tables, terms, _listed(terms, section, listing) if candidates is None else read)
    db, counts, entries = tables.connection, Counter[str](), Versioned(tables, terms.folder, "entries")
    duck.register(db, "read", read)
    for name, layout in (("all_put", registry.ENTRIES), ("all_superseded", registry.ENTRY_HISTORY)):
        db.execute(f"create temp table {name} as from {sql.rows(layout.columns)}")
    for buckets in _prepared(tables, terms, section, listing, known).values():
        db.execute(sql.render("scan/round", buckets=buckets))
        if candidates is None:
            _find_candidates(tables, terms)
        else:
            db.execute("create or replace temp table candidates as from read where in_round(parent, name)")
        _find_outcome(tables, terms)
        counts.update(dict(db.execute(sql.render("scan/tally")).fetchall()))
        db.execute("insert into all_put by name from put; insert into all_superseded by name from superseded")
    if not counts and not section.shares_parts:
        return Applied(section.parts, (), counts, [])
    db.unregister("listed")  # writing needs the memory
    history = tables.write(entries.history_folder, entries.history_layout, "all_superseded")
    [(first, last, has_links)] = db.execute(sql.render("scan/reach", may_be_link=MAY_BE_LINK)).fetchall()
    changed = None if has_links else [names.common_folder([first[:-1], last[:-1]])] if first else []
    rows = db.sql(f"from {entries.patched('stored', 'all_put', 'replaced')}").to_arrow_table()
    current = tables.write_ordered(entries.current_folder, registry.ENTRIES, keyed.in_order(rows))
    return Applied(current, history, counts, changed)


def _listed(terms: Terms, section: Section, listing: list[str]) -> pa.Table:
    rows = Listed(terms.work, listing, terms.listed).between(section.low, section.high)
    if terms.source.settings.only != "files":
        return rows
    # Folders keep only their place in the tree.
    bare = rows.take(pc.if_else(pc.equal(rows["kind"], "dir"), pa.NULL, np.arange(len(rows))))
    kept = ("parent", "name", "kind", "url")
    return pa.table({name: (rows if name in kept else bare)[name] for name in rows.column_names})


def _first_written(tables: Tables, terms: Terms, rows: pa.Table) -> Applied:
    """With nothing recorded, there is nothing to compare."""
    rows = parquet.dated(keyed.in_order(rows), terms.time)
    files = tables.write_ordered(f"{terms.folder}/current", registry.ENTRIES, rows)
    return Applied(files, (), Counter(added=len(rows)), None)


def _prepared(
    tables: Tables, terms: Terms, section: Section, listing: list[str], known: Buckets | None
) -> Buckets:
    """Set up the section's listed and recorded rows.

    Returns the buckets in which they differ, unless those are already known.
    """
    db = tables.connection
    duck.register(db, "listed", _listed(terms, section, listing))
    db.execute(
        sql.render(
            "scan/section",
            gaps=Spool(terms.work, GAPS, terms.gaps).rows(),
            entries=blanked("listed", terms.listed, tables.writer.groups),
            outside_held=" and ".join(f"not {spans.subtree(p).condition}" for p in terms.held) or "true",
            stored=tables.read(section.parts, registry.ENTRIES),
            in_section=section.condition if section.shares_parts else "true",
            in_scope=spans.subtree(terms.scope).condition,
        )
    )
    if known is not None:
        return known
    query = sql.render(
        "scan/changed_buckets",
        listed=sql.listed(terms.listed),
        lacking=_lacking(tables, terms),
        round_bytes=ROUND_BYTES,
    )
    return dict(db.execute(query).fetchall())


def lacks_md5(tables: Tables, source: Source, row: str = "") -> str:
    """SQL for whether a row was hashed at the level `duplicates`, which leaves out the MD5 that is wanted now."""
    is_wanted = source.settings.content in ("hash", "store") and "md5" not in dropped_columns(
        tables.writer.groups
    )
    return f"({row}md5 is null and {row}sha256 is not null)" if is_wanted else "false"


def _lacking(tables: Tables, terms: Terms) -> str:
    """Whether the content of a row `old` may still have to be read."""
    if terms.source.settings.content == "none":
        return "false"
    unstored = Spool(terms.work, PATHS, terms.unstored).rows()
    unhashed = f"old.digest is null or {lacks_md5(tables, terms.source, 'old.')}"
    return f"(old.content_flag is not null or {unhashed} or old.parent in (from {unstored}))"


def _find_candidates(tables: Tables, terms: Terms) -> None:
    reading = terms.source.settings.content != "none"
    # A file that an earlier read flagged is read again. If this scan reads nothing, it keeps its flag.
    sound = "coalesce(old.content_flag not in ('unsettled', 'changing'), true)" if reading else "true"
    carried = (
        f"case when same and {sound} then old.{column} end as {column}"
        for column in schema.DIGESTS
        if column != "content_flag" and column not in terms.listed
    )
    tables.connection.execute(
        sql.render(
            "scan/candidates",
            same_entry=terms.same_entry,
            same_content=terms.same_content,
            observed=sql.listed(terms.listed, "new"),
            carried=", ".join(carried),
            flag=f"if({sound} and old.digest is not null, old.content_flag, null)"
            if reading
            else "old.content_flag",
            differ=sql.differ(terms.listed, "new", "old"),
            lacking=_lacking(tables, terms),
        )
    )


def _find_outcome(tables: Tables, terms: Terms) -> None:
    tables.connection.execute(
        sql.render(
            "scan/outcome",
            time=sql.timestamp(terms.time),
            same_entry=terms.same_entry,
            new_version=terms.new_version,
            differ=sql.differ(CANDIDATES, "new", "old"),
            left_out=LEFT_OUT,
            ignore_inodes=terms.source.settings.ignore_inodes,
            last_covered=terms.last_covered,
        )
    )
