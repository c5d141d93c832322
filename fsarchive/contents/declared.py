"""Tables that an archive declares itself. A row says something of a content, and goes wherever that content goes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import pyarrow as pa

from fsarchive import schema, sql, times
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.declared_table import DeclaredTable
from fsarchive.repository.groups import Groups, dropped_columns
from fsarchive.repository.registry import DECLARED
from fsarchive.storage import duck
from fsarchive.storage.files import Files
from fsarchive.tables.parquet import Tables
from fsarchive.views import derived, given_columns, member_rows
from fsarchive.views.content_keys import keyed_files, may_be_among
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered

_FOR_READING = {"size", "sha256", "sparse_digest"}


def added(tables: Tables, catalog: Catalog, offered: DeclaredTable, rows: str) -> Catalog:
    """With rows for contents that have none yet in this version, or only an error.

    Even with no rows, this makes the version the one that counts, whatever the clock says.
    """
    now = max([times.now(), *(table.computed_at + 1 for table in catalog.declared)])
    return _added(tables, catalog, replace(offered, computed_at=now), rows)


def without(catalog: Catalog, gone: Iterable[DeclaredTable]) -> Catalog:
    keys = {table.key for table in gone}
    return replace(catalog, declared=tuple(table for table in catalog.declared if table.key not in keys))


def emptied(catalog: Catalog, table: DeclaredTable) -> Catalog:
    """A version without rows stays while another has some, or an earlier one would count again."""
    catalog = _with(catalog, replace(table, files=(), columns=(), common=()))
    versions = [other for other in catalog.declared if other.name == table.name]
    return catalog if any(other.files for other in versions) else without(catalog, versions)


def brought_along(
    tables: Tables,
    old: State,
    new: Catalog,
    hosts: Mapping[str, str] | None = None,
    conflicting: set[str] | None = None,
) -> Catalog:
    """The new catalog with the rows that its files have in the old state's one catalog. `hosts` has any new names.

    A content whose value conflicts with the new catalog's types gets an error, as if it had been computed there.
    The table's name is then added to `conflicting`.
    """
    [catalog], old, brought = old.catalogs, old.withheld_as_null(), set[str]()
    # Members come first, as other tables may have rows for their digests.
    for theirs in sorted(catalog.declared, key=lambda table: not member_rows.is_table(table)):
        stored = old.store.read(theirs.files, DECLARED.columns)
        rekeyed = tables.saved(_rekeyed(tables, old, new, stored, hosts or {}, theirs.inside))
        rows = f"(select * exclude (old_key) from {rekeyed})"
        if tables.count(f"{stored} where content not in (select old_key from {rekeyed})"):
            rows = narrowed(tables, theirs, rows)
        own = tables.read((new.declared_as(theirs.key) or replace(theirs, files=())).files, DECLARED)
        mine, offered = _value_type(tables, own), _value_type(tables, rows)
        if not _fit(mine, offered):
            if conflicting is not None:
                conflicting.add(theirs.name)
            rows = _fitting(rows, offered, mine)
        # A later version comes along even without rows, so that it still counts.
        if theirs.name in brought or tables.count(rekeyed):
            brought.add(theirs.name)
            new = _added(tables, new, theirs, rows)
    return new


def without_unneeded(tables: Tables, catalog: Catalog) -> Catalog:
    for table in catalog.declared:
        stored = tables.read(table.files, DECLARED)
        state = _state(tables, catalog)
        files = f"select digest, identity from {keyed_files(state, ever=True, where=may_be_among(stored))}"
        if table.inside:
            files += f" union all select digest, identity from {derived.member_files(state, ever=True)}"
        keys = tables.saved(f"select distinct unnest([digest, identity]) as content from ({files})")
        rows = f"(from {stored} semi join {keys} using (content))"
        if not (count := tables.count(rows)):
            catalog = emptied(catalog, table)
        elif count < sum(file.rows for file in table.files):
            kept = tables.write(_folder(catalog), DECLARED, narrowed(tables, table, rows))
            catalog = _with(catalog, _described(tables, table, kept))
    return catalog


def narrowed(tables: Tables, table: DeclaredTable, rows: str) -> str:
    """Some of a table's rows, without the columns that only the others gave."""
    if table.is_fixed:
        return rows
    db = tables.connection
    [kind] = db.sql(f"select value from {rows}").types
    fields = given_columns.of(rows, kind, table.common, lambda query: db.execute(query).fetchall())
    return f"(select * replace ({given_columns.packed('value', fields)} as value) from {rows})"


