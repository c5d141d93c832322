"""Questions about the present."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from fsarchive import names, times
from fsarchive.api.base import Base
from fsarchive.output.result import Params, Result
from fsarchive.query import custom, find, listing, overview
from fsarchive.query.find import Found
from fsarchive.query.moments import When
from fsarchive.query.ordering import ordered
from fsarchive.query.patterns import Pattern
from fsarchive.query.places import Typed, refuse_other_disk
from fsarchive.sources import addresses
from fsarchive.views.selection import Selection, Tagged, Whose
from fsarchive.views.tags import Tags

if TYPE_CHECKING:
    import duckdb


class Queries(Base):
    def ls(self, place: Typed | None = None, *, at: When | None = None) -> Result:
        """A folder's entries, each with its totals. With no place, the sources."""
        return overview.sources(self._state(at)) if place is None else listing.ls(*self._at(place, at))

    def stat(self, place: Typed, *, at: When | None = None) -> Result:
        """One row with all that is known of a path."""
        return listing.stat(*self._at(place, at))

    def du(
        self,
        place: Typed | None = None,
        *,
        depth: int = 1,
        tag: Tagged = None,
        owner: Whose = None,
        group: Whose = None,
        sort: str | None = None,
        limit: int | None = None,
        at: When | None = None,
    ) -> Result:
        """Totals of a folder and of those up to `depth` levels beneath it, largest first.

        With `tag` ("KEY=VALUE"), `owner` or `group`, only those entries count.
        """
        state, where = self._at(place, at)
        state = state.on(where.host)
        return ordered(
            listing.du(state.selecting(Selection.of(tag, owner, group)), where, depth), sort, limit
        )

    def find(
        self,
        pattern: str | bytes = "*",
        *,
        ignore_case: bool = False,
        contains: bool = False,
        regex: bool = False,
        under: Typed | None = None,
        host: str | None = None,
        kind: str | None = None,
        tag: Tagged = None,
        owner: Whose = None,
        group: Whose = None,
        min_size: int | str | None = None,
        max_size: int | str | None = None,
        older_than: times.Moment | None = None,
        newer_than: times.Moment | None = None,
        time: str = "mtime",
        exclude: str | Iterable[str] | None = None,
        all_versions: bool = False,
        at: When | None = None,
    ) -> Found:
        """Entries whose name matches, or whose path does if the pattern has a `/`. Wildcards: `*`, `?` and `[abc]`.

        `time` is what `older_than` and `newer_than` look at. `.raw_paths()` gives what `-0` prints.
        """
        state, place = self._at(under, at, host=host, ever=all_versions)
        filters = find.Filters(kind, owner, min_size, max_size, older_than, newer_than, group, time)
        wanted = Pattern(names.typed(pattern), ignore_case, contains, regex)
        patterns = [
            names.typed(each) for each in ([exclude] if isinstance(exclude, str) else exclude or ()) if each
        ]
        search = partial(find.find, state, all_versions=all_versions, exclude=patterns, tag=tag)
        found = search(wanted, place, filters)
        named = bool(host or (under is not None and addresses.split_place(names.typed(under))[0]))

        def checked(result: Result, warn: Callable[[str], None]) -> Iterator[bytes]:
            from fsarchive.query import purge

            refuse_other_disk(state, None if named else under, place)
            for key in Tags(state.sources).unknown(Selection.of(tag).tags) if tag else ():
                warn(names.printable(f"No path has a tag '{key}'; `fsarchive tag list` shows the tags."))
            contents = result
            if kind:  # with --kind dir, the pattern names the folders; the other filters hold for all in them
                contents = search(Pattern("*"), place, replace(filters, kind=None))
            return purge.raw_paths(
                state, result, contents, filters, warn, named=named, placed=under is not None
            )

        return replace(found, _checked=checked)

    def sql(
        self,
        query: str,
        params: Params | None = None,
        *,
        tables: Mapping[str, object] | None = None,
        at: When | None = None,
    ) -> Result:
        """One query over the views. `tables` names DataFrames, Arrow tables or Results for it to join."""
        return custom.run(self._state(at), query, params, tables or {})

    def connect(self, *, at: When | None = None) -> duckdb.DuckDBPyConnection:
        """A DuckDB connection of its own, with the views."""
        return custom.connect(self._state(at))

    def views(self, *, at: When | None = None) -> str:
        """The SQL script that defines the views for this reader."""
        return custom.portable_script(self._state(at))
