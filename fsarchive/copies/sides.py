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
from fsarchive.query import hosts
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

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(self.evidence.state, self.place)

    @property
    def base(self) -> str:
        """The folder from which relative paths start."""
        return self.place.path if self.place.kind == "dir" else names.split(self.place.path)[0]

    @property
    def relative(self) -> str:
        """SQL for a row's path, relative to `base`."""
        base = sql.literal(self.base)
        return f"if(is_within(path, {base}), path[length(prefix_of({base})) + 1:], '')"

    def files(self, now: int) -> str:
        """All that may have contents. A file that the look found as recorded counts as checked `now`."""
        rows = self.evidence.files(self.place)
        if self.looks:
            changes = sql.union((f"from {look.changes}" for look in self.looks), {})
            seen = " or ".join(look.seen for look in self.looks)
            rows = f"({sql.render('copies/looked_at', files=rows, changes=changes, seen=seen, now=sql.timestamp(now))})"
        if self.reread:
            rows = f"({sql.render('copies/reread', files=rows, reread=self.reread)})"
        wanted = f"not {HAS_NO_CONTENTS} and path <> {sql.literal(self.base)}"
        doubt = f"coalesce({sql.literal(self.doubt)}::varchar, doubt)"
        return f"select {self.relative} as relative, * replace ({doubt} as doubt) from {rows} where {wanted}"

    def errors(self) -> str:
        """What could not be seen, by the scans or by the look."""
        gaps = (self.coverage.unread(), *(look.gaps for look in self.looks))
        return sql.union((f"from {rows}" for rows in gaps), GAPS)

    def gaps(self, typed: str | None) -> str:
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
        if why := self._mistaken(typed):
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

    def _mistaken(self, typed: str | None) -> str | None:
        """Why deleting what the user typed would delete something other than what is compared."""
        if self.place.kind == "symlink":
            return f"it is a link; to compare the folder that it leads to, write {self.place.path}/"
        if not (typed and (disks := self.evidence.disks)):
            return None
        here = true_path(os.path.expanduser(names.decode(typed)))
        if not os.path.lexists(here) or _is_empty(here):
            return None
        position = disks.position(names.encode(here))
        for source in self.coverage.owners.sources:
            real = disks.real_path(source, self.place.path) if disks.find(source) else self.place.path
            if not names.within(self.place.path, source.root) or (
                real
                and any(look.source is source for look in self.looks)
                and disks.position(real) == position
            ):
                return None
        return (
            f"what is at {names.encode(here)} now is not what was scanned; scan it, or ask about {self.place}"
        )


def _is_empty(path: bytes) -> bool:
    try:
        with closing(open_folder(path)) as folder, os.scandir(folder) as entries:
            return not any(entries)
    except OSError:
        return False
