"""Commands about files' contents."""

from typing import Annotated

from fsarchive.cli import startup
from fsarchive.cli.call import Call
from fsarchive.cli.commands import AUTHS, command
from fsarchive.cli.output import FAILED, PARTIAL, Exact, Output, Printer, remark, say, write
from fsarchive.copies.compare import PROBLEMS
from fsarchive.errors import UsageError
from fsarchive.options import Help


@command()
def cat(call: Call, *, output: Output = None) -> None:
    """Print a stored file, or a live one that matches its record.

    \b
    fsarchive cat /data/results.csv --at 7d
    """
    from fsarchive.query.stored import SUSPECT

    with call.arc.open_file(**call.given) as file:
        if any(
            row.get("content_flag") == "suspect"
            for row in call.arc.stat(call.given["place"], at=call.given.get("at"))
        ):
            say(f"Warning: {SUSPECT}.")
        write(iter(lambda: file.read(1 << 20), b""), output)


@command()
def restore(call: Call) -> int:
    """Write a stored file, or a folder's contents, into TARGET. Run it again to go on after an interruption.

    If it needs objects that are in cold storage, it prints their keys, one a line.

    \b
    fsarchive restore /data/thesis ~/recovered --at 7d
    """
    startup.do_without_pandas()
    done = call.arc.restore(**call.given)
    for problem in done.problems:
        say(f"fsarchive: {problem}")
    for each in done.cold:
        print(each.key)
    if not call.quiet:
        (say if done.cold else print)(done.summary())
    return FAILED if done.damaged or done.cold else PARTIAL if done.problems else 0


@command()
def duplicates(
    call: Call,
    *,
    null: Annotated[
        bool, Help("Read the copies, and print what may go, as raw paths for xargs -0.", short="-0")
    ] = False,
    trust_record: Annotated[bool, Help("With -0, accept a copy to keep that is on an offline disk.")] = False,
    bytes: Exact = False,
    out: Printer,
) -> int:
    """List groups of equal content, by the bytes that could be reclaimed. Nothing is deleted.

    \b
    fsarchive duplicates /data --prefer /data/originals
    """
    if null and (out.chosen or "at" in call.given):
        raise UsageError("-0 prints raw paths as they are now, so it cannot go with a format or --at")
    if trust_record and not null:
        raise UsageError("--trust-record goes with -0; without that, the answer is from the record anyway")
    result = call.arc.duplicates(**call.given).computed()
    if null:
        paths = call.arc.removable(
            result, folders="folders" in call.given, trust_record=trust_record, warn=say
        )
        write((path + b"\0" for path in paths), out.output)
        remark(result)
    else:
        out.show(result.where("status <> 'unknown'") if out.is_table else result, exact=bytes)
    return FAILED if result.tally("status").keys() == {"unknown"} else 0


@command()
def compare(
    call: Call,
    a: Annotated[str, Help("What you would like to delete.")],
    b: Annotated[list[str], Help("Where its copies should be; a copy in any of them counts.", repeats=True)],
    *,
    all: Annotated[bool, Help("In a table, show every row, not only the problems.")] = False,
    null: Annotated[
        bool, Help("Print what B lacks, relative to A, for rsync --from0 --files-from=-.", short="-0")
    ] = False,
    bytes: Exact = False,
    out: Printer,
) -> int:
    """Tell whether all of A is in B, by content. Exits with 0 only if it is.

    \b
    fsarchive compare laptop:/photos nas:/backup
    """
    startup.do_without_pandas()
    if null and (out.chosen or all):
        raise UsageError("-0 prints raw paths, so it cannot go with a format or --all")
    result = call.arc.compare(a, *b, **call.given).computed()
    if null:
        # rsync takes a line that starts with # or ; for a comment, even with --from0.
        paths = (b"./" + path if path.startswith((b"#", b";")) else path for path in result.lacking())
        write((path + b"\0" for path in paths), out.output, may_leave=False)
        remark(result)
    else:
        out.show(result.where(PROBLEMS) if out.is_table and not all else result, exact=bytes, closing=True)
    return 0 if result.contained else FAILED


@command(AUTHS)
def verify(call: Call, *, out: Printer) -> int:
    """Read the live files again, and tell silent corruption from edits.

    \b
    fsarchive verify /data
    """
    result = call.arc.verify(**call.given)
    out.show(result.where("status <> 'ok'") if out.is_table else result, closing=True)
    found = result.tally("status")
    if found["corrupt"] or ("strict" in call.given and found.keys() & {"changed", "missing", "new"}):
        return FAILED
    return PARTIAL if found["unreadable"] or found["unknown"] else 0
