"""Comparing a listing with what is recorded. Each step leaves a table, named in its SQL, for the next."""

from typing import get_args

from fsarchive import schema, sql
from fsarchive.crawl.tree import Failed, LeftOut
from fsarchive.ingest.job import Job
from fsarchive.store import parquet, spans
from fsarchive.store.catalog import Table
from fsarchive.store.parquet import Tables
from fsarchive.store.state import last_covered
from fsarchive.store.versioned import Versioned

FAILED, LEFT_OUT = sql.literal(get_args(Failed)), sql.literal(get_args(LeftOut))

# A difference in these makes a new version. The other columns are only kept current.
_VERSIONED = ("kind", "size", "mtime", "mtime_ns", "mode", "uid", "gid", "link_target", "etag", "expires_at")
_UNSTABLE = ("inode", "ctime", "ctime_ns")


def is_new_version(job: Job) -> str:
    """Between rows `new` and `old`. Attributes that were not recorded before are filled in, not changed."""
    columns = _VERSIONED + (() if job.source.settings.ignore_inodes else _UNSTABLE)
    columns += tuple(digest for digest in schema.DIGESTS if digest in job.listed)
    return sql.render("ingest/new_version", differ=sql.differ(columns, "new", "old"))


def find_candidates(job: Job, tables: Tables, lacking: str) -> None:
    """Make `recorded`, and `candidates`: the listed entries that differ from it, or whose content is `lacking`."""
    span = spans.subtree(job.scope)
    recorded = tables.read(filter(span.overlaps, job.source.entries.current), parquet.ENTRIES)
    reading = job.source.settings.content != "none"
    # What a read left in doubt is read again; without reading, it stays flagged.
    sound = (
        "(old.content_flag is null or old.content_flag not in ('unsettled', 'changing'))"
        if reading
        else "true"
    )
    flag = "case when old.content_flag = 'corrupt' then 'corrupt' end" if reading else "old.content_flag"
    carried = (
        f"case when same and {sound} then old.{column} end as {column}"
        for column in schema.DIGESTS
        if column != "content_flag" and column not in job.listed
    )
    tables.connection.execute(
        sql.render(
            "ingest/candidates",
            stored=recorded,
            in_scope=span.condition,
            relation=_relation(job, updated=reading),
            same_entry=_same_entry(job),
            new_version=is_new_version(job),
            rescan=sql.literal(bool(job.source.entries.current)),
            listed=sql.listed(job.listed),
            observed=sql.listed(job.listed, "new"),
            carried=", ".join(carried),
            flag=flag,
            differ=sql.differ(job.listed, "new", "old"),
            lacking=f"(old.content_flag <> 'corrupt' or {lacking})" if reading else "false",
        )
    )


def apply(job: Job, tables: Tables, time: int) -> Table:
    """Make `outcome` and `missing`, and write the entries table that they lead to."""
    tables.connection.execute(
        sql.render(
            "ingest/outcome",
            relation=_relation(job, updated=False),
            time=sql.timestamp(time),
            same_entry=_same_entry(job),
            new_version=is_new_version(job),
            differ=sql.differ(schema.OBSERVED | schema.DIGESTS, "new", "old"),
            left_out=LEFT_OUT,
            last_covered=last_covered(job.source),
        )
    )
    entries = Versioned.entries(tables, job.catalog.folder(job.source))
    return entries.update(job.source.entries, put="put", drop="ousted", superseded="superseded")


def _same_entry(job: Job) -> str:
    """Between rows `new` and `old`. On a disk, a folder that takes a file's place is that path's next version."""
    same_path = "new.parent = old.parent and new.name = old.name"
    shared = job.tree.traits.shared_paths
    return f"({same_path} and (new.kind = 'dir') = (old.kind = 'dir'))" if shared else f"({same_path})"


def _relation(job: Job, *, updated: bool) -> str:
    """On a first scan every entry is new, and a view spares copying them all."""
    return "table" if updated or job.source.entries.current else "view"
