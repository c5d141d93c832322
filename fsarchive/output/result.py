"""The answer to any query. It runs when it is used, against the state that it was made from."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import duckdb

from fsarchive import sql
from fsarchive.errors import MissingExtraError, NoColumnError, UsageError
from fsarchive.options import hint
from fsarchive.output import column_units, display, integers, lineage, parameters, syntax
from fsarchive.output.column_units import VIEWS, Units
from fsarchive.output.parameters import Params
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.units import counted
from fsarchive.views.state import State

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    from matplotlib.axes import Axes

    from fsarchive.content_file import ContentFile

PREVIEW_ROWS = 20
_KEY_TYPES = {"host": "VARCHAR", "path": "VARCHAR", "valid_from": "TIMESTAMP WITH TIME ZONE"}


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The rows that answer a query. It runs when you use it, and `.query` is its SQL."""

    query: str
    _database: duck.Database
    params: Params | None = None
    shown: Sequence[str] = ()  # the columns that a preview shows; none: all
    _explain: Callable[[Result], str] = field(default=lambda _: "")
    _chart: Callable[[pandas.DataFrame, Axes], None] | None = None
    _count: Callable[[], int] | None = None  # a quicker way than running the query
    _units: Callable[[Result], Units] = field(default=lambda result: column_units.of_ours(result.columns))
    _unselected: Result | None = None  # the same rows before `select`, since a chart needs its own columns
    _state: State | None = None  # in which `open` looks for the rows' files
    _whole: Result | None = None  # from which `head` or `where` chose these rows

    @staticmethod
    def of(
        state: State,
        query: str,
        *,
        shown: Sequence[str] = (),
        explain: Callable[[Result], str] = lambda _: "",
        chart: Callable[[pandas.DataFrame, Axes], None] | None = None,
    ) -> Result:
        return Result(query, state.store.database, None, shown, explain, chart, _state=state)

    @staticmethod
    def holding(table: pyarrow.Table, *, shown: Sequence[str] = (), note: str = "") -> Result:
        """A Result of rows that have already been computed."""
        connection = duck.connect()
        database = duck.Database(lambda: connection.cursor().register("rows", table))
        return Result("from rows", database, None, shown, lambda _: note)

    @cached_property
    def note(self) -> str:
        """Remarks on the rows, such as what the archive cannot tell. Often empty."""
        return self._explain(self)

    @property
    def relation(self) -> duckdb.DuckDBPyRelation:
        """The rows as a DuckDB relation."""
        with translated_errors(self._database.archive):
            return self._database.new_cursor().sql(self.query, params=self.params)

    @cached_property
    def types(self) -> dict[str, str]:
        """Each column's DuckDB type."""
        described = Result(f"describe from (\n{self.query}\n)", self._database, self.params)
        return {name: kind for name, kind, *_ in described.rows()}

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return list(self.types)

    @cached_property
    def units(self) -> Units:
        """What each column's numbers are, such as bytes or counts."""
        return self._units(self)

    def df(self) -> pandas.DataFrame:
        """All rows as a pandas DataFrame."""
        with self._run() as relation:
            return integers.data_frame(relation)

    def pl(self) -> polars.DataFrame:
        """All rows as a Polars DataFrame."""
        try:
            import polars
        except ImportError as error:
            raise MissingExtraError("pl() needs Polars; run: pip install polars") from error

        # Polars takes neither Arrow's intervals nor two columns of one name.
        spans = [column for column, kind in self.types.items() if kind == "INTERVAL"]
        columns = (
            f"epoch_us(#{n}) as {sql.identifier(name)}"
            if name in spans
            else f"#{n} as {sql.identifier(name)}"
            for n, name in enumerate(self.columns, 1)
        )
        frame = polars.DataFrame(self.then(f"select {', '.join(columns)} from result").arrow())
        return frame.cast({column: polars.Duration("us") for column in spans})

    def arrow(self) -> pyarrow.Table:
        """All rows as a pyarrow Table."""
        with self._run() as relation:
            return relation.to_arrow_table()

    def batches(self, rows: int = 65_536) -> Iterator[pyarrow.RecordBatch]:
        """Streams Arrow batches of up to `rows` rows."""
        with self._run() as relation:
            yield from duck.batches(relation, rows)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Streams plain tuples."""
        with self._database.cursor() as cursor:
            cursor.execute(self.query, self.params)
            while batch := cursor.fetchmany(2048):
                yield from batch

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Streams one dictionary a row."""
        columns = self.columns
        return (dict(zip(columns, row, strict=True)) for row in self.rows())

    def __getitem__(self, column: str) -> list[Any]:
        """A column's values. All columns come from one run of the query, so that they are in the same order."""
        if not isinstance(column, str):
            raise UsageError("result[…] takes a column's name; for several use select(), and for rows head()")
        if column not in self.types:
            raise NoColumnError(f"the result has no column '{column}'; {hint(column, self.columns)}")
        values = self._table.select([self.columns.index(column)])
        with self._database.cursor() as cursor:
            return [value for (value,) in cursor.from_arrow(values).fetchall()]

    @cached_property
    def _table(self) -> pyarrow.Table:
        return self.arrow()

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Write a file as `-o` does, in `format` or the one that its name says."""
        from fsarchive.output import formats

        formats.save(formats.writer_for(os.fspath(path), format)(self), path)

    def open(
        self, *urls: str, storage_options: Mapping[str, Any] | None = None
    ) -> Iterator[tuple[dict[str, Any], ContentFile]]:
        """Streams each row that is a regular file, with that file: stored, or live if it matches its record.

        If a file cannot be had, reading it raises the reason. Of servers, only those in `urls` are contacted.
        """
        from fsarchive.reading.files import open_each
        from fsarchive.sources import addresses

        if not self._state or "path" not in self.types:
            raise UsageError("open() needs a result about recorded files, with the column path")
        for column, kind in _KEY_TYPES.items():
            if self.types.get(column, kind) != kind:
                raise UsageError(f"open() finds files by the column {column}, which must be of type {kind}")
        named = list(filter(None, map(addresses.parse, urls)))
        if len(named) != len(urls):
            raise UsageError(
                "open() takes only the URLs of servers that it may contact, such as 's3://bucket'"
            )
        return open_each(self._state, iter(self), named, storage_options)

    def head(self, n: int = 10) -> Result:
        """The first `n` rows."""
        return self._part(f"limit {n:d}")

    def then(
        self, query: str, params: Params | None = None, *, tables: Mapping[str, object] | None = None
    ) -> Result:
        """A further query, which reads this one's rows as the table `result`. The options are those of `sql`."""
        given = dict(tables or {})
        if "result" in map(str.lower, given):
            raise UsageError("the table `result` is this result; give the other one another name")

        def traced(further: Result) -> Units:
            read = {**VIEWS, **units_of_tables({**given, "result": self})}
            return lineage.units_of(syntax.parse(self._database, query), read, further.columns)

        text, params = parameters.joined(self._database, self.params, query, params)
        database = self._database
        if given:  # under new names, so that they hide no table from this result's own query
            hidden = {name: duck.new_name() for name in given}
            database = database.with_tables({hidden[name]: table for name, table in given.items()})
            named = ", ".join(f"{sql.identifier(name)} as (from {hidden[name]})" for name in given)
            text = f"with {named}\nfrom (\n{text}\n)"
        both = f"with result as (from (\n{self.query}\n))\nfrom (\n{text}\n)"
        return Result(both, database, params, _units=traced, _state=self._state)

    def where(self, condition: str, params: Params | None = None) -> Result:
        """The rows that meet an SQL condition, such as `where("size > ?", [1000])`."""
        return self._part(f"where {condition}", params)

    def sorted(self, order: str) -> Result:
        """The rows sorted by the terms of an SQL `order by`."""
        return self._part(f"order by {order}")

    def _part(self, clause: str, params: Params | None = None) -> Result:
        text, values = parameters.joined(self._database, self.params, f"from result {clause}", params)
        return Result(
            f"from (\n{self.query}\n){text.removeprefix('from result')}",
            self._database,
            values,
            self.shown,
            lambda _: self.note,
            self._chart,
            None,
            lambda _: self.units,
            None if self._unselected is None else self._unselected._part(clause, params),
            self._state,
            self if self._whole is None else self._whole,
        )

    def computed(self) -> Self:
        """Compute the rows now, so that reading them several times is quick.

        They are kept while the archive is open.
        """
        table = f"result_{os.urandom(6).hex()}"
        with self._database.cursor() as cursor:
            cursor.execute(f"create table {table} as from (\n{self.query}\n)", self.params)
        return replace(self, query=f"from {table}", params=None)

    def tally(self, column: str) -> Counter[Any]:
        """How many rows have each value."""
        return Counter(
            dict(self.then(f"select {sql.identifier(column)}, count(*) from result group by 1").rows())
        )

    def select(self, *columns: str) -> Result:
        """Only these columns."""
        chosen = self.then(f"select {', '.join(map(sql.identifier, columns))} from result")
        return replace(
            chosen, _units=lambda _: self.units, _unselected=self if self._chart else self._unselected
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a report, on new axes or the given ones."""
        from fsarchive.output import charts

        if self._unselected is not None:
            return self._unselected.plot(ax)
        if not self._chart:
            raise UsageError(
                "only reports and growth summaries have a plot; for other results, use .df().plot()"
            )
        out_of = None if self._whole is None else len(self._whole)
        return charts.draw(self._chart, self.df(), ax, out_of=out_of)

    def __len__(self) -> int:
        if self._count:
            return self._count()
        [(count,)] = self.then("select count(*) from result").rows()
        return int(count)

    def __bool__(self) -> bool:
        return bool(list(self.then("select 1 from result limit 1").rows()))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow

        if any(integers.narrow_type(kind) != kind for kind in self.types.values()):
            return self._table.__arrow_c_stream__(requested_schema)  # the rows decide how wide their sums are
        schema = self.head(0).arrow().schema
        return pyarrow.RecordBatchReader.from_batches(schema, self.batches()).__arrow_c_stream__(
            requested_schema
        )

    def __repr__(self) -> str:
        types, rows, footer = self._preview()
        return "\n".join([*display.text_table(types, rows, self.units), *footer])

    def _repr_html_(self) -> str:
        return "".join(display.html_parts(*self._preview(), self.units))

    def for_display(self) -> tuple[dict[str, str], Iterator[tuple[Any, ...]]]:
        """The types and rows of the columns worth showing."""
        if not self.shown:
            return self.types, self.rows()
        types = {column: self.types[column] for column in self.shown if column in self.types}
        return types, self.select(*types).rows()

    def _preview(self) -> tuple[dict[str, str], list[tuple[Any, ...]], list[str]]:
        types, rows = self.head(PREVIEW_ROWS + 1).for_display()
        first = list(rows)
        count = (
            f"{PREVIEW_ROWS} of {len(self):,} rows"
            if len(first) > PREVIEW_ROWS
            else counted(len(first), "row")
        )
        if self.shown and (more := len(self.columns) - len(self.shown)):
            count += f"; {counted(more, 'more column')} in .df()"
        return types, first[:PREVIEW_ROWS], [count, *self.note.splitlines()]

    @contextmanager
    def _run(self) -> Iterator[duckdb.DuckDBPyRelation]:
        with self._database.cursor() as cursor:
            yield integers.narrowed(cursor, cursor.sql(self.query, params=self.params))


def units_of_tables(tables: Mapping[str, object]) -> lineage.Tables:
    """Only a Result's columns have units."""
    return {
        name.lower(): {column.lower(): unit for column, unit in table.units.items()}
        if isinstance(table, Result)
        else {}
        for name, table in tables.items()
    }
