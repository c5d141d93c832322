"""Building SQL: templates from `.sql` files, and literals that keep users' text as text."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from string import Template

from fsarchive import schema

Value = str | int | float | bool | None | Sequence[str]

_FEW = 16
# For `status in`. Every template may use them, as $retained_statuses and $chained_statuses.
RETAINED, CHAINED = str(schema.RETAINED), str(schema.CHAINED)


def render(template: str, /, **fragments: object) -> str:
    """Fill in `package/name`, kept in `package/sql/name.sql`. Fragments are SQL: quote text with `literal`."""
    return _template(template).substitute(fragments, retained_statuses=RETAINED, chained_statuses=CHAINED)


@cache
def _template(template: str) -> Template:
    package, name = template.rsplit("/", 1)
    return Template((Path(__file__).parent / package / "sql" / f"{name}.sql").read_text("utf-8").strip())


def literal(value: Value) -> str:
    if value is None:
        return "null"
    if isinstance(value, str):
        # Written as escapes, since a shell that reads a script line by line would alter them or stop at them.
        quoted = value.replace("'", "''")
        spelt = re.sub("[\0\r\n]", lambda found: f"' || chr({ord(found[0])}) || '", quoted)
        return f"'{quoted}'" if spelt == quoted else f"('{spelt}')"
    if isinstance(value, Sequence):
        return f"[{', '.join(map(literal, value))}]"
    if not isinstance(value, int | float):  # as from another archive's catalog
        raise TypeError(f"{type(value).__name__} has no literal")
    return repr(value)


def literals(values: Iterable[str]) -> str:
    """For `in (…)`, with which DuckDB can skip row groups."""
    return ", ".join(map(literal, sorted(set(values)))) or "null"


def by_file(values: Sequence[str]) -> str:
    """The value for a row's `file`, which counts from 1."""
    return literal(values[0]) if len(set(values)) == 1 else f"({texts(values)})[file]"


def texts(values: Sequence[str]) -> str:
    """A list of text. DuckDB reads a long one far sooner from JSON than from SQL."""
    return (
        f"{literal(values)}::varchar[]"
        if len(values) <= _FEW
        else f"from_json({_json(values)}, '[\"VARCHAR\"]')"
    )


def structure(columns: Mapping[str, str]) -> str:
    """Columns as `from_json` takes them. Times are microseconds."""
    return json.dumps({name: "BIGINT" if kind == "TIMESTAMPTZ" else kind for name, kind in columns.items()})


def json_rows(columns: Mapping[str, str], objects: Iterable[str]) -> str:
    """A typed subquery of constant rows, each given as a JSON object."""
    parsed = f"from_json({literal('[' + ','.join(objects) + ']')}, {literal(f'[{structure(columns)}]')})"
    values = (
        f"make_timestamptz(r.{name}) as {name}" if kind == "TIMESTAMPTZ" else f"r.{identifier(name)}"
        for name, kind in columns.items()
    )
    return f"(select {', '.join(values)} from (select unnest({parsed}) as r))"


def _json(value: object) -> str:
    return literal(json.dumps(value, ensure_ascii=False))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def timestamp(micros: int | None) -> str:
    return "null::timestamptz" if micros is None else f"make_timestamptz({micros:d})"


def rows(columns: Mapping[str, str], values: Iterable[Mapping[str, Value]] = ()) -> str:
    """A typed subquery of constant rows, maybe none. Times are microseconds; what is left out is null."""

    def cell(value: Value, kind: str) -> str:
        return (
            timestamp(value)
            if kind == "TIMESTAMPTZ" and isinstance(value, int)
            else f"{literal(value)}::{kind}"
        )

    def line(row: Mapping[str, Value]) -> str:
        return "(" + ", ".join(cell(row.get(name), kind) for name, kind in columns.items()) + ")"

    if len(values := list(values)) > _FEW:
        return json_rows(columns, (json.dumps(row, ensure_ascii=False) for row in values))
    lines = ",\n  ".join(map(line, values))
    return f"(from (values {lines or line({})}) as _({', '.join(map(identifier, columns))}){'' if lines else ' where false'})"


def union(selects: Iterable[str], columns: Mapping[str, str]) -> str:
    """The selects as one subquery; with none, an empty one of these columns."""
    joined = "\n  union all\n  ".join(selects)
    return f"({joined})" if joined else rows(columns)


def listed(columns: Iterable[str], table: str = "") -> str:
    return ", ".join(f"{table}.{column}" if table else column for column in columns)


def differ(columns: Iterable[str], left: str, right: str) -> str:
    return "(" + " or ".join(f"{left}.{column} is distinct from {right}.{column}" for column in columns) + ")"
