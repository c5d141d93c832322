"""The views `derived.NAME`: the rows that a function gave for a content, beside each file that has it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from fsarchive import names, schema, sql
from fsarchive.errors import UsageError
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.declared_table import DeclaredTable
from fsarchive.storage.files import Files
from fsarchive.tables.spans import EVERYTHING, Span
from fsarchive.views import given_columns, member_rows
from fsarchive.views.content_keys import keyed_files, may_be_among
from fsarchive.views.extensions import WELL_KNOWN
from fsarchive.views.state import State

NAME = re.compile("[a-z_][a-z0-9_]*")
_EXTENSIONS = "try_cast(value.extensions as varchar[])"
# Only a well-known extension promises a format: a wheel is a zip, and anything may be a .bak.
_MISMATCH = (
    f"if(len({_EXTENSIONS}) > 0 and list_contains({sql.literal(WELL_KNOWN)}, ext),"
    f" not list_contains({_EXTENSIONS}, ext), null)"
)


@dataclass(frozen=True)
class Derived:
    """The columns of a table as one reader sees them."""

    fields: Mapping[str, str]  # SQL over the stored `value`, by name

    @staticmethod
    def of(names: Iterable[str]) -> "Derived":
        return Derived({name: f"value.{sql.identifier(name)}" for name in names})

    @property
    def expressions(self) -> dict[str, str]:
        """SQL for each column, over the rows of `valued_files`."""
        if not self.fields:  # no file has given a value yet
            return {"value": "null"}
        columns = dict(self.fields)
        if {"puid", "extensions"} <= columns.keys() and "mismatch" not in map(str.lower, columns):
            columns["mismatch"] = _MISMATCH  # it depends on the name, which is no part of a content
        return columns

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of the view, between `path` and `error`."""
        return tuple(self.expressions)


def tables(state: State) -> dict[str, DeclaredTable]:
    return counting(state.catalogs)


def counting(catalogs: Iterable[Catalog]) -> dict[str, DeclaredTable]:
    """By name, the version that a reader of these catalogs sees: the one that was last used."""
    every = (table for catalog in catalogs for table in catalog.declared)
    return {table.name: table for table in sorted(every, key=lambda each: (each.name, each.age_order))}


def earlier(catalogs: Sequence[Catalog], catalog: Catalog) -> list[DeclaredTable]:
    """The versions in one of the catalogs that neither a reader of all sees, nor one with only its label."""
    fewest = [other for other in catalogs if other.label in ("", catalog.label)]
    seen = {table.key for each in (catalogs, fewest) for table in counting(each).values()}
    return [table for table in catalog.declared if table.key not in seen]


def version_of(state: State, name: str) -> str:
    known = tables(state)
    if name not in known:
        others = f" There is {', '.join(known)}" if known else ""
        message = f"there is no derived table '{name}'; `fsarchive derive {name}` computes it.{others}"
        raise UsageError(names.printable(message.removesuffix(".")))
    return known[name].version


def has_members(state: State) -> bool:
    """Whether the built-in table `members` has rows."""
    its = tables(state).get(member_rows.NAME)
    return its is not None and any(
        member_rows.is_table(part) and part.files for part in held(state, *its.key)
    )


def stored_members(state: State) -> str:
    """As `stored_rows`, for `members`, with a column for each field too. Without the table, there are no rows."""
    key = tables(state)[member_rows.NAME].key if has_members(state) else ("", "")
    columns = schema.DECLARED | {"value": member_rows.VALUE}
    selects = _selects(state, key, lambda files: member_rows.flat(state.read(files, columns)))
    none = {"visibility": "VARCHAR", "part": "INTEGER"} | columns | schema.MEMBERS
    return _once(state, key, sql.union(selects, none))


def is_inside(state: State, name: str) -> bool:
    """Whether a table has values for members too."""
    return has_members(state) and any(part.inside for part in held(state, name, version_of(state, name)))


def member_files(state: State, *, ever: bool = False) -> str:
    """All members that are regular files, as rows of `keyed_files`."""
    stored = stored_members(state)
    files = keyed_files(state, ever=ever, where=member_rows.may_be_opened(stored))
    return member_rows.as_files(
        member_rows.of(files, stored, member_rows.masks(state.columns), replaced=ever)
    )


def columns(state: State, name: str) -> tuple[str, ...]:
    """Those of the view, between `path` and `error`."""
    return member_rows.SHOWN if _is_members(state, name) else table(state, name).columns


def table(state: State, name: str) -> Derived:
    """A user has only the columns that their files gave, anywhere and at any time. For others this opens no file."""
    parts = held(state, name, version_of(state, name))
    if _is_members(state, name):  # the rest is said of members, not of the file
        return Derived.of(["format"])
    if not state.user or all(part.is_fixed for part in parts):
        return Derived.of(_fields(parts))
    whole = replace(state, catalogs=state.user.everything.catalogs, at=None, portable=False)
    rows = valued_everywhere(whole.withheld_as_null(), name, ever=True)
    with state.store.database.cursor() as cursor:
        [kind] = cursor.sql(f"select value from {stored_rows(whole, *parts[0].key)}").types
    return Derived(given_columns.of(rows, kind, common(parts), state.fetch_once))


