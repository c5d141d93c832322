"""The rows of `listing.described`, computed by PyArrow. A test holds the two equal."""

import stat
from weakref import WeakKeyDictionary

import pyarrow as pa
import pyarrow.compute as pc

from fsarchive import names, schema
from fsarchive.output.result import Result
from fsarchive.repository.catalog import Source
from fsarchive.repository.file_store import FileStore
from fsarchive.tables.spans import Span
from fsarchive.views import direct
from fsarchive.views.direct import NeedsSqlError
from fsarchive.views.directories import uncounted_gaps
from fsarchive.views.state import State

Arrays = dict[str, pa.Array | pa.ChunkedArray]

_STORED = [name for name in schema.ENTRIES if name not in (*schema.KEY, "sample_digest", "sparse_digest")]
_EXTENSION = r"(?s)^\.*[^.].*\.(?P<ext>[^.]+)$"
# The columns' order and types are taken from DuckDB's first answer. Each connection has its own time zone.
_SCHEMAS = WeakKeyDictionary[FileStore, pa.Schema]()


def table(state: State, span: Span, plain: Result) -> pa.Table:
    """`plain` has the same rows."""
    try:
        label, source = direct.origin(state, span)
        if state.store not in _SCHEMAS:
            _SCHEMAS[state.store] = (first := plain.arrow()).schema
            return first
        if uncounted_gaps(state, span.top):
            raise NeedsSqlError
        rows = direct.rows(state, source, "entries", span, _STORED)
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        columns |= _computed(rows) | _totals(state, source, span, rows)
    except NeedsSqlError:
        return plain.arrow()
    columns["checked_at"] = _checked_at(state, source, span, columns)
    columns |= {"host": _same(source.host, rows), "visibility": _same(label, rows)}
    wanted = _SCHEMAS[state.store]
    # Taking the rows also frees the rest of their row group.
    order = pc.sort_indices(rows, [("name", "ascending"), ("kind", "ascending")])
    return pa.Table.from_arrays([columns[name] for name in wanted.names], schema=wanted).take(order)


def _computed(rows: pa.Table) -> Arrays:
    """As in views/sql/entries.sql. All the rows have one parent."""
    parent, name, mode = rows["parent"][0].as_py(), rows["name"], rows["mode"]
    modes = pc.unique(mode).drop_null()
    letters = pa.array([stat.filemode(each & 0o7777)[1:] for each in modes.to_pylist()], pa.string())
    ext = pc.struct_field(pc.extract_regex(name, _EXTENSION), "ext")
    if not pc.all(pc.string_is_ascii(ext), min_count=0).as_py():
        raise NeedsSqlError  # the two libraries may know the cases of different letters
    return {
        "path": pc.binary_replace_slice(name, 0, 0, names.join(parent, "")),
        "ext": pc.if_else(_is_dir(rows), pa.scalar(None, pa.string()), pc.ascii_lower(ext)),
        "depth": pa.repeat(pa.scalar(names.depth(parent) + 1 if parent else 0, pa.int32()), len(rows)),
        "permissions": letters.take(pc.index_in(mode, modes)),
        "hidden": pc.starts_with(name, "."),
        "executable": pc.bit_wise_and(mode, pa.scalar(0o111, mode.type)).cast(pa.bool_()),
        "indexed_at": rows["valid_from"],
    }


def _totals(state: State, source: Source, span: Span, rows: pa.Table) -> Arrays:
    """As in query/sql/described.sql."""
    is_dir = _is_dir(rows)
    counts = dict.fromkeys(schema.COUNTS, pa.nulls(len(rows), pa.int64()))
    if pc.any(is_dir).as_py():
        totals = direct.rows(state, source, "totals", span, schema.COUNTS)
        if not totals["name"].equals(rows["name"].filter(is_dir)) or totals["total_files"].null_count:
            raise NeedsSqlError
        numbers = pc.index_in(pc.if_else(is_dir, rows["name"], pa.scalar(None, pa.string())), totals["name"])
        counts = {name: totals[name].take(numbers) for name in schema.COUNTS}
    return counts | {
        "total_size": pc.coalesce(counts["total_size"], rows["size"]),
        "total_allocated": pc.if_else(is_dir, counts["total_allocated"], rows["allocated"]),
        "complete": pc.invert(counts["total_errors"].cast(pa.bool_())).fill_null(pa.scalar(True, pa.bool_())),
        "closed": pa.repeat(pa.scalar(False, pa.bool_()), len(rows)),
    }


def _checked_at(state: State, source: Source, span: Span, columns: Arrays) -> pa.ChunkedArray:
    checked, seen, begun = state.checked, columns["last_seen"], columns["valid_from"]
    later = pa.array(list(checked.refreshed(source, span.top)) if span.levels else [], pa.string())
    later = later.filter(pc.is_in(later, columns["path"]))
    times = pa.array([checked.at(source, path) for path in later.to_pylist()], seen.type)
    whole = pa.scalar(checked.at(source, span.top), seen.type)
    covered = pc.coalesce(times.take(pc.index_in(columns["path"], later)), whole)
    return pc.coalesce(seen, pc.if_else(pc.greater(begun, covered), begun, covered))


def _is_dir(rows: pa.Table) -> pa.ChunkedArray:
    return pc.equal(rows["kind"], pa.scalar("dir", pa.string()))


def _same(text: str, rows: pa.Table) -> pa.Array:
    return pa.repeat(pa.scalar(text, pa.string()), len(rows))
