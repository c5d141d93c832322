"""Writing a sorted table, and reading one a batch at a time. The order is ascending, with nulls last."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fsarchive.errors import NotFoundError, UsageError, system_errors
from fsarchive.posix import durable

SOURCE_TABLE = "source_table"
BATCH = 32_768

Input: TypeAlias = str | os.PathLike[str] | pa.Table
KeyNames = str | Sequence[str]
Position = tuple[tuple[int, Any], ...]  # a row's key, in a form that Python orders as Arrow does


def write_sorted(table: object, path: str | os.PathLike[str], key: KeyNames) -> Path:
    """Sort an Arrow table, a DataFrame or a Result by a column or several, and write it as Parquet."""
    rows, target = pa.table(table), Path(path)
    keys = key_names(key, rows.schema, "the table")
    ordering = [(name, "ascending") for name in keys]
    with system_errors(f"write {target}"), durable.replacing(target) as file:
        columns = pq.SortingColumn.from_ordering(rows.schema, ordering)
        pq.write_table(
            rows.take(order_of(rows, keys)), file, BATCH, compression="zstd", sorting_columns=columns
        )
        durable.sync(file)
    return target


def key_names(key: KeyNames, schema: pa.Schema, name: str) -> list[str]:
    keys = [key] if isinstance(key, str) else list(key)
    if SOURCE_TABLE in schema.names:
        raise UsageError(
            f"{name} has a column named {SOURCE_TABLE}, which is kept for a union's input number"
        )
    if not keys:
        raise UsageError("name at least one key column")
    require(keys, schema.names, name)
    for field in map(schema.field, keys):
        if pa.types.is_nested(field.type):
            raise UsageError(f"the key {field.name} is a {field.type}, which has no order")
    return keys


def require(columns: Sequence[str], present: Sequence[str], name: str) -> None:
    missing = [column for column in columns if column not in present]
    if SOURCE_TABLE in missing:
        raise UsageError(f"{SOURCE_TABLE} exists only among the columns of a sorted_union")
    if missing:
        raise UsageError(f"{name} has no column {missing[0]}; it has {', '.join(present)}")


def plain(kind: pa.DataType) -> pa.DataType:
    """One type for what pandas, Polars and DuckDB each write in their own way."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind


def order_of(rows: pa.Table, keys: Sequence[str]) -> pa.Array:
    """Stable: rows with equal keys keep their order."""
    columns = pa.table({name: rows[name].cast(plain(rows[name].type)) for name in keys})
    return pc.sort_indices(columns, [(name, "ascending") for name in keys])


class Cursor:
    """Reads a sorted table. `rows` is the batch in memory, which is empty only at the end of the table."""

    def __init__(self, table: Input, key: KeyNames, number: int) -> None:
        self.name = f"input {number}" if isinstance(table, pa.Table) else os.fspath(table)
        self._source = table if isinstance(table, pa.Table) else _open(self.name)
        schema = table.schema if isinstance(table, pa.Table) else self._source.schema_arrow
        self.keys = key_names(key, schema, self.name)
        self.schema = pa.schema((field.name, plain(field.type)) for field in schema)

    def start(self, columns: Sequence[str]) -> None:
        self.schema = pa.schema(self.schema.field(name) for name in dict.fromkeys([*self.keys, *columns]))
        self._batches = self._checked()
        self.rows = next(self._batches, self.schema.empty_table())

    def position(self, row: int) -> Position:
        values = (self.rows[name][row].as_py() for name in self.keys)
        return tuple(
            (2, 0) if value is None else (1, 0) if value != value else (0, value) for value in values
        )

    def take(self, bound: Position, *, inclusive: bool) -> pa.Table:
        """Take the rows in memory up to a key."""
        count = (bisect_right if inclusive else bisect_left)(range(len(self.rows)), bound, key=self.position)
        taken, self.rows = self.rows[:count], self.rows[count:]
        if not len(self.rows):
            self.rows = next(self._batches, self.rows)
        return taken

    def _checked(self) -> Iterator[pa.Table]:
        if isinstance(self._source, pa.Table):
            batches = self._source.select(self.schema.names).to_batches(BATCH)
        else:
            batches = self._source.iter_batches(BATCH, columns=self.schema.names)
        last, done = self.schema.empty_table(), 0
        for batch in filter(len, batches):
            rows = pa.table(batch).cast(self.schema)
            order = order_of(pa.concat_tables([last, rows]), self.keys).to_numpy()
            if len(wrong := np.flatnonzero(order != np.arange(len(order)))):
                row = done - len(last) + int(order[wrong[0]])
                raise UsageError(
                    f"{self.name} is not sorted by {', '.join(self.keys)}: see row {row}, counting from 0"
                )
            last, done = rows[-1:], done + len(rows)
            yield rows


def _open(path: str) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20)
    except FileNotFoundError:
        raise NotFoundError(f"{path} does not exist") from None
    except (OSError, pa.ArrowInvalid) as error:
        raise UsageError(f"cannot read {path} as Parquet: {error}") from error


def require_same_types(cursors: Sequence[Cursor], columns: Sequence[str]) -> None:
    first = cursors[0]
    for cursor in cursors:
        require(columns, cursor.schema.names, cursor.name)
        for name in columns:
            if (kind := cursor.schema.field(name).type) != first.schema.field(name).type:
                raise UsageError(
                    f"{name} is {first.schema.field(name).type} in {first.name}, but {kind} in {cursor.name}"
                )
