"""Searching by name, and by what else is known of an entry."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from fsarchive import schema, sql, times, units
from fsarchive.errors import QueryError, UsageError, option
from fsarchive.output.result import Result
from fsarchive.query import hits
from fsarchive.query.patterns import Pattern
from fsarchive.query.places import Place
from fsarchive.sql import literal
from fsarchive.views import script
from fsarchive.views.selection import Selection, Tagged, Whose
from fsarchive.views.state import State

# Without an access time, nobody can tell when a file was last used.
_TIMES = {time: time for time in ("mtime", "atime", "ctime")} | {
    "used": "if(atime is null, null, greatest(atime, mtime))"
}
_KIND_LETTERS = dict(zip("fdlps", schema.KINDS, strict=False)) | {
    "directory": "dir",
    "folder": "dir",
    "link": "symlink",
}


@dataclass(frozen=True)
class Filters:
    kind: str | None = None
    owner: Whose = None
    min_size: int | str | None = None
    max_size: int | str | None = None
    older_than: times.Moment | None = None
    newer_than: times.Moment | None = None
    group: Whose = None
    time: str = "mtime"

    @property
    def needs_atime(self) -> bool:
        return self.time in ("atime", "used") and (self.older_than, self.newer_than) != (None, None)

    def conditions(self, now: int | None) -> list[str]:
        found = []
        if self.kind is not None:
            if (kind := _KIND_LETTERS.get(self.kind, self.kind)) not in schema.KINDS:
                raise UsageError(f"'{self.kind}' is not a kind; choose from {', '.join(schema.KINDS)}")
            found.append(f"kind = {literal(kind)}")
        found += Selection({}, self.owner, self.group).people().values()
        if self.time not in _TIMES:
            raise UsageError(f"{option('time')} is one of {', '.join(_TIMES)}, not '{self.time}'")
        if self.time != "mtime" and (self.older_than, self.newer_than) == (None, None):
            raise UsageError(
                f"{option('time')} says what {option('older_than')} and {option('newer_than')} look at; "
                "give one of them too"
            )
        for size, sign in ((self.min_size, ">="), (self.max_size, "<=")):
            if size is not None:
                found.append(f"size {sign} {units.parse_size(size)}")
        for moment, sign in ((self.older_than, "<"), (self.newer_than, ">=")):
            if moment is not None:
                found.append(
                    f"{_TIMES[self.time]} {sign} {sql.timestamp(times.parse_time(moment, end_of_day=False, ages_from=now))}"
                )
        return found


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
    pattern: Pattern,
    place: Place,
    filters: Filters,
    *,
    all_versions: bool = False,
    exclude: Sequence[str] = (),
    tag: Tagged = None,
) -> Found:
    state = state.on(place.host)
    if pattern.regex:
        _check_regex(state, pattern)
    conditions = filters.conditions(state.at)
    if exclude:
        from fsarchive.query import exclusion

        conditions.append(f"not {exclusion.condition(state, place, exclude)}")
    conditions += [Selection.of(tag).resolved(state.tags, state.at).condition] if tag else []
    indexed = None if all_versions else hits.look_up(state, place.span, pattern)
    columns = f"* exclude ({script.INTERNAL})" if all_versions else script.ENTRY_COLUMNS
    order = " order by host, path, valid_from desc" if all_versions else ""
    order = " order by host, parent, name" if indexed and indexed.listed else order

    def named(count: int | None = None) -> str:
        if indexed:
            return f"{indexed.entries(place.span, count)} where {pattern.condition()}"
        return (
            f"{(state.versions if all_versions else state.entries)(place.span)} where {pattern.condition()}"
        )

    def query(count: int | None = None) -> str:
        return state.columns.without_withheld(
            f"select {columns} from {' and '.join([named(count), *conditions])}{order}"
        )

    shown = ["kind", "size", "mtime", "owner", *["valid_from", "valid_to"] * all_versions, "host", "path"]

    def explain(result: Result) -> str:
        count = 0
        if filters.needs_atime:
            [(count,)] = state.fetch(f"select count(*) from {named()} and kind = 'file' and atime is null")
        unknown = f"Left out, as the access time is unknown: {units.counted(count, 'file')}."
        return (
            unknown
            if count
            else ""
            if (result if paths is None else paths)
            else "Nothing matches."
            if pattern.text == "*"
            else _hint(pattern)
        )

    paths = Result.of(state, f"from {indexed.rows}") if indexed and not conditions else None
    found = Found(**vars(Result.of(state, query(), shown=shown, explain=explain)))
    if paths is None or not indexed:
        return found
    count = paths.__len__ if indexed.listed is None else indexed.listed.__len__
    return replace(found, _paths=paths, _first=query, _count=count)


def _hint(pattern: Pattern) -> str:
    if pattern.contains or pattern.regex:
        return "Nothing matches."
    whole = "whole path" if "/" in pattern.text else "whole name"
    return (
        f"Nothing matches. A pattern must match the {whole}; "
        f"{option('contains', True)} matches any part of it, in any case."
    )


def _check_regex(state: State, pattern: Pattern) -> None:
    try:
        state.fetch(f"select {pattern.condition()} from (select '' as name, '' as path)")
    except QueryError as error:
        raise UsageError(f"bad regular expression: {str(error).partition(': ')[2]}") from error
