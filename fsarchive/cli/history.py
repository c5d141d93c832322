"""Commands about the past."""

from fsarchive.cli.call import Call
from fsarchive.cli.commands import command
from fsarchive.cli.output import Exact, Printer, remark, write
from fsarchive.errors import UsageError
from fsarchive.query.patch import Patch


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
    fsarchive diff /data/notes.md --from 30d --patch
    """
    if "patch" in call.given and out.format:
        raise UsageError("--patch prints a unified diff, so it cannot go with --format")
    result = call.arc.diff(**call.given)
    if not isinstance(result, Patch):
        return out.show(result, exact=bytes)
    write([result.printable().encode() if out.on_terminal else result.__bytes__()], out.output)
    return remark(result)
