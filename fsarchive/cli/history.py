"""Commands about the past."""

from fsarchive.cli.call import Call
from fsarchive.cli.commands import command
from fsarchive.cli.output import (
    Exact,
    Printer,
)


@command()
def scans(call: Call, *, out: Printer) -> None:
    """Show the run log: every scan, even failed and interrupted ones.

    \b
    fsarchive scans /data
    """
    out.show(call.arc.scans(**call.given))


@command()
def history(call: Call, *, bytes: Exact = False, out: Printer) -> None:
    """List a path's versions, newest first.

    \b
    fsarchive history /data/results.csv
    """
    out.show(call.arc.history(**call.given), exact=bytes)


@command()
def diff(call: Call, *, bytes: Exact = False, out: Printer) -> None:
    """Show what changed between two scans or times.

    \b
    fsarchive diff /data --from 30d --summary --by owner
    """
    out.show(call.arc.diff(**call.given), exact=bytes)
