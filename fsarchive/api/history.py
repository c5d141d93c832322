"""Questions about the past."""

from __future__ import annotations

from collections.abc import Iterable

from fsarchive.api.base import Base
from fsarchive.errors import UsageError, option
from fsarchive.output.result import Result
from fsarchive.query import diff, listing, moments
from fsarchive.query.moments import When
from fsarchive.query.places import Typed


class History(Base):
    def scans(self, place: Typed | None = None, *, host: str | None = None, at: When | None = None) -> Result:
        """The run log, oldest first."""
        return listing.scans(*self._at(place, at, ever=True), host)

    def history(self, place: Typed, *, at: When | None = None) -> Result:
        """A path's versions, newest first."""
        return listing.history(*self._at(place, at, ever=True))

    def diff(
        self,
        place: Typed | None = None,
        *,
        from_: When | None = None,
        to: When | None = None,
        summary: bool | str = False,
        by: str | Iterable[str] | None = None,
        depth: int = 1,
        host: str | None = None,
        at: When | None = None,
    ) -> Result:
        """What changed, by default between each source's last two scans. A summary is by folder, or by keys as in the usage report."""
        if at is not None and to is not None:
            raise UsageError(f"{option('at')} and {option('to')} both name the end of a diff; give one")
        state, where = self._at(place, at if to is None else to, host=host, ever=True)
        grouping = by or (summary if isinstance(summary, str) else "folder" if summary else None)
        return diff.diff(state, where, moments.resolve(state, from_), state.at, grouping, depth)
