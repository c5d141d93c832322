"""Commands that query: ls, stat, du, find, grep, sql and views."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import Annotated

from fsarchive.cli import startup
from fsarchive.cli.call import Call
from fsarchive.cli.commands import command
from fsarchive.cli.output import (
    FAILED,
    PARTIAL,
    Exact,
    ExitCode,
    Output,
    Printer,
    alarm,
    matches,
    paths,
    raw_paths,
    remark,
    say,
    write,
)
from fsarchive.errors import ArchiveError, UsageError, option
from fsarchive.options import Help
from fsarchive.output import display
from fsarchive.output.tree import text_tree
from fsarchive.units import format_size

MAX_QUERY = 64 << 20


@command()
def ls(call: Call, *, bytes: Exact = False, out: Printer) -> None:
    """List a folder, with the total size of each entry.

    \b
    fsarchive ls nas1:/data --at 7d
    """
    out.show(call.arc.ls(**call.given), exact=bytes)


@command()
def stat(call: Call, *, out: Printer) -> None:
    """Show all that is known of a path.

    \b
    fsarchive stat /data/results.csv
    """
    result = call.arc.stat(**call.given)
    if not out.is_table:
        return out.show(result)
    lines = (line for row in result.rows() for line in display.text_record(result.types, row, result.units))
    write((f"{line}\n".encode() for line in lines), out.output)
    return remark(result)


@command()
def du(call: Call, *, bytes: Exact = False, out: Printer) -> None:
    """Show the totals of a folder and of those in it, largest first.

    \b
    fsarchive du /data --depth 2
    """
    result = call.arc.du(**call.given)
    if not (out.is_table and "depth" in call.given):
        return out.show(result, exact=bytes)
    write(text_tree(result, exact=bytes), out.output)
    return remark(result)


@command()
def find(
    call: Call,
    *,
    null: Annotated[
        bool, Help("Check the filters on the live files, and print raw paths for xargs -0.", short="-0")
    ] = False,
    exit_code: ExitCode = False,
    out: Printer,
) -> int:
    """Search names, and print one path a line.

    \b
    fsarchive find '*.{bam,cram}' --min-size 1G --older-than 2y
    fsarchive find --under /scratch --kind file --time used --older-than 90d -0
    """
    if null and out.chosen:
        raise UsageError("-0 prints raw paths, so it cannot go with a format")
    _check_words(call.given.get("pattern", ()))
    result = call.arc.find(**call.given)
    if out.chosen:
        out.show(result, may_leave=not exit_code)
        return alarm(result, exit_code)
    if null:
        lines: Iterator[bytes] = (path + b"\0" for path in result.raw_paths(say))
    else:
        once = (
            result.then("select distinct host, path from result order by all")
            if "all_versions" in call.given
            else result
        )
        is_placed = call.given.get("host") or call.given.get("under")
        lines = paths(once, with_host=not is_placed and len(call.arc.hosts) > 1)
    write(lines, out.output, may_leave=not exit_code)
    remark(result)
    return alarm(result, exit_code)


def _check_words(patterns: Sequence[str]) -> None:
    """In a shell, a name from the working folder is often no pattern that the user meant."""
    if len(patterns) < 2:
        return
    for word in patterns:
        if "/" not in word and os.path.isdir(word):
            raise UsageError(
                f"{word} is a folder here; to search in it, use {option('under', word)}. "
                "To match it as a name, write the patterns as one, as in '{*.tmp,build}'"
            )
    if all(map(os.path.lexists, patterns)):
        say(
            "These patterns are all names in the working folder. If the shell expanded one, put it in quotes."
        )


@command()
def grep(call: Call, *, out: Printer) -> int:
    """Search inside files. Exits with 1 if nothing matches, 2 on an error, and 3 if some files could not be read.

    \b
    fsarchive grep -i 'password|secret' /data --name '*.py'
    fsarchive grep -F old_results.csv /data/project --all-versions
    """
    startup.do_without_pandas()
    try:
        return _print_matches(call, out)
    except (ArchiveError, OSError) as error:
        # As in grep, 1 means only that nothing matched. A script would take a mistyped path for a clean one.
        raise UsageError(str(error)) from error


def _print_matches(call: Call, out: Printer) -> int:
    result = call.arc.grep(**call.given)
    if out.chosen:
        out.show(result, may_leave=False)
    else:
        is_placed = call.given.keys() & {"place", "under", "host"}
        write(
            matches(result, with_host=not is_placed and len(call.arc.hosts) > 1), out.output, may_leave=False
        )
        remark(result)
    if result.unread:
        return PARTIAL
    return 0 if result else FAILED


@command()
def sql(
    call: Call,
    query: Annotated[str, Help("One query over the views; - reads it from standard input.")],
    *,
    null: Annotated[
        bool, Help("Print the one column, or the column `path`, as raw paths for xargs -0.", short="-0")
    ] = False,
    exit_code: ExitCode = False,
    out: Printer,
) -> int:
    """Run a DuckDB query.

    \b
    fsarchive sql "select owner, sum(size) from files group by all"
    """
    if null and out.chosen:
        raise UsageError("-0 prints raw paths, so it cannot go with a format")
    result = call.arc.sql(_piped_query() if query == "-" else query, **call.given)
    if null:
        write(raw_paths(result), out.output, may_leave=not exit_code)
    else:
        out.show(result, exact=True, may_leave=not exit_code)
    return alarm(result, exit_code)


def _piped_query() -> str:
    if len(data := sys.stdin.buffer.read(MAX_QUERY + 1)) > MAX_QUERY:
        raise UsageError(f"a query can have at most {format_size(MAX_QUERY)}")
    return data.decode("utf-8-sig", "surrogateescape")


@command()
def views(call: Call, *, output: Output = None) -> None:
    """Print the script that defines the views in any DuckDB.

    \b
    fsarchive views -o lab.sql && duckdb -init lab.sql
    """
    write([call.arc.views(**call.given).encode()], output)
