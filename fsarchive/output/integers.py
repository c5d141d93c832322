"""DuckDB gives `sum(size)` 128 bits, which other libraries would take for a decimal or a float."""

import re
from typing import TYPE_CHECKING, cast

import duckdb

from fsarchive import sql
from fsarchive.storage import duck

if TYPE_CHECKING:
    import pandas

# In a type, also within a list or a struct. A field's name is quoted or has a space after it.
_WIDE = re.compile(r"""("[^"]*"|'[^']*')|\bU?HUGEINT\b(?! )""")


def narrow_type(kind: str) -> str:
    return _WIDE.sub(lambda match: match[1] or "BIGINT", kind)


def narrowed(cursor: duck.Connection, rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """With 64 bits in each such column whose values all fit. The query still runs only once."""
    kinds = dict(enumerate(map(str, rows.types), 1))
    wide = {number: narrow_type(kind) for number, kind in kinds.items() if narrow_type(kind) != kind}
    if not wide:
        return rows
    view, table = duck.new_name(), duck.new_name()
    cursor.register(view, rows).execute(f"create temp table {table} as from {view}")
    misfits = (f"count_if(try_cast(#{n} as {kind}) is distinct from #{n})" for n, kind in wide.items())
    [counts] = cursor.execute(f"select {', '.join(misfits)} from {table}").fetchall()
    casts = {n: f"::{kind}" for (n, kind), count in zip(wide.items(), counts, strict=True) if not count}
    names = enumerate(cursor.table(table).columns, 1)
    columns = (f"#{n}{casts.get(n, '')} as {sql.identifier(name)}" for n, name in names)
    return cursor.sql(f"select {', '.join(columns)} from {table}")


def data_frame(rows: duckdb.DuckDBPyRelation) -> "pandas.DataFrame":
    """Of `narrowed` rows. What still has 128 bits becomes Python's integers, as a float would round it."""
    import pandas

    frame = cast("pandas.DataFrame", rows.df())
    for column, kind in zip(rows.columns, map(str, rows.types), strict=True):
        if kind in ("HUGEINT", "UHUGEINT"):
            values = [value for (value,) in rows.select(sql.identifier(column)).fetchall()]
            frame[column] = pandas.Series(values, dtype=object)
    return frame
