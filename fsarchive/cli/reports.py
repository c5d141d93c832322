"""Commands for tags, reports and metrics."""

import sys
from inspect import Parameter
from typing import TYPE_CHECKING, Annotated, Literal, cast

from fsarchive.api import Archive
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
from fsarchive.options import Help, Option, options_of
from fsarchive.output.result import Result

if TYPE_CHECKING:
    from fsarchive.reports.summary import Summary


def _report_options() -> list[Option]:
    """Those of all reports. The help of each says which reports take it."""
    from fsarchive.reports import by_name
    from fsarchive.reports.catalogue import EVERY

    own: dict[str, Option] = {}
    takers: dict[str, dict[str, list[str]]] = {}  # for each option and meaning, the reports
    for report, make in EVERY.items():
        for option in options_of(make):
            if option.help:
                own.setdefault(option.name, option._replace(kind=Parameter.KEYWORD_ONLY))
                takers.setdefault(option.name, {}).setdefault(option.help.text, []).append(report)
    for name, option in own.items():
        text = " ".join(f"For {' and '.join(some)}: {meaning}" for meaning, some in takers[name].items())
        own[name] = option._replace(help=Help(text, option.help and option.help.metavar))
    which = Option("name", str, Parameter.empty, Help(f"{', '.join(EVERY)}."), Parameter.POSITIONAL_ONLY)
    return [which, *options_of(Archive.report), *own.values(), *options_of(by_name.report)]


@command(wraps=_report_options)
def report(call: Call, *, exit_code: ExitCode = False, bytes: Exact = False, out: Printer) -> int:
    """Run a report: who uses what, what it costs, what is cold, when it is full, and more.

    \b
    fsarchive report usage /data --by tag:project,owner
    fsarchive report bill /data --by tag:project --month 2026-11 --price 12.50 -o november.xlsx
    fsarchive report summary /data --each tag:project -o pages
    """
    result = call.confirmed(call.arc.report)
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
    if "encoding" in call.given and action != "import":
        raise UsageError("--encoding is for `tag import`")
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
