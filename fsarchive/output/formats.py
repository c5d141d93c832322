"""A result as a stream of bytes, in each of the formats."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from fsarchive import sql
from fsarchive.errors import UsageError, system_errors
from fsarchive.output import display
from fsarchive.output.rows import Rows
from fsarchive.posix import durable
from fsarchive.storage.destinations import refuse_inside_archive, upload
from fsarchive.storage.location import bucket_url
from fsarchive.targets import local_path

# A spreadsheet would run a cell that starts with one of these.
_FORMULA = r"^([=+\-@\t\r])"
_NEVER_QUOTED = re.compile(
    r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|BOOLEAN|TIMESTAMP WITH TIME ZONE"
)
_OTHER_ENDINGS = {"ndjson": "jsonl", "pq": "parquet", "htm": "html"}
# A program that opens files with these endings could not read a text table.
_UNWRITTEN = re.compile(
    r"xls[mb]?|ods|numbers|docx?|odt|rtf|pdf|xml|ya?ml|toml|tex|ipynb|png|jpe?g|svg|"
    r"arrow|feather|ipc|orc|avro|h5|hdf5?|pkl|pickle|rds|db|duckdb|sqlite3?|gz|bz2|xz|zst|lz4|zip|7z|tar|tgz"
)


def table(result: Rows, *, exact: bool = False) -> Iterator[bytes]:
    return (
        f"{line}\n".encode() for line in display.text_table(*result.for_display(), result.units, exact=exact)
    )


def separated(result: Rows, delimiter: str) -> Iterator[bytes]:
    """As Python's `csv` writes it, with an apostrophe before text that a spreadsheet would run."""
    fields = f", '{delimiter}', ".join(_field(*column, delimiter) for column in result.types.items())
    if len(result.columns) == 1:  # readers pass over an empty line
        fields = f"""coalesce(nullif({fields}, ''), '""')"""
    chunks = _chunks(result, f"concat({fields}, chr(13) || chr(10))")
    first = next(chunks, b"")  # a query that fails at once prints no header
    yield _header(result.columns, delimiter) + first
    yield from chunks


def _header(columns: Sequence[str], delimiter: str) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerow(re.sub(_FORMULA, r"'\1", name) for name in columns)
    return buffer.getvalue().encode()


def _field(column: str, kind: str, delimiter: str) -> str:
    value = f"({sql.identifier(column)}::varchar collate c)"  # columns' collations would clash in one line
    if _NEVER_QUOTED.fullmatch(kind):
        return value
    needs_quotes = f'[{delimiter}"\\r\\n]'
    guarded, awkward = value, needs_quotes
    if kind == "VARCHAR":
        guarded, awkward = rf"regexp_replace({value}, '{_FORMULA}', '''\1')", f"{_FORMULA}|{needs_quotes}"
    return sql.render(
        "output/field", value=value, guarded=guarded, awkward=awkward, needs_quotes=needs_quotes
    )


def _chunks(result: Rows, text: str) -> Iterator[bytes]:
    """The SQL expression's text for each row, end to end. DuckDB makes it many times sooner than Python."""
    rows = result.then(f"select encode({text}) from result _row").rows()
    while chunk := b"".join(chain.from_iterable(islice(rows, 2048))):
        yield chunk


def json_lines(result: Rows) -> Iterator[bytes]:
    return _objects(result, "concat(to_json(_row), chr(10))")


def _objects(result: Rows, text: str) -> Iterator[bytes]:
    finite = _replaced(result, ("DOUBLE", "FLOAT"), "if(isfinite({0}), {0}, null)")  # JSON has no NaN
    return _chunks(finite, text)


def _replaced(result: Rows, kinds: Sequence[str], expression: str) -> Rows:
    columns = [sql.identifier(column) for column, kind in result.types.items() if kind in kinds]
    values = ", ".join(f"{expression.format(column)} as {column}" for column in columns)
    return result.then(f"select * replace ({values}) from result") if columns else result


def json_array(result: Rows) -> Iterator[bytes]:
    yield b"["
    for number, chunk in enumerate(_objects(result, "concat(',', chr(10), to_json(_row))")):
        yield chunk if number else chunk.removeprefix(b",")
    yield b"\n]\n"


def web_page(result: Rows) -> Iterator[bytes]:
    yield b'<!doctype html>\n<meta charset="utf-8">\n<title>fsarchive</title>\n'
    for part in display.html_parts(*result.for_display(), result.note.splitlines(), result.units):
        yield f"{part}\n".encode()


def parquet(result: Rows) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    sink, result = _Drained(), _replaced(result, ("INTERVAL",), "{}::varchar")  # which Arrow cannot write
    batches = result.batches()
    first = next(batches, None)  # the rows decide how wide their sums are
    schema = result.head(0).arrow().schema if first is None else first.schema
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for batch in chain([] if first is None else [first], batches):
            writer.write_batch(batch)
            yield sink.drain()
    yield sink.drain()


def spreadsheet(result: Rows) -> Iterator[bytes]:
    from fsarchive.output.spreadsheet import workbook

    return workbook(result)


class _Drained(io.BytesIO):
    def drain(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


FORMATS: dict[str, Callable[[Rows], Iterator[bytes]]] = {
    "table": table,
    "csv": partial(separated, delimiter=","),
    "tsv": partial(separated, delimiter="\t"),
    "json": json_array,
    "jsonl": json_lines,
    "html": web_page,
    "parquet": parquet,
    "xlsx": spreadsheet,
}


def format_named_by(file: str) -> str | None:
    """The format that a file's ending asks for, if any."""
    ending = Path(file).suffix[1:].lower()
    if _UNWRITTEN.fullmatch(ending):
        raise UsageError(f"cannot write a .{ending} file; the formats are {', '.join(FORMATS)}")
    return ending if ending in FORMATS else _OTHER_ENDINGS.get(ending)


def writer_for(file: str, format: str | None) -> Callable[[Rows], Iterator[bytes]]:
    chosen = format or format_named_by(file) or "table"
    if chosen not in FORMATS:
        raise UsageError(f"there is no format '{chosen}'; choose from {', '.join(FORMATS)}")
    return FORMATS[chosen]


def save(chunks: Iterable[bytes], path: str | os.PathLike[str]) -> None:
    with system_errors(f"write {os.fspath(path)}"):
        refuse_inside_archive(target := bucket_url(path) or local_path(path))
        if isinstance(target, Path):
            _write_file(chunks, target)
        else:
            upload(chunks, target)


def _write_file(chunks: Iterable[bytes], path: Path) -> None:
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            file.writelines(chunks)
        return
    with durable.replacing(path.resolve()) as file:
        file.writelines(chunks)


def unguarded(cell: str) -> str:
    """Without the apostrophe that our CSV puts before what a spreadsheet would run."""
    return cell[1:] if cell.startswith("'") and re.match(_FORMULA, cell[1:]) else cell
