"""A result as a stream of bytes: a table, CSV, JSON lines or Parquet."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from fsarchive import sql
from fsarchive.errors import system_errors
from fsarchive.query import display
from fsarchive.query.result import Result

# A spreadsheet would run a cell that starts with one of these.
_FORMULA = r"^([=+\-@\t\r])"


def table(result: Result, *, exact: bool = False) -> Iterator[bytes]:
    return (f"{line}\n".encode() for line in display.text_table(*result.for_display(), exact=exact))


def comma_separated(result: Result) -> Iterator[bytes]:
    def text(column: str, kind: str) -> str:
        value = sql.identifier(column)
        return rf"regexp_replace({value}, '{_FORMULA}', '''\1')" if kind == "VARCHAR" else f"{value}::varchar"

    rows = result.then(
        f"select {', '.join(text(*column) for column in result.types.items())} from result"
    ).rows()
    header = ["'" * bool(re.match(_FORMULA, column)) + column for column in result.columns]
    batch: list[Sequence[object]] = [header, *islice(rows, 2048)]
    while batch:
        buffer = io.StringIO()
        csv.writer(buffer).writerows(batch)
        yield buffer.getvalue().encode()
        batch = list(islice(rows, 2048))


def json_lines(result: Result) -> Iterator[bytes]:
    return (f"{line}\n".encode() for (line,) in result.then("select to_json(_row) from result _row").rows())


def parquet(result: Result) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    sink = _Drained()
    with pq.ParquetWriter(sink, result.head(0).arrow().schema, compression="zstd") as writer:
        for batch in result.batches():
            writer.write_batch(batch)
            yield sink.drain()
    yield sink.drain()


class _Drained(io.BytesIO):
    def drain(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


FORMATS: dict[str, Callable[[Result], Iterator[bytes]]] = {
    "table": table,
    "csv": comma_separated,
    "jsonl": json_lines,
    "parquet": parquet,
}


def save(chunks: Iterable[bytes], path: str | os.PathLike[str]) -> None:
    with system_errors(f"write {os.fspath(path)}"):
        _write_file(chunks, Path(path).expanduser())


def _write_file(chunks: Iterable[bytes], path: Path) -> None:
    """A file that is there already is replaced only once the new one is whole."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            file.writelines(chunks)
        return
    target = path.resolve()
    draft = target.with_name(f".fsarchive-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777)
            file.writelines(chunks)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
