"""Commands about the past."""

import signal
from contextlib import suppress

from fsarchive.cli.call import Call
from fsarchive.cli.commands import command
from fsarchive.cli.output import Exact, Printer, remark, say, write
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


@command()
def mount(call: Call) -> None:
    """Show a folder as it was, read-only, until Ctrl-C.

    \b
    fsarchive mount /data ~/then --at 30d
    """
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's background job starts without it
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    mounted = call.arc.mount(**call.given)
    with mounted, suppress(KeyboardInterrupt):
        for line in (*repr(mounted).splitlines(), "Ctrl-C unmounts it."):
            say(line)
        mounted.wait()
