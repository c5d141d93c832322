"""One side of a comparison: its files and its gaps, from the record and from a look at the disk."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from fsarchive import names, sql, times
from fsarchive.copies.evidence import HAS_NO_CONTENTS, Evidence
from fsarchive.posix.opening import closing, open_folder
from fsarchive.posix.spelling import true_path
from fsarchive.query import hosts, inside
from fsarchive.query.coverage import Coverage
from fsarchive.query.gaps import GAPS
from fsarchive.query.places import Place

if TYPE_CHECKING:
    from fsarchive.copies.look import Look


@dataclass(frozen=True)
class Side:
    evidence: Evidence
    place: Place
    looks: Sequence["Look"] = ()
    doubt: str | None = None  # why none of its files can be relied on
    reread: str | None = None  # SQL for the `path`, hashes and `doubt` of the files that were read just now
    members: str | None = None  # SQL for those that count, if there are any
    top: str | None = None  # the folder from which its members' relative paths start, if not `base`

    @property
    def outer(self) -> Place:
        """What is on the disk: the place itself, or the container that it lies in."""
        return Place(self.place.host, self.place.container, "file") if self.place.container else self.place

    def outer_as_typed(self, typed: str) -> str:
        if not self.place.container:
            return typed
        return typed.rstrip("/").rsplit("/", names.depth(self.place.path) - names.depth(self.outer.path))[0]

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(self.evidence.state, self.outer)

    @property
    def base(self) -> str:
        """The folder from which relative paths start."""
        return self.place.path if self.place.kind == "dir" else names.split(self.place.path)[0]

    @property
    def relative(self) -> str:
        """SQL for a row's path, relative to `base`."""
        return relative_to(self.base)

    def files(self, now: int) -> str:
        """All that may have contents. A file that the look found as recorded counts as checked `now`.

        For a place in a container, that is the container.
        """
        rows = self.evidence.files(self.outer)
        if self.looks:
            changes = sql.union((f"from {look.changes}" for look in self.looks), {})
            seen = " or ".join(look.seen for look in self.looks)
            rows = f"({sql.render('copies/looked_at', files=rows, changes=changes, seen=seen, now=sql.timestamp(now))})"
        if self.reread:
            rows = f"({sql.render('copies/reread', files=rows, reread=self.reread)})"
        wanted = f"not {HAS_NO_CONTENTS} and path <> {sql.literal(self.base)}"
        if self.place.container:
            wanted = "true"
        doubt = f"coalesce({sql.literal(self.doubt)}::varchar, doubt)"
        return f"select {self.relative} as relative, * replace ({doubt} as doubt) from {rows} where {wanted}"

    @property
    def unwatched(self) -> str:
        """SQL for whether the look went over a row, but could not have seen an edit that kept its size and mtime."""
        tests = (
            f"{look.seen} and etag is null and ({look.source.settings.ignore_inodes} or not has_true_inode)"
            for look in self.looks
            if not look.source.is_imported
        )
        return f"({' or '.join(tests) or 'false'})"

    @property
    def container_doubt(self) -> str:
        """SQL for why a row of `files` may not hold the members that were recorded, or null."""
        unhashed = "it has no hash, and its disk would not show an edit"
        edited = "false"
        if self.reread:
            recorded = self.evidence.files(self.outer)
            edited = (
                f"path in (select path from {self.reread} new join {recorded} old using (path) "
                "where coalesce(new.sha256, new.sparse_digest) <> old.digest)"
            )
        return (
            f"coalesce(doubt, case when {edited} then 'it has changed since the scan' "
            f"when digest is null and {self.unwatched} then '{unhashed}' end)"
        )

    def errors(self) -> str:
        """What could not be seen, by the scans or by the look."""
        gaps = (self.coverage.unread(), *(look.gaps for look in self.looks))
        return sql.union((f"from {rows}" for rows in gaps), GAPS)

    def gaps(self, typed: str | None, now: int) -> str:
        """Everything that lies or may lie in the place but cannot be compared.

        `typed` is its path, if no host was named.
        """
        whole = {look.source.id for look in self.looks if not look.offline}
        left_out = self.coverage.left_out(whole)
        # A labelled folder is not named, nor found by its path.
        place = sql.literal(self.place.path)
        selects = [
            f"from {self.errors()}",
            f"select * replace (if(kind = 'labelled', {place}, path) as path) from {left_out}",
        ]
        if why := self._mistaken(typed) or self._unlisted(now):
            row = {"host": self.place.host, "path": self.place.path, "kind": "mistaken", "message": why}
            selects.append(f"from {sql.rows(GAPS, [row])}")
        return sql.union(selects, {})

    def description(self) -> str:
        dates = [times.format_time(time) for time in sorted(self.coverage.last_scanned.values())] or ["never"]
        when = dates[0] if dates[0] == dates[-1] else f"between {dates[0]} and {dates[-1]}"
        disks = hosts.mount_points(self.evidence.state, self.place.host) if self.place.is_host else []
        text = f"{self.place.host}:{' and '.join(disks)}" if disks else str(self.place)
        text += f", scanned {when}"
        if not self.looks:
            return f"{text}; from the record" + (", as it is not within reach" if self.evidence.disks else "")
        seen = {look.source.id for look in self.looks}
        offline = [folder for look in self.looks for folder in look.offline]
        offline += (source.root for source in self.coverage.owners.sources if source.id not in seen)
        but = f", but for {', '.join(offline)}, which is not mounted" if offline else ""
        return f"{text}; looked at just now{but}"

    def _unlisted(self, now: int) -> str | None:
        """Why the members of a place in a container may not be all that it holds."""
        if not self.place.container:
            return None
        state = self.coverage.owners
        doubts = state.fetch(f"select {self.container_doubt} from ({self.files(now)}) where kind = 'file'")
        if doubt := doubts[0][0] if doubts else "it is gone":
            return f"its container is in doubt: {doubt}"
        for why in inside.why_incomplete(state, self.place._replace(path=self.base)):
            return why[0].lower() + why[1:]
        twice = f"select 1 from {self.members} group by path having count(*) > 1 limit 1"
        return "a replaced member has the name of another" if self.members and state.fetch(twice) else None

    def _mistaken(self, typed: str | None) -> str | None:
        """Why deleting what the user typed would delete something other than what is compared."""
        if self.place.kind == "symlink":
            return f"it is a link; to compare the folder that it leads to, write {self.place.path}/"
        if not (typed and (disks := self.evidence.disks)):
            return None
        here = true_path(os.path.expanduser(names.decode(self.outer_as_typed(typed))))
        if not os.path.lexists(here) or _is_empty(here):
            return None
        position = disks.position(names.encode(here))
        for source in self.coverage.owners.sources:
            real = disks.real_path(source, self.outer.path) if disks.find(source) else self.outer.path
            if not names.within(self.outer.path, source.root) or (
                real
                and any(look.source is source for look in self.looks)
                and disks.position(real) == position
            ):
                return None
        return (
            f"what is at {names.encode(here)} now is not what was scanned; scan it, or ask about {self.place}"
        )


def relative_to(folder: str) -> str:
    """SQL for a row's path from a folder, or nothing if it lies outside."""
    base = sql.literal(folder)
    return f"if(is_within(path, {base}), path[length(prefix_of({base})) + 1:], '')"


def _is_empty(path: bytes) -> bool:
    try:
        with closing(open_folder(path)) as folder, os.scandir(folder) as entries:
            return not any(entries)
    except OSError:
        return False
