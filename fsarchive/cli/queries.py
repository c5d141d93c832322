"""Commands that query: ls, stat, du, find, sql and views."""

import sys
from typing import Annotated, Literal

from fsarchive.cli import app as shared
from fsarchive.cli.app import argument, command, open_archive, option, say
from fsarchive.cli.output import alarm, chosen_format, paths, raw_paths, remark, show, write
from fsarchive.errors import UsageError
from fsarchive.output import display
from fsarchive.output.tree import text_tree
from fsarchive.units import format_size

MAX_QUERY = 64 << 20


@command()
def ls(
    place: Annotated[
        str | None, argument("PATH or HOST:PATH; with none, the sources are listed.", "[PLACE]")
    ] = None,
    bytes: shared.Bytes = False,
    at: shared.At = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """List a folder, with the total size of each entry.

    \b
    fsarchive ls nas1:/data --at 7d
    """
    show(open_archive(archive, auths).ls(place, at=at), format, output, exact=bytes)


@command()
def stat(
    place: shared.Place,
    at: shared.At = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Show all that is known of a path.

    \b
    fsarchive stat /data/results.csv
    """
    result = open_archive(archive, auths).stat(place, at=at)
    if chosen_format(format, output) not in (None, "table"):
        return show(result, format, output)
    write(
        (
            f"{line}\n".encode()
            for row in result.rows()
            for line in display.text_record(result.types, row, result.units)
        ),
        output,
    )
    return remark(result)


@command()
def du(
    place: shared.AnyPlace = None,
    depth: Annotated[int | None, option("Show a tree of N levels.", "--depth", "-d", metavar="N")] = None,
    tag: shared.Tag = None,
    owner: shared.Owner = None,
    group: shared.Group = None,
    sort: shared.Sort = None,
    limit: Annotated[int | None, option("At most N folders.", metavar="N")] = None,
    bytes: shared.Bytes = False,
    at: shared.At = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Show the totals of a folder and of those in it, largest first.

    \b
    fsarchive du /data --depth 2
    """
    result = open_archive(archive, auths).du(
        place,
        depth=1 if depth is None else depth,
        tag=tag,
        owner=owner or None,
        group=group or None,
        sort=sort,
        limit=limit,
        at=at,
    )
    if depth is None or chosen_format(format, output) not in (None, "table"):
        return show(result, format, output, exact=bytes)
    write(text_tree(result, exact=bytes), output)
    return remark(result)


@command()
def find(
    pattern: Annotated[
        str, argument("Matches the whole name, or path if it has a /. Wildcards: * ? [abc]", "[PATTERN]")
    ] = "*",
    ignore_case: Annotated[bool, option("Match in any case.", "--ignore-case", "-i")] = False,
    contains: Annotated[bool, option("Match any part of a name, in any case.", "--contains")] = False,
    regex: Annotated[bool, option("Take the pattern as a regular expression (RE2).", "--regex")] = False,
    null: Annotated[
        bool, option("Check the filters on the live files, and print raw paths for xargs -0.", "--null", "-0")
    ] = False,
    under: Annotated[str | None, option("Only in this folder.", metavar="PLACE")] = None,
    host: shared.Host = None,
    kind: Annotated[
        str | None, option("file, dir, symlink, fifo, socket, device or unknown.", metavar="KIND")
    ] = None,
    tag: shared.Tag = None,
    owner: shared.Owner = None,
    group: shared.Group = None,
    min_size: Annotated[str | None, option("At least this large, such as 100M.", metavar="SIZE")] = None,
    max_size: Annotated[str | None, option("At most this large.", metavar="SIZE")] = None,
    older_than: Annotated[
        str | None, option("Its --time is before an age (2y) or a date.", metavar="TIME")
    ] = None,
    newer_than: Annotated[str | None, option("Its --time is since an age or a date.", metavar="TIME")] = None,
    time: Annotated[
        Literal["mtime", "atime", "ctime", "used"],
        option(
            "Last modified (mtime, the default), read (atime), changed in any way (ctime), or read or modified (used)."
        ),
    ] = "mtime",
    exclude: Annotated[
        list[str] | None,
        option("Leave out what matches, as in .gitignore; repeat for more.", metavar="PATTERN"),
    ] = None,
    all_versions: Annotated[bool, option("Also deleted files and old names.", "--all-versions")] = False,
    exit_code: shared.ExitCode = False,
    at: shared.At = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Search names, and print one path a line.

    \b
    fsarchive find '*.bam' --min-size 1G --older-than 2y
    fsarchive find --under /scratch --kind file --time used --older-than 90d -0
    """
    arc = open_archive(archive, auths)
    result = arc.find(
        pattern,
        ignore_case=ignore_case,
        contains=contains,
        regex=regex,
        all_versions=all_versions,
        under=under,
        host=host,
        kind=kind,
        tag=tag,
        owner=owner or None,
        group=group or None,
        time=time,
        exclude=exclude,
        at=at,
        min_size=min_size,
        max_size=max_size,
        older_than=older_than,
        newer_than=newer_than,
    )
    if chosen_format(format, output):
        if null:
            raise UsageError("-0 prints raw paths, so it cannot go with a format")
        show(result, format, output, may_leave=not exit_code)
        return alarm(result, exit_code)
    once = result.then("select distinct host, path from result order by all") if all_versions else result
    lines = (
        (path + b"\0" for path in result.raw_paths(say))
        if null
        else paths(once, with_host=not (host or under) and len(arc.hosts) > 1)
    )
    write(lines, output, may_leave=not exit_code)
    remark(result)
    return alarm(result, exit_code)


@command()
def sql(
    query: Annotated[str, argument("One query over the views; - reads it from standard input.", "QUERY")],
    null: Annotated[
        bool, option("Print the one column, or the column `path`, as raw paths for xargs -0.", "--null", "-0")
    ] = False,
    exit_code: shared.ExitCode = False,
    at: shared.At = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Run a DuckDB query.

    \b
    fsarchive sql "select owner, sum(size) from files group by all"
    """
    if null and chosen_format(format, output):
        raise UsageError("-0 prints raw paths, so it cannot go with a format")
    result = open_archive(archive, auths).sql(_piped_query() if query == "-" else query, at=at)
    if null:
        write(raw_paths(result), output, may_leave=not exit_code)
    else:
        show(result, format, output, exact=True, may_leave=not exit_code)
    alarm(result, exit_code)


def _piped_query() -> str:
    if len(data := sys.stdin.buffer.read(MAX_QUERY + 1)) > MAX_QUERY:
        raise UsageError(f"a query can have at most {format_size(MAX_QUERY)}")
    return data.decode("utf-8-sig", "surrogateescape")


@command()
def views(
    at: shared.At = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Print the script that defines the views in any DuckDB.

    \b
    fsarchive views -o lab.sql && duckdb -init lab.sql
    """
    write([open_archive(archive, auths).views(at=at).encode()], output)
