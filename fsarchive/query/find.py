"""Searching by name, and by what else is known of an entry."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from fsarchive import names, units
from fsarchive.errors import QueryError, UsageError, option
from fsarchive.output.result import Result
from fsarchive.query import hits, notes
from fsarchive.query.coverage import Coverage
from fsarchive.query.inside import container_notes
from fsarchive.query.patterns import Patterns
from fsarchive.query.places import Place
from fsarchive.query.selection import members_in, path_condition
from fsarchive.sources import addresses
from fsarchive.tables import spans
from fsarchive.times import EARLIEST
from fsarchive.views import members, script
from fsarchive.views.directories import folder_totals
from fsarchive.views.filter import Filter
from fsarchive.views.state import State

_PATH = re.compile(r"[^*?/]*/[^*?]*|[^*?]+:|\.\.?|~")  # what could be a place


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Found(Result):
    """The Result of `find`. Counting the hits or selecting their paths is quick, as it may need only the index."""

    _checked: Callable[[Result, Callable[[str], None]], Iterator[bytes]] = lambda *_: iter(())
    _paths: Result | None = None  # the same rows, with just `hits.COLUMNS`
    _first: Callable[[int], str] | None = None  # given N, a query with the same first N rows

    def head(self, n: int = 10) -> Result:
        return Result.head(replace(self, query=self._first(n)) if self._first else self, n)

    def select(self, *columns: str) -> Result:
        return (
            self._paths.select(*columns)
            if self._paths is not None and {*columns} <= {*hits.COLUMNS}
            else super().select(*columns)
        )

    def raw_paths(self, warn: Callable[[str], None] = print) -> Iterator[bytes]:
        """The hits' paths as bytes, as `find -0` prints them.

        A path on this machine is given only if the live file still passes the filters.
        """
        return self._checked(self, warn)


def find(
    state: State,
    patterns: Patterns,
    place: Place,
    kept: Filter,
    *,
    all_versions: bool = False,
    exclude: Sequence[str] = (),
    inside: bool = False,
) -> Found:
    """With `inside`, or in a container, the rows also have `container`, `format` and `problem`."""
    state, inside = state.on(place.host), inside or place.container is not None
    if patterns.regex:
        _check_regex(state, patterns)
    wanted = path_condition(state, place, patterns, exclude)
    indexed = None if all_versions or place.container else hits.look_up(state, place.span, patterns)
    columns = f"* exclude ({script.INTERNAL})" if all_versions else script.ENTRY_COLUMNS
    order = ""
    if all_versions:
        order = " order by host, path, valid_from desc"
    elif inside or kept.tags or kept.derived_values or (indexed and indexed.listed):
        order = " order by host, parent, name"

    def entries(count: int | None = None) -> str:
        if not inside:
            return real_entries(count)
        inner = _members(state, place, all_versions)
        return inner if place.container else f"(from {real_entries(None)} union all by name from {inner})"

    def real_entries(count: int | None) -> str:
        if indexed:
            return indexed.entries(place.span, count)
        return state.versions(place.span) if all_versions else state.entries(place.span)

    def query(count: int | None = None) -> str:
        rows = f"(from {entries(count)} where {wanted})"
        rows = kept.kept(rows, state, place.span, ever=all_versions, inside=inside)
        return state.columns.without_withheld(f"select {columns} from {rows}{order}")

    period = ["valid_from", "valid_to"] if all_versions else []
    shown = ["kind", "size", "mtime", "owner", *period, "host", "path"]

    def explain(result: Result) -> str:
        on_use = Coverage(state, place).notes_on_use() if kept.needs_atime else []
        left_out = notes.on_filtered_values(state, place, kept, since=EARLIEST if all_versions else None)
        said = [why_no_more(result), *on_use, *left_out]
        if inside:
            said += container_notes(state, place, kept, ever=all_versions)
        return units.lines(said)

    def why_no_more(result: Result) -> str:
        if kept.time in ("atime", "used"):
            unknown = f"{entries()} where {patterns.condition()} and kind = 'file' and atime is null"
            [(count,)] = state.fetch(f"select count(*) from {unknown}")
            if count:
                return f"Left out, as the access time is unknown: {units.counted(count, 'file')}."
        if result if paths is None else paths:
            return ""
        if inside or not members.exist(state):
            return _nothing(patterns)
        return f"{_nothing(patterns)} With {option('inside', True)}, it looks in zip and tar files too."

    paths = Result.of(state, f"from {indexed.rows}") if indexed and not (kept or exclude or inside) else None
    found = Found(**vars(Result.of(state, query(), shown=shown, explain=explain)))
    if paths is None or not indexed:
        return found
    count = paths.__len__ if indexed.listed is None else indexed.listed.__len__
    return replace(found, _paths=paths, _first=query, _count=count)


def _members(state: State, place: Place, all_versions: bool) -> str:
    """A folder in a container is listed with what it holds, as any folder is."""
    rows = members_in(state, place, all_versions)
    if place.container and place.kind == "dir":
        own = members.entries(state, spans.only(place.path), ever=all_versions, container=place.container)
        rows = f"(from {own} where kind = 'dir' union all from {rows})"
    return f"(select * exclude (identity, content, container_content, position, route, error) from {rows})"


def _nothing(patterns: Patterns) -> str:
    if patterns.contains or patterns.regex or patterns.texts in ((), ("*",)):
        return "Nothing matches."
    if hint := hint_on_start(patterns):
        return f"Nothing matches. {hint} {option('under')} names another folder to start at."
    whole = "whole path" if any("/" in text for text in patterns.texts) else "whole name"
    return (
        f"Nothing matches. A pattern must match the {whole}; "
        f"{option('contains', True)} matches any part of it, in any case."
    )


def hint_on_start(patterns: Patterns) -> str:
    """For a search without hits: where a pattern such as `linux/*.h` was looked for."""
    for text in () if patterns.contains else patterns.texts:
        if "/" in text.rstrip("/") and text[0] not in "/*~" and not addresses.split_place(text)[0]:
            anywhere = f"*/{text.removeprefix('./')}"
            return names.printable(
                f"'{text}' starts at {patterns.folder}; '{anywhere}' matches at any depth."
            )
    return ""


def refuse_place_among(state: State, patterns: Patterns) -> None:
    """`find '*.tmp' /scratch` is meant for one folder, but would list that folder and the files of all others.

    A bare name, such as `build`, is a pattern here. The command line checks those against its working folder.
    """
    if len(patterns.texts) < 2 or patterns.regex:
        return
    paths = [text for text in patterns.texts if _PATH.fullmatch(text)]
    if len(paths) == len(patterns.texts):
        return
    for text in paths:
        if _is_folder(state, text):
            raise UsageError(
                f"{text} is a folder, not a pattern; to search in it, use {option('under', text)}"
            )


def _is_folder(state: State, text: str) -> bool:
    if os.path.isdir(os.path.expanduser(names.decode(text))):
        return True
    host, path = addresses.split_place(text)
    totals = folder_totals(state.on(host), spans.only(path.rstrip("/") or "/"))
    return bool(state.fetch(f"select 1 from {totals} limit 1"))


def _check_regex(state: State, patterns: Patterns) -> None:
    try:
        state.fetch(f"select {patterns.condition()} from (select '' as name, '' as path)")
    except QueryError as error:
        raise UsageError(f"bad regular expression: {str(error).partition(': ')[2]}") from error
