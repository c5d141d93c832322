"""DuckDB connections, and the one place where files become SQL."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from threading import Timer
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import duckdb

from fsarchive import sql
from fsarchive.errors import BusyError
from fsarchive.posix.scratch import scratch
from fsarchive.schema import Columns
from fsarchive.storage.duck_errors import NamedFiles, translated_errors

if TYPE_CHECKING:
    import pyarrow

Connection = duckdb.DuckDBPyConnection

FILE_SYSTEMS: dict[str, Any] = {}  # by protocol: those that back ends have added
_ahead = deque[Future[Connection]]()
_deadline = ContextVar[tuple[float, float] | None]("deadline", default=None)
# DuckDB reads these as globs or separators, and takes only valid UTF-8.
_AWKWARD = re.compile("[][*?\\\\\udc80-\udcff]")


class Database(NamedTuple):
    """Where queries run, and the archive whose files they name."""

    new_cursor: Callable[[], Connection]
    archive: NamedFiles | None = None

    @contextmanager
    def cursor(self) -> Iterator[Connection]:
        with translated_errors(self.archive), self.new_cursor() as cursor:
            yield cursor

    def with_tables(self, tables: Mapping[str, object]) -> "Database":
        """In which queries can also read these DataFrames or Arrow tables."""

        def new_cursor() -> Connection:
            cursor = self.new_cursor()
            for name, table in tables.items():
                cursor.register(name, table)
            return cursor

        return Database(new_cursor, self.archive)


def connect(spill: Path | None = None, memory_limit: int | None = None) -> Connection:
    try:
        connection = _ahead.popleft().result()
    except IndexError:
        connection = _new_connection()
    folder = plain_path(spill or scratch()) + f"/spill-{os.urandom(6).hex()}"
    connection.execute(f"set temp_directory = {sql.literal(folder)}")
    for file_system in list(FILE_SYSTEMS.values()):
        connection.register_filesystem(file_system)
    if memory_limit:
        limit_memory(connection, memory_limit)
    return connection


def connect_ahead() -> None:
    """Have a thread make a connection for a later `connect`. That takes 30 ms, in which Python can import."""
    pool = ThreadPoolExecutor(1, "fsarchive-connecting")
    _ahead.append(pool.submit(_new_connection))
    pool.shutdown(wait=False)


def _new_connection() -> Connection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "disable_database_invalidation": True,  # a damaged page can cause an internal error
            "python_enable_replacements": False,  # else a table name could mean one of our variables
        }
    )
    connection.execute("set enable_progress_bar = false; set global parquet_metadata_cache = true")
    connection.execute("set global asof_loop_join_threshold = 0")  # DuckDB underestimates unnested rows
    connection.execute(sql.render("storage/macros"))
    return connection


def threads_within(memory: int) -> int:
    return max(1, min(os.cpu_count() or 1, memory // (190 << 20)))  # each needs room for its own buffers


def limit_memory(connection: Connection, limit: int) -> None:
    connection.execute(f"set memory_limit = '{limit:d}B'; set threads = {threads_within(limit):d}")
    connection.execute("set enable_external_file_cache = false; set global parquet_metadata_cache = false")


def is_plain(folder: Path) -> bool:
    return not _AWKWARD.search(str(folder))


@cache
def plain_path(folder: Path) -> str:
    """A name for a folder that DuckDB takes literally: its own, or that of a temporary link to it."""
    if is_plain(folder):
        return str(folder)
    link = scratch() / os.urandom(6).hex()
    link.symlink_to(folder)
    return str(link)


def read_parquet(
    folder: Path | None, paths: Sequence[str], columns: Columns, *, by_name: bool = False, also: str = ""
) -> str:
    """A table expression for files in a folder, or with None for those so named. No files give no rows.

    With `by_name`, the files may lack some of the columns, and have others. `also` adds virtual columns to those.
    """
    if not paths:
        return sql.rows(columns)
    prefix = f"{plain_path(folder)}/" if folder else ""
    options = "hive_partitioning = false" + (", union_by_name = true" if by_name else "")
    files = f"read_parquet({sql.texts([prefix + path for path in paths])}, {options})"
    if not by_name:
        return files
    return f"(select {sql.listed(columns)}{also} from (from {sql.rows(columns)} union all by name select *{also} from {files}))"


def new_name() -> str:
    """For a table that only its maker knows of."""
    return f"rows_{os.urandom(6).hex()}"


def saved(connection: Connection, query: str) -> str:
    """The name of a new table with a query's rows. It lasts as long as the connection."""
    name = new_name()
    connection.execute(f"create table {name} as {query}")
    return name


@contextmanager
def named(connection: Connection, rows: "str | pyarrow.Table", *, shared: bool = False) -> Iterator[str]:
    """A query's rows or an Arrow stream as a table, under a name that only the caller knows.

    It lasts for the block. Other cursors can read it only if it is `shared`.
    """
    name = new_name()
    # After an error it is left to end with the connection, which may be unusable by then.
    if isinstance(rows, str):
        connection.execute(f"create {'table' if shared else 'temp table'} {name} as {rows}")
        yield name
        connection.execute(f"drop table {name}")
    else:
        # As a plain stream: given a table itself, DuckDB would import pyarrow.dataset and filter through that.
        connection.register(name, SimpleNamespace(__arrow_c_stream__=rows.__arrow_c_stream__))
        yield name
        connection.unregister(name)


def stream(connection: Connection, query: str) -> Iterator[tuple[Any, ...]]:
    """A query's rows, through a cursor of their own, so that the connection stays free."""
    with connection.cursor() as cursor:
        cursor.execute(query)
        while rows := cursor.fetchmany(2048):
            yield from rows


def batches(relation: duckdb.DuckDBPyRelation, rows: int) -> Iterator["pyarrow.RecordBatch"]:
    try:
        yield from relation.to_arrow_reader(rows)
    except OSError as error:  # how Arrow passes on DuckDB's errors
        raise duckdb.Error(str(error)) from error


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """For all the queries that this thread fetches in the block."""
    token = _deadline.set((time.monotonic() + seconds, seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


@contextmanager
def within_deadline(cursor: Connection) -> Iterator[None]:
    if not (limit := _deadline.get()):
        yield
        return
    refusal = BusyError(f"the answer would take more than {limit[1]:g} seconds; ask about a smaller folder")
    if (left := limit[0] - time.monotonic()) <= 0:
        raise refusal
    (timer := Timer(left, cursor.interrupt)).start()
    try:
        yield
    except (duckdb.Error, RuntimeError):
        if time.monotonic() >= limit[0]:
            raise refusal from None
        raise
    finally:
        timer.cancel()
        timer.join()
