"""What the rows of the archive show about copies. Everything that calls a file a copy goes through here.

A row is a copy of another if their hashes agree, neither has a `doubt`, and `independence` names a reason why
they are two files.
"""

import shlex
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from fsarchive import names, schema, sql
from fsarchive.copies import containers, lasting, servers
from fsarchive.errors import DroppedColumnError, option
from fsarchive.mounted import Disks
from fsarchive.query.places import Place
from fsarchive.repository.catalog import Source
from fsarchive.tables import spans
from fsarchive.views.open_errors import open_errors
from fsarchive.views.state import State

# SQL for the only entries that need no copy. With a size, the kind that a server or a listing gave is wrong.
HAS_NO_CONTENTS = f"(kind in {schema.SPECIAL} and size is not distinct from 0)"
# SQL for whether a member's bytes could be had. A damaged container has a problem too, but may itself be whole.
IS_WHOLE = "(problem is null or digest is not null)"

STALE = "the copy was last seen before this file appeared, and may have been moved here; scan it again"

# The volumes of mounts that may show what is in a container. Some have no type of their own.
_UNPACKS = r"'^fuse(\.(archivemount|ratarmount|fuse-archive|fuse-zip|mount-zip|avfsd|gvfsd-fuse))?:'"


class _Rule(NamedTuple):
    """When two rows count as one file. A wrong match only hides a copy; it never invents one."""

    shared: str  # what they must have in common
    applies: str = "true"  # to a row
    provided: str = "true"  # of all the rows that are `alike`


# With the size, since the subvolumes of one btrfs volume each number their own inodes.
_ON_ONE_INODE = _Rule("disk, inode, size", "inode is not null")
_RULES = (
    _ON_ONE_INODE,
    _Rule("disk, path"),
    # FAT ignores case, and may give each spelling of a name an inode of its own.
    _Rule("disk, folded(path)", "medium = 'disk' and not has_true_inode"),
    _Rule("url", "url is not null"),
    # A share seen from its server and from a client: the volumes differ, the inode and its times do not.
    _Rule("inode, size, mtime, ctime, ctime_ns", "inode is not null and ctime is not null"),
    # Union mounts and some shares make inodes up, but no copy made by a program has its original's ctime.
    _Rule(
        "size, mtime, ctime",
        "ctime is not null",
        "bool_or(regexp_matches(volume, ':|^//')) over alike and min(disk) over alike <> max(disk) over alike",
    ),
)
# SFTP and sshfs report no real inode, and times only in whole seconds. A listing may give only a path.
_ON_ONE_SERVER = "server, name, size, epoch_us(mtime) // 1000000"
_REMOTE_RULES = (
    _Rule(f"{_ON_ONE_SERVER}, tail", "tail is not null"),
    _Rule("server, origin", provided="bool_or(is_remote) over alike"),
    # On any server, because one server can have many names.
    _Rule("origin, size, epoch_us(mtime) // 1000000", provided="bool_or(is_remote) over alike"),
    _Rule("origin", provided="bool_or(medium = 'listing') over alike"),
)
_FACTS = (
    *("file", "medium", "in_zip", "disk", "volume", "site", "name", "inode", "has_true_inode", "size"),
    *(
        "mtime",
        "ctime",
        "has_true_ctime",
        "valid_from",
        "checked_at",
        "may_be_link",
        "appeared_by",
        "seen_at",
    ),
)


class Evidence:
    """With `live`, this machine's disks may be consulted too. Without it, only the record is used."""

    def __init__(self, state: State, *, live: bool = True) -> None:
        if lost := state.columns.dropped & {"inode", "device", "ctime", "volume"}:
            raise DroppedColumnError(
                f"with {', '.join(sorted(lost))} dropped, the archive cannot tell a copy from the file itself"
            )
        self.state, self._live = state, live and state.at is None

    @cached_property
    def disks(self) -> Disks | None:
        return Disks(self.state) if self._live else None

    def files(self, place: Place, versions: str | None = None) -> str:
        """Entries other than folders, with where they lie, and a `doubt` if their record cannot be relied on.

        `versions` are rows in the place to take instead of its entries.
        """
        here = self.state.on(place.host).narrowed(lambda source: place.span.reaches(source.root))
        zips = {s.id: containers.zip_doubt(self.state, self.disks, s) for s in here.sources if s.is_zip}
        lost = " ".join(
            f"when source = {sql.literal(source.id)} and coalesce(volume, '') = {sql.literal(volume)} then {sql.literal(why)}"
            for source in here.sources
            if source.backing and self.disks
            for volume, why in containers.lost_volumes(self.disks, source)
        )
        query = sql.render(
            "copies/files",
            lost=lost,
            entries=versions or here.withheld_as_errors().entries(place.span),
            errors=open_errors(here, with_doubts=True),
            sources=servers.source_rows(here, zips),
            sshfs=servers.sshfs(here),
        )
        return f"({query})"

    def fleeting(self) -> str:
        """SQL for why a row is no lasting copy, or null."""
        return lasting.why_not(self.state, self.disks)

    def identified(self, rows: str, *hosts: str | None) -> str:
        """Adds `file`, a number that the rows of one physical file share, and the `facts` for `independence`."""
        remote_rules = _REMOTE_RULES if servers.any_in(self.state.on(*hosts or [None])) else ()
        if remote_rules:
            rows = f"({sql.render('copies/tails', rows=rows, alike=_ON_ONE_SERVER)})"
        rows = _with_files(rows, (*_RULES, *remote_rules))
        return f"(select *, struct_pack({sql.listed(_FACTS)}, is_member := false) as facts from {rows})"