def _added(tables: Tables, catalog: Catalog, offered: DeclaredTable, rows: str) -> Catalog:
    mine = catalog.declared_as(offered.key) or DeclaredTable(*offered.key)
    old = f"(from {tables.read(mine.files, DECLARED)} where coalesce(position, 0) = 0)"
    if member_rows.is_table(offered):
        rows = _without_secrets(rows, tables.writer.groups)
    is_settled = "old.content = new.content and coalesce(old.error = new.error, old.error is null)"
    with duck.named(tables.connection, f"from {rows} new anti join {old} old on {is_settled}") as new:
        files = tables.append(
            _folder(catalog), DECLARED, _without_errors(tables, catalog, mine.files, new), new
        )
    table = replace(
        mine,
        common=derived.common([mine, offered]),
        is_fixed=mine.is_fixed or offered.is_fixed,
        inside=mine.inside or offered.inside,
        computed_at=max(mine.computed_at, offered.computed_at),
    )
    return _with(catalog, _described(tables, table, files))


def _without_secrets(members: str, groups: Groups) -> str:
    """A table's files are open to all readers of its label, so members keep no secured column that they can do without."""
    secret = {column for group in groups.values() for column in group.columns} - _FOR_READING
    if not (blank := (secret | dropped_columns(groups)) & schema.MEMBERS.keys()):
        return members
    if blank & _FOR_READING:  # it holds sizes and checksums
        blank.add("route")
    nulls = ", ".join(f"{name} := null::{schema.MEMBERS[name]}" for name in sorted(blank))
    value = f"if(value is null, null, struct_update(value::{member_rows.VALUE}, {nulls}))"
    return f"(select * replace ({value} as value) from {members})"


def _without_errors(tables: Tables, catalog: Catalog, files: Files, new: str) -> Files:
    """Without the errors of the contents that have new rows."""
    numbered = tables.writer.store.read(files, DECLARED.columns, numbered=True)
    errors = f"(from {numbered} where error is not null) semi join {new} using (content)"
    found = tables.connection.execute(f"select distinct file from {errors}").fetchall() if files else []
    if not (stale := [files[number - 1] for (number,) in sorted(found)]):
        return files
    rest = f"(from {tables.read(stale, DECLARED)} anti join {new} using (content))"
    return (*(file for file in files if file not in stale), *tables.write(_folder(catalog), DECLARED, rest))


def _with(catalog: Catalog, table: DeclaredTable) -> Catalog:
    every = (*without(catalog, [table]).declared, table)
    return replace(catalog, declared=tuple(sorted(every, key=lambda each: (each.age_order, each.name))))


def _described(tables: Tables, table: DeclaredTable, files: Files) -> DeclaredTable:
    value = _value_type(tables, tables.read(files, DECLARED))
    fields = value.names if pa.types.is_struct(value) else ()
    columns = tuple(field for field in fields if field and field.isprintable())  # `views.sql` names them
    return replace(table, files=files, columns=columns, common=tuple(c for c in columns if c in table.common))


def _rekeyed(
    tables: Tables, old: State, new: Catalog, stored: str, hosts: Mapping[str, str], inside: bool
) -> str:
    """A file's key changes with its host's name, and with the columns that are secured or dropped."""
    host = f"coalesce(map({sql.texts([*hosts])}, {sql.texts([*hosts.values()])})[host], host)"
    columns = f"{host} as host, path, valid_from, checked_at, content_flag, digest, identity"
    before = tables.saved(f"select {columns} from {keyed_files(old, ever=True, where=may_be_among(stored))}")
    state = _state(tables, new)
    after = keyed_files(state, ever=True, where=f"path in (select path from {before})")
    digests = f"select digest from {state.versions()}"
    if inside:
        digests += f" union all select digest from {derived.member_files(state, ever=True)}"
    return sql.render("contents/rekeyed", stored=stored, before=before, after=after, versions=f"({digests})")


def _fitting(rows: str, offered: pa.StructType, mine: pa.StructType) -> str:
    fields = {field: f"value.{sql.identifier(field.name)}" for field in offered}
    fitting = {field.name: value for field, value in fields.items() if _fit(mine, pa.struct([field]))}
    conflicts = " or ".join(
        f"{value} is not null" for field, value in fields.items() if field.name not in fitting
    )
    return f"({sql.render('contents/fitting', rows=rows, conflicts=conflicts, value=given_columns.packed('value', fitting))})"


def _fit(one: pa.DataType, other: pa.DataType) -> bool:
    """Whether DuckDB unites two types with no change to a value. Integers too large for a float are decimals."""
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        types = {field.name.lower(): field.type for field in one}
        return all(_fit(types.get(field.name.lower(), field.type), field.type) for field in other)
    if pa.types.is_list(one) and pa.types.is_list(other):
        return _fit(one.value_type, other.value_type)
    if pa.int64() in (one, other) and any(t == pa.float64() or pa.types.is_decimal(t) for t in (one, other)):
        return True
    return one == other or pa.null() in (one, other)


def _value_type(tables: Tables, rows: str) -> pa.DataType:
    return tables.connection.sql(f"select value from {rows} limit 0").to_arrow_table()["value"].type


def _state(tables: Tables, catalog: Catalog) -> State:
    return unfiltered(tables.writer.store, (catalog,), tables.writer.groups)


def _folder(catalog: Catalog) -> str:
    return f"{catalog.id}/data/tables"
