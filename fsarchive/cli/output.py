"""Printing results."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Annotated, Literal

from fsarchive import names, sql
from fsarchive.errors import UsageError
from fsarchive.options import Help
from fsarchive.output import formats
from fsarchive.output.result import Result
from fsarchive.query.patch import Patch

FAILED, WRONG_USAGE, PARTIAL, INTERRUPTED = 1, 2, 3, 130

Output = Annotated[str | None, Help("Write to a file.", "FILE", "-o")]
Exact = Annotated[bool, Help("In a table, show exact numbers.")]
ExitCode = Annotated[bool, Help("Exit with 1 if there are any rows.")]


@dataclass(frozen=True)
class Printer:
    format: Annotated[
        Literal["table", "csv", "tsv", "json", "jsonl", "html", "parquet", "xlsx"] | None,
        Help("By default a table, or as the output file's name says."),
    ] = None
    output: Output = None

    @property
    def chosen(self) -> str | None:
        return self.format or formats.format_named_by(self.output or "")

    @property
    def is_table(self) -> bool:
        return self.chosen in (None, "table")

    @property
    def on_terminal(self) -> bool:
        return self.output in (None, "-") and sys.stdout.isatty()

    def show(
        self, result: Result, *, exact: bool = False, closing: bool = False, may_leave: bool = True
    ) -> None:
        """With `closing`, the result's note is the answer: that comes last, and an empty table may be left out."""
        format = self.chosen or "table"
        if format in ("parquet", "xlsx") and self.on_terminal:
            raise UsageError(
                f"{'Parquet' if format == 'parquet' else 'A workbook'} is not for a terminal; add -o FILE"
            )
        chunks = formats.table(result, exact=exact) if self.is_table else formats.FORMATS[format](result)
        if closing and self.is_table:
            lines = (f"{names.printable(line)}\n".encode() for line in result.note.splitlines())
            # The exit status is the answer too, so a reader that stops early must not turn it into a 0.
            return write(chain(chunks if result.head(1) else (), lines), self.output, may_leave=False)
        write(
            _harmless(chunks) if self.on_terminal else chunks,
            self.output,
            may_leave=may_leave and not closing,
        )
        return remark(result)


def alarm(result: Result, exit_code: bool) -> int:
    return FAILED if exit_code and result else 0


def say(text: str) -> None:
    """A remark beside the output."""
    sys.stdout.flush()
    print(names.printable(text), file=sys.stderr)


def stop_printing() -> None:
    """Discard further output, because its reader, such as `head`, has closed the pipe."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def remark(result: Result | Patch) -> None:
    for line in result.note.splitlines():
        say(line)


def paths(result: Result, *, with_host: bool) -> Iterator[bytes]:
    """One a line; control characters are spelt out, so a line is always a whole path."""
    for host, path in result.select("host", "path").rows():
        yield f"{names.printable(f'{host}:{path}' if with_host else path)}\n".encode()


def matches(result: Result, *, with_host: bool) -> Iterator[bytes]:
    """As grep prints them: `path:line:text`, or with versions `path@time:line:text`."""
    keys = [column for column in ("host", "path", "valid_from") if column in result.columns]
    has_lines = "line" in result.columns
    rows = result.select(*keys, *(("line", "text") if has_lines else ())).rows()
    for (host, path, *since), its in groupby(rows, lambda row: row[: len(keys)]):
        file = names.printable(f"{host}:{path}" if with_host else path)
        if since:  # exact, since `--at` takes a whole second to mean that second's last scan
            file += f"@{since[0].astimezone().isoformat(timespec='microseconds')}"
        if not has_lines:
            yield f"{file}\n".encode()
            continue
        for *_, line, text in its:
            if line is None:
                yield f"{file}: binary file matches\n".encode()
            else:
                shown = "\t".join(map(names.printable, text.split("\t")))
                yield f"{file}:{line}:{shown}\n".encode()


def raw_paths(result: Result) -> Iterator[bytes]:
    """The paths for `xargs -0`. Several hosts are refused, since xargs would treat all paths as local."""
    column = "path" if "path" in result.columns or len(result.columns) > 1 else result.columns[0]
    if result.types.get(column) != "VARCHAR":
        raise UsageError("-0 prints paths; select one column of text, or one named path")
    result = result.computed()
    if "host" in result.columns and len(hosts := result.tally("host")) > 1:
        raise UsageError(
            f"-0 cannot mix hosts ({', '.join(sorted(map(str, hosts)))}); select the paths of one"
        )
    if result.where(f"coalesce(contains({sql.identifier(column)}, chr(0)), true)"):
        raise UsageError("-0 prints paths, and a row has null or a NUL character for one")
    return (names.decode(path) + b"\0" for (path,) in result.select(column).rows())


def write(chunks: Iterable[bytes], output: str | None, *, may_leave: bool = True) -> None:
    if output in (None, "-"):
        try:
            sys.stdout.buffer.writelines(chunks)
            sys.stdout.flush()
        except BrokenPipeError:
            stop_printing()
            if may_leave:
                sys.exit(0)
    else:
        formats.save(chunks, output or "")


def _harmless(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        yield "\n".join(map(names.printable, chunk.decode().replace("\r\n", "\n").split("\n"))).encode()
