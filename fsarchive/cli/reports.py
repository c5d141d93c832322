"""Commands for tags, reports and metrics."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, cast

from fsarchive.api import Archive
from fsarchive.api.common import Sort
from fsarchive.cli.call import Call
from fsarchive.cli.commands import command
from fsarchive.cli.output import (
    Exact,
    ExitCode,
    Output,
    Printer,
    alarm,
    write,
)
from fsarchive.errors import UsageError
from fsarchive.options import Help, fields_of, options_of
from fsarchive.output.result import Result

if TYPE_CHECKING:
    from fsarchive.reports.summary import Summary


@dataclass
class _ReportOptions:
    by: Annotated[
        str | None,
        Help(
            "For usage and bill: any of owner (the default), group, host, ext, age, storage_class and tag:KEY, with commas. For owners and age: owner or group.",
            "KEYS",
        ),
    ] = None
    from_: Annotated[str | None, Help("For bill: its start (30 days before its end).", "TIME")] = None
    to: Annotated[str | None, Help("For bill: its end (now). A date counts whole.", "TIME")] = None
    price: Annotated[
        str | None, Help("For bill: the cost of a TB for a month, or tag:KEY. For owners: that of a TB.", "N")
    ] = None
    older_than: Annotated[
        str | None, Help("For cold and summary: unused since an age or a date (1y).", "TIME")
    ] = None
    within: Annotated[
        str | None, Help("For forecast: only what is full within this time, such as 30d.", "AGE")
    ] = None
    each: Annotated[
        str | None, Help("For summary: a page for each owner, group or tag:KEY, in the folder -o.", "KEY")
    ] = None
    time: Annotated[
        Literal["used", "atime", "mtime", "ctime"] | None,
        Help("For age (used: the later of atime and mtime)."),
    ] = None
    max_size: Annotated[str | None, Help("For small-files: what counts as small (64K).", "SIZE")] = None
    min_copies: Annotated[
        int | None, Help("For copies: the volumes that each file should be on (2).", "N")
    ] = None
    sort: Sort = None
    limit: Annotated[
        int | None, Help("At most N rows (20 for largest, recent and small-files; 100 for cold).", "N")
    ] = None


@command(wraps=lambda: [*options_of(Archive.report), *fields_of(_ReportOptions)])
def report(call: Call, *, exit_code: ExitCode = False, bytes: Exact = False, out: Printer) -> int:
    """Run a report: who uses what, what it costs, what is cold, when it is full, and more.

    \b
    fsarchive report usage /data --by tag:project,owner
    fsarchive report bill /data --by tag:project --from 2026-11-01 --to 2026-11-30 --price 12.50 -o november.xlsx
    fsarchive report summary /data --each tag:project -o pages
    """
    result = call.arc.report(**call.given)
    if call.given["name"] != "summary":
        out.show(result, exact=bytes, may_leave=not exit_code)
        return alarm(result, exit_code)
    summary, is_several = cast("Summary", result), "each" in call.given
    if exit_code or (out.format if is_several else out.chosen) not in (None, "html"):
        raise UsageError("a summary is a web page, so it takes no other format, and no --exit-code")
    if out.output not in (None, "-"):
        summary.save(out.output or "")
        if is_several:
            Printer().show(summary)
    elif sys.stdout.isatty():
        raise UsageError("a summary is a web page; add -o FILE.html")
    else:
        write([summary.html().encode()], None)
    return 0


@command()
def tag(
    call: Call,
    action: Annotated[Literal["add", "remove", "import", "list"], Help("What to do.")] = "list",
    subject: Annotated[
        str | None,
        Help("A place; for import, a table with a column path and one for each key.", "PLACE|FILE"),
    ] = None,
    tags: Annotated[
        list[str] | None, Help("For add, KEY=VALUE; for remove, KEY.", "TAG", repeats=True)
    ] = None,
    *,
    out: Printer,
) -> None:
    """Tag folders with their project, quota or anything else. A tag holds for all beneath it.

    \b
    fsarchive tag add /data/barley project=barley quota=10T
    fsarchive tag import projects.csv
    """
    answer = call.arc.tag(action, subject, *tags or (), **call.given)
    if isinstance(answer, Result):
        out.show(answer)
    else:
        write([f"{answer!r}\n".encode()], out.output)


@command()
def metrics(call: Call, *, output: Output = None) -> None:
    """Print usage, free space and the state of the last scans for Prometheus.

    \b
    fsarchive metrics --tag project -o /var/lib/node_exporter/fsarchive.prom
    """
    write([call.arc.metrics(**call.given).encode()], output)
