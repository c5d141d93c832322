"""Questions about the past."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, overload

from fsarchive.api.base import Base
from fsarchive.api.common import AnyPlace, At, Host, OnePlace
from fsarchive.errors import UsageError, option
from fsarchive.options import Help, takes_options
from fsarchive.output.result import Result
from fsarchive.query import diff, listing, moments
from fsarchive.query.moments import When
from fsarchive.query.patch import Patch
from fsarchive.query.patch import patch as patch_of
from fsarchive.targets import local_path

if TYPE_CHECKING:
    from fsarchive.mount.session import Mount


class History(Base):
    @takes_options
    def scans(self, place: AnyPlace = None, *, host: Host = None, at: At = None) -> Result:
        """The run log, oldest first."""
        return listing.scans(*self._at(place, at, ever=True), host)

    @takes_options
    def history(self, place: OnePlace, *, at: At = None) -> Result:
        """A path's versions, newest first."""
        return listing.history(*self._asked(place, at, ever=True))

    @overload
    def diff(self, place: OnePlace, *, patch: Literal[True], **options: Any) -> Patch: ...
    @overload
    def diff(self, place: AnyPlace = None, **options: Any) -> Result: ...
    @takes_options  # type: ignore[misc]
    def diff(
        self,
        place: AnyPlace = None,
        *,
        from_: Annotated[When | None, Help("By default the scan before the last.", "SCAN|TIME")] = None,
        to: Annotated[When | None, Help("By default the last scan.", "SCAN|TIME")] = None,
        summary: Annotated[bool | str, Help("Sum up the changes, in bytes and in files.")] = False,
        by: Annotated[
            str | Iterable[str] | None,
            Help("Sum up by folder (the default), or by keys as in `report usage`.", "KEYS"),
        ] = None,
        depth: Annotated[int, Help("Levels of folders in a summary (1).", "N", "-d")] = 1,
        patch: Annotated[
            bool, Help("A unified diff of one stored file; by default, of its last change.")
        ] = False,
        host: Host = None,
        at: At = None,
    ) -> Result | Patch:
        """What changed, by default between each source's last two scans. With `patch`, it gives text."""
        if at is not None and to is not None:
            raise UsageError(f"{option('at')} and {option('to')} both name the end of a diff; give one")
        state, where = self._asked(place, at if to is None else to, host=host, ever=True)
        grouping = by or (summary if isinstance(summary, str) else "folder" if summary else None)
        since = moments.resolve(state, from_, where)
        if not patch:
            return diff.diff(state, where, since, state.at, grouping, depth)
        if grouping or place is None:
            raise UsageError(f"{option('patch', True)} takes one file, and cannot go with a summary")
        return patch_of(state, where, since)

    @takes_options
    def mount(
        self,
        place: OnePlace,
        dir: Annotated[str | os.PathLike[str], Help("An empty folder; it is made if missing.")],
        *,
        at: At = None,
    ) -> "Mount":
        """Show a recorded folder at `dir`, read-only, until the end of a `with` block or `.stop()`."""
        from fsarchive.mount.session import Mount

        state, where = self._asked(place, at)
        return Mount(state, self._reader, where, local_path(dir))
