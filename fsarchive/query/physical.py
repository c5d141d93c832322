"""Which rows are one physical file, seen under several names or from several hosts.

Every rule errs towards "the same file": that can hide a real copy, but never invent one.
"""

import shlex

from fsarchive import names, sql
from fsarchive.errors import QueryError
from fsarchive.query import remotes
from fsarchive.query.places import Place
from fsarchive.schema import IMPORTED, is_disk
from fsarchive.store.catalog import Source
from fsarchive.store.spans import Span
from fsarchive.store.state import State

# With the size, since the subvolumes of one btrfs volume each number their own inodes.
_ON_ONE_INODE = ("disk, inode, size", "inode is not null")
# What rows must share, and when that counts.
_RULES = (
    _ON_ONE_INODE,
    ("disk, path", "true"),
    ("url", "url is not null"),
    # A share seen from its server and from a client: the volumes differ, the inode and its times do not.
    ("inode, size, mtime, ctime, ctime_ns", "inode is not null and ctime is not null"),
    # Union mounts and some shares make inodes up, but no copy made by a program has its original's ctime.
    (
        "size, mtime, ctime",
        "ctime is not null and bool_or(regexp_matches(volume, ':|^//')) over alike "
        "and min(disk) over alike <> max(disk) over alike",
    ),
)
# SFTP and sshfs tell no true inode, and only whole seconds; a listing may tell no more than a path.
_ON_ONE_SERVER = "server, name, size, epoch_us(mtime) // 1000000"
_REMOTE_RULES = (
    (f"{_ON_ONE_SERVER}, tail", "tail is not null"),
    ("server, origin", "bool_or(is_remote or is_listed) over alike"),
    # On any server, since one has many names.
    ("origin, size, epoch_us(mtime) // 1000000", "bool_or(is_remote) over alike"),
)


def files(state: State, span: Span) -> str:
    """Entries other than folders, with their `disk`, and a `doubt` if their record cannot be relied on."""
    if lost := state.dropped & {"inode", "device", "ctime", "volume"}:
        raise QueryError(
            f"with {', '.join(sorted(lost))} dropped, the archive cannot tell a copy from the file itself"
        )
    state.verify(span)  # people delete on these answers
    entries, hidden = state.strict().entries(span), state.open_errors(with_doubts=True)
    where = {"sources": remotes.source_rows(state), "sshfs": remotes.sshfs(state)}
    return f"({sql.render('query/physical', entries=entries, errors=hidden, **where)})"


def identified(rows: str, state: State | None = None) -> str:
    """Adds `file`, a number that rows of one physical file share. The rows' `state` spares rules that cannot apply."""
    remote_rules = _REMOTE_RULES if state is None or remotes.any_in(state) else ()
    if remote_rules:
        rows = f"({sql.render('query/tails', rows=rows, alike=_ON_ONE_SERVER)})"
    rows = f"(select *, row_number() over (order by host, path) as file from {rows})"
    # The first rule comes again to join up chains of the others.
    for shared, applies in (*_RULES, *remote_rules, _ON_ONE_INODE):
        merged = f"case when {applies} then min(file) over alike else file end"
        rows = f"(select * replace ({merged} as file) from {rows} window alike as (partition by {shared}))"
    return rows


def advice(state: State, doubtful_sources: str, level: str = "duplicates") -> str:
    """The commands that would settle what is unknown, given a query for the ids of the sources concerned."""
    wanted = {source for (source,) in state.fetch(doubtful_sources)}

    def remedy(source: Source) -> str:
        place = names.printable(source.root)
        more = f" --content {level}" if source.settings.content in ("none", "duplicates") else ""
        if source.machine == IMPORTED:
            return f"import a sha256sum list of {source.host}:{place}"
        if is_disk(source.machine):
            return f"run where it is mounted: fsarchive ingest {shlex.quote(place)} --host {shlex.quote(source.host)}{more}"
        renamed = "" if source.host == source.machine else f" --host {shlex.quote(source.host)}"
        return f"run: fsarchive ingest {shlex.quote(f'{source.machine}:{place}')}{renamed}{more}"

    return "\n".join(f"To settle what is unknown, {remedy(s)}" for s in state.sources if s.id in wanted)


def concerned(state: State, place: Place) -> State:
    """The sources that own some of a place."""
    state = state.on(place.host)
    owner = names.nearest(place.path, (source.root for source in state.sources))
    return state.narrowed(lambda source: source.root == owner or names.within(source.root, place.path))