def held(state: State, name: str, version: str) -> list[DeclaredTable]:
    return [its for catalog in state.catalogs if (its := catalog.declared_as((name, version)))]


def common(parts: Iterable[DeclaredTable]) -> tuple[str, ...]:
    """The columns that every value in all these parts of a table gave."""
    each = [part.common for part in parts if part.columns]
    return tuple(name for name in each[0] if all(name in other for other in each)) if each else ()


def stored_rows(state: State, name: str, version: str) -> str:
    """`visibility`, `content`, `position`, `value` and `error`. No user's view limits them: join them to files."""
    selects = _selects(state, (name, version), lambda files: state.read(files, schema.DECLARED))
    named = (its for its in held(state, name, version) if its.is_fixed or not state.user)
    return _once(state, (name, version), with_fields(selects, _fields(named)))


def _selects(state: State, key: tuple[str, str], read: Callable[[Files], str]) -> list[str]:
    return [
        f"select {sql.literal(catalog.label)} as visibility, {number} as part, * from {read(its.files)}"
        for number, catalog in enumerate(state.catalogs)
        if (its := catalog.declared_as(key))
    ]


def _once(state: State, key: tuple[str, str], rows: str) -> str:
    """The archives of a union may each have rows for a content."""
    labels = [catalog.label for catalog in state.catalogs if catalog.declared_as(key)]
    if len(set(labels)) < len(labels):
        rows += " qualify rank() over (partition by visibility, content order by error is not null, part) = 1"
    return f"(select * exclude (part) from {rows})"


def with_fields(selects: Iterable[str], fields: Sequence[str]) -> str:
    """Stored rows whose `value` has at least these fields, so that a query binds even if the files are lost."""
    nulls = ", ".join(f"{sql.identifier(field)} := null" for field in fields)
    value = f"struct_pack({nulls})" if fields else "null"
    none = sql.rows({"visibility": "VARCHAR", "part": "INTEGER"} | schema.DECLARED)
    return f"({' union all by name '.join([f'select * replace ({value} as value) from {none}', *selects])})"


def valued_files(
    state: State,
    name: str,
    span: Span = EVERYTHING,
    *,
    ever: bool = False,
    every: bool = False,
    version: str | None = None,
) -> str:
    """The rows of `keyed_files`, each with its stored rows' `position`, `value` and `error`, and `is_computed`.

    Files for which nothing was computed are left out, unless `every`.
    """
    stored = stored_rows(state, name, version_of(state, name) if version is None else version)
    if _is_members(state, name):
        stored = f"(from {stored} where coalesce(position, 0) = 0)"
    keyed = keyed_files(state, span, ever=ever, where="true" if every else may_be_among(stored))
    return joined(keyed, stored, every=every)


def valued_everywhere(state: State, name: str, *, ever: bool = False) -> str:
    """As `valued_files`, with the members too if the table was run on any."""
    valued = valued_files(state, name, ever=ever)
    if not is_inside(state, name):
        return valued
    inner = joined(member_files(state, ever=ever), stored_rows(state, name, version_of(state, name)))
    return f"(from {valued} union all by name from {inner})"


def joined(keyed: str, stored: str, *, every: bool = False) -> str:
    join = "left join" if every else "join"
    return f"({sql.render('views/valued_files', files=keyed, stored=stored, join=join)})"


def rows(state: State, name: str) -> str:
    """The rows of the view."""
    if not _is_members(state, name):
        return shown(valued_everywhere(state, name), table(state, name))
    stored = stored_members(state)
    files = keyed_files(state, where=member_rows.may_be_opened(stored))
    return member_rows.shown(files, stored, member_rows.masks(state.columns))


def shown(valued: str, its: Derived) -> str:
    values = (f"{value} as {sql.identifier(name)}" for name, value in its.expressions.items())
    columns = sql.listed(("host", "path", *values, "error"))
    rows = f"(from {valued} where position is not null or error is not null order by path, host, position)"
    return f"(select {columns} from {rows})"


def views(rows_by_name: Mapping[str, str]) -> str:
    """The statements that create the views."""
    each = (
        f"create or replace view derived.{sql.identifier(name)} as\nfrom {its};\n"
        for name, its in rows_by_name.items()
    )
    return "\n".join(("\ncreate schema if not exists derived;\n", *each)) if rows_by_name else ""


def _is_members(state: State, name: str) -> bool:
    return name in (known := tables(state)) and member_rows.is_table(known[name])


def _fields(parts: Iterable[DeclaredTable]) -> tuple[str, ...]:
    """DuckDB takes names that differ only in case for one."""
    return tuple({name.encode().lower(): name for its in parts for name in its.columns}.values())
