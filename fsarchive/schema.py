"""The stored tables' columns, with their DuckDB types. docs/format.md explains each."""

from typing import Literal, get_args

Columns = dict[str, str]
Level = Literal["none", "duplicates", "hash", "store"]
LEVELS: tuple[Level, ...] = get_args(Level)
KINDS = ("file", "dir", "symlink", "fifo", "socket", "device", "unknown")
SPECIAL = ("fifo", "socket", "device")  # the kinds that have no contents
IMPORTED = "imported"  # the origin of a source that is known only from another tool's listing
RETAINED = ("ok", "partial")  # the statuses of scans whose results the archive still holds
CHAINED = (*RETAINED, "pruned", "absent")  # the statuses of all scans in a source's chain

KEY: Columns = {"parent": "VARCHAR", "name": "VARCHAR"}

# What a crawl reports. A source leaves out what it cannot tell.
OBSERVED: Columns = KEY | {
    "kind": "VARCHAR",
    "size": "BIGINT",
    "allocated": "BIGINT",
    "mtime": "TIMESTAMPTZ",
    "mtime_ns": "SMALLINT",
    "atime": "TIMESTAMPTZ",
    "ctime": "TIMESTAMPTZ",
    "ctime_ns": "SMALLINT",
    "mode": "INTEGER",
    "uid": "BIGINT",
    "gid": "BIGINT",
    "owner": "VARCHAR",
    "group_name": "VARCHAR",
    "device": "UBIGINT",
    "inode": "UBIGINT",
    "nlink": "BIGINT",
    "link_target": "VARCHAR",
    "acl": "VARCHAR",
    "has_acl": "BOOLEAN",
    "xattrs": "MAP(VARCHAR, BLOB)",
    "block_size": "BIGINT",
    "replication": "INTEGER",
    "expires_at": "TIMESTAMPTZ",
    "url": "VARCHAR",
    "etag": "VARCHAR",
    "volume": "VARCHAR",
    "storage_class": "VARCHAR",
    "btime": "TIMESTAMPTZ",
}

# What reading a file adds.
DIGESTS: Columns = {
    "md5": "VARCHAR",
    "sha256": "VARCHAR",
    "sparse_digest": "VARCHAR",
    "sample_digest": "VARCHAR",
    "content_flag": "VARCHAR",
}

# In `content_flag`. `corrupt` marks the last good version of a file that failed `verify`, and `suspect` the later
# versions, which hold what is on the disk instead. Every scan reads such files again.
ROTTEN = ("corrupt", "suspect")

ENTRIES: Columns = OBSERVED | DIGESTS | {"valid_from": "TIMESTAMPTZ", "last_seen": "TIMESTAMPTZ"}
ENTRY_HISTORY: Columns = ENTRIES | {"valid_to": "TIMESTAMPTZ", "ended": "VARCHAR"}

COUNTS = ("dirs", "files", "total_dirs", "total_files", "total_size", "total_allocated", "total_errors")
NEWEST: Columns = {"newest_mtime": "TIMESTAMPTZ", "newest_atime": "TIMESTAMPTZ"}
TOTALS: Columns = KEY | dict.fromkeys(COUNTS, "BIGINT") | NEWEST | {"valid_from": "TIMESTAMPTZ"}
TOTAL_HISTORY: Columns = TOTALS | {"valid_to": "TIMESTAMPTZ"}

# One end of a move. `valid_from` is the scan that saw this end, and `valid_to` the later of the two.
MOVES: Columns = (
    KEY
    | {
        "move": "VARCHAR",
        "is_old": "BOOLEAN",
        "is_folder": "BOOLEAN",
        "evidence": "VARCHAR",
        "certain": "BOOLEAN",
    }
    | {name: ENTRY_HISTORY[name] for name in ("inode", "btime", "valid_from", "valid_to")}
)

NAMES: Columns = {"key": "VARCHAR", "name": "VARCHAR", "parent": "VARCHAR", "block": "INTEGER"}
TRIGRAMS: Columns = {"trigram": "INTEGER", "blocks": "BLOB"}
SUMMARY: Columns = (
    {"detail": "VARCHAR", "anchor": "VARCHAR", "part": "INTEGER"}
    | {
        name: ENTRIES[name]
        for name in ("kind", "uid", "gid", "owner", "group_name", "storage_class", "valid_from")
    }
    | {"ext": "VARCHAR", "is_library": "BOOLEAN"}
    | dict.fromkeys(("used_day", "mtime_day", "atime_day", "ctime_day", "checked_day"), "INTEGER")
    | dict.fromkeys(("count", "size", "allocated"), "BIGINT")
    | {name: ENTRIES[name] for name in ("name", "device", "inode", "nlink", "mtime")}
)

SCANS: Columns = {
    "id": "VARCHAR",
    "host": "VARCHAR",
    "root": "VARCHAR",
    "path": "VARCHAR",
    "scanned_at": "TIMESTAMPTZ",
    "started_at": "TIMESTAMPTZ",
    "finished_at": "TIMESTAMPTZ",
    "status": "VARCHAR",
    "content": "VARCHAR",
    "entries": "BIGINT",
    "added": "BIGINT",
    "changed": "BIGINT",
    "removed": "BIGINT",
    "errors": "BIGINT",
    "bytes_read": "BIGINT",
    "bytes_stored": "BIGINT",
    "message": "VARCHAR",
    "source": "VARCHAR",
    "previous": "VARCHAR",
    "inherited": "BOOLEAN",
    "volumes": "VARCHAR",
    "from_list": "BOOLEAN",
}

ERRORS: Columns = {
    "source": "VARCHAR",
    "scanned_at": "TIMESTAMPTZ",
    "scan": "VARCHAR",
    "path": "VARCHAR",
    "kind": "VARCHAR",
    "message": "VARCHAR",
}

TAGS: Columns = {
    "host": "VARCHAR",
    "path": "VARCHAR",
    "key": "VARCHAR",
    "value": "VARCHAR",
    "made_at": "TIMESTAMPTZ",
    "since": "TIMESTAMPTZ",
    "by_scan": "BOOLEAN",
}

RECIPES: Columns = {
    "digest": "VARCHAR",
    "start": "BIGINT",
    "length": "BIGINT",
    "size": "BIGINT",
    "chunk_size": "BIGINT",
    "chunk": "VARCHAR",
}
PIECES: Columns = RECIPES | {"pack": "VARCHAR", "slot": "INTEGER"}

# Of a table that an archive declares itself. This type gives way to any other, so each table's files say what it is.
ANY = '"NULL"'
DECLARED: Columns = {"content": "VARCHAR", "position": "INTEGER", "value": ANY, "error": "VARCHAR"}

# The `value` of the declared table `members`.
MEMBERS: Columns = (
    {"member": "VARCHAR"}
    | {name: ENTRIES[name] for name in ("kind", "size", "mtime", "mode", "uid", "gid", "owner", "group_name")}
    | {name: ENTRIES[name] for name in ("link_target", "sha256", "sparse_digest")}
    | {"format": "VARCHAR", "problem": "VARCHAR", "replaced": "BOOLEAN", "route": "VARCHAR"}
)

PACKS: Columns = {"pack": "VARCHAR", "slot": "INTEGER", "data": "BLOB", "chunk": "VARCHAR"}


def is_disk(origin: str | None) -> bool:
    """Whether a source's paths are a machine's own. Other origins are a URL, or `IMPORTED`."""
    return origin != IMPORTED and ":" not in (origin or "")