def _with_files(rows: str, rules: Sequence[_Rule]) -> str:
    """Adds `file`, and when any name of that file was last seen."""
    merged = "alike_rows"
    # The first rule is applied again at the end, to join rows that the other rules link only indirectly.
    for shared, applies, provided in (*rules, rules[0]):
        file = f"case when {applies} and {provided} then min(file) over alike else file end"
        merged = f"(select * replace ({file} as file) from {merged} window alike as (partition by {shared}))"
    keys = ", ".join(f"hash({number}, {rule.shared})" for number, rule in enumerate(rules))
    applying = ", ".join(rule.applies for rule in rules)
    return f"({sql.render('copies/physical_files', rows=rows, keys=keys, applying=applying, merged=merged)})"


def packed(files: str, members: str, *also: str) -> str:
    """Members as copies. `files` are `identified` rows, and `members` come from `views.members`.

    A member has its own path, kind, size and hashes, `container`, `route`, and `also` those columns. In all else it is
    its container: it lies on that disk, lasts as long, shares its doubts, and is the same physical `file`.
    """
    return f"({sql.render('copies/packed', files=files, members=members, is_whole=IS_WHOLE, also=sql.listed(('container', 'route', *also), 'm'))})"


def independence(a: str, b: str) -> str:
    """SQL for the reason why two rows' `facts` describe two files. It is null if nothing shows that."""

    def differ(time: str) -> str:
        return sql.render("copies/other_time", a=f"{a}.{time}", b=f"{b}.{time}")

    together = f"greatest({a}.valid_from, {b}.valid_from) <= least({a}.checked_at, {b}.checked_at)"
    other_times = sql.render(
        "copies/other_times",
        a=a,
        b=b,
        together=together,
        other_mtime=differ("mtime"),
        other_ctime=differ("ctime"),
    )
    return sql.render(
        "copies/independence", a=a, b=b, together=together, other_times=other_times, unpacks=_UNPACKS
    )


def is_stale(copy: str, own: str) -> str:
    """SQL for whether a copy was last seen before the file appeared, which may then be that copy, moved here."""
    return f"coalesce({copy}.seen_at < {own}.appeared_by, false)"


def came_later(copy: str, own: str) -> str:
    """As `is_stale`, but the record of a copy is accepted unless the file's own ctime shows that it came later."""
    return f"{is_stale(copy, own)} and coalesce({copy}.seen_at < {own}.ctime, false)"


def ingest_command(disks: Disks, source: Source, folder: str, *more: str) -> str:
    if source.is_disk:
        real = disks.real_path(source, folder)
        command = shlex.join(["fsarchive", "ingest", real or folder, "--host", source.host, *more])
        return f"run: {command}" if real else f"run where it is mounted: {command}"
    renamed = [] if source.host == source.url else ["--host", source.host]
    return "run: " + shlex.join(["fsarchive", "ingest", f"{source.url}:{folder}", *renamed, *more])


def advice(
    state: State, doubtful_sources: str, level: str = "duplicates", emptied: Iterable[tuple[Source, str]] = ()
) -> str:
    """The commands that would settle what is unknown, given a query for the ids of the sources concerned.

    `emptied` has folders that are suddenly empty or gone, which a scan records only when it is told to.
    """
    wanted, disks = {source for (source,) in state.fetch(doubtful_sources)}, Disks(state)
    ingest = partial(ingest_command, disks)

    def remedy(source: Source) -> str:
        if source.is_imported:
            return f"import a sha256sum list of {source.host}:{source.root}"
        if source.settings.content in ("none", "duplicates"):
            return ingest(source, source.root, "--content", level)
        return ingest(source, source.root)

    # These come first, since a scan of the whole source may be refused until then.
    lines = sorted(
        {
            f"If {s.host}:{folder} was emptied on purpose, {ingest(s, folder, '--yes')}"
            for s, folder in emptied
        }
    )
    if wanted and state.user:
        lines.append("Only files that were hashed, and that this user may read, can be compared.")
    elif wanted:
        unsure = state.narrowed(lambda source: source.id in wanted)
        lines += sorted(f"To settle what is unknown, {remedy(source)}" for source in unsure.sources)
        if state.fetch(
            f"select 1 from {unsure.stored(spans.EVERYTHING)} where content_flag = 'offline' limit 1"
        ):
            lines.append(
                f"Files in cold storage are read only with {option('recall', True)}, "
                "and archived objects once they are restored."
            )
    return "\n".join(map(names.printable, lines))
