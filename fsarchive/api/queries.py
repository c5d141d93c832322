"""Questions about the present."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from fsarchive import names
from fsarchive.api.base import Base
from fsarchive.api.common import AnyPlace, At, Exclude, Host, Inside, OnePlace, StorageOptions, Under, Workers
from fsarchive.errors import UsageError, option
from fsarchive.options import Help, takes_groups, takes_options
from fsarchive.output.parameters import Params
from fsarchive.output.result import Result
from fsarchive.query import custom, find, listing, overview
from fsarchive.query.find import Found
from fsarchive.query.ordering import Sort, ordered
from fsarchive.query.patterns import Given, Patterns, texts_of
from fsarchive.query.places import Typed, refuse_other_disk
from fsarchive.query.selection import select
from fsarchive.repository.settings import patterns
from fsarchive.sources import addresses
from fsarchive.views.filter import FileFilter, Filter, TotalsFilter

if TYPE_CHECKING:
    import duckdb

    from fsarchive.query.grep.search import Matches


class Queries(Base):
    @takes_options
    def ls(
        self,
        place: Annotated[Typed | None, Help("PATH or HOST:PATH; with none, the sources are listed.")] = None,
        *,
        at: At = None,
    ) -> Result:
        """A folder's entries, each with its totals. With a slash at its end, a zip or tar file is a folder too."""
        if place is None:
            return overview.sources(self._state(at))
        return listing.ls(*self._asked(place, at, inside=True))

    @takes_options
    def stat(self, place: OnePlace, *, at: At = None) -> Result:
        """One row with all that is known of a path."""
        return listing.stat(*self._asked(place, at, inside=True))

    @takes_groups
    def du(
        self,
        place: AnyPlace = None,
        *,
        depth: Annotated[
            int, Help("Levels of folders (1), which the command then shows as a tree.", "N", "-d")
        ] = 1,
        filters: TotalsFilter,
        sort: Sort = None,
        limit: Annotated[int | None, Help("At most N folders.", "N")] = None,
        at: At = None,
    ) -> Result:
        """Totals of a folder and of those beneath it, largest first."""
        state, where = self._asked(place, at)
        return ordered(listing.du(state, where, depth, filters), sort, limit)

    @takes_groups
    def find(
        self,
        pattern: Annotated[
            Given,
            Help(
                "Matches the whole name, or path if it has a /. Wildcards: `*`, `?`, `[abc]`, `{csv,h5}`.",
                repeats=True,
            ),
        ] = "*",
        *more: str | bytes,
        ignore_case: Annotated[bool, Help("Match in any case.", short="-i")] = False,
        contains: Annotated[bool, Help("Match any part of a name, in any case.")] = False,
        regex: Annotated[bool, Help("Take the pattern as a regular expression (RE2).")] = False,
        under: Under = None,
        host: Host = None,
        filters: Filter,
        exclude: Exclude = None,
        all_versions: Annotated[bool, Help("Also deleted files and old names.")] = False,
        inside: Inside = False,
        at: At = None,
    ) -> Found:
        """The entries that match any of the patterns. `.raw_paths()` gives what `-0` prints."""
        state, place = self._at(under, at, host=host, ever=all_versions, inside=True)
        wanted = Patterns(texts_of(pattern) + texts_of(more), place.path, ignore_case, contains, regex)
        find.refuse_place_among(state, wanted)
        search = partial(find.find, state, all_versions=all_versions, exclude=list(patterns(exclude or ())))
        found = search(wanted, place, filters, inside=inside)
        named = bool(host or (under is not None and addresses.split_place(names.typed(under))[0]))

        def checked(result: Result, warn: Callable[[str], None]) -> Iterator[bytes]:
            from fsarchive.query import purge

            if inside or place.container:
                raise UsageError(
                    "-0 prints paths that are on a disk, and members of containers are not; "
                    f"leave out {option('inside')}, and name no place in a container"
                )
            refuse_other_disk(state, None if named else under, place)
            for key in state.tags.unknown(filters.tags):
                warn(names.printable(f"No path has a tag '{key}'; `fsarchive tag list` shows the tags."))
            contents = result
            if filters.kind:  # the pattern names the folders; the other filters hold for all in them
                contents = search(Patterns(), place, replace(filters, kind=None))
            return purge.raw_paths(
                state, result, contents, filters, warn, named=named, placed=under is not None
            )

        return replace(found, _checked=checked)

    @takes_groups
    def grep(
        self,
        pattern: Annotated[str | bytes, Help("A regular expression (RE2), which is tried on each line.")],
        place: AnyPlace = None,
        *,
        ignore_case: Annotated[bool, Help("Match in any case.", short="-i")] = False,
        fixed_strings: Annotated[bool, Help("Take the pattern as plain text.", short="-F")] = False,
        files_with_matches: Annotated[
            bool, Help("Give only the files, not their lines.", short="-l")
        ] = False,
        name: Annotated[
            str | Iterable[str] | None, Help("Only files that `find GLOB` lists.", "GLOB", repeats=True)
        ] = None,
        under: Annotated[Typed | None, Help("The place, as `find` takes it.", "PLACE")] = None,
        host: Host = None,
        filters: FileFilter,
        exclude: Exclude = None,
        all_versions: Annotated[bool, Help("Also earlier versions and deleted files.")] = False,
        inside: Inside = False,
        storage_options: StorageOptions = None,
        workers: Workers = None,
        quiet: Annotated[bool, Help("Show no progress bar.")] = False,
        at: At = None,
    ) -> "Matches":
        """The lines that match, in stored or live files. `.unread` lists what could not be searched."""
        from fsarchive.query.grep.expression import Expression
        from fsarchive.query.grep.search import grep

        if place is not None and under is not None:
            raise UsageError(f"give a place or {option('under')}, not both")
        typed = under if place is None else place
        expression = Expression(names.typed(pattern), ignore_case=ignore_case, is_fixed=fixed_strings)
        chosen = select(
            self._state(at, typed, host),
            typed,
            host,
            filters,
            globs="*" if name is None else name,
            exclude=exclude,
            all_versions=all_versions,
            storage_options=storage_options,
            inside=inside,
        )
        return grep(
            chosen,
            expression,
            inside=inside,
            wants_lines=not files_with_matches,
            workers=workers,
            progress=not quiet,
        )

    @takes_options
    def sql(
        self,
        query: str,
        params: Params | None = None,
        *,
        tables: Mapping[str, object] | None = None,
        at: At = None,
    ) -> Result:
        """One query over the views. `tables` names DataFrames, Arrow tables or Results for it to join."""
        return custom.run(self._state(at), query, params, tables or {})

    @takes_options
    def connect(self, *, at: At = None) -> "duckdb.DuckDBPyConnection":
        """A DuckDB connection of its own, with the views."""
        return custom.connect(self._state(at))

    @takes_options
    def views(self, *, at: At = None) -> str:
        """The SQL script that defines the views for this reader."""
        return custom.portable_script(self._state(at))
