"""Turns what a function returned into rows of Python's own types, which any process can unpickle.

A value stays equal to what was returned, or is refused. This runs in workers, so it imports no library.
"""

import dataclasses
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any
from uuid import UUID

MOST_ITEMS = 2_000_000  # rows of one file, or items of one list
DEEPEST = 16
_AS_THEY_ARE = {type(None), bool, int, float, bytes, date, Decimal}
_SEVERAL = (Sequence, Set, Iterator, ValuesView)


class CannotStore(ValueError):
    """Says why, and what to return instead."""


@dataclasses.dataclass
class Pieces:
    """What a built-in function returns if its rows may be too many to hold at once. Each is sent as it is made."""

    each: Iterator[bytes]


def rows_of(returned: object) -> list[dict[str, Any]]:
    value = _plain(returned, 0)
    if type(value) is not list:
        return [_row(value)]
    # An array or a tuple is one measurement, unless it holds records.
    if is_a(returned, "numpy", "ndarray") and not returned.dtype.names:  # type: ignore[attr-defined]
        return [_row(value)]
    if isinstance(returned, tuple) and dict not in map(type, value):
        return [_row(value)]
    return [_row(each) for each in value]


def _row(value: Any) -> dict[str, Any]:
    if type(value) is dict:
        return value
    return {} if value is None else {"value": value}


def _plain(value: Any, depth: int) -> Any:
    kind = type(value)
    if kind in _AS_THEY_ARE:
        return value
    if kind is str:
        return value if value.isascii() else _text(value)
    if depth > DEEPEST:
        raise CannotStore(f"the value is nested more than {DEEPEST} deep; return something flatter")
    if kind is dict:
        # Parquet has no struct without fields, and a missing key is null anyway.
        return {_name(key): _plain(each, depth + 1) for key, each in value.items()} or None
    if kind is list:
        return [each if type(each) in _AS_THEY_ARE else _plain(each, depth + 1) for each in value]
    if kind is datetime:
        return value.replace(tzinfo=None) if value.utcoffset() is None else value.astimezone(UTC)
    if kind is time and value.tzinfo is None:
        return value
    simpler = _simpler(value)
    is_container = type(simpler) in (dict, list)
    return _plain(simpler, depth if is_container else depth + 1)


def _text(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise CannotStore(
            "the text is not valid Unicode; return bytes, or decode with errors='replace'"
        ) from None
    return text


def _name(key: object) -> str:
    name = key if type(key) is str and key.isascii() else _plain(key, 0)
    if type(name) is not str:
        raise CannotStore(f"a key is {type(key).__name__}, not text; use str(key), or return a row for each")
    return name


def _simpler(value: Any) -> Any:
    """The same value, one step nearer to a plain type."""
    if isinstance(value, Enum):
        return value.value
    if is_a(value, "numpy", "ndarray", "generic"):
        return _from_numpy(value)
    if is_a(value, "pandas.api.typing", "NAType", "NaTType"):
        return None
    if isinstance(value, datetime):
        if getattr(value, "nanosecond", 0):
            raise CannotStore("times are kept to the microsecond; round this one, or return an integer")
        return datetime.combine(value.date(), value.timetz())
    if isinstance(value, timedelta):
        raise CannotStore("DuckDB cannot read a duration from Parquet; return its total_seconds()")
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    for number in (int, float, Decimal):
        if isinstance(value, number):
            return number(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, UUID):
        return str(value)
    return _container(value)


def _container(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return _record(value._fields, value)
    if isinstance(value, set | frozenset):
        items = [_plain(each, 0) for each in value]
        return sorted(items, key=lambda each: (each is None, isinstance(each, str), each))
    if is_a(value, "pandas", "DataFrame"):
        # Years cannot be told from the row numbers that a filter left, so both are kept.
        frame = value if not value.index.name and _counts_rows(value.index) else value.reset_index()
        return _records(list(frame.columns), [_from_pandas(column) for _, column in frame.items()])
    if is_a(value, "pandas", "Series") and value.index.inferred_type == "string":
        return _record(list(value.index), _from_pandas(value))
    if is_a(value, "pandas", "Series", "Index"):
        if hasattr(value, "index") and not _counts_rows(value.index):
            raise CannotStore("the Series would lose its index; return its reset_index() or tolist()")
        return _from_pandas(value)
    if is_a(value, "polars", "DataFrame", "Series"):
        return _container(value.to_arrow())
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        return _records(value.column_names, [column.to_pylist() for column in value.columns])
    if is_a(value, "pyarrow", "Array", "ChunkedArray"):
        return value.to_pylist()
    if is_a(value, "pyarrow", "Scalar"):
        return value.as_py()
    if isinstance(value, _SEVERAL):
        return _limited(value)
    raise _no_type(value)


def _counts_rows(index: Any) -> bool:
    return list(index) == list(range(len(index)))


def _no_type(value: object) -> CannotStore:
    return CannotStore(
        f"no column can hold this {type(value).__name__}; return numbers, text, bytes, dates, lists or dicts"
    )


def _limited(values: Iterable[Any]) -> list[Any]:
    items = list(islice(values, MOST_ITEMS + 1))
    if len(items) > MOST_ITEMS:
        raise CannotStore(f"there are more than {MOST_ITEMS:,} rows or items; return a summary")
    return items


def _record(names: Sequence[Any], values: Iterable[Any]) -> dict[Any, Any]:
    record = dict(zip(names, values, strict=True))
    if len(record) < len(names):
        raise CannotStore("two columns have the same name; rename one")
    return record


def _records(names: list[Any], columns: list[list[Any]]) -> list[dict[Any, Any]]:
    return _limited(_record(names, row) for row in zip(*columns, strict=True))


def _from_pandas(column: Any) -> list[Any]:
    """Outside a column of floats, pandas' NaN means that the value is missing."""
    if column.dtype.kind == "f":
        return _limited(column)
    return _limited(
        None if is_missing else each for each, is_missing in zip(column, column.isna(), strict=True)
    )


def _from_numpy(value: Any) -> Any:
    kind = value.dtype.kind
    if kind == "m":
        raise CannotStore("DuckDB cannot read a duration from Parquet; divide it by np.timedelta64(1, 's')")
    if kind == "c" or value.dtype.char == "g":
        raise _no_type(value.dtype.type())
    if value.size > MOST_ITEMS:
        raise CannotStore(f"the array has more than {MOST_ITEMS:,} items; return a summary")
    if kind != "M" and not value.dtype.names:
        return value.tolist()
    # `tolist` would turn times into integers, and drop the names of fields.
    if value.ndim:
        return list(value)
    if value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if not isinstance(value.item(), int):
        return value.item()
    rounded = value.astype("datetime64[us]")
    if rounded != value or isinstance(rounded.item(), int):
        raise CannotStore("times are kept to the microsecond, in the years 1 to 9999; return an integer")
    return rounded.item()


def is_a(value: object, module: str, *classes: str) -> bool:
    """Without importing the library: if it made the value, it is loaded."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, name) for name in classes))
