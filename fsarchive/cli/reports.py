"""Commands for tags, reports and metrics."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal, cast

from fsarchive.cli import app as shared
from fsarchive.cli.app import argument, command, open_archive, option
from fsarchive.cli.output import alarm, chosen_format, show, write
from fsarchive.errors import UsageError
from fsarchive.output.result import Result

if TYPE_CHECKING:
    from fsarchive.reports.summary import Summary

_NAMES = "usage, bill, cold, forecast, summary, owners, age, types, sizes, largest, recent, small-files, growth, audit or copies."


@command()
def report(
    name: Annotated[str, argument(_NAMES, "NAME")],
    place: shared.AnyPlace = None,
    host: shared.Host = None,
    tag: shared.Tag = None,
    owner: shared.Owner = None,
    group: shared.Group = None,
    by: Annotated[
        str | None,
        option(
            "For usage and bill: any of owner (the default), group, host, ext, age, storage_class and tag:KEY, with commas. For owners and age: owner or group.",
            metavar="KEYS",
        ),
    ] = None,
    from_: Annotated[
        str | None, option("For bill: its start (30 days before its end).", "--from", metavar="TIME")
    ] = None,
    to: Annotated[str | None, option("For bill: its end (now). A date counts whole.", metavar="TIME")] = None,
    price: Annotated[
        str | None,
        option("For bill: the cost of a TB for a month, or tag:KEY. For owners: that of a TB.", metavar="N"),
    ] = None,
    older_than: Annotated[
        str | None, option("For cold and summary: unused since an age or a date (1y).", metavar="TIME")
    ] = None,
    within: Annotated[
        str | None, option("For forecast: only what is full within this time, such as 30d.", metavar="AGE")
    ] = None,
    each: Annotated[
        str | None,
        option("For summary: a page for each owner, group or tag:KEY, in the folder -o.", metavar="KEY"),
    ] = None,
    time: Annotated[
        Literal["used", "atime", "mtime", "ctime"] | None,
        option("For age (used: the later of atime and mtime)."),
    ] = None,
    max_size: Annotated[
        str | None, option("For small-files: what counts as small (64K).", metavar="SIZE")
    ] = None,
    min_copies: Annotated[
        int | None, option("For copies: the volumes that each file should be on (2).", metavar="N")
    ] = None,
    sort: shared.Sort = None,
    limit: Annotated[
        int | None,
        option("At most N rows (20 for largest, recent and small-files; 100 for cold).", metavar="N"),
    ] = None,
    exit_code: shared.ExitCode = False,
    bytes: shared.Bytes = False,
    at: shared.At = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Run a report: who uses what, what it costs, what is cold, when it is full, and more.

    \b
    fsarchive report usage /data --by tag:project,owner
    fsarchive report bill /data --by tag:project --from 2026-11-01 --to 2026-11-30 --price 12.50 -o november.xlsx
    fsarchive report summary /data --each tag:project -o pages
    """
    options = {"by": by, "from_": from_, "to": to, "price": price, "older_than": older_than, "within": within}
    others = {
        "each": each,
        "time": time,
        "max_size": max_size,
        "min_copies": min_copies,
        "sort": sort,
        "limit": limit,
    }
    arc = open_archive(archive, auths)
    result = arc.report(
        name, place, host=host, tag=tag, owner=owner or None, group=group or None, at=at, **options, **others
    )
    if name != "summary":
        show(result, format, output, exact=bytes, may_leave=not exit_code)
        return alarm(result, exit_code)
    if exit_code or (format if each else chosen_format(format, output)) not in (None, "html"):
        raise UsageError("a summary is a web page, so it takes no other format, and no --exit-code")
    if output not in (None, "-"):
        cast("Summary", result).save(output or "")
        return show(result, None, None) if each else None
    if sys.stdout.isatty():
        raise UsageError("a summary is a web page; add -o FILE.html")
    return write([cast("Summary", result).html().encode()], None)


@command()
def tag(
    action: Annotated[
        Literal["add", "remove", "import", "list"], argument("What to do.", "add|remove|import|list")
    ],
    subject: Annotated[
        str | None,
        argument("A place; for import, a table with a column path and one for each key.", "[PLACE|FILE]"),
    ] = None,
    tags: Annotated[list[str] | None, argument("For add, KEY=VALUE; for remove, KEY.", "[TAG]...")] = None,
    since: Annotated[
        str | None, option("Correct the past too, from a time on or `always`.", metavar="TIME")
    ] = None,
    at: shared.At = None,
    format: shared.Format = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Tag folders with their project, quota or anything else. A tag holds for all beneath it.

    \b
    fsarchive tag add /data/barley project=barley quota=10T
    fsarchive tag import projects.csv
    """
    answer = open_archive(archive, auths).tag(action, subject, *tags or (), since=since, at=at)
    if isinstance(answer, Result):
        show(answer, format, output)
    else:
        write([f"{answer!r}\n".encode()], output)


@command()
def metrics(
    tag: Annotated[
        list[str] | None, option("Also the usage by this tag; repeat for more.", metavar="KEY")
    ] = None,
    output: shared.Output = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Print usage, free space and the state of the last scans for Prometheus.

    \b
    fsarchive metrics --tag project -o /var/lib/node_exporter/fsarchive.prom
    """
    write([open_archive(archive, auths).metrics(tag=tag or ()).encode()], output)
