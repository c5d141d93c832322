"""Derived values beside entries, to group and filter those by.

A file is grouped under the first of its rows, and passes a filter if any of them does.
"""

import re
from collections.abc import Mapping, Sequence, Set
from enum import StrEnum

from fsarchive import names, sql
from fsarchive.errors import UsageError
from fsarchive.tables.spans import Span
from fsarchive.views import derived, member_rows, members
from fsarchive.views.state import State
from fsarchive.views.terms import DerivedColumn

KEY = ("host", "visibility", "parent", "name", "kind", "valid_from")  # of a version
STATUS = ""  # in place of a column's name, for a file's `Status`
_KEY = sql.listed(KEY)


class Status(StrEnum):
    CLOSED = "closed"  # to this reader
    MISSING = "missing"
    FAILED = "failed"
    SEVERAL = "several"  # rows
    PLAIN = "plain"


_STATUS = (
    f"case when content is null then '{Status.CLOSED}' when not is_computed then '{Status.MISSING}' "
    f"when error is not null then '{Status.FAILED}' "
    f"when count(*) over (partition by {_KEY}) > 1 then '{Status.SEVERAL}' else '{Status.PLAIN}' end"
)


def joined(entries: str, columns: Sequence[DerivedColumn], state: State, span: Span, *, ever: bool) -> str:
    """Some of the entries in a span, or with `ever` of their versions, with the columns under their full names."""
    for table in dict.fromkeys(column.table for column in columns):
        own = {str(each): each for each in columns if each.table == table}
        values = ", ".join(f"{value(state, each)} as {sql.identifier(name)}" for name, each in own.items())
        found = rows(state, table, span, ever=ever, every=DerivedColumn(table, STATUS) in columns)
        first = f"(from (select {_KEY}, position, {values} from {found}) where coalesce(position, 0) = 0)"
        entries = f"(select * exclude (position) from {entries} left join {first} using ({_KEY}))"
    return entries


def kept(
    entries: str,
    wanted: Mapping[DerivedColumn, Set[str | None]],
    state: State,
    span: Span,
    *,
    ever: bool,
    inside: bool = False,
) -> str:
    """Those that have one of the wanted texts in each column. None stands for no value in any row."""
    for column, texts in wanted.items():
        its, found = value(state, column), rows(state, column.table, span, ever=ever)
        if inside:
            found = (
                f"(from {found} union all by name from {of_members(state, column.table, span, ever=ever)})"
            )
        text, given = f"({its})::varchar", set(filter(None, texts))
        spelt = sql.literals(sorted({spelling for each in given for spelling in _spellings(each)}))
        is_wanted = f"coalesce(if(typeof({its}) = 'VARCHAR', {text} in ({sql.literals(sorted(given))}), {text} in ({spelt})), false)"
        if None in texts:
            others = (
                f"select {_KEY} from {found} where {text} <> '' group by all having not bool_or({is_wanted})"
            )
            entries = f"(from {entries} anti join ({others}) using ({_KEY}))"
        else:
            entries = (
                f"(from {entries} semi join (select {_KEY} from {found} where {is_wanted}) using ({_KEY}))"
            )
    return entries


def _spellings(text: str) -> set[str]:
    """How SQL may write the same boolean or number."""
    if number := re.fullmatch(r"(-?\d+)(?:\.(\d*?)0*)?", text):
        whole, fraction = number.groups()
        return {text, f"{whole}.{fraction}"} if fraction else {whole, f"{whole}.0", text}
    return {text, text.lower()} if text.lower() in ("true", "false") else {text}


def rows(state: State, table: str, span: Span, *, ever: bool = False, every: bool = False) -> str:
    """For `value` to read. A withheld digest must fail the query: as null, it would pass for a file with no value."""
    return derived.valued_files(state.withheld_as_errors(), table, span, ever=ever, every=every)


def of_members(state: State, table: str, span: Span, *, ever: bool = False, every: bool = False) -> str:
    """As `rows`, for the members in a span. They have values only in a table that was run on members."""
    state = state.withheld_as_errors()
    files = member_rows.as_files(members.entries(state, span, ever=ever, replaced=True))
    stored = derived.stored_rows(state, table, derived.version_of(state, table))
    return derived.joined(files, f"(from {stored} where {derived.is_inside(state, table)})", every=every)


def value(state: State, column: DerivedColumn) -> str:
    known = derived.table(state, column.table).expressions | {"error": "error"}
    by_name = {name.lower(): expression for name, expression in known.items()} | {STATUS: _STATUS}
    if column.name.lower() not in by_name:
        message = f"{column.table} has no column '{column.name}'; it has {', '.join(known)}"
        raise UsageError(names.printable(message))
    return by_name[column.name.lower()]
